/* Cuts a graph at the boundaries of the user's layers. */
#include "passes/cut.h"

#include "passes/pipeline.h"

enum { MAX_EXPOSED_CONSTANT = 1 << 12 };

static bool can_be_output(const Value *value) {
    return value->kind == KIND_TENSOR &&
           (!value->constant_depth || shape_static_count(&value->shape) <= MAX_EXPOSED_CONSTANT);
}

static NamedValues values_of_layers(const Context *context, int first, int last) {
    NamedValues values = {0};
    for (int i = first; i <= last; i++) {
        const NamedValues *outputs = &context->outline.at[i]->outputs;
        for (int j = 0; j < outputs->count; j++)
            if (can_be_output(outputs->at[j].value))
                LIST_PUSH(context->arena, values, outputs->at[j]);
    }
    return values;
}

static void expose_all(Context *context, Graph *graph) {
    Map exposed = {.arena = context->arena};
    for (int i = 0; i < graph_output_count(graph); i++)
        map_put_string(&exposed, graph->output_names.at[i], graph);
    NamedValues values = values_of_layers(context, 0, context->outline.count - 1);
    for (int i = 0; i < values.count; i++) {
        if (!map_get_string(&exposed, values.at[i].name))
            graph_add_output(context, graph, values.at[i].name, values.at[i].value);
        map_put_string(&exposed, values.at[i].name, graph);
    }
}

/* Removes the later layers. A value whose use count then drops was read by them, and becomes an output. */
static void cut_back(Context *context, Graph *graph, const Cut *cut) {
    Region *body = graph->body;
    NamedValues values = values_of_layers(context, cut->first, cut->last);
    int *uses = ARENA_ARRAY(context->arena, int, context->value_count);
    graph_count_uses(graph);
    for (int i = 0; i < values.count; i++)
        uses[values.at[i].value->id] = values.at[i].value->uses;
    while (body->last != context->outline.at[cut->last]->last)
        region_remove(body, body->last);
    body->results.count = graph->output_names.count = graph->states.count;
    for (int i = 0; i < graph->states.count; i++) { /* each keeps its value */
        body->results.at[i] = body->parameters.at[graph_input_count(graph) + i];
        graph->output_names.at[i] = body->results.at[i]->name;
    }
    graph_count_uses(graph);
    for (int i = 0; i < values.count; i++) {
        Value *value = values.at[i].value;
        if (uses[value->id] > value->uses)
            graph_add_output(context, graph, values.at[i].name, value);
        uses[value->id] = 0;
    }
}

static bool is_size_of_input(const Region *body, Sym size) {
    for (int i = 0; i < body->parameters.count; i++)
        for (int axis = 0; axis < body->parameters.at[i]->shape.rank; axis++)
            if (body->parameters.at[i]->shape.dims[axis] == size)
                return true;
    return false;
}

static bool can_be_input(const Region *body, const Value *value) {
    for (int axis = 0; axis < value->shape.rank; axis++)
        if (!sym_is_const(value->shape.dims[axis]) && !is_size_of_input(body, value->shape.dims[axis]))
            return false;
    return value->node && !value->constant_depth && !value->elements;
}

/* The value keeps its users, and its producer gets a new, unused result. */
static void make_input(Context *context, Graph *graph, const NamedValue *named) {
    Value *value = named->value;
    Node *producer = value->node;
    for (int i = 0; i < producer->result_count; i++) {
        if (producer->results[i] != value)
            continue;
        producer->results[i] = value_create(context, value->dtype, &value->shape);
        producer->results[i]->node = producer;
    }
    value->node = NULL;
    value->name = named->name;
    graph_add_input(context, graph, value);
}

/* One of the model's own inputs stays if it binds a symbol. */
static void drop_unused_inputs(Region *body, int own_count) {
    int kept = 0;
    for (int i = 0; i < body->parameters.count; i++) {
        Value *input = body->parameters.at[i];
        if (input->uses || (i < own_count && shape_static_count(&input->shape) < 0))
            body->parameters.at[kept++] = input;
    }
    body->parameters.count = kept;
}

Status graph_cut(Context *context, Graph *graph, const Cut *cut) {
    if (cut->exposes_all) {
        expose_all(context, graph);
        return STATUS_OK;
    }
    if (!context->outline.count)
        return STATUS_OK;
    int own_count = graph_input_count(graph);
    NamedValues earlier = values_of_layers(context, 0, cut->first - 1);
    cut_back(context, graph, cut);
    for (int i = 0; i < earlier.count; i++)
        if (can_be_input(graph->body, earlier.at[i].value))
            make_input(context, graph, &earlier.at[i]);
    TRY(pass_dead_code(context, graph));
    drop_unused_inputs(graph->body, own_count);
    return STATUS_OK;
}
