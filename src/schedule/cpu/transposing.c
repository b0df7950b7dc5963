/* A map that reads along one axis and writes along another: it computes a square of vectors along the first, transposes
 * it in registers, and stores it along the second. */
#include "base/integer.h"
#include "loop/analysis.h"
#include "schedule/cpu/nest.h"

enum { TASK_WRITTEN_SQUARES = 16, TASK_READ_SQUARES = 4 };

/* The axis along which the element can be computed in whole vectors, if that fills a good part of a square; else -1. */
static int find_read_axis(const Nest *nest, int lanes) {
    const Axis *written = &nest->axes[nest->axis_count - 1];
    Sym stride = sym_stride(nest->offset, written->variable);
    if (!dtype_has_vectors(nest->destination->dtype) || nest->element->reduces || !stride || !sym_is(stride, 1) ||
        expr_is_all_vectors(nest->element, written->variable))
        return -1;
    for (int axis = nest->axis_count - 2; axis >= 0; axis--) {
        const Axis *read = &nest->axes[axis];
        int64_t filled = int_min(sym_typical(read->extent), lanes) * int_min(sym_typical(written->extent), lanes);
        if (4 * filled >= (int64_t)lanes * lanes && symset_has(nest->element->symbols, read->variable) &&
            expr_is_all_vectors(nest->element, read->variable))
            return axis;
    }
    return -1;
}

/* Opens a loop over the squares of part `number` of an axis, and returns the first position of one. */
static Sym for_each_square(Function *function, const Axis *axis, Sym number, int squares, int lanes) {
    Sym all = sym_ceil_div(axis->extent, sym_const(function->pool, lanes));
    Sym square = sym_variable("square", all), first = sym_times(number, squares);
    loop_bind_symbol(function, square,
                     expr_index(loop_range(function, "i", first, sym_min(sym_plus(first, squares), all))));
    return sym_times(square, lanes);
}

static void emit_square(const Nest *nest, const Scope *outer, const Axis *read, Sym first_read, Sym first_written) {
    Function *function = nest->function;
    const Axis *written = &nest->axes[nest->axis_count - 1];
    int lanes = nest->lanes;
    Sym read_count = lanes_below(first_read, read->extent, lanes);
    Sym written_count = lanes_below(first_written, written->extent, lanes);
    const Buffer *square =
        loop_local(function, nest->element->dtype == DTYPE_I32 ? DTYPE_I32 : DTYPE_F32, (int64_t)lanes * lanes);

    Sym row = loop_for(function, "row", written_count);
    Scope *scope = scope_nest(outer);
    scope_bind(scope, written->variable, sym_add(first_written, row));
    scope_bind_lanes(scope, read->variable, first_read, read_count);
    loop_store(function, square, sym_times(row, lanes), expr_splat(lower(scope, nest->element), lanes), NULL);
    loop_end(function);

    loop_transpose(function, square);

    row = loop_for(function, "row", read_count);
    scope = scope_nest(outer);
    scope_bind(scope, written->variable, first_written);
    scope_bind(scope, read->variable, sym_add(first_read, row));
    loop_store(function, nest->destination, scope_resolve(scope, nest->offset),
               expr_load_vector(square, sym_times(row, lanes), lanes, NULL), written_count);
    loop_end(function);
}

bool schedule_transposing(Kernel *kernel, Nest *nest, const char *purpose) {
    int lanes = kernel->target->lanes, read = find_read_axis(nest, lanes), written = nest->axis_count - 1;
    if (read < 0)
        return false;
    Shape tasks = {.rank = nest->axis_count};
    for (int axis = 0; axis < nest->axis_count; axis++) {
        int part = axis == written ? TASK_WRITTEN_SQUARES * lanes : axis == read ? TASK_READ_SQUARES * lanes : 1;
        tasks.dims[axis] = sym_ceil_div(nest->axes[axis].extent, sym_const(kernel->pool, part));
    }
    const char *algorithm = arena_format(kernel->pool->arena, "%s, transposing", purpose);
    Function *function = nest->function = kernel_add_stage(kernel, shape_count(kernel->pool, &tasks), NULL, algorithm);
    nest->lanes = lanes;
    Scope *scope = nest_scope(nest, lanes);
    Index task = index_unflatten(function->task, &tasks);
    for (int axis = 0; axis < nest->axis_count; axis++) {
        task.at[axis] = loop_bind(function, "i", task.at[axis]);
        if (axis != read && axis != written)
            scope_bind(scope, nest->axes[axis].variable, task.at[axis]);
    }
    Sym first_written = for_each_square(function, &nest->axes[written], task.at[written], TASK_WRITTEN_SQUARES, lanes);
    Sym first_read = for_each_square(function, &nest->axes[read], task.at[read], TASK_READ_SQUARES, lanes);
    emit_square(nest, scope, &nest->axes[read], first_read, first_written);
    loop_end(function);
    loop_end(function);
    return true;
}
