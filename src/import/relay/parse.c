/* Parses Relay's expressions and modules, in the spellings of versions 0.0.4 and 0.0.5. */
#include "base/encoding.h"
#include "import/relay/parser.h"
#include "tenon/codecs.h"

#include <stdlib.h>
#include <string.h>

static const Syntax *parse_expression(RelayParser *parser);
static const Syntax *parse_block(RelayParser *parser);

static const Syntax *make_call(RelayParser *parser, const Syntax *callee, SyntaxList arguments, SyntaxList attributes) {
    const Syntax *first = syntax_create(parser, SYNTAX_LIST, NULL, arguments);
    const Syntax *second = syntax_create(parser, SYNTAX_LIST, NULL, attributes);
    Syntax *call = SYNTAX(parser, SYNTAX_CALL, NULL, callee, first, second);
    call->line = callee->kind == SYNTAX_OPERATOR ? callee->line : call->line;
    return call;
}

static const Syntax *call_operator(RelayParser *parser, const char *name, const Syntax *a, const Syntax *b) {
    const Syntax *callee = SYNTAX(parser, SYNTAX_OPERATOR, name, NULL);
    return make_call(parser, callee, syntax_list(parser, (const Syntax *[]){a, b, NULL}), (SyntaxList){0});
}

/* Takes the attributes out of a list that has other entries too. */
static SyntaxList take_attributes(RelayParser *parser, SyntaxList *entries) {
    SyntaxList attributes = {0};
    int kept = 0;
    for (int i = 0; i < entries->count; i++) {
        if (entries->at[i]->kind == SYNTAX_ATTRIBUTE)
            LIST_PUSH(parser->arena, attributes, entries->at[i]);
        else
            entries->at[kept++] = entries->at[i];
    }
    entries->count = kept;
    return attributes;
}

static bool is_at_attribute(const RelayLexer *lexer) {
    return lexer->token.kind == RELAY_WORD && relay_is_assigned(lexer);
}

static const Syntax *parse_argument(RelayParser *parser) {
    return (is_at_attribute(&parser->lexer) ? parse_attribute : parse_expression)(parser);
}

static const Syntax *parse_variable(RelayParser *parser) {
    RelayLexer *lexer = &parser->lexer;
    if (lexer->token.kind != RELAY_LOCAL)
        relay_fail_expecting(lexer, "a variable, such as %x");
    const char *name = relay_take(lexer).text;
    return SYNTAX(parser, SYNTAX_VARIABLE, name, relay_accept(lexer, ":") ? parse_relay_type(parser) : NULL);
}

static const Syntax *parse_function_parameter(RelayParser *parser) {
    if (is_at_attribute(&parser->lexer))
        return parse_attribute(parser);
    const Syntax *variable = parse_variable(parser);
    scope_define(parser, variable->text, variable);
    return variable;
}

static const Syntax *parse_braces(RelayParser *parser) {
    relay_expect(&parser->lexer, "{");
    const Syntax *block = parse_nested(parser, parse_block);
    relay_expect(&parser->lexer, "}");
    return block;
}

static const Syntax *parse_function(RelayParser *parser) {
    RelayLexer *lexer = &parser->lexer;
    int outer = parser->shadowed.count, line = lexer->token.line;
    const Syntax *variables = parse_type_variables(parser);
    relay_expect(lexer, "(");
    SyntaxList entries = parse_entries(parser, parse_function_parameter, ")");
    const Syntax *attributes = syntax_create(parser, SYNTAX_LIST, NULL, take_attributes(parser, &entries));
    const Syntax *parameters = syntax_create(parser, SYNTAX_LIST, NULL, entries);
    const Syntax *result = relay_accept(lexer, "->") ? parse_relay_type(parser) : SYNTAX(parser, SYNTAX_NONE, "", NULL);
    const Syntax *body = parse_braces(parser);
    scope_leave(parser, outer);
    Syntax *function = SYNTAX(parser, SYNTAX_FUNCTION, NULL, parameters, attributes, variables, result, body);
    function->line = line;
    return function;
}

