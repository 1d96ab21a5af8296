/* The thread that reads finished brackets and passes them to the writer. */
#ifndef KT_RECORD_RESOLVER_H
#define KT_RECORD_RESOLVER_H

#include "record/worker.h"

extern kt_worker kt_resolver;

#endif
