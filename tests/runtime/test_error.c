/* How the public API's errors read. */
#include "runtime/error.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void text_is_rendered_and_escaped(void **state) {
    (void)state;
    const struct {
        struct {
            const char *code, *layer, *op, *message, *help;
        } parts;
        const char *text;
    } cases[] = {
        {{"code", "conv1", "Conv", "message", "do this"}, "error[code]: Conv 'conv1': message\n  help: do this"},
        {{"code", NULL, "Conv", "message", ""}, "error[code]: Conv: message"},
        {{"code", "conv1", NULL, "message", NULL}, "error[code]: 'conv1': message"},
        {{"code", NULL, NULL, "one\ntwo", NULL}, "error[code]: one\\x0atwo"},
        {{"compiler-failed", NULL, NULL, "one\ntwo", NULL}, "error[compiler-failed]: one\n    two"},
        {{"code", "a\nb\033[2J", NULL, "\r\177", NULL}, "error[code]: 'a\\x0ab\\x1b[2J': \\x0d\\x7f"},
        {{"code", "\303\251\345\261\202", NULL, "%s", NULL}, "error[code]: '\303\251\345\261\202': %s"},
        /* A C1 control, a stray byte, an overlong form and a character that was cut short. */
        {{"code", NULL, NULL, "\302\233 \377 \340\200\233 \345\261", NULL},
         "error[code]: \\xc2\\x9b \\xff \\xe0\\x80\\x9b \\xe5\\xb1"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        tenon_error *error;
        ErrorParts parts = {.code = cases[i].parts.code,
                            .layer = cases[i].parts.layer,
                            .op = cases[i].parts.op,
                            .message = cases[i].parts.message,
                            .help = cases[i].parts.help};
        assert_int_equal(error_raise(&error, &parts), TENON_FAILED);
        assert_string_equal(tenon_error_text(error), cases[i].text);
        assert_string_equal(tenon_error_message(error), cases[i].parts.message);
        assert_string_equal(tenon_error_layer(error), cases[i].parts.layer ? cases[i].parts.layer : "");
        tenon_error_free(error);
    }
}

static void notes_paths_and_later_errors_are_kept(void **state) {
    (void)state;
    const char *notes[] = {"from 'a\nb'"};
    PathStep path[] = {{"x", "Input", "float32[2]"}, {"sum", "Add", ""}};
    ErrorParts second = {.code = "second", .message = "two"};
    ErrorParts first = {
        .code = "first", .message = "one", .help = "fix", .trace = {notes, path, 1, 2}, .next = &second};
    tenon_error *error;
    assert_int_equal(error_raise(&error, &first), TENON_FAILED);
    assert_string_equal(tenon_error_text(error),
                        "error[first]: one\n  note: from 'a\\x0ab'\n  help: fix\nerror[second]: two");
    assert_string_equal(tenon_error_note(error, 0), notes[0]);
    assert_null(tenon_error_note(error, 1));
    assert_int_equal(tenon_error_path_count(error), 2);
    assert_string_equal(tenon_error_path_type(error, 0), "float32[2]");
    assert_string_equal(tenon_error_path_layer(error, 1), "sum");
    assert_null(tenon_error_path_op(error, 2));
    assert_string_equal(tenon_error_code(tenon_error_next(error)), "second");
    assert_null(tenon_error_next(tenon_error_next(error)));
    tenon_error_free(error);
}

static void lack_of_memory_needs_none(void **state) {
    (void)state;
    tenon_error *error;
    assert_int_equal(error_out_of_memory(&error), TENON_FAILED);
    assert_string_equal(tenon_error_code(error), "out-of-memory");
    tenon_error_free(error);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_is_rendered_and_escaped),
        cmocka_unit_test(notes_paths_and_later_errors_are_kept),
        cmocka_unit_test(lack_of_memory_needs_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