static const Syntax *parse_if(RelayParser *parser) {
    RelayLexer *lexer = &parser->lexer;
    int line = lexer->token.line;
    relay_expect(lexer, "(");
    const Syntax *condition = parse_nested(parser, parse_expression);
    relay_expect(lexer, ")");
    const Syntax *then = parse_braces(parser);
    relay_expect(lexer, "else");
    const Syntax *otherwise = relay_is_at(lexer, "if") ? parse_nested(parser, parse_expression) : parse_braces(parser);
    Syntax *choice = SYNTAX(parser, SYNTAX_IF, NULL, condition, then, otherwise);
    choice->line = line;
    return choice;
}

/* `indices` is such as "0.1". */
static const Syntax *select_items(RelayParser *parser, const Syntax *tuple, const char *indices) {
    for (char *rest = NULL; !parser->lexer.failed && (!rest || *rest); indices = rest + (*rest == '.')) {
        int64_t index = strtoll(indices, &rest, 10);
        if (rest == indices || index < 0 || (*rest && *rest != '.'))
            relay_fail(&parser->lexer, "'%.40s' is not the number of a tuple's field", indices);
        Syntax *item =
            SYNTAX(parser, SYNTAX_ITEM, arena_string(parser->arena, indices, (size_t)(rest - indices)), tuple);
        item->value.i = index;
        tuple = item;
    }
    return tuple;
}

/* `%a.0` is the variable of that name if there is one, and otherwise a field of `%a`. */
static const Syntax *parse_use(RelayParser *parser) {
    enum { MOST_FIELDS = 16 };
    RelayToken token = parser->lexer.token;
    size_t length = strlen(token.text);
    const Syntax *meaning = map_get_string(&parser->names, token.text);
    for (int tries = 0; !meaning && !token.is_quoted && length && tries < MOST_FIELDS; tries++) {
        while (length && token.text[--length] != '.')
            continue;
        meaning = map_get(&parser->names, token.text, length);
    }
    if (!meaning || meaning->kind == SYNTAX_TYPE_VARIABLE) {
        relay_fail(&parser->lexer, "%%%.60s is not defined here", token.text);
        return SYNTAX(parser, SYNTAX_NONE, NULL, NULL);
    }
    relay_take(&parser->lexer);
    return token.text[length] ? select_items(parser, meaning, token.text + length + 1) : meaning;
}

static const Syntax *parse_parentheses(RelayParser *parser) {
    RelayLexer *lexer = &parser->lexer;
    if (relay_accept(lexer, ")"))
        return SYNTAX(parser, SYNTAX_TUPLE, NULL, NULL);
    const Syntax *first = parse_nested(parser, parse_block);
    if (relay_accept(lexer, ")"))
        return first;
    relay_expect(lexer, ",");
    SyntaxList fields = parse_entries(parser, parse_expression, ")");
    LIST_INSERT(parser->arena, fields, 0, first);
    return syntax_create(parser, SYNTAX_TUPLE, NULL, fields);
}

static const Syntax *parse_primary(RelayParser *parser) {
    static const char *const lacking[] = {"match", "ref", "ref_read", "ref_write", "type", "extern"};
    RelayLexer *lexer = &parser->lexer;
    if (is_at_literal(lexer))
        return parse_literal(parser, false);
    if (lexer->token.kind == RELAY_LOCAL)
        return parse_use(parser);
    if (lexer->token.kind == RELAY_GLOBAL)
        return SYNTAX(parser, SYNTAX_GLOBAL, relay_take(lexer).text, NULL);
    if (relay_accept(lexer, "("))
        return parse_parentheses(parser);
    if (relay_is_at(lexer, "{"))
        return parse_braces(parser);
    if (relay_accept(lexer, "fn"))
        return parse_function(parser);
    if (relay_accept(lexer, "if"))
        return parse_if(parser);
    if (relay_accept(lexer, "meta"))
        return parse_meta(parser);
    for (int i = 0; i < COUNT_OF(lacking); i++)
        if (relay_is_at(lexer, lacking[i]))
            relay_fail(lexer, "Tenon does not offer Relay's data types and references");
    if (lexer->token.kind != RELAY_WORD)
        relay_fail_expecting(lexer, "an expression");
    return SYNTAX(parser, SYNTAX_OPERATOR, relay_take(lexer).text, NULL);
}

