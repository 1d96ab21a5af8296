/* The text of `launches`: the finding, and as much of each table as the screen holds. */
#ifndef KT_TOOLS_LAUNCHES_TEXT_H
#define KT_TOOLS_LAUNCHES_TEXT_H

#include "analyze/launches/launches.h"
#include "command.h"

void kt_print_launches(const kt_screen *screen, const kt_request *request,
                       const kt_launches *launches);

#endif
