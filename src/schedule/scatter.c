/* The parts of a scatter that are the same on every processor. */
#include "schedule/scatter.h"

#include "base/integer.h"
#include "ops/ops.h"

bool scatter_copy(Kernel *kernel, const Schedules *schedules) {
    const Node *node = kernel->result->node;
    Tabulation table = kernel_tabulate(kernel, node->operands[0]);
    schedules->map(kernel, &table, kernel->output, index_flatten(kernel->pool, &table.index, &table.shape),
                   "scatter: copy");
    return !sym_is(shape_count(kernel->pool, &node->operands[2]->shape), 0);
}

const Buffer *scatter_clear_rests(Kernel *kernel, const Schedules *schedules) {
    const Node *node = kernel->result->node;
    DType dtype = kernel->output->dtype;
    bool is_long = dtype == DTYPE_F32 && shape_count(kernel->pool, &node->operands[1]->shape)->high > MAX_PLAIN_TERMS;
    if (((const ScatterAttributes *)node->attributes)->kind != SCATTER_SUM || !(is_long || dtype_is_half(dtype)))
        return NULL;
    const Shape *shape = &kernel->result->shape;
    Tabulation zeros = {DTYPE_F32, *shape, index_variables(shape), expr_number(kernel->pool, DTYPE_F32, 0)};
    const Buffer *rests = kernel_temporary(kernel, DTYPE_F32, shape);
    schedules->map(kernel, &zeros, rests, index_flatten(kernel->pool, &zeros.index, shape), "scatter: clear");
    return rests;
}

ScatterPlace scatter_place(Kernel *kernel, Sym step) {
    const Node *node = kernel->result->node;
    const Value *indices = node->operands[1];
    Sym size = node->operands[0]->shape.dims[((const ScatterAttributes *)node->attributes)->axis];
    Index index = index_unflatten(step, &indices->shape);
    Expr zero = expr_number(kernel->pool, DTYPE_I64, 0), end = expr_index(size);
    Expr given = expr_cast(kernel_read(kernel, indices, &index), DTYPE_I64);
    Expr wrapped = expr_select(expr_binary(EXPR_LT, given, zero), expr_add(given, end), given);
    return (ScatterPlace){
        wrapped, expr_binary(EXPR_AND, expr_binary(EXPR_LE, zero, wrapped), expr_binary(EXPR_LT, wrapped, end)), size};
}

Sym scatter_open_place(Kernel *kernel, Function *function, const Scope *outer, Sym step) {
    ScatterPlace named = scatter_place(kernel, step);
    Scope *scope = scope_nest(outer);
    loop_if(function, lower(scope, named.is_inside));
    Sym place = sym_symbol(kernel->pool, "place", 0, int_max(named.size->high, 2) - 1);
    loop_bind_symbol(function, place, lower(scope, named.position));
    return place;
}

void scatter_update(Kernel *kernel, Scope *scope, const Buffer *rests, const Index *from, Sym to) {
    const Node *node = kernel->result->node;
    ScatterKind kind = ((const ScatterAttributes *)node->attributes)->kind;
    Expr update = kernel_read(kernel, node->operands[2], from), old = expr_load(kernel->output, to);
    if (rests) {
        Sum sum = sum_add(old, expr_add(expr_load(rests, to), update), kernel->output->dtype);
        lower(scope, sum.total); /* so that all is loaded before anything is stored */
        lower_store(scope, rests, to, sum.rest);
        update = sum.total;
    } else if (kind != SCATTER_REPLACE) {
        update = expr_binary(scatter_combiner(kind, kernel->result->dtype), old, update);
    }
    lower_store(scope, kernel->output, to, update);
}

void scatter_close_place(Kernel *kernel, Function *function) {
    Failure failure = {kernel->result->node->location, "index-out-of-range",
                       "an index is outside the tensor that it updates"};
    loop_else(function);
    loop_fail(function, arena_copy(kernel->pool->arena, &failure, sizeof failure));
    loop_end(function);
}
