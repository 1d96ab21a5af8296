/* The tape's files. Writer only, but for the fork. The first false result is told on stderr. */
#ifndef KT_RECORD_OUTPUT_H
#define KT_RECORD_OUTPUT_H

#include "tape/bytes.h"

/* That are on the disk at once. */
enum { KT_MOST_SEGMENTS = 32 };

/* Makes the folder, and a file of a name that no other process has. */
bool kt_output_open(void);

/* Appends a whole frame, or leaves the file as it was. */
bool kt_output_append(const kt_bytes *frame);

/* Begins the next segment. */
bool kt_output_go_on(void);

/* Makes `summary` the first file, and removes the oldest segment. Returns NULL, or else why
 * not. The tape is whole either way. */
const char *kt_output_replace_oldest(const kt_bytes *summary);

/* The first file's. */
const char *kt_output_path(void);
bool kt_output_has_first_file(void);

/* The number of the oldest segment that has not given way. */
uint64_t kt_output_oldest(void);

uint64_t kt_output_bytes(void);
uint64_t kt_output_segment_bytes(void);

/* Closes the tape and removes it, so that another can be opened. */
void kt_output_discard(void);

/* Also for a forked child, which must not keep the parent's descriptor. */
void kt_output_close(void);

#endif
