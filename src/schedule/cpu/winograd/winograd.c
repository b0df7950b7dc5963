/* Winograd convolution, with everything between its input and its result in one thread's cache:
 *
 *     in parallel, for each block of patches and each group of panels:
 *         transform the block's input, and note the patches that fail the guard
 *         for each panel:
 *             for each point, multiply by the transformed weights
 *             transform the products, or sum a failed patch directly; apply the epilogue and store
 *
 * In integers it is exact, and needs no guard. A lane of the input then holds two channels as int16s. The transform
 * works on both at once, and afterwards gives back what the low one borrowed from the high one.
 */
#include "schedule/cpu/winograd/winograd.h"

#include "base/integer.h"
#include "loop/analysis.h"
#include "loop/lower.h"
#include "ops/constant.h"
#include "schedule/cpu/gemm/operand.h"
#include "schedule/cpu/winograd/guard.h"

enum {
    PIXEL_RANK = 4,
    MIN_BLOCK_TILES = 4,      /* threads get smaller blocks than planned only down to this */
    MAX_FUSED_INPUT_COST = 6, /* patches overlap, so a costlier input is computed once, beforehand */
    SKEW = 16, /* floats between the points' matrices, so that they do not all fall into the same cache sets */
};

/* A meaning, in terms of variables for an image, a pixel and a channel. */
typedef struct Pixels {
    Index index;
    Expr element;
} Pixels;

typedef struct Winograd {
    Kernel *kernel;
    Function *function;
    Conv conv;
    const MicroKernel *micro;
    bool is_integer;
    WinogradPlan plan;
    WinogradMatrices matrices;
    int lanes;
    int64_t width, panels;
    int64_t steps; /* the lanes that a pixel of the input fills */
    Shape before;  /* the padding that the input lacks */
    Shape patches;
    Pixels input, result;
    const Buffer *filters, *weights; /* as they are, and transformed */
    const Buffer *channel_weights;
    /* Scratch: [point, patch, input channel] and [point, patch, column of the panel]. */
    const Buffer *transformed, *products;
    const Buffer *window; /* scratch for a patch that is summed directly: [row, column, input channel] */
    const Buffer *passes; /* for each patch of the block, whether it passed the guard */
    int64_t row_stride, transformed_stride, products_stride;
    Sym first_patch, patch_count; /* of the block */
} Winograd;

static Sym constant(const Winograd *w, int64_t value) {
    return sym_const(w->kernel->pool, value);
}

static Index make_variables(const Shape *shape) {
    Index index = {0};
    for (int axis = 0; axis < PIXEL_RANK; axis++)
        index.at[axis] = sym_variable("i", shape->dims[axis]);
    return index;
}

/* [panel, position, step, column], where a position is a tap or a point. It has no element yet. */
static Tabulation panel_table(const Winograd *w, DType dtype, int side, int64_t steps) {
    const int64_t dims[] = {w->panels, (int64_t)side * side, steps, w->width};
    Tabulation table = {.dtype = dtype, .shape = shape_from_ints(w->kernel->pool, dims, COUNT_OF(dims))};
    table.index = index_variables(&table.shape);
    return table;
}

/* The weight of `tap`, for the panel, channel and column of `at`. */
static Expr read_filter(const Winograd *w, const Sym *at, Sym tap) {
    Pool *pool = w->kernel->pool;
    Sym output = sym_add(sym_times(at[0], w->width), at[3]), taps = constant(w, w->matrices.taps);
    Index source = {{output, at[2], sym_div(tap, taps), sym_mod(tap, taps)}, NULL};
    Sym exists =
        sym_and(sym_lt(output, constant(w, w->conv.group_outputs)), sym_lt(at[2], constant(w, w->conv.group_inputs)));
    Expr weight = constant_read(pool, w->conv.weights, &source);
    return expr_if(exists, weight, expr_number(pool, weight->dtype, 0));
}

static Tabulation filter_table(const Winograd *w) {
    return panel_table(w, dtype_compute(w->conv.weights->dtype), w->matrices.taps, w->steps * w->micro->terms);
}

static const Buffer *pack_filters(const Winograd *w) {
    Tabulation table = filter_table(w);
    table.element = read_filter(w, table.index.at, table.index.at[1]);
    return kernel_constant(w->kernel, &table);
}

