/* ATen's losses over classes, which models also use as scores. PyTorch writes the others in simpler operators. */
#include "import/torch/call.h"
#include "layers/addressing.h"
#include "layers/rearrange.h"
#include "layers/statistics.h"

typedef enum { EACH, MEAN, SUM } Reduction;

static Value *total(Builder *builder, Value *x) {
    Ints all = make_axes(0, x ? x->shape.rank : 0);
    return rearrange_squeeze(builder, statistics_reduce(builder, x, REDUCE_SUM, &all), &all);
}

/* `logarithms` are [batch, classes, ...], or [classes]. The _forward forms also give the total of the weights. */
static Value *negative_likelihood(Call *call, Value *logarithms) {
    Builder *builder = call->builder;
    Value *targets = call_value(call, "target"), *factors = call_optional(call, "weight");
    int64_t reduction = attribute_int(&call->attributes, "reduction", MEAN);
    double ignored = (double)attribute_int(&call->attributes, "ignore_index", -100);
    if (!ensure_rank_at_least(builder, logarithms, 1, "the input") || !ensure_integer(builder, targets, "the target"))
        return NULL;
    Ints classes = {1, {logarithms->shape.rank > 1}};
    targets = classes.at[0] ? targets : broadcast_single(builder, targets, 0, "the target");
    targets = rearrange_unsqueeze(builder, build_cast(builder, targets, DTYPE_I64), &classes);
    Shape shape = logarithms->shape;
    shape.dims[classes.at[0]] = sym_const(builder->pool, 1);
    if (!ensure_shape(builder, targets, &shape, "with an axis for the classes, the target"))
        return NULL;
    Value *is_ignored = broadcast_with_number(builder, &op_eq, targets, ignored);
    targets = broadcast_where(builder, is_ignored, build_number(builder, targets, 0), targets);
    targets = address_natural(builder, targets, logarithms->shape.dims[classes.at[0]]);
    Value *zero = build_number(builder, logarithms, 0);
    Value *weights = factors ? build_gather(builder, &op_gather, factors, targets, 0) : build_number(builder, zero, 1);
    Value *losses = build_gather(builder, &op_gather_elements, logarithms, targets, (int)classes.at[0]);
    losses = broadcast_mul(builder, build_unary(builder, &op_neg, losses), weights);
    losses = rearrange_squeeze(builder, broadcast_where(builder, is_ignored, zero, losses), &classes);
    Value *weight = total(builder, broadcast_where(builder, is_ignored, zero, weights));
    losses = reduction == EACH ? losses : total(builder, losses);
    call_yield_value(call, reduction == MEAN ? broadcast_div(builder, losses, weight) : losses);
    return reduction == EACH && classes.at[0] ? build_number(builder, weight, 0) : weight;
}

static Value *nll_loss(Call *call) {
    return negative_likelihood(call, call->self);
}

/* For smoothing, or probabilities as targets, the frontend has PyTorch decompose it. */
static Value *cross_entropy(Call *call) {
    const Value *targets = call_value(call, "target");
    if (attribute_float(&call->attributes, "label_smoothing", 0) != 0 || (targets && dtype_is_float(targets->dtype)))
        return refuse(call->builder, "unsupported-attribute", "it supports only classes as targets, without smoothing");
    if (!ensure_rank_at_least(call->builder, call->self, 1, "the input"))
        return NULL;
    return negative_likelihood(call, statistics_log_softmax(call->builder, call->self, call->self->shape.rank > 1));
}

static const TorchOperator rows[] = {
    {"cross_entropy_loss", AS_WIDE, cross_entropy, NULL},
    {"nll_loss", AS_WIDE, nll_loss, NULL},
    {"nll_loss2d", AS_WIDE, nll_loss, NULL},
    {"nll_loss2d_forward", AS_WIDE, nll_loss, NULL},
    {"nll_loss_forward", AS_WIDE, nll_loss, NULL},
    {"nll_loss_nd", AS_WIDE, nll_loss, NULL},
};

const TorchFamily torch_losses = {"aten.", rows, COUNT_OF(rows)};
