/* A map that reads along one axis and writes along another: it computes a square of vectors along the first, transposes
 * it in registers, and stores it along the second. */
#include "base/integer.h"
#include "loop/analysis.h"
#include "schedule/cpu/map/nest.h"

enum { TASK_SQUARES = 64, LINE_FLOATS = 16, MAX_UNROLLED_COST = 4 };

/* A square would compute a reduction again for each of its positions that the reduction does not depend on. */
static bool repeats_reductions(Expr element, Sym read, Sym written) {
    ExprList nodes = expr_nodes(element);
    for (int i = 0; i < nodes.count; i++) {
        SymSet used = nodes.at[i]->symbols;
        if (nodes.at[i]->op == EXPR_REDUCE && !(symset_has(used, read) && symset_has(used, written)))
            return true;
    }
    return false;
}

static bool is_wide(const Nest *nest) {
    return dtype_bits(nest->destination->dtype) == 64;
}

/* Squares of 64-bit elements are only copied, an element at a time, which still keeps them in the cache. */
static bool reads_well(const Nest *nest, Sym variable) {
    if (!is_wide(nest))
        return expr_is_all_vectors(nest->element, variable);
    Sym stride = sym_stride(nest->element->sym, variable);
    return stride && stride->low >= 0 && stride->high <= 1;
}

/* The axis along which the element can be computed in whole vectors, if that fills a good part of a square; else -1. */
static int find_read_axis(const Nest *nest, int lanes) {
    const Axis *written = &nest->axes[nest->axis_count - 1];
    Sym stride = sym_stride(nest->offset, written->variable);
    if (!(is_wide(nest) ? nest->element->op == EXPR_LOAD : dtype_has_vectors(nest->destination->dtype)) || !stride ||
        !sym_is(stride, 1) || reads_well(nest, written->variable))
        return -1;
    for (int axis = nest->axis_count - 2; axis >= 0; axis--) {
        const Axis *read = &nest->axes[axis];
        int64_t filled =
            int_min(sym_planned(read->extent, lanes), lanes) * int_min(sym_planned(written->extent, lanes), lanes);
        if (read->extent->high == 2 && expr_gains_from_vectors(nest->element, written->variable))
            continue; /* every other element comes from two loads */
        if (4 * filled >= (int64_t)lanes * lanes && symset_has(nest->element->symbols, read->variable) &&
            reads_well(nest, read->variable) && !repeats_reductions(nest->element, read->variable, written->variable))
            return axis;
    }
    return -1;
}

/* An axis is cut into parts of at least `length` positions. The last takes what remains. */
static Sym count_parts(const Axis *axis, int64_t length) {
    Sym has_any = sym_lt(sym_const(axis->extent->pool, 0), axis->extent);
    return sym_max(sym_over(axis->extent, length), has_any);
}

/* Opens a loop over part `number` of an axis, in `count` pieces of `length`, and returns a piece's number. */
static Sym for_each_piece(Function *function, const Axis *axis, Sym number, int64_t count, int64_t length) {
    Sym all = sym_ceil_div(axis->extent, sym_const(function->pool, length));
    Sym piece = sym_variable("piece", all), first = sym_times(number, count);
    Sym is_last = sym_le(count_parts(axis, count * length), sym_plus(number, 1));
    Sym end = loop_bind(function, "end", sym_select(is_last, all, sym_plus(first, count)));
    loop_bind_symbol(function, piece, expr_index(loop_range(function, "i", first, end)));
    return piece;
}

/* For a cheap element, a square that would overhang moves back instead, within its task's part. */
static Sym place_square(const Nest *nest, const Axis *axis, Sym first) {
    Sym lanes = sym_const(first->pool, nest->lanes);
    if (expr_cost(nest->element, NULL) > MAX_UNROLLED_COST || sym_is(sym_mod(axis->extent, lanes), 0))
        return first;
    return loop_bind(nest->function, "first",
                     sym_min(first, sym_max(sym_sub(axis->extent, lanes), sym_const(first->pool, 0))));
}

/* Where a square starts, and how much of it exists. */
typedef struct Square {
    Sym first_read, first_written;
    Sym read_count, written_count;
} Square;

static Sym for_each_row(Function *function, Sym count, bool is_unrolled) {
    return is_unrolled && sym_is_const(count) ? loop_unroll(function, "row", count->value)
                                              : loop_for(function, "row", count);
}

static void copy_square(const Nest *nest, const Scope *outer, const Axis *read, Square square) {
    Sym row = for_each_row(nest->function, square.read_count, false);
    Sym column = for_each_row(nest->function, square.written_count, true);
    Scope *scope = scope_nest(outer);
    scope_bind(scope, read->variable, sym_add(square.first_read, row));
    scope_bind(scope, nest->axes[nest->axis_count - 1].variable, sym_add(square.first_written, column));
    lower_store(scope, nest->destination, nest->offset, nest->element);
    loop_end(nest->function);
    loop_end(nest->function);
}

