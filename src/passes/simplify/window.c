/* Rewrites of convolution and pooling. */
#include "base/integer.h"
#include "passes/permutation.h"
#include "passes/simplify/simplify.h"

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

/* Drops the taps along `axis` that only ever read padding, and the padding that only they reach. Returns the first tap
 * that stays. */
static int64_t trim_taps(Window *window, int axis, Sym input, Sym output) {
    Sym before = window->before.dims[axis], after = window->after.dims[axis];
    if (!sym_is_const(input) || !sym_is_const(output) || !sym_is_const(before) || !sym_is_const(after))
        return 0;
    int64_t dilation = window->dilations.at[axis], travel = (output->value - 1) * window->strides.at[axis];
    int64_t first = int_max(int_ceil_div(before->value - travel, dilation), 0);
    int64_t last = int_min(int_floor_div(before->value + input->value - 1, dilation), window->kernel.at[axis] - 1);
    first = int_min(first, before->value / dilation);
    last = int_max(last, window->kernel.at[axis] - 1 - after->value / dilation);
    if (first > last)
        return 0;
    window->before.dims[axis] = sym_plus(before, -first * dilation);
    window->after.dims[axis] = sym_plus(after, (last + 1 - window->kernel.at[axis]) * dilation);
    window->kernel.at[axis] = last + 1 - first;
    return first;
}

/* For a widely dilated window on a small feature map. */
static Value *conv_without_idle_taps(Builder *builder, const Node *node) {
    ConvAttributes conv = *(const ConvAttributes *)node->attributes;
    Value *input = node->operands[0], *weights = node->operands[1];
    for (int axis = 0; axis < conv.window.kernel.count && weights; axis++) {
        int64_t first =
            trim_taps(&conv.window, axis, input->shape.dims[axis + 1], node->results[0]->shape.dims[axis + 1]);
        Sym kept = sym_const(builder->pool, conv.window.kernel.at[axis]);
        if (kept != weights->shape.dims[axis + 2])
            weights = build_slice_axis(builder, weights, axis + 2, sym_const(builder->pool, first), kept);
    }
    return weights == node->operands[1] ? NULL : build_conv(builder, input, weights, &conv);
}

static Value *pad_within_sum_pool(Builder *builder, const Node *node) {
    PoolAttributes pool = *(const PoolAttributes *)node->attributes;
    Value *input = pool.kind == REDUCE_SUM ? absorb_zero_pad(builder, node->operands[0], &pool.window) : NULL;
    return input ? build_pool(builder, input, pool.kind, &pool.window) : NULL;
}

/* A pool whose window is one element or the whole axis, along every axis, is a reduction over the whole axes. */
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

static void drop_axis(Builder *builder, Window *window, int axis) {
    window->kernel.at[axis] = window->strides.at[axis] = window->dilations.at[axis] = 1;
    window->before.dims[axis] = window->after.dims[axis] = sym_const(builder->pool, 0);
}

/* A large window is pooled along its first axis and then along the others, so that neighbours share the work. A 16-bit
 * sum would be rounded in between. */
static Value *pool_by_axes(Builder *builder, const Node *node) {
    enum { STORE_TAPS = 3 }; /* what storing an element costs */
    const PoolAttributes *pool = node->attributes;
    Value *input = node->operands[0];
    Window first = pool->window, rest = pool->window;
    int axis = 0;
    while (axis < first.kernel.count - 1 && first.kernel.at[axis] == 1)
        axis++;
    double taps = 1, elements = 1; /* of the other axes: in the window, and in the input for each result */
    for (int other = axis + 1; other < first.kernel.count; other++) {
        taps *= (double)first.kernel.at[other];
        elements *= (double)first.strides.at[other];
        drop_axis(builder, &first, other);
    }
    drop_axis(builder, &rest, axis);
    double length = (double)first.kernel.at[axis];
    if ((length + STORE_TAPS) * elements + taps >= length * taps ||
        (pool->kind == REDUCE_SUM && input->dtype != dtype_compute(input->dtype)))
        return NULL;
    return build_pool(builder, build_pool(builder, input, pool->kind, &first), pool->kind, &rest);
}

const Rule window_rules[] = {
    {&op_conv, pad_within_conv}, {&op_conv, conv_without_idle_taps}, {&op_pool, pad_within_sum_pool},
    {&op_pool, pool_as_reduce},  {&op_pool, pool_by_axes},           {0},
};
