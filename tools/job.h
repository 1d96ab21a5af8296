/* Stands in for a child process, so that a shell or a scheduler can treat us as if we were it. */
#ifndef KT_TOOLS_JOB_H
#define KT_TOOLS_JOB_H

/* Calls `body`, which must not return, in a child with the signal mask and dispositions that this
 * process was started with. Passes signals on to it, and returns its wait status, or -1 with errno
 * if there is no child. Signals stay blocked afterwards, so that none can change our status. */
int kt_supervise(void (*body)(void *argument), void *argument);

/* Ends this process as a child with that wait status ended. */
_Noreturn void kt_end_like(int status);

#endif
