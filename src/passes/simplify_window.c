/* Exact rewrites of convolution and pooling. */
#include "passes/permutation.h"
#include "passes/simplify.h"

static bool is_unpadded(const Shape *before, const Shape *after, int axis) {
    return sym_is(before->dims[axis], 0) && sym_is(after->dims[axis], 0);
}

/* If `input` is padded with zeros along its spatial axes alone, adds those pads to `window` and returns what was
 * padded. The pad may lie before the transpose that makes the input channels-last. */
static Value *absorb_zero_pad(Builder *builder, Value *input, Window *window) {
    int rank = input->shape.rank;
    const Ints *transposed = value_permutation(input);
    const Node *producer = value_producer(transposed ? input->node->operands[0] : input, &op_pad);
    if (!producer)
        return NULL;
    const PadAttributes *pad = producer->attributes;
    Ints order = transposed ? *transposed : permutation_identity(rank);
    Shape before = shape_permuted(&pad->before, &order), after = shape_permuted(&pad->after, &order);
    if (pad->mode != PAD_CONSTANT || !value_is_number(producer->operands[1], 0) || !is_unpadded(&before, &after, 0) ||
        !is_unpadded(&before, &after, rank - 1))
        return NULL;
    for (int axis = 0; axis < rank - 2; axis++) {
        window->before.dims[axis] = sym_add(window->before.dims[axis], before.dims[axis + 1]);
        window->after.dims[axis] = sym_add(window->after.dims[axis], after.dims[axis + 1]);
    }
    return transposed ? build_transpose(builder, producer->operands[0], transposed) : producer->operands[0];
}

static Value *pad_within_conv(Builder *builder, const Node *node) {
    ConvAttributes conv = *(const ConvAttributes *)node->attributes;
    Value *input = absorb_zero_pad(builder, node->operands[0], &conv.window);
    return input ? build_conv(builder, input, node->operands[1], &conv) : NULL;
}

static Value *pad_within_sum_pool(Builder *builder, const Node *node) {
    PoolAttributes pool = *(const PoolAttributes *)node->attributes;
    Value *input = pool.kind == REDUCE_SUM ? absorb_zero_pad(builder, node->operands[0], &pool.window) : NULL;
    return input ? build_pool(builder, input, pool.kind, &pool.window) : NULL;
}

/* A window that takes one element or a whole axis, along each axis, is a reduction of the whole ones, if any. */
static Value *pool_as_reduce(Builder *builder, const Node *node) {
    const PoolAttributes *pool = node->attributes;
    const Window *window = &pool->window;
    Value *input = node->operands[0];
    Ints axes = {0};
    for (int axis = 0; axis < window->kernel.count; axis++) {
        int64_t kernel = window->kernel.at[axis];
        bool whole = sym_is(input->shape.dims[axis + 1], kernel);
        if (!is_unpadded(&window->before, &window->after, axis) || (kernel > 1 && window->dilations.at[axis] > 1) ||
            !(whole || (kernel == 1 && window->strides.at[axis] == 1)))
            return NULL;
        if (kernel > 1)
            axes.at[axes.count++] = axis + 1;
    }
    return axes.count ? build_reduce(builder, input, pool->kind, &axes) : input;
}

const Rule window_rules[] = {
    {&op_conv, pad_within_conv},
    {&op_pool, pad_within_sum_pool},
    {&op_pool, pool_as_reduce},
    {0},
};
