/* Expands calls of model-local functions, so that the rest of the importer meets only operators.
 *
 * Each call gets a copy of the body in which every value has a name that the model does not use. Identity nodes, which
 * cost nothing, join the copy to the call's inputs and outputs. */
#include "import/onnx/operators.h"

#include <inttypes.h>
#include <string.h>

enum { MAX_DEPTH = 128, IDENTITY_OPSET = 21 };

typedef struct Expander {
    Context *context;
    Arena *arena;
    Map functions; /* by key_of */
    Map taken;     /* the names of values in the model's own graphs */
    int name_count, nesting, calls_open;
    int node_count; /* limited, since functions that each call the next twice expand exponentially */
} Expander;

/* One call while it is expanded. NULL stands for the model's own graphs, whose nodes are kept as they are. */
typedef struct Call {
    const struct Call *caller;
    const OnnxNode *node;
    const OnnxFunction *function;
    Map names; /* a name in the function -> its name in the copy */
    int depth;
} Call;

static Status expand_nodes(Expander *expander, Call *call, const OnnxGraph *from, OnnxGraph *to);

static const char *key_of(Arena *arena, const OnnxNode *node) {
    return arena_format(arena, "%zu %zu %s%s%s", strlen(node->domain), strlen(node->op), node->domain, node->op,
                        node->overload ? node->overload : "");
}

PRINTF_LIKE(4, 5)
static Status fail_at(Expander *expander, const OnnxNode *node, const char *code, const char *format, ...) {
    Builder builder = builder_create(expander->context, NULL);
    builder.location = location_create(expander->arena, onnx_node_label(node), node->op);
    va_list arguments;
    va_start(arguments, format);
    const char *message = arena_vformat(expander->arena, format, arguments);
    va_end(arguments);
    return builder_fail(&builder, code, "%s", message);
}

static void take_names(Expander *expander, const OnnxNames *names) {
    for (int i = 0; i < names->count; i++)
        map_put_string(&expander->taken, names->at[i], expander);
}

static void take_graph_names(Expander *expander, const OnnxGraph *graph) {
    take_names(expander, &graph->outputs);
    for (int i = 0; i < graph->inputs.count; i++)
        map_put_string(&expander->taken, graph->inputs.at[i].name, expander);
    for (int i = 0; i < graph->initializers.count; i++)
        map_put_string(&expander->taken, graph->initializers.at[i]->name, expander);
    for (int i = 0; i < graph->nodes.count; i++) {
        const OnnxNode *node = &graph->nodes.at[i];
        take_names(expander, &node->inputs);
        take_names(expander, &node->outputs);
        for (int j = 0; j < node->attributes.count; j++)
            if (node->attributes.at[j].graph)
                take_graph_names(expander, node->attributes.at[j].graph);
    }
}

static const char *renamed(Expander *expander, Call *call, const char *name) {
    if (!call || !name[0])
        return name;
    const char *fresh = map_get_string(&call->names, name);
    if (fresh)
        return fresh;
    do
        fresh = arena_format(expander->arena, "%s#%d", name, ++expander->name_count);
    while (map_get_string(&expander->taken, fresh));
    map_put_string(&call->names, name, fresh);
    return fresh;
}

static OnnxNames renamed_list(Expander *expander, Call *call, const OnnxNames *names) {
    OnnxNames list = {0};
    for (int i = 0; i < names->count; i++)
        LIST_PUSH(expander->arena, list, renamed(expander, call, names->at[i]));
    return list;
}

static Status copy_graph(Expander *expander, Call *call, OnnxGraph **graph) {
    Arena *arena = expander->arena;
    const OnnxGraph *from = *graph;
    OnnxGraph *to = *graph = arena_copy(arena, from, sizeof *from);
    to->nodes.count = to->nodes.capacity = to->inputs.count = to->inputs.capacity = 0;
    to->initializers.count = to->initializers.capacity = 0;
    to->outputs = renamed_list(expander, call, &from->outputs);
    for (int i = 0; i < from->inputs.count; i++) {
        LIST_PUSH(arena, to->inputs, from->inputs.at[i]);
        to->inputs.at[i].name = renamed(expander, call, from->inputs.at[i].name);
    }
    for (int i = 0; i < from->initializers.count; i++) {
        OnnxTensor *tensor = arena_copy(arena, from->initializers.at[i], sizeof *tensor);
        tensor->name = renamed(expander, call, tensor->name);
        LIST_PUSH(arena, to->initializers, tensor);
    }
    return expand_nodes(expander, call, from, to);
}

static const OnnxAttribute *find_attribute(const OnnxNode *node, const char *name) {
    for (int i = 0; i < node->attributes.count; i++)
        if (!strcmp(node->attributes.at[i].name, name))
            return &node->attributes.at[i];
    return NULL;
}

/* An attribute whose reference has neither a value nor a default is left out. */
static Status copy_attribute(Expander *expander, Call *call, OnnxAttribute attribute, OnnxNode *node) {
    const char *name = attribute.name, *reference = attribute.reference;
    if (reference && !call)
        return fail_at(expander, node, "invalid-attribute", "the attribute '%s' refers to '%s' outside any function",
                       name, reference);
    const OnnxAttribute *given = reference ? find_attribute(call->node, reference) : NULL;
    const OnnxAttribute *value = !reference ? &attribute
                                 : given    ? given
                                            : find_attribute(&call->function->header, reference);
    if (!value)
        return STATUS_OK;
    OnnxAttribute copy = *value;
    copy.name = name;
    if (copy.graph) {
        if (++expander->nesting > MAX_GRAPH_NESTING)
            return fail_at(expander, node, "unsupported-model", "branches and loops are nested more than %d deep",
                           MAX_GRAPH_NESTING);
        /* A graph that the caller gave is in the caller's names already. */
        TRY(copy_graph(expander, given ? NULL : call, &copy.graph));
        expander->nesting--;
    }
    LIST_PUSH(expander->arena, node->attributes, copy);
    return STATUS_OK;
}

