/* The MXNet importer's entry points, and its walk over the nodes. */
#include "import/explain/edits.h"
#include "import/explain/failure.h"
#include "import/inputs.h"
#include "import/mxnet/layer.h"
#include "import/mxnet/mxnet.h"
#include "import/mxnet/variables.h"
#include "import/operands.h"
#include "import/weights.h"
#include "ir/outline.h"

#include <string.h>

typedef struct Walk {
    Builder builder;
    const ImportOptions *options;
    ImportNeeds *needs;
    MxnetSymbol symbol;
    int next; /* of its nodes */
} Walk;

/* The name that MXNet's list_outputs gives it. */
static const char *entry_name(Arena *arena, MxnetEntry entry) {
    const MxnetNode *node = entry.node;
    if (!node->op)
        return node->name;
    if (!strcmp(node->op, "RNN") && entry.output)
        return arena_format(arena, entry.output == 1 ? "%s_state" : "%s_state_cell", node->name);
    if (mxnet_lists("SliceChannel split", node->op) || entry.output)
        return arena_format(arena, "%s_output%d", node->name, entry.output);
    return arena_format(arena, "%s_output", node->name);
}

static Value *built_value(MxnetEntry entry) {
    return entry.output < entry.node->values.count ? entry.node->values.at[entry.output] : NULL;
}

/* A weight becomes a constant when it is first read. */
static Value *look_up(Builder *builder, MxnetEntry entry) {
    MxnetNode *node = entry.node;
    const MxnetArray *array = node->weight;
    if (array && !node->values.count) {
        Shape shape = shape_from_ints(builder->pool, array->dims.at, array->dims.count);
        Value *constant = build_constant(builder, array->dtype, &shape, array->data);
        if (constant)
            LIST_PUSH(builder->context->arena, node->values, constant);
    }
    Value *value = built_value(entry);
    return value ? value
                 : refuse(builder, "unsupported-output", "it reads output %d of '%s', which inference does not give",
                          entry.output, node->name);
}

static Status read_inputs(const Walk *walk, MxnetLayer *layer) {
    Builder *builder = layer->builder;
    const MxnetNode *node = layer->node;
    int count = node->inputs.count;
    TRY(check_operand_count(builder, "input", count, node->row->min_inputs, node->row->max_inputs));
    for (int i = 0; i < count; i++)
        layer->inputs[i] =
            edits_apply(builder, walk->options->edit, node->name,
                        entry_name(builder->context->arena, node->inputs.at[i]), look_up(builder, node->inputs.at[i]));
    TRY(builder_status(builder));
    if (node->row->flags & MXNET_FLOATS && !dtype_is_float(layer->inputs[0]->dtype))
        return builder_fail(builder, "type-mismatch", "the input must have a float type, not %s",
                            dtype_name(layer->inputs[0]->dtype));
    return STATUS_OK;
}

static Value *translate_widened(MxnetLayer *layer) {
    DType dtype = promote_operands(layer->builder, layer->inputs, layer->input_count);
    return layer->builder->failed ? NULL : demote_result(layer->builder, layer->node->row->translate(layer), dtype);
}

/* An attribute that nothing has read might have changed the result. */
static Status check_attributes(const MxnetLayer *layer) {
    const MxnetNode *node = layer->node;
    for (int i = 0; layer->has_attributes && i < node->attributes.count; i++) {
        const MxnetAttribute *attribute = &node->attributes.at[i];
        if (!layer->attribute_read[i] && !attribute->is_annotation && strcmp(attribute->text, "None") != 0 &&
            !mxnet_lists(node->row->ignored, attribute->name) &&
            !mxnet_lists("workspace cudnn_tune cudnn_off num_args ctx", attribute->name))
            attribute_refuse_unread(layer->builder, attribute->name, NULL);
    }
    return builder_status(layer->builder);
}

static bool reads_only_inferred_sizes(const MxnetNode *node) {
    for (int i = 0; i < node->inputs.count; i++)
        if (!node->inputs.at[i].node->has_inferred_sizes && (!i || !node->inputs.at[i].node->weight))
            return false;
    return node->inputs.count > 0;
}

static Status translate_node(Walk *walk, MxnetNode *node) {
    Arena *arena = walk->builder.context->arena;
    MxnetLayer layer = {{&walk->builder, mxnet_fetch, .repeats_single_entry = false},
                        &walk->builder,
                        walk->needs,
                        node,
                        node->row->detail,
                        walk->symbol.version,
                        .inputs = ARENA_ARRAY(arena, Value *, node->inputs.count),
                        .input_count = node->inputs.count,
                        .attribute_read = ARENA_ARRAY(arena, bool, node->attributes.count)};
    TRY(read_inputs(walk, &layer));
    Value *first = node->row->flags & MXNET_WIDENED ? translate_widened(&layer) : node->row->translate(&layer);
    TRY(check_attributes(&layer));
    node->has_inferred_sizes = layer.has_inferred_sizes || reads_only_inferred_sizes(node);
    LIST_PUSH(arena, node->values, first);
    for (int i = 0; i < layer.later_outputs.count; i++)
        LIST_PUSH(arena, node->values, layer.later_outputs.at[i]);
    return STATUS_OK;
}

static SourceAttributes list_attributes(Arena *arena, const void *source) {
    const MxnetNode *node = source;
    SourceAttributes listed = {0};
    for (int i = 0; i < node->attributes.count; i++)
        LIST_PUSH(arena, listed, (SourceAttribute){node->attributes.at[i].name, node->attributes.at[i].text});
    return listed;
}

