/* Walks the graph in the order in which it runs: schedules its kernels, and finds how long each tensor lives. */
#include "codegen/plan/planner.h"

#include "codegen/plan/memory.h"
#include "codegen/plan/packing.h"
#include "loop/scratch_pool.h"
#include "ops/constant.h"
#include "ops/core/containers.h"
#include "ops/routines/routines.h"
#include "passes/analysis/input_sizes.h"
#include "passes/analysis/storage_types.h"
#include "passes/analysis/subnormals.h"
#include "passes/analysis/tables.h"
#include "schedule/cpu/schedule.h"
#include "schedule/gpu/schedule.h"
#include "schedule/microcontroller/schedule.h"

static Storage *add_storage(const Plan *plan, StorageKind kind, DType dtype, const Shape *shape) {
    Storage *storage = ARENA_NEW(plan->context->arena, Storage);
    *storage = (Storage){.kind = kind, .dtype = dtype, .shape = shape, .first = plan->time, .last = plan->time};
    return storage;
}

static Storage *add_weight(Plan *plan, PlannedWeight weight) {
    const Shape *shape = arena_copy(plan->context->arena, &weight.table.shape, sizeof weight.table.shape);
    weight.storage = add_storage(plan, STORAGE_WEIGHT, weight.table.dtype, shape);
    LIST_PUSH(plan->context->arena, plan->planned_weights, weight);
    return weight.storage;
}

static Storage *add_shared(Plan *plan, StorageKind kind, DType dtype, const Shape *shape) {
    Storage *storage = add_storage(plan, kind, dtype, shape);
    LIST_PUSH(plan->context->arena, plan->transient, storage);
    return storage;
}

static Storage *add_transient(Plan *plan, const Region *region, DType dtype, const Shape *shape) {
    StorageKind kind = region == plan->graph->body ? STORAGE_INPUT_SIZED : STORAGE_POOLED;
    for (int axis = 0; axis < shape->rank; axis++)
        kind = plan_knows_at_start(plan, shape->dims[axis]) ? kind : STORAGE_POOLED;
    return add_shared(plan, shape_static_count(shape) >= 0 ? STORAGE_FIXED : kind, dtype, shape);
}

static Storage *use_storage(const Plan *plan, Storage *storage) {
    storage->last = plan->time;
    if (plan->looped)
        LIST_PUSH(plan->context->arena, *plan->looped, storage);
    return storage;
}

static Storage *use_value(Plan *plan, const Value *value) {
    Storage **storage = &plan->storage[value->id];
    if (!*storage) {
        Tabulation table = constant_tabulation(plan->context->pool, value);
        *storage = add_weight(plan, (PlannedWeight){.table = table, .plain = value->data});
    }
    return use_storage(plan, *storage);
}

/* Kernels that pack the same weights in the same way share them. */
static Storage *use_packed(Plan *plan, const Tensor *tensor) {
    int64_t key[3 + MAX_RANK] = {tensor->origin.weights ? tensor->origin.weights->id : 0, tensor->origin.part,
                                 tensor->table.dtype};
    for (int axis = 0; axis < tensor->table.shape.rank; axis++)
        key[3 + axis] = tensor->table.shape.dims[axis]->value;
    Storage *storage = tensor->origin.weights ? map_get(&plan->packed, key, sizeof key) : NULL;
    if (!storage)
        storage = add_weight(plan, (PlannedWeight){.table = tensor->table, .buffer = &tensor->buffer});
    if (tensor->origin.weights)
        map_put(&plan->packed, key, sizeof key, storage);
    return storage;
}

static Storage *use_on_device(Plan *plan, const Value *value) {
    Storage *storage = use_value(plan, value);
    storage->is_read_on_device = true;
    return storage;
}

/* A container's storage is a table of where its tensors are, so its pattern says nothing of its size. */
static Storage *add_pooled(Plan *plan, const Value *value) {
    static const Shape small = {0};
    return add_shared(plan, STORAGE_POOLED, value->dtype, value->kind == KIND_TENSOR ? &value->shape : &small);
}

static bool is_defined_in(const Value *value, const Region *region) {
    for (int i = 0; !value->node && i < region->parameters.count; i++)
        if (region->parameters.at[i] == value)
            return true;
    return value->node && value->node->parent == region;
}

