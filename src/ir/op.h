/* The descriptor that defines an op. The ops themselves are in src/ops. */
#ifndef TENON_IR_OP_H
#define TENON_IR_OP_H

#include "ir/graph.h"

typedef struct Builder Builder;
typedef struct Meaning Meaning;
typedef const struct ExprNode *Expr;

/* How an op fuses. */
typedef enum {
    OP_SOURCE,      /* has no operands; each element is a function of its index */
    OP_ELEMENTWISE, /* reads each operand at its own index, or at 0 along an axis of size 1 */
    OP_MOVEMENT,    /* copies elements, or fills */
    OP_REDUCTION,   /* combines many elements of its operand into each of its own */
    OP_CONTRACTION, /* a matmul or a convolution */
    OP_ORDERED,     /* computes its elements in order, in a kernel of its own; it has no meaning as an expression */
    OP_HOST,        /* the host program runs it; it has no meaning as an expression */
} OpKind;

/* The C type of a field in an op's attribute struct. */
typedef enum {
    ATTRIBUTE_INT,   /* int64_t */
    ATTRIBUTE_BOOL,  /* bool */
    ATTRIBUTE_ENUM,  /* an enum, with `choices` */
    ATTRIBUTE_DTYPE, /* DType */
    ATTRIBUTE_INTS,  /* Ints */
    ATTRIBUTE_SYM,   /* Sym */
    ATTRIBUTE_SHAPE, /* Shape */
    ATTRIBUTE_TEXT,  /* const char *, never NULL */
    ATTRIBUTE_SYMS,  /* const Sym *, one for each element of the result */
    ATTRIBUTE_DATA,  /* const void *, the elements of the result */
} AttributeKind;

typedef struct AttributeDef {
    const char *name;
    AttributeKind kind;
    size_t offset;
    const char *const *choices; /* ends with NULL */
    bool is_flag;               /* a bool that is written only when it is true */
} AttributeDef;

enum { VARIADIC = -1 };

struct OpDef {
    const char *name;
    OpKind kind;
    int operand_count; /* or VARIADIC */
    int region_count;
    bool has_effect;       /* never removed, merged or folded */
    bool on_containers;    /* its operands or results may be sequences and optionals */
    int detail;            /* tells apart ops that share their functions */
    int routine;           /* the number of the runtime's routine that it calls, or 0 */
    const char *bad_value; /* why its routine may fail, unless that is an index out of range */
    size_t attributes_size;
    const AttributeDef *attributes; /* ends with a NULL name; NULL if there are none */
    /* The type rule: checks operands and attributes, which may be anything, and adds the results. */
    Status (*infer)(Builder *builder, Node *node);
    /* The op's meaning: an expression for the result's element at `index`, which reads operands with meaning_read. */
    Expr (*meaning)(Meaning *meaning, const Node *node, const Index *index);
    /* Folds an OP_ORDERED on constants. Returns the result's elements, or NULL to compute them at run time. */
    const void *(*evaluate)(Pool *pool, const Node *node);
};

/* The attributes of `guard`: the run stops with this message unless `condition` holds. */
typedef struct GuardAttributes {
    Sym condition;
    const char *code, *message;
} GuardAttributes;

struct OpTable {
    const OpDef *const *ops;
    int count;
    const OpDef *guard;
    /* Called on a typed node with one result, before it joins a region. Returns a simpler value that it has built, or
     * NULL to keep the node, whose result it may have marked as a lazy constant. */
    Value *(*fold)(Builder *builder, Node *node);
};

#endif