static Status adopt_node(Expander *expander, Call *call, OnnxNode *node) {
    node->name = arena_format(expander->arena, "%s/%s", onnx_node_label(call->node), onnx_node_label(node));
    node->inputs = renamed_list(expander, call, &node->inputs);
    node->outputs = renamed_list(expander, call, &node->outputs);
    for (int i = 0; i < call->function->opsets.count; i++)
        if (!strcmp(call->function->opsets.at[i].domain, node->domain))
            node->opset = call->function->opsets.at[i].version;
    if (!node->domain[0] && node->opset > ONNX_NEWEST_OPSET)
        return fail_at(expander, call->node, "unsupported-opset",
                       "the function uses opset %" PRId64 ", and the newest known is %d", node->opset,
                       ONNX_NEWEST_OPSET);
    return STATUS_OK;
}

static void add_identity(Expander *expander, const Call *call, const char *from, const char *name, OnnxGraph *to) {
    OnnxNode node = {.name = onnx_node_label(call->node), .op = "Identity", .domain = "", .opset = IDENTITY_OPSET};
    expander->node_count++;
    LIST_PUSH(expander->arena, node.inputs, from);
    LIST_PUSH(expander->arena, node.outputs, name);
    LIST_PUSH(expander->arena, to->nodes, node);
}

static bool declares_attribute(const OnnxFunction *function, const char *name) {
    for (int i = 0; i < function->attributes.count; i++)
        if (!strcmp(function->attributes.at[i], name))
            return true;
    return find_attribute(&function->header, name);
}

static Status check_call(Expander *expander, const Call *call) {
    const OnnxNode *node = call->node, *header = &call->function->header;
    for (const Call *outer = call->caller; outer; outer = outer->caller)
        if (outer->function == call->function)
            return fail_at(expander, node, "invalid-model", "the function calls itself");
    if (call->depth > MAX_DEPTH)
        return fail_at(expander, node, "unsupported-model", "functions are nested more than %d deep", MAX_DEPTH);
    if (node->inputs.count > header->inputs.count || node->outputs.count > header->outputs.count)
        return fail_at(expander, node, "invalid-model",
                       "it has %d inputs and %d outputs, but the function has only %d and %d", node->inputs.count,
                       node->outputs.count, header->inputs.count, header->outputs.count);
    for (int i = 0; i < node->attributes.count; i++)
        if (!declares_attribute(call->function, node->attributes.at[i].name))
            return fail_at(expander, node, "unsupported-attribute", "the function has no attribute '%s'",
                           node->attributes.at[i].name);
    return STATUS_OK;
}

static Status expand_call(Expander *expander, Call *call, OnnxGraph *to) {
    const OnnxNode *node = call->node, *header = &call->function->header;
    TRY(check_call(expander, call));
    for (int i = 0; i < header->inputs.count; i++) {
        if (i < node->inputs.count && node->inputs.at[i][0])
            add_identity(expander, call, node->inputs.at[i], renamed(expander, call, header->inputs.at[i]), to);
        else
            map_put_string(&call->names, header->inputs.at[i], "");
    }
    expander->calls_open++;
    TRY(expand_nodes(expander, call, &call->function->body, to));
    expander->calls_open--;
    for (int i = 0; i < node->outputs.count; i++)
        if (node->outputs.at[i][0])
            add_identity(expander, call, renamed(expander, call, header->outputs.at[i]), node->outputs.at[i], to);
    return STATUS_OK;
}

static Status expand_node(Expander *expander, Call *call, const OnnxNode *original, OnnxGraph *to) {
    OnnxNode node = *original;
    node.attributes.count = node.attributes.capacity = 0;
    if (call)
        TRY(adopt_node(expander, call, &node));
    if ((call || expander->calls_open) && ++expander->node_count > MAX_EXPANDED_NODES)
        return fail_at(expander, &node, "unsupported-model", "the functions expand to more than %d nodes",
                       MAX_EXPANDED_NODES);
    for (int i = 0; i < original->attributes.count; i++)
        TRY(copy_attribute(expander, call, original->attributes.at[i], &node));
    const OnnxFunction *function = map_get_string(&expander->functions, key_of(expander->arena, &node));
    if (function)
        return expand_call(expander,
                           &(Call){call, &node, function, {.arena = expander->arena}, call ? call->depth + 1 : 1}, to);
    LIST_PUSH(expander->arena, to->nodes, node);
    return STATUS_OK;
}

static Status expand_nodes(Expander *expander, Call *call, const OnnxGraph *from, OnnxGraph *to) {
    for (int i = 0; i < from->nodes.count; i++)
        TRY(expand_node(expander, call, &from->nodes.at[i], to));
    return STATUS_OK;
}

Status onnx_expand_functions(Context *context, OnnxModel *model) {
    if (!model->functions.count)
        return STATUS_OK;
    Arena *arena = context->arena;
    Expander expander = {context, arena, .functions.arena = arena, .taken.arena = arena};
    for (int i = 0; i < model->functions.count; i++) {
        const OnnxFunction *function = &model->functions.at[i];
        const char *key = key_of(arena, &function->header);
        if (map_get_string(&expander.functions, key))
            return diagnose(&context->diagnostic, "invalid-model", "the function '%s' is defined twice",
                            function->header.op);
        map_put_string(&expander.functions, key, function);
    }
    take_graph_names(&expander, model->graph);
    return copy_graph(&expander, NULL, &model->graph);
}
