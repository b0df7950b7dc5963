/* A parallel, vectorised loop nest over the elements of a tensor. */
#include "schedule/cpu/map.h"

#include "base/integer.h"
#include "loop/analysis.h"
#include "loop/scalar.h"
#include "schedule/cpu/nest.h"

/* The instructions in a task. It then runs for a few microseconds, and takes tens of nanoseconds to claim. */
enum { TASK_COST = 16384 };

static void choose_axes(Nest *nest, const Tabulation *table) {
    Pool *pool = nest->offset->pool;
    Expr store = expr_load(nest->destination, nest->offset);
    for (int i = 0; i < table->shape.rank; i++) {
        Axis axis = {table->index.at[i], table->shape.dims[i]};
        if (sym_is_const(axis.variable))
            continue;
        const Axis *outer = nest->axis_count ? &nest->axes[nest->axis_count - 1] : NULL;
        if (outer && expr_merges_loops(store, outer->variable, axis.variable) &&
            expr_merges_loops(nest->element, outer->variable, axis.variable)) {
            LIST_PUSH(pool->arena, nest->merged, outer->variable);
            axis.extent = sym_mul(axis.extent, outer->extent);
            nest->axis_count--;
        }
        nest->axes[nest->axis_count++] = axis;
    }
    if (!nest->axis_count)
        nest->axes[nest->axis_count++] = (Axis){sym_variable("i", sym_const(pool, 1)), sym_const(pool, 1)};
}

/* A reduction along its own axis vectorises better than one across a strided or very short innermost axis. */
static void choose_lanes(Nest *nest, int width) {
    const Axis *inner = &nest->axes[nest->axis_count - 1];
    bool gains = inner->extent->high > 1 && expr_gains_from_vectors(nest->element, inner->variable);
    ExprList nodes = expr_nodes(nest->element);
    for (int i = 0; i < nodes.count && gains; i++) {
        Expr node = nodes.at[i];
        if (node->op == EXPR_REDUCE && symset_has(node->symbols, inner->variable))
            gains = expr_gains_from_vectors(node->args[0], inner->variable) ||
                    !expr_gains_from_vectors(node->args[0], node->sym);
    }
    nest->lanes = gains ? width : 1;
}

static void choose_tasks(Nest *nest, int width) {
    const Axis *inner = &nest->axes[nest->axis_count - 1];
    int64_t cost = expr_cost(nest->element, inner->variable) + 2;
    int64_t hoisted = (expr_cost(nest->element, NULL) + 2 - cost) / width;
    int64_t steps = int_ceil_div(sym_typical(inner->extent), nest->lanes);
    nest->split = nest->axis_count - 1;
    nest->chunk = int_ceil_div(TASK_COST, cost) * nest->lanes;
    if (!hoisted && steps > TASK_COST / cost)
        return;
    /* Cutting a row would repeat the reductions that are hoisted out of it. */
    nest->chunk = hoisted ? int_round_up(int_min(inner->extent->high, SYM_MAX_SIZE), nest->lanes) : nest->chunk;
    cost = int_min(steps, TASK_COST) * cost + hoisted;
    while (nest->split > 0) {
        int64_t extent = sym_typical(nest->axes[--nest->split].extent);
        nest->chunk = int_ceil_div(TASK_COST, cost);
        if (extent >= nest->chunk)
            return;
        cost *= extent;
    }
}

static void hoist_before(const Nest *nest, Scope *scope, int axis) {
    SymSet pending = {0};
    for (int i = axis; i < nest->axis_count; i++)
        pending = symset_union(nest->function->pool->arena, pending, nest->axes[i].variable->symbols);
    lower_invariants(scope, nest->element, pending);
}

static void emit_innermost(const Nest *nest, const Scope *outer, Sym begin, Sym count) {
    Function *function = nest->function;
    Sym variable = nest->axes[nest->axis_count - 1].variable;
    Sym steps = sym_over(count, nest->lanes);
    if (!sym_is(steps, 0)) {
        Sym first = sym_add(begin, sym_times(loop_for(function, "i", steps), nest->lanes));
        Scope *scope = scope_nest(outer);
        if (nest->lanes > 1)
            scope_bind_lanes(scope, variable, first, NULL);
        else
            scope_bind(scope, variable, first);
        lower_store(scope, nest->destination, nest->offset, nest->element);
        loop_end(function);
    }
    Sym rest = sym_mod(count, sym_const(function->pool, nest->lanes));
    if (!sym_is(rest, 0)) {
        Scope *scope = scope_nest(outer);
        scope_bind_lanes(scope, variable, sym_add(begin, sym_times(steps, nest->lanes)), rest);
        lower_store(scope, nest->destination, nest->offset, nest->element);
    }
}

