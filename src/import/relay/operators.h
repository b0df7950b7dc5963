/* The table of Relay's operators, which is their only definition: Python makes its functions from it too. Each family
 * is a file in families/. */
#ifndef TENON_IMPORT_RELAY_OPERATORS_H
#define TENON_IMPORT_RELAY_OPERATORS_H

#include "import/relay/syntax.h"

typedef struct RelayLayer RelayLayer;

enum {
    RELAY_FLOATS = 1 << 0,   /* the first operand must be a float */
    RELAY_WIDENED = 1 << 1,  /* 16-bit floats are computed in float32 */
    RELAY_WEIGHTED = 1 << 2, /* the operands after the first may have no type yet, and relay_weight gives them one */
    RELAY_TUPLES = 1 << 3,   /* operands may be tuples, whose tensors all follow each other in `inputs` */
    RELAY_MULTIPLE = 1 << 4, /* the result is a tuple, whatever its length */
    RELAY_VARIADIC = 1 << 5, /* it takes any number of operands */
};

typedef struct RelayOperator {
    const char *name;
    /* As Python's function takes them, with any defaults. `%data` is an operand and `axis` an attribute. `?shape` is an
     * attribute, but an operand in the operator's dynamic form, whose name has "dyn." before it. */
    const char *parameters;
    int flags;
    /* Returns the first result, and adds any others to the layer. */
    Value *(*translate)(RelayLayer *layer);
    const void *detail;
} RelayOperator;

typedef struct RelayFamily {
    const RelayOperator *rows;
    int count;
} RelayFamily;

/* clang-format off */
#define RELAY_FAMILIES(X) \
    X(arithmetic) X(detection) X(images) X(indexing) X(movement) X(networks) X(opaque) X(quantized) X(reductions) \
    X(slicing) X(sources) X(windows)
/* clang-format on */
#define X(family) extern const RelayFamily relay_##family;
RELAY_FAMILIES(X)
#undef X

/* NULL if Tenon lacks it. */
const RelayOperator *relay_find_operator(const char *name);
/* A line for each: its family, its name and its parameters. */
void relay_list_operators(Text *text);

#endif
