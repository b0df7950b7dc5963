/* Attention with any row-wise function between its matmuls:
 *
 *     each block, for one batch and one tile of rows:
 *         multiplies by every tile of keys, into its rows of scores
 *         turns each row into weights, with a group of threads
 *         multiplies by every tile of values, applies the epilogue and stores
 *
 * The rows stay in shared memory if they are known to fit there, and otherwise in the workspace. */
#include "base/integer.h"
#include "schedule/gpu/attention/attention.h"
#include "schedule/gpu/gemm/operands.h"
#include "schedule/gpu/stage.h"
#include "schedule/gpu/thread_group.h"

#include <math.h>

static const double workspace_penalty = 1.25;

typedef struct Rows {
    Kernel *kernel;
    Contraction scores, mixing;
    Block block;
    Function *function;
    Sym batch, tile;
    Sym stride;           /* between rows of scores */
    int64_t shared_bytes; /* that are still free */
} Rows;

/* Of a block's rows of scores; more than any GPU has, if their length has no bound. */
static int64_t rows_bytes(const Rows *a, const Block *block) {
    return 4 * int_min(a->stride->high, INT32_MAX) * block->shape->sizes[LEFT];
}

static int count_reductions(const Kernel *kernel) {
    int count = 0;
    for (int i = 0; i < kernel->nodes.count; i++)
        count += kernel->nodes.at[i]->op->kind == OP_REDUCTION;
    return count;
}

static void choose_block(Rows *a, const Arithmetic *arithmetic) {
    const Gpu *gpu = a->kernel->target->gpu;
    double best = INFINITY;
    for (Block block = block_first(arithmetic); block.shape->words; block.shape++) {
        if (!attention_suits(block.shape))
            continue;
        Sym steps = sym_const(a->kernel->pool, 0);
        for (const Contraction *phase = &a->scores; phase; phase = phase == &a->scores ? &a->mixing : NULL)
            steps = sym_add(steps, sym_mul(block_tiles(&block, phase, RIGHT), sym_plus(block_steps(&block, phase), 1)));
        Sym blocks = sym_mul(a->scores.batches, block_tiles(&block, &a->scores, LEFT));
        block.is_dynamic = contraction_is_dynamic(&a->scores);
        /* Each reduction needs a shared array with up to 8 bytes for each thread. */
        Load others = {WEIGHING_REGISTERS, (int64_t)8 * block_threads(&block) * count_reductions(a->kernel)};
        Sym longest = sym_max(block_steps(&block, &a->scores), block_steps(&block, &a->mixing));
        block_fit(&block, gpu, longest, others);
        int64_t spare = gpu->shared_bytes - block_shared_bytes(&block) - others.shared_bytes;
        /* The weights may need rows of their own. */
        others.shared_bytes += rows_bytes(a, &block) <= spare ? int_min(2 * rows_bytes(a, &block), spare) : 0;
        block_fit(&block, gpu, longest, others);
        double cycles = block_cycles(&block, gpu, (double)sym_typical(blocks), (double)sym_typical(steps)) *
                        (rows_bytes(a, &block) <= spare ? 1 : workspace_penalty);
        if (cycles < best) {
            best = cycles;
            a->block = block;
            a->shared_bytes = spare;
        }
    }
}

static const Buffer *add_rows(Rows *a) {
    int64_t bytes = rows_bytes(a, &a->block);
    if (bytes > a->shared_bytes)
        return kernel_temporary(a->kernel, DTYPE_F32, &(Shape){3, {a->scores.batches, a->scores.rows, a->stride}});
    a->shared_bytes -= bytes;
    return loop_shared(a->function, DTYPE_F32, bytes / 4);
}

/* Where a row starts in such a buffer, in terms of the variables of one of the matmuls. */
static Sym row_start(const Rows *a, const Buffer *rows, const Contraction *contraction) {
    Sym row = contraction->row;
    return sym_mul(a->stride, rows->space == SPACE_SHARED
                                  ? sym_mod(row, sym_const(row->pool, a->block.shape->sizes[LEFT]))
                                  : sym_add(sym_mul(contraction->batch, contraction->rows), row));
}

