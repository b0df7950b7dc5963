/* A program's inputs and outputs. Its graph has them flattened, and mixed with weights. Their names come from the
 * arguments of `forward` and from the keys of dicts, which PyTorch keeps as trees in JSON within a string. */
#include "import/torch/importer.h"

#include <string.h>

static json_t *specs(const TorchImporter *importer, const char *key) {
    return json_object_get(json_object_get(importer->program.module, "signature"), key);
}

static json_t *call_signature(const TorchImporter *importer) {
    const json_t *calls = json_object_get(importer->program.module, "module_call_graph");
    return json_object_get(json_array_get(calls, 0), "signature");
}

/* NULL unless it is a string of JSON. */
static json_t *parse_embedded(Context *context, const json_t *string) {
    json_t *root = NULL;
    Span text = {(const uint8_t *)json_string_value(string), json_string_length(string)};
    if (!text.data || text.data[0] != '[' || import_json(context, text, "", &root) != STATUS_OK)
        return NULL;
    return root;
}

/* A leaf is named by the keys and indices on the way to it. import_json has bounded the depth. */
static void name_leaves(Context *context, const json_t *tree, const char *path, const char *stem, Names *names) {
    Arena *arena = context->arena;
    if (!json_is_string(json_object_get(tree, "type"))) {
        LIST_PUSH(arena, *names, *path ? path : stem);
        return;
    }
    json_t *keys = json_object_get(tree, "context");
    keys = json_is_array(keys) ? keys : parse_embedded(context, keys);
    const json_t *children = json_object_get(tree, "children_spec");
    for (size_t i = 0; i < json_array_size(children); i++) {
        const char *key =
            json_array_size(keys) == json_array_size(children) ? json_string_value(json_array_get(keys, i)) : NULL;
        const char *name = !key    ? arena_format(arena, "%s_%zu", *path ? path : stem, i)
                           : *path ? arena_format(arena, "%s_%s", path, key)
                                   : key;
        name_leaves(context, json_array_get(children, i), name, stem, names);
    }
}

static const json_t *read_tree(TorchImporter *importer, const char *key) {
    return json_array_get(parse_embedded(importer->builder.context, json_object_get(call_signature(importer), key)), 1);
}

/* The tree is a pair: the positional arguments, and those by keyword. Constants are among its leaves. */
static Names input_names(TorchImporter *importer) {
    Context *context = importer->builder.context;
    const json_t *pair = json_object_get(read_tree(importer, "in_spec"), "children_spec");
    const json_t *positional = json_object_get(json_array_get(pair, 0), "children_spec");
    const json_t *parameters = json_object_get(call_signature(importer), "forward_arg_names");
    Names names = {0};
    for (size_t i = 0; i < json_array_size(positional); i++) {
        const char *name = json_string_value(json_array_get(parameters, i));
        name_leaves(context, json_array_get(positional, i), name ? name : "", "", &names);
    }
    if (json_array_get(pair, 1))
        name_leaves(context, json_array_get(pair, 1), "", "", &names);
    return names;
}

/* `otherwise` is used where the tree gives no name. */
static const char *unique_name(Map *taken, const Names *names, int index, const char *otherwise) {
    const char *stem = index < names->count && *names->at[index] ? names->at[index] : otherwise, *name = stem;
    for (int number = index; map_get_string(taken, name); number++)
        name = arena_format(taken->arena, "%s_%d", stem, number);
    map_put_string(taken, name, name);
    return name;
}

typedef struct UserInput {
    const char *name, *placeholder;
    json_t *description; /* NULL for a number */
    const char *tag;     /* of its argument */
    int leaf;            /* its place among the arguments, constants included */
} UserInput;
typedef LIST(UserInput) UserInputs;

static UserInputs user_inputs(TorchImporter *importer) {
    Arena *arena = importer->builder.context->arena;
    const json_t *list = specs(importer, "input_specs");
    const json_t *descriptions = json_object_get(importer->program.graph, "tensor_values");
    Names names = input_names(importer);
    Map taken = {.arena = arena};
    UserInputs inputs = {0};
    int leaf = 0;
    for (size_t i = 0; i < json_array_size(list); i++) {
        Tagged spec = program_union(json_array_get(list, i));
        json_t *argument = json_object_get(spec.body, "arg");
        const char *placeholder = strcmp(spec.tag, "user_input") ? NULL : program_reference(argument);
        if (placeholder)
            LIST_PUSH(arena, inputs,
                      (UserInput){unique_name(&taken, &names, leaf, placeholder), placeholder,
                                  json_object_get(descriptions, placeholder), program_union(argument).tag, leaf});
        leaf += !strcmp(spec.tag, "user_input") || !strcmp(spec.tag, "constant_input");
    }
    return inputs;
}

