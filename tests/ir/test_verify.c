/* The verifier finds each kind of damage to a graph. */
#include "ir/text/text.h"
#include "ir/verify.h"
#include "ops/ops.h"

#include <cmocka.h>
#include <string.h>

static const char source[] = "tenon-ir 2\n"
                             "input %x: float32[n]\n"
                             "input %c: bool[]\n"
                             "%a = exp(%x)\n"
                             "%b = if(%c) {\n"
                             "  %inner = neg(%a)\n"
                             "  yield %inner\n"
                             "} {\n"
                             "  yield %a\n"
                             "}\n"
                             "%y = add(%a, %b)\n"
                             "output y = %y\n";

static void assert_found(void (*damage)(Region *body), const char *layer, const char *message) {
    Arena arena = {0};
    Context *context = context_create(&arena, &op_table);
    Graph *graph;
    assert_int_equal(graph_parse(context, (Span){(const uint8_t *)source, strlen(source)}, &graph), STATUS_OK);
    damage(graph->body);
    assert_int_equal(graph_verify(context, graph), STATUS_FAILED);
    assert_string_equal(context->diagnostic.layer, layer);
    assert_string_equal(context->diagnostic.message, message);
    arena_free(&arena);
}

static void use_later_value(Region *body) {
    body->first->operands[0] = body->last->results[0];
}

static void use_inner_value(Region *body) {
    body->last->operands[1] = body->first->next->regions[0]->results.at[0];
}

static void remove_output(Region *body) {
    region_remove(body, body->last);
}

static void definitions_must_dominate_uses(void **state) {
    (void)state;
    assert_found(use_later_value, "a", "a value is used where it is not defined");
    assert_found(use_inner_value, "y", "a value is used where it is not defined");
    assert_found(remove_output, "", "a value is used where it is not defined");
}

static void break_link(Region *body) {
    body->last->previous = body->first;
}

static void links_must_agree(void **state) {
    (void)state;
    assert_found(break_link, "b", "the links or counts of a node are wrong");
}

static void change_shape(Region *body) {
    Sym *size = &body->last->results[0]->shape.dims[0];
    *size = sym_plus(*size, 1);
}

static void call_constant(Region *body) {
    body->last->results[0]->constant_depth = 2;
}

static void results_must_follow_from_operands(void **state) {
    (void)state;
    assert_found(change_shape, "y", "a result of add has the type float32[n + 1], but should have float32[n]");
    assert_found(call_constant, "y", "a lazy constant has an operand that is not constant");
}

static void a_fault_of_the_compiler_says_so(void **state) {
    (void)state;
    Diagnostic diagnostic = {.code = "invalid-ir", .layer = "y", .op = "Add", .message = "a link is wrong"};
    assert_int_equal(diagnose_internal(&diagnostic, "the pass 'layout'"), STATUS_FAILED);
    assert_string_equal(diagnostic.code, "internal");
    assert_string_equal(diagnostic.layer, "y");
    assert_string_equal(diagnostic.message, "the pass 'layout' went wrong: a link is wrong");
    assert_non_null(strstr(diagnostic.help, "a bug in Tenon"));
    assert_non_null(strstr(diagnostic.help, "reproducer"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(definitions_must_dominate_uses),
        cmocka_unit_test(a_fault_of_the_compiler_says_so),
        cmocka_unit_test(links_must_agree),
        cmocka_unit_test(results_must_follow_from_operands),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