static const Buffer *buffer_of_floats(const Winograd *w, const float *data, int64_t count) {
    return arena_copy(w->kernel->pool->arena, &(Buffer){.dtype = DTYPE_F32, .data = data, .count = count},
                      sizeof(Buffer));
}

/* When they are packed at load time, they are computed from the packed filters, a vector at a time. */
static Expr transform_weight(const Winograd *w, const Buffer *factors, const Sym *at, Sym channel) {
    int64_t taps = (int64_t)w->matrices.taps * w->matrices.taps;
    Shape filters = filter_table(w).shape;
    Expr sum = NULL;
    for (int64_t tap = 0; tap < taps; tap++) {
        Index packed = {{at[0], constant(w, tap), channel, at[3]}, NULL};
        Expr weight = target_packs_at_load(w->kernel->target)
                          ? expr_load(w->filters, index_flatten(w->kernel->pool, &packed, &filters))
                          : read_filter(w, packed.at, packed.at[1]);
        Expr factor = expr_load(factors, sym_plus(sym_times(at[1], taps), tap));
        Expr term = expr_mul(expr_cast(factor, w->micro->sum), expr_cast(weight, w->micro->sum));
        sum = sum ? expr_add(sum, term) : term;
    }
    return sum;
}

static const Buffer *transform_weights(const Winograd *w) {
    int points = w->matrices.points, taps = w->matrices.taps, count = points * points * taps * taps;
    float *factors = ARENA_ARRAY(w->kernel->pool->arena, float, count);
    for (int point = 0; point < points * points; point++)
        for (int tap = 0; tap < taps * taps; tap++)
            factors[point * taps * taps + tap] = (float)(w->matrices.weights[point / points][tap / taps] *
                                                         w->matrices.weights[point % points][tap % taps]);
    const Buffer *table_of_factors = buffer_of_floats(w, factors, count);
    Tabulation table = panel_table(w, w->micro->panel, points, w->steps);
    const Sym *at = table.index.at;
    table.element = transform_weight(w, table_of_factors, at, at[2]);
    if (w->is_integer)
        table.element =
            word_of_shorts(table.element, transform_weight(w, table_of_factors, at, sym_plus(at[2], w->steps)));
    return kernel_constant(w->kernel, &table);
}

/* Padded to whole vectors. */
static const Buffer *pack_channel_weights(const Winograd *w, const float *weights) {
    Pool *pool = w->kernel->pool;
    Tabulation table = {.dtype = DTYPE_F32, .shape = shape_from_ints(pool, &w->row_stride, 1)};
    table.index = index_variables(&table.shape);
    Sym channel = table.index.at[0];
    table.element = expr_if(sym_lt(channel, constant(w, w->conv.group_inputs)),
                            expr_load(buffer_of_floats(w, weights, w->conv.group_inputs), channel),
                            expr_number(pool, DTYPE_F32, 0));
    return kernel_packed(w->kernel, &table);
}

static Pixels read_input(Kernel *kernel, const Value *input) {
    Pixels pixels = {make_variables(&input->shape), NULL};
    pixels.element = kernel_read(kernel, input, &pixels.index);
    if (expr_cost(pixels.element, NULL) > MAX_FUSED_INPUT_COST ||
        !expr_is_all_vectors(pixels.element, pixels.index.at[3])) {
        Operand operand = operand_locate(kernel, input, NULL, OPERAND_DENSE);
        pixels.element = expr_load(operand.buffer, operand_offset(&operand, &pixels.index));
    }
    return pixels;
}

/* Widened, and padded with the zero point. */
static Pixels read_shorts(Kernel *kernel, const Conv *conv) {
    Padding padding = conv_padding(kernel, conv);
    Operand operand = operand_locate(kernel, conv->input, &padding, OPERAND_SHORTS);
    Pixels pixels = {make_variables(&operand.shape), NULL};
    pixels.element = expr_load(operand.buffer, operand_offset(&operand, &pixels.index));
    return pixels;
}

/* The top left corner of a patch in the result. */
typedef struct Corner {
    Sym image, y, x;
} Corner;

static Corner locate_patch(const Winograd *w, Sym slot) {
    Sym number = sym_variable("patch", shape_count(w->kernel->pool, &w->patches));
    loop_bind_symbol(w->function, number, expr_index(sym_add(w->first_patch, slot)));
    Index patch = index_unflatten(number, &w->patches);
    return (Corner){loop_bind(w->function, "image", patch.at[0]),
                    sym_times(loop_bind(w->function, "y", patch.at[1]), w->plan.patch),
                    sym_times(loop_bind(w->function, "x", patch.at[2]), w->plan.patch)};
}

