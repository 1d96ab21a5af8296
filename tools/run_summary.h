/* What `run` prints on stderr when its job has ended. */
#ifndef KT_TOOLS_RUN_SUMMARY_H
#define KT_TOOLS_RUN_SUMMARY_H

/* Of the tapes in `folder` that have the run's `id` in their names. */
void kt_summarise_run(const char *folder, const char *id);

#endif
