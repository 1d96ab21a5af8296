/* Keeps unfinished output from being left behind. */
#ifndef KT_TOOLS_DRAFTS_H
#define KT_TOOLS_DRAFTS_H

/* Returns what `make` does: a descriptor, or -1 with errno. From the moment that it makes a draft,
 * a signal or a fatal error first calls `remove_drafts`, which must be safe in a handler. */
int kt_begin_drafts(int (*make)(void *state), void *state, void (*remove_drafts)(void));
void kt_end_drafts(void);

#endif
