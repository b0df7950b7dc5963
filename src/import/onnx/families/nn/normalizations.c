/* ONNX's normalisations. */
#include "import/onnx/layer.h"
#include "layers/low_precision.h"
#include "layers/rearrange.h"
#include "layers/statistics.h"

#include <inttypes.h>

static double read_epsilon(Layer *layer) {
    return attribute_float(&layer->attributes, "epsilon", 1e-5);
}

/* The first input, in a type that is at least as precise as the one that the node wants its statistics in. */
static Value *stashed_input(Layer *layer, DType *stash) {
    *stash = layer_dtype(layer, "stash_type", DTYPE_F32);
    return *stash == DTYPE_F64 ? build_cast(layer->builder, layer->inputs[0], DTYPE_F64) : layer->inputs[0];
}

/* old * momentum + current * (1 - momentum). */
static Value *running_average(Builder *builder, Value *old, Value *current, double momentum) {
    if (builder->failed)
        return NULL;
    Value *kept = broadcast_with_number(builder, &op_mul, build_cast(builder, old, current->dtype), momentum);
    Value *sum = broadcast_add(builder, kept, broadcast_with_number(builder, &op_mul, current, 1 - momentum));
    return build_cast(builder, sum, old->dtype);
}

static void use_batch_statistics(Layer *layer, Value *x, BatchNorm *norm, double momentum) {
    Builder *builder = layer->builder;
    if (!ensure_rank_at_least(builder, x, 2, "the input"))
        return;
    Ints axes = make_axes(layer->inputs[3]->shape.rank > 1 ? x->shape.rank - 1 : 1, x->shape.rank);
    axes.at[0] = 0; /* with parameters for each position, it is the only one */
    Moments moments = statistics_moments(builder, x, &axes);
    norm->mean = rearrange_squeeze(builder, moments.mean, &axes);
    norm->variance = rearrange_squeeze(builder, moments.variance, &axes);
    layer_set_output(layer, 1, running_average(builder, layer->inputs[3], norm->mean, momentum));
    layer_set_output(layer, 2, running_average(builder, layer->inputs[4], norm->variance, momentum));
    layer_set_output(layer, 3, build_cast(builder, norm->mean, layer->inputs[0]->dtype));
    layer_set_output(layer, 4, build_cast(builder, norm->variance, layer->inputs[0]->dtype));
}

static Value *batch_norm(Layer *layer) {
    Value **in = layer->inputs, *x = low_precision_widen(layer->builder, in[0]);
    BatchNorm norm = {in[1], in[2], in[3], in[4], read_epsilon(layer), .axis = in[0]->shape.rank > 1};
    double momentum = attribute_float(&layer->attributes, "momentum", 0.9);
    /* Both attributes are redundant: the parameters' shapes show whether it is spatial, and the outputs whether it
     * trains. */
    if (layer->opset < 9)
        attribute_flag(&layer->attributes, "spatial", true);
    bool is_test = layer->opset < 7 && attribute_flag(&layer->attributes, "is_test", false);
    if (layer->opset >= 14 ? attribute_flag(&layer->attributes, "training_mode", false)
                           : !is_test && layer_wants_output(layer, 1))
        use_batch_statistics(layer, x, &norm, momentum);
    return build_demote(layer->builder, statistics_batch_norm(layer->builder, x, &norm), in[0]->dtype);
}

static Value *instance_norm(Layer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    if (!ensure_rank_at_least(builder, x, 2, "the input"))
        return NULL;
    Ints axes = make_axes(2, x->shape.rank);
    x = statistics_standardize(builder, x, &axes, read_epsilon(layer));
    return statistics_affine(builder, x, layer->inputs[1], layer->inputs[2], 1);
}

static Value *group_norm(Layer *layer) {
    Builder *builder = layer->builder;
    DType stash;
    Value *x = stashed_input(layer, &stash), *scale = layer->inputs[1], *bias = layer->inputs[2];
    int64_t groups = attribute_int(&layer->attributes, "num_groups", 0);
    if (!attribute_require(&layer->attributes, "num_groups"))
        return NULL;
    Value *y = statistics_standardize_groups(builder, x, groups, read_epsilon(layer));
    y = build_cast(builder, y, layer->inputs[0]->dtype);
    /* The parameters were one for each group until opset 21, and are one for each channel since. */
    if (layer->opset < 21)
        return build_reshape(builder, statistics_affine(builder, y, scale, bias, 1), &x->shape);
    return statistics_affine(builder, build_reshape(builder, y, &x->shape), scale, bias, 1);
}

static Value *scale_and_shift(Layer *layer, Value *normalized) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0], *scale = layer->inputs[1], *bias = layer_input(layer, 2);
    scale = broadcast_fit_to(builder, scale, x, x->shape.rank - scale->shape.rank, "the scale");
    bias = bias ? broadcast_fit_to(builder, bias, x, x->shape.rank - bias->shape.rank, "the bias") : NULL;
    return statistics_affine(builder, build_cast(builder, normalized, layer->inputs[1]->dtype), scale, bias, 0);
}

