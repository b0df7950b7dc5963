/* Convolution as a Gemm for each group, whose rows are output pixels and whose depth runs over the window of the
 * input in place. Only padding makes a copy. */
#include "schedule/cpu/gemm/conv.h"

#include "base/integer.h"
#include "loop/analysis.h"
#include "schedule/cpu/gemm/gemm.h"

enum { MAX_LINE_WEIGHTS = 4096, MIN_LINE_PIXELS = 96 };

/* A quantized input is padded with its zero point, by a separate pad node. If that is fused, the window absorbs it. */
static void absorb_pad(Conv *conv) {
    const Node *node = value_producer(conv->input, &op_pad);
    if (!node || !node->fused || conv->input->dtype != DTYPE_U8)
        return;
    const PadAttributes *pad = node->attributes;
    Window window = *conv->window;
    bool joins = pad->mode == PAD_CONSTANT;
    for (int axis = 0; axis < pad->before.rank; axis++) {
        if (!axis || axis == pad->before.rank - 1) {
            joins &= sym_is(pad->before.dims[axis], 0) && sym_is(pad->after.dims[axis], 0);
            continue;
        }
        joins &= sym_is(window.before.dims[axis - 1], 0) && sym_is(window.after.dims[axis - 1], 0);
        window.before.dims[axis - 1] = pad->before.dims[axis];
        window.after.dims[axis - 1] = pad->after.dims[axis];
    }
    if (!joins)
        return;
    conv->window = arena_copy(pad->before.dims[0]->pool->arena, &window, sizeof window);
    conv->input = node->operands[0];
    conv->fill = node->operands[1];
}

Conv conv_describe(const Node *node) {
    const ConvAttributes *attributes = node->attributes;
    const Shape *weights = &node->operands[1]->shape;
    Conv conv = {
        .input = node->operands[0],
        .weights = node->operands[1],
        .shape = &node->results[0]->shape,
        .window = &attributes->window,
        .groups = attributes->groups,
        .group_inputs = weights->dims[1]->value,
        .group_outputs = weights->dims[0]->value / attributes->groups,
        .taps = shape_product(weights->dims[0]->pool, weights, 2, weights->rank)->value,
    };
    absorb_pad(&conv);
    return conv;
}

Padding conv_padding(Kernel *kernel, const Conv *conv) {
    Index origin = {.flat = sym_const(kernel->pool, 0)};
    for (int axis = 0; axis < MAX_RANK; axis++)
        origin.at[axis] = origin.flat;
    return (Padding){conv->window, conv->fill ? kernel_read(kernel, conv->fill, &origin)
                                              : expr_number(kernel->pool, conv->input->dtype, 0)};
}

Sym conv_flops(const Conv *conv) {
    return sym_times(shape_count(conv->shape->dims[0]->pool, conv->shape), 2 * conv->taps * conv->group_inputs);
}

bool conv_is_mostly_padding(const Node *node) {
    enum { MAX_WASTE = 1024 };
    Conv conv = conv_describe(node);
    double padded = 1, stored = 1, read = (double)conv.taps;
    for (int axis = 0; axis < conv.window->kernel.count; axis++) {
        Sym size = conv.input->shape.dims[axis + 1];
        padded *=
            (double)sym_typical(sym_add(size, sym_add(conv.window->before.dims[axis], conv.window->after.dims[axis])));
        stored *= (double)sym_typical(size);
        read *= (double)sym_typical(conv.shape->dims[axis + 1]);
    }
    return padded > MAX_WASTE * (stored + read);
}

/* Where an eighth or more of the window's rows are padding, tiles skip those. */
static void skip_padded_rows(Gemm *gemm, const Conv *conv) {
    const Window *window = conv->window;
    Pool *pool = gemm->contraction.row->pool;
    Sym height = conv->input->shape.dims[1], before = window->before.dims[0];
    if (gemm->depth.count < 2 || !sym_is(gemm->depth.extents[0], window->kernel.at[0]) || window->kernel.count < 2 ||
        !sym_is_const(height) || !sym_is_const(before) || 16 * before->value < 3 * height->value)
        return;
    Sym top = sym_sub(sym_times(gemm->contraction.result.at[1], window->strides.at[0]), before);
    Sym dilation = sym_const(pool, window->dilations.at[0]);
    gemm->begin = sym_ceil_div(sym_times(top, -1), dilation);
    gemm->end = sym_ceil_div(sym_sub(height, top), dilation);
}

