/* What the two halves of the parser share: parse.c reads statements, and parse_terms.c the terms within them. */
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

#endif
