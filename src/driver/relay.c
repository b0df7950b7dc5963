/* The public functions for Relay's front end. */
#include "tenon/relay.h"

#include "base/json_writer.h"
#include "driver/call.h"
#include "driver/weights.h"
#include "import/relay/operators.h"
#include "import/relay/relay.h"
#include "import/weights.h"
#include "ops/constant.h"

static Status list_operators(Context *context, void *data) {
    Text text = {.arena = context->arena};
    relay_list_operators(&text);
    return hand_over_text(context, &text, data);
}

tenon_status tenon_relay_operators(char **text, tenon_error **error) {
    return text ? call_guarded(list_operators, (void *)text, NULL, error) : error_null_argument(error, __func__);
}

static Status parse(Context *context, const Listing *listing, NamedWeights *tensors) {
#define X(NAME) #NAME,
    static const char *const kinds[] = {SYNTAX_KINDS(X)};
#undef X
    RelayProgram program;
    TRY(relay_parse(context, listing->source->contents, listing->source->name, &program));
    Text json = {.arena = context->arena};
    json_open(&json, NULL, '[');
    for (int i = 0; i <= program.root->number; i++) {
        const Syntax *node = program.nodes.at[i];
        json_open(&json, NULL, '[');
        json_put_string(&json, NULL, kinds[node->kind]);
        json_put_lines(&json, NULL, node->text);
        json_put_string(&json, NULL, node->dtype ? dtype_name(node->dtype) : "");
        json_open(&json, NULL, '[');
        for (int part = 0; part < node->parts.count; part++)
            text_format(&json, "%s%d", part ? "," : "", node->parts.at[part]->number);
        text_put(&json, "]]");
        if (node->tensor)
            LIST_PUSH(context->arena, *tensors, (NamedWeight){.value = *node->tensor});
    }
    json_close(&json, ']');
    return hand_over_text(context, &json, listing->text);
}

tenon_status tenon_relay_parse(const tenon_source *source, char **json, tenon_weights **tensors, tenon_error **error) {
    if (!source || !json || !tensors)
        return error_null_argument(error, __func__);
    return weights_serve((Listing){source, NULL, json, .list = parse}, tensors, error);
}

static Status infer_types(Context *context, void *data) {
    const Listing *request = data;
    ImportOptions options = options_or_default(request->options)->given;
    Text json = {.arena = context->arena};
    options.name = request->source->name;
    context->value_limit = MAX_IMPORTED_VALUES;
    TRY(relay_infer_types(context, request->source->contents, &options, &json));
    return hand_over_text(context, &json, request->text);
}

tenon_status tenon_relay_infer_types(const tenon_source *source, const tenon_options *options, char **json,
                                     tenon_error **error) {
    if (!source || !json)
        return error_null_argument(error, __func__);
    return call_guarded(infer_types, &(Listing){source, options, .text = json}, NULL, error);
}

static Status fold(Context *context, const Listing *listing, NamedWeights *tensors) {
    Graph *graph;
    TRY(source_import(context, listing->source, &listing->options->given, &graph, NULL));
    for (int i = 0; i < graph_output_count(graph); i++) {
        const Value *output = graph->body->results.at[i];
        Ints dims = {.count = output->shape.rank};
        for (int axis = 0; axis < dims.count; axis++)
            dims.at[axis] = output->shape.dims[axis]->value;
        if (output->constant_depth)
            named_weights_add(context->arena, tensors, graph->output_names.at[i], output->dtype, &dims,
                              constant_data(context->pool, output));
    }
    return STATUS_OK;
}

tenon_status tenon_relay_fold(const tenon_source *source, const tenon_options *options, tenon_weights **tensors,
                              tenon_error **error) {
    if (!source || !tensors)
        return error_null_argument(error, __func__);
    return weights_serve((Listing){source, options, .list = fold}, tensors, error);
}

/* The weights are given as their own replacements, so that the graph's constants have the addresses that are listed. */
static Status raise_source(Context *context, const Listing *listing, NamedWeights *tensors) {
    NamedWeights weights = {0};
    TRY(source_list_weights(context, listing->source, &listing->options->given, &weights));
    tenon_source source = *listing->source;
    source.weights = (GivenConstants){0};
    for (int i = weights.count - 1; i >= 0; i--) /* of tied weights, the first decides */
        LIST_PUSH(context->arena, source.weights, weights.at[i].value);
    context->notes = arena_copy(context->arena, &(Map){.arena = context->arena}, sizeof(Map));
    Graph *graph;
    Text text = {.arena = context->arena};
    TRY(source_import(context, &source, &listing->options->given, &graph, NULL));
    TRY(relay_raise(context, graph, &weights, &text, tensors));
    return hand_over_text(context, &text, listing->text);
}

tenon_status tenon_relay_raise(const tenon_source *source, const tenon_options *options, char **text,
                               tenon_weights **tensors, tenon_error **error) {
    if (!source || !text || !tensors)
        return error_null_argument(error, __func__);
    return weights_serve((Listing){source, options, text, .list = raise_source}, tensors, error);
}
