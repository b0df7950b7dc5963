/* The table of a GPU's schedules, and those that go through elements in order. A thread walks each line of a scan or
 * a scatter alone, so that results are those of the CPU, even where indices repeat. */
#include "schedule/gpu/schedule.h"

#include "ops/ops.h"
#include "schedule/gpu/axes.h"
#include "schedule/scatter.h"

/* A thread's line: its place on the axes before those that it walks, and on the axes after them. */
typedef struct Line {
    Function *function;
    Sym before, after;
} Line;

static Line open_lines(Kernel *kernel, const Shape *shape, int axis, int rank, const char *algorithm) {
    Pool *pool = kernel->pool;
    Shape lines = {2, {shape_product(pool, shape, 0, axis), shape_product(pool, shape, axis + rank, shape->rank)}};
    Function *function;
    Index place = index_unflatten(gpu_open_threads(kernel, shape_count(pool, &lines), algorithm, &function), &lines);
    return (Line){function, loop_bind(function, "row", place.at[0]), loop_bind(function, "column", place.at[1])};
}

static Index line_index(const Line *line, const Shape *shape, int axis, int rank, Sym step) {
    return index_around(shape, axis, rank, (Sym[]){line->before, step, line->after});
}

static void schedule_scan(Kernel *kernel) {
    const Node *node = kernel->result->node;
    const ScanAttributes *scan = node->attributes;
    const Value *input = node->operands[0];
    int axis = (int)scan->axis;
    Line line = open_lines(kernel, &input->shape, axis, 1, "scan");
    Function *function = line.function;
    Sum start = scan_start(kernel->pool, node), sum = {loop_define(function, start.total), NULL};
    sum.rest = start.rest ? loop_define(function, start.rest) : NULL;
    Sym length = input->shape.dims[axis], step = loop_for(function, "step", length);
    Index index = line_index(&line, &input->shape, axis, 1, scan->reverse ? sym_sub(sym_plus(length, -1), step) : step);
    Sum next = scan_step(scan->kind, sum, kernel_read(kernel, input, &index));
    Scope *scope = scope_create(function, 1);
    Expr total = lower(scope, next.total);
    lower_store(scope, kernel->output, index.flat,
                expr_cast(scan->exclusive ? sum.total : total, dtype_compute(input->dtype)));
    if (sum.rest)
        loop_assign(function, sum.rest, lower(scope, next.rest));
    loop_assign(function, sum.total, total);
    loop_end(function);
    loop_end(function);
}

static void schedule_scatter(Kernel *kernel) {
    const Node *node = kernel->result->node;
    const Value *input = node->operands[0], *indices = node->operands[1], *updates = node->operands[2];
    int axis = (int)((const ScatterAttributes *)node->attributes)->axis;
    if (!scatter_copy(kernel, &gpu_schedules))
        return;
    const Buffer *rests = scatter_clear_rests(kernel, &gpu_schedules);
    Line line = open_lines(kernel, &updates->shape, axis, indices->shape.rank, "scatter: update");
    Function *function = line.function;
    Sym step = loop_for(function, "step", shape_count(kernel->pool, &indices->shape));
    Scope *scope = scope_create(function, 1);
    Sym to = line_index(&line, &input->shape, axis, 1, scatter_open_place(kernel, function, scope, step)).flat;
    Index from = line_index(&line, &updates->shape, axis, indices->shape.rank, step);
    scatter_update(kernel, scope, rests, &from, to);
    scatter_close_place(kernel, function);
    loop_end(function);
    loop_end(function);
}

/* A thread fills one byte. */
static void schedule_packing(Kernel *kernel, const Buffer *packed, Sym count) {
    Sym per_byte = sym_const(kernel->pool, 8 / dtype_bits(packed->dtype));
    Function *function;
    Sym begin = sym_mul(gpu_open_threads(kernel, sym_ceil_div(count, per_byte), "pack", &function), per_byte);
    Sym element = loop_range(function, "i", begin, sym_min(sym_add(begin, per_byte), count));
    loop_store(function, packed, element, expr_load(kernel->output, element), NULL);
    loop_end(function);
    loop_end(function);
}

const Schedules gpu_schedules = {gpu_schedule_map, gpu_schedule_gemm, NULL, schedule_scan,
                                 schedule_scatter, schedule_packing,  NULL};