static Scope *scope_at(const Winograd *w, const Pixels *pixels, Corner place, Sym channel) {
    Scope *scope = scope_create(w->function, w->lanes);
    const Sym *at = pixels->index.at;
    scope_bind(scope, at[0], place.image);
    scope_bind(scope, at[1], place.y);
    scope_bind(scope, at[2], place.x);
    scope_bind_lanes(scope, at[3], channel, lanes_below(channel, at[3]->extent, w->lanes));
    return scope;
}

static void load_line(const Winograd *w, const Buffer *buffer, Sym first, int64_t stride, Expr *values) {
    for (int i = 0; i < w->matrices.points; i++)
        values[i] = loop_define(w->function, expr_load_vector(buffer, sym_plus(first, i * stride), w->lanes, NULL));
}

static void store_line(const Winograd *w, const Buffer *buffer, Sym first, int64_t stride, const Expr *values,
                       int count) {
    for (int i = 0; i < count; i++)
        loop_store(w->function, buffer, sym_plus(first, i * stride), values[i], NULL);
}

/* The first pixel that a row of the patch reads, which may lie in the padding. */
static Corner locate_input_row(const Winograd *w, Corner corner, Sym row) {
    const Shape *before = &w->before;
    return (Corner){corner.image, sym_sub(sym_add(corner.y, row), before->dims[0]), sym_sub(corner.x, before->dims[1])};
}

/* How many of the patch's outputs along an axis of the result exist. */
static Sym count_outputs(const Winograd *w, int axis, Sym first) {
    return sym_min(constant(w, w->plan.patch), sym_sub(w->conv.shape->dims[axis], first));
}

static Sym for_each_channel_vector(const Winograd *w) {
    return sym_times(loop_for(w->function, "channel", constant(w, w->row_stride / w->lanes)), w->lanes);
}

static void load_input_row(const Winograd *w, Corner start, Sym channel, Expr *values, int count) {
    Function *function = w->function;
    const Sym *at = w->input.index.at;
    for (int i = 0; i < count; i++)
        values[i] = loop_define(function, expr_splat(expr_number(function->pool, w->micro->sum, 0), w->lanes));
    loop_if(function, expr_condition(sym_within(start.y, at[1]->extent)));
    for (int i = 0; i < count; i++) {
        Corner place = {start.image, start.y, sym_plus(start.x, i)};
        loop_if(function, expr_condition(sym_within(place.x, at[2]->extent)));
        Scope *scope = scope_at(w, &w->input, place, channel);
        Expr value = expr_splat(lower(scope, w->input.element), w->lanes);
        /* A computed input need not be 0 beyond the last channel, where the guard would see it. */
        if (w->row_stride > w->steps && w->input.element->op != EXPR_LOAD)
            value = expr_select(expr_prefix(lanes_below(channel, at[3]->extent, w->lanes), w->lanes), value, values[i]);
        loop_assign(function, values[i], value);
        loop_end(function);
    }
    loop_end(function);
}

static Expr splat_integer(const Winograd *w, int64_t value) {
    return expr_splat(expr_const(w->kernel->pool, DTYPE_I32, (Scalar){.i = value}), w->lanes);
}

/* Turns low + 65536 * high into two int16s. */
static Expr separate_shorts(const Winograd *w, Expr word) {
    Expr sign = expr_binary(EXPR_AND, word, splat_integer(w, -INT16_MIN));
    return expr_add(word, expr_add(sign, sign));
}

/* Divides by the scale of both axes. Its odd part has an inverse modulo 2^32, which Newton's iteration finds. */
static Expr remove_scale(const Winograd *w, Expr sum) {
    uint32_t scale = (uint32_t)(w->matrices.scale * w->matrices.scale);
    int shift = __builtin_ctz(scale);
    uint32_t odd = scale >> shift, inverse = odd;
    while (odd * inverse != 1)
        inverse *= 2 - odd * inverse;
    sum = odd == 1 ? sum : expr_mul(sum, splat_integer(w, (int32_t)inverse));
    return loop_define(w->function, expr_primitive("tn_shift_right_vi32", DTYPE_I32, w->lanes, sum,
                                                   expr_number(w->kernel->pool, DTYPE_I32, shift), NULL));
}

