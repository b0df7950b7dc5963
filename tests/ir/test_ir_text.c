/* The text form of the IR: round trips, and the errors of the parser. */
#include "ir/text/element_text.h"
#include "ir/text/text.h"
#include "ops/ops.h"

#include <cmocka.h>
#include <string.h>

#define HEADER "tenon-ir 2\n"

static int create_context(void **state) {
    Arena *arena = test_calloc(1, sizeof *arena);
    *state = context_create(arena, &op_table);
    return 0;
}

static int free_context(void **state) {
    Arena *arena = ((Context *)*state)->arena;
    arena_free(arena);
    test_free(arena);
    return 0;
}

static Span span_of(const char *text) {
    return (Span){(const uint8_t *)text, strlen(text)};
}

static Graph *parse(Context *context, const char *source) {
    Graph *graph = NULL;
    if (graph_parse(context, span_of(source), &graph) != STATUS_OK)
        fail_msg("%s", context->diagnostic.message);
    return graph;
}

static const char *print(Context *context, const Graph *graph, PrintDetail detail) {
    Text text = {.arena = context->arena};
    graph_print(&text, graph, detail);
    return text_string(&text);
}

static const char canonical[] =
    HEADER "symbol n in [1, 64]\n"
           "symbol s \"batch size\" in [0, 2147483647]\n"
           "symbol n.1 \"n\" in [0, 2147483647]\n"
           "symbol count in [-2147483648, 2147483647]\n"
           "symbol k in [1, 129]\n"
           "input %x: float32[n]\n"
           "input %0 \"in\\012\\042put\\377\": bool[]\n"
           "input %i: int32[1]\n"
           "input %z: uint8[s, n.1]\n"
           "%1: float32[8] = constant data=[0.1, -0, 100, 1e-45, -inf, nan, nan_ff800001, 3.4028235e+38] @ A \"/a\"\n"
           "%2: float32[2 * n + 8] = fused concat(%x, %1, %x) axis=0 @ Concat joined, \"my op\" \"\\033[0m\"\n"
           "bind(%i) binds [count] @ Bind \"\"\n"
           "guard condition=nonnegative(count - 1) code=\"shape-mismatch\" message=\"too few\" @ Guard g\n"
           "%3: int64[2] = symbols elements=[div(n, 2), max(n, count)] @ Shape shape\n"
           "%4: float32[k], %5: float32[n] = if(%0) binds [k] @ If choice {\n"
           "  %6: float32[2 * n + 1] = slice(%2) starts=[3] sizes=[2 * n + 1] steps=[1] @ Slice cut\n"
           "  yield %6, %x\n"
           "} {\n"
           "  yield %x, %x\n"
           "}\n"
           "%7: float32[1] = reduce(%4) kind=max axes=[0] @ ReduceMax peak\n"
           "output \"the peak\" = %7\n"
           "output sizes = %3\n";

static void canonical_text_prints_as_it_was(void **state) {
    Graph *graph = parse(*state, canonical);
    assert_string_equal(print(*state, graph, PRINT_COMPLETE), canonical);
    assert_string_equal(graph->body->parameters.at[1]->name, "in\n\"put\377");
}

static void text_by_hand_may_leave_things_out(void **state) {
    const char *source = "# A comment.\n\n" HEADER "input %a: float32[n]  # and another\r\n"
                         "input %b: float32[m]\n\n"
                         "%sum = add(%a,\n           %b)\n"
                         "%c = cast(%sum) dtype=int8\n"
                         "output y = %c";
    assert_true(is_ir_text(span_of(source)));
    const char *text = print(*state, parse(*state, source), PRINT_BRIEF);
    assert_non_null(strstr(text, "\nguard condition=is_zero("));
    assert_non_null(strstr(text, "%1: int8[n] = cast(%0) @ cast c\n"));
}