static void outline_node(const Builder *builder, const Location *location, MxnetNode *node) {
    Arena *arena = builder->context->arena;
    OutlineLayer *layer = outline_add_layer(builder->context, builder->region, location);
    layer->source = node;
    layer->list_attributes = list_attributes;
    for (int i = 0; i < node->inputs.count; i++)
        LIST_PUSH(arena, layer->inputs,
                  (NamedValue){entry_name(arena, node->inputs.at[i]), built_value(node->inputs.at[i])});
    for (int i = 0; i < node->values.count; i++)
        LIST_PUSH(arena, layer->outputs, (NamedValue){entry_name(arena, (MxnetEntry){node, i}), node->values.at[i]});
}

static Status walk_nodes(Walk *walk) {
    Builder *builder = &walk->builder;
    while (walk->next < walk->symbol.nodes.count) {
        MxnetNode *node = walk->symbol.nodes.at[walk->next++];
        if (!node->row)
            continue;
        const Location *location = builder->location = location_create(builder->context->arena, node->name, node->op);
        Status status = translate_node(walk, node);
        outline_node(builder, location, node);
        TRY(status);
    }
    return STATUS_OK;
}

/* Only the readers of a failed node know how many outputs it should have had. */
static bool resume_walk(void *data, Map *lost) {
    Walk *walk = data;
    Builder *builder = &walk->builder;
    const MxnetNode *failed = walk->symbol.nodes.at[walk->next - 1];
    for (int i = walk->next; i < walk->symbol.nodes.count; i++) {
        const MxnetEntries *inputs = &walk->symbol.nodes.at[i]->inputs;
        for (int j = 0; j < inputs->count; j++)
            if (inputs->at[j].node == failed)
                map_put_string(lost, entry_name(builder->context->arena, inputs->at[j]), lost);
    }
    *builder = builder_create(builder->context, builder->region);
    builder->pool->overflowed = false;
    return walk_nodes(walk) != STATUS_OK;
}

static Status build_inputs(Walk *walk, const DeclaredInputs *declared) {
    Arena *arena = walk->builder.context->arena;
    Value **values = ARENA_ARRAY(arena, Value *, declared->count);
    TRY(inputs_build(&walk->builder, declared, walk->options, walk->needs, values));
    for (int i = 0; i < declared->count; i++) {
        MxnetNode *variable = map_get_string(&walk->symbol.variables, declared->at[i].shape.input);
        LIST_PUSH(arena, variable->values, values[i]);
    }
    return STATUS_OK;
}

/* A block that Gluon calls twice has one name for both calls. */
static Status add_outputs(Walk *walk, Graph *graph) {
    Builder *builder = &walk->builder;
    Arena *arena = builder->context->arena;
    Map taken = {.arena = arena};
    for (int i = 0; i < walk->symbol.heads.count; i++) {
        const char *name = entry_name(arena, walk->symbol.heads.at[i]);
        while (map_get_string(&taken, name))
            name = arena_format(arena, "%s_%d", name, i);
        map_put_string(&taken, name, name);
        builder->location = location_create(arena, name, "Output");
        Value *value = look_up(builder, walk->symbol.heads.at[i]);
        TRY(builder_status(builder));
        graph_add_output(builder->context, graph, name, value);
    }
    return STATUS_OK;
}

static Status read_model(Context *context, Span file, const ImportOptions *options, MxnetSymbol *symbol,
                         DeclaredInputs *inputs) {
    if (mxnet_is_params(file)) {
        diagnose(&context->diagnostic, "foreign-file", "'%s' holds the weights of an MXNet model, but no graph",
                 options->name);
        return diagnose_help(&context->diagnostic,
                             "give the NAME-symbol.json beside it; if Gluon's save_parameters wrote it, there is none: "
                             "load it into the network, hybridize and run that, then write both files with export");
    }
    TRY(mxnet_read_symbol(context, file, options->name, symbol));
    TRY(mxnet_bind_operators(context, symbol));
    return mxnet_bind_variables(context, symbol, options, inputs);
}

Status import_mxnet_inputs(Context *context, Span file, const ImportOptions *options, DeclaredInputs *inputs) {
    MxnetSymbol symbol = {0};
    return read_model(context, file, options, &symbol, inputs);
}

Status import_mxnet_weights(Context *context, Span file, const ImportOptions *options, NamedWeights *weights) {
    MxnetSymbol symbol = {0};
    TRY(read_model(context, file, options, &symbol, &(DeclaredInputs){0}));
    Map listed = {.arena = context->arena};
    for (int i = 0; i < symbol.nodes.count; i++) {
        const MxnetArray *array = symbol.nodes.at[i]->weight;
        if (!array || !array->dtype || map_get_string(&listed, array->name))
            continue;
        map_put_string(&listed, array->name, array);
        named_weights_add(context->arena, weights, array->name, array->dtype, &array->dims, array->data);
    }
    return STATUS_OK;
}

Status import_mxnet(Context *context, Span file, const ImportOptions *options, Graph **graph, ImportNeeds *needs) {
    Graph *result = graph_create(context);
    Walk walk = {.builder = builder_create(context, result->body), .options = options, .needs = needs};
    DeclaredInputs declared = {0};
    TRY(read_model(context, file, options, &walk.symbol, &declared));
    TRY(build_inputs(&walk, &declared));
    if (walk_nodes(&walk) != STATUS_OK) {
        failure_report((FailedWalk){&walk.builder, resume_walk, &walk}, options, needs);
        return STATUS_FAILED;
    }
    TRY(add_outputs(&walk, result));
    *graph = result;
    return STATUS_OK;
}
