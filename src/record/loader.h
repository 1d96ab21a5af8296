/* The dynamic loader as it is without us: inside this library, `dlsym` names our own hook. */
#ifndef KT_RECORD_LOADER_H
#define KT_RECORD_LOADER_H

typedef void *kt_dlsym_function(void *handle, const char *name);

/* The dlsym that the job would have reached: glibc's, or another interposer's. It works before any
 * constructor has run, a sanitizer's too. */
kt_dlsym_function *kt_loader_next_dlsym(void);

/* A symbol of the libcuda that the job has loaded, or NULL. It never loads the driver. */
void *kt_loader_driver_symbol(const char *name);

#endif
