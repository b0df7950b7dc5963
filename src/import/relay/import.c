/* The Relay importer's entry points. */
#include "base/json_writer.h"
#include "import/explain/failure.h"
#include "import/inputs.h"
#include "import/relay/evaluator.h"
#include "import/relay/relay.h"
#include "layers/checks.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static Evaluator *evaluator_create(Context *context, const RelayProgram *program, const ImportOptions *options,
                                   Region *body) {
    Evaluator *evaluator = ARENA_NEW(context->arena, Evaluator);
    *evaluator = (Evaluator){builder_create(context, body), context->arena, program, options, .inputs = body};
    evaluator->sizes = evaluator->operators = (Map){.arena = context->arena};
    evaluator->needs = ARENA_NEW(context->arena, ImportNeeds);
    evaluator->builder.location = location_create(context->arena, "main", "Function");
    return evaluator;
}

static Status finish(Evaluator *evaluator) {
    Diagnostic *diagnostic = &evaluator->builder.context->diagnostic;
    if (!evaluator->builder.failed)
        return STATUS_OK;
    size_t length = strlen(diagnostic->message);
    if (evaluator->line)
        snprintf(diagnostic->message + length, sizeof diagnostic->message - length, "; line %d is `%s`",
                 evaluator->line, relay_line_text(evaluator->arena, evaluator->program, evaluator->line));
    if (evaluator->has_failed_layer)
        failure_report((FailedWalk){.builder = &evaluator->builder}, evaluator->options, evaluator->needs);
    return STATUS_FAILED;
}

/* An expression that is no function is the body of one whose parameters are its free variables. */
static Status find_main(Context *context, const RelayProgram *program, const Syntax **main) {
    const Syntax *root = program->root;
    *main = root->kind == SYNTAX_MODULE ? map_get_string(&program->definitions, "main") : root;
    if (!*main)
        return diagnose(&context->diagnostic, "invalid-relay", "'%s' defines no function @main", program->name);
    if ((*main)->kind == SYNTAX_FUNCTION)
        return STATUS_OK;
    Syntax *made = ARENA_ARRAY(context->arena, Syntax, 3);
    made[0] = (Syntax){SYNTAX_FUNCTION, .line = root->line};
    made[1] = (Syntax){SYNTAX_LIST, .parts = program->free_variables};
    made[2] = (Syntax){.kind = SYNTAX_NONE};
    for (int i = 0; i <= FUNCTION_BODY; i++)
        LIST_PUSH(context->arena, made->parts, i == FUNCTION_BODY ? root : &made[i == FUNCTION_PARAMETERS ? 1 : 2]);
    *main = made;
    return STATUS_OK;
}

static const SyntaxList *parameters_of(const Syntax *function) {
    return &function->parts.at[FUNCTION_PARAMETERS]->parts;
}

/* NULL if it has none. */
static const Syntax *annotation_of(const Syntax *variable) {
    return variable->parts.count && variable->parts.at[0]->kind != SYNTAX_NONE ? variable->parts.at[0] : NULL;
}

static Term *call_with(Evaluator *evaluator, const Syntax *function, const Terms *arguments) {
    return relay_call_function(evaluator, &(Term){TERM_FUNCTION, .function = function}, arguments);
}

/* Types. */

static Term *placeholder_for(Evaluator *evaluator, const Syntax *parameter) {
    Builder *builder = &evaluator->builder;
    const GivenConstant *given = inputs_given_constant(evaluator->options, parameter->text);
    if (given && given->rank >= 0) {
        Shape shape = shape_from_ints(builder->pool, given->dims, given->rank);
        return term_of_tensor(evaluator, build_constant(builder, given->dtype, &shape, given->data));
    }
    if (!annotation_of(parameter))
        return arena_copy(evaluator->arena, &(Term){TERM_UNTYPED, .name = parameter->text}, sizeof(Term));
    Term *term = term_of_type(evaluator, annotation_of(parameter));
    if (term->tensor)
        term->tensor->name = parameter->text;
    return term;
}

/* A function that takes functions, or any type, is typed only where it is called. So is one with a parameter whose type
 * is not stated, unless it is the model. */
static void infer_function(Evaluator *evaluator, const Syntax *function, bool is_main) {
    const SyntaxList *parameters = parameters_of(function);
    Terms arguments = {0};
    for (int i = 0; i < parameters->count; i++) {
        const Syntax *type = annotation_of(parameters->at[i]);
        if (type ? !type_is_concrete(type) : !is_main)
            return;
        Term *argument = placeholder_for(evaluator, parameters->at[i]);
        LIST_PUSH(evaluator->arena, arguments, argument);
    }
    call_with(evaluator, function, &arguments);
}

