/* What lies between attention's first matmul and its first reduction: scales, biases and masks. */
#ifndef TENON_SCHEDULE_CPU_ATTENTION_MASKS_H
#define TENON_SCHEDULE_CPU_ATTENTION_MASKS_H

#include "schedule/cpu/attention/strip.h"

/* An operand, such as a bias for each query and key, that lies in memory along the keys. It is transposed first. */
typedef struct Gathered {
    Expr element;
    const Buffer *array;
} Gathered;

typedef struct Masking {
    Epilogue epilogue;
    Expr hides;                 /* whether a score is sure to be hugely negative; NULL if there is no mask */
    Sym first_query, first_key; /* the variables by which the epilogue reads what is gathered */
    LIST(Gathered) gathered;
} Masking;

/* A key that `hides` is true for has no weight in a softmax whose largest score is above this. */
#define LEAST_VISIBLE_SCORE (-1e30)

/* `most_keys` is the size of a block. */
Masking masking_create(const Strips *s, Sym most_keys);
/* Applies the epilogue to a block of scores, in place. Unless `peaks` is NULL, it raises those variables to the largest
 * scores, ignoring NaNs. */
void masking_apply(const Masking *masking, const Strips *s, Sym first_query, Keys keys, const Buffer *scores,
                   const Expr *peaks);
/* Sets range[0] and range[1] so that no query of the strip sees a key before the first or from the second on. */
void masking_find_visible(const Masking *masking, const Strips *s, Sym first_query, const Buffer *range);
/* Whether the mask hides the score that the variables stand for; NULL if there is no such mask. */
Expr masking_hides(const Attention *attention);

#endif
