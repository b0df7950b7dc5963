/* Relay's dense layers, normalisations and losses. */
#include "import/relay/layer.h"
#include "layers/activation.h"
#include "layers/addressing.h"
#include "layers/einsum.h"
#include "layers/rearrange.h"
#include "layers/statistics.h"

static Value *transposed_if(RelayLayer *layer, Value *x, const char *flag, bool otherwise) {
    if (!attribute_flag(&layer->attributes, flag, otherwise) || !x || x->shape.rank < 2)
        return x;
    return rearrange_move_axis(layer->builder, x, x->shape.rank - 1, x->shape.rank - 2);
}

/* The detail says whether the second operand is transposed, where no attribute does. */
static Value *matmul(RelayLayer *layer) {
    Builder *builder = layer->builder;
    bool is_transposed = attribute_flag(&layer->attributes, "transpose_b", layer->detail);
    if (!ensure_rank_at_least(builder, layer->inputs[0], 1, "the input"))
        return NULL;
    Value *a = transposed_if(layer, relay_factor(layer, 0, 1), "transpose_a", false);
    if (!a)
        return NULL;
    Sym units = relay_setting(layer, "units") ? relay_count(layer, "units") : NULL;
    Shape shape = {.rank = 2};
    shape.dims[is_transposed] = a->shape.dims[a->shape.rank - 1];
    shape.dims[!is_transposed] = units;
    if (!ensure_rank_at_least(builder, relay_weight(layer, 1, layer->inputs[0]->dtype, &shape), 1, "the weights"))
        return NULL;
    Value *b =
        relay_factor(layer, 1, layer->inputs[1]->shape.rank - 1 - (is_transposed && layer->inputs[1]->shape.rank > 1));
    b = transposed_if(layer, b, "transpose_b", is_transposed);
    if (b && units && b->shape.rank > 1 &&
        !ENSURE(builder, sym_eq(units, b->shape.dims[b->shape.rank - 1]), "shape-mismatch",
                "'units' is %s, but the weights are %s", sym_text(units), describe_type(builder, layer->inputs[1])))
        return NULL;
    return relay_contraction_result(layer, broadcast_matmul(builder, a, b));
}

/* Operand `index`, which has an entry for each place along `axis` of the first. */
static Value *per_channel(RelayLayer *layer, int index, int axis, const char *what) {
    Value *x = layer->inputs[0];
    Value *vector = layer->builder->failed ? NULL : relay_vector(layer, index, x->shape.dims[axis]);
    return ensure_per_channel(layer->builder, vector, (ValueAxis){x, axis}, what) ? vector : NULL;
}

static Value *bias_add(RelayLayer *layer) {
    int axis = relay_axis(layer, "axis");
    Value *x = layer->inputs[0], *bias = per_channel(layer, 1, axis, "the bias");
    return statistics_affine(layer->builder, x, NULL, bias, axis);
}

static Value *prelu(RelayLayer *layer) {
    int axis = relay_axis(layer, "axis");
    Value *x = layer->inputs[0], *slope = layer->builder->failed ? NULL : relay_vector(layer, 1, x->shape.dims[axis]);
    return activation_prelu(layer->builder, x, broadcast_fit_to(layer->builder, slope, x, axis, "the slope"));
}

static Value *softmax(RelayLayer *layer) {
    int axis = relay_axis(layer, "axis");
    return (layer->detail ? statistics_log_softmax : statistics_softmax)(layer->builder, layer->inputs[0], axis);
}

/* Its second result is the mask, which keeps everything. */
static Value *dropout(RelayLayer *layer) {
    Value *x = layer->inputs[0];
    relay_yield(layer, build_broadcast(layer->builder, build_number(layer->builder, x, 1), &x->shape));
    return x;
}

/* The scale or the shift. One that is switched off is typed, and then ignored. */
static Value *affine_term(RelayLayer *layer, int index, int axis) {
    Value *term = per_channel(layer, index, axis, index == 1 ? "gamma" : "beta");
    if (attribute_flag(&layer->attributes, index == 1 ? "scale" : "center", true) || !term)
        return term;
    return build_broadcast(layer->builder, build_number(layer->builder, term, index == 1), &term->shape);
}

static Value *batch_norm(RelayLayer *layer) {
    BatchNorm norm = {.epsilon = attribute_float(&layer->attributes, "epsilon", 0), .axis = relay_axis(layer, "axis")};
    norm.scale = affine_term(layer, 1, norm.axis);
    norm.bias = affine_term(layer, 2, norm.axis);
    relay_yield(layer, norm.mean = per_channel(layer, 3, norm.axis, "the mean"));
    relay_yield(layer, norm.variance = per_channel(layer, 4, norm.axis, "the variance"));
    return statistics_batch_norm(layer->builder, layer->inputs[0], &norm);
}