static Evaluator *start_typing(Context *context, const RelayProgram *program, const ImportOptions *options) {
    Evaluator *evaluator = evaluator_create(context, program, options, region_create(context, NULL));
    evaluator->types = arena_copy(context->arena, &(Map){.arena = context->arena}, sizeof(Map));
    return evaluator;
}

/* NaN is written as null. */
static void write_type(Text *json, const char *key, const Term *term) {
    if (term->kind != TERM_TUPLE && !term->tensor) {
        json_put_number(json, key, NAN);
        return;
    }
    json_open(json, key, '[');
    if (term->tensor)
        json_put_string(json, NULL, dtype_name(term->tensor->dtype));
    else
        json_put_number(json, NULL, NAN);
    for (int axis = 0; term->tensor && axis < term->tensor->shape.rank; axis++)
        json_put_string(json, NULL, sym_text(term->tensor->shape.dims[axis]));
    for (int i = 0; i < term->fields.count; i++)
        write_type(json, NULL, term->fields.at[i]);
    json_close(json, ']');
}

Status relay_infer_types(Context *context, Span file, const ImportOptions *options, Text *json) {
    RelayProgram program;
    TRY(relay_parse(context, file, options->name, &program));
    Evaluator *evaluator = start_typing(context, &program, options);
    for (int i = 0; i < program.root->parts.count && program.root->kind == SYNTAX_MODULE; i++) {
        const Syntax *definition = program.root->parts.at[i];
        infer_function(evaluator, definition->parts.at[0], !strcmp(definition->text, "main"));
    }
    TRY(finish(evaluator));
    json_open(json, NULL, '{');
    for (int i = 0; i < program.nodes.count; i++) {
        const Term *term = map_get_pointer(evaluator->types, program.nodes.at[i]);
        if (term)
            write_type(json, program.nodes.at[i]->text, term);
    }
    json_close(json, '}');
    return STATUS_OK;
}

/* Inputs. */

typedef struct Declaring {
    Context *context;
    DeclaredInputs *inputs;
    Map names;   /* of inputs */
    Map symbols; /* by name, the first symbol that has it */
} Declaring;

static Status add_input(Declaring *declaring, DeclaredInput input) {
    Context *context = declaring->context;
    if (!input.dtype || input.dtype == DTYPE_STRING || map_get_string(&declaring->names, input.shape.input))
        return diagnose(&context->diagnostic, "invalid-relay", "the input %%%s %s", input.shape.input,
                        input.dtype && input.dtype != DTYPE_STRING ? "is declared twice"
                                                                   : "is not a tensor of numbers");
    map_put_string(&declaring->names, input.shape.input, input.shape.input);
    LIST_PUSH(context->arena, *declaring->inputs, input);
    return STATUS_OK;
}

/* Two symbols of one name are still two. */
static const char *symbol_name(Declaring *declaring, const Syntax *symbol) {
    const Syntax *first = map_get_string(&declaring->symbols, symbol->text);
    if (!first)
        map_put_string(&declaring->symbols, symbol->text, symbol);
    return !first || first == symbol ? symbol->text
                                     : arena_format(declaring->context->arena, "%s_%d", symbol->text, symbol->number);
}

/* A tuple is an input for each of its tensors. */
static Status declare_typed(Declaring *declaring, const char *name, const Syntax *type) {
    Context *context = declaring->context;
    for (int i = 0; i < type->parts.count && type->kind == SYNTAX_TUPLE_TYPE; i++)
        TRY(declare_typed(declaring, arena_format(context->arena, "%s.%d", name, i), type->parts.at[i]));
    if (type->kind == SYNTAX_TUPLE_TYPE)
        return STATUS_OK;
    if (type->parts.count > MAX_RANK)
        return diagnose(&context->diagnostic, "too-large", "the input %%%s has more than %d axes", name, MAX_RANK);
    DeclaredInput input = {.dtype = type->kind == SYNTAX_TENSOR_TYPE ? dtype_from_name(type->text) : DTYPE_NONE};
    input.shape = (GivenShape){.input = name, .rank = type->parts.count};
    for (int axis = 0; axis < type->parts.count; axis++) {
        const Syntax *size = type->parts.at[axis];
        input.shape.dims[axis] = (GivenDim){size->kind == SYNTAX_SYMBOL ? symbol_name(declaring, size) : NULL,
                                            size->kind == SYNTAX_NUMBER ? size->value.i : -1};
    }
    return add_input(declaring, input);
}