static void transform_input(const Winograd *w) {
    Function *function = w->function;
    int64_t points = w->matrices.points;
    Sym slot = loop_for(function, "slot", w->patch_count);
    Corner corner = locate_patch(w, slot);
    PatchGuard guard = w->passes ? patch_guard_create(function, &w->matrices, w->lanes) : (PatchGuard){0};
    Sym channel = for_each_channel_vector(w);
    if (w->passes)
        patch_guard_begin_channels(&guard, expr_load_vector(w->channel_weights, channel, w->lanes, NULL));
    const Buffer *half = loop_local(function, w->micro->sum, points * points * w->lanes);
    Expr values[MAX_POINTS];

    Sym row = loop_for(function, "row", constant(w, points));
    load_input_row(w, locate_input_row(w, corner, row), channel, values, w->matrices.points);
    if (w->passes)
        patch_guard_note_row(&guard, row, values);
    winograd_transform_input(function, &w->matrices, values);
    store_line(w, half, sym_times(row, points * w->lanes), w->lanes, values, w->matrices.points);
    loop_end(function);

    Sym column = loop_for(function, "column", constant(w, points));
    load_line(w, half, sym_times(column, w->lanes), points * w->lanes, values);
    winograd_transform_input(function, &w->matrices, values);
    for (int i = 0; i < points && w->is_integer; i++)
        values[i] = separate_shorts(w, values[i]);
    Sym first = sym_add(sym_times(column, w->transformed_stride), sym_add(sym_times(slot, w->row_stride), channel));
    store_line(w, w->transformed, first, points * w->transformed_stride, values, w->matrices.points);
    loop_end(function);

    if (w->passes)
        patch_guard_end_channels(&guard);
    loop_end(function);
    if (w->passes)
        loop_store(function, w->passes, slot,
                   patch_guard_passes(&guard, count_outputs(w, 1, corner.y), count_outputs(w, 2, corner.x)), NULL);
    loop_end(function);
}

/* The last tile's spare rows multiply whatever the scratch holds, and are never read. */
static void multiply(const Winograd *w, Sym panel) {
    Function *function = w->function;
    int64_t points = (int64_t)w->matrices.points * w->matrices.points, inputs = w->steps;
    TileShape shape = w->plan.tile;
    const Buffer *weights = loop_view(function, w->weights, sym_times(panel, points * inputs * w->width));
    Sym point = loop_for(function, "point", constant(w, points));
    Sym tiles = sym_ceil_div(w->patch_count, constant(w, shape.rows)), number = loop_for(function, "tile", tiles);
    Sym first_row = sym_times(number, shape.rows);
    Tile tile = tile_create(function, w->micro, shape, w->lanes);
    TileOperands operands = {
        .left = w->transformed, .panel = weights, .panel_offset = sym_times(point, inputs * w->width)};
    for (int row = 0; row < shape.rows; row++)
        operands.row_offsets[row] =
            sym_add(sym_times(point, w->transformed_stride), sym_times(sym_plus(first_row, row), w->row_stride));
    depth_add(&operands.depth, constant(w, inputs), constant(w, 1));
    tile_prefetch_panel(&tile, &operands, sym_max(tiles, constant(w, int_min(w->plan.block_tiles, MIN_BLOCK_TILES))),
                        number);
    tile_accumulate(&tile, &operands);
    tile_store(&tile, w->products, sym_add(sym_times(point, w->products_stride), sym_times(first_row, w->width)));
    loop_end(function);
    loop_end(function);
}

static void store_result_row(const Winograd *w, Corner start, Sym channel, const Expr *values) {
    for (int i = 0; i < w->plan.patch; i++) {
        Corner place = {start.image, start.y, sym_plus(start.x, i)};
        loop_if(w->function, expr_condition(sym_lt(place.x, w->conv.shape->dims[2])));
        Scope *scope = scope_at(w, &w->result, place, channel);
        scope_provide(scope, w->kernel->sum, values[i]);
        lower_store(scope, w->kernel->output, kernel_output_offset(w->kernel, w->result.index.flat), w->result.element);
        loop_end(w->function);
    }
}

static void gather_window(const Winograd *w, Corner corner) {
    Sym side = constant(w, w->matrices.points);
    Sym row = loop_for(w->function, "row", side), column = loop_for(w->function, "column", side);
    Corner place = locate_input_row(w, corner, row);
    place.x = sym_add(place.x, column);
    Sym channel = for_each_channel_vector(w);
    Expr value;
    load_input_row(w, place, channel, &value, 1);
    loop_store(w->function, w->window, sym_add(sym_times(sym_add(sym_mul(row, side), column), w->row_stride), channel),
               value, NULL);
    loop_end(w->function);
    loop_end(w->function);
    loop_end(w->function);
}

