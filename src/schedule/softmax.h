/* Recognises a softmax along the last axis among the primitive ops that it is made of. */
#ifndef TENON_SCHEDULE_SOFTMAX_H
#define TENON_SCHEDULE_SOFTMAX_H

#include "ir/graph.h"

/* The value whose softmax `weights` is, or NULL. */
const Value *softmax_operand(const Value *weights);

#endif
