/* Evaluates Relay's expressions. */
#include "import/relay/evaluator.h"
#include "layers/budget.h"
#include "layers/checks.h"

#include <inttypes.h>
#include <string.h>

/* Inlining can multiply a short text's work. */
enum { MAX_STEPS = 1 << 24 };

static Term *nothing(Evaluator *evaluator) {
    return term_of_tensor(evaluator, NULL);
}

Environment *environment_create(Evaluator *evaluator, const Environment *outer) {
    return arena_copy(evaluator->arena, &(Environment){{.arena = evaluator->arena}, outer}, sizeof(Environment));
}

void environment_bind(Evaluator *evaluator, Environment *environment, const Syntax *name, Term *term) {
    term->name = term->name ? term->name : name->text;
    map_put_pointer(&environment->terms, name, term);
    if (evaluator->types)
        map_put_pointer(evaluator->types, name, term);
}

static Term *look_up(const Environment *environment, const Syntax *name) {
    for (Term *term; environment; environment = environment->outer)
        if ((term = map_get_pointer(&environment->terms, name)))
            return term;
    return NULL;
}

static void bind_variable(Evaluator *evaluator, Environment *environment, const Syntax *variable, Term *term) {
    if (variable->parts.count)
        term_check_type(evaluator, term, variable->parts.at[0], arena_format(evaluator->arena, "%%%s", variable->text));
    environment_bind(evaluator, environment, variable, term);
}

Environment *relay_enter(Evaluator *evaluator, const Term *function, const Terms *arguments) {
    Environment *environment = environment_create(evaluator, function->closure);
    const SyntaxList *parameters = &function->function->parts.at[FUNCTION_PARAMETERS]->parts;
    if (parameters->count != arguments->count)
        refuse(&evaluator->builder, "type-mismatch", "the function takes %d arguments, but is given %d",
               parameters->count, arguments->count);
    for (int i = 0; i < parameters->count && !evaluator->builder.failed; i++)
        bind_variable(evaluator, environment, parameters->at[i], arguments->at[i]);
    return environment;
}

static Term *call_again(Evaluator *evaluator, const Syntax *function) {
    const Syntax *type = function->parts.at[FUNCTION_RESULT];
    if (evaluator->types && type_is_concrete(type))
        return term_of_type(evaluator, type);
    refuse(&evaluator->builder, "unsupported-operator", "a function calls itself, but not as a loop does");
    diagnose_help(&evaluator->builder.context->diagnostic,
                  "make its body one `if`, with the call as the result of one branch, as relay.loops.while_loop does");
    return nothing(evaluator);
}

Term *relay_call_function(Evaluator *evaluator, const Term *callee, const Terms *arguments) {
    const Syntax *function = callee->function;
    for (int i = 0; i < evaluator->active.count; i++)
        if (evaluator->active.at[i] == function)
            return call_again(evaluator, function);
    LIST_PUSH(evaluator->arena, evaluator->active, function);
    Term *result = relay_evaluate_loop(evaluator, callee, arguments);
    if (!result)
        result =
            relay_evaluate(evaluator, function->parts.at[FUNCTION_BODY], relay_enter(evaluator, callee, arguments));
    evaluator->active.count--;
    if (!evaluator->builder.failed) {
        evaluator->line = function->line;
        evaluator->builder.location = location_create(evaluator->arena, callee->name ? callee->name : "fn", "Function");
    }
    term_check_type(evaluator, result, function->parts.at[FUNCTION_RESULT], "the result");
    return result;
}

static Terms evaluate_all(Evaluator *evaluator, const SyntaxList *nodes, Environment *environment) {
    Terms terms = {0};
    for (int i = 0; i < nodes->count; i++) {
        Term *term = relay_evaluate(evaluator, nodes->at[i], environment);
        LIST_PUSH(evaluator->arena, terms, term);
    }
    return terms;
}

static Term *evaluate_call(Evaluator *evaluator, const Syntax *call, Environment *environment, const char *name) {
    const Term *callee = relay_evaluate(evaluator, call->parts.at[CALL_CALLEE], environment);
    Terms arguments = evaluate_all(evaluator, &call->parts.at[CALL_ARGUMENTS]->parts, environment);
    if (evaluator->builder.failed)
        return nothing(evaluator);
    bool is_operator = callee->kind == TERM_FUNCTION && callee->function->kind == SYNTAX_OPERATOR;
    name = name ? arena_format(evaluator->arena, "%%%s", name) : arena_format(evaluator->arena, "line %d", call->line);
    evaluator->builder.location =
        location_create(evaluator->arena, name, is_operator ? callee->function->text : "Call");
    evaluator->line = call->line;
    if (callee->kind != TERM_FUNCTION)
        return term_of_tensor(evaluator, refuse(&evaluator->builder, "type-mismatch", "what is called is no function"));
    return is_operator ? relay_call_operator(evaluator, callee->function->text, call, &arguments)
                       : relay_call_function(evaluator, callee, &arguments);
}

static Term *evaluate_item(Evaluator *evaluator, const Syntax *item, Environment *environment) {
    const Term *tuple = relay_evaluate(evaluator, item->parts.at[0], environment);
    if (tuple->kind == TERM_TUPLE && item->value.i < tuple->fields.count)
        return tuple->fields.at[item->value.i];
    evaluator->line = evaluator->builder.failed ? evaluator->line : item->line;
    refuse(&evaluator->builder, "type-mismatch", "field %" PRId64 " is taken of %s", item->value.i,
           tuple->kind == TERM_TUPLE ? arena_format(evaluator->arena, "a tuple of %d", tuple->fields.count)
                                     : "what is no tuple");
    return nothing(evaluator);
}