/* Fills `sums`, which is [row, column, column of the panel], with a tile for each row. */
static void sum_directly(const Winograd *w, Corner corner, Sym panel, const Buffer *sums) {
    Function *function = w->function;
    int64_t line = w->matrices.points * w->row_stride, taps = w->matrices.taps, inputs = w->conv.group_inputs;
    gather_window(w, corner);
    Sym row = loop_for(function, "row", count_outputs(w, 1, corner.y));
    Tile tile = tile_create(function, w->micro, (TileShape){w->plan.patch, w->plan.tile.vectors}, w->lanes);
    TileOperands operands = {
        .left = w->window, .panel = w->filters, .panel_offset = sym_times(panel, taps * taps * inputs * w->width)};
    for (int column = 0; column < w->plan.patch; column++)
        operands.row_offsets[column] = sym_plus(sym_times(row, line), column * w->row_stride);
    depth_add(&operands.depth, constant(w, taps), constant(w, line));
    depth_add(&operands.depth, constant(w, taps), constant(w, w->row_stride));
    depth_add(&operands.depth, constant(w, inputs), constant(w, 1));
    tile_accumulate(&tile, &operands);
    tile_store(&tile, sums, sym_times(row, w->plan.patch * w->width));
    loop_end(function);
}

static void transform_output(const Winograd *w, Sym panel) {
    Function *function = w->function;
    int64_t points = w->matrices.points;
    Sym slot = loop_for(function, "slot", w->patch_count);
    Corner corner = locate_patch(w, slot);
    Expr fails = w->passes ? loop_define(function, expr_unary(EXPR_NOT, expr_load(w->passes, slot))) : NULL;
    const Buffer *sums = fails ? loop_local(function, DTYPE_F32, w->width * w->plan.patch * w->plan.patch) : NULL;
    if (fails) {
        loop_if(function, fails);
        sum_directly(w, corner, panel, sums);
        loop_end(function);
    }
    Sym lane = sym_times(loop_for(function, "vector", constant(w, w->plan.tile.vectors)), w->lanes);
    const Buffer *half = loop_local(function, w->micro->sum, w->plan.patch * points * w->lanes);
    Expr values[MAX_POINTS];

    Sym column = loop_for(function, "column", constant(w, points));
    Sym first = sym_add(sym_times(column, w->products_stride), sym_add(sym_times(slot, w->width), lane));
    load_line(w, w->products, first, points * w->products_stride, values);
    winograd_transform_output(function, &w->matrices, values);
    store_line(w, half, sym_times(column, w->lanes), points * w->lanes, values, w->plan.patch);
    loop_end(function);

    Sym row = loop_for(function, "row", count_outputs(w, 1, corner.y));
    load_line(w, half, sym_times(row, points * w->lanes), w->lanes, values);
    winograd_transform_output(function, &w->matrices, values);
    for (int i = 0; i < w->plan.patch && w->is_integer; i++)
        values[i] = remove_scale(w, values[i]);
    if (fails) {
        loop_if(function, fails);
        for (int i = 0; i < w->plan.patch; i++) {
            Sym offset = sym_add(sym_times(sym_plus(sym_times(row, w->plan.patch), i), w->width), lane);
            loop_assign(function, values[i], expr_load_vector(sums, offset, w->lanes, NULL));
        }
        loop_end(function);
    }
    Corner start = {corner.image, sym_add(corner.y, row), corner.x};
    store_result_row(w, start, sym_add(sym_times(panel, w->width), lane), values);
    loop_end(function);

    loop_end(function);
    loop_end(function);
}

/* [groups of panels, blocks of tiles]. Each group transforms the input again, and each block reads the weights again.
 */
static Shape split_tasks(const Winograd *w, Sym tiles) {
    Sym least = sym_ceil_div(tiles, constant(w, w->plan.block_tiles)), one = constant(w, 1);
    Split split = {least, sym_max(least, sym_over(tiles, MIN_BLOCK_TILES)), one, sym_times(tiles, w->panels), 1, NULL};
    Sym blocks = kernel_split(w->kernel, split);
    return (Shape){
        2, {kernel_split(w->kernel, (Split){one, constant(w, w->panels), blocks, split.worth, 1, NULL}), blocks}};
}

