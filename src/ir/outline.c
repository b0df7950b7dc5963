/* Builds and searches the outline of a model. */
#include "ir/outline.h"

#include "base/spelling.h"
#include "base/text.h"
#include "ir/op.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

OutlineLayer *outline_add_layer(Context *context, const Region *body, const Location *location) {
    OutlineLayer *layer = ARENA_NEW(context->arena, OutlineLayer);
    *layer = (OutlineLayer){.location = location, .last = body->last};
    LIST_PUSH(context->arena, context->outline, layer);
    return layer;
}

const char *outline_list_text(Arena *arena, const void *list, int count,
                              const char *(*item)(Arena *arena, const void *list, int index)) {
    enum { MAX_SHOWN = 10 };
    Text text = {.arena = arena};
    text_put(&text, "[");
    for (int i = 0; i < count && i < MAX_SHOWN; i++)
        text_format(&text, "%s%s", i ? ", " : "", item(arena, list, i));
    if (count > MAX_SHOWN)
        text_format(&text, ", ... %d more", count - MAX_SHOWN);
    text_put(&text, "]");
    return text_string(&text);
}

const char *outline_float_text(Arena *arena, double number, DType dtype) {
    for (int digits = FLT_DIG;; digits++) {
        const char *text = arena_format(arena, "%.*g", digits, number);
        if (digits == DBL_DECIMAL_DIG || (dtype == DTYPE_F32 ? strtof(text, NULL) : strtod(text, NULL)) == number)
            return text;
    }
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

static bool is_computed(const Node *node) {
    return node->result_count && !node->results[0]->constant_depth;
}

static bool is_part_of(const Node *node, const OutlineLayer *layer) {
    const Location *place = node->location;
    return *place->layer && !strcmp(place->layer, layer->location->layer) && !strcmp(place->op, layer->location->op);
}

/* Going backwards, so that a layer's name goes to the last value that it computes. */
static void name_values(Namer *namer, const Graph *graph) {
    const Region *body = graph->body;
    for (int i = 0; i < body->parameters.count; i++)
        name_value(namer, body->parameters.at[i], body->parameters.at[i]->name);
    for (int i = 0; i < graph_output_count(graph); i++)
        name_value(namer, body->results.at[i], graph->output_names.at[i]);
    FOR_EACH_NODE_REVERSED (node, body)
        for (int i = 0; i < node->result_count && is_computed(node); i++)
            name_value(namer, node->results[i], *node->location->layer ? node->location->layer : node->op->name);
}

/* The latest results come first among the layer's outputs. */
static void extend_layer(Namer *namer, OutlineLayer *layer, Node *node) {
    Arena *arena = namer->taken.arena;
    layer->last = node;
    for (int i = 0; i < node->operand_count; i++) {
        Value *operand = node->operands[i];
        if (!operand->node || !is_computed(operand->node) || !is_part_of(operand->node, layer))
            LIST_PUSH(arena, layer->inputs, (NamedValue){name_value(namer, operand, "constant"), operand});
    }
    for (int i = 0; i < node->result_count; i++) {
        NamedValues *outputs = &layer->outputs;
        LIST_PUSH(arena, *outputs, (NamedValue){0});
        outputs->at[outputs->count - 1] = outputs->at[i];
        outputs->at[i] = (NamedValue){map_get_pointer(&namer->by_value, node->results[i]), node->results[i]};
    }
}

void outline_infer(Context *context, const Graph *graph) {
    Namer namer = {{.arena = context->arena}, {.arena = context->arena}};
    OutlineLayer *layer = NULL;
    name_values(&namer, graph);
    FOR_EACH_NODE (node, graph->body) {
        if (!is_computed(node))
            continue;
        const Location *place = node->location;
        if (!layer || !is_part_of(node, layer))
            layer = outline_add_layer(context, graph->body,
                                      *place->op ? place : location_create(context->arena, "", node->op->name));
        extend_layer(&namer, layer, node);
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
    for (int i = 0; i < graph_output_count(graph); i++)
        if (!strcmp(graph->output_names.at[i], name))
            return STATUS_OK;
    Value *value = outline_find(context, name, NULL);
    value = value ? value : find_layer_output(context, name);
    if (!value)
        return refuse_name(context, name);
    graph_add_output(context, graph, name, value);
    return STATUS_OK;
}
