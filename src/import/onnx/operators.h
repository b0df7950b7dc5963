/* The table of ONNX operators. It is kept in parts, each beside the functions of one family.
 *
 * To add an operator, write its function and give it a row for each opset at which its operands changed. To add a
 * family, write a file that ends with its rows, and name it in ONNX_FAMILIES. */
#ifndef TENON_IMPORT_ONNX_OPERATORS_H
#define TENON_IMPORT_ONNX_OPERATORS_H

#include "import/onnx/importer.h"

typedef struct Layer Layer;

/* The newest version of the default domain whose changes the table reflects. */
enum { ONNX_NEWEST_OPSET = 29 };

enum { MANY = INT32_MAX };

/* A row's flags. The first ones say what its first input may be; with none of them, it may be anything. */
enum {
    FLOATS = 1,
    INTEGERS = 2,
    NUMBERS = FLOATS | INTEGERS,
    BOOLS = 4,
    STRINGS = 128,
    SMALL = 64, /* the floats of 8 bits or fewer and the packed integers, which are for storage and not arithmetic */
    /* The function sees low-precision floats as float32, and its first output is cast back. So the operator rounds
     * once, however many core ops it takes. */
    WIDENED = 8,
    GAPS = 256,       /* though it takes MANY inputs, some may be left out */
    CONTAINERS = 512, /* its inputs may be sequences and optionals */
};

typedef struct Operator {
    const char *name;
    int since;                  /* the row applies from this opset until that of the operator's next row */
    int min_inputs, max_inputs; /* the first min_inputs cannot be left out, nor can any of MANY */
    int max_outputs;
    int flags;
    /* Returns the first output, and sets any others. It must read every attribute that it allows. */
    Value *(*translate)(Layer *layer);
    const void *detail; /* tells apart operators that share a function */
} Operator;

typedef struct OperatorFamily {
    const char *domain;
    const Operator *rows;
    int count;
} OperatorFamily;

/* clang-format off */
#define ONNX_FAMILIES(X) \
    X(activations) \
    X(arithmetic) \
    X(attention) \
    X(casts) \
    X(control) \
    X(experimental) \
    X(features) \
    X(flex_attention) \
    X(indexing) \
    X(linear_models) \
    X(loops) \
    X(losses) \
    X(microsoft_attention) \
    X(microsoft_blocks) \
    X(microsoft_fused) \
    X(microsoft_matmuls) \
    X(microsoft_norms) \
    X(microsoft_quantized) \
    X(microsoft_recurrences) \
    X(microsoft_unprefixed) \
    X(microsoft_warping) \
    X(movement) \
    X(ngrams) \
    X(normalizations) \
    X(optimizers) \
    X(packing) \
    X(matmuls) \
    X(quantization) \
    X(random) \
    X(recurrences) \
    X(reductions) \
    X(resampling) \
    X(selections) \
    X(sequences) \
    X(signals) \
    X(sources) \
    X(strings) \
    X(tree_models) \
    X(trees) \
    X(warping) \
    X(windows)
/* clang-format on */

#define X(family) extern const OperatorFamily onnx_##family;
ONNX_FAMILIES(X)
#undef X

/* Every family; ends with NULL. */
extern const OperatorFamily *const onnx_families[];

/* An operator as one model uses it. */
typedef struct BoundOperator {
    const Operator *row; /* if the model's opset is older than any row, the first */
    int64_t opset;       /* 0 if the model does not import the domain */
    bool is_custom;      /* the user's, which has one row for all opsets */
} BoundOperator;

/* The row of an operator at an opset, or its first if the opset is older than any; NULL if it has none. */
const Operator *onnx_operator_row(const char *domain, const char *name, int64_t opset);
/* Picks each operator's row for the model's opsets, and checks that the nodes of its main graph have one. */
MUST_CHECK Status onnx_bind_operators(Importer *importer, const GivenOperators *custom);
MUST_CHECK Status onnx_bind_custom_operators(Importer *importer, const GivenOperators *given);
/* Fails and returns NULL if the node's operator is not supported. The message lists all that are not. */
const BoundOperator *onnx_find_operator(Importer *importer, const OnnxNode *node);

#endif