static Value *finish_norm(RelayLayer *layer, Value *y, int axis) {
    Value *scale = affine_term(layer, 1, axis);
    return statistics_affine(layer->builder, y, scale, affine_term(layer, 2, axis), axis);
}

static Value *layer_norm(RelayLayer *layer) {
    int axis = relay_axis(layer, "axis");
    double epsilon = attribute_float(&layer->attributes, "epsilon", 0);
    return finish_norm(layer, statistics_standardize(layer->builder, layer->inputs[0], &(Ints){1, {axis}}, epsilon),
                       axis);
}

static Value *instance_norm(RelayLayer *layer) {
    int axis = relay_axis(layer, "axis");
    Ints axes = {0};
    for (int i = 1; i < layer->inputs[0]->shape.rank; i++)
        if (i != axis)
            axes.at[axes.count++] = i;
    double epsilon = attribute_float(&layer->attributes, "epsilon", 0);
    return finish_norm(layer, statistics_standardize(layer->builder, layer->inputs[0], &axes, epsilon), axis);
}

/* The first operand with its channels second. */
static Value *channels_second(RelayLayer *layer, int axis) {
    if (!ensure_rank_at_least(layer->builder, layer->inputs[0], 2, "the input"))
        return NULL;
    return rearrange_move_axis(layer->builder, layer->inputs[0], axis, 1);
}

static Value *group_norm(RelayLayer *layer) {
    Builder *builder = layer->builder;
    int axis = relay_axis(layer, "axis");
    int64_t groups = attribute_count(&layer->attributes, "num_groups", 0);
    Value *x = channels_second(layer, axis);
    Value *y = statistics_standardize_groups(builder, x, groups, attribute_float(&layer->attributes, "epsilon", 0));
    return y ? finish_norm(layer, rearrange_move_axis(builder, build_reshape(builder, y, &x->shape), 1, axis), axis)
             : NULL;
}

static Value *response_norm(RelayLayer *layer) {
    AttributeReader *attributes = &layer->attributes;
    int axis = relay_axis(layer, "axis");
    ResponseNorm norm = {attribute_count(attributes, "size", 0), attribute_float(attributes, "alpha", 0),
                         attribute_float(attributes, "beta", 0), attribute_float(attributes, "bias", 0)};
    if (norm.size % 2 == 0)
        return refuse(layer->builder, "invalid-attribute", "'size' must be odd");
    return rearrange_move_axis(layer->builder,
                               statistics_response_norm(layer->builder, channels_second(layer, axis), &norm), 1, axis);
}

static Value *l2_normalize(RelayLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    Ints axes = attribute_axes(&layer->attributes, "axis", x->shape.rank);
    axes = axes.count ? axes : make_axes(0, x->shape.rank);
    Value *total = statistics_reduce(builder, statistics_power(builder, x, 2), REDUCE_SUM, &axes);
    total = broadcast_with_number(builder, &op_max, total, attribute_float(&layer->attributes, "eps", 0));
    return broadcast_div(builder, x, build_unary(builder, &op_sqrt, total));
}

static Value *total_of(Builder *builder, Value *x) {
    Ints axes = make_axes(0, x ? x->shape.rank : 0);
    return rearrange_squeeze(builder, statistics_reduce(builder, x, REDUCE_SUM, &axes), &axes);
}

/* With a detail, the predictions are logarithms already. */
static Value *cross_entropy(RelayLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    if (!ensure_rank(builder, x, 2, "the predictions") ||
        !ensure_shape(builder, layer->inputs[1], &x->shape, "the targets"))
        return NULL;
    Value *terms = broadcast_mul(builder, layer->detail ? x : build_unary(builder, &op_log, x), layer->inputs[1]);
    return broadcast_div(builder, total_of(builder, terms),
                         make_size(builder, sym_times(x->shape.dims[0], -1), x->dtype));
}

