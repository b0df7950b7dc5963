/* The online softmax: it takes a block of keys at a time, and rescales its earlier sums when the largest score grows.
 */
#ifndef TENON_SCHEDULE_CPU_ATTENTION_ONLINE_H
#define TENON_SCHEDULE_CPU_ATTENTION_ONLINE_H

#include "schedule/cpu/attention/strip.h"

enum { MAX_ONLINE_STRIPS = 4 }; /* in a task; they share each block of keys while it is in the cache */

/* Whether the weights are the softmax of the first pass. */
bool attention_is_softmax(const Attention *attention);
/* Computes `count` strips from number `first` on. */
void online_softmax(const Strips *s, Sym first, Sym count);

#endif
