/* What the two halves of the parser share: parse.c has expressions and modules, and parse_terms.c the rest. */
#ifndef TENON_IMPORT_RELAY_PARSER_H
#define TENON_IMPORT_RELAY_PARSER_H

#include "import/relay/lexer.h"
#include "import/relay/metadata.h"

/* What a name meant before a scope gave it another meaning. */
typedef struct Shadowed {
    const char *name;
    const Syntax *meaning;
} Shadowed;

/* After a failure, its functions return nodes that mean nothing, but never NULL. */
typedef struct RelayParser {
    RelayLexer lexer;
    Arena *arena;
    RelayProgram *program;
    const json_t *metadata;
    Map names; /* of variables and bindings; a type variable's has a space before it */
    LIST(Shadowed) shadowed;
    Map shared; /* the nodes of constants and symbols */
    int depth;
} RelayParser;

typedef const Syntax *(*ParseOne)(RelayParser *parser);

Syntax *syntax_create(RelayParser *parser, SyntaxKind kind, const char *text, SyntaxList parts);
/* The parts end with NULL. */
SyntaxList syntax_list(RelayParser *parser, const Syntax *const *parts);
#define SYNTAX(parser, kind, text, ...) \
    syntax_create(parser, kind, text, syntax_list(parser, (const Syntax *[]){__VA_ARGS__, NULL}))

/* Calls `parse`, unless the text is nested too deeply. */
const Syntax *parse_nested(RelayParser *parser, ParseOne parse);
/* Entries with commas between them, and perhaps after the last, up to `close`. */
SyntaxList parse_entries(RelayParser *parser, ParseOne parse, const char *close);

void scope_define(RelayParser *parser, const char *name, const Syntax *meaning);
/* Forgets the names that were defined since there were `count` of them. */
void scope_leave(RelayParser *parser, int count);

bool is_at_literal(const RelayLexer *lexer);
const Syntax *parse_literal(RelayParser *parser, bool is_negative);
const Syntax *parse_meta(RelayParser *parser);
const Syntax *parse_attribute(RelayParser *parser);
const Syntax *parse_relay_type(RelayParser *parser);
/* Any bracketed type variables, which it defines. */
const Syntax *parse_type_variables(RelayParser *parser);

#endif
