/* The driver of rewrite rules: its limits, and graphs too long for any recursion. */
#include "passes/passes.h"
#include "passes/rewrite.h"

#include <cmocka.h>

enum { LONG_CHAIN = 100000 };

typedef struct Fixture {
    Arena arena;
    Context *context;
    Graph *graph;
    Builder builder;
    Value *input;
} Fixture;

static int create_fixture(void **state) {
    Fixture *fixture = *state = test_calloc(1, sizeof *fixture);
    Context *context = fixture->context = context_create(&fixture->arena, &op_table);
    Shape shape = shape_from_ints(context->pool, (int64_t[]){2, 3}, 2);
    fixture->graph = graph_create(context);
    fixture->builder = builder_create(context, fixture->graph->body);
    fixture->input = region_add_parameter(context, fixture->graph->body, DTYPE_F32, &shape);
    return 0;
}

static int free_fixture(void **state) {
    arena_free(&((Fixture *)*state)->arena);
    test_free(*state);
    return 0;
}

static int count_nodes(const Graph *graph, const OpDef *op) {
    int count = 0;
    FOR_EACH_NODE (node, graph->body)
        count += !op || node->op == op;
    return count;
}

static void transposes_cancel_across_a_long_chain(void **state) {
    Fixture *fixture = *state;
    Builder *builder = &fixture->builder;
    Ints swap = {2, {1, 0}};
    Value *value = build_transpose(builder, fixture->input, &swap), *unused = fixture->input;
    for (int i = 0; i < LONG_CHAIN; i++) {
        value = build_unary(builder, &op_tanh, value);
        unused = build_unary(builder, &op_exp, unused);
    }
    graph_add_output(fixture->context, fixture->graph, "y", build_transpose(builder, value, &swap));
    assert_int_equal(passes_run(fixture->context, fixture->graph, stages_at_level(3), "clean-up"), STATUS_OK);
    assert_int_equal(count_nodes(fixture->graph, &op_tanh), LONG_CHAIN);
    assert_int_equal(count_nodes(fixture->graph, NULL), LONG_CHAIN);
}

/* Applies `rule` to a graph of one exp, which must come out as one exp. */
static void assert_harmless(Fixture *fixture, Value *(*rule)(Builder *, const Node *), void *state) {
    graph_add_output(fixture->context, fixture->graph, "y", build_unary(&fixture->builder, &op_exp, fixture->input));
    const Rule rules[] = {{&op_exp, rule}, {0}};
    assert_int_equal(rewrite_graph(fixture->context, fixture->graph, (const Rule *[]){rules, NULL}, state), STATUS_OK);
    assert_int_equal(count_nodes(fixture->graph, NULL), 1);
    assert_ptr_equal(value_producer(fixture->graph->body->results.at[0], &op_exp), fixture->graph->body->first);
}

static Value *rebuild(Builder *builder, const Node *node) {
    ++*(int *)rewrite_state(builder);
    return build_like(builder, node, node->operands);
}

static void a_rule_that_always_fires_is_stopped(void **state) {
    int calls = 0;
    assert_harmless(*state, rebuild, &calls);
    assert_in_range(calls, 2, 100);
}

static Value *change_type(Builder *builder, const Node *node) {
    return build_cast(builder, node->operands[0], DTYPE_I32);
}

static void a_replacement_of_another_type_is_discarded(void **state) {
    assert_harmless(*state, change_type, NULL);
}

static Value *build_ill_typed(Builder *builder, const Node *node) {
    return build_binary(builder, &op_add, change_type(builder, node), node->operands[0]);
}

static void a_replacement_that_fails_is_discarded(void **state) {
    assert_harmless(*state, build_ill_typed, NULL);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, create_fixture, free_fixture)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(transposes_cancel_across_a_long_chain),
        TEST(a_rule_that_always_fires_is_stopped),
        TEST(a_replacement_of_another_type_is_discarded),
        TEST(a_replacement_that_fails_is_discarded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
