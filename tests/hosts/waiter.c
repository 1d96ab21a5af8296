/* A library whose constructor waits for another thread, while the loader's lock is held. */
#include <pthread.h>

void *launch_in_thread(void *unused);

__attribute__((constructor)) static void loaded(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, launch_in_thread, NULL);
    pthread_join(thread, NULL);
}
