/* Scripted faults: calls that are told to fail or to block. Used without the driver's lock. */
#ifndef SIM_FAULTS_H
#define SIM_FAULTS_H

#include "entries.h"

/* Once, before any call. `script` may be NULL. */
void sim_faults_parse(const char *script);

/* As cuGetProcAddress finds `entry`: whether a fault awaits the calls by that pointer. */
bool sim_faults_watch(const struct sim_entry *entry, int version);

/* Counts a call, blocks it if it is due to block, and returns the code it is due to fail with.
 * `caller` is its return address if it came by a watched pointer, and otherwise NULL. */
CUresult sim_faults_apply(const struct sim_entry *entry, const void *caller);

/* Holds up the return of the thread's call, if that is due. */
void sim_faults_linger(void);

#endif
