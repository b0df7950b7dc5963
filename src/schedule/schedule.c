/* Chooses the kind of schedule that a kernel needs, on any processor. */
#include "schedule/schedule.h"

#include "ops/ops.h"
#include "ops/routines/routines.h"
#include "schedule/naming.h"

static const char *name_map(const Kernel *kernel, const Value *value, const Tabulation *table) {
    return table->element->reduces ? name_reduction(kernel->pool->arena, value) : "element-wise";
}

static Sym result_offset(const Kernel *kernel, const Index *place) {
    return kernel_output_offset(kernel, kernel_stored_offset(kernel, kernel->result, place));
}

/* A loop for each part needs no test for each element. */
static void schedule_concat(Kernel *kernel, const Schedules *schedules, const Node *node) {
    int64_t axis = ((const AxisAttributes *)node->attributes)->axis;
    Sym start = sym_const(kernel->pool, 0);
    for (int i = 0; i < node->operand_count; i++) {
        const Value *part = node->operands[i];
        if (shape_static_count(&part->shape) && !kernel_has_in_place(kernel, part, (int)axis, start)) {
            Tabulation table = kernel_tabulate(kernel, part);
            Index place = table.index;
            Sym capacity = part->node ? NULL : kernel->placements[part->id].capacity; /* of a state that may not move */
            kernel->condition = capacity ? sym_lt(sym_const(kernel->pool, 0), capacity) : NULL;
            place.at[axis] = sym_add(place.at[axis], start);
            schedules->map(kernel, &table, kernel->output, result_offset(kernel, &place),
                           table.element->op == EXPR_LOAD ? "concat" : name_map(kernel, part, &table));
        }
        start = sym_add(start, part->shape.dims[axis]);
    }
}

static void schedule_result(Kernel *kernel, const Schedules *schedules);

/* Stores what a pool would take from its producer's registers, where no schedule does that. */
static void store_operand(Kernel *kernel, const Schedules *schedules) {
    const Value *result = kernel->result, *operand = result->node->operands[0];
    const Buffer *output = kernel->output;
    kernel->result = operand;
    kernel->output = kernel_temporary(kernel, dtype_compute(operand->dtype), &operand->shape);
    schedule_result(kernel, schedules);
    kernel_hold(kernel, &(Held){.value = operand, .buffer = kernel->output});
    kernel->result = result;
    kernel->output = output;
}

static void schedule_result(Kernel *kernel, const Schedules *schedules) {
    const Node *node = kernel->result->node;
    if (node->op == &op_concat) {
        schedule_concat(kernel, schedules, node);
        return;
    }
    if (node->op == &op_top_k) {
        schedules->top_k(kernel);
        return;
    }
    if (node->op->kind == OP_ORDERED) {
        (node->op == &op_scan ? schedules->scan : schedules->scatter)(kernel);
        return;
    }
    /* -O0 runs each op's plain meaning, which makes it a reference for the others. */
    if (kernel->level && kernel->contraction && node->op == &op_pool) {
        if (schedules->pooled && schedules->pooled(kernel))
            return;
        store_operand(kernel, schedules);
    } else if (kernel->level && kernel->contraction && schedules->contraction(kernel)) {
        return;
    }
    /* A reshape's operand has the same elements in the same order, and its own index needs no divisions. */
    const Value *value = kernel->result;
    while (value_producer(value, &op_reshape) && kernel_computes(kernel, value->node->operands[0]))
        value = value->node->operands[0];
    Tabulation table = kernel_tabulate(kernel, value);
    Sym offset = kernel_output_offset(kernel, index_flatten(kernel->pool, &table.index, &table.shape));
    schedules->map(kernel, &table, kernel->output, offset, name_map(kernel, kernel->result, &table));
}

void schedule_kernel(Kernel *kernel, const Schedules *schedules) {
    Sym count = shape_count(kernel->pool, &kernel->result->shape);
    if (sym_is(count, 0))
        return;
    kernel->read_packed = kernel->level ? schedules->read_packed : NULL;
    if (schedules->prepare)
        schedules->prepare(kernel);
    if (!dtype_is_packed(kernel->result->dtype)) {
        schedule_result(kernel, schedules);
        return;
    }
    /* Schedules split work anywhere and store in any order, so they write whole elements, which are then packed. */
    const Buffer *packed = kernel->output;
    kernel->output = kernel_temporary(kernel, dtype_compute(packed->dtype), &kernel->result->shape);
    schedule_result(kernel, schedules);
    kernel->condition = NULL;
    schedules->pack(kernel, packed, count);
}
