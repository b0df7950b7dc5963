/* The loop nest of ops that walk one axis in order. */
#include "schedule/cpu/map/sweep.h"

#include "base/integer.h"
#include "loop/analysis.h"

enum { TASK_ELEMENTS = 8192 };

Sweep sweep_open(Kernel *kernel, const Shape *shape, int axis, int rank, const char *algorithm) {
    Pool *pool = kernel->pool;
    Sym rows = shape_product(pool, shape, 0, axis), width = shape_product(pool, shape, axis + rank, shape->rank);
    int64_t work =
        sym_typical(shape_product(pool, shape, axis, axis + rank)) * int_min(sym_typical(width), SWEEP_COLUMNS);
    Sym chunk = sym_const(pool, int_ceil_div(TASK_ELEMENTS, work)), block = sym_const(pool, SWEEP_COLUMNS);
    Shape tasks = {2, {sym_ceil_div(rows, chunk), sym_ceil_div(width, block)}};
    Function *function = kernel_add_stage(kernel, shape_count(pool, &tasks), NULL, algorithm);
    Index task = index_unflatten(function->task, &tasks);

    bool in_vectors = (kernel->result->dtype == DTYPE_F32 || kernel->result->dtype == DTYPE_F64) && width->high > 1;
    Sweep sweep = {.function = function, .lanes = in_vectors ? kernel->target->lanes : 1, .width = width};
    sweep.first = sym_mul(loop_bind(function, "block", task.at[1]), block);
    sweep.count = loop_bind(function, "columns", sym_min(sym_sub(width, sweep.first), block));
    sweep.column = sym_is(width, 1) ? sym_const(pool, 0) : sym_variable("column", sweep.count);
    Sym begin = sym_mul(loop_bind(function, "chunk", task.at[0]), chunk);
    sweep.row = loop_range(function, "row", begin, sym_min(sym_add(begin, chunk), rows));
    sweep.scope = scope_create(function, kernel->target->lanes);
    return sweep;
}

Scope *sweep_open_columns(const Sweep *sweep) {
    Sym lanes = sym_const(sweep->row->pool, sweep->lanes);
    Sym first = sym_mul(loop_for(sweep->function, "i", sym_ceil_div(sweep->count, lanes)), lanes);
    Scope *scope = scope_nest(sweep->scope);
    if (sweep->lanes == 1)
        scope_bind(scope, sweep->column, first);
    else
        scope_bind_lanes(scope, sweep->column, first,
                         sym_is(sym_mod(sweep->width, lanes), 0) ? NULL
                                                                 : lanes_below(first, sweep->count, sweep->lanes));
    return scope;
}

Index sweep_index(const Sweep *sweep, const Shape *shape, int axis, int rank, Sym step) {
    return index_around(shape, axis, rank, (Sym[]){sweep->row, step, sym_add(sweep->first, sweep->column)});
}
