/* MXNet's reductions. MXNet 1 has no scalars: where one would result, it has the shape (1,). */
#include "import/mxnet/layer.h"
#include "layers/rearrange.h"
#include "layers/statistics.h"

/* The axes to reduce. If none are given it is all of them, even with "exclude". */
static Ints reduced_axes(MxnetLayer *layer) {
    Ints given = mxnet_axes(layer, "axis"), axes = {0};
    bool excludes = attribute_flag(&layer->attributes, "exclude", false);
    for (int axis = 0; axis < layer->inputs[0]->shape.rank; axis++)
        if (!given.count || ints_contain(&given, axis) != excludes)
            axes.at[axes.count++] = axis;
    return axes;
}

static Value *drop_axes(MxnetLayer *layer, Value *y, const Ints *axes) {
    if (attribute_flag(&layer->attributes, "keepdims", false))
        return y;
    y = rearrange_squeeze(layer->builder, y, axes);
    return y && !y->shape.rank ? broadcast_with_rank(layer->builder, y, 1) : y;
}

static Value *reduce(MxnetLayer *layer) {
    Ints axes = reduced_axes(layer);
    ReduceKind kind = *(const ReduceKind *)layer->detail;
    return drop_axes(layer, statistics_reduce(layer->builder, layer->inputs[0], kind, &axes), &axes);
}

static Value *mean(MxnetLayer *layer) {
    Ints axes = reduced_axes(layer);
    return drop_axes(layer, statistics_mean(layer->builder, layer->inputs[0], &axes), &axes);
}

static Value *norm(MxnetLayer *layer) {
    Ints axes = reduced_axes(layer);
    double power = attribute_choice(&layer->attributes, "ord", (const char *const[]){"2", "1", NULL}) ? 1 : 2;
    return drop_axes(layer, statistics_norm(layer->builder, layer->inputs[0], power, &axes), &axes);
}

/* The index has the type of the elements. */
static Value *extreme_index(MxnetLayer *layer) {
    enum { VERSION_WITH_NEGATIVE_AXES = 905 };
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    bool is_flat = !mxnet_text(layer, "axis") ||
                   (layer->version < VERSION_WITH_NEGATIVE_AXES && attribute_int(&layer->attributes, "axis", 0) == -1);
    Ints axes = is_flat ? make_axes(0, x->shape.rank) : (Ints){1, {mxnet_axis(layer, "axis", 0)}};
    Value *index = statistics_extreme_index(builder, is_flat ? rearrange_flatten(builder, x, 0) : x,
                                            *(const ReduceKind *)layer->detail, is_flat ? 1 : (int)axes.at[0], false);
    if (index && is_flat)
        index = broadcast_single(builder, index, x->shape.rank, "the index");
    return drop_axes(layer, build_cast(builder, index, x->dtype), &axes);
}

#define KIND(kind) (&(const ReduceKind){kind})

static const MxnetOperator rows[] = {
    {"sum sum_axis", 1, 1, MXNET_WIDENED, reduce, KIND(REDUCE_SUM), NULL},
    {"prod", 1, 1, MXNET_WIDENED, reduce, KIND(REDUCE_PRODUCT), NULL},
    {"max max_axis", 1, 1, 0, reduce, KIND(REDUCE_MAX), NULL},
    {"min min_axis", 1, 1, 0, reduce, KIND(REDUCE_MIN), NULL},
    {"mean", 1, 1, MXNET_WIDENED, mean, NULL, NULL},
    {"norm", 1, 1, MXNET_FLOATS | MXNET_WIDENED, norm, NULL, NULL},
    {"argmax", 1, 1, 0, extreme_index, KIND(REDUCE_MAX), NULL},
    {"argmin", 1, 1, 0, extreme_index, KIND(REDUCE_MIN), NULL},
};

const MxnetFamily mxnet_reductions = {rows, COUNT_OF(rows)};
