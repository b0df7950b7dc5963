/* Parses the declaration of a custom operator. Sizes are written as in the IR's text. */
#include "ir/text/element_text.h"
#include "ir/text/parser.h"
#include "ops/custom/custom.h"

#include <ctype.h>
#include <string.h>

typedef struct Reader {
    Parser parser;
    Declaration *declaration;
    Map known; /* the type variables, and "...", that the inputs have */
} Reader;

static Status parse_name(Reader *reader) {
    Lexer *lexer = &reader->parser.lexer;
    Declaration *declaration = reader->declaration;
    Token start = lexer->token;
    TRY(lexer_name(lexer, &declaration->name));
    const char *dot = strrchr(declaration->name, '.');
    declaration->function = dot ? dot + 1 : declaration->name;
    if (!text_is_word(declaration->function))
        return lexer_fail(lexer, start, "'%s' cannot be the name of a C function", declaration->function);
    return STATUS_OK;
}

/* Only an input can introduce a name. */
static Status mention(Reader *reader, Token at, const char *name, bool is_input) {
    if (!is_input && !map_get_string(&reader->known, name))
        return lexer_fail(&reader->parser.lexer, at, "'%s' occurs in no input", name);
    map_put_string(&reader->known, name, name);
    return STATUS_OK;
}

static Sym declare_symbol(Parser *parser, const char *name, int64_t low, int64_t high) {
    if (!map_get(&parser->symbols, name, strlen(name)))
        map_put(&parser->symbols, name, strlen(name), sym_symbol(parser->context->pool, name, low, high));
    return map_get(&parser->symbols, name, strlen(name));
}

/* In an input, a new name that stands alone takes the size of that axis. */
static Status parse_dim(Parser *parser, bool is_input, Sym *dim) {
    Lexer ahead = parser->lexer;
    Token first = lexer_take(&ahead);
    if (is_input && first.kind == TOKEN_WORD && (lexer_sees(&ahead, ",") || lexer_sees(&ahead, "]")))
        declare_symbol(parser, token_text(&ahead, first), 0, INT64_MAX);
    return parse_size(parser, dim);
}

static Status parse_element_type(Reader *reader, bool is_input, TypePattern *pattern) {
    Lexer *lexer = &reader->parser.lexer;
    const char *word = token_text(lexer, lexer->token);
    pattern->dtype = dtype_from_name(word);
    if (pattern->dtype == DTYPE_NONE && !isupper((unsigned char)word[0]))
        return lexer_fail_expecting(lexer, "an element type such as float32, or a capital letter for any");
    pattern->variable = pattern->dtype == DTYPE_NONE ? word : NULL;
    Token token = lexer_take(lexer);
    return pattern->variable ? mention(reader, token, word, is_input) : STATUS_OK;
}

static Status parse_pattern(Reader *reader, bool is_input, TypePattern *pattern) {
    Lexer *lexer = &reader->parser.lexer;
    TRY(parse_element_type(reader, is_input, pattern));
    TRY(lexer_expect(lexer, "["));
    Token first = lexer->token;
    pattern->has_leading = lexer_sees(lexer, ".");
    for (int i = 0; pattern->has_leading && i < 3; i++)
        TRY(lexer_expect(lexer, "."));
    if (pattern->has_leading)
        TRY(mention(reader, first, "...", is_input));
    for (bool more;; pattern->dims.rank++) {
        TRY(lexer_next_item(lexer, "]", pattern->dims.rank + pattern->has_leading, &more));
        if (!more)
            return STATUS_OK;
        if (pattern->dims.rank == MAX_RANK)
            return lexer_fail(lexer, first, "a tensor has at most %d axes", MAX_RANK);
        TRY(parse_dim(&reader->parser, is_input, &pattern->dims.dims[pattern->dims.rank]));
    }
}

static Status parse_default(Lexer *lexer, CustomAttribute *attribute) {
    Lexer before = *lexer;
    if (attribute->kind > CUSTOM_FLOAT)
        return lexer_fail(lexer, lexer->token, "only an int or a float can have a default");
    void *value = arena_alloc(lexer->arena, sizeof(int64_t));
    if (!element_parse(lexer_signed_text(lexer), attribute->kind == CUSTOM_INT ? DTYPE_I64 : DTYPE_F32, value, 0))
        return lexer_fail_expecting(&before, "a number");
    attribute->otherwise = value;
    return STATUS_OK;
}

static Status parse_custom_attribute(Reader *reader) {
    static const char *const kinds[] = {"int", "float", "ints", "floats", "string", "tensor"};
    Lexer *lexer = &reader->parser.lexer;
    int kind = 0;
    while (kind < COUNT_OF(kinds) && !lexer_accept(lexer, kinds[kind]))
        kind++;
    if (kind == COUNT_OF(kinds))
        return lexer_fail_expecting(lexer, "int, float, ints, floats, string or tensor");
    CustomAttribute attribute = {.kind = (CustomKind)kind};
    TRY(lexer_name(lexer, &attribute.name));
    if (kind == CUSTOM_INT)
        attribute.symbol = declare_symbol(&reader->parser, attribute.name, INT64_MIN, INT64_MAX);
    if (lexer_accept(lexer, "="))
        TRY(parse_default(lexer, &attribute));
    LIST_PUSH(lexer->arena, reader->declaration->attributes, attribute);
    return STATUS_OK;
}

static Status parse_patterns(Reader *reader, bool is_input) {
    Lexer *lexer = &reader->parser.lexer;
    do {
        TypePattern pattern = {0};
        TRY(parse_pattern(reader, is_input, &pattern));
        if (is_input)
            LIST_PUSH(lexer->arena, reader->declaration->inputs, pattern);
        else
            LIST_PUSH(lexer->arena, reader->declaration->outputs, pattern);
    } while (lexer_accept(lexer, ","));
    return STATUS_OK;
}

static Status parse_declaration(Reader *reader) {
    Lexer *lexer = &reader->parser.lexer;
    TRY(parse_name(reader));
    TRY(lexer_expect(lexer, "("));
    if (!lexer_sees(lexer, ";") && !lexer_sees(lexer, ")"))
        TRY(parse_patterns(reader, true));
    for (bool more = lexer_accept(lexer, ";"); more; more = lexer_accept(lexer, ","))
        TRY(parse_custom_attribute(reader));
    TRY(lexer_expect(lexer, ")"));
    if (!lexer_accept(lexer, "-") || !lexer_accept(lexer, ">"))
        return lexer_fail_expecting(lexer, "'->' and the outputs");
    TRY(parse_patterns(reader, false));
    return lexer->token.kind == TOKEN_END ? STATUS_OK : lexer_fail_expecting(lexer, "',' or the end");
}

Status declaration_parse(Context *context, const char *text, Declaration *declaration) {
    Arena *arena = context->arena;
    Diagnostic *problem = ARENA_NEW(arena, Diagnostic);
    *declaration = (Declaration){.text = text};
    Reader reader = {.declaration = declaration, .known.arena = arena};
    reader.parser = (Parser){.lexer = lexer_create(arena, problem, (Span){(const void *)text, strlen(text)}),
                             .context = context,
                             .symbols.arena = arena};
    if (parse_declaration(&reader) == STATUS_OK)
        return STATUS_OK;
    diagnose(&context->diagnostic, "bad-operator", "cannot read the declaration '%s': %s", text, problem->message);
    return diagnose_help(&context->diagnostic,
                         "write it like com.example.Scale(float32[..., n]; float by = 2) -> float32[..., n]");
}
