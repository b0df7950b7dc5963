/* Walks a graph: resolves names, and checks each node against its operator's row before and after translating it. */
#include "import/explain/edits.h"
#include "import/onnx/attribute_text.h"
#include "import/onnx/layer.h"
#include "import/operands.h"
#include "ir/outline.h"
#include "layers/budget.h"

#include <inttypes.h>
#include <string.h>

static Scope *scope_create(const Builder *builder, Scope *parent) {
    Arena *arena = builder->context->arena;
    Scope scope = {parent, builder->region, .values.arena = arena, .initializers.arena = arena};
    return arena_copy(arena, &scope, sizeof scope);
}

Position onnx_graph_start(Importer *importer, const OnnxGraph *graph, Scope *parent) {
    Scope *scope = scope_create(&importer->builder, parent);
    for (int i = 0; i < graph->initializers.count; i++)
        map_put_string(&scope->initializers, graph->initializers.at[i]->name, graph->initializers.at[i]);
    return (Position){.graph = graph, .scope = scope};
}

/* The constant goes into the region of the scope that owns it, where later readers can see it too. */
static Value *load_initializer(Importer *importer, Scope *scope, const OnnxTensor *tensor) {
    Region *current = importer->builder.region;
    importer->builder.region = scope->region;
    Value *value = onnx_constant(&importer->builder, &importer->external, tensor);
    importer->builder.region = current;
    map_put_string(&scope->values, tensor->name, value);
    return value;
}

static Value *look_up(Importer *importer, Scope *scope, const char *name) {
    for (; scope; scope = scope->parent) {
        Value *value = map_get_string(&scope->values, name);
        const OnnxTensor *tensor = value ? NULL : map_get_string(&scope->initializers, name);
        if (value || tensor)
            return value ? value : load_initializer(importer, scope, tensor);
    }
    return refuse(&importer->builder, "invalid-model", "no node, input or initializer defines '%s'", name);
}

static void add_named_values(Arena *arena, const Scope *scope, const OnnxNames *names, NamedValues *values) {
    for (int i = 0; i < names->count; i++) {
        NamedValue named = {names->at[i], NULL};
        for (const Scope *outer = scope; outer && !named.value; outer = outer->parent)
            named.value = map_get_string(&outer->values, named.name);
        if (*named.name)
            LIST_PUSH(arena, *values, named);
    }
}

static void outline_node(Context *context, const Scope *scope, const OnnxNode *node, bool succeeded) {
    if (scope->region->parent)
        return;
    const Location *location = location_create(context->arena, onnx_node_label(node), node->op);
    OutlineLayer *layer = outline_add_layer(context, scope->region, location);
    layer->source = node;
    layer->list_attributes = onnx_list_attributes;
    layer->find_module = onnx_find_module;
    add_named_values(context->arena, scope, &node->inputs, &layer->inputs);
    if (succeeded)
        add_named_values(context->arena, scope, &node->outputs, &layer->outputs);
}

static void define_outputs(Context *context, Scope *scope, const OnnxNode *node, Value *const *values, int count) {
    for (int i = 0; i < count; i++)
        if (node->outputs.at[i][0])
            map_put_string(&scope->values, node->outputs.at[i], values[i]);
    outline_node(context, scope, node, true);
}

static Status check_first_type(Builder *builder, const Value *input, int flags) {
    static const char *const names[] = {[FLOATS] = "a float",
                                        [INTEGERS] = "an integer",
                                        [NUMBERS] = "a numeric",
                                        [BOOLS] = "the bool",
                                        [STRINGS] = "the string",
                                        [FLOATS | BOOLS] = "a float or bool",
                                        [INTEGERS | BOOLS] = "an integer or bool"};
    int allowed = flags & (NUMBERS | BOOLS | STRINGS);
    int found = dtype_is_float(input->dtype)     ? FLOATS
                : dtype_is_integer(input->dtype) ? INTEGERS
                : input->dtype == DTYPE_BOOL     ? BOOLS
                                                 : STRINGS;
    bool is_small = dtype_bits(input->dtype) <= (found == FLOATS ? 8 : 4);
    if (allowed & found && is_small && !(flags & SMALL)) {
        builder_fail(builder, "type-mismatch", "it does no arithmetic in %s", dtype_name(input->dtype));
        return diagnose_help(&builder->context->diagnostic, "cast or dequantize the input first");
    }
    if (!allowed || allowed & found)
        return STATUS_OK;
    return builder_fail(builder, "type-mismatch", "the input must have %s type, not %s", names[allowed],
                        dtype_name(input->dtype));
}

static Value *read_input(Layer *layer, const char *name) {
    Value *value = look_up(layer->importer, layer->walk->at.scope, name);
    return edits_apply(layer->builder, layer->importer->edit, onnx_node_label(layer->node), name, value);
}

