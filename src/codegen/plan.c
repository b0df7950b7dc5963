/* Walks the graph in the order in which it runs: schedules its kernels, and finds how long each tensor lives. */
#include "codegen/plan.h"

#include "base/integer.h"
#include "ops/constant.h"
#include "ops/ops.h"
#include "schedule/cpu/schedule.h"

enum { WEIGHT_ALIGNMENT = 64 };

bool plan_knows_at_start(const Plan *plan, Sym value) {
    for (int i = 0; i < value->symbols.count; i++)
        if (!symset_has(plan->input_symbols, value->symbols.at[i]))
            return false;
    return true;
}

static Storage *add_storage(const Plan *plan, StorageKind kind, DType dtype, const Shape *shape) {
    Storage *storage = ARENA_NEW(plan->context->arena, Storage);
    *storage = (Storage){.kind = kind, .dtype = dtype, .shape = shape, .first = plan->time, .last = plan->time};
    return storage;
}

static Storage *add_weight(const Plan *plan, const Tabulation *table) {
    Program *program = plan->program;
    const Shape *shape = arena_copy(plan->context->arena, &table->shape, sizeof table->shape);
    Storage *storage = add_storage(plan, STORAGE_WEIGHT, table->dtype, shape);
    storage->offset = int_round_up(program->weight_bytes, WEIGHT_ALIGNMENT);
    int64_t count = shape_static_count(shape);
    if (count) {
        LIST_PUSH(plan->context->arena, program->weights, (Weight){storage->offset, *table});
        program->weight_bytes = storage->offset + dtype_bytes(table->dtype, count);
    }
    return storage;
}

static Storage *add_transient(Plan *plan, const Region *region, DType dtype, const Shape *shape) {
    StorageKind kind = region == plan->graph->body ? STORAGE_ELASTIC : STORAGE_POOLED;
    for (int axis = 0; axis < shape->rank; axis++)
        kind = plan_knows_at_start(plan, shape->dims[axis]) ? kind : STORAGE_POOLED;
    Storage *storage = add_storage(plan, shape_static_count(shape) >= 0 ? STORAGE_FIXED : kind, dtype, shape);
    LIST_PUSH(plan->context->arena, plan->transient, storage);
    return storage;
}

static Storage *use_value(const Plan *plan, const Value *value) {
    Storage **storage = &plan->storage[value->id];
    if (!*storage) {
        Tabulation table = constant_tabulation(plan->context->pool, value);
        *storage = add_weight(plan, &table);
    }
    (*storage)->last = plan->time;
    return *storage;
}

/* A kernel writes a graph output straight into the caller's buffer. */
static Storage *define_result(Plan *plan, const Node *node) {
    const Value *result = node->results[0];
    const ValueList *outputs = &plan->graph->body->results;
    for (int i = 0; i < outputs->count; i++) {
        if (outputs->at[i] != result)
            continue;
        Storage *storage = add_storage(plan, STORAGE_OUTPUT, result->dtype, &result->shape);
        storage->number = i;
        return storage;
    }
    return add_transient(plan, node->parent, result->dtype, &result->shape);
}

static void plan_kernel(Plan *plan, const Node *node) {
    Arena *arena = plan->context->arena;
    Kernel *kernel = kernel_create(plan->context->pool, plan->program->target, plan->level, node->results[0]);
    schedule_kernel(kernel);
    plan->storage[node->results[0]->id] = define_result(plan, node);
    Action *action = ARENA_NEW(arena, Action);
    *action = (Action){kernel, ARENA_ARRAY(arena, Storage *, kernel->tensors.count)};
    for (int i = 0; i < kernel->tensors.count; i++) {
        const Tensor *tensor = kernel->tensors.at[i];
        if (tensor->kind == TENSOR_VALUE)
            action->tensors[i] = use_value(plan, tensor->value);
        else if (tensor->kind == TENSOR_PACKED)
            action->tensors[i] = add_weight(plan, &tensor->table);
        else
            action->tensors[i] = add_transient(plan, node->parent, tensor->table.dtype, &tensor->table.shape);
    }
    map_put_pointer(&plan->actions, node, action);
}

static void plan_region(Plan *plan, const Region *region);

/* The results are live throughout, since each region ends by copying its own results into them. */
static void plan_host_node(Plan *plan, const Node *node) {
    for (int i = 0; i < node->operand_count; i++)
        use_value(plan, node->operands[i]);
    for (int i = 0; i < node->result_count; i++) {
        const Value *result = node->results[i];
        plan->storage[result->id] = add_transient(plan, NULL, result->dtype, &result->shape);
    }
    for (int i = 0; i < node->region_count; i++)
        plan_region(plan, node->regions[i]);
    for (int i = 0; i < node->result_count; i++)
        use_value(plan, node->results[i]);
}

/* The stored value whose bytes `value` shares, if it is a reshape of one; else NULL. */
static const Value *reshaped_from(const Value *value) {
    if (!value_producer(value, &op_reshape))
        return NULL;
    do
        value = value->node->operands[0];
    while (value_producer(value, &op_reshape) && value->node->fused);
    return value->node && value->node->fused ? NULL : value;
}

static void plan_region(Plan *plan, const Region *region) {
    FOR_EACH_NODE (node, region) {
        plan->time++;
        if (node->op->kind == OP_HOST) {
            plan_host_node(plan, node);
        } else if (!node->fused && !node->results[0]->constant_depth) {
            const Value *source = reshaped_from(node->results[0]);
            if (source)
                plan->storage[node->results[0]->id] = use_value(plan, source);
            else
                plan_kernel(plan, node);
        }
    }
    plan->time++;
    for (int i = 0; i < region->results.count; i++)
        use_value(plan, region->results.at[i]);
}

Plan *plan_create(Context *context, const Graph *graph, int level, Program *program) {
    Arena *arena = context->arena;
    Plan *plan = ARENA_NEW(arena, Plan);
    *plan = (Plan){.context = context, .graph = graph, .program = program, .level = level, .actions = {.arena = arena}};
    plan->storage = ARENA_ARRAY(arena, Storage *, context->value_count);
    for (int i = 0; i < graph->body->parameters.count; i++) {
        const Value *input = graph->body->parameters.at[i];
        plan->storage[input->id] = add_storage(plan, STORAGE_INPUT, input->dtype, &input->shape);
        plan->storage[input->id]->number = i;
        for (int axis = 0; axis < input->shape.rank; axis++)
            plan->input_symbols = symset_union(arena, plan->input_symbols, input->shape.dims[axis]->symbols);
    }
    plan_region(plan, graph->body);
    plan_memory(plan);
    return plan;
}
