/* Sequences and optionals through the public API. */
#include "helpers/scratch.h"
#include "tenon/compiler.h"

static const char program[] = "tenon-ir 2\n"
                              "input %s: sequence int32[?]\n"
                              "input %o: optional int32[2]\n"
                              "%x = optional_get(%o)\n"
                              "%t = sequence_append(%s, %x)\n"
                              "output t = %t\n";
static const int32_t numbers[] = {1, 2, 3, 4, 5};
static const int64_t two = 2, three = 3;
static const tenon_element first = {numbers, &three, 1}, second = {numbers + 3, &two, 1};

static tenon_context *create_context(void) {
    tenon_source *source;
    tenon_model *model;
    tenon_context *context;
    assert_int_equal(tenon_source_from_memory(program, sizeof program - 1, NULL, NULL, &source, NULL), TENON_OK);
    assert_int_equal(tenon_source_compile(source, NULL, &model, NULL), TENON_OK);
    assert_int_equal(tenon_port_kind(tenon_model_input(model, 1)), TENON_KIND_OPTIONAL);
    assert_string_equal(tenon_port_type_text(tenon_model_output(model, 0)), "sequence int32[?]");
    assert_int_equal(tenon_context_create(model, 1, &context, NULL), TENON_OK);
    tenon_model_free(model);
    tenon_source_free(source);
    return context;
}

static void bind(tenon_context *context, int index, int64_t count, const tenon_element *elements) {
    assert_int_equal(tenon_context_set_input_elements(context, index, TENON_INT32, count, elements, NULL), TENON_OK);
}

static void assert_refused(tenon_status status, tenon_error **error, const char *code) {
    assert_int_equal(status, TENON_FAILED);
    assert_string_equal(tenon_error_code(*error), code);
    tenon_error_free(*error);
}

static void outputs_are_copies_that_cannot_be_fed_back(void **state) {
    (void)state;
    tenon_context *context = create_context();
    bind(context, 0, 1, &first);
    bind(context, 1, 1, &second);
    assert_int_equal(tenon_context_run(context, NULL), TENON_OK);
    int64_t count;
    const tenon_element *elements = tenon_context_output_elements(context, 0, &count);
    assert_int_equal(count, 2);
    assert_int_equal(elements[1].dims[0], 2);
    assert_ptr_not_equal(elements[0].data, numbers);
    assert_memory_equal(elements[0].data, numbers, 3 * sizeof(int32_t));
    assert_memory_equal(elements[1].data, numbers + 3, 2 * sizeof(int32_t));
    assert_null(tenon_context_output_data(context, 0));

    tenon_error *error;
    bind(context, 0, count, elements);
    assert_refused(tenon_context_run(context, &error), &error, "invalid-argument");
    assert_null(tenon_context_output_elements(context, 0, &count));
    tenon_context_free(context);
}

static void wrong_bindings_are_refused(void **state) {
    (void)state;
    tenon_context *context = create_context();
    const struct {
        int index;
        tenon_dtype dtype;
        int64_t count;
        const tenon_element *elements;
        const char *code;
    } cases[] = {
        {2, TENON_INT32, 0, NULL, "invalid-argument"},
        {0, TENON_FLOAT32, 0, NULL, "type-mismatch"},
        {0, TENON_INT32, TENON_ABSENT, NULL, "missing-input"},
        {0, TENON_INT32, -2, NULL, "invalid-argument"},
        {0, TENON_INT32, 1, NULL, "invalid-argument"},
        {0, TENON_INT32, 1, &(tenon_element){NULL, &two, 1}, "invalid-argument"},
        {0, TENON_INT32, 1, &(tenon_element){numbers, &two, -1}, "shape-mismatch"},
        {1, TENON_INT32, 0, NULL, "invalid-argument"},
        {1, TENON_INT32, 1, &first, "shape-mismatch"},
    };
    tenon_error *error;
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_refused(tenon_context_set_input_elements(context, cases[i].index, cases[i].dtype, cases[i].count,
                                                        cases[i].elements, &error),
                       &error, cases[i].code);
    int32_t buffer[8];
    assert_refused(tenon_context_set_input(context, 1, TENON_INT32, 1, &two, numbers, &error), &error, "type-mismatch");
    assert_refused(tenon_context_set_output(context, 0, buffer, sizeof buffer, &error), &error, "invalid-argument");
    bind(context, 0, 0, NULL);
    assert_refused(tenon_context_run(context, &error), &error, "missing-input");
    bind(context, 1, TENON_ABSENT, NULL);
    assert_refused(tenon_context_run(context, &error), &error, "absent-optional");
    tenon_context_free(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {SCRATCH_TEST(outputs_are_copies_that_cannot_be_fed_back),
                                       SCRATCH_TEST(wrong_bindings_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
