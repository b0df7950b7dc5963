/* ONNX's losses. */
#include "import/onnx/layer.h"
#include "layers/addressing.h"
#include "layers/low_precision.h"
#include "layers/rearrange.h"
#include "layers/statistics.h"

/* Of log-probabilities [batch, classes, more...], for the layer's targets and weights. */
static Value *negative_log_likelihood(Layer *layer, Value *x) {
    enum { MEAN, SUM, NONE };
    Builder *builder = layer->builder;
    Value *targets = layer->inputs[1], *weights = layer_input(layer, 2);
    int reduction =
        attribute_choice(&layer->attributes, "reduction", (const char *const[]){"mean", "sum", "none", NULL});
    if (!ensure_rank_at_least(builder, x, 2, "the input") || !ensure_integer(builder, targets, "the targets"))
        return NULL;
    Shape shape = {1, {x->shape.dims[0]}};
    for (int axis = 2; axis < x->shape.rank; axis++)
        shape.dims[shape.rank++] = x->shape.dims[axis];
    if (!ensure_shape(builder, targets, &shape, "the targets") ||
        (weights && !ensure_shape(builder, weights, &(Shape){1, {x->shape.dims[1]}}, "the weights")))
        return NULL;
    targets = build_cast(builder, targets, DTYPE_I64);
    Value *ignored = broadcast_expand(builder, build_scalar(builder, DTYPE_BOOL, 0, (Scalar){0}), &shape);
    if (layer_has(layer, "ignore_index"))
        ignored = broadcast_binary(
            builder, &op_eq, targets,
            build_scalar(builder, DTYPE_I64, 0, (Scalar){.i = attribute_int(&layer->attributes, "ignore_index", 0)}));
    Value *classes = address_natural(builder, targets, x->shape.dims[1]);
    classes = broadcast_where(builder, ignored, build_number(builder, classes, 0), classes);

    Ints second = {1, {1}}, all = make_axes(0, shape.rank);
    Value *chosen = build_gather(builder, &op_gather_elements, x, rearrange_unsqueeze(builder, classes, &second), 1);
    Value *losses = build_unary(builder, &op_neg, rearrange_squeeze(builder, chosen, &second));
    Value *zero = build_number(builder, losses, 0);
    weights = weights ? build_gather(builder, &op_gather, low_precision_widen(builder, weights), classes, 0)
                      : build_number(builder, losses, 1);
    losses = broadcast_where(builder, ignored, zero, broadcast_mul(builder, losses, weights));
    if (reduction == NONE)
        return losses;
    Value *total = statistics_reduce(builder, losses, REDUCE_SUM, &all);
    if (reduction == MEAN)
        total = broadcast_div(
            builder, total,
            statistics_reduce(builder, broadcast_where(builder, ignored, zero, weights), REDUCE_SUM, &all));
    return rearrange_squeeze(builder, total, &all);
}

static Value *likelihood_loss(Layer *layer) {
    return negative_log_likelihood(layer, layer->inputs[0]);
}

static Value *cross_entropy_loss(Layer *layer) {
    Builder *builder = layer->builder;
    Value *scores = layer->inputs[0];
    if (!ensure_rank_at_least(builder, scores, 2, "the scores"))
        return NULL;
    Value *logarithms = statistics_log_softmax(builder, low_precision_widen(builder, scores), 1);
    layer_set_output(layer, 1, build_cast(builder, logarithms, scores->dtype));
    return build_cast(builder, negative_log_likelihood(layer, logarithms), scores->dtype);
}

static const Operator rows[] = {
    {"NegativeLogLikelihoodLoss", 12, 2, 3, 1, FLOATS | WIDENED, likelihood_loss, NULL},
    {"SoftmaxCrossEntropyLoss", 12, 2, 3, 2, FLOATS, cross_entropy_loss, NULL},
};

const OperatorFamily onnx_losses = {"", rows, COUNT_OF(rows)};
