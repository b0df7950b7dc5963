/* Running a model through the public API: bindings, their errors, buffers, profiles, and callers side by side. */
#include "helpers/sample_program.h"

#include <fenv.h>
#include <float.h>
#include <pthread.h>

static const float zeros[MAX_ROWS * COLUMNS];

static tenon_context *sample_context(Scratch *scratch, Sample **sample, int threads) {
    *sample = sample_create(scratch, 0, COLUMNS);
    return open_context(sample_build(scratch, *sample, "model.so"), threads);
}

static void any_size_runs_on_any_threads(void **state) {
    Sample *sample = sample_create(*state, 3, 10);
    const char *path = sample_build(*state, sample, "model.so");
    const int rows[] = {0, 1, 2, MAX_ROWS, 3, 257, 0};
    for (int threads = 0; threads <= 5; threads++) {
        tenon_context *context = open_context(path, threads);
        assert_int_equal(tenon_context_threads(context), threads ? threads : tenon_default_threads());
        for (int i = 0; i < COUNT_OF(rows); i++)
            assert_true(sample_runs_right(sample, context, rows[i]));
        tenon_context_free(context);
    }
}

static void wrong_input_is_refused(void **state) {
    Sample *sample;
    tenon_context *context = sample_context(*state, &sample, 1);
    const struct {
        int index;
        tenon_dtype dtype;
        int rank;
        int64_t dims[2];
        const void *data;
        const char *code, *message;
    } cases[] = {
        {0, TENON_INT64, 2, {1, 4}, zeros, "type-mismatch", "'x' must be float32[n,4], but is int64[1x4]"},
        {0, (tenon_dtype)99, 2, {1, 4}, zeros, "type-mismatch", "type 99[1x4]"},
        {0, TENON_FLOAT32, 1, {4}, zeros, "shape-mismatch", "its rank is 1, not 2"},
        {0, TENON_FLOAT32, -1, {4}, zeros, "shape-mismatch", "its rank is -1, not 2"},
        {0, TENON_FLOAT32, 2, {1, 5}, zeros, "shape-mismatch", "axis 1 has size 5, not 4"},
        {0, TENON_FLOAT32, 2, {1001, 4}, zeros, "shape-mismatch", "n must be at most 1000"},
        {0, TENON_FLOAT32, 2, {-1, 4}, zeros, "shape-mismatch", "n must be at least 0"},
        {0, TENON_FLOAT32, 2, {1, 4}, NULL, "invalid-argument", "NULL"},
        {0, TENON_FLOAT32, 2, {1, 4}, (const char *)zeros + 1, "invalid-argument", "not aligned to 4 bytes"},
        {2, TENON_FLOAT32, 2, {1, 4}, zeros, "invalid-argument", "no input number 2"},
    };
    tenon_error *error;
    assert_true(sample_bind(context, 1, zeros, zeros));
    for (int i = 0; i < COUNT_OF(cases); i++) {
        tenon_status status = tenon_context_set_input(context, cases[i].index, cases[i].dtype, cases[i].rank,
                                                      cases[i].dims, cases[i].data, &error);
        assert_error(status, &error, cases[i].code, cases[i].message);
    }
    assert_error(tenon_context_run(context, &error), &error, "missing-input", "'x' (float32[n,4]) was not given");
    assert_true(sample_bind(context, 2, zeros, zeros));
    assert_int_equal(tenon_context_set_input(context, 1, TENON_FLOAT32, 1, (int64_t[]){3}, zeros, NULL), TENON_OK);
    assert_error(tenon_context_run(context, &error), &error, "shape-mismatch",
                 "n has two sizes: 2 on axis 0 of input 'x', and 3 on axis 0 of input 'y'");
    assert_true(sample_bind(context, 0, NULL, NULL));
    assert_true(sample_runs_right(sample, context, 9));
    tenon_context_free(context);
}

static void transposed_image_gets_a_hint(void **state) {
    Sample *sample = sample_create(*state, 0, COLUMNS);
    const int64_t first[] = {1, 3, 8, 9}, last[] = {1, 8, 9, 3};
    const ValueList *inputs = &sample->program.graph->body->parameters;
    inputs->at[0]->shape = shape_from_ints(sample->context->pool, first, 4);
    inputs->at[1]->shape = shape_from_ints(sample->context->pool, last, 4);
    tenon_context *context = open_context(sample_build(*state, sample, "model.so"), 1);
    tenon_error *error;
    assert_error(tenon_context_set_input(context, 0, TENON_FLOAT32, 4, last, zeros, &error), &error, "shape-mismatch",
                 "takes channels first");
    assert_error(tenon_context_set_input(context, 1, TENON_FLOAT32, 4, first, zeros, &error), &error, "shape-mismatch",
                 "takes channels last");
    tenon_context_free(context);
}

