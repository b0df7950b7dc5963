/* usage: runner MODEL THREADS < INPUTS > OUTPUTS
 *
 * Runs a model once, for tests whose Python cannot load it. MODEL is an artifact or, if LINKED_MODELS is defined as
 * X(a) X(b)..., the name of an emitted model. A tensor is its rank, its sizes and its bytes' count, as int64s, and then
 * its bytes. Standard error gets the variant's name, and then a line for each step. */
#include <tenon/runtime.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#endif

enum { MAX_RANK = 16, MAX_INPUTS = 1024 };

static tenon_error *error;

static void check(tenon_status status) {
    if (status == TENON_OK)
        return;
    fprintf(stderr, "%s\n", error ? tenon_error_text(error) : "bad arguments or input");
    exit(1);
}

#ifdef LINKED_MODELS
#define X(name) tenon_status name##_open(tenon_model **model, tenon_error **error);
LINKED_MODELS
#undef X

static tenon_status open_model(const char *wanted, tenon_model **model) {
#define X(name)                 \
    if (!strcmp(wanted, #name)) \
        return name##_open(model, &error);
    LINKED_MODELS
    return TENON_FAILED;
}
#else
static tenon_status open_model(const char *path, tenon_model **model) {
    return tenon_model_load(path, model, &error);
}
#endif

static void read_bytes(void *to, size_t bytes) {
    check(fread(to, 1, bytes, stdin) == bytes ? TENON_OK : TENON_FAILED);
}

static void *read_input(const tenon_model *model, tenon_context *context, int index) {
    int64_t rank, dims[MAX_RANK], bytes;
    read_bytes(&rank, sizeof rank);
    read_bytes(dims, (size_t)rank * sizeof *dims);
    read_bytes(&bytes, sizeof bytes);
    void *data = malloc((size_t)bytes + 1);
    read_bytes(data, (size_t)bytes);
    tenon_dtype dtype = tenon_port_dtype(tenon_model_input(model, index));
    check(tenon_context_set_input(context, index, dtype, (int)rank, dims, data, &error));
    return data;
}

static void write_output(const tenon_model *model, const tenon_context *context, int index) {
    int64_t rank = tenon_port_rank(tenon_model_output(model, index));
    int64_t bytes = (int64_t)tenon_context_output_bytes(context, index);
    fwrite(&rank, sizeof rank, 1, stdout);
    fwrite(tenon_context_output_dims(context, index), sizeof(int64_t), (size_t)rank, stdout);
    fwrite(&bytes, sizeof bytes, 1, stdout);
    fwrite(tenon_context_output_data(context, index), 1, (size_t)bytes, stdout);
}

int main(int count, char **arguments) {
    tenon_model *model = NULL;
    tenon_context *context;
    static void *inputs[MAX_INPUTS];
#ifdef _WIN32
    for (int stream = 0; stream < 3; stream++)
        _setmode(stream, _O_BINARY);
#endif
    check(count == 3 ? open_model(arguments[1], &model) : TENON_FAILED);
    check(tenon_context_create(model, (int)strtol(arguments[2], NULL, 10), &context, &error));
    tenon_context_set_seed(context, 0);
    for (int i = 0; i < tenon_model_input_count(model); i++)
        inputs[i] = read_input(model, context, i);
    check(tenon_context_run(context, &error));
    for (int i = 0; i < tenon_model_output_count(model); i++)
        write_output(model, context, i);
    fprintf(stderr, "%s\n", tenon_model_target(model));
    for (int i = 0; i < tenon_model_step_count(model); i++)
        fprintf(stderr, "%s\t%s\n", tenon_step_layers(tenon_model_step(model, i)),
                tenon_step_algorithm(tenon_model_step(model, i)));
    for (int i = 0; i < tenon_model_input_count(model); i++)
        free(inputs[i]);
    tenon_context_free(context);
    tenon_model_free(model);
    return 0;
}