static Status read_inputs(Layer *layer, const Operator *row) {
    Builder *builder = layer->builder;
    const OnnxNames *names = &layer->node->inputs;
    layer->input_count = names->count;
    while (layer->input_count && !names->at[layer->input_count - 1][0])
        layer->input_count--;
    TRY(check_operand_count(builder, "input", layer->input_count, row->min_inputs, row->max_inputs));
    layer->inputs = ARENA_ARRAY(builder->context->arena, Value *, layer->input_count);
    for (int i = 0; i < layer->input_count; i++) {
        if (names->at[i][0])
            layer->inputs[i] = read_input(layer, names->at[i]);
        else if (i < row->min_inputs || (row->max_inputs == MANY && !(row->flags & GAPS)))
            builder_fail(builder, "invalid-model", "input %d cannot be left out", i);
        if (layer->inputs[i] && layer->inputs[i]->kind != KIND_TENSOR && !(row->flags & CONTAINERS))
            builder_fail(builder, "type-mismatch", "input %d must be a tensor, but is %s", i,
                         describe_type(builder, layer->inputs[i]));
    }
    TRY(builder_status(builder));
    return row->min_inputs && layer->inputs[0] ? check_first_type(builder, layer->inputs[0], row->flags) : STATUS_OK;
}

static Value *translate_widened(Layer *layer, const Operator *row) {
    DType dtype = promote_operands(layer->builder, layer->inputs, layer->input_count);
    return layer->builder->failed ? NULL : demote_result(layer->builder, row->translate(layer), dtype);
}

static Status check_attributes(Layer *layer) {
    enum { FIRST_OPSET_WITHOUT_IN_PLACE_HINTS = 6 };
    if (layer->opset < FIRST_OPSET_WITHOUT_IN_PLACE_HINTS)
        layer_attribute(layer, "consumed_inputs", ONNX_INTS);
    for (int i = 0; i < layer->node->attributes.count; i++)
        if (!layer->attribute_read[i])
            attribute_refuse_unread(layer->builder, layer->node->attributes.at[i].name,
                                    arena_format(layer->builder->context->arena,
                                                 "it is repeated, or this operator does not have it at opset %" PRId64,
                                                 layer->opset));
    return builder_status(layer->builder);
}

static Status translate_node(Importer *importer, Walk *walk, const OnnxNode *node) {
    Builder *builder = &importer->builder;
    Arena *arena = builder->context->arena;
    const BoundOperator *bound = onnx_find_operator(importer, node);
    if (!bound)
        return STATUS_FAILED;
    const Location *location = builder->location = location_create(arena, onnx_node_label(node), node->op);
    Layer layer = {{builder, layer_fetch, .repeats_single_entry = false},
                   importer,
                   builder,
                   walk,
                   node,
                   bound->row->detail,
                   bound->opset,
                   .outputs = ARENA_ARRAY(arena, Value *, node->outputs.count),
                   .output_count = node->outputs.count,
                   .attribute_read = ARENA_ARRAY(arena, bool, node->attributes.count)};
    TRY(budget_check(builder));
    TRY(check_operand_count(builder, "output", layer.output_count, 1, bound->row->max_outputs));
    TRY(read_inputs(&layer, bound->row));
    Value *first = bound->row->flags & WIDENED ? translate_widened(&layer, bound->row) : bound->row->translate(&layer);
    layer.outputs[0] = first;
    builder->location = location;
    TRY(check_attributes(&layer));
    if (layer.redirected)
        return STATUS_OK;
    for (int i = 0; i < layer.output_count; i++)
        if (layer_wants_output(&layer, i) && !layer.outputs[i])
            return builder_fail(builder, "unsupported-output", "its output %d ('%s') is not supported", i,
                                node->outputs.at[i]);
    define_outputs(builder->context, walk->at.scope, node, layer.outputs, layer.output_count);
    return STATUS_OK;
}

static Status end_graph(Importer *importer, Walk *walk) {
    Builder *builder = &importer->builder;
    Arena *arena = builder->context->arena;
    const OnnxNames *names = &walk->at.graph->outputs;
    ValueList outputs = {0};
    for (int i = 0; i < names->count; i++) {
        builder->location = location_create(arena, names->at[i], "Output");
        LIST_PUSH(arena, outputs, look_up(importer, walk->at.scope, names->at[i]));
    }
    TRY(builder_status(builder));
    if (!walk->at.after) {
        walk->results = outputs;
        walk->done = true;
        return STATUS_OK;
    }
    walk->at = *walk->at.after;
    /* What an inner region defines must not be visible to its sibling, which continues from the same position. */
    if (walk->at.scope->region != builder->region)
        walk->at.scope = scope_create(builder, walk->at.scope);
    define_outputs(builder->context, walk->at.scope, &walk->at.graph->nodes.at[walk->at.next - 1], outputs.at,
                   outputs.count);
    return STATUS_OK;
}

static Status translate_next(Importer *importer, Walk *walk) {
    const OnnxNode *node = &walk->at.graph->nodes.at[walk->at.next++];
    const Scope *scope = walk->at.scope;
    if (translate_node(importer, walk, node) == STATUS_OK)
        return STATUS_OK;
    outline_node(importer->builder.context, scope, node, false);
    return STATUS_FAILED;
}

Status onnx_walk(Importer *importer, Walk *walk) {
    while (!walk->done) {
        if (walk->at.next == walk->at.graph->nodes.count)
            TRY(end_graph(importer, walk));
        else
            TRY(translate_next(importer, walk));
    }
    return STATUS_OK;
}
