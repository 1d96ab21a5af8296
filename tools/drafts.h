/* Keeps unfinished output from being left behind. */
#ifndef KT_TOOLS_DRAFTS_H
#define KT_TOOLS_DRAFTS_H

/* A signal or a fatal error first calls `remove_drafts`, which must be safe in a handler. NULL ends
 * that. */
void kt_guard_drafts(void (*remove_drafts)(void));

#endif
