/* The tokens of IR text. */
#include "ir/text/lexer.h"

#include "base/encoding.h"
#include "ir/text/element_text.h"

#include <stdio.h>
#include <string.h>

enum { MAX_SHOWN_TOKEN = 40 };

static bool is_digit(char byte) {
    return byte >= '0' && byte <= '9';
}

static bool is_letter(char byte) {
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || byte == '_';
}

static bool continues_word(char byte) {
    return is_letter(byte) || is_digit(byte) || byte == '.';
}

bool text_is_word(const char *text) {
    if (!is_letter(*text))
        return false;
    while (continues_word(*text))
        text++;
    return !*text;
}

static const char *skip_space(const char *at, const char *end, bool newlines) {
    for (bool comment = false; at < end; at++) {
        comment = *at == '#' || (comment && *at != '\n');
        if (!comment && *at != ' ' && *at != '\t' && *at != '\r' && !(newlines && *at == '\n'))
            break;
    }
    return at;
}

static const char *skip_word(const char *at, const char *end, bool number) {
    while (at < end && (continues_word(*at) || (number && (*at == '+' || *at == '-') && (at[-1] | ' ') == 'e')))
        at++;
    return at;
}

static Token scan(const char *start, const char *end) {
    if (start == end)
        return (Token){TOKEN_END, start, 0};
    const char *at = start + 1;
    TokenKind kind = TOKEN_MARK;
    if (*start == '\n') {
        kind = TOKEN_NEWLINE;
        at = skip_space(at, end, true);
    } else if (is_letter(*start) || is_digit(*start) || (*start == '%' && at < end && continues_word(*at))) {
        kind = *start == '%' ? TOKEN_VALUE : is_digit(*start) ? TOKEN_NUMBER : TOKEN_WORD;
        at = skip_word(at, end, kind == TOKEN_NUMBER);
    } else if (*start == '"') {
        while (at < end && *at != '"' && *at != '\n')
            at += *at == '\\' && at + 1 < end ? 2 : 1;
        kind = at < end && *at == '"' ? TOKEN_STRING : TOKEN_MARK;
        at = kind == TOKEN_STRING ? at + 1 : start + 1;
    }
    return (Token){kind, start, (size_t)(at - start)};
}

Lexer lexer_create(Arena *arena, Diagnostic *diagnostic, Span contents) {
    const char *start = contents.size ? (const char *)contents.data : "";
    const char *end = start + contents.size;
    start = skip_byte_order_mark(start, contents.size);
    return (Lexer){arena, diagnostic, start, end, scan(skip_space(start, end, true), end), 0};
}

Token lexer_take(Lexer *lexer) {
    Token token = lexer->token;
    lexer->brackets += lexer_sees(lexer, "(") || lexer_sees(lexer, "[");
    lexer->brackets -= lexer_sees(lexer, ")") || lexer_sees(lexer, "]");
    lexer->token = scan(skip_space(token.start + token.length, lexer->end, lexer->brackets > 0), lexer->end);
    return token;
}

bool lexer_sees(const Lexer *lexer, const char *text) {
    return lexer->token.length == strlen(text) && !memcmp(lexer->token.start, text, lexer->token.length);
}

bool lexer_accept(Lexer *lexer, const char *text) {
    if (!lexer_sees(lexer, text))
        return false;
    lexer_take(lexer);
    return true;
}

Status lexer_expect(Lexer *lexer, const char *text) {
    if (lexer_accept(lexer, text))
        return STATUS_OK;
    return lexer_fail_expecting(lexer, arena_format(lexer->arena, "'%s'", text));
}

Status lexer_end_line(Lexer *lexer) {
    if (lexer->token.kind != TOKEN_NEWLINE && lexer->token.kind != TOKEN_END)
        return lexer_fail_expecting(lexer, "the end of the line");
    lexer_take(lexer);
    return STATUS_OK;
}

