/* Opens each extension named on the command line, RTLD_LOCAL, and lets it launch; twice over. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    int failures = 0;
    for (int turn = 0; turn < 2 * (argc - 1); turn++) {
        int index = turn % (argc - 1);
        void *extension = dlopen(argv[index + 1], RTLD_NOW | RTLD_LOCAL);
        if (!extension)
            return puts(dlerror());
        char tag[16];
        snprintf(tag, sizeof tag, "%d", index);
        failures += ((int (*)(const char *))dlsym(extension, "launch_all"))(tag);
    }
    return failures;
}