/* A container that nothing else reads is changed in place, so appending to a carried sequence takes constant time. */
static bool changes_in_place(const Plan *plan, const Node *node) {
    const Value *source = node->operand_count && !node->region_count ? node->operands[0] : NULL;
    return source && source->kind & node->results[0]->kind & KIND_SEQUENCE && source->uses == 1 &&
           plan->storage[source->id]->kind == STORAGE_POOLED && is_defined_in(source, node->parent);
}

static Storage *result_storage(Plan *plan, const Value *result) {
    const Node *node = result->node;
    if (result->kind != KIND_TENSOR)
        return changes_in_place(plan, node) ? plan->storage[node->operands[0]->id] : add_pooled(plan, result);
    if (node->op == &op_sequence_at || node->op == &op_optional_get) /* only its pointer is set */
        return add_pooled(plan, result);
    Storage *destination = plan->destination[result->id];
    return destination ? destination
                       : add_transient(plan, node->parent, stored_dtype(plan->placements, result), &result->shape);
}

static void define_result(Plan *plan, const Value *result) {
    plan->storage[result->id] = result_storage(plan, result);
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

/* Lets result `number` of a region be computed directly in `destination`; otherwise the host copies it there. The
 * operand of a reshape can be computed there only if the memory is pooled, and so sized for it: the reshape's guard has
 * not run yet. */
static void direct_result(const Plan *plan, const Region *region, int number, Storage *destination) {
    const Value *value = region->results.at[number];
    while (destination->kind == STORAGE_POOLED && reshaped_from(value))
        value = reshaped_from(value);
    if (value->node && value->node->parent == region && !plan->destination[value->id])
        plan->destination[value->id] = destination;
}

static Launch keep_stage(const Plan *plan, ScratchPool *scratch, const Stage *stage, PrintedFunction printed) {
    Arena *arena = plan->context->arena;
    Launch launch = {.task = tasks_add(plan->tasks, printed.text, printed.needs),
                     .count = scratch_pool_keep_sym(scratch, stage->function->task->extent),
                     .scratch_bytes = sym_times(scratch_pool_keep_sym(scratch, stage->function->scratch_count), 4),
                     .flops = stage->flops && sym_is_const(stage->flops) ? stage->flops->value : 0,
                     .algorithm = stage->algorithm,
                     .reach = stage->reach};
    for (int i = 0; i < stage->splits.count; i++) {
        Split split = stage->splits.at[i];
        Sym *sizes[] = {&split.least, &split.most, &split.others, &split.worth, &split.parts};
        for (int j = 0; j < COUNT_OF(sizes); j++)
            *sizes[j] = scratch_pool_keep_sym(scratch, *sizes[j]);
        LIST_PUSH(arena, launch.splits, split);
    }
    for (int i = 0; i < printed.buffers.count; i++)
        LIST_PUSH(arena, launch.printed.buffers, printed.buffers.at[i]);
    for (int i = 0; i < printed.sizes.count; i++)
        LIST_PUSH(arena, launch.printed.sizes, scratch_pool_keep_sym(scratch, printed.sizes.at[i]));
    for (int i = 0; i < printed.failures.count; i++)
        LIST_PUSH(arena, launch.printed.failures, printed.failures.at[i]);
    return launch;
}

/* Only the stages that have flops multiply, so only they flush. Subnormals cost a GPU nothing extra. */
static void choose_flushing(const Plan *plan, const Kernel *kernel) {
    bool flushes =
        !kernel->target->gpu && kernel->contraction && dtype_is_float(kernel->contraction->results[0]->dtype);
    for (int i = 0; i < kernel->nodes.count && flushes; i++)
        flushes = subnormals_may_flush(plan->subnormals, kernel->nodes.at[i]);
    for (int i = 0; i < kernel->stages.count; i++)
        kernel->stages.at[i].function->flushes_subnormals = flushes && kernel->stages.at[i].flops;
}

static bool takes_loop_variable(const PrintedFunction *printed) {
    for (int i = 0; i < printed->sizes.count; i++)
        for (int j = 0; j < printed->sizes.at[i]->symbols.count; j++)
            if (printed->sizes.at[i]->symbols.at[j]->extent)
                return true;
    return false;
}

static const Schedules *schedules_of(const Target *target) {
    return target->gpu ? &gpu_schedules : target->system == SYSTEM_NONE ? &microcontroller_schedules : &cpu_schedules;
}

static Action *schedule_node(const Plan *plan, const Node *node) {
    Arena *arena = plan->context->arena;
    ScratchPool scratch = scratch_pool_open(plan->context->pool, plan->scratch);
    Kernel *kernel =
        kernel_create(plan->context->pool, plan->program->target, plan->level, plan->placements, node->results[0]);
    kernel->tuning = plan->program->tuning;
    schedule_kernel(kernel, schedules_of(kernel->target));
    choose_flushing(plan, kernel);
    plan->program->features |= kernel->features;
    PrintedFunction *printed = ARENA_ARRAY(plan->scratch, PrintedFunction, kernel->stages.count);
    for (int i = 0; i < kernel->stages.count; i++) {
        kernel->stages.at[i].function->has_32_bit_addresses = target_has_32_bit_addresses(kernel->target);
        printed[i] = print_function(plan->scratch, kernel->stages.at[i].function);
        if (printed[i].needs_float64 && !plan->program->float64_layer)
            plan->program->float64_layer = node->location->layer;
        if (takes_loop_variable(&printed[i]))
            plan->program->unbound = node;
    }
    scratch_pool_close(&scratch);
    Action action = {kernel, ARENA_ARRAY(arena, Storage *, kernel->tensors.count),
                     ARENA_ARRAY(arena, Launch, kernel->stages.count)};
    for (int i = 0; i < kernel->stages.count; i++)
        action.launches[i] = keep_stage(plan, &scratch, &kernel->stages.at[i], printed[i]);
    for (int i = 0; i < kernel->tensors.count; i++)
        scratch_pool_keep_table(&scratch, &kernel->tensors.at[i]->table);
    arena_free(plan->scratch);
    return arena_copy(arena, &action, sizeof action);
}

static void plan_kernel(Plan *plan, const Node *node) {
    Action *action = schedule_node(plan, node);
    const Kernel *kernel = action->kernel;
    if (!plan->storage[kernel->stored->id])
        define_result(plan, kernel->stored);
    for (int i = 0; i < kernel->tensors.count; i++) {
        const Tensor *tensor = kernel->tensors.at[i];
        if (tensor->kind == TENSOR_VALUE)
            action->tensors[i] = use_on_device(plan, tensor->value);
        else if (tensor->kind == TENSOR_PACKED)
            action->tensors[i] = use_packed(plan, tensor);
        else
            action->tensors[i] = add_transient(plan, node->parent, tensor->table.dtype, &tensor->table.shape);
    }
    map_put_pointer(&plan->actions, node, action);
}

static void plan_region(Plan *plan, const Region *region);

/* The results are live throughout, since each region ends by leaving its own results in them. */
static void plan_host_node(Plan *plan, const Node *node) {
    for (int i = 0; i < node->operand_count; i++)
        use_value(plan, node->operands[i]);
    for (int i = 0; i < node->result_count; i++)
        define_result(plan, node->results[i]);
    for (int i = 0; i < node->region_count; i++) {
        for (int j = 0; j < node->result_count; j++)
            direct_result(plan, node->regions[i], j, plan->storage[node->results[j]->id]);
        plan_region(plan, node->regions[i]);
    }
    for (int i = 0; i < node->result_count; i++)
        use_value(plan, node->results[i]);
}

/* What was defined before a loop and is used in it must last through every iteration. */
static void plan_body(Plan *plan, const Region *body) {
    int start = plan->time;
    StorageList used = {0}, *outer = plan->looped;
    plan->looped = &used;
    plan_region(plan, body);
    plan->looped = outer;
    for (int i = 0; i < used.count; i++)
        if (used.at[i]->first <= start)
            use_storage(plan, used.at[i]);
}

/* A carried value has two pooled buffers. An iteration reads one and fills the other, and then they are swapped. */
static void plan_loop(Plan *plan, const Node *node) {
    Arena *arena = plan->context->arena;
    const Region *body = node->regions[0];
    Action *action = ARENA_NEW(arena, Action);
    action->tensors = ARENA_ARRAY(arena, Storage *, node->operand_count);
    for (int i = 0; i < node->operand_count; i++) {
        const Value *parameter = body->parameters.at[i];
        use_on_device(plan, node->operands[i]);
        plan->storage[node->results[i]->id] = plan->storage[parameter->id] = add_pooled(plan, parameter);
        action->tensors[i] = add_pooled(plan, parameter);
        direct_result(plan, body, i, action->tensors[i]);
    }
    for (int i = node->operand_count; i < node->result_count; i++) {
        const Value *stack = node->results[i];
        if (plan_stack_grows(node, stack))
            plan->storage[stack->id] = add_pooled(plan, stack);
        else
            define_result(plan, stack);
    }
    plan_body(plan, body);
    for (int i = 0; i < node->operand_count; i++)
        use_storage(plan, action->tensors[i]);
    for (int i = 0; i < node->result_count; i++)
        use_value(plan, node->results[i]);
    map_put_pointer(&plan->actions, node, action);
}

static void plan_stored(Plan *plan, const Node *node) {
    const Value *result = node->results[0], *source = reshaped_from(result);
    if (source && !plan->placements[source->id].whole && !plan->placements[source->id].capacity)
        plan->storage[result->id] = use_value(plan, source);
    else if (node->op == &op_symbols && dtype_bits(result->dtype) >= 8) /* the host writes them */
        define_result(plan, result);
    else
        plan_kernel(plan, node);
}

static void plan_region(Plan *plan, const Region *region) {
    FOR_EACH_NODE (node, region) {
        plan->time++;
        if (node->op == &op_loop)
            plan_loop(plan, node);
        else if (node->op == &op_top_k && schedules_of(plan->program->target)->top_k)
            plan_kernel(plan, node);
        else if (node->op->kind == OP_HOST)
            plan_host_node(plan, node);
        else if (!node->fused && !node->results[0]->constant_depth)
            plan_stored(plan, node);
    }
    plan->time++;
    for (int i = 0; i < region->results.count; i++)
        use_on_device(plan, region->results.at[i]);
}

static void place_initial_states(const Plan *plan) {
    const Graph *graph = plan->graph;
    for (int i = 0; i < graph->states.count; i++) {
        const Value *state = graph->body->parameters.at[graph_input_count(graph) + i];
        Buffer elements = {state->dtype, graph->states.at[i], shape_static_count(&state->shape), SPACE_GLOBAL};
        int64_t offset = elements.data ? weights_add_plain(plan->weights, plan->context->pool, &elements, false) : -1;
        LIST_PUSH(plan->context->arena, plan->program->initial_states, offset);
    }
}

Plan *plan_create(Context *context, const Graph *graph, int level, Program *program, Tasks *tasks) {
    Arena *arena = context->arena;
    Plan *plan = ARENA_NEW(arena, Plan);
    *plan = (Plan){.context = context, .graph = graph, .program = program, .level = level, .actions = {.arena = arena}};
    plan->tasks = tasks;
    plan->packed.arena = arena;
    plan->weights = weights_begin(arena, program);
    plan->scratch = arena_create_scratch(arena);
    plan->storage = ARENA_ARRAY(arena, Storage *, context->value_count);
    for (int i = 0; i < graph->body->parameters.count; i++) {
        const Value *input = graph->body->parameters.at[i];
        plan->storage[input->id] = add_storage(plan, STORAGE_INPUT, input->dtype, &input->shape);
        plan->storage[input->id]->number = i;
    }
    plan->input_symbols = input_symbols(arena, graph);
    input_sizes_guess(graph);
    plan->destination = ARENA_ARRAY(arena, Storage *, context->value_count);
    for (int i = 0; i < graph->body->results.count; i++) {
        const Value *output = graph->body->results.at[i];
        Storage *storage = add_storage(plan, STORAGE_OUTPUT, output->dtype, &output->shape);
        storage->number = i;
        direct_result(plan, graph->body, i, storage);
    }
    plan->placements = placements_find(context, graph, level);
    placements_add_appends(context, graph, level, program->target->gpu, plan->placements);
    tables_find(context, graph, plan->placements);
    StorageRules rules = {program->target->gpu, level && program->target->precision == PRECISION_FLOAT16};
    storage_types_choose(context, graph, rules, plan->placements);
    plan->subnormals = subnormals_analyze(context, graph);
    plan_region(plan, graph->body);
    packing_place_weights(plan);
    place_initial_states(plan);
    plan_memory(plan);
    return plan;
}
