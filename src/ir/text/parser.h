/* What the parts of the parser share: parse.c reads statements, parse_terms.c the terms within them, and parse_call.c
 * a graph that is called. */
#ifndef TENON_IR_TEXT_PARSER_H
#define TENON_IR_TEXT_PARSER_H

#include "ir/builder.h"
#include "ir/text/lexer.h"

/* Regions and expressions nest no deeper, since they are read recursively. */
enum { MAX_NESTING = 256 };

typedef struct Parser {
    Lexer lexer;
    Context *context;
    Map values, symbols; /* by label */
    int depth;
    int64_t version; /* of the text */
    bool is_call;    /* the sizes are the caller's, and may have been simplified beyond those that are written */
} Parser;

typedef struct Type {
    Kind kind;
    DType dtype;
    Shape shape;
} Type;

/* A symbol that has not been declared is a size, of any value. */
MUST_CHECK Status parse_type(Parser *parser, Type *type);
/* An expression in symbols that are known. */
MUST_CHECK Status parse_size(Parser *parser, Sym *size);
/* A bracketed list of at most MAX_RANK integers. */
MUST_CHECK Status parse_ints(Parser *parser, Ints *ints);
/* The elements of a tensor. */
MUST_CHECK Status parse_data(Lexer *lexer, const Type *type, const void **field);
/* Reads all of an op's attributes into a new struct. `type`, which may be NULL, is that written for the result. */
MUST_CHECK Status parse_attributes(Parser *parser, const OpDef *op, const Type *type, const void **attributes);

MUST_CHECK Status parse_header(Lexer *lexer, int64_t *version);
MUST_CHECK Status parse_label(Lexer *lexer, Token *label);
/* The quoted name that may follow a label. */
MUST_CHECK Status parse_true_name(Lexer *lexer, const char **name);
MUST_CHECK Status define_value(Parser *parser, Token label, const Value *value);
MUST_CHECK Status parse_use(Parser *parser, const Region *region, Value **value);
MUST_CHECK Status parse_node(Parser *parser, Builder *builder);
/* What follows the word "symbol". */
MUST_CHECK Status parse_symbol(Parser *parser, Token *declared);

#endif
