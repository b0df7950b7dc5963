/* Walks a graph: resolves names, calls each node's function, and defines its results. */
#include "import/explain/edits.h"
#include "import/torch/argument_text.h"
#include "import/torch/call.h"
#include "ir/outline.h"

#include <string.h>

enum { DEEPEST_WALK = 64 };

static Status translate_node(TorchImporter *importer, TorchWalk *walk, const json_t *node);

TorchWalk torch_walk_start(TorchImporter *importer, json_t *graph) {
    return (TorchWalk){graph, .tensors.arena = importer->builder.context->arena,
                       .end = json_array_size(json_object_get(graph, "nodes"))};
}

TorchWalk torch_walk_region(TorchImporter *importer, TorchWalk *parent, Region *outside) {
    if (parent->depth >= DEEPEST_WALK)
        refuse(&importer->builder, "too-large", "its branches and loops are more than %d deep", DEEPEST_WALK);
    return (TorchWalk){parent->graph, .tensors.arena = parent->tensors.arena, .parent = parent, .outside = outside,
                       .depth = parent->depth + 1};
}

static bool is_known_to(const TorchWalk *walk, const char *name) {
    return walk && (map_get_string(&walk->tensors, name) || is_known_to(walk->parent, name));
}

/* It is read outside the region, so that no tensor there ends up referring to a value inside. */
static void capture(TorchImporter *importer, TorchWalk *walk, const char *name) {
    Builder *builder = &importer->builder;
    Region *inside = builder->region;
    builder->region = walk->outside;
    Tensor *outer = torch_look_up(importer, walk->parent, name);
    Tensor *own = outer ? tensor_copy(builder, outer, outer->value->dtype) : NULL;
    builder->region = inside;
    if (!own)
        return;
    own->is_number = outer->is_number;
    own->is_unknown = outer->is_unknown;
    own->is_captured = true;
    for (int i = 0; i < 2 && own->parts[0]; i++)
        own->parts[i]->is_captured = true;
    map_put_string(&walk->tensors, name, own);
}

static bool computes_number(const char *name) {
    return !strncmp(name, "python.", strlen("python.")) || !strncmp(name, "aten.sym_", strlen("aten.sym_"));
}

/* PyTorch records the arithmetic for a size where that is first used, which may be in a region that has ended. */
static void recompute_number(TorchImporter *importer, TorchWalk *walk, const char *name) {
    Builder *builder = &importer->builder;
    const json_t *nodes = json_object_get(walk->graph, "nodes");
    for (size_t i = walk->next; i-- > 0 && walk->depth < DEEPEST_WALK;) {
        const json_t *node = json_array_get(nodes, i);
        const char *result = program_reference(json_array_get(json_object_get(node, "outputs"), 0));
        if (!result || strcmp(result, name) != 0 || !computes_number(torch_find_operator(importer, node).name))
            continue;
        const Location *location = builder->location;
        walk->depth++;
        if (translate_node(importer, walk, node) == STATUS_OK)
            builder->location = location;
        walk->depth--;
        return;
    }
}

Tensor *torch_look_up(TorchImporter *importer, TorchWalk *walk, const char *name) {
    Builder *builder = &importer->builder;
    if (!builder->failed && !map_get_string(&walk->tensors, name))
        (is_known_to(walk->parent, name) ? capture : recompute_number)(importer, walk, name);
    Tensor *tensor = map_get_string(&walk->tensors, name);
    if (!tensor)
        refuse(builder, "invalid-model", "no node, input or weight defines '%s'", name);
    else if (!tensor->value && !tensor->stored_as)
        refuse(builder, "unsupported-output", "it reads '%s', a further result of its operator that is not supported",
               name);
    else if (!tensor->value)
        torch_load_weight(importer, tensor, json_object_get(json_object_get(walk->graph, "tensor_values"), name));
    return tensor && tensor->value ? tensor : NULL;
}

Tensor *torch_resolve(TorchImporter *importer, TorchWalk *walk, json_t *json) {
    Builder *builder = &importer->builder;
    Argument argument = {.name = "output"};
    Names references = {0};
    call_decode(builder, json, &argument, &references);
    Tensor *tensor = argument.items.count != 1 ? NULL
                     : references.at[0]        ? torch_look_up(importer, walk, references.at[0])
                                               : call_item_tensor(builder, &argument.items.at[0]);
    if (!tensor || tensor->is_unknown)
        refuse(builder, "unsupported-output", "a graph can return only tensors and numbers");
    return tensor;
}