/* Tenon's frontend passes buffers that grow in a last argument, and returns a pair: the result, and their next values.
 */
#define STATE_PREFIX "tenon_state_"

int torch_count_growing_states(TorchImporter *importer) {
    UserInputs inputs = user_inputs(importer);
    int count = 0;
    while (count < inputs.count &&
           !strncmp(inputs.at[inputs.count - 1 - count].name, STATE_PREFIX, strlen(STATE_PREFIX)))
        count++;
    return count;
}

static const char *plain_name(const char *name) {
    return strncmp(name, STATE_PREFIX, strlen(STATE_PREFIX)) ? name : name + strlen(STATE_PREFIX);
}

/* A symbol such as s77 means nothing to the user, so it is named after the first input axis that has it. */
static void declare_shape(Builder *builder, const UserInput *input, Map *symbols, GivenShape *shape) {
    const json_t *sizes = json_object_get(input->description, "sizes");
    if (!ensure_rank_fits(builder, (int64_t)json_array_size(sizes)))
        return;
    for (; shape->rank < (int)json_array_size(sizes); shape->rank++) {
        json_t *size = json_array_get(sizes, (size_t)shape->rank);
        const char *formula = torch_size_formula(size);
        if (formula && !map_get_string(symbols, formula))
            map_put_string(symbols, formula,
                           arena_format(symbols->arena, "%s_dim%d", plain_name(input->name), shape->rank));
        shape->dims[shape->rank] =
            formula ? (GivenDim){map_get_string(symbols, formula), -1} : (GivenDim){NULL, program_example_size(size)};
    }
}

static void refuse_complex(Builder *builder) {
    refuse(builder, "unsupported-type", "a model's inputs and outputs cannot be complex");
    diagnose_help(&builder->context->diagnostic, "pass pairs of floats, with torch.view_as_real and view_as_complex");
}

Status torch_declare_inputs(TorchImporter *importer, DeclaredInputs *declared) {
    Builder *builder = &importer->builder;
    Arena *arena = builder->context->arena;
    UserInputs inputs = user_inputs(importer);
    Map symbols = {.arena = arena};
    for (const UserInput *input = inputs.at; input && input < inputs.at + inputs.count; input++) {
        builder->location = location_create(arena, input->name, "Input");
        DeclaredInput entry = {.shape.input = input->name};
        entry.dtype = !strcmp(input->tag, "as_sym_int")     ? DTYPE_I64
                      : !strcmp(input->tag, "as_sym_float") ? DTYPE_F64
                      : !strcmp(input->tag, "as_sym_bool")  ? DTYPE_BOOL
                                                            : program_dtype(builder, input->description, "it");
        if (program_is_complex(input->description))
            refuse_complex(builder);
        declare_shape(builder, input, &symbols, &entry.shape);
        LIST_PUSH(arena, *declared, entry);
    }
    return builder_status(builder);
}

static const char *stored_name(Tagged spec) {
    static const char *const keys[] = {"parameter_name", "buffer_name", "tensor_constant_name", "custom_obj_name"};
    for (int i = 0; i < COUNT_OF(keys); i++)
        if (json_is_string(json_object_get(spec.body, keys[i])))
            return program_text(spec.body, keys[i]);
    return NULL;
}

Status torch_bind_inputs(TorchImporter *importer, TorchWalk *walk, Value *const *values) {
    Builder *builder = &importer->builder;
    const json_t *list = specs(importer, "input_specs");
    for (size_t i = 0; i < json_array_size(list); i++) {
        Tagged spec = program_union(json_array_get(list, i));
        Tensor weight = {.stored_as = stored_name(spec),
                         .may_be_state = !strcmp(spec.tag, "buffer") || !strcmp(spec.tag, "parameter")};
        if (weight.stored_as)
            map_put_string(&walk->tensors, program_text(json_object_get(spec.body, "arg"), "name"),
                           arena_copy(builder->context->arena, &weight, sizeof weight));
    }
    UserInputs inputs = user_inputs(importer);
    for (int i = 0; i < inputs.count && !builder->failed; i++) {
        Tensor *tensor = tensor_create(builder, values[i]);
        tensor->is_number = !inputs.at[i].description;
        tensor->input_name = inputs.at[i].name;
        map_put_string(&walk->tensors, inputs.at[i].placeholder, tensor);
        /* The guards of a strict export refer to its inputs by position. */
        const char *numbered = arena_format(builder->context->arena, "flat_args_%d", inputs.at[i].leaf);
        if (!map_get_string(&walk->tensors, numbered))
            map_put_string(&walk->tensors, numbered, tensor);
        torch_bind_sizes(importer, inputs.at[i].description, tensor);
    }
    torch_guard_assumptions(importer, walk);
    return builder_status(builder);
}

