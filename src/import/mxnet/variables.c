/* Matches a graph's variables with the arrays of its .params file. A variable with no array is an input, unless it
 * is clearly a weight. Then the .params file is the wrong one, and asking for an input would mislead. */
#include "import/mxnet/variables.h"

#include "base/spelling.h"
#include "import/inputs.h"
#include "import/mxnet/layer.h"
#include "import/mxnet/mxnet.h"

#include <stdlib.h>
#include <string.h>

typedef struct Binder {
    Context *context;
    const MxnetSymbol *symbol;
    const ImportOptions *options;
    MxnetParams params;
    LIST(const char *) missing;
    int found;
} Binder;

/* MXNet's own names for inputs. Some checkpoints hold a last batch under them. */
static bool is_named_as_input(const char *name) {
    return !strncmp(name, "data", 4) && !name[4 + strspn(name + 4, "0123456789")];
}

static bool is_marked_as_weight(const MxnetNode *variable) {
    const char *ending = strrchr(variable->name, '_');
    return mxnet_node_attribute(variable, "__init__") || mxnet_node_attribute(variable, "__lr_mult__") ||
           (ending && mxnet_lists("_weight _bias _gamma _beta _parameters", ending));
}

/* The nodes that some layer reads as its weights. */
static Map find_weight_operands(const Binder *binder) {
    Map operands = {.arena = binder->context->arena};
    for (int i = 0; i < binder->symbol->nodes.count; i++) {
        const MxnetNode *node = binder->symbol->nodes.at[i];
        for (int j = 1; node->row && node->row->flags & MXNET_WEIGHTED && j < node->inputs.count; j++)
            map_put_pointer(&operands, node->inputs.at[j].node, node);
    }
    return operands;
}

static const char *dims_text(const Binder *binder, const Ints *dims) {
    Shape shape = shape_from_ints(binder->context->pool, dims->at, dims->count);
    return shape_text(binder->context->arena, &shape);
}

/* Gluon notes each parameter's shape in the graph, with 0 or -1 for a size that it had not yet inferred. */
static Status check_weight(const Binder *binder, const MxnetNode *variable) {
    Diagnostic *diagnostic = &binder->context->diagnostic;
    const MxnetArray *array = variable->weight;
    const char *path = binder->options->params.path;
    if (array->is_sparse) {
        diagnose(diagnostic, "unsupported-type", "the weight '%s' in '%s' is a sparse array", array->name, path);
        return diagnose_help(diagnostic, "convert it with tostype('default'), and save the weights again");
    }
    const MxnetAttribute *noted = mxnet_node_attribute(variable, "__shape__");
    Ints wanted;
    if (!noted || !mxnet_parse_ints(noted->text, &wanted) || !wanted.count)
        return STATUS_OK;
    bool agrees = wanted.count == array->dims.count;
    for (int axis = 0; agrees && axis < wanted.count; axis++)
        agrees = wanted.at[axis] <= 0 || wanted.at[axis] == array->dims.at[axis];
    if (agrees)
        return STATUS_OK;
    diagnose(diagnostic, "params-mismatch", "the weight '%s' has the shape %s in '%s', but %s in '%s'", array->name,
             dims_text(binder, &array->dims), path, noted->text, binder->options->name);
    return diagnose_help(diagnostic, "%s", mxnet_mismatch_help);
}

static Status report_no_params(const Binder *binder) {
    Context *context = binder->context;
    const ImportOptions *options = binder->options;
    const char *searched = options->is_file ? arena_format(context->arena, "there is no '%s-NNNN.params' with",
                                                           mxnet_prefix(context->arena, options->name))
                                            : "it was not given";
    diagnose(&context->diagnostic, "missing-params", "'%s' is the graph of an MXNet model, and %s its weights",
             options->name, searched);
    return diagnose_help(&context->diagnostic, "add --params FILE, or params= in Python; MXNet's export and "
                                               "save_checkpoint write that file beside the graph");
}

static Status report_missing(const Binder *binder) {
    Context *context = binder->context;
    const char *first = binder->missing.at[0];
    const char **names = ARENA_ARRAY(context->arena, const char *, binder->params.arrays.count);
    const char *structural = NULL;
    for (int i = 0; i < binder->params.arrays.count; i++) {
        names[i] = binder->params.arrays.at[i].name;
        if (!structural && (strchr(names[i], '.') || !strcmp(names[i], "weight")))
            structural = names[i];
    }
    diagnose(&context->diagnostic, "params-mismatch", "'%s' lacks %d of the %d weights of '%s'%s '%s'",
             binder->options->params.path, binder->missing.count, binder->missing.count + binder->found,
             binder->options->name, binder->missing.count > 1 ? ", such as" : ":", first);
    if (structural && !binder->found)
        return diagnose_help(&context->diagnostic,
                             "its names, such as '%s', are those of Gluon's save_parameters; load it into the network, "
                             "hybridize and run that, then write both files with export",
                             structural);
    const char *nearest = binder->found ? NULL : nearest_name(first, names, binder->params.arrays.count);
    if (nearest)
        return diagnose_help(&context->diagnostic, "it has '%s' instead; %s", nearest, mxnet_mismatch_help);
    return diagnose_help(&context->diagnostic, "%s", mxnet_mismatch_help);
}

