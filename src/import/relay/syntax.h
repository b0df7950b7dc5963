/* Relay's text as a tree. Expressions, types and attributes are all one kind of node, and names are resolved. */
#ifndef TENON_IMPORT_RELAY_SYNTAX_H
#define TENON_IMPORT_RELAY_SYNTAX_H

#include "import/import.h"

/* Each kind, and what its `text` and `parts` are. python/tenon/tvm/_text/parser.py knows them by these names. */
#define SYNTAX_KINDS(X)                                                                      \
    X(MODULE)     /* definitions */                                                          \
    X(DEFINITION) /* its name; a function */                                                 \
    X(BLOCK)      /* bindings and lets, then the result */                                   \
    X(BINDING)    /* its name, as in `%3 = ...`; an expression. Its uses point to it too. */ \
    X(LET)        /* a variable and an expression */                                         \
    X(VARIABLE)   /* its name; any type */                                                   \
    X(GLOBAL)     /* its name */                                                             \
    X(OPERATOR)   /* its name */                                                             \
    X(NUMBER)     /* its digits */                                                           \
    X(CONSTANT)   /* its index among the metadata's constants */                             \
    X(TUPLE)      /* fields */                                                               \
    X(ITEM)       /* its index; a tuple */                                                   \
    X(IF)         /* a condition and two blocks */                                           \
    X(CALL)       /* the callee, the arguments and the attributes, as three lists */         \
    X(FUNCTION)   /* lists of parameters, attributes and type variables; a type; a block */  \
    X(LIST)       /* entries */                                                              \
    X(ATTRIBUTE)  /* its name; its value, unless it is a parameter with no default */        \
    X(STRING)                                                                                \
    X(NONE)          /* also an absent type, and a size of `?` */                            \
    X(SYMBOL)        /* a symbolic size's name */                                            \
    X(TENSOR_TYPE)   /* its element type; sizes */                                           \
    X(TUPLE_TYPE)    /* fields */                                                            \
    X(FUNCTION_TYPE) /* lists of parameters and type variables; the result */                \
    X(TYPE_VARIABLE) /* its name */

#define X(NAME) SYNTAX_##NAME,
typedef enum { SYNTAX_KINDS(X) } SyntaxKind;
#undef X

enum { CALL_CALLEE, CALL_ARGUMENTS, CALL_ATTRIBUTES };
enum { FUNCTION_PARAMETERS, FUNCTION_ATTRIBUTES, FUNCTION_TYPE_VARIABLES, FUNCTION_RESULT, FUNCTION_BODY };
enum { RELAY_MAX_NODES = 4000000 };
enum { RELAY_MAX_DEPTH = 200 }; /* of brackets in the text, and of calls and branches as they are evaluated */

typedef struct Syntax Syntax;
typedef LIST(const Syntax *) SyntaxList;

struct Syntax {
    SyntaxKind kind;
    int number; /* among all nodes; its parts have lower ones */
    int line;
    const char *text;
    SyntaxList parts;
    DType dtype;                 /* of a number; int64 marks a symbol that cannot be negative */
    Scalar value;                /* of a number, as int64 or as a double; of an item or a constant, the index */
    const GivenConstant *tensor; /* of a constant, unless the text has no metadata */
};

typedef struct RelayProgram {
    const char *name;
    Span text;
    const Syntax *root; /* a module or a block */
    SyntaxList nodes, free_variables;
    Map definitions; /* functions by name */
} RelayProgram;

/* A quick look at how the text opens. */
bool is_relay_text(Span file);
MUST_CHECK Status relay_parse(Context *context, Span text, const char *name, RelayProgram *program);
/* Parses an operator's parameters, as operators.h describes them, to a list of attributes. */
const Syntax *relay_parse_parameters(Context *context, const char *text);
/* A line of the program, shortened for a message. */
const char *relay_line_text(Arena *arena, const RelayProgram *program, int line);

#endif
