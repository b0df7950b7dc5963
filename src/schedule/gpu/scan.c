/* Scan. A thread walks each line, unless there are few and they are long. Then they are cut into chunks:
 *
 *     a thread totals each chunk
 *     the totals are scanned, in the same way
 *     a thread walks each chunk again, from what the earlier ones came to */
#include "loop/lower.h"
#include "ops/ops.h"
#include "schedule/gpu/schedule.h"
#include "schedule/gpu/stage.h"
#include "target/gpu.h"

enum { MOST_SERIAL_STEPS = 256, FEWEST_CHUNK_STEPS = 16 };

/* Lines along the middle axis of three, in the order in which they are walked. */
typedef struct Lines {
    Tabulation terms;
    const Buffer *destination;
    Sym offset;
    bool is_exclusive;
} Lines;

/* A thread walks `chunk` steps, from its element of `carries` if there are any. It stores each step's result or, if
 * there are `totals`, only the last one there. */
static void walk(Kernel *kernel, const Lines *lines, Sym chunk, const Buffer *carries, const Buffer *totals) {
    const Node *node = kernel->result->node;
    const Tabulation *terms = &lines->terms;
    Shape chunks = terms->shape;
    Sym length = chunks.dims[1];
    chunks.dims[1] = chunk == length ? sym_const(kernel->pool, 1) : sym_ceil_div(length, chunk);
    Function *function;
    Index own = gpu_open_grid(kernel, &chunks,
                              totals    ? "scan: totals of chunks"
                              : carries ? "scan in chunks"
                                        : "scan",
                              &function);
    Sum start = scan_start(kernel->pool, node);
    Sum sum = {loop_define(function, carries ? expr_load(carries, own.flat) : start.total),
               start.rest ? loop_define(function, start.rest) : NULL};
    Sym first = sym_mul(own.at[1], chunk), step = loop_for(function, "step", sym_min(chunk, sym_sub(length, first)));
    Scope *scope = scope_create(function, 1);
    for (int axis = 0; axis < 3; axis++)
        scope_bind(scope, terms->index.at[axis], axis == 1 ? sym_add(first, step) : own.at[axis]);
    Sum next = scan_step(((const ScanAttributes *)node->attributes)->kind, sum, terms->element);
    Expr total = lower(scope, next.total);
    if (!totals)
        lower_store(scope, lines->destination, lines->offset,
                    expr_cast(lines->is_exclusive ? sum.total : total, dtype_compute(terms->dtype)));
    if (sum.rest)
        loop_assign(function, sum.rest, lower(scope, next.rest));
    loop_assign(function, sum.total, total);
    loop_end(function);
    if (totals)
        loop_store(function, totals, own.flat, sum.total, NULL);
    loop_end(function);
}

static void scan_in_chunks(Kernel *kernel, const Lines *lines, int64_t most_chunks) {
    Pool *pool = kernel->pool;
    Sym length = lines->terms.shape.dims[1];
    if (most_chunks == 1 || length->high <= MOST_SERIAL_STEPS) {
        walk(kernel, lines, length, NULL, NULL);
        return;
    }
    Sym chunk = sym_max(sym_ceil_div(length, sym_const(pool, most_chunks)), sym_const(pool, FEWEST_CHUNK_STEPS));
    Tabulation totals = {.dtype = scan_start(pool, kernel->result->node).total->dtype, .shape = lines->terms.shape};
    totals.shape.dims[1] = sym_ceil_div(length, chunk);
    totals.index = index_variables(&totals.shape);
    Sym offset = index_flatten(pool, &totals.index, &totals.shape);
    totals.element = expr_load(gpu_temporary(kernel, totals.dtype, &totals.shape), offset);
    const Buffer *carries = gpu_temporary(kernel, totals.dtype, &totals.shape);
    walk(kernel, lines, chunk, NULL, totals.element->buffer);
    scan_in_chunks(kernel, &(Lines){totals, carries, offset, true}, most_chunks / MOST_SERIAL_STEPS);
    walk(kernel, lines, chunk, carries, NULL);
}

void gpu_schedule_scan(Kernel *kernel) {
    Pool *pool = kernel->pool;
    const ScanAttributes *scan = kernel->result->node->attributes;
    const Value *input = kernel->result->node->operands[0];
    int axis = (int)scan->axis;
    Sym length = input->shape.dims[axis];
    Shape shape = {3,
                   {shape_product(pool, &input->shape, 0, axis), length,
                    shape_product(pool, &input->shape, axis + 1, input->shape.rank)}};
    Index variables = index_variables(&shape);
    Sym step = scan->reverse ? sym_sub(sym_plus(length, -1), variables.at[1]) : variables.at[1];
    Index index = index_around(&input->shape, axis, 1, (Sym[]){variables.at[0], step, variables.at[2]});
    Lines lines = {{input->dtype, shape, variables, kernel_read(kernel, input, &index)},
                   kernel->output,
                   index.flat,
                   scan->exclusive};
    Sym is_chunked =
        sym_and(sym_lt(sym_const(pool, MOST_SERIAL_STEPS), length),
                sym_lt(sym_mul(shape.dims[0], shape.dims[2]), sym_const(pool, gpu_capacity(kernel->target->gpu))));
    /* The product of a chunk can overflow where the running one, which may be 0 by then, does not. */
    if (scan->kind == SCAN_PRODUCT && dtype_is_float(input->dtype))
        is_chunked = sym_const(pool, 0);
    if (gpu_begin_variant(kernel, sym_not(is_chunked)))
        walk(kernel, &lines, length, NULL, NULL);
    if (gpu_begin_variant(kernel, is_chunked))
        scan_in_chunks(kernel, &lines, (int64_t)MOST_SERIAL_STEPS * MOST_SERIAL_STEPS);
}