static void emit_square(const Nest *nest, const Scope *outer, const Axis *read, Square square) {
    if (is_wide(nest)) {
        copy_square(nest, outer, read, square);
        return;
    }
    Function *function = nest->function;
    const Axis *written = &nest->axes[nest->axis_count - 1];
    int lanes = nest->lanes;
    const Buffer *vectors =
        loop_local(function, nest->element->dtype == DTYPE_I32 ? DTYPE_I32 : DTYPE_F32, (int64_t)lanes * lanes);

    Sym row = for_each_row(function, square.written_count, expr_cost(nest->element, NULL) <= MAX_UNROLLED_COST);
    Scope *scope = scope_nest(outer);
    scope_bind(scope, written->variable, sym_add(square.first_written, row));
    scope_bind_lanes(scope, read->variable, square.first_read, square.read_count);
    loop_store(function, vectors, sym_times(row, lanes), expr_splat(lower(scope, nest->element), lanes), NULL);
    loop_end(function);

    loop_transpose(function, vectors);

    row = for_each_row(function, square.read_count, true);
    scope = scope_nest(outer);
    scope_bind(scope, written->variable, square.first_written);
    scope_bind(scope, read->variable, sym_add(square.first_read, row));
    loop_store(function, nest->destination, scope_resolve(scope, nest->offset),
               expr_load_vector(vectors, sym_times(row, lanes), lanes, NULL), square.written_count);
    loop_end(function);
}

/* Where most squares are whole, those have code of their own, with no masks. */
static void emit_whole_or_part(const Nest *nest, const Scope *scope, const Axis *read, Square square) {
    Sym lanes = sym_const(nest->function->pool, nest->lanes);
    square.read_count = lanes_below(square.first_read, read->extent, nest->lanes);
    square.written_count = lanes_below(square.first_written, nest->axes[nest->axis_count - 1].extent, nest->lanes);
    Sym is_whole = sym_and(sym_le(sym_add(square.first_read, lanes), read->extent),
                           sym_le(sym_add(square.first_written, lanes), nest->axes[nest->axis_count - 1].extent));
    loop_if(nest->function, expr_condition(is_whole));
    emit_square(nest, scope, read, (Square){square.first_read, square.first_written, lanes, lanes});
    loop_else(nest->function);
    emit_square(nest, scope, read, square);
    loop_end(nest->function);
}

Sym schedule_transposing(Kernel *kernel, Nest *nest, const char *purpose) {
    int lanes = kernel->target->lanes, read = find_read_axis(nest, lanes), written = nest->axis_count - 1;
    if (read < 0)
        return sym_const(kernel->pool, 0);
    /* A last axis of dynamic size may be a few channels, which would fill little of a square. */
    Sym extent = nest->axes[read].extent, suits = sym_const(kernel->pool, 1);
    if (extent->kind == SYM_SYMBOL)
        suits = sym_le(sym_const(kernel->pool, lanes / 2), extent);
    /* A task reads long runs of a few rows, and fills a whole cache line of each row that it writes. */
    int line_squares = LINE_FLOATS / lanes, read_squares = TASK_SQUARES / line_squares;
    int64_t lines = int_max(read_squares / int_ceil_div(sym_typical(nest->axes[read].extent), lanes), 1);
    Shape tasks = {.rank = nest->axis_count};
    for (int axis = 0; axis < nest->axis_count; axis++) {
        int64_t part = axis == written ? lines * LINE_FLOATS : axis == read ? read_squares * lanes : 1;
        tasks.dims[axis] = part > 1 ? count_parts(&nest->axes[axis], part) : nest->axes[axis].extent;
    }
    const char *algorithm = arena_format(kernel->pool->arena, "%s, transposing", purpose);
    Function *function = nest->function =
        kernel_add_stage(kernel, sym_mul(shape_count(kernel->pool, &tasks), suits), NULL, algorithm);
    nest->lanes = lanes;
    Scope *scope = nest_scope(nest, lanes);
    Index task = index_unflatten(function->task, &tasks);
    for (int axis = 0; axis < nest->axis_count; axis++) {
        task.at[axis] = loop_bind(function, "i", task.at[axis]);
        if (axis != read && axis != written)
            scope_bind(scope, nest->axes[axis].variable, task.at[axis]);
    }
    Square square = {0};
    Sym line = for_each_piece(function, &nest->axes[written], task.at[written], lines, LINE_FLOATS);
    Sym piece = for_each_piece(function, &nest->axes[read], task.at[read], read_squares, lanes);
    square.first_read = place_square(nest, &nest->axes[read], sym_times(piece, lanes));
    Sym squares = sym_ceil_div(nest->axes[written].extent, sym_const(kernel->pool, lanes)),
        first = sym_times(line, line_squares);
    piece = sym_variable("piece", squares);
    loop_bind_symbol(function, piece,
                     expr_index(loop_range(function, "i", first, sym_min(sym_plus(first, line_squares), squares))));
    square.first_written = place_square(nest, &nest->axes[written], sym_times(piece, lanes));
    emit_whole_or_part(nest, scope, &nest->axes[read], square);
    loop_end(function);
    loop_end(function);
    loop_end(function);
    return suits;
}
