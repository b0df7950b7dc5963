/* Matmuls and convolutions on a core with no vectors, no cache and little memory. Everything else is the CPU's loops
 * with one lane. No tensor is copied or padded, and the only scratch is the windows of two pixels. */
#include "schedule/microcontroller/schedule.h"

#include "base/integer.h"
#include "ops/ops.h"
#include "schedule/contraction.h"
#include "schedule/cpu/map/map.h"
#include "schedule/cpu/schedule.h"

/* A tile is two pixels by two columns, and a depthwise convolution takes four channels at a time. */
enum { TILE_SIDE = 2, SUMS = 4, WORD_BYTES = 4 };

/* A convolution, or a matmul as one whose window has no axes. */
typedef struct Layer {
    Kernel *kernel;
    Contraction contraction;
    Epilogue epilogue;
    const Window *window;
    Shape pixels, taps;
    int64_t channels, columns; /* the channels that one column reads, and the columns of all groups */
    bool is_integer;
    Function *function;
} Layer;

static Sym number(const Layer *layer, int64_t value) {
    return sym_const(layer->kernel->pool, value);
}

static int64_t count_of(const Shape *shape) {
    return shape_static_count(shape);
}

/* Each column of a depthwise convolution is a group of its own. Any other layer has one group. */
static Sym group_of(const Layer *layer, Sym column) {
    return sym_is(layer->contraction.batches, 1) ? number(layer, 0) : column;
}

static Expr read_weight(const Layer *layer, Sym column, Term term) {
    Sym group = group_of(layer, column);
    return contraction_read_right(layer->kernel, &layer->contraction, group, term, sym_sub(column, group));
}

/* The coordinates of a pixel, each computed once. */
static Index locate_pixel(const Layer *layer, Sym pixel) {
    Index index = index_unflatten(pixel, &layer->pixels);
    for (int axis = 0; axis < layer->pixels.rank; axis++)
        index.at[axis] = loop_bind(layer->function, "at", index.at[axis]);
    index.flat = NULL;
    return index;
}

/* Opens a loop for each axis of the window, and gives the tap's number. `place` moves from the pixel to the tap. */
static Sym open_taps(const Layer *layer, Index *place, Sym *is_inside) {
    const Window *window = layer->window;
    Sym flat = number(layer, 0);
    *is_inside = number(layer, 1);
    for (int axis = 0; axis < layer->taps.rank; axis++) {
        Sym tap = loop_for(layer->function, "tap", layer->taps.dims[axis]);
        Sym at = sym_add(sym_times(place->at[axis + 1], window->strides.at[axis]),
                         sym_times(tap, window->dilations.at[axis]));
        at = place->at[axis + 1] = sym_sub(at, window->before.dims[axis]);
        Sym size = layer->contraction.node->operands[0]->shape.dims[axis + 1];
        *is_inside = sym_and(*is_inside, sym_and(sym_le(number(layer, 0), at), sym_lt(at, size)));
        flat = sym_add(sym_mul(flat, layer->taps.dims[axis]), tap);
    }
    return flat;
}

static void close_loops(const Layer *layer, int count) {
    while (count--)
        loop_end(layer->function);
}

static Expr read_input(const Layer *layer, Index place, Sym channel, DType dtype) {
    place.at[layer->pixels.rank] = channel;
    Expr element = expr_cast(kernel_read(layer->kernel, layer->contraction.node->operands[0], &place), dtype);
    return lower(scope_create(layer->function, 1), element);
}

/* Stores what follows from one sum. */
static void finish(const Layer *layer, Sym pixel, Sym column, Expr sum) {
    Kernel *kernel = layer->kernel;
    const Contraction *contraction = &layer->contraction;
    Scope *scope = scope_create(layer->function, 1);
    scope_bind(scope, contraction->batch, group_of(layer, column));
    scope_bind(scope, contraction->row, pixel);
    scope_bind(scope, contraction->column, sym_sub(column, group_of(layer, column)));
    scope_provide(scope, layer->epilogue.sum, sum);
    lower_store(scope, kernel->output, kernel_output_offset(kernel, contraction->result.flat), layer->epilogue.element);
}

