/* The driver's own threads. Each starts when first needed and is never stopped: the library stays
 * loaded and tears nothing down, and a forked child never enters the driver. Call with the lock
 * held. */
#ifndef SIM_THREADS_H
#define SIM_THREADS_H

/* Keeps the timeline moving while the program makes no call. Holds are counted. */
void sim_ticker_hold(void);
void sim_ticker_release(void);

#endif
