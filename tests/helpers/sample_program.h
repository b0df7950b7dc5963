/* A hand-written program, for testing artifacts and the runtime apart from the compiler:
 *     out[i, j] = x[i, j] * y[i] + table[j] + table[last] + bias,   x: float32[n, 4], y: float32[n], 0 <= n <= 1000
 * where table[k] = k is a weight. It fails, as a guard would, when n is 13. */
#ifndef TENON_TESTS_SAMPLE_PROGRAM_H
#define TENON_TESTS_SAMPLE_PROGRAM_H

#include "artifact/artifact.h"
#include "scratch.h"
#include "tenon/runtime.h"

#define INCLUDE_ABI "#include \"" TENON_SOURCE_DIR "/src/runtime/abi.h\"\n"

enum { COLUMNS = 4, MAX_ROWS = 1000, TABLE_OFFSET = 192 };

static const char sample_kernel[] = INCLUDE_ABI
    "void row(AbiLaunch *launch, int64_t i, void *scratch) {\n"
    "    const float *x = launch->buffers[0], *y = launch->buffers[1], *table = launch->buffers[2];\n"
    "    float *out = launch->buffers[3];\n"
    "    volatile float *product = scratch;\n"
    "    for (int j = 0; j < 4; j++) product[j] = x[4 * i + j] * y[i];\n"
    "    for (int j = 0; j < 4; j++) out[4 * i + j] = product[j] + table[j] + table[launch->sizes[0]] + %d;\n"
    "}\n";

static const char sample_host[] = INCLUDE_ABI
    "void row(AbiLaunch *launch, int64_t i, void *scratch);\n"
    "__attribute__((visibility(\"default\"))) int32_t " PROGRAM_ENTRY "(AbiRun *run) {\n"
    "    static const AbiFailure unlucky = {\"shape-mismatch\", \"layer\\033\", \"Mul\", \"n must not be 13\"};\n"
    "    static const char *const names[] = {\"n\"};\n"
    "    const int64_t *dims = run->inputs[0].dims, last = %d;\n"
    "    if (dims[0] == 13) return run->services->fail(run, &unlucky, 1, names, dims);\n"
    "    if ((uintptr_t)run->weights %% 4096 || run->weights[0]) return 1;\n"
    "    void *out = run->services->output(run, 0, dims);\n"
    "    if (!out || !run->services->reserve(run, 2, 1024 * dims[0], 0)) return 1;\n"
    "    void *buffers[] = {(void *)run->inputs[0].data, (void *)run->inputs[1].data,\n"
    "                       (void *)(run->weights + 192), out};\n"
    "    AbiLaunch launch = {buffers, &last, 0};\n"
    "    return run->services->launch(run, 0, row, &launch, dims[0], 16);\n"
    "}\n";

typedef struct Sample {
    Context *context;
    Target target;
    Program program;
    BuildOptions options;
    int bias, table_count;
} Sample;

static inline Graph *sample_graph(Context *context) {
    Graph *graph = graph_create(context);
    Shape matrix = {2, {sym_symbol(context->pool, "n", 0, MAX_ROWS), sym_const(context->pool, COLUMNS)}};
    Shape vector = {1, {matrix.dims[0]}};
    region_add_parameter(context, graph->body, DTYPE_F32, &matrix)->name = "x";
    region_add_parameter(context, graph->body, DTYPE_F32, &vector)->name = "y";
    graph_add_output(context, graph, "out", value_create(context, DTYPE_F32, &matrix));
    return graph;
}

static inline Weight counting_weight(Pool *pool, int64_t offset, int64_t count) {
    Tabulation table = {.dtype = DTYPE_F32, .shape = shape_from_ints(pool, &count, 1)};
    table.index = index_variables(&table.shape);
    table.element = expr_cast(expr_index(table.index.at[0]), DTYPE_F32);
    return (Weight){.offset = offset, .table = table};
}

