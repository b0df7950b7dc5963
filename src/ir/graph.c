/* The structure of graphs: regions, values and locations. */
#include "ir/graph.h"

#include "base/integer.h"

#include <string.h>

enum { MAX_MERGED_LOCATIONS = 16 };

Context *context_create(Arena *arena, const OpTable *ops) {
    Context *context = ARENA_NEW(arena, Context);
    context->arena = arena;
    context->ops = ops;
    context->pool = ARENA_NEW(arena, Pool);
    pool_init(context->pool, arena);
    return context;
}

Graph *graph_create(Context *context) {
    Graph *graph = ARENA_NEW(context->arena, Graph);
    graph->body = region_create(context, NULL);
    return graph;
}

int graph_input_count(const Graph *graph) {
    return graph->body->parameters.count - graph->states.count;
}

int graph_output_count(const Graph *graph) {
    return graph->body->results.count - graph->states.count;
}

void graph_add_input(Context *context, Graph *graph, Value *value) {
    int place = graph_input_count(graph);
    LIST_INSERT(context->arena, graph->body->parameters, place, value);
}

void graph_add_output(Context *context, Graph *graph, const char *name, Value *value) {
    int place = graph_output_count(graph);
    LIST_INSERT(context->arena, graph->output_names, place, name);
    LIST_INSERT(context->arena, graph->body->results, place, value);
}

bool graph_can_keep(const Value *state, const Value *next) {
    if (state->kind != KIND_TENSOR || next->kind != KIND_TENSOR || state->dtype == DTYPE_STRING ||
        next->dtype != state->dtype || next->shape.rank != state->shape.rank)
        return false;
    for (int axis = 0; axis < state->shape.rank; axis++)
        if (sym_is_const(state->shape.dims[axis]) && next->shape.dims[axis] != state->shape.dims[axis])
            return false;
    return true;
}

void graph_add_state(Context *context, Graph *graph, Value *parameter, Value *next, const void *initial) {
    ValueList *parameters = &graph->body->parameters;
    for (int i = 0; i + 1 < parameters->count; i++) {
        if (parameters->at[i] != parameter)
            continue;
        parameters->at[i] = parameters->at[i + 1];
        parameters->at[i + 1] = parameter;
    }
    LIST_PUSH(context->arena, graph->output_names, parameter->name);
    LIST_PUSH(context->arena, graph->body->results, next);
    LIST_PUSH(context->arena, graph->states, initial);
}

/* Definitions come before their uses, so one walk can both reset and count. */
static void count_uses(Region *region) {
    for (int i = 0; i < region->parameters.count; i++)
        region->parameters.at[i]->uses = 0;
    FOR_EACH_NODE (node, region) {
        for (int i = 0; i < node->operand_count; i++)
            node->operands[i]->uses++;
        for (int i = 0; i < node->region_count; i++)
            count_uses(node->regions[i]);
        for (int i = 0; i < node->result_count; i++)
            node->results[i]->uses = 0;
    }
    for (int i = 0; i < region->results.count; i++)
        region->results.at[i]->uses++;
}

void graph_count_uses(Graph *graph) {
    count_uses(graph->body);
}

Region *region_create(Context *context, Region *parent) {
    Region *region = ARENA_NEW(context->arena, Region);
    region->parent = parent;
    region->guarded.arena = context->arena;
    return region;
}

Value *region_add_parameter(Context *context, Region *region, DType dtype, const Shape *shape) {
    Value *value = value_create(context, dtype, shape);
    LIST_PUSH(context->arena, region->parameters, value);
    return value;
}

void region_add_counter(Context *context, Region *region, Sym trips) {
    const char *name = arena_format(context->arena, "i%d", context->bound_count++);
    region->trips = trips;
    region->counter = sym_symbol(context->pool, name, 0, int_max(int_min(trips->high, MAX_TRIPS), 2) - 1);
    map_put_pointer(&region->guarded, sym_lt(region->counter, trips), region);
}

Sym region_bind_size(Context *context, Region *region) {
    Sym size = sym_symbol(context->pool, arena_format(context->arena, "n%d", context->bound_count++), 0, MAX_TRIPS);
    region->binds = symset_union(context->arena, region->binds, size->symbols);
    return size;
}

static bool uses_any(Sym size, SymSet symbols) {
    for (int i = 0; i < symbols.count; i++)
        if (sym_uses(size, symbols.at[i]))
            return true;
    return false;
}

bool region_binds_any(const Region *region, Sym size) {
    if (!size->symbols.count)
        return false;
    FOR_EACH_NODE (node, region)
        if (uses_any(size, node->binds))
            return true;
    return uses_any(size, region->binds) || (region->counter && sym_uses(size, region->counter));
}

Shape region_export_pattern(const Region *region, const Shape *pattern) {
    Shape outside = *pattern;
    for (int axis = 0; axis < outside.rank; axis++)
        if (region_binds_any(region, outside.dims[axis]))
            outside.dims[axis] = sym_const(outside.dims[axis]->pool, ANY_SIZE);
    return outside;
}

void region_append(Region *region, Node *node) {
    node->parent = region;
    node->previous = region->last;
    node->next = NULL;
    *(region->last ? &region->last->next : &region->first) = node;
    region->last = node;
}

/* The node keeps its own links, so a traversal may remove its current node. */
void region_remove(Region *region, Node *node) {
    *(node->previous ? &node->previous->next : &region->first) = node->next;
    *(node->next ? &node->next->previous : &region->last) = node->previous;
}

Value *value_create(Context *context, DType dtype, const Shape *shape) {
    Value *value = ARENA_NEW(context->arena, Value);
    value->id = context->value_count++;
    value->dtype = dtype;
    value->shape = *shape;
    return value;
}

Node *value_producer(const Value *value, const OpDef *op) {
    return value->node && value->node->op == op ? value->node : NULL;
}

const char *value_type_text(Arena *arena, const Value *value) {
    return type_text(arena, value->kind, value->dtype, &value->shape);
}

const Location *location_create(Arena *arena, const char *layer, const char *op) {
    Location *location = ARENA_NEW(arena, Location);
    *location = (Location){.layer = layer ? layer : "", .op = op ? op : ""};
    return location;
}

/* Appends the locations of `chain` that are not in `places` yet, and returns the new count. */
static int collect_places(const Location **places, int count, const Location *chain) {
    for (; chain && count < MAX_MERGED_LOCATIONS; chain = chain->also) {
        bool known = false;
        for (int i = 0; i < count && !known; i++)
            known = !strcmp(places[i]->layer, chain->layer) && !strcmp(places[i]->op, chain->op);
        if (!known)
            places[count++] = chain;
    }
    return count;
}

const Location *location_merge(Arena *arena, const Location *first, const Location *second) {
    const Location *places[MAX_MERGED_LOCATIONS];
    int before = collect_places(places, 0, first), count = collect_places(places, before, second);
    if (count == before)
        return first;
    Location *merged = ARENA_ARRAY(arena, Location, count);
    for (int i = 0; i < count; i++) {
        merged[i] = *places[i];
        merged[i].also = i + 1 < count ? &merged[i + 1] : NULL;
    }
    return merged;
}