static void failed_guard_names_its_layer(void **state) {
    Sample *sample;
    tenon_context *context = sample_context(*state, &sample, 2);
    tenon_error *error;
    assert_true(sample_runs_right(sample, context, 12));
    assert_true(sample_bind(context, 13, zeros, zeros));
    assert_error(tenon_context_run(context, &error), &error, "shape-mismatch",
                 "error[shape-mismatch]: Mul 'layer\\x1b': n must not be 13 (here n = 13)");
    assert_null(tenon_context_output_data(context, 0));
    assert_null(tenon_context_output_dims(context, 0));
    assert_true(sample_runs_right(sample, context, 14));
    tenon_context_free(context);
}

static void offered_buffer_is_used_if_the_output_fits(void **state) {
    Sample *sample;
    tenon_context *context = sample_context(*state, &sample, 1);
    tenon_error *error;
    float buffer[3 * COLUMNS];
    assert_int_equal(tenon_context_offer_output(context, 0, buffer, sizeof buffer, NULL), TENON_OK);
    assert_true(sample_runs_right(sample, context, 3));
    assert_ptr_equal(tenon_context_output_data(context, 0), buffer);
    assert_true(sample_runs_right(sample, context, 4));
    assert_ptr_not_equal(tenon_context_output_data(context, 0), buffer);
    assert_true(sample_bind(context, 4, tenon_context_output_data(context, 0), zeros));
    assert_error(tenon_context_run(context, &error), &error, "invalid-argument", "input 'x' lies in the memory");
    tenon_context_free(context);
}

static void output_goes_to_the_callers_buffer(void **state) {
    Sample *sample;
    tenon_context *context = sample_context(*state, &sample, 2);
    tenon_error *error;
    float buffer[3 * COLUMNS];
    assert_int_equal(tenon_context_set_output(context, 0, buffer, sizeof buffer, NULL), TENON_OK);
    assert_true(sample_runs_right(sample, context, 3));
    assert_ptr_equal(tenon_context_output_data(context, 0), buffer);

    assert_true(sample_bind(context, 4, zeros, zeros));
    assert_error(tenon_context_run(context, &error), &error, "output-too-small", "float32[4x4] and needs 64 bytes");
    assert_int_equal(tenon_context_output_dims(context, 0)[0], 4);
    assert_int_equal(tenon_context_output_bytes(context, 0), 64);
    assert_null(tenon_context_output_data(context, 0));

    assert_true(sample_bind(context, 1, zeros, buffer + 5));
    assert_error(tenon_context_run(context, &error), &error, "invalid-argument", "input 'y' lies in the memory");
    assert_int_equal(tenon_context_set_output(context, 0, NULL, 0, NULL), TENON_OK);
    assert_true(sample_runs_right(sample, context, 4));
    assert_true(sample_bind(context, 4, tenon_context_output_data(context, 0), zeros));
    assert_error(tenon_context_run(context, &error), &error, "invalid-argument", "input 'x' lies in the memory");
    tenon_context_free(context);
}

static void memory_grows_only_to_the_largest_run(void **state) {
    Sample *sample;
    tenon_context *context = sample_context(*state, &sample, 2);
    assert_int_equal(tenon_context_memory_bytes(context), 0);
    assert_true(sample_runs_right(sample, context, MAX_ROWS));
    size_t bytes = tenon_context_memory_bytes(context);
    const void *output = tenon_context_output_data(context, 0);
    assert_true(bytes >= 1024 * MAX_ROWS);
    for (int rows = 20; rows <= MAX_ROWS; rows += 70) {
        assert_true(sample_runs_right(sample, context, rows));
        assert_int_equal(tenon_context_memory_bytes(context), bytes);
        assert_ptr_equal(tenon_context_output_data(context, 0), output);
    }
    tenon_context_free(context);
}

static void profile_counts_only_while_on(void **state) {
    Sample *sample;
    tenon_context *context = sample_context(*state, &sample, 2);
    for (int run = 0; run < 5; run++) {
        if (run == 1 || run == 4)
            tenon_context_set_profiling(context, run == 1);
        assert_true(sample_runs_right(sample, context, MAX_ROWS));
    }
    assert_int_equal(tenon_context_step_calls(context, 0), 3);
    assert_true(tenon_context_step_seconds(context, 0) > 0);
    tenon_context_set_profiling(context, true);
    assert_int_equal(tenon_context_step_calls(context, 0), 0);
    tenon_context_free(context);
}

