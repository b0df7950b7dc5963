/* Parses the parts of Relay's text that hold no expression: literals, attributes and types. */
#include "import/relay/parser.h"
#include "ir/text/element_text.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

Syntax *syntax_create(RelayParser *parser, SyntaxKind kind, const char *text, SyntaxList parts) {
    SyntaxList *nodes = &parser->program->nodes;
    if (nodes->count == RELAY_MAX_NODES)
        relay_fail(&parser->lexer, "the program has more than %d parts", RELAY_MAX_NODES);
    Syntax *node = ARENA_NEW(parser->arena, Syntax);
    *node = (Syntax){kind, nodes->count, parser->lexer.previous_line, text ? text : "", .parts = parts};
    LIST_PUSH(parser->arena, *nodes, node);
    return node;
}

SyntaxList syntax_list(RelayParser *parser, const Syntax *const *parts) {
    SyntaxList list = {0};
    for (; *parts; parts++)
        LIST_PUSH(parser->arena, list, *parts);
    return list;
}

const Syntax *parse_nested(RelayParser *parser, ParseOne parse) {
    if (parser->depth == RELAY_MAX_DEPTH)
        relay_fail(&parser->lexer, "the text is nested more than %d deep", RELAY_MAX_DEPTH);
    if (parser->lexer.failed)
        return SYNTAX(parser, SYNTAX_NONE, NULL, NULL);
    parser->depth++;
    const Syntax *node = parse(parser);
    parser->depth--;
    return node;
}

SyntaxList parse_entries(RelayParser *parser, ParseOne parse, const char *close) {
    RelayLexer *lexer = &parser->lexer;
    SyntaxList entries = {0};
    while (!lexer->failed && !relay_accept(lexer, close)) {
        const Syntax *entry = parse_nested(parser, parse);
        LIST_PUSH(parser->arena, entries, entry);
        if (!relay_is_at(lexer, close))
            relay_expect(lexer, ",");
    }
    return entries;
}

void scope_define(RelayParser *parser, const char *name, const Syntax *meaning) {
    LIST_PUSH(parser->arena, parser->shadowed, (Shadowed){name, map_get_string(&parser->names, name)});
    map_put_string(&parser->names, name, meaning);
}

void scope_leave(RelayParser *parser, int count) {
    while (parser->shadowed.count > count) {
        Shadowed old = parser->shadowed.at[--parser->shadowed.count];
        map_put_string(&parser->names, old.name, old.meaning);
    }
}

/* Literals. */

static bool is_special(const char *word) {
    size_t digits = strncmp(word, "inff", 4) && strncmp(word, "nanf", 4) ? 0 : 4;
    return digits && !word[digits + strspn(word + digits, "0123456789")];
}

bool is_at_literal(const RelayLexer *lexer) {
    return lexer->token.kind == RELAY_NUMBER || relay_is_at(lexer, "True") || relay_is_at(lexer, "False") ||
           (lexer->token.kind == RELAY_WORD && is_special(lexer->token.text));
}

/* `suffix` is such as "f", "i64" or "". */
static DType literal_type(Arena *arena, const char *suffix, const char *kind, DType otherwise) {
    if (!*suffix || !suffix[1])
        return !*suffix || *suffix == *kind ? otherwise : DTYPE_NONE;
    DType dtype = *suffix == *kind ? dtype_from_name(arena_format(arena, "%s%s", kind, suffix + 1)) : DTYPE_NONE;
    return dtype && dtype_bits(dtype) >= 8 ? dtype : DTYPE_NONE;
}

static bool read_number(Arena *arena, const char *text, Syntax *number) {
    char *suffix;
    errno = 0;
    number->value.i = strtoll(text, &suffix, 10);
    if (suffix != text && (!*suffix || *suffix == 'i')) {
        bool is_small = number->value.i >= INT32_MIN && number->value.i <= INT32_MAX;
        number->dtype = literal_type(arena, suffix, "int", is_small || *suffix ? DTYPE_I32 : DTYPE_I64);
        number->text = arena_format(arena, "%" PRId64, number->value.i);
        return !errno && number->dtype && number->value.i >= dtype_lowest(number->dtype).i &&
               number->value.i <= dtype_highest(number->dtype).i;
    }
    size_t sign = *text == '-';
    bool is_finite = !is_special(text + sign);
    size_t length = is_finite ? strcspn(text, "f") : sign + strlen("inf");
    number->text = arena_string(arena, text, length);
    number->dtype = literal_type(arena, text + length, "float", DTYPE_F32);
    if (!is_finite)
        number->value.f = text[sign] == 'n' ? NAN : sign ? -INFINITY : INFINITY;
    return number->dtype && (!is_finite || (element_parse(number->text, DTYPE_F64, &number->value.f, 0) &&
                                            fabs(number->value.f) <= dtype_largest(number->dtype) * (1 + 0x1p-25)));
}

