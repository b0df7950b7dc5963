/* TFLite's branches, loops, calls and resource variables. */
#include "import/tflite/layer.h"
#include "layers/repeat.h"

static ValueList call(TfliteLayer *layer, int callee, Value *const *arguments, int count) {
    TfliteWalk *walk = layer->scope->walk;
    return tflite_call(walk, tflite_callee(&walk->model, layer->op, callee), arguments, count);
}

static Value *as_condition(Builder *builder, Value *value) {
    if (value && value->dtype != DTYPE_BOOL)
        return refuse(builder, "type-mismatch", "a condition must be bool, not %s", dtype_name(value->dtype));
    return broadcast_single(builder, value, 0, "the condition");
}

static Value *branch(TfliteLayer *layer) {
    Builder *builder = layer->builder;
    Value *condition = as_condition(builder, layer->inputs[0]);
    Region *outer = builder->region, *regions[2];
    for (int i = 0; i < COUNT_OF(regions); i++) {
        builder->region = regions[i] = region_create(builder->context, outer);
        regions[i]->results = call(layer, i, layer->inputs + 1, layer->input_count - 1);
    }
    builder->region = outer;
    const Node *node = builder->failed ? NULL : build_if(builder, condition, regions[0], regions[1]);
    return node ? tflite_yield_all(layer, node->results, node->result_count) : NULL;
}

enum { CONDITION, BODY };

static Value *goes_on(TfliteLayer *layer, Value *const *carried) {
    ValueList results = call(layer, CONDITION, carried, layer->input_count);
    return results.count == 1 ? as_condition(layer->builder, results.at[0])
                              : refuse(layer->builder, "invalid-model", "its condition must have one output");
}

static void iterate(Builder *builder, void *user, Iteration *iteration) {
    TfliteLayer *layer = user;
    iteration->results = call(layer, BODY, iteration->carried, layer->input_count);
    if (iteration->results.count != layer->input_count)
        refuse(builder, "invalid-model", "its body must have as many outputs as inputs");
    iteration->condition = goes_on(layer, iteration->results.at);
}

static Value *loop(TfliteLayer *layer) {
    Repeat repeat = {NULL, goes_on(layer, layer->inputs), {layer->inputs, .count = layer->input_count}, iterate, layer};
    return layer->builder->failed ? NULL
                                  : tflite_yield_all(layer, repeat_build(layer->builder, &repeat), layer->input_count);
}

/* A composite operator comes with a subgraph that computes it. */
static Value *composite(TfliteLayer *layer) {
    ValueList results = call(layer, 0, layer->inputs, layer->input_count);
    return tflite_yield_all(layer, results.at, results.count);
}

/* It gives the variables their first values, which must be constants. */
static Value *initialize(TfliteLayer *layer) {
    TfliteWalk *walk = layer->scope->walk;
    if (walk->depth)
        return refuse(layer->builder, "unsupported-operator", "it is inside a branch, a loop or a call");
    walk->is_initializing = true;
    call(layer, 0, NULL, 0);
    walk->is_initializing = false;
    return NULL;
}

static Value *name_variable(TfliteLayer *layer) {
    const TfliteTensors *outputs = &layer->op->outputs;
    if (outputs->count != 1 || outputs->at[0]->dtype)
        return refuse(layer->builder, "invalid-model", "it must have one output, which is a resource");
    layer->scope->variables[outputs->at[0]->index] = tflite_resource(layer->scope->walk, layer->op);
    return NULL;
}

static TfliteVariable *variable_of(TfliteLayer *layer) {
    const TfliteTensor *handle = layer->op->inputs.at[0];
    TfliteVariable *variable = handle && !handle->dtype ? layer->scope->variables[handle->index] : NULL;
    if (!variable)
        refuse(layer->builder, "invalid-model", "its first input does not come from a VAR_HANDLE");
    return variable;
}

static Value *read_variable(TfliteLayer *layer) {
    const TfliteVariable *variable = variable_of(layer);
    if (variable && !variable->value)
        return refuse(layer->builder, "invalid-model", "the variable '%s' is read before it is assigned",
                      variable->name);
    return variable ? variable->value : NULL;
}

static Value *assign_variable(TfliteLayer *layer) {
    TfliteVariable *variable = variable_of(layer);
    if (variable)
        tflite_assign(layer->scope->walk, variable, layer->inputs[1]);
    return NULL;
}

static const TfliteRow rows[] = {
    {"ASSIGN_VARIABLE", 2, 2, TFLITE_RAW | TFLITE_HANDLE, assign_variable, NULL},
    {"CALL_ONCE", 0, 0, TFLITE_RAW, initialize, NULL},
    {"IF", 1, ANY_COUNT, TFLITE_RAW, branch, NULL},
    {"READ_VARIABLE", 1, 1, TFLITE_RAW | TFLITE_HANDLE, read_variable, NULL},
    {"STABLEHLO_COMPOSITE", 0, ANY_COUNT, TFLITE_RAW, composite, NULL},
    {"VAR_HANDLE", 0, 0, TFLITE_RAW, name_variable, NULL},
    {"WHILE", 1, ANY_COUNT, TFLITE_RAW, loop, NULL},
};

const TfliteFamily tflite_control = {rows, COUNT_OF(rows)};
