/* One call of a Relay operator while it is translated: its operands and its attributes.
 *
 * Failure is sticky, as in the builder: a reader that fails returns a harmless value. */
#ifndef TENON_IMPORT_RELAY_LAYER_H
#define TENON_IMPORT_RELAY_LAYER_H

#include "import/attributes.h"
#include "import/inputs.h"
#include "import/relay/evaluator.h"
#include "import/relay/operators.h"
#include "layers/broadcasting.h"

struct RelayLayer {
    AttributeReader attributes; /* first; an attribute that is not given has its operator's default */
    Builder *builder;
    Evaluator *evaluator;
    const void *detail; /* of the operator's row */
    const Syntax *call, *parameters;
    bool is_dynamic;
    const Terms *operands;
    Value **inputs; /* NULL for a weight that has no type yet */
    int input_count;
    ValueList later_results; /* those after the first */
};

#define CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* An attribute's value, or NULL if that is None or an empty string. */
const Syntax *relay_setting(RelayLayer *layer, const char *name);
DType relay_dtype(RelayLayer *layer, const char *name, DType otherwise);
/* An axis of the first operand. */
int relay_axis(RelayLayer *layer, const char *name);
/* A list of numbers, which holds from `least` to MAX_NUMBERS of them. */
enum { MAX_NUMBERS = 64 };
int relay_numbers(RelayLayer *layer, const char *name, int least, double numbers[MAX_NUMBERS]);

typedef struct Sizes {
    bool is_present;
    int count;
    const Sym *at;
} Sizes;

/* All the integers in an attribute, however they are nested; or in the operand that a dynamic form has instead. */
Sizes relay_sizes(RelayLayer *layer, const char *name);
Shape relay_shape(RelayLayer *layer, const char *name);
/* The one integer in those. */
Sym relay_count(RelayLayer *layer, const char *name);

/* Operand `index`. If it has no type yet, it gets this one, of which any size may be NULL if it is not known. */
Value *relay_weight(RelayLayer *layer, int index, DType dtype, const Shape *shape);
/* Operand `index` as a vector of `size`, or of 1. */
Value *relay_vector(RelayLayer *layer, int index, Sym size);
/* Operand `index`, which has one element, with that type and rank 0. */
Value *relay_scalar(RelayLayer *layer, int index, DType dtype);
/* Operand `index`, which holds integers, as int64. */
Value *relay_indices(RelayLayer *layer, int index);
/* Adds a result after the first. */
void relay_yield(RelayLayer *layer, Value *value);

/* What the families share. */
Value *relay_round(Builder *builder, Value *x); /* with ties away from zero */
Value *relay_clip(Builder *builder, Value *x, double low, double high);
/* Small integers as int32. */
Value *relay_for_sums(Builder *builder, Value *x);
/* Operand `index` of a matmul or a convolution, in the type that its sums have and less any zero point, of which a
 * list runs along `axis`. The second gives their result the type "out_dtype". */
Value *relay_factor(RelayLayer *layer, int index, int axis);
Value *relay_contraction_result(RelayLayer *layer, Value *y);

/* In layout.c. A layout is such as "NHWC", or "NCHW4c", in which each 4 channels are a further axis. */
Value *relay_convert_layout(Builder *builder, Value *x, const char *from, const char *to);
/* The shape that a tensor of a layout with no such axes has in another. */
Shape relay_layout_shape(Builder *builder, const Shape *shape, const char *from, const char *to);
/* "NCW", "NCHW" or "NCDHW" for 1 to 3 spatial axes, with `lead` in place of "NC". */
const char *relay_plain_layout(Builder *builder, const char *lead, int spatial_rank);
/* The first operand as [batch, channels, spatial...], from the layout that the attribute `name` gives. */
Value *relay_channels_first(RelayLayer *layer, const char *name, int spatial_rank);
/* The reverse, to the attribute "out_layout" if there is one. */
Value *relay_restore_layout(RelayLayer *layer, Value *y, const char *name);

#endif
