/* Chooses the schedule of a kernel on the CPU. */
#include "schedule/cpu/schedule.h"

#include "ops/ops.h"
#include "schedule/cpu/conv.h"
#include "schedule/cpu/map.h"
#include "schedule/cpu/narrow.h"
#include "schedule/cpu/tuning.h"

static Tabulation tabulate_value(Kernel *kernel, const Value *value) {
    Tabulation table = {value->dtype, value->shape, index_variables(&value->shape), NULL};
    table.element = kernel_read(kernel, value, &table.index);
    return table;
}

static const char *name_map(const Tabulation *table) {
    return table->element->reduces ? "reduction" : "element-wise";
}

static void store_result(Kernel *kernel, const Tabulation *table, const Index *place, const char *purpose) {
    Sym offset = kernel_output_offset(kernel, index_flatten(kernel->pool, place, &kernel->result->shape));
    schedule_map(kernel, table, kernel->output, offset, purpose);
}

/* A loop for each part needs no test for each element. */
static void schedule_concat(Kernel *kernel, const Node *node) {
    int64_t axis = ((const AxisAttributes *)node->attributes)->axis;
    Sym start = sym_const(kernel->pool, 0);
    for (int i = 0; i < node->operand_count; i++) {
        const Value *part = node->operands[i];
        if (shape_static_count(&part->shape) && !kernel_has_in_place(kernel, part, (int)axis, start)) {
            Tabulation table = tabulate_value(kernel, part);
            Index place = table.index;
            place.at[axis] = sym_add(place.at[axis], start);
            store_result(kernel, &table, &place, table.element->op == EXPR_LOAD ? "concat" : name_map(&table));
        }
        start = sym_add(start, part->shape.dims[axis]);
    }
}

static bool suits_tiles(const Node *contraction) {
    bool is_bytes = contraction->operands[0]->dtype == DTYPE_U8 && contraction->operands[1]->dtype == DTYPE_I8;
    return (is_bytes || dtype_compute(contraction->results[0]->dtype) == DTYPE_F32) &&
           shape_static_count(&contraction->operands[0]->shape) &&
           shape_static_count(&contraction->operands[1]->shape) &&
           !(contraction->op == &op_conv && conv_pads_vastly(contraction));
}

static void schedule_contraction(Kernel *kernel, const Node *node) {
    if (dtype_is_float(node->results[0]->dtype) &&
        (node->op == &op_conv ? schedule_depthwise(kernel) : schedule_attention(kernel)))
        return;
    Product product =
        node->op == &op_conv ? product_of_conv(kernel->pool, node) : product_of_matmul(kernel->pool, node, false);
    product.narrow = narrow_find(kernel, &product);
    Choices choices = choices_rank(kernel, &product);
    kernel->choices = choices.at;
    kernel->choice_count = choices.count;
    kernel->chosen = tuning_choose(kernel, &choices);
    schedule_choice(kernel, &product, kernel->chosen);
}

static void schedule_result(Kernel *kernel) {
    const Value *result = kernel->result;
    if (result->node->op == &op_concat) {
        schedule_concat(kernel, result->node);
        return;
    }
    if (result->node->op->kind == OP_ORDERED) {
        (result->node->op == &op_scan ? schedule_scan : schedule_scatter)(kernel);
        return;
    }
    /* Level 0 runs each op's plain meaning, which makes it a reference for the others. */
    if (kernel->level && kernel->contraction && suits_tiles(kernel->contraction)) {
        schedule_contraction(kernel, kernel->contraction);
        return;
    }
    Tabulation table = tabulate_value(kernel, result);
    store_result(kernel, &table, &table.index, name_map(&table));
}

/* Schedules split work anywhere and store in any order, so they write whole elements, and a last stage packs them. */
static void schedule_packed(Kernel *kernel) {
    enum { TASK_ELEMENTS = 8192 };
    const Buffer *packed = kernel->output;
    kernel->output = kernel_temporary(kernel, dtype_compute(packed->dtype), &kernel->result->shape);
    schedule_result(kernel);
    Sym count = shape_count(kernel->pool, &kernel->result->shape), chunk = sym_const(kernel->pool, TASK_ELEMENTS);
    Function *function = kernel_add_stage(kernel, sym_ceil_div(count, chunk), NULL, "pack");
    Sym begin = sym_mul(function->task, chunk);
    Sym element = loop_range(function, "i", begin, sym_min(sym_add(begin, chunk), count));
    loop_store(function, packed, element, expr_load(kernel->output, element), NULL);
    loop_end(function);
}

void schedule_kernel(Kernel *kernel) {
    if (sym_is(shape_count(kernel->pool, &kernel->result->shape), 0))
        return;
    if (dtype_is_packed(kernel->result->dtype))
        schedule_packed(kernel);
    else
        schedule_result(kernel);
}
