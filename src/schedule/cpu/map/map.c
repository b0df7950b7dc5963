/* A parallel, vectorised loop nest over the elements of a tensor. */
#include "schedule/cpu/map/map.h"

#include "base/integer.h"
#include "loop/analysis.h"
#include "loop/scalar.h"
#include "schedule/cpu/map/nest.h"

/* The instructions in a task. It then runs for a few microseconds, and takes tens of nanoseconds to claim. */
enum { TASK_COST = 16384 };
enum { MIN_COPIED_BYTES = 64 }; /* in a row that is worth a call of memcpy */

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
    bool gains =
        inner->extent->high > 1 && expr_gains_from_vectors(expr_before_widening(nest->element), inner->variable);
    ExprList nodes = expr_nodes(nest->element);
    for (int i = 0; i < nodes.count && gains; i++) {
        Expr node = nodes.at[i];
        if (node->op == EXPR_REDUCE && symset_has(node->symbols, inner->variable))
            gains = expr_gains_from_vectors(node->args[0], inner->variable) ||
                    !expr_gains_from_vectors(node->args[0], node->sym);
    }
    nest->lanes = gains ? width : 1;
}

/* How many positions of each axis a task takes; NULL for all. The sizes of the run decide. */
static void choose_chunks(const Nest *nest, int width, Sym *chunks) {
    int axis = nest->axis_count - 1;
    const Axis *inner = &nest->axes[axis];
    Pool *pool = inner->extent->pool;
    Sym enough = sym_const(pool, TASK_COST), one = sym_const(pool, 1);
    int64_t each = expr_cost(nest->element, inner->variable) + 2;
    int64_t hoisted = (expr_cost(nest->element, NULL) + 2 - each) / width;
    /* Cutting a row would repeat the reductions that are hoisted out of it. */
    chunks[axis] = hoisted ? NULL : sym_const(pool, int_ceil_div(TASK_COST, each) * nest->lanes);
    Sym steps = sym_min(sym_ceil_div(inner->extent, sym_const(pool, nest->lanes)), enough);
    Sym cost = sym_plus(sym_times(steps, each), hoisted);
    while (axis--) {
        cost = sym_max(sym_min(cost, enough), one);
        chunks[axis] = sym_plus(sym_div(sym_plus(enough, -1), cost), 1);
        cost = sym_mul(cost, sym_min(nest->axes[axis].extent, enough));
    }
    for (axis = 0; axis < nest->axis_count; axis++)
        if (chunks[axis] && sym_is(sym_le(nest->axes[axis].extent, chunks[axis]), 1))
            chunks[axis] = NULL;
}

static void hoist_before(const Nest *nest, Scope *scope, int axis) {
    SymSet pending = {0};
    for (int i = axis; i < nest->axis_count; i++)
        pending = symset_union(nest->function->pool->arena, pending, nest->axes[i].variable->symbols);
    lower_invariants(scope, nest->element, pending);
}

/* Whether the row is a plain copy of a type that vectors would convert, or have no form for. */
static bool is_copy(const Nest *nest, Expr element) {
    const Axis *inner = &nest->axes[nest->axis_count - 1];
    DType dtype = nest->destination->dtype;
    if (element->op != EXPR_LOAD || element->buffer->dtype != dtype || dtype_is_packed(dtype) ||
        dtype_bits(dtype) == 32 || dtype == DTYPE_BOOL ||
        dtype_bytes(dtype, sym_typical(inner->extent)) < MIN_COPIED_BYTES)
        return false;
    Sym from = sym_stride(element->sym, inner->variable), to = sym_stride(nest->offset, inner->variable);
    return from && sym_is(from, 1) && from == to;
}