/* Version 0.0.4 ends a statement with its line, so a parenthesis on the next one starts no call. */
static const Syntax *parse_unary(RelayParser *parser) {
    RelayLexer *lexer = &parser->lexer;
    bool is_negative = false;
    while (relay_accept(lexer, "-"))
        is_negative = !is_negative;
    if (is_at_literal(lexer))
        return parse_literal(parser, is_negative);
    const Syntax *node = parse_primary(parser);
    for (;;) {
        if (lexer->token.line == lexer->previous_line && relay_accept(lexer, "(")) {
            SyntaxList arguments = parse_entries(parser, parse_argument, ")");
            SyntaxList attributes = take_attributes(parser, &arguments);
            node = make_call(parser, node, arguments, attributes);
        } else if (relay_accept(lexer, ".")) {
            node = select_items(parser, node, relay_take(lexer).text);
        } else {
            return is_negative ? call_operator(parser, "negative", node, NULL) : node;
        }
    }
}

static const Syntax *parse_binary(RelayParser *parser, int least) {
    static const struct {
        const char *sign, *name;
        int precedence;
    } operators[] = {{"==", "equal", 1}, {"!=", "not_equal", 1},  {"<", "less", 2},           {">", "greater", 2},
                     {"+", "add", 3},    {"<=", "less_equal", 2}, {">=", "greater_equal", 2}, {"-", "subtract", 3},
                     {"/", "divide", 4}, {"*", "multiply", 4}};
    const Syntax *left = parse_unary(parser);
    for (int i = 0; i < COUNT_OF(operators); i++) {
        if (operators[i].precedence >= least && relay_accept(&parser->lexer, operators[i].sign)) {
            left = call_operator(parser, operators[i].name, left, parse_binary(parser, operators[i].precedence + 1));
            i = -1;
        }
    }
    return left;
}

static const Syntax *parse_expression(RelayParser *parser) {
    return parse_binary(parser, 1);
}

/* A function may call itself by the name that `let` gives it. */
static const Syntax *parse_let(RelayParser *parser) {
    const Syntax *variable = parse_variable(parser);
    relay_expect(&parser->lexer, "=");
    if (relay_is_at(&parser->lexer, "fn"))
        scope_define(parser, variable->text, variable);
    const Syntax *value = parse_expression(parser);
    scope_define(parser, variable->text, variable);
    return SYNTAX(parser, SYNTAX_LET, NULL, variable, value);
}

/* Its name outlives its block, because TVM prints a value that two branches share in the first of them. */
static const Syntax *parse_binding(RelayParser *parser) {
    const char *name = relay_take(&parser->lexer).text;
    relay_expect(&parser->lexer, "=");
    const Syntax *binding = SYNTAX(parser, SYNTAX_BINDING, name, parse_expression(parser));
    map_put_string(&parser->names, name, binding);
    return binding;
}

static const Syntax *parse_block(RelayParser *parser) {
    RelayLexer *lexer = &parser->lexer;
    SyntaxList parts = {0};
    int outer = parser->shadowed.count;
    for (;; relay_accept(lexer, ";")) {
        const Syntax *part;
        if (relay_accept(lexer, "free_var")) {
            part = parse_variable(parser);
            map_put_string(&parser->names, part->text, part);
            LIST_PUSH(parser->arena, parser->program->free_variables, part);
            continue;
        }
        if (relay_accept(lexer, "let")) {
            part = parse_let(parser);
        } else if (lexer->token.kind == RELAY_LOCAL && relay_is_assigned(lexer)) {
            part = parse_binding(parser);
        } else {
            part = parse_expression(parser);
            if (!relay_is_at(lexer, ";")) {
                scope_leave(parser, outer);
                LIST_PUSH(parser->arena, parts, part);
                return parts.count == 1 ? part : syntax_create(parser, SYNTAX_BLOCK, NULL, parts);
            }
            const Syntax *unused = SYNTAX(parser, SYNTAX_VARIABLE, "_", NULL);
            part = SYNTAX(parser, SYNTAX_LET, NULL, unused, part);
        }
        LIST_PUSH(parser->arena, parts, part);
    }
}

