/* Describes a model's layers, and the kernels and memory that they became. A graph is a list of nodes in the order in
 * which they run, joined by the keys of the values that they read and yield. */
#include "tools/explain/facts.h"

#include "codegen/plan/plan.h"
#include "codegen/tasks.h"
#include "ir/outline.h"
#include "loop/analysis.h"
#include "passes/passes.h"
#include "schedule/tuning.h"

#include <string.h>

static void put_value(Text *json, const char *key, const Value *value) {
    json_open(json, NULL, '{');
    json_put_string(json, "key", key);
    if (value)
        json_put_string(json, "type", value_type_text(json->arena, value));
    if (value && (value->constant_depth || (value->node && value->elements)))
        json_put_number(json, "constant", 1);
    json_close(json, '}');
}

static void put_named_values(Text *json, const char *key, const NamedValues *values) {
    json_open(json, key, '[');
    for (int i = 0; i < values->count; i++)
        put_value(json, values->at[i].name, values->at[i].value);
    json_close(json, ']');
}

/* A long text is cut between two characters. */
static const char *abbreviate(Arena *arena, const char *text) {
    enum { MAX_BYTES = 300 };
    int length = (int)strnlen(text, MAX_BYTES + 1);
    if (length <= MAX_BYTES)
        return text;
    for (length = MAX_BYTES; length && ((unsigned char)text[length] & 0xc0) == 0x80;)
        length--;
    return arena_format(arena, "%.*s... (%zu bytes)", length, text, strlen(text));
}

static void put_attributes(Text *json, const SourceAttributes *attributes) {
    json_open(json, "attributes", '[');
    for (int i = 0; i < attributes->count; i++) {
        json_open(json, NULL, '{');
        json_put_string(json, "name", abbreviate(json->arena, attributes->at[i].name));
        json_put_string(json, "text", abbreviate(json->arena, attributes->at[i].text));
        json_close(json, '}');
    }
    json_close(json, ']');
}

void facts_of_layers(Text *json, const Context *context) {
    json_open(json, "layers", '[');
    for (int i = 0; i < context->outline.count; i++) {
        const OutlineLayer *layer = context->outline.at[i];
        json_open(json, NULL, '{');
        json_put_string(json, "name", layer->location->layer);
        json_put_string(json, "op", layer->location->op);
        const char *module = layer->find_module ? layer->find_module(context->arena, layer->source) : NULL;
        if (module)
            json_put_string(json, "module", module);
        if (layer->list_attributes) {
            SourceAttributes attributes = layer->list_attributes(context->arena, layer->source);
            put_attributes(json, &attributes);
        }
        put_named_values(json, "inputs", &layer->inputs);
        put_named_values(json, "outputs", &layer->outputs);
        json_close(json, '}');
    }
    json_close(json, ']');
}

typedef struct Writer {
    Text *json;
    const Plan *plan;
    Map numbers; /* of kernels, by their last node and by the storage that they fill */
    int kernel_count;
} Writer;

/* A stored node, with the nodes that are fused into it. */
typedef struct Group {
    LIST(const Node *) nodes;
    LIST(const Value *) inputs;
    Map seen;
} Group;

static void gather(Group *group, const Node *node);

static void gather_value(Group *group, const Value *value) {
    if (map_get_pointer(&group->seen, value))
        return;
    map_put_pointer(&group->seen, value, value);
    if (value->node && value->node->fused && !value->constant_depth)
        gather(group, value->node);
    else
        LIST_PUSH(group->seen.arena, group->inputs, value);
}

static void gather(Group *group, const Node *node) {
    for (int i = 0; i < node->operand_count; i++)
        gather_value(group, node->operands[i]);
    for (int i = 0; i < node->region_count; i++)
        for (int j = 0; j < node->regions[i]->results.count; j++)
            gather_value(group, node->regions[i]->results.at[j]);
    LIST_PUSH(group->seen.arena, group->nodes, node);
}

/* The node that gives a group its name: the last matmul or convolution, else the last reduction, else the last node. */
static const Node *find_main_node(const Group *group) {
    const Node *main_node = group->nodes.at[group->nodes.count - 1];
    static const OpKind kinds[] = {OP_REDUCTION, OP_CONTRACTION};
    for (int kind = 0; kind < COUNT_OF(kinds); kind++)
        for (int i = 0; i < group->nodes.count; i++)
            main_node = group->nodes.at[i]->op->kind == kinds[kind] ? group->nodes.at[i] : main_node;
    return main_node;
}

static void put_values(Text *json, const char *key, const Value *const *values, int count) {
    json_open(json, key, '[');
    for (int i = 0; i < count; i++)
        put_value(json, values[i]->name ? values[i]->name : arena_format(json->arena, "%%%d", values[i]->id),
                  values[i]);
    json_close(json, ']');
}

static void put_operation(Text *json, const Node *node) {
    json_open(json, NULL, '{');
    json_put_string(json, "op", node->op->name);
    json_put_string(json, "type", value_type_text(json->arena, node->results[0]));
    json_open(json, "layers", '[');
    for (const Location *place = node->location; place; place = place->also)
        json_put_string(json, NULL, place->layer);
    json_close(json, ']');
    json_close(json, '}');
}

