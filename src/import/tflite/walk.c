/* Translates the operators of a TFLite subgraph, one after another. */
#include "import/explain/edits.h"
#include "import/operands.h"
#include "import/tflite/layer.h"
#include "ir/outline.h"

#include <string.h>

TfliteScope tflite_enter(TfliteWalk *walk, const TfliteSubgraph *subgraph, Value *const *arguments) {
    Arena *arena = walk->builder.context->arena;
    TfliteScope scope = {walk, subgraph, ARENA_ARRAY(arena, Value *, subgraph->tensors.count),
                         ARENA_ARRAY(arena, TfliteVariable *, subgraph->tensors.count), 0};
    for (int i = 0; i < subgraph->inputs.count; i++)
        scope.values[subgraph->inputs.at[i]->index] = arguments[i];
    return scope;
}

static bool is_usable(Builder *builder, const TfliteTensor *tensor) {
    if (tensor->refusal || !tensor->dtype)
        refuse(builder, "unsupported-type", "the tensor '%s' %s", tensor->name,
               tensor->refusal ? tensor->refusal : "is a resource, which only a variable's operators can take");
    return !builder->failed;
}

static Value *build_stored(TfliteScope *scope, TfliteTensor *tensor) {
    Builder *builder = &scope->walk->builder;
    const void *data = tflite_elements(builder->context->arena, tensor);
    if (!is_usable(builder, tensor))
        return NULL;
    const void *given = scope->subgraph == scope->walk->model.entry
                            ? map_get_string(&scope->walk->options->replacements, tensor->name)
                            : NULL;
    Shape shape = shape_from_ints(builder->pool, tensor->shape.at, tensor->shape.count);
    return build_constant(builder, tensor->dtype, &shape, given ? given : data);
}

/* A variable tensor starts as the real number 0. */
static Value *read_variable(TfliteScope *scope, TfliteTensor *tensor) {
    Builder *builder = &scope->walk->builder;
    TfliteVariable **variable = &scope->variables[tensor->index];
    if (*variable)
        return (*variable)->value;
    Arena *arena = builder->context->arena;
    *variable = arena_copy(arena, &(TfliteVariable){.name = tensor->name}, sizeof **variable);
    for (int axis = 0; axis < tensor->shape.count; axis++)
        attribute_check_size(builder, "shape", tensor->shape.at[axis], 1);
    Shape shape = shape_from_ints(builder->pool, tensor->shape.at, tensor->shape.count);
    int64_t count = builder->failed ? 0 : shape_static_count(&shape);
    if (builder->failed || count > MAX_IMPLIED_ELEMENTS)
        return refuse(builder, "too-large", "the variable '%s' has more than %d elements", tensor->name,
                      MAX_IMPLIED_ELEMENTS);
    void *zeros = arena_alloc(arena, (size_t)dtype_bytes(tensor->dtype, count));
    Scalar zero = tensor->quantization.zeros.count ? flat_at(tensor->quantization.zeros, 0) : (Scalar){0};
    for (int64_t i = 0; i < count && zero.i; i++)
        scalar_store(tensor->dtype, zeros, i, zero);
    tflite_keep(scope->walk, *variable, build_constant(builder, tensor->dtype, &shape, zeros));
    return (*variable)->value;
}

Value *tflite_value(TfliteScope *scope, TfliteTensor *tensor) {
    Builder *builder = &scope->walk->builder;
    Value **value = &scope->values[tensor->index];
    if (!is_usable(builder, tensor))
        return NULL;
    if (tensor->is_variable && !*value)
        return read_variable(scope, tensor);
    if (!*value && (tflite_is_constant(tensor) || ints_contain(&tensor->shape, 0)))
        *value = build_stored(scope, tensor);
    return *value ? *value
                  : refuse(builder, "invalid-model", "it reads '%s', which nothing before it gives", tensor->name);
}

static bool is_raw(const TfliteOperator *op) {
    if (!(op->row->flags & TFLITE_MOVES) || !op->outputs.count)
        return op->row->flags & TFLITE_RAW;
    const TfliteTensor *output = op->outputs.at[0];
    bool is_alike = true;
    for (int i = 0; i < op->inputs.count; i++)
        if (op->inputs.at[i] && op->inputs.at[i]->quantization.scales.count)
            is_alike &= tflite_is_quantized_alike(op->inputs.at[i], output);
    for (int i = 1; i < op->outputs.count; i++)
        is_alike &=
            !op->outputs.at[i]->quantization.scales.count || tflite_is_quantized_alike(op->outputs.at[i], output);
    return is_alike;
}

static Status read_inputs(TfliteLayer *layer, bool dequantizes) {
    Builder *builder = layer->builder;
    const TfliteOperator *op = layer->op;
    const TfliteRow *row = op->row;
    TRY(check_operand_count(builder, "input", op->inputs.count, row->min_inputs, row->max_inputs));
    for (int i = row->flags & TFLITE_HANDLE ? 1 : 0; i < op->inputs.count; i++) {
        TfliteTensor *tensor = op->inputs.at[i];
        if (!tensor && !(row->flags & TFLITE_GAPS) && (i < row->min_inputs || row->max_inputs == ANY_COUNT))
            return builder_fail(builder, "invalid-model", "input %d is left out, but is needed", i);
        if (!tensor)
            continue;
        Value *value = edits_apply(builder, layer->scope->walk->options->edit, builder->location->layer, tensor->name,
                                   tflite_value(layer->scope, tensor));
        layer->inputs[i] = dequantizes ? tflite_dequantize(builder, value, tensor) : value;
    }
    return builder_status(builder);
}

