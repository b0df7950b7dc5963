/* MXNet's operators that make a tensor from attributes, or from a shape alone. */
#include "import/mxnet/layer.h"

#include <math.h>

static Value *fill_like(MxnetLayer *layer) {
    const Value *x = layer->inputs[0];
    return build_broadcast(layer->builder, build_number(layer->builder, x, *(const double *)layer->detail), &x->shape);
}

static Value *fill(MxnetLayer *layer) {
    Builder *builder = layer->builder;
    Ints sizes = attribute_per_axis(&layer->attributes, "shape", attribute_ints(&layer->attributes, "shape").count, 0);
    layer->has_inferred_sizes = ints_contain(&sizes, 0);
    for (int axis = 0; axis < sizes.count; axis++)
        sizes.at[axis] += !sizes.at[axis];
    Shape shape = shape_from_ints(builder->pool, sizes.at, sizes.count);
    Scalar number = {.f = attribute_float(&layer->attributes, "value", *(const double *)layer->detail)};
    Value *one = build_scalar(builder, DTYPE_F64, shape.rank, number);
    return build_broadcast(builder, build_cast(builder, one, mxnet_dtype(layer, "dtype", DTYPE_F32)), &shape);
}

/* With only one bound, the range runs from 0 to it. */
static Value *arange(MxnetLayer *layer) {
    Builder *builder = layer->builder;
    double first = attribute_float(&layer->attributes, "start", 0),
           step = attribute_float(&layer->attributes, "step", 1);
    double start = mxnet_text(layer, "stop") ? first : 0, stop = attribute_float(&layer->attributes, "stop", first);
    double repeats = (double)attribute_count(&layer->attributes, "repeat", 1),
           count = ceil((stop - start) / step) * repeats;
    attribute_refuse_flag(&layer->attributes, "infer_range");
    if (!(count >= 1 && count <= (double)SYM_MAX_SIZE))
        return refuse(builder, "invalid-attribute", "it cannot count from %g to %g in steps of %g", start, stop, step);
    Value *places = make_arange(builder, sym_const(builder->pool, (int64_t)count), 0, 1);
    Value *steps = build_cast(builder, broadcast_with_number(builder, &op_div, places, repeats), DTYPE_F64);
    Value *numbers =
        broadcast_with_number(builder, &op_add, broadcast_with_number(builder, &op_mul, steps, step), start);
    return build_cast(builder, numbers, mxnet_dtype(layer, "dtype", DTYPE_F32));
}

static Value *shape_array(MxnetLayer *layer) {
    const Shape *shape = &layer->inputs[0]->shape;
    return build_symbols(layer->builder, DTYPE_I64, &(Shape){1, {sym_const(layer->builder->pool, shape->rank)}},
                         shape->dims);
}

#define NUMBER(number) (&(const double){number})

static const MxnetOperator rows[] = {
    {"zeros_like", 1, 1, 0, fill_like, NUMBER(0), NULL},
    {"ones_like", 1, 1, 0, fill_like, NUMBER(1), NULL},
    {"_zeros _full", 0, 0, 0, fill, NUMBER(0), NULL},
    {"_ones", 0, 0, 0, fill, NUMBER(1), NULL},
    {"_arange", 0, 0, 0, arange, NULL, NULL},
    {"shape_array", 1, 1, 0, shape_array, NULL, NULL},
};

const MxnetFamily mxnet_sources = {rows, COUNT_OF(rows)};
