/* Evaluates a Relay program to a graph. Tuples and functions exist only meanwhile: calls are inlined, and a function
 * that ends by calling itself becomes a loop. That also infers types, since every tensor that is built has one.
 *
 * Failure is sticky, as in the builder. After it, these functions return a term that means nothing, but never NULL. */
#ifndef TENON_IMPORT_RELAY_EVALUATOR_H
#define TENON_IMPORT_RELAY_EVALUATOR_H

#include "import/relay/syntax.h"
#include "ops/ops.h"

/* An untyped term is an input with no annotation, until a layer that takes it as a weight gives it a type. */
typedef enum { TERM_TENSOR, TERM_TUPLE, TERM_FUNCTION, TERM_UNTYPED } TermKind;

typedef struct Term Term;
typedef LIST(Term *) Terms;

typedef struct Environment {
    Map terms; /* by variable or binding */
    const struct Environment *outer;
} Environment;

struct Term {
    TermKind kind;
    const char *name; /* for messages; may be NULL */
    Value *tensor;
    Terms fields;
    int size, depth;        /* of a tuple: how many terms it holds in all, and how deeply */
    const Syntax *function; /* or an operator */
    const Environment *closure;
};

typedef struct Evaluator {
    Builder builder;
    Arena *arena;
    const RelayProgram *program;
    const ImportOptions *options;
    ImportNeeds *needs;
    Region *inputs;    /* where an untyped term's tensor is made */
    Map *types;        /* the last term of each variable and binding; NULL unless only types are wanted */
    Map sizes;         /* the Sym of each symbol's node */
    Map operators;     /* RelayForms by name */
    SyntaxList active; /* the functions that are being called */
    int depth, line;
    int64_t steps;
    bool is_reshaped;      /* the user has given shapes, which take the place of the sizes that are declared */
    bool has_failed_layer; /* and that is the outline's last */
    const char *name;      /* of the binding that is being evaluated, or NULL */
} Evaluator;

Environment *environment_create(Evaluator *evaluator, const Environment *outer);
void environment_bind(Evaluator *evaluator, Environment *environment, const Syntax *name, Term *term);

Term *relay_evaluate(Evaluator *evaluator, const Syntax *node, Environment *environment);
/* Evaluates a block's statements, except any binding of its result, and returns the expression of that result. */
const Syntax *relay_evaluate_statements(Evaluator *evaluator, const Syntax *block, Environment *environment);
/* The expression that a block's result is, or is bound to. */
const Syntax *relay_result_of(const Syntax *block);
/* A new environment in which a function's parameters are these arguments. */
Environment *relay_enter(Evaluator *evaluator, const Term *function, const Terms *arguments);
Term *relay_call_function(Evaluator *evaluator, const Term *callee, const Terms *arguments);
/* A condition as one bool. */
Value *relay_condition(Evaluator *evaluator, const Term *term);
/* In control.c. The second returns NULL unless the function is a loop. */
Term *relay_evaluate_if(Evaluator *evaluator, const Syntax *choice, Environment *environment);
Term *relay_evaluate_loop(Evaluator *evaluator, const Term *function, const Terms *arguments);
/* In layer.c. `call` has the attributes. */
Term *relay_call_operator(Evaluator *evaluator, const char *name, const Syntax *call, const Terms *arguments);

/* In terms.c. */
Term *term_of_tensor(Evaluator *evaluator, Value *tensor);
Term *term_of_tuple(Evaluator *evaluator, Terms fields);
/* Fails, and returns NULL, unless it is a tensor. */
Value *term_tensor(Evaluator *evaluator, const Term *term);
/* Appends all its tensors. */
void term_flatten(Evaluator *evaluator, const Term *term, ValueList *tensors);
/* A term like this one that holds other tensors, which it takes from the front of the list. */
Term *term_refill(Evaluator *evaluator, const Term *like, Value *const **tensors);
/* Whether the type is of tensors, or tuples of them. */
bool type_is_concrete(const Syntax *type);
/* A term of that type, whose tensors are new inputs. */
Term *term_of_type(Evaluator *evaluator, const Syntax *type);
/* Fails unless the term has that type, as far as that is stated. */
void term_check_type(Evaluator *evaluator, const Term *term, const Syntax *type, const char *what);
/* The size that a number or a symbol stands for. */
Sym relay_size(Evaluator *evaluator, const Syntax *size);

#endif
