/* Loads a compiled model, prints its signature, runs it on zeros and prints the start of each output.
 *
 *     tenon compile model.onnx -o model.so
 *     cc examples/run_model.c -o run_model -ltenon_runtime
 *     ./run_model model.so
 */
#include <tenon/runtime.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { VALUES_SHOWN = 5 };

/* Names come from the model, so they are not trusted with the terminal. */
static void print_plain(const char *text) {
    for (; *text; text++)
        putchar(*text >= ' ' && *text <= '~' ? *text : '?');
}

static void print_port(const char *role, const tenon_port *port) {
    printf("%s ", role);
    print_plain(tenon_port_name(port));
    printf(": ");
    print_plain(tenon_port_type_text(port));
    printf("\n");
}

static void *allocate_zeros(size_t count, size_t size) {
    void *memory = calloc(count + 1, size);
    if (!memory) {
        fprintf(stderr, "out of memory\n");
        exit(1);
    }
    return memory;
}

/* Symbolic axes get the size 1. The context borrows `*data`, which must outlive its runs. */
static tenon_status bind_zeros(tenon_context *context, int index, const tenon_port *port, void **data,
                               tenon_error **error) {
    int rank = tenon_port_rank(port);
    int64_t *dims = allocate_zeros((size_t)rank, sizeof *dims);
    size_t count = 1;
    for (int axis = 0; axis < rank; axis++) {
        dims[axis] = tenon_port_dim_symbol(port, axis) ? 1 : tenon_port_dim(port, axis);
        count *= (size_t)dims[axis];
    }
    tenon_dtype dtype = tenon_port_dtype(port);
    *data = allocate_zeros(count, (size_t)(tenon_dtype_bits(dtype) + 7) / 8);
    tenon_status status = tenon_context_set_input(context, index, dtype, rank, dims, *data, error);
    free(dims);
    return status;
}

static void print_result(const tenon_context *context, int index, const tenon_port *port) {
    const int64_t *dims = tenon_context_output_dims(context, index);
    print_plain(tenon_port_name(port));
    printf(" [");
    for (int axis = 0; axis < tenon_port_rank(port); axis++)
        printf("%s%" PRId64, axis ? ", " : "", dims[axis]);
    printf("]");
    if (tenon_port_dtype(port) == TENON_FLOAT32) {
        const float *values = tenon_context_output_data(context, index);
        size_t count = tenon_context_output_bytes(context, index) / sizeof *values;
        for (size_t i = 0; i < count && i < VALUES_SHOWN; i++)
            printf(" %g", values[i]);
        printf("%s", count > VALUES_SHOWN ? " ..." : "");
    }
    printf("\n");
}

static tenon_status run(const tenon_model *model, tenon_error **error) {
    int input_count = tenon_model_input_count(model), output_count = tenon_model_output_count(model);
    for (int i = 0; i < input_count; i++)
        print_port("input", tenon_model_input(model, i));
    for (int i = 0; i < output_count; i++)
        print_port("output", tenon_model_output(model, i));

    void **inputs = allocate_zeros((size_t)input_count, sizeof *inputs);
    tenon_context *context = NULL;
    tenon_status status = tenon_context_create(model, 0, &context, error);
    for (int i = 0; i < input_count && status == TENON_OK; i++)
        status = bind_zeros(context, i, tenon_model_input(model, i), &inputs[i], error);
    if (status == TENON_OK)
        status = tenon_context_run(context, error);
    for (int i = 0; i < output_count && status == TENON_OK; i++)
        print_result(context, i, tenon_model_output(model, i));

    tenon_context_free(context);
    for (int i = 0; i < input_count; i++)
        free(inputs[i]);
    free(inputs);
    return status;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: run_model MODEL.so\n");
        return 2;
    }
    tenon_model *model = NULL;
    tenon_error *error = NULL;
    bool failed = tenon_model_load(argv[1], &model, &error) != TENON_OK || run(model, &error) != TENON_OK;
    if (failed)
        fprintf(stderr, "%s\n", tenon_error_text(error));
    tenon_error_free(error);
    tenon_model_free(model);
    return failed;
}
