/* Reads the end of one tape into a trail. Any thread. */
#ifndef KT_ANALYZE_HANG_TAIL_H
#define KT_ANALYZE_HANG_TAIL_H

#include "analyze/hang/stretch.h"
#include "analyze/hang/trail.h"

typedef struct kt_tail {
    const kt_stretch *files;
    int64_t until_ns;
    uint64_t launches; /* at least so many before that time are read */
    bool with_stacks;  /* it also reaches back to where their frames were last written */
    /* Hears each record up to that time. May be NULL. */
    void (*listen)(void *state, const kerntape_record *record);
    void *state;

    kerntape_reader *reader;
    kt_trail trail;
    bool whole;   /* no older detail is left */
    char *damage; /* the first, or NULL */
} kt_tail;

/* The reader has any error. */
void kt_tail_read(kt_tail *tail);

/* It may then be read again. */
void kt_tail_close(kt_tail *tail);

#endif