/* Opens a loop over the part of group number `group` that lies below `end`. */
static Sym open_group(const Layer *layer, Sym group, int64_t size, int64_t end) {
    Sym rest = sym_sub(number(layer, end), sym_times(group, size));
    return loop_for(layer->function, "i", end % size ? sym_min(rest, number(layer, size)) : number(layer, size));
}

static Tabulation start_table(const Layer *layer, int64_t rows, int64_t columns) {
    Tabulation table = {.shape = {2, {number(layer, rows), number(layer, columns)}}};
    table.index = index_variables(&table.shape);
    return table;
}

static const Buffer *store_table(const Layer *layer, Tabulation *table, Sym exists, Expr element) {
    table->dtype = element->dtype;
    table->element = expr_if(exists, element, expr_number(element->pool, element->dtype, 0));
    return kernel_constant(layer->kernel, table);
}

/* A row for each column. The bytes of a word are steps 0, 2, 1 and 3, which is how SXTB16 takes them apart. */
static const Buffer *pack_columns(const Layer *layer, int64_t depth) {
    Tabulation table = start_table(layer, int_round_up(layer->columns, TILE_SIDE), depth);
    Sym column = table.index.at[0], step = table.index.at[1], two = number(layer, 2);
    if (layer->is_integer)
        step = sym_add(step, sym_sub(sym_mod(step, two), sym_mod(sym_over(step, 2), two)));
    Term term = contraction_split_term(&layer->contraction, step);
    return store_table(layer, &table, sym_lt(step, layer->contraction.terms), read_weight(layer, column, term));
}

static void gather_window(const Layer *layer, Sym pixel, const Buffer *windows, Sym offset) {
    Function *function = layer->function;
    Index place = locate_pixel(layer, pixel);
    Sym is_inside;
    offset = sym_add(offset, sym_times(open_taps(layer, &place, &is_inside), layer->channels));
    loop_if(function, expr_condition(is_inside));
    Sym channel = loop_for(function, "c", number(layer, layer->channels));
    loop_store(function, windows, sym_add(offset, channel), read_input(layer, place, channel, windows->dtype), NULL);
    loop_end(function);
    loop_else(function);
    channel = loop_for(function, "c", number(layer, layer->channels));
    loop_store(function, windows, sym_add(offset, channel), expr_number(function->pool, windows->dtype, 0), NULL);
    close_loops(layer, 2 + layer->taps.rank);
}

static void schedule_tiles(Layer *layer) {
    int64_t rows = count_of(&layer->pixels), depth = count_of(&layer->taps) * layer->channels;
    depth = layer->is_integer ? int_round_up(depth, WORD_BYTES) : depth;
    const Buffer *weights = pack_columns(layer, depth);
    Function *function = layer->function = kernel_add_stage(
        layer->kernel, number(layer, int_ceil_div(rows, TILE_SIDE)), contraction_flops(&layer->contraction),
        layer->contraction.node->op == &op_conv ? "conv, tile 2x2" : "matmul, tile 2x2");
    const Buffer *windows = function_scratch(function, number(layer, layer->is_integer ? depth : TILE_SIDE * depth));
    windows = layer->is_integer ? loop_view_as(function, windows, number(layer, 0), DTYPE_I16) : windows;
    Sym first = sym_times(function->task, TILE_SIDE), row = open_group(layer, function->task, TILE_SIDE, rows);
    gather_window(layer, sym_add(first, row), windows, sym_times(row, depth));
    loop_end(function);

    Sym pair = loop_for(function, "pair", number(layer, int_ceil_div(layer->columns, TILE_SIDE)));
    Expr sums = loop_define(function, expr_primitive(layer->is_integer ? "tn_tile_i8" : "tn_tile_f32",
                                                     layer->is_integer ? DTYPE_I32 : DTYPE_F32, SUMS,
                                                     expr_address(windows, number(layer, 0)),
                                                     expr_address(weights, sym_times(pair, TILE_SIDE * depth)),
                                                     expr_index(number(layer, depth))));
    row = open_group(layer, function->task, TILE_SIDE, rows);
    Sym column = open_group(layer, pair, TILE_SIDE, layer->columns);
    finish(layer, sym_add(first, row), sym_add(sym_times(pair, TILE_SIDE), column),
           loop_define(function, expr_lane(sums, sym_add(sym_times(row, TILE_SIDE), column))));
    close_loops(layer, 3);
}

