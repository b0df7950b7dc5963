/* Relay's control flow: `if`, and functions that loop by calling themselves. */
#include "import/relay/evaluator.h"
#include "layers/broadcasting.h"
#include "layers/repeat.h"

Value *relay_condition(Evaluator *evaluator, const Term *term) {
    Builder *builder = &evaluator->builder;
    Value *condition = term_tensor(evaluator, term);
    if (condition && condition->dtype != DTYPE_BOOL)
        return refuse(builder, "type-mismatch", "a condition must be bool, not %s", dtype_name(condition->dtype));
    return broadcast_single(builder, condition, 0, "the condition");
}

static bool have_one_form(const Term *a, const Term *b) {
    bool is_same = a->kind == b->kind && a->fields.count == b->fields.count;
    for (int i = 0; i < a->fields.count && is_same; i++)
        is_same = have_one_form(a->fields.at[i], b->fields.at[i]);
    return is_same;
}

static void check_nesting(Builder *builder) {
    int depth = 0;
    for (const Region *region = builder->region; region->parent; region = region->parent)
        depth++;
    if (depth >= MAX_GRAPH_NESTING)
        refuse(builder, "too-large", "branches and loops are nested more than %d deep", MAX_GRAPH_NESTING);
}

Term *relay_evaluate_if(Evaluator *evaluator, const Syntax *choice, Environment *environment) {
    Builder *builder = &evaluator->builder;
    const Location *location =
        location_create(evaluator->arena, arena_format(evaluator->arena, "line %d", choice->line), "If");
    Value *condition = relay_condition(evaluator, relay_evaluate(evaluator, choice->parts.at[0], environment));
    check_nesting(builder);
    Region *outer = builder->region, *regions[2];
    Term *results[2];
    for (int i = 0; i < COUNT_OF(regions); i++) {
        builder->region = regions[i] = region_create(builder->context, outer);
        results[i] = relay_evaluate(evaluator, choice->parts.at[1 + i], environment_create(evaluator, environment));
        term_flatten(evaluator, results[i], &regions[i]->results);
    }
    builder->region = outer;
    if (builder->failed)
        return results[0];
    builder->location = location;
    evaluator->line = choice->line;
    if (!have_one_form(results[0], results[1]))
        refuse(builder, "type-mismatch", "its branches give tuples of different lengths");
    if (builder->failed || !regions[0]->results.count)
        return results[0];
    const Node *node = build_if(builder, condition, regions[0], regions[1]);
    Value *const *tensors = node ? node->results : NULL;
    return tensors ? term_refill(evaluator, results[0], &tensors) : results[0];
}

/* A function whose result is an `if`, one branch of which ends by calling the function. */
typedef struct Loop {
    Evaluator *evaluator;
    const Term *function;
    const Syntax *choice;
    int again; /* the part of `choice` that calls */
    const Term *arguments;
} Loop;

/* Evaluates the body up to its `if`. */
static Environment *begin_iteration(const Loop *loop, const Term *arguments) {
    Environment *environment = relay_enter(loop->evaluator, loop->function, &arguments->fields);
    relay_evaluate_statements(loop->evaluator, loop->function->function->parts.at[FUNCTION_BODY], environment);
    return environment;
}

static Value *goes_on(const Loop *loop, const Term *arguments) {
    Evaluator *evaluator = loop->evaluator;
    Environment *environment = begin_iteration(loop, arguments);
    Value *condition = relay_condition(evaluator, relay_evaluate(evaluator, loop->choice->parts.at[0], environment));
    return loop->again == 1 ? condition : build_unary(&evaluator->builder, &op_not, condition);
}

static void iterate(Builder *builder, void *user, Iteration *iteration) {
    const Loop *loop = user;
    Evaluator *evaluator = loop->evaluator;
    Value *const *carried = iteration->carried;
    Environment *environment = begin_iteration(loop, term_refill(evaluator, loop->arguments, &carried));
    const Syntax *call = relay_evaluate_statements(evaluator, loop->choice->parts.at[loop->again], environment);
    Syntax tuple = {SYNTAX_TUPLE, .parts = call->parts.at[CALL_ARGUMENTS]->parts};
    const Term *next = relay_evaluate(evaluator, &tuple, environment);
    if (!builder->failed && !have_one_form(next, loop->arguments))
        refuse(builder, "type-mismatch", "the function calls itself with other arguments than it takes");
    term_flatten(evaluator, next, &iteration->results);
    iteration->condition = goes_on(loop, next);
}

static bool calls_itself(const Evaluator *evaluator, const Term *function, const Syntax *result) {
    const Syntax *callee = result->kind == SYNTAX_CALL ? result->parts.at[CALL_CALLEE] : NULL;
    if (callee && callee->kind == SYNTAX_GLOBAL)
        return map_get_string(&evaluator->program->definitions, callee->text) == function->function;
    return callee && function->closure && map_get_pointer(&function->closure->terms, callee) == function;
}

Term *relay_evaluate_loop(Evaluator *evaluator, const Term *function, const Terms *arguments) {
    const Syntax *body = function->function->parts.at[FUNCTION_BODY], *choice = relay_result_of(body);
    Loop loop = {evaluator, function, choice, .again = 0};
    for (int i = 1; i <= 2 && choice->kind == SYNTAX_IF; i++)
        loop.again = calls_itself(evaluator, function, relay_result_of(choice->parts.at[i])) ? i : loop.again;
    if (!loop.again)
        return NULL;
    check_nesting(&evaluator->builder);
    loop.arguments = term_of_tuple(evaluator, *arguments);
    Repeat repeat = {.condition = goes_on(&loop, loop.arguments), .body = iterate, .user = &loop};
    term_flatten(evaluator, loop.arguments, &repeat.initial);
    Value *const *last = evaluator->builder.failed ? NULL : repeat_build(&evaluator->builder, &repeat);
    if (!last)
        return term_of_tensor(evaluator, NULL);
    Environment *environment = begin_iteration(&loop, term_refill(evaluator, loop.arguments, &last));
    Term *result = relay_evaluate(evaluator, choice->parts.at[3 - loop.again], environment);
    const Syntax *blocks[] = {body, choice->parts.at[loop.again]};
    for (int i = 0; i < COUNT_OF(blocks); i++) /* what they bind their results to was never evaluated */
        if (blocks[i]->kind == SYNTAX_BLOCK)
            environment_bind(evaluator, environment, blocks[i]->parts.at[blocks[i]->parts.count - 1], result);
    return result;
}
