/* Linear attention: a recurrence whose state is a matrix that maps keys to values. Shapes are as in attention.h. */
#ifndef TENON_LAYERS_SEQUENCE_LINEAR_ATTENTION_H
#define TENON_LAYERS_SEQUENCE_LINEAR_ATTENTION_H

#include "layers/sequence/attention.h"

typedef struct LinearAttention {
    Value *query, *key, *value;
    double scale; /* of the result; 0 means 1 / sqrt(size) */
    Value *decay; /* the logarithm of what each step keeps of the state; it broadcasts to the key. NULL keeps all */
    /* The delta rule's rate: unless NULL, a step writes only this fraction of the state's prediction error. */
    Value *rate;
    Value
        *state; /* [batch, the key's heads, its size, the value's size], or NULL for zeros; replaced by the last one */
} LinearAttention;

Value *linear_attention_apply(Builder *builder, LinearAttention *linear);

#endif
