/* Finds the row for a node's target, and reports the operators that have none. */
#include "import/torch/operators.h"

#include "import/missing.h"

#include <string.h>

enum { MOST_REPORTED = 16 };

/* From "torch.ops.aten.add.Tensor" to "aten.add", and from "_operator.add" or "torch.sym_max" to "python.NAME". */
static const char *operator_name(Arena *arena, const char *target) {
    static const char prefix[] = "torch.ops.";
    const char *last = strrchr(target, '.');
    if (strncmp(target, prefix, strlen(prefix)) != 0)
        return arena_format(arena, "python.%s", last ? last + 1 : target);
    const char *name = target + strlen(prefix);
    return last > strchr(name, '.') && last > name ? arena_string(arena, name, (size_t)(last - name)) : name;
}

static const TorchOperator *row_without(const TorchImporter *importer, const char *name, const char *suffix) {
    size_t length = strlen(name), cut = strlen(suffix);
    return length > cut && !strcmp(name + length - cut, suffix) ? map_get(&importer->operators, name, length - cut)
                                                                : NULL;
}

FoundOperator torch_find_operator(const TorchImporter *importer, const json_t *node) {
    Arena *arena = importer->operators.arena;
    const char *name = operator_name(arena, program_text(node, "target")), *augmented = strstr(name, ".__i");
    const TorchOperator *row = row_without(importer, name, "");
    if (row)
        return (FoundOperator){name, row, FORM_PLAIN};
    if (augmented) /* __iand__ is the in-place form of __and__ */
        row = row_without(importer, arena_format(arena, "aten.__%s", augmented + strlen(".__i")), "");
    else
        row = row_without(importer, name, "_");
    if (row)
        return (FoundOperator){name, row, FORM_IN_PLACE};
    return (FoundOperator){name, row_without(importer, name, "_copy"), FORM_COPYING};
}

const TorchOperator *torch_complex_operator(const TorchImporter *importer, const TorchOperator *row) {
    return row_without(importer, arena_format(importer->operators.arena, COMPLEX_PREFIX "%s", row->name), "");
}

/* import_json has bounded the depth. */
static void collect_missing(const TorchImporter *importer, const json_t *graph, MissingOperators *missing) {
    const json_t *nodes = json_object_get(graph, "nodes");
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i), *arguments = json_object_get(node, "inputs");
        FoundOperator found = torch_find_operator(importer, node);
        if (!found.row)
            missing_add(missing, found.name, node);
        for (size_t j = 0; j < json_array_size(arguments); j++) {
            const json_t *argument = json_object_get(json_array_get(arguments, j), "arg");
            collect_missing(importer, json_object_get(json_object_get(argument, "as_graph"), "graph"), missing);
        }
    }
}

static void report(TorchImporter *importer, const MissingOperator *missing) {
    Builder *builder = &importer->builder;
    Context *context = builder->context;
    const char *layer = torch_layer_name(context->arena, missing->first_node);
    map_put_string(&importer->sources, layer, missing->first_node);
    builder->location = location_create(context->arena, layer, missing->name);
    builder->failed = false;
    builder_fail(builder, "unsupported-operator", "this PyTorch operator is not supported%s",
                 missing->node_count > 1 ? arena_format(context->arena, " (%d nodes use it)", missing->node_count)
                                         : "");
    diagnose_help(&context->diagnostic, "%s",
                  strncmp(missing->name, "aten.", strlen("aten."))
                      ? "write it in PyTorch's own operators, or supply it in C with --operator"
                      : "save program.run_decompositions(), in which PyTorch may have replaced it by simpler "
                        "operators; or else supply it in C with --operator");
}

Status torch_bind_operators(TorchImporter *importer) {
#define X(name) &torch_##name,
    static const TorchFamily *const families[] = {TORCH_FAMILY_LIST(X)};
#undef X
    Context *context = importer->builder.context;
    for (int i = 0; i < COUNT_OF(families); i++)
        for (const TorchOperator *row = families[i]->rows; row < families[i]->rows + families[i]->count; row++) {
            const char *name = arena_format(context->arena, "%s%s", families[i]->prefix, row->name);
            map_put(&importer->operators, name, strlen(name), row);
        }
    TRY(torch_bind_custom_operators(importer));
    MissingOperators missing = {.by_name.arena = context->arena};
    collect_missing(importer, importer->program.graph, &missing);
    Diagnostic *later = NULL;
    for (int i = missing.list.count < MOST_REPORTED ? missing.list.count : MOST_REPORTED; i-- > 0;) {
        report(importer, missing.list.at[i]);
        context->diagnostic.next = later;
        later = arena_copy(context->arena, &context->diagnostic, sizeof *later);
    }
    return builder_status(&importer->builder);
}
