/* A few rows by a run-time matrix:
 *
 *     in parallel, for each batch and block of columns:
 *         for each few steps of the depth, and each row:
 *             add those rows of the matrix, scaled, to the row's sums, which stay in the cache
 *
 * If the matrix lies the other way in memory, each result is a dot product of two vectors, which the map schedule does
 * well. */
#include "schedule/cpu/gemm/few_rows.h"

#include "loop/analysis.h"
#include "loop/sum.h"
#include "schedule/cpu/map/map.h"

enum {
    MAX_ROWS = 8,
    MAX_DOT_ROWS = 4, /* each reads the whole matrix again */
    MIN_DOT_DEPTH = 16,
    GROUP_STEPS = 8,
    RUN_STEPS = 4096, /* after which the sums move to compensated totals */
    MIN_COLUMNS = 64,
    MAX_COLUMNS = 4096,
    TASK_TERMS = 32768,
};

typedef struct FewRows {
    Function *function;
    const Scope *scope;
    const RowsPart *part;
    int lanes;
    Sym stride; /* between the rows of the sums */
    const Buffer *sums, *totals;
} FewRows;

static Sym for_each_vector(const FewRows *f) {
    Sym count = sym_ceil_div(f->part->columns, sym_const(f->function->pool, f->lanes));
    return sym_times(loop_for(f->function, "vector", count), f->lanes);
}

static Expr load_sums(const FewRows *f, const Buffer *sums, Sym offset) {
    return loop_define(f->function, expr_load_vector(sums, offset, f->lanes, NULL));
}

/* Consecutive steps of the depth, for one row. */
typedef struct Steps {
    Sym first, row;
    int count;
    Expr factors[GROUP_STEPS];
} Steps;

static void add_vector(const FewRows *f, const Steps *steps, Sym column, Sym active) {
    const RowsPart *part = f->part;
    Expr sum = NULL;
    for (int i = 0; i < steps->count; i++) {
        Scope *scope = scope_nest(f->scope);
        scope_bind(scope, part->step, sym_plus(steps->first, i));
        scope_bind_lanes(scope, part->finish->contraction->column, sym_add(part->first_column, column), active);
        Expr element = expr_splat(lower(scope, part->right), f->lanes), factor = steps->factors[i];
        sum = loop_define(f->function, sum ? expr_fma(factor, element, sum) : expr_mul(factor, element));
    }
    Sym offset = sym_add(sym_mul(steps->row, f->stride), column);
    loop_store(f->function, f->sums, offset, expr_add(load_sums(f, f->sums, offset), sum), NULL);
}

void few_rows_prefetch(const Scope *scope, Expr element, MatrixRows rows) {
    enum { LINE_BYTES = 64, AHEAD_BYTES = 4096, MAX_ROW_BYTES = 1024 };
    Sym stride = element->op == EXPR_LOAD && !sym_is_const(rows.column) ? sym_stride(element->sym, rows.column) : NULL;
    if (!stride || !sym_is(stride, 1) || !sym_is_const(rows.column->extent) || sym_is_const(rows.row))
        return;
    int64_t bytes = dtype_bytes(element->buffer->dtype, rows.column->extent->value);
    if (bytes > MAX_ROW_BYTES)
        return;
    Function *function = scope->function;
    Sym i = loop_for(function, "ahead", sym_const(function->pool, rows.count));
    for (int64_t byte = 0; byte < bytes; byte += LINE_BYTES) {
        Scope *line = scope_nest(scope);
        scope_bind(line, rows.row, sym_plus(sym_add(rows.first, i), AHEAD_BYTES / bytes));
        scope_bind(line, rows.column, sym_const(function->pool, byte * rows.column->extent->value / bytes));
        loop_prefetch(function, element->buffer, scope_resolve(line, element->sym));
    }
    loop_end(function);
}

