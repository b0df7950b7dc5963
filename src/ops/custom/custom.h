/* Operators that the user supplies: a declaration, which is the type rule, and a C function.
 *
 *     com.example.Repeat(T[..., n], float32[n]; int times = 2) -> T[..., times*n]
 *
 * The op `custom` holds only the declaration. The source comes from the options, so no model file can carry code. */
#ifndef TENON_OPS_CUSTOM_CUSTOM_H
#define TENON_OPS_CUSTOM_CUSTOM_H

#include "ops/ops.h"

typedef struct GivenOperator {
    const char *declaration, *source;
} GivenOperator;
typedef LIST(GivenOperator) GivenOperators;

typedef struct TypePattern {
    DType dtype;          /* or DTYPE_NONE */
    const char *variable; /* if there is no dtype: a type variable, which is the same type wherever it occurs */
    bool has_leading;     /* "...": any axes before `dims`, which are the same wherever it occurs */
    Shape dims;           /* in the declaration's own symbols */
} TypePattern;

typedef enum { CUSTOM_INT, CUSTOM_FLOAT, CUSTOM_INTS, CUSTOM_FLOATS, CUSTOM_STRING, CUSTOM_TENSOR } CustomKind;

typedef struct CustomAttribute {
    const char *name;
    CustomKind kind;
    Sym symbol;            /* of an int, which sizes may use */
    const void *otherwise; /* the default of an int (int64_t) or a float (float), or NULL */
} CustomAttribute;

typedef struct Declaration {
    const char *text, *source;
    const char *name;     /* with its domain */
    const char *function; /* the part after the last dot, which is a C identifier */
    LIST(TypePattern) inputs, outputs;
    LIST(CustomAttribute) attributes;
} Declaration;

MUST_CHECK Status declaration_parse(Context *context, const char *text, Declaration *declaration);

/* The operands are the declaration's inputs, and then its attributes as constants. */
typedef struct CustomAttributes {
    const char *declaration;
    int64_t inputs; /* how many of the operands are inputs */
} CustomAttributes;

extern const OpDef op_custom;

/* The results of a call, or none after a failure. A source that is IR text is built in its place, without the
 * attributes, and so is fused and scheduled as any layer is. */
ValueList build_custom(Builder *builder, const Declaration *declared, const ValueList *operands);

#endif