static Ints trailing_axes(Layer *layer) {
    int rank = layer->inputs[0]->shape.rank;
    return make_axes(attribute_axis(&layer->attributes, "axis", -1, rank), rank);
}

static Value *layer_norm(Layer *layer) {
    Builder *builder = layer->builder;
    DType stash;
    Ints axes = trailing_axes(layer);
    Moments moments = statistics_moments(builder, stashed_input(layer, &stash), &axes);
    Value *factor = statistics_inverse_deviation(builder, moments.variance, read_epsilon(layer));
    layer_set_output(layer, 1, build_cast(builder, moments.mean, stash));
    layer_set_output(layer, 2, build_cast(builder, factor, stash));
    return scale_and_shift(layer, broadcast_mul(builder, moments.centered, factor));
}

/* Its result has the scale's type, which need not be the input's. */
static Value *rms_norm(Layer *layer) {
    Builder *builder = layer->builder;
    DType stash, dtype = layer->inputs[1]->dtype;
    Ints axes = trailing_axes(layer);
    Value *x = low_precision_widen(builder, stashed_input(layer, &stash));
    Value *mean_square = statistics_mean(builder, statistics_power(builder, x, 2), &axes);
    Value *y = broadcast_mul(builder, x, statistics_inverse_deviation(builder, mean_square, read_epsilon(layer)));
    Value *scale = broadcast_fit(builder, layer->inputs[1], &layer->inputs[0]->shape, "the scale");
    return broadcast_mul(builder, build_demote(builder, y, dtype), scale);
}

static Value *mean_variance_norm(Layer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    Sizes list = layer_list(layer, "axes");
    Sym usual[] = {sym_const(builder->pool, 0), sym_const(builder->pool, 2), sym_const(builder->pool, 3)};
    list = list.present ? list : (Sizes){"axes", true, COUNT_OF(usual), usual};
    list.present = list.count;
    Ints axes = layer_axes(layer, list, x->shape.rank);
    Moments moments = statistics_moments(builder, x, &axes);
    Value *deviation = build_unary(builder, &op_sqrt, moments.variance);
    return broadcast_div(
        builder, moments.centered,
        broadcast_with_number(builder, &op_add, deviation, attribute_float(&layer->attributes, "epsilon", 1e-9)));
}

static Value *lp_norm(Layer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    int64_t p = attribute_int(&layer->attributes, "p", 2);
    if (p != 1 && p != 2)
        return refuse(builder, "invalid-attribute", "the attribute 'p' must be 1 or 2, not %" PRId64, p);
    Value *norm = statistics_norm(builder, x, (double)p,
                                  &(Ints){1, {attribute_axis(&layer->attributes, "axis", -1, x->shape.rank)}});
    Value *is_zero = broadcast_with_number(builder, &op_eq, norm, 0);
    return broadcast_div(builder, x, broadcast_where(builder, is_zero, build_number(builder, x, 1), norm));
}

static Value *local_response_norm(Layer *layer) {
    ResponseNorm norm = {.size = attribute_count(&layer->attributes, "size", 0)};
    if (layer->builder->failed)
        return NULL;
    norm.alpha = attribute_float(&layer->attributes, "alpha", 1e-4);
    norm.bias = attribute_float(&layer->attributes, "bias", 1);
    norm.beta = attribute_float(&layer->attributes, "beta", 0.75);
    return statistics_response_norm(layer->builder, layer->inputs[0], &norm);
}

static const Operator rows[] = {
    {"BatchNormalization", 1, 5, 5, 5, FLOATS, batch_norm, NULL},
    {"BatchNormalization", 14, 5, 5, 3, FLOATS, batch_norm, NULL},
    {"GroupNormalization", 18, 3, 3, 1, FLOATS | WIDENED, group_norm, NULL},
    {"InstanceNormalization", 1, 3, 3, 1, FLOATS | WIDENED, instance_norm, NULL},
    {"LRN", 1, 1, 1, 1, FLOATS | WIDENED, local_response_norm, NULL},
    /* ONNX has it from opset 17, but ONNX Runtime's optimiser writes it into any model. */
    {"LayerNormalization", 1, 2, 3, 3, FLOATS | WIDENED, layer_norm, NULL},
    {"LpNormalization", 1, 1, 1, 1, FLOATS | WIDENED, lp_norm, NULL},
    {"MeanVarianceNormalization", 9, 1, 1, 1, FLOATS | WIDENED, mean_variance_norm, NULL},
    {"RMSNormalization", 23, 2, 2, 1, FLOATS, rms_norm, NULL},
};

const OperatorFamily onnx_normalizations = {"", rows, COUNT_OF(rows)};