/* If inference has not reached it, its shape is for the user to give. */
static Status declare_inferred(Declaring *declaring, const char *name, const Term *term) {
    const Value *tensor = term ? term->tensor : NULL;
    DeclaredInput input = {.dtype = tensor ? tensor->dtype : DTYPE_F32};
    input.shape = (GivenShape){.input = name, .rank = tensor ? tensor->shape.rank : -1};
    for (int axis = 0; axis < input.shape.rank; axis++)
        input.shape.dims[axis].size = sym_is_const(tensor->shape.dims[axis]) ? tensor->shape.dims[axis]->value : -1;
    return add_input(declaring, input);
}

static Status declare_inputs(Declaring *declaring, const RelayProgram *program, const ImportOptions *options,
                             const Syntax *main) {
    Context *context = declaring->context;
    const SyntaxList *parameters = parameters_of(main);
    Evaluator *typing = NULL;
    declaring->names = declaring->symbols = (Map){.arena = context->arena};
    for (int i = 0; i < parameters->count; i++) {
        const Syntax *parameter = parameters->at[i], *type = annotation_of(parameter);
        if (!type && !typing) { /* any error comes again when the model is imported */
            int outlined = context->outline.count;
            infer_function(typing = start_typing(context, program, options), main, true);
            context->outline.count = outlined;
            context->pool->overflowed = false;
        }
        TRY(type ? declare_typed(declaring, parameter->text, type)
                 : declare_inferred(declaring, parameter->text, map_get_pointer(typing->types, parameter)));
    }
    return STATUS_OK;
}

Status import_relay_inputs(Context *context, Span file, const ImportOptions *options, DeclaredInputs *inputs) {
    RelayProgram program;
    const Syntax *main;
    TRY(relay_parse(context, file, options->name, &program));
    TRY(find_main(context, &program, &main));
    return declare_inputs(&(Declaring){context, .inputs = inputs}, &program, options, main);
}

/* Its weights are inputs, or else constants that have no names. */
Status import_relay_weights(Context *context, Span file, const ImportOptions *options, NamedWeights *weights) {
    (void)context, (void)file, (void)options, (void)weights;
    return STATUS_OK;
}

/* The graph. */

static Term *term_of_inputs(Evaluator *evaluator, const Syntax *type, Value *const **values) {
    if (!type || type->kind != SYNTAX_TUPLE_TYPE) {
        Value *value = *(*values)++;
        for (int axis = 0; type && axis < type->parts.count && axis < value->shape.rank; axis++)
            if (type->parts.at[axis]->kind == SYNTAX_SYMBOL)
                map_put_pointer(&evaluator->sizes, type->parts.at[axis], value->shape.dims[axis]);
        return term_of_tensor(evaluator, value);
    }
    Terms fields = {0};
    for (int i = 0; i < type->parts.count; i++) {
        Term *field = term_of_inputs(evaluator, type->parts.at[i], values);
        LIST_PUSH(evaluator->arena, fields, field);
    }
    return term_of_tuple(evaluator, fields);
}

Status import_relay(Context *context, Span file, const ImportOptions *options, Graph **graph, ImportNeeds *needs) {
    RelayProgram program;
    const Syntax *main;
    DeclaredInputs declared = {0};
    TRY(relay_parse(context, file, options->name, &program));
    TRY(find_main(context, &program, &main));
    TRY(declare_inputs(&(Declaring){context, .inputs = &declared}, &program, options, main));
    Graph *result = graph_create(context);
    Evaluator *evaluator = evaluator_create(context, &program, options, result->body);
    Value **values = ARENA_ARRAY(context->arena, Value *, declared.count);
    evaluator->needs = needs;
    evaluator->is_reshaped = options->shapes.count;
    TRY(inputs_build(&evaluator->builder, &declared, options, needs, values));
    Terms arguments = {0};
    Value *const *next = values;
    for (int i = 0; i < parameters_of(main)->count; i++) {
        Term *argument = term_of_inputs(evaluator, annotation_of(parameters_of(main)->at[i]), &next);
        LIST_PUSH(context->arena, arguments, argument);
    }
    ValueList outputs = {0};
    const Term *returned = call_with(evaluator, main, &arguments);
    term_flatten(evaluator, returned, &outputs);
    if (!outputs.count)
        refuse(&evaluator->builder, "invalid-relay", "the function returns no tensor");
    TRY(finish(evaluator));
    for (int i = 0; i < outputs.count; i++)
        graph_add_output(context, result,
                         returned->kind == TERM_TUPLE ? arena_format(context->arena, "output_%d", i) : "output",
                         outputs.at[i]);
    *graph = result;
    return STATUS_OK;
}
