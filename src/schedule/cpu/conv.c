/* The direct schedule of convolution: a Product for each group, whose rows are output pixels and whose depth runs over
 * the window of the input in place. Only padding makes a copy. */
#include "schedule/cpu/conv.h"

#include "base/integer.h"
#include "loop/analysis.h"
#include "schedule/cpu/operand.h"
#include "schedule/cpu/product.h"
#include "schedule/cpu/schedule.h"

Conv conv_describe(const Kernel *kernel) {
    const Node *node = kernel->contraction;
    const ConvAttributes *attributes = node->attributes;
    const Shape *weights = &node->operands[1]->shape;
    return (Conv){
        .input = node->operands[0],
        .weights = node->operands[1],
        .shape = &node->results[0]->shape,
        .window = &attributes->window,
        .groups = attributes->groups,
        .group_inputs = weights->dims[1]->value,
        .group_outputs = weights->dims[0]->value / attributes->groups,
        .taps = shape_product(kernel->pool, weights, 2, weights->rank)->value,
    };
}

Sym conv_flops(const Kernel *kernel) {
    Conv conv = conv_describe(kernel);
    return sym_times(shape_count(kernel->pool, conv.shape), 2 * conv.taps * conv.group_inputs);
}

static ProductSizes describe_sizes(Pool *pool, const Conv *conv) {
    int last = conv->shape->rank - 1;
    Sym width = conv->shape->dims[last - 1];
    ProductSizes sizes = {
        .batches = sym_const(pool, conv->groups),
        .rows = shape_product(pool, conv->shape, 0, last),
        .columns = sym_const(pool, conv->group_outputs),
        .row_floats = conv->group_inputs,
        .run = sym_is_const(width) ? width->value : 1,
    };
    for (int axis = 0; axis < conv->window->kernel.count; axis++)
        sizes.row_floats *= int_min(conv->window->strides.at[axis], conv->window->kernel.at[axis]);
    return sizes;
}

double conv_direct_cycles(const Kernel *kernel) {
    Conv conv = conv_describe(kernel);
    ProductSizes sizes = describe_sizes(kernel->pool, &conv);
    depth_add(&sizes.depth, sym_const(kernel->pool, conv.taps * conv.group_inputs), sym_const(kernel->pool, 1));
    return product_plan(kernel->target, &sizes).cycles;
}

/* The steps run over the window, and then over the channels. */
static Index locate_weight(const Kernel *kernel, Sym group, const Sym *step, Sym column) {
    Conv conv = conv_describe(kernel);
    int spatial = conv.window->kernel.count;
    Shape window = shape_from_ints(kernel->pool, conv.window->kernel.at, spatial);
    Index tap = index_unflatten(step[0], &window);
    Index index = {{sym_add(sym_times(group, conv.group_outputs), column), step[1]}, NULL};
    for (int axis = 0; axis < spatial; axis++)
        index.at[axis + 2] = tap.at[axis];
    return index;
}

static const char *name_conv(Arena *arena, const Conv *conv) {
    Text text = {.arena = arena};
    text_put(&text, conv->groups > 1 ? "grouped conv " : "conv ");
    for (int axis = 0; axis < conv->window->kernel.count; axis++)
        text_format(&text, "%s%d", axis ? "x" : "", (int)conv->window->kernel.at[axis]);
    return text_string(&text);
}

bool schedule_conv(Kernel *kernel) {
    Pool *pool = kernel->pool;
    Conv conv = conv_describe(kernel);
    const Window *window = conv.window;
    ProductSizes sizes = describe_sizes(pool, &conv);
    Product product = {
        .batch = sym_variable("group", sizes.batches),
        .row = sym_variable("pixel", sizes.rows),
        .column = sym_variable("column", sizes.columns),
        .right = conv.weights,
        .right_batches = sizes.batches,
        .right_depth = shape_from_ints(pool, (const int64_t[]){conv.taps, conv.group_inputs}, 2),
        .locate_right = locate_weight,
        .name = name_conv(pool->arena, &conv),
    };
    product.right_batch = product.batch;
    int last = conv.shape->rank - 1;
    Shape pixels = *conv.shape;
    pixels.rank = last;
    product.result = index_unflatten(product.row, &pixels);
    product.result.at[last] = sym_add(sym_times(product.batch, conv.group_outputs), product.column);
    product.result.flat = sym_add(sym_mul(product.row, conv.shape->dims[last]), product.result.at[last]);

    Operand operand = operand_locate(kernel, conv.input, window);
    Index corner = product.result;
    corner.at[last] = sym_times(product.batch, conv.group_inputs);
    for (int axis = 0; axis < window->kernel.count; axis++) {
        corner.at[axis + 1] = sym_times(corner.at[axis + 1], window->strides.at[axis]);
        depth_add(&product.depth, sym_const(pool, window->kernel.at[axis]),
                  sym_times(operand_stride(&operand, axis + 1), window->dilations.at[axis]));
    }
    depth_add(&product.depth, sym_const(pool, conv.group_inputs), operand_stride(&operand, last));
    product.left = operand.buffer;
    product.left_offset = operand_offset(&operand, &corner);

    Sym row_stride = sym_stride(product.left_offset, product.row);
    sizes.run = row_stride && sym_is_const(row_stride) ? 0 : sizes.run;
    sizes.depth = product.depth;
    ProductPlan plan = product_plan(kernel->target, &sizes);
    schedule_product(kernel, &product, &plan);
    return true;
}