const Syntax *parse_literal(RelayParser *parser, bool is_negative) {
    RelayLexer *lexer = &parser->lexer;
    Syntax *number = SYNTAX(parser, SYNTAX_NUMBER, NULL, NULL);
    const char *text = arena_format(parser->arena, "%s%s", is_negative ? "-" : "", lexer->token.text);
    if (!strcmp(text, "True") || !strcmp(text, "False")) {
        number->dtype = DTYPE_BOOL;
        number->value.i = *text == 'T';
        number->text = *text == 'T' ? "1" : "0";
    } else if (!is_at_literal(lexer) || !read_number(parser->arena, text, number)) {
        relay_fail(lexer, "'%.40s' is not a number that its type can hold", text);
    }
    relay_take(lexer);
    return number;
}

/* The one node for `key`, which is made now if `*is_new`. */
static Syntax *shared_node(RelayParser *parser, SyntaxKind kind, const char *key, bool *is_new) {
    Syntax *node = map_get_string(&parser->shared, key);
    *is_new = !node;
    node = node ? node : SYNTAX(parser, kind, key, NULL);
    map_put_string(&parser->shared, key, node);
    return node;
}

const Syntax *parse_meta(RelayParser *parser) {
    RelayLexer *lexer = &parser->lexer;
    relay_expect(lexer, "[");
    const char *key = relay_take(lexer).text;
    relay_expect(lexer, "]");
    relay_expect(lexer, "[");
    const Syntax *index = parse_literal(parser, false);
    bool is_constant = !strcmp(key, "relay.Constant"), is_size = !strcmp(key, "tir.SizeVar"), is_new;
    if (!dtype_is_integer(index->dtype) || (!is_constant && !is_size && strcmp(key, "tir.Var") != 0))
        relay_fail(lexer, "Tenon reads constants and symbolic sizes from the metadata, but no '%.40s'", key);
    Syntax *node = shared_node(parser, is_constant ? SYNTAX_CONSTANT : SYNTAX_SYMBOL,
                               arena_format(parser->arena, "%s[%s]", key, index->text), &is_new);
    if (is_new && is_constant) {
        node->text = index->text;
        node->tensor = relay_meta_constant(parser->arena, parser->metadata, index->value.i);
        if (parser->metadata && !node->tensor)
            relay_fail(lexer, "constant %s of the metadata is missing or damaged", index->text);
    } else if (is_new) {
        const char *name = relay_meta_symbol(parser->metadata, key, index->value.i);
        node->text = name ? name : arena_format(parser->arena, "size%s", index->text);
        node->dtype = is_size ? DTYPE_I64 : DTYPE_NONE;
    }
    relay_expect(lexer, "]");
    return node;
}

/* Attributes. */

static const Syntax *parse_setting(RelayParser *parser) {
    RelayLexer *lexer = &parser->lexer;
    bool is_negative = relay_accept(lexer, "-"), is_new;
    if (is_negative || is_at_literal(lexer))
        return parse_literal(parser, is_negative);
    if (relay_accept(lexer, "["))
        return syntax_create(parser, SYNTAX_LIST, NULL, parse_entries(parser, parse_setting, "]"));
    if (relay_accept(lexer, "meta"))
        return parse_meta(parser);
    if (lexer->token.kind == RELAY_STRING)
        return SYNTAX(parser, SYNTAX_STRING, relay_take(lexer).text, NULL);
    if (relay_accept(lexer, "None") || relay_accept(lexer, "?"))
        return SYNTAX(parser, SYNTAX_NONE, NULL, NULL);
    if (lexer->token.kind != RELAY_WORD)
        relay_fail_expecting(lexer, "a number, a string or a list");
    return shared_node(parser, SYNTAX_SYMBOL, relay_take(lexer).text, &is_new);
}

const Syntax *parse_attribute(RelayParser *parser) {
    const char *name = relay_take(&parser->lexer).text;
    relay_expect(&parser->lexer, "=");
    return SYNTAX(parser, SYNTAX_ATTRIBUTE, name, parse_setting(parser));
}

static const Syntax *parse_parameter(RelayParser *parser) {
    RelayLexer *lexer = &parser->lexer;
    const char *mark = relay_accept(lexer, "?") ? "?" : lexer->token.kind == RELAY_LOCAL ? "%" : "";
    const char *name = arena_format(parser->arena, "%s%s", mark, relay_take(lexer).text);
    return SYNTAX(parser, SYNTAX_ATTRIBUTE, name, relay_accept(lexer, "=") ? parse_setting(parser) : NULL);
}