static void schedule_depthwise_groups(Layer *layer) {
    Tabulation table = start_table(layer, count_of(&layer->taps), layer->columns);
    const Buffer *weights =
        store_table(layer, &table, number(layer, 1),
                    read_weight(layer, table.index.at[1], (Term){table.index.at[0], number(layer, 0)}));
    DType dtype = layer->is_integer ? DTYPE_I32 : DTYPE_F32;
    int width = layer->columns % SUMS ? 1 : SUMS;
    Function *function = layer->function = kernel_add_stage(layer->kernel, number(layer, count_of(&layer->pixels)),
                                                            contraction_flops(&layer->contraction), "depthwise conv");
    Index place = locate_pixel(layer, function->task);
    Sym first = sym_times(loop_for(function, "group", number(layer, layer->columns / width)), width), is_inside;
    Expr sums[SUMS];
    for (int i = 0; i < width; i++)
        sums[i] = loop_define(function, expr_number(function->pool, dtype, 0));
    Sym row = sym_times(open_taps(layer, &place, &is_inside), layer->columns);
    loop_if(function, expr_condition(is_inside));
    for (int i = 0; i < width; i++) {
        Expr weight = expr_cast(expr_load(weights, sym_add(row, sym_plus(first, i))), dtype);
        loop_assign(function, sums[i],
                    expr_add(sums[i], expr_mul(read_input(layer, place, sym_plus(first, i), dtype), weight)));
    }
    close_loops(layer, 1 + layer->taps.rank);
    for (int i = 0; i < width; i++)
        finish(layer, function->task, sym_plus(first, i), sums[i]);
    loop_end(function);
}

static bool is_static_with_weights(const Node *node) {
    const Value *input = node->operands[0], *weights = node->operands[1], *result = node->results[0];
    bool has_types = result->dtype == DTYPE_F32 || (result->dtype == DTYPE_I32 && input->dtype == DTYPE_U8);
    return has_types && weights->constant_depth && count_of(&input->shape) > 0 && count_of(&weights->shape) > 0 &&
           count_of(&result->shape) > 0;
}

static bool try_contraction(Kernel *kernel) {
    const Node *node = kernel->contraction;
    if (!is_static_with_weights(node))
        return false;
    static const Window no_window;
    const ConvAttributes *conv = node->op == &op_conv ? node->attributes : NULL;
    Layer layer = {.kernel = kernel,
                   .contraction = conv ? contraction_of_conv(kernel->pool, node, false)
                                       : contraction_of_matmul(kernel->pool, node, false),
                   .window = conv ? &conv->window : &no_window,
                   .pixels = node->results[0]->shape,
                   .is_integer = node->results[0]->dtype == DTYPE_I32};
    layer.channels = layer.contraction.channels->value;
    layer.columns = layer.pixels.dims[--layer.pixels.rank]->value;
    layer.taps = shape_from_ints(kernel->pool, layer.window->kernel.at, layer.window->kernel.count);
    const Contraction *contraction = &layer.contraction;
    bool has_one_group = sym_is(contraction->batches, 1);
    if (!has_one_group && !(conv && conv->groups == layer.columns && layer.channels == 1))
        return false;
    layer.epilogue = kernel_epilogue(kernel, node, kernel->result, &contraction->result, contraction->column);
    (has_one_group ? schedule_tiles : schedule_depthwise_groups)(&layer);
    return true;
}

const Schedules microcontroller_schedules = {.map = schedule_map,
                                             .contraction = try_contraction,
                                             .scan = schedule_scan,
                                             .scatter = schedule_scatter,
                                             .pack = schedule_packing};
