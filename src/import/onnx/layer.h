/* One ONNX node while it is translated: its operands and attributes, as an operator's function reads them.
 *
 * Failure is sticky, as in the builder: a reader that fails returns a harmless value, and the function checks
 * builder->failed before it relies on what it has read. */
#ifndef TENON_IMPORT_ONNX_LAYER_H
#define TENON_IMPORT_ONNX_LAYER_H

#include "import/onnx/operators.h"
#include "layers/broadcasting.h"

struct Layer {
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

/* Attributes. Reading one marks it as understood. */
bool layer_has(const Layer *layer, const char *name);
/* Fails unless the attribute is present. */
bool layer_require(Layer *layer, const char *name);
/* NULL if it is absent, or after failing because it has another type. */
const OnnxAttribute *layer_attribute(Layer *layer, const char *name, OnnxAttributeType type);
int64_t layer_int(Layer *layer, const char *name, int64_t otherwise);
bool layer_flag(Layer *layer, const char *name, bool otherwise);
double layer_float(Layer *layer, const char *name, double otherwise);
/* The index of a string in `choices`, which ends with NULL and starts with the default. */
int layer_choice(Layer *layer, const char *name, const char *const *choices);
/* A list of integers that must be present. */
OnnxInts layer_integers(Layer *layer, const char *name);
DType layer_dtype(Layer *layer, const char *name, DType otherwise);
/* A graph that must be present and have so many inputs and outputs, or NULL. */
const OnnxGraph *layer_graph(Layer *layer, const char *name, int input_count, int output_count);
/* Translates such a graph in the builder's region. Returns its outputs, or NULL. `carried` is as in a Position. */
Value *const *layer_walk_graph(Layer *layer, const OnnxGraph *graph, Value *const *inputs, const ValueList *carried);

/* An attribute that must be present, from 1 to SYM_MAX_SIZE. */
int64_t layer_count(Layer *layer, const char *name);
/* Fails if the input is given: it stands for a feature that Tenon lacks. */
void layer_refuse_input(Layer *layer, int index, const char *name);
/* The same for an integer attribute that is anything but `allowed`. */
void layer_refuse_setting(Layer *layer, const char *name, int64_t allowed);

/* An axis of `rank`, which counts from the end if it is negative. */
int layer_check_axis(Layer *layer, int64_t axis, int rank);
/* The attribute "axis". */
int layer_axis(Layer *layer, int64_t otherwise, int rank);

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
