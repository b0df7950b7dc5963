/* One MXNet node while it is translated: its operands, and its attributes, which are all text.
 *
 * Failure is sticky, as in the builder: a reader that fails returns a harmless value. */
#ifndef TENON_IMPORT_MXNET_LAYER_H
#define TENON_IMPORT_MXNET_LAYER_H

#include "import/attributes.h"
#include "import/mxnet/operators.h"
#include "layers/broadcasting.h"

struct MxnetLayer {
    AttributeReader attributes; /* first, for mxnet_fetch */
    Builder *builder;
    ImportNeeds *needs;
    const MxnetNode *node;
    const void *detail; /* of the operator's row */
    int64_t version;    /* of the graph */
    Value **inputs;
    int input_count;
    ValueList later_outputs; /* those after the first */
    bool has_inferred_sizes; /* copied to its node; see MxnetNode */
    bool has_attributes;     /* the operator has asked for one; those that never do accept any, as in MXNet */
    bool *attribute_read;
};

/* What "None" is in a tuple. */
#define MXNET_NONE INT64_MIN

extern const char mxnet_mismatch_help[];

/* Takes "(3, 3)", "[3,3]", "(3L,)", "3" and "()". Says whether the text is such a tuple. */
bool mxnet_parse_ints(const char *text, Ints *ints);

/* An attribute's text, or NULL if it is absent or "None". Marks it as read. */
const char *mxnet_text(MxnetLayer *layer, const char *name);
/* The `fetch` of the layer's AttributeReader. */
bool mxnet_fetch(AttributeReader *reader, const char *name, RawType type, RawAttribute *raw);
DType mxnet_dtype(MxnetLayer *layer, const char *name, DType otherwise);
/* attribute_ints, except that entries may be MXNET_NONE. */
Ints mxnet_bounds(MxnetLayer *layer, const char *name);
/* attribute_axis and attribute_axes, for the first input. */
int mxnet_axis(MxnetLayer *layer, const char *name, int64_t otherwise);
Ints mxnet_axes(MxnetLayer *layer, const char *name);

/* Fails unless the attributes and the count of inputs agree. */
bool mxnet_expect_inputs(MxnetLayer *layer, int count);
/* Input `index`, the last, unless the attribute "no_bias" says that there is none. */
Value *mxnet_bias(MxnetLayer *layer, int index, bool has_none_by_default);
/* Fails unless input `index` has these sizes, which the attributes state. A size of -1 may be any. */
bool mxnet_expect_weights(MxnetLayer *layer, int index, const Ints *dims);
/* Fails, and asks for the inputs' shapes, unless `what` is known while compiling. */
bool mxnet_need_static(MxnetLayer *layer, const Shape *shape, const char *what);
void mxnet_add_output(MxnetLayer *layer, Value *value);

#endif