static void add_steps(const FewRows *f, Sym first, int count) {
    const RowsPart *part = f->part;
    const Contraction *matmul = part->finish->contraction;
    if (part->prefetches)
        few_rows_prefetch(f->scope, part->right, (MatrixRows){part->step, matmul->column, first, count});
    Steps steps = {.first = first, .row = loop_for(f->function, "row", part->rows), .count = count};
    for (int i = 0; i < count; i++) {
        Scope *scope = scope_nest(f->scope);
        scope_bind(scope, matmul->row, sym_add(part->first_row, steps.row));
        scope_bind(scope, part->step, sym_plus(first, i));
        steps.factors[i] = loop_define(f->function, expr_splat(lower(scope, part->left), f->lanes));
    }
    Sym whole = sym_over(part->columns, f->lanes), done = sym_times(whole, f->lanes);
    add_vector(f, &steps, sym_times(loop_for(f->function, "vector", whole), f->lanes), NULL);
    loop_end(f->function);
    if (!sym_is(sym_mod(matmul->columns, sym_const(first->pool, f->lanes)), 0)) {
        loop_if(f->function, expr_condition(sym_lt(done, part->columns)));
        add_vector(f, &steps, done, lanes_below(done, part->columns, f->lanes));
        loop_end(f->function);
    }
    loop_end(f->function);
}

static void add_run(const FewRows *f, Sym first, Sym count) {
    Sym groups = sym_over(count, GROUP_STEPS),
        rest = sym_mod(sym_sub(f->part->step->extent, f->part->first_step), sym_const(first->pool, GROUP_STEPS));
    add_steps(f, sym_add(first, sym_times(loop_for(f->function, "group", groups), GROUP_STEPS)), GROUP_STEPS);
    loop_end(f->function);
    if (sym_is(rest, 0))
        return;
    add_steps(f, sym_add(first, loop_range(f->function, "step", sym_times(groups, GROUP_STEPS), count)), 1);
    loop_end(f->function);
}

static Sym for_each_sum(const FewRows *f) {
    Sym count = sym_over(sym_mul(f->part->rows, f->stride), f->lanes);
    return sym_times(loop_for(f->function, "i", count), f->lanes);
}

static const Buffer *add_zeros(const FewRows *f) {
    const Buffer *sums = function_scratch(f->function, sym_mul(f->part->most_rows, f->stride));
    Expr zero = expr_splat(expr_number(f->function->pool, DTYPE_F32, 0), f->lanes);
    loop_store(f->function, sums, for_each_sum(f), zero, NULL);
    loop_end(f->function);
    return sums;
}

static void carry(const FewRows *f) {
    Sym offset = for_each_sum(f);
    Sum sum = sum_add(load_sums(f, f->totals, offset), load_sums(f, f->sums, offset), DTYPE_F32);
    loop_store(f->function, f->totals, offset, sum.total, NULL);
    loop_store(f->function, f->sums, offset, sum.rest, NULL);
    loop_end(f->function);
}

void few_rows_multiply(Function *function, const Scope *scope, const RowsPart *part, int lanes) {
    Pool *pool = function->pool;
    Sym depth = sym_sub(part->step->extent, part->first_step), run = sym_const(pool, RUN_STEPS);
    FewRows f = {.function = function, .scope = scope, .part = part, .lanes = lanes};
    f.stride = sym_times(sym_ceil_div(part->most_columns, sym_const(pool, lanes)), lanes);
    f.sums = add_zeros(&f);
    f.totals = depth->high > RUN_STEPS ? add_zeros(&f) : NULL;
    Sym first = sym_mul(loop_for(function, "run", f.totals ? sym_ceil_div(depth, run) : sym_const(pool, 1)), run);
    add_run(&f, sym_add(part->first_step, first), sym_min(sym_sub(depth, first), run));
    if (f.totals)
        carry(&f);
    loop_end(function);

    Sym row = loop_for(function, "row", part->rows), column = for_each_vector(&f);
    Expr sum = load_sums(&f, f.totals ? f.totals : f.sums, sym_add(sym_mul(row, f.stride), column));
    finish_vector(part->finish, scope, sym_add(part->first_row, row), sym_add(part->first_column, column), sum);
    loop_end(function);
    loop_end(function);
}