/* The subnormal adds 1 to each element. */
static void subnormals_count_and_the_mode_is_restored(void **state) {
    Sample *sample;
    tenon_context *context = sample_context(*state, &sample, 3);
    float x[MAX_ROWS * COLUMNS], y[MAX_ROWS];
    for (int i = 0; i < MAX_ROWS * COLUMNS; i++) {
        x[i] = 0x1p-127F;
        y[i / COLUMNS] = 0x1p127F;
    }
    assert_true(sample_bind(context, MAX_ROWS, x, y));
    fesetround(FE_UPWARD);
    assert_int_equal(tenon_context_run(context, NULL), TENON_OK);
    volatile float tiny = FLT_MIN / 4;
    volatile float sum = 1 + tiny;
    fesetround(FE_TONEAREST);
    assert_true(sum > 1);
    const float *out = tenon_context_output_data(context, 0);
    for (int i = 0; i < MAX_ROWS * COLUMNS; i++)
        assert_true(out[i] == (float)(i % COLUMNS + COLUMNS));
    tenon_context_free(context);
}

typedef struct Caller {
    const Sample *sample;
    tenon_context *context;
    pthread_t thread;
    int right;
} Caller;

enum { CALLERS = 4, RUNS = 300 };

static void *run_repeatedly(void *argument) {
    Caller *caller = argument;
    for (int i = 0; i < RUNS; i++)
        caller->right += sample_runs_right(caller->sample, caller->context, 20 + 3 * i);
    return NULL;
}

static void contexts_run_at_once(void **state) {
    Sample *sample = sample_create(*state, 0, COLUMNS);
    tenon_model *model = load(sample_build(*state, sample, "model.so"));
    Caller callers[CALLERS];
    for (int i = 0; i < CALLERS; i++) {
        callers[i] = (Caller){.sample = sample};
        assert_int_equal(tenon_context_create(model, 2 + i % 2, &callers[i].context, NULL), TENON_OK);
        assert_int_equal(pthread_create(&callers[i].thread, NULL, run_repeatedly, &callers[i]), 0);
    }
    tenon_model_free(model);
    for (int i = 0; i < CALLERS; i++) {
        pthread_join(callers[i].thread, NULL);
        assert_int_equal(callers[i].right, RUNS);
        tenon_context_free(callers[i].context);
    }
}

/* The first slot keeps its contents as it grows; then the host asks for as many bytes as n says. */
static const char memory_host[] = INCLUDE_ABI
    "__attribute__((visibility(\"default\"))) int32_t " PROGRAM_ENTRY "(AbiRun *run) {\n"
    "    for (int64_t count = 1; count <= 1 << 20; count *= 4) {\n"
    "        int64_t *kept = run->services->reserve(run, 0, 8 * count, 1);\n"
    "        if (!kept || (uintptr_t)kept % 64 || (count > 1 && kept[count / 4 - 1] != count / 4)) return 1;\n"
    "        kept[count - 1] = count;\n"
    "    }\n"
    "    const int64_t sizes[] = {0, INT64_MAX, (int64_t)1 << 60, -1};\n"
    "    return !run->services->reserve(run, 70, sizes[run->inputs[0].dims[0]], 0);\n"
    "}\n";

static void slots_keep_contents_and_refuse_absurd_sizes(void **state) {
    Sample *sample = sample_create(*state, 0, COLUMNS);
    sample->program.units.at[1].text = memory_host;
    tenon_context *context = open_context(sample_build(*state, sample, "model.so"), 1);
    const char *const messages[] = {NULL, "out of range", "cannot allocate 1152921504606846976 bytes", "out of range"};
    for (int n = 0; n < COUNT_OF(messages); n++) {
        tenon_error *error;
        assert_true(sample_bind(context, n, zeros, zeros));
        tenon_status status = tenon_context_run(context, &error);
        if (messages[n])
            assert_error(status, &error, "out-of-memory", messages[n]);
        else
            assert_int_equal(status, TENON_OK);
    }
    tenon_context_free(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(any_size_runs_on_any_threads),
        SCRATCH_TEST(wrong_input_is_refused),
        SCRATCH_TEST(transposed_image_gets_a_hint),
        SCRATCH_TEST(failed_guard_names_its_layer),
        SCRATCH_TEST(output_goes_to_the_callers_buffer),
        SCRATCH_TEST(offered_buffer_is_used_if_the_output_fits),
        SCRATCH_TEST(memory_grows_only_to_the_largest_run),
        SCRATCH_TEST(profile_counts_only_while_on),
        SCRATCH_TEST(subnormals_count_and_the_mode_is_restored),
        SCRATCH_TEST(contexts_run_at_once),
        SCRATCH_TEST(slots_keep_contents_and_refuse_absurd_sizes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
