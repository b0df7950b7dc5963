/* ONNX's control flow: If.
 *
 * Exporters write branches that are ill-typed for the inputs that never reach them. So a dead branch is not read, and
 * an ill-typed one becomes a guard on the condition, with the other branch inline after it.
 *
 * They also write branches of different rank, for a squeeze of an axis that may not be 1. Then the If forks: each
 * branch goes on through the rest of the enclosing graph, where usually only one of them stays well-typed. If both do
 * and their ranks still differ, the If around this one forks in its turn. */
#include "import/inputs.h"
#include "import/onnx/layer.h"

#include <string.h>

/* Each fork can double the work. */
enum { MAX_FORKS = 256 };

typedef struct Branch {
    const OnnxGraph *graph;
    Sym condition; /* the condition under which it runs, if that is symbolic */
    Region *region;
    bool ill_typed;
    Diagnostic *diagnostic; /* why it is ill-typed */
} Branch;

/* The start of a branch. With `goes_on`, a walk from there continues with the nodes after the If. */
static Position branch_start(const Layer *layer, const OnnxGraph *graph, bool goes_on) {
    const Position *here = &layer->walk->at;
    Position start = onnx_graph_start(layer->importer, graph, here->scope);
    if (goes_on)
        start.after = arena_copy(layer->builder->context->arena, here, sizeof *here);
    return start;
}

/* Any other code means that the file is invalid or unsupported, not that the branch cannot be taken. */
static bool is_type_error(const char *code) {
    static const char *const others[] = {"unsupported-", "needs-", "invalid-model", "unreadable-file",
                                         "truncated-file"};
    for (int i = 0; i < COUNT_OF(others); i++)
        if (!strncmp(code, others[i], strlen(others[i])))
            return false;
    return true;
}

static bool ranks_agree(const Value *a, const Value *b) {
    return a->kind != KIND_TENSOR || b->kind != KIND_TENSOR || a->shape.rank == b->shape.rank;
}

/* A fork inside a loop's body stops at the end of the body. There the ranks of the loop-carried values decide which
 * branch is well-typed, as later nodes otherwise would. */
static Status check_carried_ranks(Builder *builder, const Walk *walk) {
    const ValueList *carried = walk->at.carried;
    for (int i = 0; carried && i < carried->count; i++) {
        const Value *before = carried->at[i], *after = walk->results.at[i];
        if (before && !ranks_agree(before, after))
            return builder_fail(builder, "rank-mismatch", "a value that its loop carries as %s would become %s",
                                describe_type(builder, before), describe_type(builder, after));
    }
    return STATUS_OK;
}

static Status translate_branch(Layer *layer, Branch *branch, bool forked) {
    Builder *builder = layer->builder;
    Context *context = builder->context;
    Builder outer = *builder;
    builder->region = branch->region = region_create(context, outer.region);
    Walk walk = {.at = branch_start(layer, branch->graph, forked)};
    if (branch->condition)
        map_put_pointer(&branch->region->guarded, branch->condition, branch->region);
    branch->ill_typed = onnx_walk(layer->importer, &walk) != STATUS_OK;
    builder->location = outer.location;
    branch->ill_typed = branch->ill_typed || check_carried_ranks(builder, &walk) != STATUS_OK;
    branch->region->results = walk.results;
    *builder = outer;
    if (branch->ill_typed) {
        branch->diagnostic = arena_copy(context->arena, &context->diagnostic, sizeof(Diagnostic));
        builder->failed = !is_type_error(context->diagnostic.code);
    }
    return builder_status(builder);
}

static bool all_ranks_agree(const ValueList *a, const ValueList *b) {
    for (int i = 0; i < a->count; i++)
        if (!ranks_agree(a->at[i], b->at[i]))
            return false;
    return true;
}

/* Adds a guard that fails with the diagnostic of `bad` if the condition selects it, and inlines the nodes of
 * `good`. */
static ValueList keep_branch(Builder *builder, Value *condition, bool when, const Branch *good, const Branch *bad) {
    const Sym *elements = build_elements(builder, condition);
    const Diagnostic *why = bad->diagnostic;
    builder->location = location_create(builder->context->arena, why->layer, why->op);
    if (ENSURE(builder, when ? elements[0] : sym_not(elements[0]), why->code, "%s", why->message))
        for (Node *node; (node = good->region->first);) {
            region_remove(good->region, node);
            region_append(builder->region, node);
            for (int i = 0; i < node->region_count; i++)
                node->regions[i]->parent = builder->region;
        }
    return good->region->results;
}

static Status translate_branches(Layer *layer, Value *condition, Branch *branches, bool forked, ValueList *results) {
    Builder *builder = layer->builder;
    TRY(translate_branch(layer, &branches[0], forked));
    TRY(translate_branch(layer, &branches[1], forked));
    if (branches[0].ill_typed && branches[1].ill_typed) {
        builder->context->diagnostic = *branches[0].diagnostic;
        builder->failed = true;
    } else if (branches[0].ill_typed || branches[1].ill_typed) {
        bool when = branches[1].ill_typed;
        *results = keep_branch(builder, condition, when, &branches[!when], &branches[when]);
    } else if (!all_ranks_agree(&branches[0].region->results, &branches[1].region->results)) {
        inputs_need_value(builder, layer->importer->needs, condition,
                          "its branches give different ranks, so its condition");
        layer->importer->ranks_differ = true;
    } else {
        Node *node = build_if(builder, condition, branches[0].region, branches[1].region);
        if (node)
            *results = (ValueList){node->results, node->result_count, node->result_count};
    }
    return builder_status(builder);
}

static Value *fork_walk(Layer *layer, Value *condition, Branch *branches) {
    Importer *importer = layer->importer;
    importer->forks++;
    importer->ranks_differ = layer->builder->failed = false;
    *importer->needs = (ImportNeeds){0};
    layer->redirected = true;
    layer->walk->done = translate_branches(layer, condition, branches, true, &layer->walk->results) == STATUS_OK;
    return NULL;
}

static Value *translate_if(Layer *layer) {
    Builder *builder = layer->builder;
    Branch branches[2] = {0};
    branches[0].graph = layer_graph(layer, "then_branch", 0, layer->output_count);
    branches[1].graph = layer_graph(layer, "else_branch", 0, layer->output_count);
    Value *condition = broadcast_single(builder, layer->inputs[0], 0, "the condition");
    if (!condition)
        return NULL;
    Sym known = condition->elements ? condition->elements[0] : NULL;
    if (known && (builder_knows(builder, known) || builder_knows(builder, sym_not(known)))) {
        layer->walk->at = branch_start(layer, branches[!builder_knows(builder, known)].graph, true);
        layer->redirected = true;
        return NULL;
    }
    branches[0].condition = known;
    branches[1].condition = known ? sym_not(known) : NULL;
    ValueList results = {0};
    if (translate_branches(layer, condition, branches, false, &results) != STATUS_OK)
        return layer->importer->ranks_differ && layer->importer->forks < MAX_FORKS
                   ? fork_walk(layer, condition, branches)
                   : NULL;
    return layer_set_outputs(layer, results.at);
}

static const Operator rows[] = {
    {"If", 1, 1, 1, MANY, BOOLS, translate_if, NULL},
};

const OperatorFamily onnx_control = {"", rows, COUNT_OF(rows)};
