#include "output/terminal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

kt_screen kt_screen_of(FILE *file)
{
    kt_screen screen = {file, 100, 30, isatty(fileno(file)), "", "", "", "", ""};
    if (!screen.terminal)
        return screen;
    struct winsize size;
    if (ioctl(fileno(file), TIOCGWINSZ, &size) == 0 && size.ws_col && size.ws_row) {
        screen.width = size.ws_col;
        screen.height = size.ws_row;
    }
    const char *no_colour = getenv("NO_COLOR"), *kind = getenv("TERM");
    if ((no_colour && *no_colour) || (kind && strcmp(kind, "dumb") == 0))
        return screen;
    screen.bold = "\033[1m";
    screen.dim = "\033[2m";
    screen.red = "\033[1;31m";
    screen.yellow = "\033[1;33m";
    screen.plain = "\033[0m";
    return screen;
}
