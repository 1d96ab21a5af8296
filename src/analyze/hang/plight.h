/* What is the matter with a witness that waits for no other that can be named. */
#ifndef KT_ANALYZE_HANG_PLIGHT_H
#define KT_ANALYZE_HANG_PLIGHT_H

#include "analyze/hang/waits.h"

typedef enum kt_plight_kind {
    KT_PLIGHT_NONE, /* it waits for others, or its tape says nothing */
    KT_PLIGHT_OWN,  /* its verdict stands whether or not others wait */
    KT_PLIGHT_AWAY, /* its verdict stands if others wait for it */
    /* From here on, it is more likely a victim than a cause. */
    KT_PLIGHT_INSIDE,  /* it has entered `op`, and so have all others that are known */
    KT_PLIGHT_UNSURE,  /* it is in `op`, if any, or one before it, or in a kernel of its own */
    KT_PLIGHT_UNNAMED, /* it waits in NCCL for ranks that its tape does not name */
} kt_plight_kind;

typedef struct kt_plight {
    kt_plight_kind kind;
    kt_hang_verdict verdict;
    kt_hang_certainty certainty;
    const kt_op *op;
} kt_plight;

/* One for each witness, as an array to free. */
kt_plight *kt_plights_of(const kt_waits *waits);

#endif
