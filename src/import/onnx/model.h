/* An ONNX file as C structs: the parts of onnx.proto that a compiler needs. Tensor data stays in the file. No string is
 * NULL unless its comment says so. */
#ifndef TENON_IMPORT_ONNX_MODEL_H
#define TENON_IMPORT_ONNX_MODEL_H

#include "base/file.h"
#include "import/import.h"

typedef LIST(const char *) OnnxNames;
typedef LIST(int64_t) OnnxInts;
typedef struct OnnxGraph OnnxGraph;

typedef struct OnnxTensor {
    const char *name;
    int64_t type;
    OnnxInts dims;
    Span message; /* all of it, for the typed data fields */
    Span raw;     /* its data is NULL if the field is absent */
    bool external;
    const char *location, *offset, *length; /* of external data; each NULL if absent */
    bool sparse;
    const struct OnnxTensor *values, *indices; /* of a sparse tensor; each NULL if absent */
} OnnxTensor;

/* Numbered as in AttributeProto. A sparse tensor is read as ONNX_TENSOR. */
typedef enum {
    ONNX_UNTYPED,
    ONNX_FLOAT,
    ONNX_INT,
    ONNX_STRING,
    ONNX_TENSOR,
    ONNX_GRAPH,
    ONNX_FLOATS,
    ONNX_INTS,
    ONNX_STRINGS,
    ONNX_OTHER,
    ONNX_TYPE = 13,
} OnnxAttributeType;

typedef struct OnnxAttribute {
    const char *name;
    OnnxAttributeType type; /* old files do not state it; it then follows from the field that is set */
    float number;
    int64_t integer;
    const char *string;
    const OnnxTensor *tensor;
    OnnxGraph *graph;
    const struct OnnxInput *declared; /* a type */
    LIST(float) numbers;
    OnnxInts integers;
    OnnxNames strings;
    const char *reference; /* in a function's body: the function's attribute that gives the value; else NULL */
} OnnxAttribute;

typedef struct OnnxNode {
    const char *name, *op;
    const char *domain;        /* "" for the default one */
    OnnxNames inputs, outputs; /* "" for one that is left out */
    LIST(OnnxAttribute) attributes;
    const char *overload; /* tells apart functions of one name; NULL if it is absent */
    int64_t opset;        /* of its domain, if it came from a function that imports one; else 0, for the model's */
    Span message;         /* all of it, for the metadata; empty for a node that the importer made */
} OnnxNode;

typedef struct OnnxInput {
    const char *name;
    const char *unsupported; /* NULL, or what it is: "a map" */
    Kind kind;
    int64_t type;
    bool has_shape;
    LIST(GivenDim) dims;
} OnnxInput;

struct OnnxGraph {
    LIST(OnnxNode) nodes;
    LIST(const OnnxTensor *) initializers;
    LIST(OnnxInput) inputs;
    OnnxNames outputs;
    OnnxNames captures; /* what it reads from the graphs around it; set by onnx_sort */
};

typedef struct OnnxOpset {
    const char *domain;
    int64_t version;
} OnnxOpset;

typedef struct OnnxFunction {
    /* Its signature, as a node that calls it: `op` is its name, and the attributes are its defaults. */
    OnnxNode header;
    OnnxNames attributes; /* those that have no default */
    OnnxGraph body;       /* only nodes */
    LIST(OnnxOpset) opsets;
} OnnxFunction;

typedef struct OnnxModel {
    LIST(OnnxFunction) functions;
    int64_t ir_version;
    LIST(OnnxOpset) opsets;
    OnnxGraph *graph;
} OnnxModel;

/* `name` is the file's, for messages. */
MUST_CHECK Status onnx_decode(Context *context, Span file, const char *name, OnnxModel *model);
/* A file that holds one TensorProto; NULL if it is not a whole message. */
const OnnxTensor *onnx_decode_tensor(Arena *arena, Span file);
/* Replaces each call of a model-local function by its body. The new nodes are named "call/node". */
MUST_CHECK Status onnx_expand_functions(Context *context, OnnxModel *model);
/* Orders the nodes of `graph`, and of the graphs inside it, so that each follows what it reads. */
MUST_CHECK Status onnx_sort(Context *context, OnnxGraph *graph);
/* The node's name, or else that of its first output. */
const char *onnx_node_label(const OnnxNode *node);

#endif
