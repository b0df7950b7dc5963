/* Lists a source model's named weights, and replaces them. */
#include "driver/weights.h"

#include "driver/call.h"
#include "driver/files.h"
#include "driver/tensor.h"

#include <stdlib.h>
#include <string.h>

struct tenon_weights {
    Arena arena; /* also holds what the importer read, since the tensors point into that */
    LIST(tenon_tensor *) tensors;
};

/* A file puts a weight at any offset, but a public tensor is aligned. */
static tenon_tensor *make_tensor(Arena *arena, const GivenConstant *value) {
    size_t name_size = strlen(value->input) + 1;
    tenon_tensor *tensor = arena_alloc(arena, sizeof *tensor + name_size);
    tensor->value = *value;
    tensor->value.input = memcpy(tensor->name, value->input, name_size);
    tensor->type = tensor_type_text((tenon_dtype)value->dtype, value->rank, value->dims);
    if ((uintptr_t)value->data % (uintptr_t)dtype_bytes(value->dtype, 1))
        tensor->value.data = arena_copy(arena, value->data, (size_t)dtype_bytes(value->dtype, value->count));
    return tensor;
}

static Status list_weights(Context *context, void *data) {
    const Listing *listing = data;
    Arena *arena = &listing->weights->arena;
    Context *lasting = context_create(arena, context->ops);
    NamedWeights named = {0};
    if (listing->list(lasting, listing, &named) != STATUS_OK) {
        context->diagnostic = lasting->diagnostic;
        return STATUS_FAILED;
    }
    TRY(files_check_external(context, listing->source, listing->options));
    for (int i = 0; i < named.count; i++)
        LIST_PUSH(arena, listing->weights->tensors, make_tensor(arena, &named.at[i].value));
    return STATUS_OK;
}

tenon_status weights_serve(Listing listing, tenon_weights **weights, tenon_error **error) {
    listing.options = options_or_default(listing.options);
    listing.weights = calloc(1, sizeof *listing.weights);
    if (!listing.weights)
        return error_out_of_memory(error);
    if (call_guarded(list_weights, &listing, &listing.weights->arena, error) != TENON_OK) {
        tenon_weights_free(listing.weights);
        return TENON_FAILED;
    }
    *weights = listing.weights;
    return TENON_OK;
}

static Status list_named(Context *context, const Listing *listing, NamedWeights *named) {
    return source_list_weights(context, listing->source, &listing->options->given, named);
}

tenon_status tenon_source_weights(const tenon_source *source, const tenon_options *options, tenon_weights **weights,
                                  tenon_error **error) {
    if (!source || !weights)
        return error_null_argument(error, __func__);
    return weights_serve((Listing){source, options, .list = list_named}, weights, error);
}

int tenon_weights_count(const tenon_weights *weights) {
    return weights->tensors.count;
}

const tenon_tensor *tenon_weights_tensor(const tenon_weights *weights, int index) {
    return is_index(index, weights->tensors.count) ? weights->tensors.at[index] : NULL;
}

void tenon_weights_free(tenon_weights *weights) {
    if (weights)
        arena_free(&weights->arena);
    free(weights);
}

typedef struct WeightRequest {
    tenon_source *source;
    GivenConstant weight;
} WeightRequest;

static Status add_replacement(Context *context, void *data) {
    (void)context;
    WeightRequest *replacement = data;
    tenon_source *source = replacement->source;
    replacement->weight.input = copy_string(&source->arena, replacement->weight.input);
    LIST_PUSH(&source->arena, source->weights, replacement->weight);
    return STATUS_OK;
}

tenon_status tenon_source_set_weight(tenon_source *source, const char *name, const tenon_tensor *value,
                                     tenon_error **error) {
    if (!source || !name || !value)
        return error_null_argument(error, __func__);
    WeightRequest replacement = {source, value->value};
    replacement.weight.input = name;
    return call_guarded(add_replacement, &replacement, &source->arena, error);
}