static void set_output(TfliteScope *scope, const TfliteTensor *tensor, Value *value) {
    Builder *builder = &scope->walk->builder;
    if (!value || !is_usable(builder, tensor))
        return;
    if (value->dtype != tensor->dtype)
        refuse(builder, "type-mismatch", "its result is %s, but the file declares %s", dtype_name(value->dtype),
               dtype_name(tensor->dtype));
    else if (tensor->is_variable)
        refuse(builder, "unsupported-output", "its result '%s' is a variable tensor", tensor->name);
    else
        scope->values[tensor->index] = value;
}

static Status translate(TfliteScope *scope, const TfliteOperator *op) {
    Builder *builder = &scope->walk->builder;
    const TfliteRow *row = op->row;
    int slots = row->max_inputs == ANY_COUNT || op->inputs.count > row->max_inputs ? op->inputs.count : row->max_inputs;
    TfliteLayer layer = {builder,
                         scope,
                         op,
                         row->detail,
                         ARENA_ARRAY(builder->context->arena, Value *, slots),
                         op->inputs.count,
                         .later_outputs = {0}};
    bool is_real = !is_raw(op);
    TRY(read_inputs(&layer, is_real));
    Value *first = row->translate(&layer);
    if (scope->walk->model.file.is_damaged)
        return builder_fail(builder, "truncated-file", "its options are cut short or damaged");
    TRY(builder_status(builder));
    if (!first) /* it only has an effect */
        return STATUS_OK;
    int count = 1 + layer.later_outputs.count;
    TRY(check_operand_count(builder, "output", op->outputs.count, count, count));
    for (int i = 0; i < count; i++) {
        Value *value = i ? layer.later_outputs.at[i - 1] : first;
        set_output(scope, op->outputs.at[i], is_real ? tflite_quantize(builder, value, op->outputs.at[i]) : value);
    }
    return builder_status(builder);
}

static void outline(const TfliteScope *scope, const TfliteOperator *op, const Location *location, bool has_outputs) {
    Context *context = scope->walk->builder.context;
    OutlineLayer *layer = outline_add_layer(context, scope->walk->graph->body, location);
    for (int i = 0; i < op->inputs.count; i++) {
        const TfliteTensor *tensor = op->inputs.at[i];
        if (tensor && tensor->dtype && !tensor->is_variable)
            LIST_PUSH(context->arena, layer->inputs, (NamedValue){tensor->name, scope->values[tensor->index]});
    }
    for (int i = 0; i < op->outputs.count && has_outputs; i++) {
        const TfliteTensor *tensor = op->outputs.at[i];
        if (scope->values[tensor->index])
            LIST_PUSH(context->arena, layer->outputs, (NamedValue){tensor->name, scope->values[tensor->index]});
    }
}

Status tflite_walk(TfliteScope *scope) {
    TfliteWalk *walk = scope->walk;
    Builder *builder = &walk->builder;
    while (scope->next < scope->subgraph->operators.count) {
        const TfliteOperator *op = &scope->subgraph->operators.at[scope->next++];
        const Location *location = builder->location = tflite_location(builder->context->arena, op);
        walk->expanded += 1 + op->inputs.count / 8;
        Status status =
            walk->expanded > MAX_EXPANDED_NODES
                ? builder_fail(builder, "too-large", "the model's calls expand to more than %d operators and tensors",
                               MAX_EXPANDED_NODES)
                : translate(scope, op);
        if (!walk->depth)
            outline(scope, op, location, status == STATUS_OK);
        TRY(status);
    }
    return STATUS_OK;
}

ValueList tflite_call(TfliteWalk *walk, const TfliteSubgraph *subgraph, Value *const *arguments, int count) {
    Builder *builder = &walk->builder;
    ValueList results = {0};
    if (!subgraph || subgraph->inputs.count != count)
        refuse(builder, "invalid-model", "it calls a subgraph that is missing, or that takes other inputs");
    else if (walk->depth >= MAX_GRAPH_NESTING)
        refuse(builder, "too-large", "subgraphs call each other more than %d deep", MAX_GRAPH_NESTING);
    else if ((walk->expanded += 1 + subgraph->tensors.count) > MAX_EXPANDED_NODES)
        refuse(builder, "too-large", "the model's calls expand to more than %d operators and tensors",
               MAX_EXPANDED_NODES);
    if (!subgraph || builder->failed)
        return results;
    const Location *location = builder->location;
    TfliteScope scope = tflite_enter(walk, subgraph, arguments);
    walk->depth++;
    bool is_built = tflite_walk(&scope) == STATUS_OK;
    for (int i = 0; i < subgraph->outputs.count && is_built; i++)
        LIST_PUSH(builder->context->arena, results, tflite_value(&scope, subgraph->outputs.at[i]));
    walk->depth--;
    builder->location = location;
    return builder->failed ? (ValueList){0} : results;
}

TfliteSubgraph *tflite_callee(TfliteModel *model, const TfliteOperator *op, int index) {
    static const struct {
        const char *name;
        int first_slot, count;
    } callers[] = {{"IF", 0, 2}, {"WHILE", 0, 2}, {"CALL_ONCE", 0, 1}, {"STABLEHLO_COMPOSITE", 1, 1}};
    for (int i = 0; i < COUNT_OF(callers); i++) {
        if (strcmp(op->name, callers[i].name) != 0 || index >= callers[i].count)
            continue;
        int64_t callee = flat_int(op->options, callers[i].first_slot + index, DTYPE_I32, 0);
        return callee >= 0 && callee < model->subgraphs.count ? &model->subgraphs.at[callee] : NULL;
    }
    return NULL;
}
