/* Splits Relay's text into tokens. */
#include "import/relay/lexer.h"

#include "base/encoding.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const char *relay_line_text(Arena *arena, const RelayProgram *program, int line) {
    enum { LONGEST = 160 };
    const char *at = (const char *)program->text.data, *end = at + program->text.size;
    for (; line > 1 && at < end; at++)
        line -= *at == '\n';
    while (at < end && (*at == ' ' || *at == '\t'))
        at++;
    size_t length = 0;
    while (at + length < end && length < LONGEST && at[length] && at[length] != '\n' && at[length] != '\r')
        length++;
    return arena_format(arena, "%.*s%s", (int)length, at, length == LONGEST ? " ..." : "");
}

void relay_fail(RelayLexer *lexer, const char *format, ...) {
    if (lexer->failed)
        return;
    char reason[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    int line = lexer->token.line;
    diagnose(&lexer->context->diagnostic, "invalid-relay", "'%s', line %d: %s, in `%s`", lexer->program->name, line,
             reason, relay_line_text(lexer->context->arena, lexer->program, line));
    lexer->failed = true;
    lexer->token = (RelayToken){RELAY_END, "", line, false};
}

void relay_fail_expecting(RelayLexer *lexer, const char *what) {
    if (lexer->token.kind == RELAY_END)
        relay_fail(lexer, "expected %s, but the text ends", what);
    else
        relay_fail(lexer, "expected %s, but found '%.40s'", what, lexer->token.text);
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_letter(char c) {
    return ((c | ' ') >= 'a' && (c | ' ') <= 'z') || c == '_';
}

static char peek(const RelayLexer *lexer, ptrdiff_t ahead) {
    return (char)(lexer->end - lexer->at > ahead ? lexer->at[ahead] : 0);
}

static bool sees(const RelayLexer *lexer, const char *pair) {
    return peek(lexer, 0) == pair[0] && peek(lexer, 1) == pair[1];
}

/* Block comments nest. */
static void skip_blanks(RelayLexer *lexer) {
    for (int64_t depth = 0; lexer->at < lexer->end; lexer->at++) {
        if (sees(lexer, "/*") || (depth && sees(lexer, "*/"))) {
            depth += *lexer->at++ == '/' ? 1 : -1;
        } else if (!depth && sees(lexer, "//")) {
            while (lexer->at + 1 < lexer->end && lexer->at[1] != '\n' && lexer->at[1] != '\r')
                lexer->at++;
        } else if (*lexer->at == '\n') {
            lexer->line += lexer->line < INT32_MAX;
        } else if (!depth && (!*lexer->at || !strchr(" \t\r", *lexer->at))) {
            return;
        }
    }
}

static const char *read_string(RelayLexer *lexer) {
    Text text = {.arena = lexer->context->arena};
    for (lexer->at++; peek(lexer, 0) != '"'; lexer->at++) {
        bool is_escaped = peek(lexer, 0) == '\\';
        lexer->at += is_escaped;
        char c = peek(lexer, 0);
        if (!c || c == '\n') {
            relay_fail(lexer, "a string is not closed");
            return "";
        }
        text_append(&text, is_escaped && c == 'n' ? "\n" : &c, 1);
    }
    lexer->at++;
    return text_string(&text);
}

/* A name takes dots and slashes, as the weights of frameworks have. A number takes its exponent and its suffix. */
static bool continues(const RelayLexer *lexer, RelayTokenKind kind) {
    char c = peek(lexer, 0), next = peek(lexer, 1);
    if (is_letter(c) || is_digit(c))
        return true;
    if (kind == RELAY_NUMBER)
        return c == '.' || ((c == '-' || c == '+') && (lexer->at[-1] | ' ') == 'e');
    return (c == '.' || (c == '/' && kind != RELAY_WORD)) && (is_letter(next) || is_digit(next));
}

static void read_token(RelayLexer *lexer) {
    skip_blanks(lexer);
    RelayToken *token = &lexer->token;
    *token = (RelayToken){RELAY_END, "", lexer->line, false};
    if (lexer->failed || lexer->at == lexer->end)
        return;
    char c = *lexer->at;
    token->kind = c == '%'       ? RELAY_LOCAL
                  : c == '@'     ? RELAY_GLOBAL
                  : c == '"'     ? RELAY_STRING
                  : is_digit(c)  ? RELAY_NUMBER
                  : is_letter(c) ? RELAY_WORD
                                 : RELAY_SIGN;
    lexer->at += c == '%' || c == '@';
    token->is_quoted = peek(lexer, 0) == '"';
    if (token->is_quoted) {
        token->text = read_string(lexer);
        return;
    }
    const char *start = lexer->at;
    if (token->kind == RELAY_SIGN)
        lexer->at += 1 + (sees(lexer, "->") || (c && strchr("=!<>", c) && peek(lexer, 1) == '='));
    while (token->kind != RELAY_SIGN && continues(lexer, token->kind))
        lexer->at++;
    token->text = arena_string(lexer->context->arena, start, (size_t)(lexer->at - start));
}

void relay_lexer_start(RelayLexer *lexer, Context *context, const RelayProgram *program, Span text) {
    const char *start = (const char *)text.data;
    *lexer = (RelayLexer){context, program, start, start + text.size, .line = 1};
    read_token(lexer);
}

RelayToken relay_take(RelayLexer *lexer) {
    RelayToken token = lexer->token;
    lexer->previous_line = token.line;
    read_token(lexer);
    return token;
}

bool relay_is_at(const RelayLexer *lexer, const char *text) {
    return (lexer->token.kind == RELAY_WORD || lexer->token.kind == RELAY_SIGN) && !strcmp(lexer->token.text, text);
}

bool relay_accept(RelayLexer *lexer, const char *text) {
    bool is_at = relay_is_at(lexer, text);
    if (is_at)
        relay_take(lexer);
    return is_at;
}

void relay_expect(RelayLexer *lexer, const char *text) {
    if (!relay_accept(lexer, text))
        relay_fail_expecting(lexer, arena_format(lexer->context->arena, "'%s'", text));
}

bool relay_is_assigned(const RelayLexer *lexer) {
    RelayLexer ahead = *lexer;
    skip_blanks(&ahead);
    return peek(&ahead, 0) == '=' && peek(&ahead, 1) != '=';
}

/* The ASCII of UTF-16 is its bytes that are not 0, so the opening of either encoding is read without decoding it. */
bool is_relay_text(Span file) {
    static const char *const openings[] = {"#[version", "v0.0.", "def @", "fn (", "fn(", "free_var %"};
    char opening[1 << 14];
    bool is_wide = strcmp(encoding_of(file), "UTF-8") != 0;
    const char *start = (const char *)file.data, *end = start + file.size;
    size_t length = 0;
    for (start = is_wide ? start + 2 : skip_byte_order_mark(start, file.size);
         start < end && length + 1 < sizeof opening; start++)
        if (*start || !is_wide)
            opening[length++] = *start;
    opening[length] = '\0';
    RelayLexer lexer = {.at = opening, .end = opening + length};
    skip_blanks(&lexer);
    for (int i = 0; i < COUNT_OF(openings); i++)
        if (!strncmp(lexer.at, openings[i], strlen(openings[i])))
            return true;
    return false;
}