static inline Sample *sample_create(Scratch *scratch, int bias, int table_count) {
    Arena *arena = &scratch->arena;
    Sample *sample = ARENA_NEW(arena, Sample);
    Context *context = context_create(arena, NULL);
    *sample = (Sample){.context = context, .bias = bias, .table_count = table_count};
    assert_int_equal(target_parse(&context->diagnostic, NULL, &sample->target), STATUS_OK);
    Program *program = &sample->program;
    *program = (Program){.graph = sample_graph(context),
                         .target = &sample->target,
                         .weight_bytes = TABLE_OFFSET + (int64_t)table_count * (int64_t)sizeof(float)};
    LIST_PUSH(arena, program->units, (SourceUnit){.text = arena_format(arena, sample_kernel, bias)});
    LIST_PUSH(arena, program->units,
              (SourceUnit){.text = arena_format(arena, sample_host, table_count - 1), .is_host = true});
    LIST_PUSH(arena, program->weights, counting_weight(context->pool, TABLE_OFFSET, table_count));
    LIST_PUSH(arena, program->steps, (Step){.layers = "scale, shift", .algorithm = "rows", .flops = 12, .bytes = 34});
    return sample;
}

static inline Status sample_try_build(Sample *sample, const char *path) {
    return artifact_build(sample->context, &sample->program, &sample->options, path);
}

static inline const char *sample_build(Scratch *scratch, Sample *sample, const char *name) {
    const char *path = scratch_path(scratch, name);
    if (sample_try_build(sample, path) != STATUS_OK)
        fail_msg("%s", sample->context->diagnostic.message);
    return path;
}

static inline tenon_model *load(const char *path) {
    tenon_model *model = NULL;
    tenon_error *error = NULL;
    if (tenon_model_load(path, &model, &error) != TENON_OK)
        fail_msg("%s", tenon_error_text(error));
    return model;
}

/* It keeps its model alive. */
static inline tenon_context *open_context(const char *path, int threads) {
    tenon_model *model = load(path);
    tenon_context *context = NULL;
    assert_int_equal(tenon_context_create(model, threads, &context, NULL), TENON_OK);
    tenon_model_free(model);
    return context;
}

static inline bool sample_bind(tenon_context *context, int64_t rows, const float *x, const float *y) {
    const int64_t dims[] = {rows, COLUMNS};
    return tenon_context_set_input(context, 0, TENON_FLOAT32, 2, dims, x, NULL) == TENON_OK &&
           tenon_context_set_input(context, 1, TENON_FLOAT32, 1, dims, y, NULL) == TENON_OK;
}

/* Asserts nothing itself, so that other threads and processes can call it. */
static inline bool sample_runs_right(const Sample *sample, tenon_context *context, int rows) {
    float x[MAX_ROWS * COLUMNS], y[MAX_ROWS];
    for (int i = 0; i < MAX_ROWS * COLUMNS; i++)
        x[i] = (float)i;
    for (int i = 0; i < MAX_ROWS; i++)
        y[i] = (float)((i + rows) % 7);
    if (!sample_bind(context, rows, x, y) || tenon_context_run(context, NULL) != TENON_OK)
        return false;
    const float *out = tenon_context_output_data(context, 0);
    for (int i = 0; i < rows * COLUMNS; i++) {
        int expected = i * ((i / COLUMNS + rows) % 7) + i % COLUMNS + sample->table_count - 1 + sample->bias;
        if (out[i] != (float)expected)
            return false;
    }
    return tenon_context_output_dims(context, 0)[0] == rows;
}

static inline void assert_artifact_runs_right(const Sample *sample, const char *path) {
    tenon_context *context = open_context(path, 2);
    assert_true(sample_runs_right(sample, context, 100));
    tenon_context_free(context);
}

/* Frees the error. */
static inline void assert_error(tenon_status status, tenon_error **error, const char *code, const char *part) {
    assert_int_equal(status, TENON_FAILED);
    assert_contains(tenon_error_text(*error), part);
    assert_string_equal(tenon_error_code(*error), code);
    tenon_error_free(*error);
}

#endif
