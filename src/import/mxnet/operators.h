/* The table of MXNet's operators. Each family is a file in families/. */
#ifndef TENON_IMPORT_MXNET_OPERATORS_H
#define TENON_IMPORT_MXNET_OPERATORS_H

#include "import/mxnet/symbol.h"

typedef struct MxnetLayer MxnetLayer;

enum { MXNET_MANY = 1 << 20 };

enum {
    MXNET_FLOATS = 1 << 0,   /* the first input must be a float */
    MXNET_WIDENED = 1 << 1,  /* low-precision floats are computed in float32, and the first result is rounded once */
    MXNET_WEIGHTED = 1 << 2, /* the inputs after the first are weights */
    /* The first input has the type of the second, from which a model input's type is inferred. */
    MXNET_TYPES_DATA = 1 << 3,
    MXNET_LABELLED = 1 << 4, /* the inputs after the first matter only in training */
};

typedef struct MxnetOperator {
    const char *names; /* with its aliases, separated by spaces */
    int min_inputs, max_inputs;
    int flags;
    /* Returns the first output, and adds any others to the layer. */
    Value *(*translate)(MxnetLayer *layer);
    const void *detail;
    const char *ignored; /* attributes that do not change the result, separated by spaces; or NULL */
} MxnetOperator;

typedef struct MxnetFamily {
    const MxnetOperator *rows;
    int count;
} MxnetFamily;

#define MXNET_FAMILIES(X) \
    X(activations)        \
    X(arithmetic) X(movement) X(normalizations) X(matmuls) X(recurrences) X(reductions) X(sources) X(windows)
#define X(family) extern const MxnetFamily mxnet_##family;
MXNET_FAMILIES(X)
#undef X

/* Marks the nodes that inference needs, and gives them their rows. Fails with a list of the operators that have none.
 */
MUST_CHECK Status mxnet_bind_operators(Context *context, MxnetSymbol *symbol);
/* Whether `word` is in the space-separated list `words`, which may be NULL. */
bool mxnet_lists(const char *words, const char *word);

#endif
