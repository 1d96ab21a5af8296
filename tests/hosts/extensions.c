/* Opens each extension named on the command line, RTLD_LOCAL, and lets it launch; twice over.
 * After --from-constructor WAITER, the first one also launches while WAITER is being opened. */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static int (*launch_all)(const char *tag);
static int failures;

__attribute__((visibility("default"))) void *launch_in_thread(void *unused)
{
    failures += launch_all("early");
    return unused;
}

int main(int argc, char **argv)
{
    const char *waiter = strcmp(argv[1], "--from-constructor") ? NULL : argv[2];
    int first = waiter ? 3 : 1, count = argc - first;
    for (int turn = 0; turn < 2 * count; turn++) {
        void *extension = dlopen(argv[first + turn % count], RTLD_NOW | RTLD_LOCAL);
        if (!extension)
            return puts(dlerror());
        launch_all = (int (*)(const char *))dlsym(extension, "launch_all");
        if (waiter) {
            /* The runtime's own start needs the lock. */
            ((int (*)(void))dlsym(extension, "cudaDeviceSynchronize"))();
            failures += !dlopen(waiter, RTLD_NOW);
        }
        char tag[16];
        snprintf(tag, sizeof tag, "%d", turn % count);
        failures += launch_all(tag);
        if (waiter)
            dlclose(extension);
    }
    return failures;
}
