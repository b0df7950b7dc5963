/* Custom operators in a program: the host's calls, and the user's sources as units of their own. A function is reached
 * through a numbered pointer, so it may be static. */
#include "ops/custom/custom.h"

#include "codegen/host/host.h"

#include <string.h>

/* Embedded by the build. */
extern const char operator_prelude[];

static int number_declaration(Host *host, const char *declaration) {
    Program *program = host->plan->program;
    for (int i = 0; i < program->declarations.count; i++)
        if (!strcmp(program->declarations.at[i], declaration))
            return i;
    text_format(&host->functions, "\nextern tenon_operator *const tenon_operator_%d;\n", program->declarations.count);
    LIST_PUSH(host->arena, program->declarations, declaration);
    return program->declarations.count - 1;
}

static void put_operands(Host *host, Value *const *values, int count) {
    text_put(host->out, "(tenon_operand[]){");
    for (int i = 0; i < count; i++) {
        const Shape *shape = &values[i]->shape;
        text_format(host->out, "{%s, (int64_t[]){", host_data(host, values[i]));
        for (int axis = 0; axis < shape->rank; axis++)
            text_format(host->out, "%s, ", host_sym(host, shape->dims[axis]));
        text_format(host->out, "0}, %s, %d, %d}, ", host_sym(host, shape_count(host->plan->context->pool, shape)),
                    (int)values[i]->dtype, shape->rank);
    }
    text_put(host->out, "{0}}, ");
}

void host_call_custom(Host *host, const Node *node) {
    const CustomAttributes *custom = node->attributes;
    Program *program = host->plan->program;
    int inputs = (int)custom->inputs, attributes = node->operand_count - inputs;
    for (int i = 0; i < node->result_count; i++)
        host_define(host, host_storage(host, node->results[i]), node->results[i]);
    text_format(host->out, "  TN_TRY(tn_operate(f, %d, tenon_operator_%d, &(tenon_call){", program->steps.count,
                number_declaration(host, custom->declaration));
    put_operands(host, node->operands, inputs);
    put_operands(host, node->operands + inputs, attributes);
    put_operands(host, node->results, node->result_count);
    text_format(host->out, "%d, %d, %d}, &(AbiFailure)%s));\n", inputs, attributes, node->result_count,
                host_failure(host, &(Failure){node->location, "operator-failed", ""}));
    LIST_PUSH(host->arena, program->steps,
              (Step){.layers = node->location->layer, .algorithm = "custom", .node = node});
}

/* The header is not installed everywhere, so its text comes first and a line that includes it is blanked. */
static Text *start_unit(Arena *arena, const char *source, const char *function) {
    static const char *const includes[] = {"#include <tenon/operator.h>", "#include \"tenon/operator.h\""};
    char *copy = arena_string(arena, source, strlen(source));
    for (int i = 0; i < COUNT_OF(includes); i++)
        for (char *at = copy; (at = strstr(at, includes[i]));)
            memset(at, ' ', strlen(includes[i]));
    Text *unit = arena_copy(arena, &(Text){.arena = arena}, sizeof(Text));
    text_format(unit, "%s\n#line 1 \"source of %s\"\n%s\n", operator_prelude, function,
                skip_byte_order_mark(copy, strlen(copy)));
    return unit;
}

static const char *source_of(const GivenOperators *given, const char *declaration) {
    for (int i = given->count - 1; i >= 0; i--)
        if (!strcmp(given->at[i].declaration, declaration))
            return given->at[i].source;
    return NULL;
}

Status program_add_operators(Context *context, Program *program, const GivenOperators *given) {
    Arena *arena = context->arena;
    Map by_source = {.arena = arena};
    LIST(Text *) units = {0};
    for (int i = 0; i < program->declarations.count; i++) {
        Declaration declared;
        TRY(declaration_parse(context, program->declarations.at[i], &declared));
        const char *source = source_of(given, declared.text);
        if (!source) {
            diagnose(&context->diagnostic, "unsupported-operator", "no source was given for %s", declared.text);
            return diagnose_help(&context->diagnostic, "give it with --operator, declared in the same words");
        }
        Text *unit = map_get_string(&by_source, source);
        if (!unit) {
            map_put_string(&by_source, source, unit = start_unit(arena, source, declared.function));
            LIST_PUSH(arena, units, unit);
        }
        /* The first line makes a function of another type an error. */
        /* Hidden, so that the link fails if the source does not define it, whatever the flags. */
        text_format(unit,
                    "__attribute__((visibility(\"hidden\"))) tenon_operator %s;\ntenon_operator *const "
                    "tenon_operator_%d = %s;\n",
                    declared.function, i, declared.function);
    }
    for (int i = 0; i < units.count; i++)
        LIST_PUSH(arena, program->units, (SourceUnit){.text = text_string(units.at[i]), .is_custom = true});
    return STATUS_OK;
}
