/* Continues a sequence of tokens greedily with a causal language model, using only the runtime.
 *
 *     tenon generate HuggingFaceTB/SmolLM2-135M-Instruct --quantize int4 -o smollm
 *     cc examples/generate_tokens.c -o generate_tokens -ltenon_runtime
 *     ./generate_tokens smollm/tenon_decoder.so 20 504 3575 282 4649 314
 *
 * The first number is how many tokens to add, and the rest are the prompt's.
 */
#include <tenon/runtime.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Decoder {
    const tenon_model *model;
    tenon_context *context;
    int64_t *tokens, *positions, *mask; /* each has room for the whole sequence */
    int64_t seen;                       /* the tokens that the KV cache holds */
} Decoder;

/* Each output present_X becomes the next run's input past_X, and the runtime appends to it in place. */
static tenon_status bind_cache(const Decoder *decoder, tenon_error **error) {
    for (int i = 0; i < tenon_model_input_count(decoder->model); i++) {
        const char *name = tenon_port_name(tenon_model_input(decoder->model, i));
        char present[64];
        if (strncmp(name, "past_", strlen("past_")) != 0)
            continue;
        snprintf(present, sizeof present, "present_%s", name + strlen("past_"));
        int output = tenon_model_find_output(decoder->model, present);
        if (tenon_context_bind_state(decoder->context, i, output, error) != TENON_OK)
            return TENON_FAILED;
    }
    return TENON_OK;
}

/* Some models take no positions. */
static bool give(const Decoder *decoder, const char *name, int rank, int64_t length, const int64_t *values,
                 tenon_error **error) {
    int index = tenon_model_find_input(decoder->model, name);
    return index < 0 || tenon_context_set_input(decoder->context, index, TENON_INT64, rank, (int64_t[]){1, length},
                                                values, error) == TENON_OK;
}

/* Reads the tokens up to `length`, and appends the likeliest next one. */
static tenon_status step(Decoder *decoder, int64_t length, tenon_error **error) {
    static const int64_t one = 1;
    int64_t seen = decoder->seen;
    if (!give(decoder, "input_ids", 2, length - seen, decoder->tokens + seen, error) ||
        !give(decoder, "position_ids", 2, length - seen, decoder->positions + seen, error) ||
        !give(decoder, "attention_mask", 2, length, decoder->mask, error) ||
        !give(decoder, "logits_to_keep", 0, 0, &one, error) || tenon_context_run(decoder->context, error) != TENON_OK)
        return TENON_FAILED;
    int output = tenon_model_find_output(decoder->model, "logits");
    const float *logits = tenon_context_output_data(decoder->context, output);
    int64_t best = 0, vocabulary = tenon_context_output_dims(decoder->context, output)[2];
    for (int64_t token = 1; token < vocabulary; token++)
        best = logits[token] > logits[best] ? token : best;
    decoder->tokens[length] = best;
    decoder->seen = length;
    return TENON_OK;
}

static bool ends_text(const tenon_model *model, int64_t token) {
    const char *list = tenon_model_metadata(model, "eos_token_id");
    for (char *rest; list && *list; list = rest == list ? NULL : rest)
        if (strtoll(list, &rest, 10) == token)
            return true;
    return false;
}

static tenon_status generate(Decoder *decoder, int64_t length, int64_t most, tenon_error **error) {
    if (tenon_context_create(decoder->model, 0, &decoder->context, error) != TENON_OK ||
        bind_cache(decoder, error) != TENON_OK)
        return TENON_FAILED;
    for (; length < most; length++) {
        if (step(decoder, length, error) != TENON_OK)
            return TENON_FAILED;
        printf("%" PRId64 "\n", decoder->tokens[length]);
        if (ends_text(decoder->model, decoder->tokens[length]))
            break;
    }
    return TENON_OK;
}

/* Returns what is wrong with the request, or NULL. */
static const char *check_request(const tenon_model *model, int64_t prompt, int64_t added) {
    const char *text = tenon_model_metadata(model, "context_length");
    if (!text || tenon_model_find_output(model, "logits") < 0 || tenon_model_find_input(model, "past_0_key") < 0)
        return "that is not the decoder of a folder from save_pretrained";
    int64_t limit = strtoll(text, NULL, 10);
    return added < 1 || added > (limit > 0 ? limit : INT32_MAX) - prompt ? "the tokens do not fit the model's context"
                                                                         : NULL;
}

static bool run(const tenon_model *model, char **words, int64_t prompt, int64_t added, tenon_error **error) {
    const char *problem = check_request(model, prompt, added);
    int64_t most = problem ? 0 : prompt + added, *numbers = problem ? NULL : calloc(3 * (size_t)most, sizeof *numbers);
    if (!numbers) {
        fprintf(stderr, "%s\n", problem ? problem : "out of memory");
        return false;
    }
    Decoder decoder = {.model = model, .tokens = numbers, .positions = numbers + most, .mask = numbers + 2 * most};
    for (int64_t i = 0; i < most; i++) {
        decoder.tokens[i] = i < prompt ? strtoll(words[i], NULL, 10) : 0;
        decoder.positions[i] = i;
        decoder.mask[i] = 1;
    }
    tenon_status status = generate(&decoder, prompt, most, error);
    tenon_context_free(decoder.context);
    free(numbers);
    return status == TENON_OK;
}

int main(int argc, char **argv) {
    if (argc < 4) {
        fprintf(stderr, "usage: generate_tokens DECODER.so COUNT TOKEN...\n");
        return 2;
    }
    tenon_model *model = NULL;
    tenon_error *error = NULL;
    bool succeeded = tenon_model_load(argv[1], &model, &error) == TENON_OK &&
                     run(model, argv + 3, argc - 3, strtoll(argv[2], NULL, 10), &error);
    if (error)
        fprintf(stderr, "%s\n", tenon_error_text(error));
    tenon_error_free(error);
    tenon_model_free(model);
    return !succeeded;
}