static void large_constants_are_whole_only_on_request(void **state) {
    Context *context = *state;
    Graph *graph = parse(context, HEADER "%w: float32[300] = constant data=-1.5\noutput w = %w\n");
    const Value *again = parse(context, print(context, graph, PRINT_COMPLETE))->body->results.at[0];
    for (int i = 0; i < 300; i++)
        assert_true(scalar_load(DTYPE_F32, again->data, i).f == -1.5);
    assert_int_equal(graph_parse(context, span_of(print(context, graph, PRINT_BRIEF)), &graph), STATUS_FAILED);
    assert_string_equal(context->diagnostic.message,
                        "line 2:34: the elements of this constant were left out of the text");
}

static void assert_round_trip(Arena *arena, DType dtype, uint64_t bits) {
    Text text = {.arena = arena};
    uint64_t read = 0;
    element_print(&text, dtype, &bits, 0);
    assert_true(element_parse(text.data, dtype, &read, 0));
    assert_memory_equal(&read, &bits, (size_t)dtype_bytes(dtype, 1));
}

static void elements_keep_every_bit(void **state) {
    Arena *arena = ((Context *)*state)->arena;
    for (uint64_t bits = 0; bits <= UINT16_MAX; bits++) {
        assert_round_trip(arena, DTYPE_F16, bits);
        assert_round_trip(arena, DTYPE_BF16, bits);
    }
    const DType wide[] = {DTYPE_F32, DTYPE_F64, DTYPE_I8, DTYPE_U32, DTYPE_I64, DTYPE_U64};
    const uint64_t edges[] = {0, 1, UINT64_MAX, INT64_MAX, UINT64_C(1) << 63, UINT64_C(0x7ff0000000000001)};
    for (int type = 0; type < COUNT_OF(wide); type++)
        for (int i = 0; i < 4000; i++)
            assert_round_trip(arena, wide[type], i < COUNT_OF(edges) ? edges[i] : hash_bytes(&i, sizeof i));
}

static void other_files_are_not_ir_text(void **state) {
    (void)state;
    assert_false(is_ir_text((Span){0}));
    assert_false(is_ir_text(span_of("\b\b\022\007pytorch")));
    assert_false(is_ir_text(span_of("tenon-irk 1\n")));
    assert_true(is_ir_text(span_of("tenon-ir 99\n")));
}

#define INPUT HEADER "input %x: float32[2, 3]\n"

static const char *const mistakes[][2] = {
    {"tenon-ir 3\n", "line 1:10: this is IR text of version 3, but this Tenon reads versions 1 to 2"},
    {INPUT, "line 3:1: the graph has no output"},
    {INPUT "%y = relu(%x)\n", "line 3:6: expected the name of an op, but found \"relu\""},
    {INPUT "%y = exp(%z)\n", "line 3:10: %z is not defined"},
    {INPUT "%x = exp(%x)\n", "line 3:1: %x is defined twice"},
    {INPUT "%y = add(%x)\n", "line 3:6: add takes 2 operands, not 1"},
    {INPUT "%y, %z = exp(%x)\n", "line 3:10: this exp has 1 results, not 2"},
    {INPUT "%y: float32[3, 2] = exp(%x)\n", "line 3:1: %y has the type float32[2, 3], not float32[3, 2]"},
    {INPUT "%y = transpose(%x)\n", "line 3:19: transpose needs the attribute 'permutation'"},
    {INPUT "%y = transpose(%x) axes=[1, 0]\n", "line 3:20: transpose has no attribute 'axes'"},
    {INPUT "%y = transpose(%x) permutation=[1 0]\n", "line 3:35: expected ',' or ']', but found \"0\""},
    {INPUT "%y = reduce(%x) kind=mean\n", "line 3:22: expected one of sum, product, min, max, but found \"mean\""},
    {INPUT "%y = reshape(%x) shape=[q]\n", "line 3:25: the symbol 'q' is not declared"},
    {INPUT "%y = exp(%x) @ Exp \"\\000\"\n", "line 3:20: a string holds no zero byte"},
    {INPUT "%y = exp(%x) @ Exp \"open\n", "line 3:20: expected a word or a quoted string, but found a string that"},
    {INPUT "%y: float32[q] = reshape(%x)\noutput y = %y\n", "the symbol 'q' is used where nothing has bound it"},
    {INPUT "%y: float32[7] = reshape(%x)\n", "line 3:18: "},
    {HEADER "%c: int8[2] = constant data=[1, 128]\n", "line 2:33: expected an element of type int8, but found \"128\""},
    {HEADER "%c: int8[2] = constant data=[1]\n", "line 2:29: the result's type calls for exactly 2 elements"},
    {HEADER "%c: int8[99999999999] = constant data=[1]\n", "line 2:39: the result's type calls for exactly"},
    {HEADER "%c: bool[1] = constant data=hex\"02\"\n", "line 2:32: byte 0 is not valid in bool data"},
    {HEADER "input %x: float32[2 * n]\n", "line 2:7: a size of an input is a constant or a symbol"},
    {HEADER "input %x: float32[-1]\n", "line 2:7: a size of an input is a constant or a symbol"},
    {HEADER "input %x: float32[9999999999 * 9999999999]\n", "line 2:19: this expression does not fit in 64 bits"},
    {HEADER "input %k: int64[1]\nbind(%k)\n", "line 3:1: this bind binds 1 symbols, but 'binds' names 0"},
    {HEADER "input %c: bool[]\nif(%c) {\n%d = not(%c)\nyield\n} {\nyield\n}\noutput d = %d\n",
     "line 9:12: %d is defined in a region that has ended"},
};