Names torch_result_names(Arena *arena, const json_t *node) {
    const json_t *outputs = json_object_get(node, "outputs");
    Names names = {0};
    for (size_t i = 0; i < json_array_size(outputs); i++) {
        json_t *output = json_array_get(outputs, i), *list = json_object_get(output, "as_tensors");
        for (size_t j = 0; j < json_array_size(list); j++)
            LIST_PUSH(arena, names, program_text(json_array_get(list, j), "name"));
        if (!list)
            LIST_PUSH(arena, names, program_reference(output));
    }
    return names;
}

/* Looks up an operand, and lists it for the outline under the name that the user knows. */
static Tensor *read_operand(Call *call, const char *reference, NamedValues *listed) {
    Builder *builder = call->builder;
    Tensor *tensor = torch_look_up(call->importer, call->walk, reference);
    Value *value = tensor ? tensor_read(builder, tensor) : NULL;
    const char *name = !tensor              ? reference
                       : tensor->stored_as  ? tensor->stored_as
                       : tensor->input_name ? tensor->input_name
                                            : reference;
    LIST_PUSH(builder->context->arena, *listed, (NamedValue){name, value});
    Value *edited = edits_apply(builder, call->importer->options->edit, builder->location->layer, name, value);
    return edited == value ? tensor : tensor_create(builder, edited);
}

static void read_arguments(Call *call, const json_t *node, NamedValues *listed) {
    const json_t *inputs = json_object_get(node, "inputs");
    call->argument_count = (int)json_array_size(inputs);
    call->arguments = ARENA_ARRAY(call->builder->context->arena, Argument, call->argument_count + 1);
    for (int i = 0; i < call->argument_count; i++) {
        const json_t *input = json_array_get(inputs, (size_t)i);
        Argument *argument = &call->arguments[i];
        Names references = {0};
        argument->name = program_text(input, "name");
        call_decode(call->builder, json_object_get(input, "arg"), argument, &references);
        for (int j = 0; j < references.count; j++)
            if (references.at[j])
                argument->items.at[j].tensor = read_operand(call, references.at[j], listed);
    }
}

/* Storage is PyTorch's concern, so its assertions about storage offsets are dropped, with the arithmetic for them.
 * Returns whether the node is one of those. */
static bool drop_if_about_storage(Call *call, const char *name) {
    Builder *builder = call->builder;
    bool is_unknown = !strcmp(name, "aten.sym_storage_offset");
    for (const Argument *argument = call->arguments; argument < call->arguments + call->argument_count; argument++)
        for (int i = 0; i < argument->items.count; i++)
            is_unknown |= argument->items.at[i].tensor && argument->items.at[i].tensor->is_unknown;
    if (is_unknown && !computes_number(name) && strcmp(name, "aten._assert_scalar") != 0)
        refuse(builder, "unsupported-operator", "it uses a storage offset that depends on the values in a tensor");
    for (int i = 0; is_unknown && i < call->result_names.count; i++) {
        Tensor *unknown = tensor_create(builder, build_scalar(builder, DTYPE_I64, 0, (Scalar){0}));
        if (!unknown || !call->result_names.at[i])
            continue;
        unknown->is_unknown = true;
        map_put_string(&call->walk->tensors, call->result_names.at[i], unknown);
    }
    return is_unknown;
}

static void refuse_lists(Builder *builder, const NamedValues *operands) {
    for (int i = 0; i < operands->count; i++)
        if (operands->at[i].value && operands->at[i].value->kind != KIND_TENSOR)
            refuse(builder, "invalid-model", "its operand '%s' is a list", operands->at[i].name);
}

static const TorchOperator *choose_row(Call *call) {
    bool is_complex = program_is_complex(call_result_description(call, 0));
    for (const Argument *argument = call->arguments; argument < call->arguments + call->argument_count; argument++)
        for (int i = 0; i < argument->items.count; i++)
            is_complex |= argument->items.at[i].tensor && argument->items.at[i].tensor->parts[0];
    const TorchOperator *row = is_complex ? torch_complex_operator(call->importer, call->real_row) : call->real_row;
    if (!row)
        refuse(call->builder, "unsupported-type", "it is not supported for complex tensors");
    return row ? row : call->real_row;
}

