/* One MXNet node while it is translated: its operands, and its attributes, which are all text.
 *
 * Failure is sticky, as in the builder: a reader that fails returns a harmless value. */
#ifndef TENON_IMPORT_MXNET_LAYER_H
#define TENON_IMPORT_MXNET_LAYER_H

#include "import/mxnet/operators.h"
#include "layers/broadcasting.h"

struct MxnetLayer {
    Builder *builder;
    ImportNeeds *needs;
    const MxnetNode *node;
    const void *detail; /* of the operator's row */
    int64_t version;    /* of the graph */
    Value **inputs;
    int input_count;
    ValueList later_outputs; /* those after the first */
    bool has_open_sizes;     /* for its node */
    bool has_attributes;     /* the operator has asked for one; those that never do accept any, as in MXNet */
    bool *attribute_read;
};

/* What "None" is in a tuple. */
#define MXNET_NONE INT64_MIN

extern const char mxnet_mismatch_help[];

/* Takes "(3, 3)", "[3,3]", "(3L,)", "3" and "()". Says whether the text is such a tuple. */
bool mxnet_parse_ints(const char *text, Ints *ints);

/* Reading an attribute marks it as understood. One that is "None" counts as absent. */
const char *mxnet_text(MxnetLayer *layer, const char *name);
/* Fails unless the attribute is present. */
bool mxnet_require(MxnetLayer *layer, const char *name);
bool mxnet_flag(MxnetLayer *layer, const char *name, bool otherwise);
int64_t mxnet_int(MxnetLayer *layer, const char *name, int64_t otherwise);
/* From 1 to SYM_MAX_SIZE. With an `otherwise` of 0 it must be present. */
int64_t mxnet_count(MxnetLayer *layer, const char *name, int64_t otherwise);
double mxnet_float(MxnetLayer *layer, const char *name, double otherwise);
/* The index of a word in `choices`, which ends with NULL and starts with the default. */
int mxnet_choice(MxnetLayer *layer, const char *name, const char *const *choices);
DType mxnet_dtype(MxnetLayer *layer, const char *name, DType otherwise);
/* Empty if it is absent. Only mxnet_bounds lets entries be MXNET_NONE. */
Ints mxnet_ints(MxnetLayer *layer, const char *name);
Ints mxnet_bounds(MxnetLayer *layer, const char *name);
/* `count` entries from `least` to SYM_MAX_SIZE, which are all `least` if the tuple is absent or empty. */
Ints mxnet_sizes(MxnetLayer *layer, const char *name, int count, int64_t least);
/* Fails if the flag is set: it stands for a feature that Tenon lacks. */
void mxnet_refuse_flag(MxnetLayer *layer, const char *name);

/* An axis of `rank`, which counts from the end if it is negative. */
int mxnet_check_axis(MxnetLayer *layer, int64_t axis, int rank);
/* These are axes of the first input. The list is distinct, and in the attribute's order. */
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
