/* A scan: a running total for each column of a block, kept on the stack. */
#include "base/integer.h"
#include "ops/ops.h"
#include "schedule/cpu/map/sweep.h"
#include "schedule/cpu/schedule.h"

/* Returns the load of the current column's element in a new array, which is filled with `start`. */
static Expr add_running(const Sweep *sweep, Expr start) {
    int64_t count = int_round_up(int_min(sweep->width->high, SWEEP_COLUMNS), sweep->lanes);
    const Buffer *array = loop_local(sweep->function, start->dtype, count);
    lower_store(sweep_open_columns(sweep), array, sweep->column, start);
    loop_end(sweep->function);
    return expr_load(array, sweep->column);
}

void schedule_scan(Kernel *kernel) {
    const Node *node = kernel->result->node;
    const ScanAttributes *scan = node->attributes;
    const Value *input = node->operands[0];
    int axis = (int)scan->axis;
    Sweep sweep = sweep_open(kernel, &input->shape, axis, 1, "scan");
    Function *function = sweep.function;
    Sum start = scan_start(kernel->pool, node);
    sweep.lanes = dtype_is_float(start.total->dtype) ? sweep.lanes : 1;
    Sum sum = {add_running(&sweep, start.total), NULL};
    sum.rest = start.rest ? add_running(&sweep, start.rest) : NULL;

    Sym length = input->shape.dims[axis], step = loop_for(function, "step", length);
    Index index =
        sweep_index(&sweep, &input->shape, axis, 1, scan->reverse ? sym_sub(sym_plus(length, -1), step) : step);
    Sum next = scan_step(scan->kind, sum, kernel_read(kernel, input, &index));
    Scope *scope = sweep_open_columns(&sweep);
    lower(scope, next.total); /* so that all is loaded before anything is stored */
    lower_store(scope, kernel->output, index.flat,
                expr_cast(scan->exclusive ? sum.total : next.total, dtype_compute(input->dtype)));
    lower_store(scope, sum.total->buffer, sweep.column, next.total);
    if (sum.rest)
        lower_store(scope, sum.rest->buffer, sweep.column, next.rest);
    loop_end(function);
    loop_end(function);
    loop_end(function);
}