static void multiply(Rows *a, const Contraction *contraction, const Destination *destination) {
    Sym panel = loop_for(a->function, "panel", block_tiles(&a->block, contraction, RIGHT));
    Work work = {
        contraction, a->batch, {a->tile, panel}, sym_const(panel->pool, 0), block_steps(&a->block, contraction)};
    pipeline_accumulate(&a->block, &work);
    pipeline_store(&a->block, &work, a->block.sums, destination);
    loop_end(a->function);
}

static const Buffer *compute_scores(Rows *a, const Attention *attention) {
    Kernel *kernel = a->kernel;
    Contraction *contraction = &a->scores;
    Held scores = {.value = attention->masked, .buffer = add_rows(a)};
    scores.row = row_start(a, scores.buffer, contraction);
    multiply(a, contraction,
             &(Destination){attention->masking, scores.buffer, sym_add(scores.row, contraction->column)});
    kernel_hold(kernel, &scores);
    return scores.buffer;
}

/* The weights replace the scores, unless computing one would still read the rest of its row. */
static void compute_weights(Rows *a, const Buffer *scores) {
    Function *function = a->function;
    const Contraction *contraction = &a->scores;
    const Value *weights = a->mixing.node->operands[LEFT];
    int height = a->block.shape->sizes[LEFT];
    ThreadGroup group =
        thread_group_create(function, scope_create(function, 1), block_threads(&a->block) / height, false);
    Sym row = sym_add(sym_times(a->tile, height), group.number), column = contraction->column;
    scope_bind(group.scope, contraction->batch, a->batch);
    scope_bind(group.scope, contraction->row,
               loop_bind(function, "row", sym_min(row, sym_plus(contraction->rows, -1))));
    Expr element = thread_group_reduce_all(&group, kernel_read(a->kernel, weights, &contraction->result), 1);

    const Buffer *rows = element->reduces ? add_rows(a) : scores;
    Shape columns = {!sym_is_const(column), {column}};
    Sym offset = sym_add(row_start(a, rows, contraction), column);
    Axes axes = axes_select(&columns, (SymSet){0}, false, element, offset);
    loop_if(function, expr_condition(sym_lt(row, contraction->rows)));
    thread_group_store(&group, &axes, rows, offset, element);
    loop_end(function);
    kernel_hold(a->kernel, &(Held){.value = weights, .buffer = rows, .row = row_start(a, rows, &a->mixing)});
}

void gpu_attention_by_rows(const Attention *attention) {
    Kernel *kernel = attention->kernel;
    Pool *pool = kernel->pool;
    Rows a = {kernel, attention->scores, attention->mixing, .function = NULL};
    a.stride = sym_times(sym_plus(sym_ceil_div(a.scores.columns, sym_const(pool, ROW_PADDING)), 1), ROW_PADDING);
    choose_block(&a, &attention->arithmetic);

    Shape tasks = {2, {a.scores.batches, block_tiles(&a.block, &a.scores, LEFT)}};
    a.function =
        gpu_add_stage(kernel, shape_count(pool, &tasks), block_threads(&a.block),
                      sym_add(contraction_flops(&a.scores), contraction_flops(&a.mixing)),
                      arena_format(pool->arena, "attention by rows, %s", block_describe(pool->arena, &a.block)));
    pipeline_start(&a.block, kernel, a.function);
    Index task = index_unflatten(a.function->task, &tasks);
    a.batch = loop_bind(a.function, "batch", task.at[0]);
    a.tile = loop_bind(a.function, "tile", task.at[1]);

    const Buffer *scores = compute_scores(&a, attention);
    loop_barrier(a.function);
    compute_weights(&a, scores);
    loop_barrier(a.function);
    operand_read(kernel, &a.mixing, LEFT, &attention->arithmetic);
    multiply(&a, &a.mixing, &attention->destination);
}