static const char *placeholder_of(const TorchImporter *importer, const char *weight) {
    const json_t *list = specs(importer, "input_specs");
    for (size_t i = 0; i < json_array_size(list); i++) {
        Tagged spec = program_union(json_array_get(list, i));
        if (stored_name(spec) && !strcmp(stored_name(spec), weight))
            return program_text(json_object_get(spec.body, "arg"), "name");
    }
    return weight;
}

/* A functionalized program returns the inputs that it mutates as extra outputs. The caller's arrays are never
 * written. */
static void take_mutation(TorchImporter *importer, TorchWalk *walk, Tagged spec) {
    Builder *builder = &importer->builder;
    const char *name = stored_name(spec), *result = program_text(json_object_get(spec.body, "arg"), "name");
    if (!name || !strstr(spec.tag, "_mutation"))
        return;
    builder->location = location_create(builder->context->arena, result, "Output");
    Tensor *next = torch_look_up(importer, walk, result);
    if (next && torch_look_up(importer, walk, placeholder_of(importer, name)))
        torch_set_next_value(importer, name, tensor_read(builder, next));
}

/* This runs after the layers are translated, since a layer that rejects a size gives the more useful error. */
static void require_fixed_sizes(TorchImporter *importer, const TorchWalk *walk) {
    UserInputs inputs = user_inputs(importer);
    for (int i = 0; i < inputs.count; i++) {
        const Tensor *input = map_get_string(&walk->tensors, inputs.at[i].placeholder);
        if (input && input->input_name)
            torch_require_fixed_sizes(&importer->builder, inputs.at[i].description, input);
    }
}

Status torch_add_outputs(TorchImporter *importer, TorchWalk *walk, Graph *graph) {
    Builder *builder = &importer->builder;
    Context *context = builder->context;
    const json_t *list = specs(importer, "output_specs");
    require_fixed_sizes(importer, walk);
    Names names = {0};
    const json_t *tree = read_tree(importer, "out_spec");
    if (torch_count_growing_states(importer))
        tree = json_array_get(json_object_get(tree, "children_spec"), 0);
    name_leaves(context, tree, "", "output", &names);
    Map taken = {.arena = context->arena};
    int leaf = 0;
    for (size_t i = 0; i < json_array_size(list) && !builder->failed; i++) {
        Tagged spec = program_union(json_array_get(list, i));
        json_t *argument = json_object_get(spec.body, "arg");
        if (strcmp(spec.tag, "user_output") != 0) {
            take_mutation(importer, walk, spec);
            continue;
        }
        const char *name = unique_name(&taken, &names, leaf++, "output"), *tag = program_union(argument).tag;
        builder->location = location_create(context->arena, name, "Output");
        Tensor *tensor =
            strcmp(tag, "as_none") && strcmp(tag, "as_string") ? torch_resolve(importer, walk, argument) : NULL;
        if (tensor && tensor->parts[0])
            refuse_complex(builder);
        Value *value = tensor ? tensor_read(builder, tensor) : NULL;
        if (value)
            graph_add_output(context, graph, name, value);
    }
    TRY(builder_status(builder));
    if (graph->output_names.count <= torch_count_growing_states(importer))
        return diagnose(&context->diagnostic, "invalid-model", "the program in '%s' returns no tensor",
                        archive_name(importer->program.archive));
    return STATUS_OK;
}

Status torch_add_growing_states(TorchImporter *importer, Graph *graph, Value *const *inputs, int count) {
    Builder *builder = &importer->builder;
    int growing = torch_count_growing_states(importer);
    graph->output_names.count = graph->body->results.count -= growing;
    Value **nexts = arena_copy(builder->context->arena, graph->body->results.at + graph->body->results.count,
                               (size_t)growing * sizeof(Value *));
    for (int i = 0; i < growing && !builder->failed; i++) {
        Value *state = inputs[count - growing + i];
        if (!state->name || !graph_can_keep(state, nexts[i])) {
            tensor_refuse_state(builder, plain_name(state->name ? state->name : "a buffer"));
            break;
        }
        torch_name_state(builder, state, plain_name(state->name));
        graph_add_state(builder->context, graph, state, nexts[i], NULL);
    }
    return builder_status(builder);
}
