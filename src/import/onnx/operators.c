/* Looks operators up in the table, and reports those that it lacks. */
#include "import/onnx/operators.h"

#include "import/missing.h"

#include <inttypes.h>
#include <string.h>

#define X(family) &onnx_##family,
const OperatorFamily *const onnx_families[] = {ONNX_FAMILIES(X) NULL};
#undef X

static const char *full_name(Arena *arena, const char *domain, const char *name) {
    return domain[0] ? arena_format(arena, "%s.%s", domain, name) : name;
}

/* ONNX Runtime's own domain has one version, and its tools do not always import it. */
static int64_t opset_of(const OnnxModel *model, const char *domain) {
    int64_t version = strcmp(domain, "com.microsoft") ? 0 : 1;
    for (int i = 0; i < model->opsets.count; i++)
        if (!strcmp(model->opsets.at[i].domain, domain) && model->opsets.at[i].version > version)
            version = model->opsets.at[i].version;
    return version;
}

const Operator *onnx_operator_row(const char *domain, const char *name, int64_t opset) {
    const Operator *found = NULL;
    for (const OperatorFamily *const *family = onnx_families; *family; family++)
        for (int i = 0; i < (*family)->count; i++) {
            const Operator *row = &(*family)->rows[i];
            if (!strcmp(row->name, name) && !strcmp((*family)->domain, domain) && (!found || row->since <= opset))
                found = row;
        }
    return found;
}

static const BoundOperator *look_up(const Importer *importer, const OnnxNode *node) {
    Arena *arena = importer->operators.arena;
    const BoundOperator *bound = map_get_string(&importer->operators, full_name(arena, node->domain, node->op));
    if (!bound || bound->is_custom || !node->opset || node->opset == bound->opset)
        return bound;
    const Operator *row = onnx_operator_row(node->domain, node->op, node->opset);
    return row ? arena_copy(arena, &(BoundOperator){.row = row, .opset = node->opset}, sizeof *bound) : NULL;
}

static void collect_missing(const Importer *importer, const OnnxGraph *graph, MissingOperators *missing) {
    Arena *arena = missing->by_name.arena;
    for (int i = 0; i < graph->nodes.count; i++) {
        const OnnxNode *node = &graph->nodes.at[i];
        if (!look_up(importer, node))
            missing_add(missing, full_name(arena, node->domain, node->op), node);
        for (int j = 0; j < node->attributes.count; j++)
            if (node->attributes.at[j].graph)
                collect_missing(importer, node->attributes.at[j].graph, missing);
    }
}

static void report_missing(Importer *importer) {
    Context *context = importer->builder.context;
    MissingOperators missing = {.by_name.arena = context->arena};
    collect_missing(importer, importer->model.graph, &missing);
    missing_report(&importer->builder, &missing,
                   "export the model with them written in other operators, or supply them in C with --operator");
}

const BoundOperator *onnx_find_operator(Importer *importer, const OnnxNode *node) {
    Builder *builder = &importer->builder;
    const BoundOperator *bound = look_up(importer, node);
    if (bound && bound->row->since <= bound->opset)
        return bound;
    builder->location = location_create(builder->context->arena, onnx_node_label(node), node->op);
    if (!bound)
        report_missing(importer);
    else if (!bound->opset)
        builder_fail(builder, "invalid-model", "the model imports no opset of this operator's domain");
    else
        builder_fail(builder, "invalid-model",
                     "this operator needs opset %d or later, but the model uses opset %" PRId64, bound->row->since,
                     bound->opset);
    return NULL;
}

/* An operator's rows are in rising order of opset. */
static void bind_family(Importer *importer, const OperatorFamily *family) {
    Arena *arena = importer->operators.arena;
    int64_t opset = opset_of(&importer->model, family->domain);
    for (int i = 0; i < family->count; i++) {
        BoundOperator bound = {.row = &family->rows[i], .opset = opset};
        const char *name = full_name(arena, family->domain, bound.row->name);
        if (bound.row->since <= opset || !map_get_string(&importer->operators, name))
            map_put_string(&importer->operators, name, arena_copy(arena, &bound, sizeof bound));
    }
}

Status onnx_bind_operators(Importer *importer, const GivenOperators *custom) {
    Context *context = importer->builder.context;
    int64_t opset = opset_of(&importer->model, "");
    if (opset > ONNX_NEWEST_OPSET) {
        diagnose(&context->diagnostic, "unsupported-opset",
                 "the model uses opset %" PRId64 ", and the newest known is %d", opset, ONNX_NEWEST_OPSET);
        return diagnose_help(&context->diagnostic, "export it with an older opset");
    }
    importer->operators = (Map){.arena = context->arena};
    for (int i = 0; onnx_families[i]; i++)
        bind_family(importer, onnx_families[i]);
    TRY(onnx_bind_custom_operators(importer, custom));
    /* Inner graphs are checked as they are reached, since a dead branch may hold anything. */
    const OnnxGraph *graph = importer->model.graph;
    for (int i = 0; i < graph->nodes.count; i++)
        if (!onnx_find_operator(importer, &graph->nodes.at[i]))
            return STATUS_FAILED;
    return STATUS_OK;
}