static void schedule_in_place(Kernel *kernel, const Contraction *matmul, RowsPart part) {
    Pool *pool = kernel->pool;
    int lanes = kernel->target->lanes;
    Finish finish = finish_result(kernel, matmul);
    Sym vectors = sym_ceil_div(matmul->columns, sym_const(pool, lanes));
    Sym blocks = kernel_split(kernel, (Split){.least = sym_ceil_div(matmul->columns, sym_const(pool, MAX_COLUMNS)),
                                              .most = sym_over(matmul->columns, MIN_COLUMNS),
                                              .others = matmul->batches,
                                              .worth = sym_over(contraction_flops(matmul), INT64_C(2) * TASK_TERMS),
                                              .per_thread = 1});
    Shape tasks = {2, {matmul->batches, blocks}};
    Function *function =
        kernel_add_stage(kernel, shape_count(pool, &tasks), contraction_flops(matmul), "matmul, in place");
    Index task = index_unflatten(function->task, &tasks);
    Scope *scope = scope_create(function, lanes);
    scope_bind(scope, matmul->batch, loop_bind(function, "batch", task.at[0]));
    Sym first = sym_variable("first", vectors);
    loop_bind_symbol(function, first, expr_index(sym_div(sym_mul(task.at[1], vectors), blocks)));
    Sym end = sym_min(sym_times(sym_div(sym_mul(sym_plus(task.at[1], 1), vectors), blocks), lanes), matmul->columns);
    part.finish = &finish;
    part.first_row = sym_const(pool, 0);
    part.rows = matmul->rows;
    part.most_rows = sym_min(matmul->rows, sym_const(pool, MAX_ROWS));
    part.first_column = sym_times(first, lanes);
    part.columns = loop_bind(function, "columns", sym_sub(end, part.first_column));
    part.most_columns = sym_min(matmul->columns, sym_const(pool, MAX_COLUMNS));
    few_rows_multiply(function, scope, &part, lanes);
}

static void schedule_dots(Kernel *kernel) {
    Tabulation table = kernel_tabulate(kernel, kernel->result);
    Sym offset = kernel_output_offset(kernel, index_flatten(kernel->pool, &table.index, &table.shape));
    schedule_map(kernel, &table, kernel->output, offset, "matmul, dot products");
}

Sym schedule_few_rows(Kernel *kernel, const Contraction *matmul) {
    Pool *pool = kernel->pool;
    Sym never = sym_const(pool, 0);
    bool is_column = sym_is(matmul->columns, 1); /* which would leave a tile's other lanes idle */
    if (dtype_compute(matmul->node->results[0]->dtype) != DTYPE_F32 || (contraction_has_weights(matmul) && !is_column))
        return never;
    RowsPart part = {.step = matmul->term,
                     .first_step = never,
                     .left = contraction_read(kernel, matmul, LEFT),
                     .right = contraction_read(kernel, matmul, RIGHT)};
    if (!is_column && expr_is_all_vectors(part.right, matmul->column)) {
        Sym is_few = sym_le(matmul->rows, sym_const(pool, MAX_ROWS));
        if (kernel_begin_variant(kernel, is_few))
            schedule_in_place(kernel, matmul, part);
        return is_few;
    }
    if (matmul->channels->high < MIN_DOT_DEPTH || !expr_is_all_vectors(expr_mul(part.left, part.right), matmul->term))
        return never;
    Sym is_few = is_column ? sym_const(pool, 1) : sym_le(matmul->rows, sym_const(pool, MAX_DOT_ROWS));
    if (kernel_begin_variant(kernel, is_few))
        schedule_dots(kernel);
    return is_few;
}
