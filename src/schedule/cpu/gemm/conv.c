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

static Index right_index(const Node *node, Sym group, Sym tap, Sym channel, Sym column) {
    Conv conv = conv_describe(node);
    Shape window = shape_from_ints(group->pool, conv.window->kernel.at, conv.window->kernel.count);
    Index place = index_unflatten(tap, &window);
    Index index = {{sym_add(sym_times(group, conv.group_outputs), column), channel}, NULL};
    for (int axis = 0; axis < window.rank; axis++)
        index.at[axis + 2] = place.at[axis];
    return index;
}

/* Where an eighth or more of the window's rows are padding, tiles skip those. */
static void skip_padded_rows(Gemm *gemm, const Conv *conv) {
    const Window *window = conv->window;
    Pool *pool = gemm->row->pool;
    Sym height = conv->input->shape.dims[1], before = window->before.dims[0];
    if (gemm->depth.count < 2 || !sym_is(gemm->depth.extents[0], window->kernel.at[0]) || window->kernel.count < 2 ||
        !sym_is_const(height) || !sym_is_const(before) || 16 * before->value < 3 * height->value)
        return;
    Sym top = sym_sub(sym_times(gemm->result.at[1], window->strides.at[0]), before);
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
    Conv conv = conv_describe(gemm->node);
    const Window *window = conv.window;
    Padding padding = conv_padding(kernel, &conv);
    form = form == OPERAND_BYTES && !has_runs_of_bytes(kernel, &conv) ? OPERAND_WORDS : form;
    Operand operand = operand_locate(kernel, conv.input, &padding, form);
    int last = operand.shape.rank - 1;
    Sym channels = sym_over(operand.shape.dims[last], conv.groups);
    Index corner = gemm->result;
    if (gemm->sizes.run && !gemm->pooling && !sym_is_const(shape_product(kernel->pool, conv.shape, 1, last))) {
        gemm->grid = *conv.shape;
        gemm->grid.rank = last;
        corner = gemm->place = index_variables(&gemm->grid);
    }
    corner.at[last] = sym_mul(gemm->right_batch, channels);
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

/* The first axis of the result that the rows run over; the axes before it join the batch.
 *
 * A window over a feature map of dynamic width needs an address for each row of a tile. With few weights that costs
 * more than the arithmetic, but such layers have wide maps, so each line of pixels can be a GEMM of its own. Integer
 * arithmetic is so quick that the same holds for a known width which no tall tile divides. */
static int first_row_axis(const Conv *conv) {
    int across = conv->shape->rank - 2;
    bool is_light = conv->taps * conv->group_inputs * conv->group_outputs <= MAX_LINE_WEIGHTS;
    Sym width = conv->shape->dims[across];
    bool is_ragged = !sym_is_const(width) || (conv->input->dtype == DTYPE_U8 && width->value >= MIN_LINE_PIXELS);
    for (int rows = MAX_SCATTERED_ROWS + 1; sym_is_const(width) && rows <= MAX_TILE_ROWS; rows++)
        is_ragged &= width->value % rows != 0;
    return conv->taps > 1 && is_light && is_ragged ? across : 0;
}

static GemmSizes describe_sizes(Pool *pool, const Conv *conv) {
    int last = conv->shape->rank - 1, first = first_row_axis(conv);
    GemmSizes sizes = {
        .batches = sym_times(shape_product(pool, conv->shape, 0, first), conv->groups),
        .rows = shape_product(pool, conv->shape, first, last),
        .columns = sym_const(pool, conv->group_outputs),
        .taps = conv->taps,
        .channels = sym_const(pool, conv->group_inputs),
        .row_floats = conv->group_inputs,
        .has_weights = conv->weights->constant_depth > 0,
    };
    for (int axis = 0; axis < conv->window->kernel.count; axis++) {
        int64_t kernel = conv->window->kernel.at[axis], stride = conv->window->strides.at[axis];
        sizes.row_floats *= int_min(stride, kernel);
        if (!first && (kernel > 1 || stride > 1))
            sizes.run = sym_is_const(conv->shape->dims[last - 1]) ? conv->shape->dims[last - 1]->value : 1;
    }
    return sizes;
}

static const char *name_conv(Arena *arena, const Conv *conv) {
    Text text = {.arena = arena};
    text_put(&text, conv->groups > 1 ? "grouped conv " : "conv ");
    for (int axis = 0; axis < conv->window->kernel.count; axis++)
        text_format(&text, "%s%d", axis ? "x" : "", (int)conv->window->kernel.at[axis]);
    return text_string(&text);
}

static void order_by_windows(Gemm *gemm, const Node *pooling) {
    Pool *pool = gemm->row->pool;
    const Ints *sides = &((const PoolAttributes *)pooling->attributes)->window.kernel;
    Shape window = shape_from_ints(pool, sides->at, sides->count), windows = pooling->results[0]->shape;
    Sym members = shape_count(pool, &window);
    windows.rank--;
    gemm->pooling = pooling;
    gemm->members = (int)members->value;
    gemm->name = arena_format(pool->arena, "%s and pool", gemm->name);
    gemm->sizes.batches = sym_const(pool, 1);
    gemm->sizes.rows = sym_mul(shape_count(pool, &windows), members);
    gemm->sizes.run = 1;
    gemm->batch = sym_variable("batch", gemm->sizes.batches);
    gemm->row = sym_variable("member", gemm->sizes.rows);
    Index member = index_unflatten(sym_mod(gemm->row, members), &window);
    gemm->result = index_unflatten(sym_div(gemm->row, members), &windows);
    for (int axis = 0; axis < window.rank; axis++)
        gemm->result.at[axis + 1] = sym_add(sym_mul(gemm->result.at[axis + 1], window.dims[axis]), member.at[axis]);
    gemm->result.at[windows.rank] = gemm->column;
    gemm->result.flat = NULL;
    gemm->result.flat = index_flatten(pool, &gemm->result, &gemm->node->results[0]->shape);
}

Gemm gemm_of_conv(Pool *pool, const Node *node, const Node *pooling) {
    Conv conv = conv_describe(node);
    GemmSizes sizes = describe_sizes(pool, &conv);
    Gemm gemm = {
        .node = node,
        .sizes = sizes,
        .batch = sym_variable("batch", sizes.batches),
        .row = sym_variable("pixel", sizes.rows),
        .column = sym_variable("column", sizes.columns),
        .name = name_conv(pool->arena, &conv),
        .right = node->operands[1],
        .right_batches = sym_const(pool, conv.groups),
        .right_index = right_index,
        .locate_left = locate_left,
    };
    gemm.right_batch = sym_mod(gemm.batch, gemm.right_batches);
    int last = conv.shape->rank - 1, first = first_row_axis(&conv);
    Shape lines = *conv.shape;
    lines.rank = first ? first : last;
    Sym line = sym_div(gemm.batch, gemm.right_batches);
    gemm.result = index_unflatten(first ? line : gemm.row, &lines);
    if (first)
        gemm.result.at[first] = gemm.row;
    gemm.result.at[last] = sym_add(sym_times(gemm.right_batch, conv.group_outputs), gemm.column);
    Sym pixel = sym_add(sym_mul(line, sizes.rows), gemm.row);
    gemm.result.flat = sym_add(sym_mul(pixel, conv.shape->dims[last]), gemm.result.at[last]);
    if (pooling)
        order_by_windows(&gemm, pooling);
    return gemm;
}