static void mistakes_are_placed_and_explained(void **state) {
    Arena *arena = ((Context *)*state)->arena;
    for (int i = 0; i < COUNT_OF(mistakes); i++) {
        Context *context = context_create(arena, &op_table);
        Graph *graph;
        assert_int_equal(graph_parse(context, span_of(mistakes[i][0]), &graph), STATUS_FAILED);
        const char *expected = mistakes[i][1], *message = context->diagnostic.message;
        if (strncmp(message, expected, strlen(expected)) != 0)
            fail_msg("'%s' does not start with '%s'", message, expected);
    }
}

static void deep_nesting_is_refused(void **state) {
    Context *context = *state;
    Text text = {.arena = context->arena};
    Graph *graph;
    text_put(&text, HEADER "input %x: float32[");
    for (int i = 0; i < 100000; i++)
        text_put(&text, "(");
    assert_int_equal(graph_parse(context, span_of(text.data), &graph), STATUS_FAILED);
    assert_non_null(strstr(context->diagnostic.message, "nested more than 256 deep"));
}

/* Each ends in a message, or in a graph that prints as text that parses. */
static void damaged_text_is_refused_or_sound(void **state) {
    (void)state;
    static const char replacements[] = "\n \"%(]-09=";
    for (size_t at = 0; at < sizeof canonical - 1; at++) {
        for (size_t choice = 0; choice < sizeof replacements; choice++) {
            Arena arena = {0};
            Context *context = context_create(&arena, &op_table);
            size_t size = replacements[choice] ? sizeof canonical - 1 : at + 1;
            uint8_t *damaged = arena_copy(&arena, canonical, size);
            damaged[at] = replacements[choice] ? (uint8_t)replacements[choice] : damaged[at];
            Graph *graph;
            if (graph_parse(context, (Span){damaged, size}, &graph) == STATUS_OK)
                parse(context, print(context, graph, PRINT_COMPLETE));
            else
                assert_true(context->diagnostic.message[0]);
            arena_free(&arena);
        }
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, create_context, free_context)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(canonical_text_prints_as_it_was),
        TEST(text_by_hand_may_leave_things_out),
        TEST(large_constants_are_whole_only_on_request),
        TEST(elements_keep_every_bit),
        TEST(other_files_are_not_ir_text),
        TEST(mistakes_are_placed_and_explained),
        TEST(deep_nesting_is_refused),
        TEST(damaged_text_is_refused_or_sound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