Status lexer_next_item(Lexer *lexer, const char *close, int64_t count, bool *more) {
    *more = !lexer_accept(lexer, close);
    if (*more && count && !lexer_accept(lexer, ","))
        return lexer_fail_expecting(lexer, arena_format(lexer->arena, "',' or '%s'", close));
    return STATUS_OK;
}

const char *token_text(const Lexer *lexer, Token token) {
    return arena_string(lexer->arena, token.start, token.length);
}

/* The byte that the escape after a backslash stands for, or 0 if it is none. Moves `*at` past the escape. */
static char read_escape(const char **at) {
    if (**at == '"' || **at == '\\')
        return *(*at)++;
    int byte = 0;
    for (int i = 0; i < 3; i++, (*at)++) {
        if (**at < '0' || **at > '7')
            return 0;
        byte = byte * 8 + (**at - '0');
    }
    return byte <= UINT8_MAX ? (char)byte : 0;
}

Status lexer_name(Lexer *lexer, const char **name) {
    if (lexer->token.kind != TOKEN_WORD && lexer->token.kind != TOKEN_STRING)
        return lexer_fail_expecting(lexer, "a word or a quoted string");
    Token token = lexer_take(lexer);
    char *bytes = arena_string(lexer->arena, token.start, token.length);
    *name = bytes;
    if (token.kind == TOKEN_WORD)
        return STATUS_OK;
    for (const char *at = token.start + 1; at < token.start + token.length - 1; bytes++) {
        *bytes = *at++;
        if (*bytes == '\\')
            *bytes = read_escape(&at);
        if (!*bytes)
            return lexer_fail(lexer, token, "a string holds no zero byte, and its escapes are \\\", \\\\ and \\OOO");
    }
    *bytes = '\0';
    return STATUS_OK;
}

const char *lexer_signed_text(Lexer *lexer) {
    const char *sign = lexer_accept(lexer, "-") ? "-" : "";
    if (lexer->token.kind != TOKEN_NUMBER && lexer->token.kind != TOKEN_WORD)
        return sign;
    return arena_format(lexer->arena, "%s%s", sign, token_text(lexer, lexer_take(lexer)));
}

Status lexer_integer(Lexer *lexer, int64_t *value) {
    Lexer before = *lexer;
    if (element_parse(lexer_signed_text(lexer), DTYPE_I64, value, 0))
        return STATUS_OK;
    return lexer_fail_expecting(&before, "a 64-bit integer");
}

Status lexer_place_failure(Lexer *lexer, Token at) {
    size_t line = 1, column = 1;
    for (const char *byte = lexer->start; byte < at.start; byte++) {
        line += *byte == '\n';
        column = *byte == '\n' ? 1 : column + 1;
    }
    Diagnostic *diagnostic = lexer->diagnostic;
    const char *message = arena_format(lexer->arena, "line %zu:%zu: %s", line, column, diagnostic->message);
    snprintf(diagnostic->message, sizeof diagnostic->message, "%s", message);
    return STATUS_FAILED;
}

Status lexer_fail(Lexer *lexer, Token at, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *message = arena_vformat(lexer->arena, format, arguments);
    va_end(arguments);
    diagnose(lexer->diagnostic, "invalid-ir", "%s", message);
    return lexer_place_failure(lexer, at);
}

Status lexer_fail_expecting(Lexer *lexer, const char *what) {
    Token shown = lexer->token;
    Text found = {.arena = lexer->arena};
    shown.length = shown.length < MAX_SHOWN_TOKEN ? shown.length : MAX_SHOWN_TOKEN;
    if (shown.kind == TOKEN_END || shown.kind == TOKEN_NEWLINE)
        text_put(&found, shown.kind == TOKEN_END ? "the end of the text" : "the end of the line");
    else if (lexer_sees(lexer, "\""))
        text_put(&found, "a string that is never closed");
    else
        text_quote(&found, token_text(lexer, shown));
    return lexer_fail(lexer, shown, "expected %s, but found %s", what, text_string(&found));
}
