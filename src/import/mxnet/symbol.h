/* The graph of a -symbol.json file, with the differences between MXNet's releases evened out. */
#ifndef TENON_IMPORT_MXNET_SYMBOL_H
#define TENON_IMPORT_MXNET_SYMBOL_H

#include "import/mxnet/params.h"

typedef struct MxnetNode MxnetNode;

/* One output of a node. */
typedef struct MxnetEntry {
    MxnetNode *node;
    int output;
} MxnetEntry;
typedef LIST(MxnetEntry) MxnetEntries;

typedef struct MxnetAttribute {
    const char *name, *text;
    bool is_annotation; /* it is about training or placement, and so may go unread */
} MxnetAttribute;

struct MxnetNode {
    const char *op; /* NULL for a variable: an input or a weight */
    const char *name;
    LIST(MxnetAttribute) attributes;
    MxnetEntries inputs;
    /* The rest is filled in by the importer. */
    bool is_needed;
    const struct MxnetOperator *row;
    const MxnetArray *weight; /* of a variable that is not an input */
    ValueList values;         /* its outputs */
    /* It depends only on constants with a size of 0, which MXNet infers from the layers that read them, such as the
     * batch of an initial recurrent state. Here that size is 1, and is broadcast where it meets data. */
    bool has_inferred_sizes;
};

typedef struct MxnetSymbol {
    LIST(MxnetNode *) nodes; /* each follows those that it reads */
    Map variables;           /* by name */
    MxnetEntries heads;
    int64_t version; /* of the MXNet that wrote it: 10901 is 1.9.1 */
} MxnetSymbol;

MUST_CHECK Status mxnet_read_symbol(Context *context, Span file, const char *name, MxnetSymbol *symbol);
/* NULL if it is absent. */
const MxnetAttribute *mxnet_node_attribute(const MxnetNode *node, const char *name);

#endif
