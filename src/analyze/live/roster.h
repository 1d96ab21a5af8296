/* Which tapes there are, whose they are, and which of them are current. For follower.c alone. */
#ifndef KT_ANALYZE_LIVE_ROSTER_H
#define KT_ANALYZE_LIVE_ROSTER_H

#include "analyze/live/follower.h"

typedef struct kt_entry {
    char *path;
    struct stat status; /* when its first frame was last looked for */
    bool listed;        /* in this update; false for good once another process has its path */
    bool known;         /* so `who` is filled */
    bool skipped;       /* by the filters */
    char *error;
    kt_who who;
    size_t attempt;
    int64_t attempt_start_ns;
    kt_whereabouts whereabouts;
    int64_t last_frame_ns, looked_ns;
    bool current;

    /* These are the follower's, and an entry stays while it has a seat. */
    kt_seat *seat;
    kt_live_process *process; /* NULL until it is read, and once it is in its seat's past */
    bool retired;

    struct kt_entry *next;
    UT_hash_handle hh;
} kt_entry;

/* Starts as zeros. */
typedef struct kt_roster {
    kt_entry *entries; /* a list */
    kt_entry *by_path;
    size_t attempts;
    bool changed;   /* since the attempts were told apart */
    size_t located; /* how many tapes there were when their whereabouts were found */
} kt_roster;

void kt_roster_update(kt_roster *roster, kt_live_commons *commons, char *const *paths,
                      size_t count);

/* Sets each entry's `current`, by what its process has shown or else by the end of its tape. */
void kt_roster_choose(kt_roster *roster);

void kt_roster_free(kt_roster *roster);

#endif
