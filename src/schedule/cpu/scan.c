/* A scan: a running total for each column of a block, kept on the stack. */
#include "base/integer.h"
#include "ops/ops.h"
#include "schedule/cpu/schedule.h"
#include "schedule/cpu/sweep.h"

void schedule_scan(Kernel *kernel) {
    const Node *node = kernel->result->node;
    const ScanAttributes *scan = node->attributes;
    const Value *input = node->operands[0];
    int axis = (int)scan->axis;
    Sweep sweep = sweep_open(kernel, &input->shape, axis, 1, "scan");
    Function *function = sweep.function;
    Expr start = scan_start(kernel->pool, scan->kind, input->dtype);
    const Buffer *totals =
        loop_local(function, start->dtype, int_round_up(int_min(sweep.width->high, SWEEP_COLUMNS), sweep.lanes));
    lower_store(sweep_open_columns(&sweep), totals, sweep.column, start);
    loop_end(function);

    Sym length = input->shape.dims[axis], step = loop_for(function, "step", length);
    Index index =
        sweep_index(&sweep, &input->shape, axis, 1, scan->reverse ? sym_sub(sym_plus(length, -1), step) : step);
    Expr total = expr_load(totals, sweep.column);
    Expr next = scan_step(scan->kind, total, kernel_read(kernel, input, &index));
    Scope *scope = sweep_open_columns(&sweep);
    /* Each store has a scope of its own, so that it loads the total as it is then. */
    if (scan->exclusive)
        lower_store(scope_nest(scope), kernel->output, index.flat, total);
    lower_store(scope_nest(scope), totals, sweep.column, next);
    if (!scan->exclusive)
        lower_store(scope_nest(scope), kernel->output, index.flat, total);
    loop_end(function);
    loop_end(function);
    loop_end(function);
}
