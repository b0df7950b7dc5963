/* The builder of loop IR functions. */
#include "loop/function.h"

enum { LINE_FLOATS = 16 };

static Statement *add(Function *function, Statement fields) {
    Statement *statement = arena_copy(function->pool->nodes, &fields, sizeof fields);
    Statements *block = function->current;
    *(block->last ? &block->last->next : &block->first) = statement;
    block->last = statement;
    return statement;
}

static void open_block(Function *function, Statement fields) {
    Statement *statement = add(function, fields);
    statement->body = statement->otherwise = (Statements){.owner = statement, .parent = function->current};
    function->current = &statement->body;
}

static const Buffer *new_buffer(Function *function, DType dtype, Space space) {
    return arena_copy(function->pool->arena, &(Buffer){.dtype = dtype, .space = space}, sizeof(Buffer));
}

static const Buffer *add_array(Function *function, DType dtype, Space space, int64_t count) {
    const Buffer *array = new_buffer(function, dtype, space);
    add(function, (Statement){.kind = STATEMENT_LOCAL, .buffer = array, .count = count});
    return array;
}

Function *function_create(Sym tasks) {
    Function *function = ARENA_NEW(tasks->pool->arena, Function);
    function->pool = tasks->pool;
    function->task = sym_variable("task", tasks);
    function->current = &function->body;
    function->scratch.dtype = DTYPE_F32;
    function->scratch_count = sym_const(tasks->pool, 0);
    return function;
}

const Buffer *function_scratch(Function *function, Sym count) {
    Sym offset = function->scratch_count, line = sym_const(function->pool, LINE_FLOATS);
    function->scratch_count = sym_add(offset, sym_mul(sym_ceil_div(count, line), line));
    return loop_view(function, &function->scratch, offset);
}

Sym loop_for(Function *function, const char *name, Sym extent) {
    Sym variable = sym_variable(name, extent);
    open_block(function, (Statement){.kind = STATEMENT_FOR, .symbol = variable});
    return sym_is(extent, 1) ? sym_const(function->pool, 0) : variable;
}

Sym loop_range(Function *function, const char *name, Sym begin, Sym end) {
    return sym_add(begin, loop_for(function, name, sym_sub(end, begin)));
}

void loop_if(Function *function, Expr condition) {
    open_block(function, (Statement){.kind = STATEMENT_IF, .value = condition});
}

void loop_else(Function *function) {
    function->current = &function->current->owner->otherwise;
}

void loop_end(Function *function) {
    function->current = function->current->parent;
}

void loop_break_if(Function *function, Expr condition) {
    const Statements *block = function->current;
    while (block->owner->kind != STATEMENT_FOR)
        block = block->parent;
    /* A loop that runs once is printed as its body alone. */
    if (sym_is(block->owner->symbol->extent, 1))
        return;
    loop_if(function, condition);
    add(function, (Statement){.kind = STATEMENT_BREAK});
    loop_end(function);
}

void loop_bind_symbol(Function *function, Sym symbol, Expr value) {
    add(function, (Statement){.kind = STATEMENT_BIND, .symbol = symbol, .value = value});
}

Sym loop_bind(Function *function, const char *name, Sym value) {
    if (value->low == value->high)
        return sym_const(function->pool, value->low);
    if (value->kind == SYM_SYMBOL)
        return value;
    Sym symbol = sym_symbol(function->pool, name, value->low, value->high);
    loop_bind_symbol(function, symbol, expr_index(value));
    return symbol;
}

Expr loop_define(Function *function, Expr value) {
    Expr variable = expr_variable(function->pool, value->dtype, value->lanes);
    add(function, (Statement){.kind = STATEMENT_DEFINE, .target = variable, .value = value});
    return variable;
}

void loop_assign(Function *function, Expr target, Expr value) {
    add(function, (Statement){.kind = STATEMENT_ASSIGN, .target = target, .value = expr_splat(value, target->lanes)});
}

void loop_store(Function *function, const Buffer *buffer, Sym offset, Expr value, Sym active) {
    Expr target = expr_load_vector(buffer, offset, value->lanes, active);
    add(function, (Statement){.kind = STATEMENT_STORE, .target = target, .value = value});
}

void loop_copy(Function *function, Expr to, Expr from, Sym count) {
    add(function, (Statement){.kind = STATEMENT_COPY, .symbol = count, .target = to, .value = from});
}

void loop_prefetch(Function *function, const Buffer *buffer, Sym offset) {
    add(function, (Statement){.kind = STATEMENT_PREFETCH, .target = expr_load(buffer, offset)});
}

const Buffer *loop_view(Function *function, const Buffer *buffer, Sym offset) {
    return loop_view_as(function, buffer, offset, buffer->dtype);
}

const Buffer *loop_view_as(Function *function, const Buffer *buffer, Sym offset, DType dtype) {
    const Buffer *view = new_buffer(function, dtype, buffer->space);
    add(function, (Statement){.kind = STATEMENT_VIEW, .buffer = view, .target = expr_load(buffer, offset)});
    return view;
}

const Buffer *loop_local(Function *function, DType dtype, int64_t count) {
    return add_array(function, dtype, SPACE_LOCAL, count);
}

void loop_transpose(Function *function, const Buffer *square) {
    add(function, (Statement){.kind = STATEMENT_TRANSPOSE, .buffer = square});
}

void loop_spill(Function *function) {
    add(function, (Statement){.kind = STATEMENT_SPILL});
}

void loop_fail(Function *function, const Failure *failure) {
    add(function, (Statement){.kind = STATEMENT_FAIL, .failure = failure});
}

void loop_unroll_over(Function *function, Sym variable) {
    if (sym_is_const(variable))
        variable = sym_variable("once", sym_const(function->pool, 1));
    open_block(function, (Statement){.kind = STATEMENT_FOR, .symbol = variable, .is_unrolled = true});
}

Sym loop_unroll(Function *function, const char *name, int64_t extent) {
    Sym variable = loop_for(function, name, sym_const(function->pool, extent));
    function->current->owner->is_unrolled = true;
    return variable;
}

const Buffer *loop_shared(Function *function, DType dtype, int64_t count) {
    return add_array(function, dtype, SPACE_SHARED, count);
}

void loop_barrier(Function *function) {
    add(function, (Statement){.kind = STATEMENT_BARRIER});
}

void loop_move(Function *function, Expr to, Expr from, int count) {
    add(function, (Statement){.kind = STATEMENT_MOVE, .target = to, .value = from, .count = count});
}

void loop_move_async(Function *function, Expr to, Expr from, int count) {
    add(function, (Statement){.kind = STATEMENT_ASYNC_MOVE, .target = to, .value = from, .count = count});
}

void loop_commit(Function *function) {
    add(function, (Statement){.kind = STATEMENT_COMMIT});
}

void loop_wait(Function *function, int pending) {
    add(function, (Statement){.kind = STATEMENT_WAIT, .count = pending});
}

void loop_load_matrices(Function *function, Expr to, Expr row, bool transposes) {
    add(function, (Statement){.kind = transposes ? STATEMENT_TRANSPOSED_MATRICES : STATEMENT_MATRICES,
                              .target = to,
                              .value = row});
}

void loop_mma(Function *function, DType format, Expr sums, Expr left, Expr right) {
    add(function, (Statement){.kind = STATEMENT_MMA, .format = format, .target = sums, .value = left, .other = right});
}
