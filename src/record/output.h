/* The tape's file. Writer only, but for the fork. Each failure is told in one line on stderr. */
#ifndef KT_RECORD_OUTPUT_H
#define KT_RECORD_OUTPUT_H

#include "tape/bytes.h"

/* Makes the folder, and a file of a name that no other process has. */
bool kt_output_open(void);

/* Whether so many more bytes stay within KERNTAPE_MAX_SIZE. */
bool kt_output_has_room(size_t bytes);

/* Appends a whole frame, or leaves the file as it was. */
bool kt_output_append(const kt_bytes *frame);

const char *kt_output_path(void);

/* Also for a forked child, which must not keep the parent's descriptor. */
void kt_output_close(void);

#endif
