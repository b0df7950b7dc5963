/* A model's named weights: what the file holds, as overridden by the user. */
#include "import/weights.h"

#include "base/spelling.h"
#include "ops/bools.h"

#include <string.h>

void named_weights_add(Arena *arena, NamedWeights *weights, const char *name, DType dtype, const Ints *dims,
                       const void *data) {
    GivenConstant value = {.input = name, .dtype = dtype, .rank = dims->count, .count = 1, .data = data ? data : ""};
    for (int axis = 0; axis < dims->count; axis++) {
        value.dims[axis] = dims->at[axis];
        /* The product can overflow only if a later axis is empty. */
        value.count = (int64_t)((uint64_t)value.count * (uint64_t)dims->at[axis]);
    }
    LIST_PUSH(arena, *weights, (NamedWeight){value, name});
}

static Status refuse_unknown(Context *context, const NamedWeights *stored, const char *name) {
    Diagnostic *diagnostic = &context->diagnostic;
    const char **names = ARENA_ARRAY(context->arena, const char *, stored->count);
    for (int i = 0; i < stored->count; i++)
        names[i] = stored->at[i].value.input;
    diagnose(diagnostic, "unknown-weight", "the model has no weight '%s'", name);
    const char *nearest = nearest_name(name, names, stored->count);
    if (nearest)
        return diagnose_help(diagnostic, "did you mean '%s'?", nearest);
    if (!stored->count)
        return diagnose_help(diagnostic, "it has no named weights: change the model in its framework");
    return diagnose_help(diagnostic, "tenon.weights(model) in Python lists the names, such as '%s'", names[0]);
}

static const char *weight_type_text(Context *context, const GivenConstant *weight) {
    Shape shape = shape_from_ints(context->pool, weight->dims, weight->rank);
    return type_text(context->arena, KIND_TENSOR, weight->dtype, &shape);
}

static Status check_type(Context *context, const GivenConstant *stored, const GivenConstant *given) {
    bool has_shape =
        given->rank == stored->rank && !memcmp(given->dims, stored->dims, (size_t)stored->rank * sizeof *stored->dims);
    if (has_shape && given->dtype == stored->dtype)
        return STATUS_OK;
    diagnose(&context->diagnostic, has_shape ? "type-mismatch" : "shape-mismatch", "weight '%s' is %s, but is given %s",
             stored->input, weight_type_text(context, stored), weight_type_text(context, given));
    if (has_shape)
        return diagnose_help(&context->diagnostic, "convert it to %s", dtype_name(stored->dtype));
    return diagnose_help(&context->diagnostic, "give an array of that shape, or import the model that has this one");
}

static Status refuse_untied(Context *context, const GivenConstant *first, const GivenConstant *second) {
    diagnose(&context->diagnostic, "params-mismatch", "weights '%s' and '%s' are tied, but are given different values",
             first->input, second->input);
    return diagnose_help(&context->diagnostic, "give only one of them, or untie them in the model's framework");
}

Status named_weights_match(Context *context, const NamedWeights *stored, const ImportOptions *options,
                           Map *replacements) {
    Arena *arena = context->arena;
    Map known = {.arena = arena}, given = known, by_owner = known;
    for (int i = 0; i < stored->count; i++)
        map_put_string(&known, stored->at[i].value.input, stored);
    for (int i = 0; i < options->weights.count; i++) {
        const GivenConstant *weight = &options->weights.at[i];
        if (!map_get_string(&known, weight->input))
            return refuse_unknown(context, stored, weight->input);
        map_put_string(&given, weight->input, weight);
    }
    for (int i = 0; i < stored->count; i++) {
        const GivenConstant *weight = map_get_string(&given, stored->at[i].value.input);
        if (!weight)
            continue;
        TRY(check_type(context, &stored->at[i].value, weight));
        const GivenConstant *tied = map_get_string(&by_owner, stored->at[i].owner);
        if (tied && memcmp(tied->data, weight->data, (size_t)dtype_bytes(weight->dtype, weight->count)) != 0)
            return refuse_untied(context, tied, weight);
        map_put_string(&by_owner, stored->at[i].owner, weight);
    }
    *replacements = (Map){.arena = arena};
    for (int i = 0; i < stored->count; i++) {
        const GivenConstant *weight = map_get_string(&by_owner, stored->at[i].owner);
        if (weight)
            map_put_string(replacements, stored->at[i].value.input,
                           weight->dtype == DTYPE_BOOL ? normalized_bools(arena, weight->data, weight->count)
                                                       : weight->data);
    }
    return STATUS_OK;
}
