/* TFLite's variables, which become the graph's states. */
#include "import/tflite/importer.h"
#include "layers/checks.h"
#include "ops/constant.h"

#include <string.h>

TfliteVariable *tflite_resource(TfliteWalk *walk, const TfliteOperator *handle) {
    enum { CONTAINER, SHARED_NAME };
    Arena *arena = walk->builder.context->arena;
    const char *container = flat_string(handle->options, CONTAINER);
    const char *name =
        arena_format(arena, "%s%s%s", container, *container ? "/" : "", flat_string(handle->options, SHARED_NAME));
    walk->expanded += (int64_t)strlen(name) / 64;
    TfliteVariable *variable = map_get_string(&walk->resources, name);
    if (!variable) {
        variable = arena_copy(arena, &(TfliteVariable){.name = name}, sizeof *variable);
        map_put_string(&walk->resources, name, variable);
    }
    return variable;
}

void tflite_find_assignments(TfliteWalk *walk) {
    const TfliteSubgraph *entry = walk->model.entry;
    TfliteVariable **handles = ARENA_ARRAY(walk->builder.context->arena, TfliteVariable *, entry->tensors.count);
    for (int i = 0; i < entry->operators.count && walk->expanded < MAX_EXPANDED_NODES; i++) {
        const TfliteOperator *op = &entry->operators.at[i];
        const TfliteTensor *first = op->inputs.count ? op->inputs.at[0] : NULL;
        if (!strcmp(op->name, "VAR_HANDLE") && op->outputs.count)
            handles[op->outputs.at[0]->index] = tflite_resource(walk, op);
        else if (!strcmp(op->name, "ASSIGN_VARIABLE") && first && handles[first->index])
            handles[first->index]->is_assigned = true;
    }
}

void tflite_keep(TfliteWalk *walk, TfliteVariable *variable, Value *first) {
    Builder *builder = &walk->builder;
    if (!first || builder->failed)
        return;
    if (!first->constant_depth) {
        refuse(builder, "unsupported-value", "the first value of the variable '%s' is not a constant", variable->name);
        return;
    }
    Arena *arena = builder->context->arena;
    const ValueList *parameters = &walk->graph->body->parameters;
    for (int i = 0; i < parameters->count; i++)
        if (!strcmp(parameters->at[i]->name, variable->name))
            variable->name = arena_format(arena, "%s_state%d", variable->name, walk->states.count);
    variable->initial = constant_data(builder->pool, first);
    variable->parameter = region_add_parameter(builder->context, walk->graph->body, first->dtype, &first->shape);
    variable->parameter->name = variable->name;
    variable->value = variable->parameter;
    LIST_PUSH(arena, walk->states, variable);
}

void tflite_assign(TfliteWalk *walk, TfliteVariable *variable, Value *value) {
    Builder *builder = &walk->builder;
    const Value *state = variable->parameter;
    if (!value || builder->failed)
        return;
    if (walk->depth > (walk->is_initializing ? 1 : 0) || builder->region != walk->graph->body)
        refuse(builder, "unsupported-operator", "the variable '%s' is changed inside a branch, a loop or a call",
               variable->name);
    else if (walk->is_initializing && variable->is_assigned && !state)
        tflite_keep(walk, variable, value);
    else if (walk->is_initializing && state)
        refuse(builder, "unsupported-operator", "the variable '%s' is initialized twice", variable->name);
    else if (!state)
        variable->value = value;
    else if (value->dtype != state->dtype)
        refuse(builder, "type-mismatch", "the variable '%s' is %s, but is given %s", variable->name,
               describe_type(builder, state), describe_type(builder, value));
    else if (ensure_shape(builder, value, &state->shape, "the variable's next value"))
        variable->value = build_reshape(builder, value, &state->shape);
}

void tflite_add_states(TfliteWalk *walk) {
    for (int i = 0; i < walk->states.count; i++) {
        const TfliteVariable *state = walk->states.at[i];
        graph_add_state(walk->builder.context, walk->graph, state->parameter, state->value, state->initial);
    }
}