static void emit_axis(const Nest *nest, Scope *outer, int axis, Sym begin, Sym count) {
    hoist_before(nest, outer, axis);
    if (axis == nest->axis_count - 1) {
        emit_innermost(nest, outer, begin, count);
        return;
    }
    Sym position = sym_add(begin, loop_for(nest->function, "i", count));
    Scope *scope = scope_nest(outer);
    scope_bind(scope, nest->axes[axis].variable, position);
    emit_axis(nest, scope, axis + 1, sym_const(begin->pool, 0), nest->axes[axis + 1].extent);
    loop_end(nest->function);
}

Scope *nest_scope(const Nest *nest, int lanes) {
    Scope *scope = scope_create(nest->function, lanes);
    for (int i = 0; i < nest->merged.count; i++)
        scope_bind(scope, nest->merged.at[i], sym_const(nest->function->pool, 0));
    return scope;
}

void map_row(Function *function, Scope *scope, const Row *row, int lanes) {
    Nest nest = {.function = function,
                 .element = row->element,
                 .destination = row->destination,
                 .offset = row->offset,
                 .axes = {{row->variable, row->variable->extent}},
                 .axis_count = 1,
                 .lanes = lanes};
    emit_axis(&nest, scope, 0, sym_const(function->pool, 0), row->variable->extent);
}

void schedule_map(Kernel *kernel, const Tabulation *table, const Buffer *destination, Sym offset, const char *purpose) {
    Pool *pool = kernel->pool;
    Sym elements = shape_count(pool, &table->shape);
    if (sym_is(elements, 0))
        return;
    Nest nest = {.element = table->element, .destination = destination, .offset = offset};
    choose_axes(&nest, table);
    if (schedule_transposing(kernel, &nest, purpose))
        return;
    choose_lanes(&nest, kernel->target->lanes);
    choose_tasks(&nest, kernel->target->lanes);

    Shape tasks = {.rank = nest.split + 1};
    for (int i = 0; i < nest.split; i++)
        tasks.dims[i] = nest.axes[i].extent;
    Sym extent = nest.axes[nest.split].extent, chunk = sym_const(pool, nest.chunk);
    tasks.dims[nest.split] = sym_ceil_div(extent, chunk);
    /* An empty tensor gets no task, since hoisted loads would be out of range. */
    Sym count = sym_mul(shape_count(pool, &tasks), sym_lt(sym_const(pool, 0), elements));
    Function *function = nest.function = kernel_add_stage(kernel, count, NULL, purpose);

    int64_t cost = expr_cost(nest.element, nest.axes[nest.axis_count - 1].variable);
    if (sym_is_const(elements))
        kernel->stages.at[kernel->stages.count - 1].reach = tn_size(elements->value, int_max(cost, 1));

    Scope *scope = nest_scope(&nest, kernel->target->lanes);
    Index task = index_unflatten(function->task, &tasks);
    for (int i = 0; i < nest.split; i++)
        scope_bind(scope, nest.axes[i].variable, loop_bind(function, "i", task.at[i]));
    Sym begin = sym_mul(loop_bind(function, "chunk", task.at[nest.split]), chunk);
    /* Counting in vectors shows that a whole number of them needs no tail. */
    int unit =
        nest.split == nest.axis_count - 1 && sym_is(sym_mod(extent, sym_const(pool, nest.lanes)), 0) ? nest.lanes : 1;
    Sym units = sym_min(sym_over(sym_sub(extent, begin), unit), sym_over(chunk, unit));
    emit_axis(&nest, scope, nest.split, begin, sym_times(units, unit));
}

const Buffer *schedule_temporary(Kernel *kernel, const Tabulation *table, const char *purpose) {
    const Buffer *temporary = kernel_temporary(kernel, table->dtype, &table->shape);
    schedule_map(kernel, table, temporary, index_flatten(kernel->pool, &table->index, &table->shape), purpose);
    return temporary;
}