static const Syntax *parse_module(RelayParser *parser) {
    RelayLexer *lexer = &parser->lexer;
    SyntaxList definitions = {0};
    while (relay_accept(lexer, "def")) {
        if (lexer->token.kind != RELAY_GLOBAL)
            relay_fail_expecting(lexer, "a name such as @main");
        if (map_get_string(&parser->program->definitions, lexer->token.text))
            relay_fail(lexer, "@%.60s is defined twice", lexer->token.text);
        const char *name = relay_take(lexer).text;
        const Syntax *function = parse_function(parser),
                     *definition = SYNTAX(parser, SYNTAX_DEFINITION, name, function);
        map_put_string(&parser->program->definitions, name, function);
        LIST_PUSH(parser->arena, definitions, definition);
    }
    return syntax_create(parser, SYNTAX_MODULE, NULL, definitions);
}

static void parse_version(RelayLexer *lexer) {
    if (relay_accept(lexer, "v0.0.4") || relay_accept(lexer, "v0.0.3") || !relay_accept(lexer, "#"))
        return;
    relay_expect(lexer, "[");
    relay_expect(lexer, "version");
    relay_expect(lexer, "=");
    if (lexer->token.kind != RELAY_STRING || strcmp(lexer->token.text, "0.0.5") != 0)
        relay_fail_expecting(lexer, "the version \"0.0.5\"");
    relay_take(lexer);
    relay_expect(lexer, "]");
}

/* Cuts the metadata off the end of `text`, and parses it. */
static Status take_metadata(Context *context, const char *name, Span *text, json_t **metadata) {
    static const char *const marks[] = {"\n#[metadata]", "\nMETADATA:"};
    for (int i = 0; i < COUNT_OF(marks); i++) {
        const uint8_t *mark = text->size ? memmem(text->data, text->size, marks[i], strlen(marks[i])) : NULL;
        if (!mark)
            continue;
        Span json = {mark + strlen(marks[i]), (size_t)(text->data + text->size - mark) - strlen(marks[i])};
        text->size = (size_t)(mark - text->data);
        if (!tenon_get_codecs()->parse_json)
            return diagnose(&context->diagnostic, "missing-library",
                            "reading the metadata of '%s' needs Jansson, which this tenon was built without", name);
        return import_json(context, json, name, metadata);
    }
    return STATUS_OK;
}

Status relay_parse(Context *context, Span text, const char *name, RelayProgram *program) {
    Map empty = {.arena = context->arena};
    json_t *metadata = NULL;
    *program = (RelayProgram){.name = name, .text = text, .definitions = empty};
    if (!strcmp(encoding_of(text), "UTF-8")) {
        program->text.data = (const uint8_t *)skip_byte_order_mark((const char *)text.data, text.size);
        program->text.size -= (size_t)(program->text.data - text.data);
    } else if (decode_text(context->arena, text, encoding_of(text), &program->text) != DECODED_ALL) {
        return diagnose(&context->diagnostic, "invalid-relay", "'%s' is damaged UTF-16", name);
    }
    TRY(take_metadata(context, name, &program->text, &metadata));
    RelayParser parser = {.arena = context->arena, .program = program, .metadata = metadata};
    parser.names = parser.shared = empty;
    RelayLexer *lexer = &parser.lexer;
    relay_lexer_start(lexer, context, program, program->text);
    parse_version(lexer);
    program->root = (relay_is_at(lexer, "def") || lexer->token.kind == RELAY_END ? parse_module : parse_block)(&parser);
    if (lexer->token.kind != RELAY_END)
        relay_fail_expecting(lexer, "the end of the text");
    return lexer->failed ? STATUS_FAILED : STATUS_OK;
}