/* Whether every term of a sum lies in a run of four bytes or more, which a tile can read without passing its end. */
static bool has_runs_of_bytes(Kernel *kernel, const Conv *conv) {
    int across = conv->window->kernel.count - 1;
    int64_t pixels = conv->groups == 1 && conv->window->dilations.at[across] == 1 ? conv->window->kernel.at[across] : 1;
    return conv->group_inputs > WORD_BYTES ||
           (pixels * conv->group_inputs >= WORD_BYTES && !operand_is_planar(kernel, conv->input));
}

static void locate_left(Kernel *kernel, Gemm *gemm, OperandForm form) {
    const Contraction *contraction = &gemm->contraction;
    Conv conv = conv_describe(contraction->node);
    const Window *window = conv.window;
    Padding padding = conv_padding(kernel, &conv);
    form = form == OPERAND_BYTES && !has_runs_of_bytes(kernel, &conv) ? OPERAND_WORDS : form;
    Operand operand = operand_locate(kernel, conv.input, &padding, form);
    int last = operand.shape.rank - 1;
    Sym channels = sym_over(operand.shape.dims[last], conv.groups);
    Index corner = contraction->result;
    if (gemm->even_rows && !contraction->pooling && !sym_is_const(shape_product(kernel->pool, conv.shape, 1, last))) {
        gemm->grid = *conv.shape;
        gemm->grid.rank = last;
        corner = gemm->place = index_variables(&gemm->grid);
    }
    corner.at[last] = sym_mul(contraction->right_batch, channels);
    for (int axis = 0; axis < window->kernel.count; axis++) {
        corner.at[axis + 1] = sym_times(corner.at[axis + 1], window->strides.at[axis]);
        depth_add(&gemm->depth, sym_const(kernel->pool, window->kernel.at[axis]),
                  sym_times(operand_stride(&operand, axis + 1), window->dilations.at[axis]));
    }
    gemm_add_channels(gemm, &operand, form);
    gemm->left = operand.buffer;
    gemm->left_offset = operand_offset(&operand, &corner);
    if (window->kernel.at[0] > 1 && !conv.fill)
        skip_padded_rows(gemm, &conv);
}

/* Whether each line of pixels is a GEMM of its own.
 *
 * A window over a feature map of dynamic width needs an address for each row of a tile. With few weights that costs
 * more than the arithmetic, but such layers have wide maps, whose lines can fill the tiles. Integer arithmetic is so
 * quick that the same holds for a known width which no tall tile divides. */
static bool goes_by_lines(const Conv *conv) {
    bool is_light = conv->taps * conv->group_inputs * conv->group_outputs <= MAX_LINE_WEIGHTS;
    Sym width = conv->shape->dims[conv->shape->rank - 2];
    bool is_ragged = !sym_is_const(width) || (conv->input->dtype == DTYPE_U8 && width->value >= MIN_LINE_PIXELS);
    for (int rows = MAX_SCATTERED_ROWS + 1; sym_is_const(width) && rows <= MAX_TILE_ROWS; rows++)
        is_ragged &= width->value % rows != 0;
    return conv->taps > 1 && is_light && is_ragged;
}

Gemm gemm_of_conv(Pool *pool, const Node *node, const Node *pooling) {
    Conv conv = conv_describe(node);
    bool by_lines = goes_by_lines(&conv);
    Gemm gemm = {.contraction = pooling ? contraction_of_pooled_conv(pool, node, pooling)
                                        : contraction_of_conv(pool, node, by_lines),
                 .row_floats = conv.group_inputs,
                 .even_rows = pooling ? 1 : 0,
                 .locate_left = locate_left};
    Sym width = conv.shape->dims[conv.shape->rank - 2];
    for (int axis = 0; axis < conv.window->kernel.count; axis++) {
        int64_t kernel = conv.window->kernel.at[axis], stride = conv.window->strides.at[axis];
        gemm.row_floats *= int_min(stride, kernel);
        if (!pooling && !by_lines && (kernel > 1 || stride > 1))
            gemm.even_rows = sym_is_const(width) ? width->value : 1;
    }
    return gemm;
}
