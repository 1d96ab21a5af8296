/* Where text goes: how wide it may be, and whether it may have colour. */
#ifndef KT_OUTPUT_TERMINAL_H
#define KT_OUTPUT_TERMINAL_H

#include <stdbool.h>
#include <stdio.h>

typedef struct kt_screen {
    FILE *file;
    size_t width, height; /* 100 by 30 if it is not a terminal */
    bool terminal;
    /* Escape codes, which are empty without colour. */
    const char *bold, *dim, *red, *yellow, *plain;
} kt_screen;

kt_screen kt_screen_of(FILE *file);

#endif
