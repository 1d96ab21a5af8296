/* Stands between the recorder and a function that no interposer would see it call, or not it alone.
 */
#ifndef KT_TESTS_SWAP_H
#define KT_TESTS_SWAP_H

/* Makes each of the loaded recorder's pointers to `real` point to `ours`, and returns how many
 * there were. */
int swap_in_recorder(void *real, void *ours);

#endif