const Syntax *relay_parse_parameters(Context *context, const char *text) {
    Map empty = {.arena = context->arena};
    const char *closed = arena_format(context->arena, "%s)", text);
    RelayProgram program = {.name = "an operator", .text = {(const uint8_t *)closed, strlen(closed)}};
    RelayParser parser = {.arena = context->arena, .program = &program, .names = empty, .shared = empty};
    relay_lexer_start(&parser.lexer, context, &program, program.text);
    return syntax_create(&parser, SYNTAX_LIST, NULL, parse_entries(&parser, parse_parameter, ")"));
}

/* Types. */

static const char *type_key(RelayParser *parser, const char *name) {
    return arena_format(parser->arena, " %s", name);
}

static const Syntax *parse_type_variable(RelayParser *parser) {
    if (parser->lexer.token.kind != RELAY_WORD)
        relay_fail_expecting(&parser->lexer, "a type variable");
    const Syntax *variable = SYNTAX(parser, SYNTAX_TYPE_VARIABLE, relay_take(&parser->lexer).text, NULL);
    scope_define(parser, type_key(parser, variable->text), variable);
    return variable;
}

const Syntax *parse_type_variables(RelayParser *parser) {
    RelayLexer *lexer = &parser->lexer;
    const char *close = relay_accept(lexer, "[") ? "]" : relay_accept(lexer, "<") ? ">" : NULL;
    return syntax_create(parser, SYNTAX_LIST, NULL,
                         close ? parse_entries(parser, parse_type_variable, close) : (SyntaxList){0});
}

static const Syntax *parse_size(RelayParser *parser) {
    const Syntax *size = parse_setting(parser);
    bool is_whole = dtype_is_integer(size->dtype) && size->value.i >= 0 && size->value.i <= SYM_MAX_SIZE;
    if (size->kind == SYNTAX_NUMBER ? !is_whole : size->kind != SYNTAX_SYMBOL && size->kind != SYNTAX_NONE)
        relay_fail(&parser->lexer, "a size is '?', a symbol, or a whole number up to %" PRId64, SYM_MAX_SIZE);
    return size;
}

static const Syntax *parse_element_type(RelayParser *parser, SyntaxList sizes) {
    RelayLexer *lexer = &parser->lexer;
    const char *name = lexer->token.text;
    bool is_vector = strchr(name, 'x') && (strstr(name, "int") || strstr(name, "float"));
    if (lexer->token.kind != RELAY_WORD || (!dtype_from_name(name) && !is_vector))
        relay_fail_expecting(lexer, "a type");
    return syntax_create(parser, SYNTAX_TENSOR_TYPE, relay_take(lexer).text, sizes);
}

static const Syntax *parse_function_type(RelayParser *parser) {
    int outer = parser->shadowed.count;
    const Syntax *variables = parse_type_variables(parser);
    relay_expect(&parser->lexer, "(");
    const Syntax *parameters = syntax_create(parser, SYNTAX_LIST, NULL, parse_entries(parser, parse_relay_type, ")"));
    relay_expect(&parser->lexer, "->");
    const Syntax *result = parse_nested(parser, parse_relay_type);
    scope_leave(parser, outer);
    return SYNTAX(parser, SYNTAX_FUNCTION_TYPE, NULL, parameters, variables, result);
}

const Syntax *parse_relay_type(RelayParser *parser) {
    RelayLexer *lexer = &parser->lexer;
    if (relay_accept(lexer, "_"))
        return SYNTAX(parser, SYNTAX_NONE, NULL, NULL);
    if (relay_accept(lexer, "("))
        return syntax_create(parser, SYNTAX_TUPLE_TYPE, NULL, parse_entries(parser, parse_relay_type, ")"));
    if (relay_accept(lexer, "fn"))
        return parse_function_type(parser);
    const Syntax *variable = map_get_string(&parser->names, type_key(parser, lexer->token.text));
    if (variable) {
        relay_take(lexer);
        return variable;
    }
    if (!relay_accept(lexer, "Tensor"))
        return parse_element_type(parser, (SyntaxList){0});
    relay_expect(lexer, "[");
    relay_expect(lexer, "(");
    SyntaxList sizes = parse_entries(parser, parse_size, ")");
    relay_expect(lexer, ",");
    const Syntax *type = parse_element_type(parser, sizes);
    relay_expect(lexer, "]");
    return type;
}
