/* Splits IR text into tokens, and reports errors at them. */
#ifndef TENON_IR_TEXT_LEXER_H
#define TENON_IR_TEXT_LEXER_H

#include "base/file.h"
#include "base/text.h"

typedef enum {
    TOKEN_END,     /* of the text */
    TOKEN_NEWLINE, /* one or more, with any comments between; inside brackets they are spaces */
    TOKEN_WORD,    /* a letter or '_', then letters, digits, '_' and '.' */
    TOKEN_NUMBER,  /* starts with a digit */
    TOKEN_VALUE,   /* '%' and a word or number */
    TOKEN_STRING,  /* with its quotes and escapes */
    TOKEN_MARK,    /* any other byte */
} TokenKind;

typedef struct Token {
    TokenKind kind;
    const char *start;
    size_t length;
} Token;

typedef struct Lexer {
    Arena *arena;
    Diagnostic *diagnostic;
    const char *start, *end;
    Token token; /* the next one */
    int brackets;
} Lexer;

Lexer lexer_create(Arena *arena, Diagnostic *diagnostic, Span contents);
/* Returns the next token, and moves past it. */
Token lexer_take(Lexer *lexer);
/* Whether the next token is spelled `text`. The second and third also take it. */
bool lexer_sees(const Lexer *lexer, const char *text);
bool lexer_accept(Lexer *lexer, const char *text);
MUST_CHECK Status lexer_expect(Lexer *lexer, const char *text);
MUST_CHECK Status lexer_end_line(Lexer *lexer);
/* Steps through a list that is separated by commas and ends in `close`, when `count` items have been read. */
MUST_CHECK Status lexer_next_item(Lexer *lexer, const char *close, int64_t count, bool *more);

/* A word, or a string without its quotes and escapes. */
MUST_CHECK Status lexer_name(Lexer *lexer, const char **name);
/* A word or number, with the minus sign before it if there is one. */
const char *lexer_signed_text(Lexer *lexer);
MUST_CHECK Status lexer_integer(Lexer *lexer, int64_t *value);

const char *token_text(const Lexer *lexer, Token token);
/* Whether all of `text` would be read as one word. */
bool text_is_word(const char *text);

/* These put the line and column before the message, and return STATUS_FAILED. The last adds them to an existing
 * diagnostic. */
Status lexer_fail(Lexer *lexer, Token at, const char *format, ...) PRINTF_LIKE(3, 4);
Status lexer_fail_expecting(Lexer *lexer, const char *what);
Status lexer_place_failure(Lexer *lexer, Token at);

#endif
