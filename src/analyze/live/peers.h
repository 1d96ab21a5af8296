/* Sets each process against the others of its communicators: is it behind them, or do they wait
 * for it? docs/alerts.yml asks the same of the metrics. */
#ifndef KT_ANALYZE_LIVE_PEERS_H
#define KT_ANALYZE_LIVE_PEERS_H

#include "analyze/live/overview.h"

/* Fills in `behind`, `ahead`, `compute`, `late` and `surely_late`. */
void kt_compare_with_peers(kt_standing *standings, size_t count);

#endif
