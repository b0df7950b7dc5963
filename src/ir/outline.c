/* Builds and searches the outline of a model. */
#include "ir/outline.h"

#include "base/spelling.h"
#include "ir/op.h"

#include <string.h>

OutlineLayer *outline_add_layer(Context *context, const Region *body, const Location *location) {
    OutlineLayer *layer = ARENA_NEW(context->arena, OutlineLayer);
    *layer = (OutlineLayer){.location = location, .last = body->last};
    LIST_PUSH(context->arena, context->outline, layer);
    return layer;
}

typedef struct Namer {
    Map by_value, taken;
} Namer;

static const char *name_value(Namer *namer, const Value *value, const char *stem) {
    const char *name = map_get_pointer(&namer->by_value, value);
    if (name)
        return name;
    name = map_get_string(&namer->taken, stem) ? arena_format(namer->taken.arena, "%s#%d", stem, value->id) : stem;
    map_put_string(&namer->taken, name, name);
    map_put_pointer(&namer->by_value, value, name);
    return name;
}

void outline_infer(Context *context, const Graph *graph) {
    Arena *arena = context->arena;
    const Region *body = graph->body;
    Namer namer = {{.arena = arena}, {.arena = arena}};
    for (int i = 0; i < body->parameters.count; i++)
        name_value(&namer, body->parameters.at[i], body->parameters.at[i]->name);
    for (int i = 0; i < body->results.count; i++)
        name_value(&namer, body->results.at[i], graph->output_names.at[i]);
    FOR_EACH_NODE (node, body) {
        if (!node->result_count || node->results[0]->constant_depth)
            continue;
        const Location *place = *node->location->op ? node->location : location_create(arena, "", node->op->name);
        OutlineLayer *layer = outline_add_layer(context, body, place);
        layer->last = node;
        for (int i = 0; i < node->operand_count; i++) {
            Value *operand = node->operands[i];
            LIST_PUSH(arena, layer->inputs, (NamedValue){name_value(&namer, operand, "constant"), operand});
        }
        for (int i = 0; i < node->result_count; i++) {
            const char *name = name_value(&namer, node->results[i], *place->layer ? place->layer : node->op->name);
            LIST_PUSH(arena, layer->outputs, (NamedValue){name, node->results[i]});
        }
    }
}

Value *outline_find(const Context *context, const char *name, int *layer) {
    for (int i = context->outline.count - 1; i >= 0; i--) {
        const NamedValues *outputs = &context->outline.at[i]->outputs;
        for (int j = 0; j < outputs->count; j++) {
            if (strcmp(outputs->at[j].name, name) != 0)
                continue;
            if (layer)
                *layer = i;
            return outputs->at[j].value;
        }
    }
    return NULL;
}

static Value *find_layer_output(const Context *context, const char *name) {
    for (int i = context->outline.count - 1; i >= 0; i--) {
        const OutlineLayer *layer = context->outline.at[i];
        if (layer->outputs.count && !strcmp(layer->location->layer, name))
            return layer->outputs.at[0].value;
    }
    return NULL;
}

static Status refuse_name(Context *context, const char *name) {
    diagnose(&context->diagnostic, "unknown-value", "no layer is named '%s' or yields a value with that name", name);
    LIST(const char *) names = {0};
    for (int i = 0; i < context->outline.count; i++) {
        const OutlineLayer *layer = context->outline.at[i];
        for (int j = 0; j < layer->outputs.count; j++)
            LIST_PUSH(context->arena, names, layer->outputs.at[j].name);
        LIST_PUSH(context->arena, names, layer->location->layer);
    }
    const char *nearest = nearest_name(name, names.at, names.count);
    if (nearest)
        return diagnose_help(&context->diagnostic, "did you mean '%s'?", nearest);
    return diagnose_help(&context->diagnostic,
                         "'tenon explain' shows the names; a value inside a branch or a loop cannot be an output");
}

Status outline_expose(Context *context, Graph *graph, const char *name) {
    for (int i = 0; i < graph->output_names.count; i++)
        if (!strcmp(graph->output_names.at[i], name))
            return STATUS_OK;
    Value *value = outline_find(context, name, NULL);
    value = value ? value : find_layer_output(context, name);
    if (!value)
        return refuse_name(context, name);
    graph_add_output(context, graph, name, value);
    return STATUS_OK;
}
