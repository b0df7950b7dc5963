/* One ONNX node while it is translated: its operands and attributes, as an operator's function reads them.
 *
 * Failure is sticky, as in the builder: a reader that fails returns a harmless value, and the function checks
 * builder->failed before it relies on what it has read. */
#ifndef TENON_IMPORT_ONNX_LAYER_H
#define TENON_IMPORT_ONNX_LAYER_H

#include "import/attributes.h"
#include "import/onnx/operators.h"
#include "layers/broadcasting.h"

struct Layer {
    AttributeReader attributes; /* first, for layer_fetch */
    Importer *importer;
    Builder *builder;
    Walk *walk;
    const OnnxNode *node;
    const void *detail; /* of the operator's row */
    int64_t opset;
    Value **inputs; /* NULL for one that is left out */
    Value **outputs;
    int input_count, output_count;
    bool *attribute_read;
    bool redirected; /* it has moved or ended the walk, which then defines its outputs */
};

/* An optional input, or NULL. */
Value *layer_input(const Layer *layer, int index);
bool layer_wants_output(const Layer *layer, int index);
void layer_set_output(Layer *layer, int index, Value *value);
/* Sets them all, unless `values` is NULL, and returns the first. */
Value *layer_set_outputs(Layer *layer, Value *const *values);

/* The outputs of the default domain's operator `op`, as of opset 21, on other inputs but with this layer's attributes.
 * All are NULL after a failure. */
Value **layer_apply(Layer *layer, const char *op, Value **inputs, int count);

/* The `fetch` of the layer's AttributeReader. */
bool layer_fetch(AttributeReader *reader, const char *name, RawType type, RawAttribute *raw);

/* Attributes of the types that only ONNX has. Reading one marks it as read; layer_has does not. */
bool layer_has(const Layer *layer, const char *name);
/* NULL if it is absent, or after failing because it has another type. */
const OnnxAttribute *layer_attribute(Layer *layer, const char *name, OnnxAttributeType type);
/* A list of integers that must be present. */
OnnxInts layer_integers(Layer *layer, const char *name);
DType layer_dtype(Layer *layer, const char *name, DType otherwise);
/* A graph that must be present, with these numbers of inputs and outputs. NULL after a failure. */
const OnnxGraph *layer_graph(Layer *layer, const char *name, int input_count, int output_count);
/* Translates such a graph in the builder's region. Returns its outputs, or NULL. `carried` is as in a Position. */
Value *const *layer_walk_graph(Layer *layer, const OnnxGraph *graph, Value *const *inputs, const ValueList *carried);

/* Fails if the input is given, because it selects a feature that Tenon lacks. */
void layer_refuse_input(Layer *layer, int index, const char *name);

/* A list of integers. Many were attributes at first and became inputs at a later opset. */
typedef struct Sizes {
    const char *name;
    bool present;
    int count;
    const Sym *at;
} Sizes;

Sizes layer_list(Layer *layer, const char *name);
/* Input `index` from opset `since` on, and the attribute `name` before. Its elements may be bound at run time. */
Sizes layer_sizes(Layer *layer, const char *name, int index, int since);
/* The same for a list that decides structure: every element is a constant. */
Sizes layer_known_sizes(Layer *layer, const char *name, int index, int since);
/* Input `index`, which is one integer that may be bound at run time. */
Sym layer_size(Layer *layer, const char *name, int index);
/* Input `index`, which is one axis of `rank`, and known. */
int layer_input_axis(Layer *layer, int index, int rank);
/* Fails unless the list is present and has `count` entries. */
bool layer_check_count(Layer *layer, Sizes sizes, int count);
/* A list that must be present, as a shape. */
Shape layer_shape(Layer *layer, Sizes sizes);
/* A known list as distinct axes of `rank`, in its order. An absent one gives every axis. */
Ints layer_axes(Layer *layer, Sizes sizes, int rank);

/* Fails, and asks for the inputs that would help, unless `what` is known while compiling. */
bool layer_need_static(Layer *layer, const Shape *shape, const char *what);

#endif
