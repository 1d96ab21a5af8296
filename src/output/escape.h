/* Keeps text from a job or a file from acting as anything but text, and measures it. */
#ifndef KT_OUTPUT_ESCAPE_H
#define KT_OUTPUT_ESCAPE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* The length of the UTF-8 character that `text` starts with, or 0 if it is malformed. */
size_t kt_decode(const char *text, uint32_t *character);

/* Whether it can move the cursor, command a terminal or reorder a line. */
bool kt_is_control(uint32_t character);

/* Returns a copy to free, with \xNN for each byte of a control character or of malformed UTF-8. */
char *kt_escape(const char *text);
void kt_print_escaped(FILE *file, const char *text);

/* These two take well-formed UTF-8, and count a character as one column. */
size_t kt_width(const char *text);
char *kt_cut(const char *text, size_t width); /* a copy to free, which ends in … if it was cut */

/* Returns `text` as one word for a shell, to free. */
char *kt_shell_quote(const char *text);

#endif