static void prepare_operands(Call *call, OperandType type) {
    Builder *builder = call->builder;
    const json_t *description = call_result_description(call, 0);
    if (description)
        call->result_type = program_dtype(builder, description, "its result");
    Argument *first = &call->arguments[0];
    Value *self = NULL;
    if (type != NO_SELF && first->items.count == 1 && !first->is_list) {
        first->was_read = true;
        first->items.at[0].tensor = call_item_tensor(builder, &first->items.at[0]);
        self = call_self(call) ? tensor_read(builder, call_self(call)) : NULL;
    }
    if (type != NO_SELF && !self)
        refuse(builder, "unsupported-attribute", "its first argument must be a tensor");
    if (!description)
        call->result_type = self ? self->dtype : DTYPE_F32;
    call->operand_type = type == AS_GIVEN && self ? self->dtype
                         : type == AS_WIDE        ? dtype_compute(call->result_type)
                                                  : call->result_type;
    call->self = self ? build_cast(builder, self, call->operand_type) : NULL;
}

/* Arguments that can be ignored: storage options, hints to other back ends, and types that the result's type
 * implies. */
static bool is_immaterial(const Argument *argument) {
    static const char *const names[] = {"device",        "layout",       "pin_memory", "memory_format", "non_blocking",
                                        "cudnn_enabled", "cudnn_enable", "dtype",      "out_dtype",     "out_int32"};
    for (int i = 0; i < COUNT_OF(names); i++)
        if (!strcmp(argument->name, names[i]))
            return true;
    return !strcmp(argument->json.tag, "as_none");
}

static void check_arguments(const Call *call) {
    for (const Argument *argument = call->arguments; argument < call->arguments + call->argument_count; argument++)
        if (!argument->was_read && !is_immaterial(argument))
            attribute_refuse_unread(call->builder, argument->name, NULL);
}

/* An in-place view, such as squeeze_, changes no element. Later nodes read its result by that result's name. */
static bool overwrite(Builder *builder, Tensor *target, Tensor *result) {
    if (target->parts[0] && result->parts[0])
        return overwrite(builder, target->parts[0], result->parts[0]) &&
               overwrite(builder, target->parts[1], result->parts[1]);
    if (target->parts[0] || result->base)
        return false;
    tensor_write(builder, target, tensor_read(builder, result));
    return true;
}

/* What PyTorch leaves in an element that is written twice depends on its kernel's order, unless both writes agree. */
static void check_overlap(Call *call) {
    const char *name = call->real_row->name;
    if (!tensor_may_repeat(call_self(call)) || !program_may_overlap(call_self_description(call)) ||
        !strcmp(name, "fill") || !strcmp(name, "zero"))
        return;
    refuse(call->builder, "unsupported-operator", "it writes in place to a view whose elements share memory");
    diagnose_help(&call->builder->context->diagnostic, "write to a clone() of the view");
}

static void remove_added_axis(Call *call) {
    Builder *builder = call->builder;
    for (int i = 0; i < call->results.count && !builder->failed; i++) {
        const json_t *sizes = json_object_get(call_result_description(call, i), "sizes");
        Tensor **result = &call->results.at[i];
        if (sizes && !json_array_size(sizes))
            *result = tensor_create(builder, build_reshape(builder, tensor_read(builder, *result), &(Shape){0}));
    }
}

static void apply_form(Call *call, OperatorForm form) {
    Builder *builder = call->builder;
    Tensor **first = call->results.at;
    bool is_in_place = form == FORM_IN_PLACE && call->self && call->results.count == 1;
    if (is_in_place && !(*first)->base)
        check_overlap(call);
    if (is_in_place && overwrite(builder, call_self(call), *first))
        *first = call_self(call);
    for (int i = 0; form == FORM_COPYING && i < call->results.count && !builder->failed; i++)
        first[i] = tensor_copy(builder, first[i], first[i]->value->dtype);
}

