/* A scatter: a parallel copy, and then the updates in order, so that repeated indices give one result on any number of
 * threads. */
#include "schedule/scatter.h"

#include "ops/ops.h"
#include "schedule/cpu/map/sweep.h"
#include "schedule/cpu/schedule.h"

void schedule_scatter(Kernel *kernel) {
    const Node *node = kernel->result->node;
    const Value *input = node->operands[0], *indices = node->operands[1], *updates = node->operands[2];
    int axis = (int)((const ScatterAttributes *)node->attributes)->axis;
    if (!scatter_copy(kernel, &cpu_schedules))
        return;
    const Buffer *rests = scatter_clear_rests(kernel, &cpu_schedules);
    Sweep sweep = sweep_open(kernel, &updates->shape, axis, indices->shape.rank, "scatter: update");
    Function *function = sweep.function;
    Sym step = loop_for(function, "step", shape_count(kernel->pool, &indices->shape));
    Sym to = sweep_index(&sweep, &input->shape, axis, 1, scatter_open_place(kernel, function, sweep.scope, step)).flat;
    Index from = sweep_index(&sweep, &updates->shape, axis, indices->shape.rank, step);
    scatter_update(kernel, sweep_open_columns(&sweep), rests, &from, to);
    loop_end(function);
    scatter_close_place(kernel, function);
    loop_end(function);
    loop_end(function);
}
