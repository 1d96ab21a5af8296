/* What `ranks` found, in sentences. Each function returns unescaped text to free. */
#ifndef KT_OUTPUT_RANK_WORDS_H
#define KT_OUTPUT_RANK_WORDS_H

#include "analyze/ranks/ranks.h"

char *kt_word_ranks(const kt_ranks *ranks); /* the headline */

/* Of a blamed rank. The last is NULL if there is nothing to say. */
char *kt_word_straggler(const kt_ranks *ranks, const kt_rank *rank);
char *kt_word_evidence(const kt_rank *rank);
char *kt_word_whereabouts(const kt_rank *rank);

char *kt_word_hop(const kt_hop *hop);

/* Each is NULL if there is nothing to say. */
char *kt_word_scattered(const kt_ranks *ranks);
char *kt_word_lately(const kt_ranks *ranks); /* what the latest stretches add to the headline */
char *kt_word_sensitivity(const kt_ranks *ranks);

/* Such as "3, 8-15 and 12 more". */
char *kt_word_rank_list(const kt_rank_list *list);

/* Such as "slower kernels". It is not to be freed. */
const char *kt_cause_words(kt_rank_cause cause);

#endif