/* For each input that reaches a matmul or a convolution with its type unchanged, the weights of the first such
 * layer. A layer with the attribute "dtype" changes the type, and so does an embedding. */
static Map find_typing_weights(const Binder *binder) {
    Map origins = {.arena = binder->context->arena}, weights = origins;
    for (int i = 0; i < binder->symbol->nodes.count; i++) {
        const MxnetNode *node = binder->symbol->nodes.at[i];
        if (!node->op)
            map_put_pointer(&origins, node, node);
        if (!node->op || !node->row || !node->inputs.count || mxnet_node_attribute(node, "dtype") ||
            !strcmp(node->op, "Embedding"))
            continue;
        const MxnetNode *origin = map_get_pointer(&origins, node->inputs.at[0].node);
        if (!origin)
            continue;
        map_put_pointer(&origins, node, origin);
        if (node->row->flags & MXNET_TYPES_DATA && node->inputs.count > 1 && !map_get_pointer(&weights, origin))
            map_put_pointer(&weights, origin, node->inputs.at[1].node->weight);
    }
    return weights;
}

static DType input_dtype(const MxnetNode *variable, const MxnetArray *typing_weight) {
    const MxnetAttribute *noted = mxnet_node_attribute(variable, "__dtype__");
    DType dtype = noted ? mxnet_numbered_dtype(strtoll(noted->text, NULL, 10)) : DTYPE_NONE;
    return dtype ? dtype : typing_weight ? typing_weight->dtype : DTYPE_F32;
}

/* Gluon names a block's arguments data0, data1 and so on, but lists them in the order in which layers read them. */
static void order_numbered(Arena *arena, DeclaredInputs *inputs) {
    DeclaredInput *ordered = ARENA_ARRAY(arena, DeclaredInput, inputs->count);
    for (int i = 0; i < inputs->count; i++) {
        const char *name = inputs->at[i].shape.input;
        long long number = is_named_as_input(name) ? strtoll(name + strlen("data"), NULL, 10) : inputs->count;
        if (number >= inputs->count || ordered[number].shape.input)
            return;
        ordered[number] = inputs->at[i];
    }
    *inputs = (DeclaredInputs){ordered, inputs->count, inputs->count};
}

Status mxnet_bind_variables(Context *context, const MxnetSymbol *symbol, const ImportOptions *options,
                            DeclaredInputs *inputs) {
    Binder binder = {context, symbol, options, .params.by_name.arena = context->arena};
    if (options->params.path)
        TRY(mxnet_read_params(context, &options->params, &binder.params));
    for (int i = 0; i < binder.params.arrays.count; i++) {
        MxnetArray *array = &binder.params.arrays.at[i];
        const void *data = map_get_string(&options->replacements, array->name);
        array->data = data ? data : array->data;
    }
    Map weight_operands = find_weight_operands(&binder);
    LIST(const MxnetNode *) unbound = {0};
    for (int i = 0; i < symbol->nodes.count; i++) {
        MxnetNode *node = symbol->nodes.at[i];
        if (node->op || !node->is_needed)
            continue;
        bool is_input = is_named_as_input(node->name) || inputs_given_shape(options, node->name) ||
                        inputs_given_constant(options, node->name);
        node->weight = is_input ? NULL : map_get_string(&binder.params.by_name, node->name);
        binder.found += node->weight != NULL;
        if (node->weight)
            TRY(check_weight(&binder, node));
        else if (!is_input && (is_marked_as_weight(node) || map_get_pointer(&weight_operands, node)))
            LIST_PUSH(context->arena, binder.missing, node->name);
        else
            LIST_PUSH(context->arena, unbound, node);
    }
    if (binder.missing.count)
        return options->params.path ? report_missing(&binder) : report_no_params(&binder);
    Map typing_weights = find_typing_weights(&binder);
    for (int i = 0; i < unbound.count; i++) {
        DType dtype = input_dtype(unbound.at[i], map_get_pointer(&typing_weights, unbound.at[i]));
        LIST_PUSH(context->arena, *inputs,
                  (DeclaredInput){KIND_TENSOR, dtype, {.input = unbound.at[i]->name, .rank = -1}});
    }
    order_numbered(context->arena, inputs);
    return STATUS_OK;
}
