/* Describes matmul and convolution as sums of products. A convolution's rows are its output pixels,
 * its terms run over the window and then the channels, and its batches are its groups. */
#include "schedule/gpu/gemm/contraction.h"

#include "ops/ops.h"

static Shape sub_shape(const Shape *shape, int begin, int end) {
    Shape part = {0};
    for (int axis = begin; axis < end; axis++)
        part.dims[part.rank++] = shape->dims[axis];
    return part;
}

static Contraction with_sizes(const Node *node, const Shape *sizes) {
    Index variables = index_variables(sizes);
    return (Contraction){.node = node,
                         .batches = sizes->dims[0],
                         .sizes = {sizes->dims[1], sizes->dims[2]},
                         .terms = sizes->dims[3],
                         .batch = variables.at[0],
                         .outer = {variables.at[1], variables.at[2]},
                         .term = variables.at[3],
                         .inside = sym_const(sizes->dims[0]->pool, 1)};
}

static Contraction describe_matmul(Pool *pool, const Node *node, bool keeps_batches) {
    const Shape *shape = &node->results[0]->shape, *right = &node->operands[RIGHT]->shape;
    int last = shape->rank - 1, first_row_axis = last - 1;
    while (!keeps_batches && first_row_axis > 0 && sym_is(right->dims[first_row_axis - 1], 1))
        first_row_axis--;
    Sym terms = sym_is_const(right->dims[last - 1]) ? right->dims[last - 1] : node->operands[LEFT]->shape.dims[last];
    Contraction contraction =
        with_sizes(node, &(Shape){4,
                                  {shape_product(pool, shape, 0, first_row_axis),
                                   shape_product(pool, shape, first_row_axis, last), shape->dims[last], terms}});
    contraction.name = "matmul";
    contraction.result = index_around(shape, first_row_axis, last - first_row_axis,
                                      (Sym[]){contraction.batch, contraction.outer[LEFT], contraction.outer[RIGHT]});
    for (Side side = LEFT; side < SIDES; side++) {
        Index *index = &contraction.operands[side];
        for (int axis = 0; axis <= last; axis++)
            index->at[axis] =
                sym_is(node->operands[side]->shape.dims[axis], 1) ? sym_const(pool, 0) : contraction.result.at[axis];
        index->at[side == LEFT ? last : last - 1] = contraction.term;
    }
    return contraction;
}

static const char *name_conv(Arena *arena, const ConvAttributes *conv, const Shape *weights) {
    const char *kind = conv->groups == 1 ? "" : sym_is(weights->dims[1], 1) ? "depthwise " : "grouped ";
    Shape window = sub_shape(weights, 2, weights->rank);
    return arena_format(arena, "%sconv %s", kind, shape_text(arena, &window));
}

static Contraction describe_conv(Pool *pool, const Node *node) {
    const ConvAttributes *conv = node->attributes;
    const Window *window = &conv->window;
    const Shape *shape = &node->results[0]->shape, *weights = &node->operands[RIGHT]->shape;
    int last = shape->rank - 1;
    Shape pixels = sub_shape(shape, 0, last), depth = sub_shape(weights, 2, weights->rank);
    depth.dims[depth.rank++] = weights->dims[1];
    Sym outputs = sym_over(weights->dims[0], conv->groups);
    Contraction contraction = with_sizes(
        node,
        &(Shape){4, {sym_const(pool, conv->groups), shape_count(pool, &pixels), outputs, shape_count(pool, &depth)}});
    contraction.name = name_conv(pool->arena, conv, weights);

    Index *input = &contraction.operands[LEFT], *weight = &contraction.operands[RIGHT];
    Index tap = index_unflatten(contraction.term, &depth);
    *input = contraction.result = index_unflatten(contraction.outer[LEFT], &pixels);
    weight->at[0] = contraction.result.at[last] =
        sym_add(sym_mul(contraction.batch, outputs), contraction.outer[RIGHT]);
    weight->at[1] = tap.at[depth.rank - 1];
    contraction.result.flat = sym_add(sym_mul(contraction.outer[LEFT], shape->dims[last]), contraction.result.at[last]);
    input->at[last] = sym_add(sym_mul(contraction.batch, weights->dims[1]), weight->at[1]);
    input->flat = NULL;
    for (int axis = 0; axis < window->kernel.count; axis++) {
        Sym origin = sym_sub(sym_times(input->at[axis + 1], window->strides.at[axis]), window->before.dims[axis]);
        input->at[axis + 1] = sym_add(origin, sym_times(tap.at[axis], window->dilations.at[axis]));
        weight->at[axis + 2] = tap.at[axis];
        if (!sym_is(window->before.dims[axis], 0) || !sym_is(window->after.dims[axis], 0))
            contraction.inside = sym_and(contraction.inside,
                                         sym_within(input->at[axis + 1], node->operands[LEFT]->shape.dims[axis + 1]));
    }
    return contraction;
}

Contraction contraction_describe(Pool *pool, const Node *node, bool keeps_batches) {
    return node->op == &op_conv ? describe_conv(pool, node) : describe_matmul(pool, node, keeps_batches);
}

Sym contraction_flops(const Contraction *contraction) {
    return sym_times(shape_count(contraction->terms->pool, &(Shape){4,
                                                                    {contraction->batches, contraction->sizes[LEFT],
                                                                     contraction->sizes[RIGHT], contraction->terms}}),
                     2);
}

bool contraction_is_dynamic(const Contraction *contraction) {
    return !sym_is_const(contraction_flops(contraction));
}
