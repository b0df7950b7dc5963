/* The verifier. */
#include "ir/verify.h"

#include "ir/attribute.h"
#include "ir/builder.h"

typedef struct Verifier {
    Context *context;
    Context *trial; /* where type rules run again, so that they leave no trace in the graph */
    Map homes;      /* the region of each value defined and each symbol bound so far */
} Verifier;

bool region_encloses(const Region *outer, const Region *inner) {
    while (inner && inner != outer)
        inner = inner->parent;
    return inner != NULL;
}

static bool is_visible(const Verifier *verifier, const Region *region, const void *value_or_symbol) {
    return region_encloses(map_get_pointer(&verifier->homes, value_or_symbol), region);
}

static Status define(Verifier *verifier, Builder *builder, const void *value_or_symbol) {
    if (map_get_pointer(&verifier->homes, value_or_symbol))
        return builder_fail(builder, "invalid-ir", "a value or symbol is defined twice");
    map_put_pointer(&verifier->homes, value_or_symbol, builder->region);
    return STATUS_OK;
}

static Status verify_syms(const Verifier *verifier, Builder *builder, const Sym *syms, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        for (int j = 0; j < syms[i]->symbols.count; j++)
            if (!is_visible(verifier, builder->region, syms[i]->symbols.at[j]))
                return builder_fail(builder, "invalid-ir", "the symbol '%s' is used where nothing has bound it",
                                    syms[i]->symbols.at[j]->name);
    return STATUS_OK;
}

static Status verify_uses(const Verifier *verifier, Builder *builder, Value *const *values, int count) {
    for (int i = 0; i < count; i++)
        if (!is_visible(verifier, builder->region, values[i]))
            return builder_fail(builder, "invalid-ir", "a value is used where it is not defined");
    return STATUS_OK;
}

static bool has_type_of(const Builder *builder, const Value *value, const Value *model, SymSet from, SymSet to) {
    if (value->kind != model->kind || value->dtype != model->dtype || value->shape.rank != model->shape.rank)
        return false;
    for (int axis = 0; axis < value->shape.rank; axis++) {
        Sym size = sym_substitute(model->shape.dims[axis], from.at, to.at, from.count);
        if (size != value->shape.dims[axis] && !builder_knows(builder, sym_eq(size, value->shape.dims[axis])))
            return false;
    }
    return true;
}

static Status verify_types(Verifier *verifier, Builder *builder, const Node *node) {
    Builder trial = builder_create(verifier->trial, builder->region);
    trial.location = node->location;
    trial.trusted = true;
    Node again = *node;
    again.results = NULL;
    again.result_count = 0;
    again.binds = (SymSet){0};
    if (node->op->infer(&trial, &again) != STATUS_OK)
        return builder_fail(builder, "invalid-ir", "%s: %s", node->op->name, verifier->trial->diagnostic.message);
    if (again.result_count != node->result_count || again.binds.count != node->binds.count)
        return builder_fail(builder, "invalid-ir", "%s has the wrong number of results or symbols", node->op->name);
    for (int i = 0; i < node->result_count; i++)
        if (!has_type_of(builder, node->results[i], again.results[i], again.binds, node->binds))
            return builder_fail(builder, "invalid-ir", "a result of %s has the type %s, but should have %s",
                                node->op->name, value_type_text(verifier->trial->arena, node->results[i]),
                                value_type_text(verifier->trial->arena, again.results[i]));
    return STATUS_OK;
}

static bool is_well_formed(const Node *node, const Region *region) {
    const OpDef *op = node->op;
    bool sound = node->location && node->parent == region &&
                 (node->previous ? node->previous->next : region->first) == node &&
                 (node->next ? node->next->previous : region->last) == node &&
                 (op->operand_count == VARIADIC || op->operand_count == node->operand_count) &&
                 op->region_count == node->region_count;
    for (int i = 0; i < node->result_count; i++)
        sound = sound && node->results[i]->node == node;
    for (int i = 0; i < node->region_count; i++)
        sound = sound && node->regions[i]->parent == region;
    return sound;
}

static Status verify_results(Verifier *verifier, Builder *builder, const Node *node) {
    for (int i = 0; i < node->binds.count; i++)
        TRY(define(verifier, builder, node->binds.at[i]));
    for (int i = 0; i < node->result_count; i++) {
        const Value *result = node->results[i];
        TRY(verify_syms(verifier, builder, result->shape.dims, result->shape.rank));
        TRY(define(verifier, builder, result));
        for (int j = 0; result->constant_depth && j < node->operand_count; j++)
            if (!node->operands[j]->constant_depth)
                return builder_fail(builder, "invalid-ir", "a lazy constant has an operand that is not constant");
    }
    return STATUS_OK;
}

static Status verify_region(Verifier *verifier, Region *region, const Location *owner);

static Status verify_node(Verifier *verifier, Builder *builder, const Node *node) {
    if (!is_well_formed(node, builder->region))
        return builder_fail(builder, "invalid-ir", "the links or counts of a node are wrong");
    TRY(verify_uses(verifier, builder, node->operands, node->operand_count));
    FOR_EACH_ATTRIBUTE (def, node->op) {
        int64_t count;
        const Sym *syms = attribute_syms(node, def, &count);
        TRY(verify_syms(verifier, builder, syms, count));
    }
    for (int i = 0; i < node->region_count; i++)
        TRY(verify_region(verifier, node->regions[i], node->location));
    TRY(verify_types(verifier, builder, node));
    return verify_results(verifier, builder, node);
}

static Status verify_region(Verifier *verifier, Region *region, const Location *owner) {
    Builder builder = builder_create(verifier->context, region);
    const Location *own = owner ? owner : builder.location;
    builder.location = own;
    if (region->counter) {
        TRY(verify_syms(verifier, &builder, &region->trips, 1));
        TRY(define(verifier, &builder, region->counter));
    }
    for (int i = 0; i < region->binds.count; i++)
        TRY(define(verifier, &builder, region->binds.at[i]));
    for (int i = 0; i < region->parameters.count; i++) {
        const Value *parameter = region->parameters.at[i];
        TRY(define(verifier, &builder, parameter));
        for (int axis = 0; axis < parameter->shape.rank; axis++) {
            Sym size = parameter->shape.dims[axis];
            if (!owner && size->kind == SYM_SYMBOL && !is_visible(verifier, region, size))
                TRY(define(verifier, &builder, size));
        }
        TRY(verify_syms(verifier, &builder, parameter->shape.dims, parameter->shape.rank));
    }
    FOR_EACH_NODE (node, region) {
        builder.location = node->location;
        TRY(verify_node(verifier, &builder, node));
    }
    builder.location = own;
    return verify_uses(verifier, &builder, region->results.at, region->results.count);
}

Status graph_verify(Context *context, const Graph *graph) {
    if (graph->output_names.count != graph->body->results.count)
        return diagnose(&context->diagnostic, "invalid-ir", "the outputs and their names differ in number");
    Context trial = *context;
    trial.arena = arena_create_scratch(context->arena);
    Verifier verifier = {context, &trial, {.arena = trial.arena}};
    Status status = verify_region(&verifier, graph->body, NULL);
    arena_free(trial.arena);
    return status;
}
