/* MXNet's dense layers and matmuls. */
#include "import/mxnet/layer.h"
#include "layers/rearrange.h"

static Value *transposed(Builder *builder, Value *x) {
    return x->shape.rank < 2 ? x : rearrange_move_axis(builder, x, x->shape.rank - 1, x->shape.rank - 2);
}

static Value *fully_connected(MxnetLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0], *weights = layer->inputs[1], *bias = mxnet_bias(layer, 2, false);
    bool flattens = attribute_flag(&layer->attributes, "flatten", true);
    if (!mxnet_expect_weights(layer, 1, &(Ints){2, {attribute_count(&layer->attributes, "num_hidden", 0), -1}}) ||
        !ensure_rank_at_least(builder, x, 1, "the input"))
        return NULL;
    Value *y = broadcast_matmul(builder, flattens ? rearrange_flatten(builder, x, 1) : x, transposed(builder, weights));
    if (!y || !bias)
        return y;
    if (bias->shape.rank == 2) /* a column, as sparse training keeps it */
        bias = rearrange_squeeze(builder, bias, &(Ints){1, {1}});
    ensure_per_channel(builder, bias, (ValueAxis){y, y->shape.rank - 1}, "the bias");
    return broadcast_add(builder, y, bias);
}

/* Contracts the left operand's last axis with the right one's first. Transposing an operand selects its opposite
 * end. */
static Value *dot(MxnetLayer *layer) {
    Builder *builder = layer->builder;
    Value *a = layer->inputs[0], *b = layer->inputs[1];
    if (!ensure_rank_at_least(builder, a, 1, "the left operand") ||
        !ensure_rank_at_least(builder, b, 1, "the right operand") ||
        !ensure_rank_fits(builder, a->shape.rank + b->shape.rank - 2))
        return NULL;
    if (attribute_flag(&layer->attributes, "transpose_a", false))
        a = rearrange_move_axis(builder, a, 0, a->shape.rank - 1);
    if (attribute_flag(&layer->attributes, "transpose_b", false))
        b = rearrange_move_axis(builder, b, b->shape.rank - 1, 0);
    if (builder->failed)
        return NULL;
    Shape shape = a->shape;
    shape.rank--;
    for (int axis = 1; axis < b->shape.rank; axis++)
        shape.dims[shape.rank++] = b->shape.dims[axis];
    shape = shape.rank ? shape : make_ones_shape(builder->pool, 1);
    Value *rows = rearrange_flatten(builder, a, a->shape.rank - 1);
    return build_reshape(builder, broadcast_matmul(builder, rows, rearrange_flatten(builder, b, 1)), &shape);
}

static Value *batch_dot(MxnetLayer *layer) {
    Builder *builder = layer->builder;
    Value *a = layer->inputs[0], *b = layer->inputs[1];
    if (!ensure_rank_at_least(builder, a, 2, "the left operand") ||
        !ensure_rank(builder, b, a->shape.rank, "the right operand"))
        return NULL;
    a = attribute_flag(&layer->attributes, "transpose_a", false) ? transposed(builder, a) : a;
    b = attribute_flag(&layer->attributes, "transpose_b", false) ? transposed(builder, b) : b;
    Value *product = broadcast_matmul(builder, a, b);
    double alpha = attribute_float(&layer->attributes, "alpha", 1);
    return alpha == 1 ? product : broadcast_with_number(builder, &op_mul, product, alpha);
}

static const MxnetOperator rows[] = {
    {"FullyConnected", 2, 3, MXNET_FLOATS | MXNET_WEIGHTED | MXNET_TYPES_DATA, fully_connected, NULL, NULL},
    {"dot", 2, 2, MXNET_FLOATS | MXNET_TYPES_DATA, dot, NULL, "forward_stype"},
    {"batch_dot _linalg_gemm2", 2, 2, MXNET_FLOATS | MXNET_TYPES_DATA, batch_dot, NULL, "forward_stype"},
};

const MxnetFamily mxnet_matmuls = {rows, COUNT_OF(rows)};
