/* MXNet's normalisations. */
#include "import/mxnet/layer.h"
#include "layers/activation.h"
#include "layers/statistics.h"

#include <inttypes.h>

/* With "fix_gamma", which is the default, the scale is 1 whatever the file holds. */
static Value *batch_norm(MxnetLayer *layer) {
    Builder *builder = layer->builder;
    Value **in = layer->inputs;
    BatchNorm norm = {
        in[1], in[2], in[3], in[4], attribute_float(&layer->attributes, "eps", 1e-3), mxnet_axis(layer, "axis", 1)};
    for (int i = 1; i < layer->input_count; i++)
        ensure_rank(builder, in[i], 1, "each parameter");
    if (attribute_flag(&layer->attributes, "fix_gamma", true))
        norm.scale = build_broadcast(builder, build_number(builder, norm.bias, 1), &norm.bias->shape);
    return statistics_batch_norm(builder, in[0], &norm);
}

static Value *batch_norm_with_relu(MxnetLayer *layer) {
    return activation_relu(layer->builder, batch_norm(layer));
}

static Value *standardize(MxnetLayer *layer, Value *x, Ints axes, int parameter_axis, double epsilon) {
    Builder *builder = layer->builder;
    if (!ensure_per_channel(builder, layer->inputs[1], (ValueAxis){x, parameter_axis}, "the scale") ||
        !ensure_per_channel(builder, layer->inputs[2], (ValueAxis){x, parameter_axis}, "the bias"))
        return NULL;
    x = statistics_standardize(builder, x, &axes, attribute_float(&layer->attributes, "eps", epsilon));
    return statistics_affine(builder, x, layer->inputs[1], layer->inputs[2], parameter_axis);
}

static Value *instance_norm(MxnetLayer *layer) {
    Value *x = layer->inputs[0];
    ensure_rank_at_least(layer->builder, x, 3, "the input");
    return standardize(layer, x, make_axes(2, x->shape.rank), 1, 1e-3);
}

static Value *layer_norm(MxnetLayer *layer) {
    int axis = mxnet_axis(layer, "axis", -1);
    return standardize(layer, layer->inputs[0], (Ints){1, {axis}}, axis, 1e-5);
}

/* MXNet 1 has a scale and a bias for each group, not for each channel. */
static Value *group_norm(MxnetLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    int64_t groups = attribute_count(&layer->attributes, "num_groups", 1);
    if (!ensure_rank_at_least(builder, x, 2, "the input"))
        return NULL;
    Sym channels = x->shape.dims[1], members = sym_over(channels, groups);
    if (!ENSURE(builder, sym_eq(sym_times(members, groups), channels), "shape-mismatch",
                "%s channels cannot be split into %" PRId64 " groups", sym_text(channels), groups))
        return NULL;
    Shape grouped = {4,
                     {x->shape.dims[0], sym_const(builder->pool, groups), members,
                      shape_product(builder->pool, &x->shape, 2, x->shape.rank)}};
    Value *y = standardize(layer, build_reshape(builder, x, &grouped), (Ints){2, {2, 3}}, 1, 1e-5);
    return build_reshape(builder, y, &x->shape);
}

static Value *l2_normalization(MxnetLayer *layer) {
    enum { INSTANCE, CHANNEL, SPATIAL };
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    int mode =
        attribute_choice(&layer->attributes, "mode", (const char *const[]){"instance", "channel", "spatial", NULL});
    if (!ensure_rank_at_least(builder, x, mode == SPATIAL ? 3 : 2, "the input"))
        return NULL;
    Ints axes = make_axes(mode == SPATIAL ? 2 : 1, mode == CHANNEL ? 2 : x->shape.rank);
    Value *squares = statistics_reduce(builder, statistics_power(builder, x, 2), REDUCE_SUM, &axes);
    return broadcast_mul(
        builder, x, statistics_inverse_deviation(builder, squares, attribute_float(&layer->attributes, "eps", 1e-10)));
}

static Value *local_response_norm(MxnetLayer *layer) {
    ResponseNorm norm = {.size = attribute_count(&layer->attributes, "nsize", 0)};
    norm.alpha = attribute_float(&layer->attributes, "alpha", 1e-4);
    norm.beta = attribute_float(&layer->attributes, "beta", 0.75);
    norm.bias = attribute_float(&layer->attributes, "knorm", 2);
    return statistics_response_norm(layer->builder, layer->inputs[0], &norm);
}

enum { PLAIN = MXNET_FLOATS | MXNET_WIDENED, AFFINE = PLAIN | MXNET_WEIGHTED };

static const char of_training[] = "momentum use_global_stats output_mean_var key ndev";

static const MxnetOperator rows[] = {
    {"BatchNorm BatchNorm_v1 CuDNNBatchNorm _contrib_SyncBatchNorm", 5, 5, AFFINE, batch_norm, NULL, of_training},
    {"_contrib_BatchNormWithReLU", 5, 5, AFFINE, batch_norm_with_relu, NULL, of_training},
    {"InstanceNorm", 3, 3, AFFINE, instance_norm, NULL, NULL},
    {"LayerNorm", 3, 3, AFFINE, layer_norm, NULL, of_training},
    {"GroupNorm", 3, 3, AFFINE, group_norm, NULL, of_training},
    {"L2Normalization", 1, 1, PLAIN, l2_normalization, NULL, NULL},
    {"LRN", 1, 1, PLAIN, local_response_norm, NULL, NULL},
};

const MxnetFamily mxnet_normalizations = {rows, COUNT_OF(rows)};