static Value *evaluate_constant(Evaluator *evaluator, const Syntax *constant) {
    Builder *builder = &evaluator->builder;
    const GivenConstant *tensor = constant->tensor;
    if (constant->kind == SYNTAX_NUMBER)
        return build_scalar(builder, constant->dtype, 0, constant->value);
    if (tensor) {
        Shape shape = shape_from_ints(builder->pool, tensor->dims, tensor->rank);
        return build_constant(builder, tensor->dtype, &shape, tensor->data);
    }
    evaluator->line = constant->line;
    refuse(builder, "invalid-relay", "the text has no metadata, which holds the elements of constant %s",
           constant->text);
    diagnose_help(&builder->context->diagnostic,
                  "save it with mod.astext(), which includes them, and not with str(mod)");
    return NULL;
}

const Syntax *relay_result_of(const Syntax *block) {
    if (block->kind != SYNTAX_BLOCK)
        return block;
    const Syntax *result = block->parts.at[block->parts.count - 1];
    bool is_last_binding = result->kind == SYNTAX_BINDING && result == block->parts.at[block->parts.count - 2];
    return is_last_binding ? result->parts.at[0] : result;
}

static void evaluate_statement(Evaluator *evaluator, const Syntax *statement, Environment *environment) {
    if (statement->kind == SYNTAX_BINDING) {
        relay_evaluate(evaluator, statement, environment);
        return;
    }
    const Syntax *variable = statement->parts.at[0];
    evaluator->name = variable->text;
    bind_variable(evaluator, environment, variable, relay_evaluate(evaluator, statement->parts.at[1], environment));
}

const Syntax *relay_evaluate_statements(Evaluator *evaluator, const Syntax *block, Environment *environment) {
    const Syntax *result = relay_result_of(block);
    for (int i = 0; block->kind == SYNTAX_BLOCK && i < block->parts.count - 1 && !evaluator->builder.failed; i++)
        if (block->parts.at[i]->kind != SYNTAX_BINDING || block->parts.at[i]->parts.at[0] != result)
            evaluate_statement(evaluator, block->parts.at[i], environment);
    return result;
}

static Term *evaluate_name(Evaluator *evaluator, const Syntax *name, Environment *environment) {
    Term *term = look_up(environment, name);
    if (term)
        return term;
    if (name->kind == SYNTAX_VARIABLE)
        return term_of_tensor(evaluator,
                              refuse(&evaluator->builder, "invalid-relay", "%%%s has no value here", name->text));
    evaluator->name = name->text;
    term = relay_evaluate(evaluator, name->parts.at[0], environment);
    environment_bind(evaluator, environment, name, term);
    return term;
}

static Term *close_over(Evaluator *evaluator, const Syntax *function, const Environment *environment) {
    return arena_copy(evaluator->arena, &(Term){TERM_FUNCTION, .function = function, .closure = environment},
                      sizeof(Term));
}

static Term *evaluate_global(Evaluator *evaluator, const Syntax *global) {
    const Syntax *function = map_get_string(&evaluator->program->definitions, global->text);
    if (function)
        return close_over(evaluator, function, NULL);
    evaluator->line = global->line;
    return term_of_tensor(evaluator, refuse(&evaluator->builder, "invalid-relay", "@%s is not defined", global->text));
}

static Term *dispatch(Evaluator *evaluator, const Syntax *node, Environment *environment, const char *name) {
    switch (node->kind) {
    case SYNTAX_BINDING:
    case SYNTAX_VARIABLE:
        return evaluate_name(evaluator, node, environment);
    case SYNTAX_GLOBAL:
        return evaluate_global(evaluator, node);
    case SYNTAX_OPERATOR:
    case SYNTAX_FUNCTION:
        return close_over(evaluator, node, environment);
    case SYNTAX_NUMBER:
    case SYNTAX_CONSTANT:
        return term_of_tensor(evaluator, evaluate_constant(evaluator, node));
    case SYNTAX_TUPLE:
        return term_of_tuple(evaluator, evaluate_all(evaluator, &node->parts, environment));
    case SYNTAX_ITEM:
        return evaluate_item(evaluator, node, environment);
    case SYNTAX_IF:
        return relay_evaluate_if(evaluator, node, environment);
    case SYNTAX_CALL:
        return evaluate_call(evaluator, node, environment, name);
    case SYNTAX_BLOCK:
        relay_evaluate_statements(evaluator, node, environment);
        return relay_evaluate(evaluator, node->parts.at[node->parts.count - 1], environment);
    default:
        return term_of_tensor(evaluator, refuse(&evaluator->builder, "invalid-relay", "a size is no expression"));
    }
}

Term *relay_evaluate(Evaluator *evaluator, const Syntax *node, Environment *environment) {
    enum { LEVELS_OF_A_CALL = 4 };
    if (evaluator->depth > LEVELS_OF_A_CALL * RELAY_MAX_DEPTH || ++evaluator->steps > MAX_STEPS)
        refuse(&evaluator->builder, "too-large",
               "the program nests too deeply, or is too long once its calls are inlined");
    if (budget_check(&evaluator->builder) != STATUS_OK)
        return nothing(evaluator);
    const char *name = evaluator->name;
    evaluator->name = NULL;
    evaluator->depth++;
    Term *term = dispatch(evaluator, node, environment, name);
    evaluator->depth--;
    return term;
}