/* A function may leave out last results that inference has no use for, such as a norm's statistics. */
static void define_results(Call *call, NamedValues *listed) {
    Builder *builder = call->builder;
    for (int i = call->results.count; i < call->result_names.count && !builder->failed; i++)
        if (call->result_names.at[i])
            map_put_string(&call->walk->tensors, call->result_names.at[i], ARENA_NEW(builder->context->arena, Tensor));
    for (int i = 0; i < call->results.count && i < call->result_names.count && !builder->failed; i++) {
        const char *name = call->result_names.at[i];
        const json_t *description = call_result_description(call, i);
        Tensor *tensor = call->results.at[i];
        if (!name)
            continue;
        Value *value = tensor_read(builder, tensor);
        DType dtype = description ? program_dtype(builder, description, "its result") : DTYPE_NONE;
        if (value && dtype_is_half(dtype) && value->dtype != dtype && call->real_row->operands == AS_WIDE)
            tensor = tensor_create(builder, build_demote(builder, value, dtype));
        else if (value && dtype && (value->dtype != dtype || tensor->is_number))
            tensor = tensor_copy(builder, tensor, dtype);
        else if (!dtype && !tensor->is_number)
            tensor = tensor_create(builder, value);
        if (builder->failed)
            return;
        tensor->is_number = !dtype;
        map_put_string(&call->walk->tensors, name, tensor);
        LIST_PUSH(builder->context->arena, *listed, (NamedValue){name, tensor->value});
    }
}

static Status translate_node(TorchImporter *importer, TorchWalk *walk, const json_t *node) {
    Builder *builder = &importer->builder;
    Context *context = builder->context;
    FoundOperator found = torch_find_operator(importer, node);
    const Location *location = builder->location =
        location_create(context->arena, torch_layer_name(context->arena, node), found.name);
    map_put_string(&importer->sources, location->layer, node);
    Call call = {
        {builder, call_fetch, .repeats_single_entry = true},     importer, builder, walk, .real_row = found.row,
        .result_names = torch_result_names(context->arena, node)};
    const Node *last = builder->region->last;
    int outlined = context->outline.count;
    NamedValues inputs = {0}, outputs = {0};
    read_arguments(&call, node, &inputs);
    if (drop_if_about_storage(&call, found.name))
        return builder_status(builder);
    if (strncmp(found.name, FRONTEND_PREFIX, strlen(FRONTEND_PREFIX)) != 0)
        refuse_lists(builder, &inputs);
    const TorchOperator *row = choose_row(&call);
    call.detail = row->detail;
    prepare_operands(&call, row->operands);
    Value *result = builder->failed ? NULL : row->translate(&call);
    if (result)
        call_yield_value(&call, result);
    builder->location = location;
    check_arguments(&call);
    if (call.has_added_axis)
        remove_added_axis(&call);
    if (!builder->failed)
        apply_form(&call, found.form);
    define_results(&call, &outputs);

    /* The nodes of an inlined graph have already added themselves to the outline. */
    if (context->outline.count > outlined)
        return builder_status(builder);
    torch_locate_guards(builder, node, last);
    if (!builder->region->parent && (builder->failed || outputs.count)) {
        OutlineLayer *layer = outline_add_layer(context, builder->region, location);
        layer->source = node;
        layer->list_attributes = torch_list_arguments;
        layer->inputs = inputs;
        layer->outputs = builder->failed ? (NamedValues){0} : outputs;
    }
    return builder_status(builder);
}

Status torch_walk(TorchImporter *importer, TorchWalk *walk) {
    const json_t *nodes = json_object_get(walk->graph, "nodes");
    while (walk->next < walk->end)
        TRY(translate_node(importer, walk, json_array_get(nodes, walk->next++)));
    return STATUS_OK;
}

Tensors torch_walk_inner(TorchImporter *importer, json_t *graph, const Tensors *inputs) {
    Builder *builder = &importer->builder;
    const Location *location = builder->location;
    const json_t *parameters = json_object_get(graph, "inputs"), *results = json_object_get(graph, "outputs");
    TorchWalk walk = torch_walk_start(importer, graph);
    if (!graph || json_array_size(parameters) != (size_t)inputs->count)
        refuse(builder, "invalid-model", "its graph does not take the %d operands that it has", inputs->count);
    for (int i = 0; i < inputs->count && !builder->failed; i++) {
        const char *name = program_reference(json_array_get(parameters, (size_t)i));
        if (name)
            map_put_string(&walk.tensors, name, inputs->at[i]);
    }
    Tensors outputs = {0};
    if (builder->failed || torch_walk(importer, &walk) != STATUS_OK)
        return outputs;
    builder->location = location;
    for (size_t i = 0; i < json_array_size(results); i++)
        LIST_PUSH(builder->context->arena, outputs, torch_resolve(importer, &walk, json_array_get(results, i)));
    return builder->failed ? (Tensors){0} : outputs;
}
