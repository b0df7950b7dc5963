/* The tokens of Relay's text. */
#ifndef TENON_IMPORT_RELAY_LEXER_H
#define TENON_IMPORT_RELAY_LEXER_H

#include "import/relay/syntax.h"

typedef enum {
    RELAY_END,
    RELAY_WORD,
    RELAY_LOCAL,
    RELAY_GLOBAL,
    RELAY_NUMBER,
    RELAY_STRING,
    RELAY_SIGN
} RelayTokenKind;

typedef struct RelayToken {
    RelayTokenKind kind;
    const char *text; /* without any % or @, and without quotes */
    int line;
    bool is_quoted;
} RelayToken;

/* Failure is sticky: after it, every token is RELAY_END. */
typedef struct RelayLexer {
    Context *context;
    const RelayProgram *program;
    const char *at, *end;
    int line, previous_line; /* where `at` is, and where the last token that was taken lay */
    RelayToken token;
    bool failed;
} RelayLexer;

void relay_lexer_start(RelayLexer *lexer, Context *context, const RelayProgram *program, Span text);
RelayToken relay_take(RelayLexer *lexer);
/* These are for words and signs. */
bool relay_is_at(const RelayLexer *lexer, const char *text);
bool relay_accept(RelayLexer *lexer, const char *text);
void relay_expect(RelayLexer *lexer, const char *text);
/* Whether a lone `=` follows the current token. */
bool relay_is_assigned(const RelayLexer *lexer);

/* Both fail at the current token. */
void relay_fail(RelayLexer *lexer, const char *format, ...) PRINTF_LIKE(2, 3);
void relay_fail_expecting(RelayLexer *lexer, const char *what);

#endif