static const Buffer *add_scratch(const Winograd *w, int64_t count) {
    return loop_view_as(w->function, function_scratch(w->function, constant(w, count)), constant(w, 0), w->micro->sum);
}

static void emit_task(Winograd *w) {
    Kernel *kernel = w->kernel;
    int64_t block_rows = w->plan.block_tiles * w->plan.tile.rows,
            points = (int64_t)w->matrices.points * w->matrices.points;
    Sym patches = shape_count(kernel->pool, &w->patches), height = constant(w, w->plan.tile.rows);
    Sym tiles = sym_ceil_div(patches, height);
    Shape tasks = split_tasks(w, tiles);
    const char *algorithm =
        arena_format(kernel->pool->arena, "winograd F(%d,%d)%s, tile %dx%d", w->plan.patch, w->matrices.taps,
                     w->is_integer ? " in int8" : "", w->plan.tile.rows, (int)w->width);
    Function *function = w->function =
        kernel_add_stage(kernel, shape_count(kernel->pool, &tasks), conv_flops(&w->conv), algorithm);
    w->transformed_stride = block_rows * w->row_stride + SKEW;
    w->products_stride = block_rows * w->width + SKEW;
    w->transformed = add_scratch(w, points * w->transformed_stride);
    w->products = add_scratch(w, points * w->products_stride);
    if (!w->is_integer) {
        w->window = add_scratch(w, points * w->row_stride);
        w->passes = loop_local(function, DTYPE_BOOL, block_rows);
    }

    Index task = index_unflatten(function->task, &tasks);
    Sym group = loop_bind(function, "group", task.at[0]), block = loop_bind(function, "block", task.at[1]);
    w->first_patch = loop_bind(function, "first", sym_mul(sym_div(sym_mul(block, tiles), tasks.dims[1]), height));
    Sym end = sym_min(sym_mul(sym_div(sym_mul(sym_plus(block, 1), tiles), tasks.dims[1]), height), patches);
    w->patch_count = sym_symbol(kernel->pool, "count", 0, block_rows);
    loop_bind_symbol(function, w->patch_count, expr_index(sym_sub(end, w->first_patch)));
    transform_input(w);
    Sym panel = sym_variable("panel", constant(w, w->panels));
    Sym begin = sym_div(sym_times(group, w->panels), tasks.dims[0]);
    end = sym_div(sym_times(sym_plus(group, 1), w->panels), tasks.dims[0]);
    loop_bind_symbol(function, panel, expr_index(loop_range(function, "panel", begin, end)));
    multiply(w, panel);
    transform_output(w, panel);
    loop_end(function);
}

void schedule_winograd(Kernel *kernel, const Gemm *gemm, const MicroKernel *micro, int patch, TileShape tile) {
    Winograd w = {.kernel = kernel,
                  .conv = conv_describe(kernel->contraction),
                  .micro = micro,
                  .is_integer = micro->sum == DTYPE_I32,
                  .plan = winograd_plan(kernel, micro, patch, tile),
                  .lanes = kernel->target->lanes};
    w.matrices = winograd_matrices(w.plan.patch, (int)w.conv.window->kernel.at[0], w.is_integer);
    w.width = (int64_t)w.plan.tile.vectors * w.lanes;
    w.panels = int_ceil_div(w.conv.group_outputs, w.width);
    w.patches = winograd_patches(&w.conv, w.plan.patch);
    w.steps = int_ceil_div(w.conv.group_inputs, micro->terms);
    w.row_stride = int_round_up(w.steps, w.lanes);
    w.filters = !w.is_integer || target_packs_at_load(kernel->target) ? pack_filters(&w) : NULL;
    w.weights = transform_weights(&w);
    w.channel_weights = w.is_integer ? NULL : pack_channel_weights(&w, gemm->channel_weights);
    w.input = w.is_integer ? read_shorts(kernel, &w.conv) : read_input(kernel, w.conv.input);
    w.before = w.is_integer ? shape_from_ints(kernel->pool, (int64_t[]){0, 0}, 2) : w.conv.window->before;
    w.result.index = make_variables(w.conv.shape);
    w.result.index.flat = index_flatten(kernel->pool, &w.result.index, w.conv.shape);
    w.result.element =
        kernel_epilogue(kernel, kernel->contraction, kernel->result, &w.result.index, w.result.index.at[3]).element;
    emit_task(&w);
}
