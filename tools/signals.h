/* What several commands do with signals. */
#ifndef KT_TOOLS_SIGNALS_H
#define KT_TOOLS_SIGNALS_H

#include <signal.h>

/* Unless it is ignored, as under nohup, or has a handler already. `flags` are sigaction's. */
void kt_catch(int number, void (*handler)(int), unsigned flags);

/* Lets a blocked signal have its default effect on this process. A handler may call it. */
void kt_suffer(int number);

#endif
