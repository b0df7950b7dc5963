/* A scatter: a parallel copy, and then the updates in order, so that repeated indices give one result on any number of
 * threads. */
#include "base/integer.h"
#include "ops/ops.h"
#include "schedule/cpu/map.h"
#include "schedule/cpu/schedule.h"
#include "schedule/cpu/sweep.h"

static void copy_input(Kernel *kernel, const Value *input) {
    Tabulation table = {input->dtype, input->shape, index_variables(&input->shape), NULL};
    table.element = kernel_read(kernel, input, &table.index);
    schedule_map(kernel, &table, kernel->output, index_flatten(kernel->pool, &table.index, &table.shape),
                 "scatter: copy");
}

/* Opens a branch that is taken if index number `step` is in range, and returns the place that it names. */
static Sym open_place(Kernel *kernel, const Sweep *sweep, const Value *indices, Sym step, Sym size) {
    Function *function = sweep->function;
    Index index = index_unflatten(step, &indices->shape);
    Expr zero = expr_number(kernel->pool, DTYPE_I64, 0), end = expr_index(size);
    Expr given = expr_cast(kernel_read(kernel, indices, &index), DTYPE_I64);
    Expr wrapped = expr_select(expr_binary(EXPR_LT, given, zero), expr_add(given, end), given);
    Scope *scope = scope_nest(sweep->scope);
    loop_if(function, lower(scope, expr_binary(EXPR_AND, expr_binary(EXPR_LE, zero, wrapped),
                                               expr_binary(EXPR_LT, wrapped, end))));
    Sym place = sym_symbol(kernel->pool, "place", 0, int_max(size->high, 2) - 1);
    loop_bind_symbol(function, place, lower(scope, wrapped));
    return place;
}

void schedule_scatter(Kernel *kernel) {
    const Node *node = kernel->result->node;
    const ScatterAttributes *scatter = node->attributes;
    const Value *input = node->operands[0], *indices = node->operands[1], *updates = node->operands[2];
    int axis = (int)scatter->axis;
    copy_input(kernel, input);
    if (sym_is(shape_count(kernel->pool, &updates->shape), 0))
        return;
    Sweep sweep = sweep_open(kernel, &updates->shape, axis, indices->shape.rank, "scatter: update");
    Function *function = sweep.function;
    Sym step = loop_for(function, "step", shape_count(kernel->pool, &indices->shape));
    Sym place = open_place(kernel, &sweep, indices, step, input->shape.dims[axis]);

    Index from = sweep_index(&sweep, &updates->shape, axis, indices->shape.rank, step);
    Sym to = sweep_index(&sweep, &input->shape, axis, 1, place).flat;
    Expr value = kernel_read(kernel, updates, &from);
    if (scatter->kind != SCATTER_REPLACE)
        value = expr_binary(scatter_combiner(scatter->kind, input->dtype), expr_load(kernel->output, to), value);
    lower_store(sweep_open_columns(&sweep), kernel->output, to, value);
    loop_end(function);

    loop_else(function);
    Failure failure = {node->location, "index-out-of-range", "an index is outside the tensor that it updates"};
    loop_fail(function, arena_copy(kernel->pool->arena, &failure, sizeof failure));
    loop_end(function);
    loop_end(function);
    loop_end(function);
}