/* A pass that is bound by arithmetic fetches the memory of those that would be bound by waiting for it. */
static void prefetch_ahead(const Nest *nest, const Scope *scope, Expr element) {
    const Axis *row = &nest->axes[nest->axis_count - 1];
    loop_prefetch(nest->function, nest->ahead->destination, scope_resolve(scope, nest->ahead->offset));
    ExprList nodes = expr_nodes(element);
    for (int i = 0; i < nodes.count; i++) {
        Expr load = nodes.at[i];
        if (load->op == EXPR_LOAD && load->sym == nest->ahead->offset && !dtype_is_packed(load->buffer->dtype))
            loop_prefetch(nest->function, load->buffer, sym_add(scope_resolve(scope, load->sym), row->extent));
    }
}

static void emit_row(const void *user, Scope *outer, Expr element) {
    const Nest *nest = user;
    Function *function = nest->function;
    int axis = nest->axis_count - 1;
    Sym variable = nest->axes[axis].variable, begin = nest->begins[axis], count = nest->counts[axis];
    if (is_copy(nest, element)) {
        Scope *scope = scope_nest(outer);
        scope_bind(scope, variable, begin);
        loop_copy(function, expr_load(nest->destination, scope_resolve(scope, nest->offset)),
                  expr_load(element->buffer, scope_resolve(scope, element->sym)), count);
        return;
    }
    lower_row_invariants(outer, element, variable);
    Sym steps = sym_over(count, nest->lanes);
    if (!sym_is(steps, 0)) {
        Sym first = sym_add(begin, sym_times(loop_for(function, "i", steps), nest->lanes));
        Scope *scope = scope_nest(outer);
        if (nest->ahead) {
            scope_bind(scope, variable, first);
            prefetch_ahead(nest, scope, element);
            scope = scope_nest(outer);
        }
        if (nest->lanes > 1)
            scope_bind_lanes(scope, variable, first, NULL);
        else
            scope_bind(scope, variable, first);
        lower_store(scope, nest->destination, nest->offset, element);
        loop_end(function);
    }
    Sym rest = sym_mod(count, sym_const(function->pool, nest->lanes));
    if (!sym_is(rest, 0)) {
        Scope *scope = scope_nest(outer);
        scope_bind_lanes(scope, variable, sym_add(begin, sym_times(steps, nest->lanes)), rest);
        lower_store(scope, nest->destination, nest->offset, element);
    }
}

/* A softmax sums its costly exponentials, and then needs each again. Such a term is computed once, into scratch, and
 * the element that this returns reads it from there. */
static Expr hold_repeated_term(const Nest *nest, Scope *scope) {
    const Axis *inner = &nest->axes[nest->axis_count - 1];
    ExprList nodes = nest->element->reduces && nest->lanes > 1 ? expr_nodes(nest->element) : (ExprList){0};
    for (int i = 0; i < nodes.count && nest->counts[nest->axis_count - 1] == inner->variable->extent; i++) {
        Expr sum = nodes.at[i];
        if (sum->op != EXPR_REDUCE || sum->args[0]->op != EXPR_EXP || sum->dtype != DTYPE_F32 ||
            sum->sym->extent != inner->extent || symset_has(sum->symbols, inner->variable))
            continue;
        Expr again = expr_with_variable(sum->args[0], sum->sym, inner->variable);
        if (!again || !expr_is_unconditional_part(nest->element, again))
            continue;
        Nest pass = *nest;
        pass.destination = function_scratch(nest->function, inner->extent);
        pass.offset = inner->variable;
        pass.ahead = nest;
        emit_row(&pass, scope, again);
        Expr held_sum = expr_reduce(sum->combine, sum->sym, expr_load(pass.destination, sum->sym));
        return expr_replace(expr_replace(nest->element, sum, held_sum), again,
                            expr_load(pass.destination, pass.offset));
    }
    return nest->element;
}

