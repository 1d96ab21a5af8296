/* The one table of flags: it parses the command line, and prints their help. */
#ifndef KT_TOOLS_FLAGS_H
#define KT_TOOLS_FLAGS_H

#include "command.h"

/* `words` ends with NULL, and outlasts the request. Returns false after reporting an error. */
bool kt_parse_flags(const kt_command *command, char **words, kt_request *request);

void kt_print_flags(const kt_command *command);

void kt_request_free(kt_request *request);

#endif