static Value *likelihood_loss(RelayLayer *layer) {
    enum { MEAN, SUM, NONE };
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0], *targets = relay_indices(layer, 1);
    int reduction = attribute_choice(&layer->attributes, "reduction", CHOICES("mean", "sum", "none"));
    Ints classes = {1, {x->shape.rank > 1}};
    if (!ensure_rank(builder, targets, x->shape.rank - 1, "the targets") ||
        !ensure_per_channel(builder, layer->inputs[2], (ValueAxis){x, (int)classes.at[0]}, "the weights"))
        return NULL;
    double ignored = (double)attribute_int(&layer->attributes, "ignore_index", 0);
    Value *is_ignored = broadcast_with_number(builder, &op_eq, targets, ignored);
    targets = broadcast_where(builder, is_ignored, build_number(builder, targets, 0), targets);
    targets = address_natural(builder, targets, x->shape.dims[classes.at[0]]);
    Value *chosen = build_gather(builder, &op_gather_elements, x, rearrange_unsqueeze(builder, targets, &classes),
                                 (int)classes.at[0]);
    Value *weights = build_gather(builder, &op_gather, layer->inputs[2], targets, 0),
          *zero = build_number(builder, weights, 0);
    Value *losses =
        broadcast_mul(builder, build_unary(builder, &op_neg, rearrange_squeeze(builder, chosen, &classes)), weights);
    losses = broadcast_where(builder, is_ignored, zero, losses);
    if (reduction != MEAN)
        return reduction == SUM ? total_of(builder, losses) : losses;
    return broadcast_div(builder, total_of(builder, losses),
                         total_of(builder, broadcast_where(builder, is_ignored, zero, weights)));
}

static Value *summation(RelayLayer *layer) {
    return einsum(layer->builder, attribute_string(&layer->attributes, "equation", ""), layer->inputs,
                  layer->input_count);
}

static const bool yes = true;

enum { NORM = RELAY_FLOATS | RELAY_WIDENED | RELAY_WEIGHTED };
#define AFFINE ", epsilon=1e-5, center=True, scale=True"
#define ZERO_POINTS(a, b) ", %" a "_zero_point, %" b "_zero_point, %" a "_scale, %" b "_scale"

static const RelayOperator rows[] = {
    {"einsum", "%data, equation", RELAY_TUPLES, summation, NULL},
    {"nn.batch_matmul", "%tensor_a, %tensor_b, out_dtype=\"\", transpose_a=False, transpose_b=False", 0, matmul, NULL},
    {"nn.batch_norm", "%data, %gamma, %beta, %moving_mean, %moving_var, axis=1" AFFINE, NORM, batch_norm, NULL},
    {"nn.bias_add", "%data, %bias, axis=1", RELAY_WEIGHTED, bias_add, NULL},
    {"nn.cross_entropy", "%predictions, %targets", RELAY_FLOATS | RELAY_WIDENED, cross_entropy, NULL},
    {"nn.cross_entropy_with_logits", "%predictions, %targets", RELAY_FLOATS | RELAY_WIDENED, cross_entropy, &yes},
    {"nn.dense", "%data, %weight, units=None, out_dtype=\"\"", RELAY_WEIGHTED, matmul, &yes},
    {"nn.dropout", "%data, rate=0.5", 0, dropout, NULL},
    {"nn.fast_softmax", "%data, axis=-1", RELAY_FLOATS | RELAY_WIDENED, softmax, NULL},
    {"nn.group_norm", "%data, %gamma, %beta, num_groups, axis=1" AFFINE, NORM, group_norm, NULL},
    {"nn.instance_norm", "%data, %gamma, %beta, axis=1" AFFINE, NORM, instance_norm, NULL},
    {"nn.l2_normalize", "%data, eps, axis=None", RELAY_FLOATS | RELAY_WIDENED, l2_normalize, NULL},
    {"nn.layer_norm", "%data, %gamma, %beta, axis=-1" AFFINE, NORM, layer_norm, NULL},
    {"nn.log_softmax", "%data, axis=-1", RELAY_FLOATS | RELAY_WIDENED, softmax, &yes},
    {"nn.lrn", "%data, size=5, axis=1, bias=2, alpha=0.00001, beta=0.75", RELAY_FLOATS | RELAY_WIDENED, response_norm,
     NULL},
    {"nn.matmul", "%tensor_a, %tensor_b, units=None, out_dtype=\"\", transpose_a=False, transpose_b=False",
     RELAY_WEIGHTED, matmul, NULL},
    {"nn.nll_loss", "%predictions, %targets, %weights, reduction=\"mean\", ignore_index=-100",
     RELAY_FLOATS | RELAY_WIDENED, likelihood_loss, NULL},
    {"nn.prelu", "%data, %alpha, axis=1", RELAY_FLOATS | RELAY_WEIGHTED, prelu, NULL},
    {"nn.softmax", "%data, axis=-1", RELAY_FLOATS | RELAY_WIDENED, softmax, NULL},
    {"qnn.batch_matmul", "%x, %y" ZERO_POINTS("x", "y") ", out_dtype=\"int32\", transpose_a=False, transpose_b=True", 0,
     matmul, NULL},
    {"qnn.dense", "%data, %weight" ZERO_POINTS("input", "kernel") ", units=None, out_dtype=\"int32\"", RELAY_WEIGHTED,
     matmul, &yes},
};

const RelayFamily relay_networks = {rows, COUNT_OF(rows)};