static void emit_axis(const Nest *nest, Scope *outer, int axis) {
    if (axis == nest->axis_count - 1) {
        Expr element = hold_repeated_term(nest, outer);
        lower_invariants(outer, element, nest->axes[axis].variable->symbols);
        lower_outward(outer, element, nest->axes[axis].variable, emit_row, nest);
        return;
    }
    if (!sym_is(nest->counts[axis], 1))
        hoist_before(nest, outer, axis);
    Sym position = sym_add(nest->begins[axis], loop_for(nest->function, "i", nest->counts[axis]));
    Scope *scope = scope_nest(outer);
    scope_bind(scope, nest->axes[axis].variable, position);
    emit_axis(nest, scope, axis + 1);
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
                 .lanes = lanes,
                 .begins = {sym_const(function->pool, 0)},
                 .counts = {row->variable->extent}};
    emit_axis(&nest, scope, 0);
}

static void take_part(Nest *nest, int axis, Sym chunk, Sym number) {
    Sym extent = nest->axes[axis].extent;
    nest->begins[axis] = chunk ? sym_mul(loop_bind(nest->function, "chunk", number), chunk) : number;
    if (!chunk || sym_is(chunk, 1)) {
        nest->counts[axis] = chunk ? chunk : extent;
        return;
    }
    /* Counting in vectors shows that a whole number of them needs no tail. */
    bool is_whole = axis == nest->axis_count - 1 && sym_is(sym_mod(extent, sym_const(extent->pool, nest->lanes)), 0);
    int unit = is_whole ? nest->lanes : 1;
    Sym units = sym_min(sym_over(sym_sub(extent, nest->begins[axis]), unit), sym_over(chunk, unit));
    nest->counts[axis] =
        sym_times(loop_bind(nest->function, "count", sym_max(units, sym_const(extent->pool, 0))), unit);
}

void schedule_map(Kernel *kernel, const Tabulation *table, const Buffer *destination, Sym offset, const char *purpose) {
    Pool *pool = kernel->pool;
    Sym elements = shape_count(pool, &table->shape);
    if (sym_is(elements, 0))
        return;
    Nest nest = {.element = table->element, .destination = destination, .offset = offset};
    choose_axes(&nest, table);
    Sym is_left =
        kernel->target->lanes > 1 ? sym_not(schedule_transposing(kernel, &nest, purpose)) : sym_const(pool, 1);
    if (sym_is(is_left, 0))
        return;
    choose_lanes(&nest, kernel->target->lanes);
    Sym chunks[MAX_RANK];
    choose_chunks(&nest, kernel->target->lanes, chunks);
    Shape tasks = {.rank = nest.axis_count};
    for (int axis = 0; axis < nest.axis_count; axis++)
        tasks.dims[axis] = chunks[axis] ? sym_ceil_div(nest.axes[axis].extent, chunks[axis]) : sym_const(pool, 1);
    /* An empty tensor gets no task, since hoisted loads would be out of range. */
    Sym count = sym_mul(shape_count(pool, &tasks), sym_and(sym_lt(sym_const(pool, 0), elements), is_left));
    Function *function = nest.function = kernel_add_stage(kernel, count, NULL, purpose);

    int64_t cost = expr_cost(nest.element, nest.axes[nest.axis_count - 1].variable);
    if (sym_is_const(elements))
        kernel->stages.at[kernel->stages.count - 1].reach = tn_size(elements->value, int_max(cost, 1));

    Index task = index_unflatten(function->task, &tasks);
    for (int axis = 0; axis < nest.axis_count; axis++)
        take_part(&nest, axis, chunks[axis], chunks[axis] ? task.at[axis] : sym_const(pool, 0));
    emit_axis(&nest, nest_scope(&nest, kernel->target->lanes), 0);
}

const Buffer *schedule_temporary(Kernel *kernel, const Tabulation *table, const char *purpose) {
    const Buffer *temporary = kernel_temporary(kernel, table->dtype, &table->shape);
    schedule_map(kernel, table, temporary, index_flatten(kernel->pool, &table->index, &table->shape), purpose);
    return temporary;
}