/* The best tile of each method, and the one that was chosen, which after tuning may be none of those. */
static void put_choices(Text *json, const Kernel *kernel) {
    bool is_shown[METHOD_COUNT] = {0};
    json_open(json, "choices", '[');
    for (const Choice *choice = kernel->choices; choice < kernel->choices + kernel->choice_count; choice++) {
        if (is_shown[choice->method] && choice != kernel->chosen)
            continue;
        is_shown[choice->method] = true;
        json_open(json, NULL, '{');
        json_put_string(json, "method", method_name(choice->method));
        json_put_number(json, "rows", choice->tile.rows);
        json_put_number(json, "columns", choice->tile.vectors * kernel->target->lanes);
        json_put_number(json, "cycles", choice->cycles);
        json_put_number(json, "chosen", choice == kernel->chosen);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_put_number(json, "candidates", kernel->choice_count);
}

/* Records that a node or a storage belongs to the kernel being written, unless an earlier one has it. */
static void claim(Writer *writer, const void *thing) {
    if (thing && !map_get_pointer(&writer->numbers, thing))
        map_put_pointer(&writer->numbers, thing, arena_copy(writer->json->arena, &writer->kernel_count, sizeof(int)));
}

static void put_owner(const Writer *writer, const void *thing) {
    const int *number = map_get_pointer(&writer->numbers, thing);
    if (number)
        json_put_number(writer->json, "kernel", *number);
}

static void put_kernel(Writer *writer, const Node *node, int depth) {
    Text *json = writer->json;
    const Action *action = map_get_pointer(&writer->plan->actions, node);
    const Kernel *kernel = action ? action->kernel : NULL;
    Group group = {.seen = {.arena = json->arena}};
    gather(&group, node);
    const Node *main_node = find_main_node(&group);
    json_open(json, NULL, '{');
    json_put_string(json, "name", main_node->location->layer);
    json_put_string(json, "op", main_node->op->name);
    json_put_number(json, "depth", depth);
    if (main_node->op->kind == OP_CONTRACTION && integers_obstacle(main_node))
        json_put_string(json, "floatBecause", integers_obstacle(main_node));
    put_values(json, "inputs", group.inputs.at, group.inputs.count);
    put_values(json, "outputs", (const Value *const *)node->results, node->result_count);
    json_open(json, "operations", '[');
    for (int i = 0; i < group.nodes.count; i++)
        put_operation(json, group.nodes.at[i]);
    json_close(json, ']');
    if (kernel && kernel->chosen)
        put_choices(json, kernel);
    json_close(json, '}');
    claim(writer, node);
    for (int i = 0; i < node->result_count; i++)
        claim(writer, writer->plan->storage[node->results[i]->id]);
    for (int i = 0; kernel && i < kernel->tensors.count; i++)
        claim(writer, action->tensors[i]);
    writer->kernel_count++;
}

static void put_region(Writer *writer, const Region *region, int depth) {
    FOR_EACH_NODE (node, region) {
        for (int i = 0; i < node->region_count; i++)
            put_region(writer, node->regions[i], depth + 1);
        if (node->result_count && !node->fused && !node->results[0]->constant_depth)
            put_kernel(writer, node, depth);
    }
}

/* Steps that do the same work share their source. */
static void put_steps(const Writer *writer, const Program *program) {
    Text *json = writer->json;
    Tasks tasks = {.numbers = {.arena = json->arena}};
    json_open(json, "steps", '[');
    for (const Step *step = program->steps.at; step && step < program->steps.at + program->steps.count; step++) {
        json_open(json, NULL, '{');
        put_owner(writer, step->node);
        json_put_string(json, "algorithm", step->algorithm);
        json_put_number(json, "flops", (double)step->flops);
        json_put_number(json, "bytes", (double)step->bytes);
        if (step->source)
            json_put_number(json, "source", tasks_add(&tasks, step->source, (KernelNeeds){0}));
        json_close(json, '}');
    }
    json_close(json, ']');
    json_open(json, "sources", '[');
    for (int i = 0; i < tasks.bodies.count; i++)
        json_put_lines(json, NULL, arena_format(json->arena, "TN_TASK(task_%d)%s", i, tasks.bodies.at[i]));
    json_close(json, ']');
}

static void put_storage(const Writer *writer, const Storage *storage) {
    Text *json = writer->json;
    Sym count = shape_count(writer->plan->context->pool, storage->shape);
    json_open(json, NULL, '{');
    put_owner(writer, storage);
    json_put_string(json, "type", type_text(json->arena, KIND_TENSOR, storage->dtype, storage->shape));
    json_put_number(json, "bytes", (double)dtype_bytes(storage->dtype, sym_typical(count)));
    if (storage->kind == STORAGE_FIXED)
        json_put_number(json, "offset", (double)storage->offset);
    else
        json_put_number(json, "slot",
                        storage->number + (storage->kind == STORAGE_POOLED ? writer->plan->input_sized_count : 0));
    json_put_number(json, "first", storage->first);
    json_put_number(json, "last", storage->last);
    json_close(json, '}');
}

void facts_of_program(Text *json, const Program *program) {
    const Plan *plan = program->plan;
    Writer writer = {json, plan, {.arena = json->arena}, 0};
    json_put_string(json, "target", program->target->name);
    json_put_number(json, "weightBytes", (double)(program->weight_bytes + program->packed_bytes));
    json_put_number(json, "fixedBytes", (double)plan->fixed_bytes);
    json_open(json, "kernels", '[');
    put_region(&writer, program->graph->body, 0);
    json_close(json, ']');
    put_steps(&writer, program);
    json_open(json, "memory", '[');
    for (int i = 0; i < plan->transient.count; i++)
        put_storage(&writer, plan->transient.at[i]);
    json_close(json, ']');
}
