/* Finds the recorder that belongs to this command, and has the loader put it into children. */
#ifndef KT_TOOLS_PRELOAD_H
#define KT_TOOLS_PRELOAD_H

#include <stdbool.h>

/* Changes this process's environment. Returns false after reporting why it cannot. */
bool kt_set_preload(void);

#endif
