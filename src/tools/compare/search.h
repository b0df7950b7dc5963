/* The search for the layer and the stage at which a model's outputs go wrong. */
#ifndef TENON_TOOLS_COMPARE_SEARCH_H
#define TENON_TOOLS_COMPARE_SEARCH_H

#include "tools/compare/difference.h"

typedef LIST(Array) Arrays;

typedef struct Question {
    Trial trial;       /* the search adds to its arrays every value as -O0 computes it */
    Arrays references; /* a NULL name stands for the first output's */
    Tolerance tolerance;
} Question;

typedef struct Finding {
    const char *code; /* NULL if nothing is wrong */
    const Location *location;
    const char *value, *stage, *message, *help;
    Cut cut;               /* the fewest layers found that show it */
    const Array *expected; /* what the value should be, or NULL */
} Finding;

/* The finding lasts as long as the context. */
MUST_CHECK Status search_mismatch(Context *context, Question *question, Finding *finding);

#endif
