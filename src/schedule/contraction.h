/* Matmul and convolution in one form, for every target: for each batch, row and column, a sum of products. */
#ifndef TENON_SCHEDULE_CONTRACTION_H
#define TENON_SCHEDULE_CONTRACTION_H

#include "schedule/kernel.h"

/* The left operand has the rows, and the right one the columns. */
typedef enum { LEFT, RIGHT, SIDES } Side;

typedef struct Contraction {
    const Node *node;
    const char *name;
    Sym batches, rows, columns, terms;
    Sym batch, row, column, term; /* variables over those */
    Index result;                 /* of the node, in terms of the variables, with its flat offset */
    /* The terms are `channels` for each tap of the window. A matmul has one tap. */
    int64_t taps;
    Sym channels;
    const Value *right;
    Sym right_batches, right_batch; /* how many matrices it holds, and the one that `batch` uses */
    /* If set, a pool whose windows tile the result. A window's `members` are consecutive rows. */
    const Node *pooling;
    int members;
    /* If set, `right_batch` is a variable, and this is its value for `row`, as in a mixture of experts. */
    Expr expert;
    /* For a schedule that keeps them here, the factors of `term` in the form that it multiplies. */
    Expr elements[SIDES];
} Contraction;

typedef struct Term {
    Sym tap, channel;
} Term;

/* Unless it `keeps_batches`, the batch axes along which the right operand is broadcast join the rows. */
Contraction contraction_of_matmul(Pool *pool, const Node *node, bool keeps_batches);
/* Whether the matmul multiplies each row by a constant matrix that an index picks. */
bool matmul_has_experts(const Kernel *kernel, const Node *node);
Contraction contraction_of_experts(Kernel *kernel, const Node *node);
/* The rows are the output pixels, and the batches the groups. `by_lines` gives each line of pixels its own batches. */
Contraction contraction_of_conv(Pool *pool, const Node *node, bool by_lines);
/* For a convolution of one group, with the pixels in the order of the pool's windows. */
Contraction contraction_of_pooled_conv(Pool *pool, const Node *node, const Node *pooling);
/* Replaces each variable over a size of 1 by the constant 0. */
Contraction contraction_squeeze(Contraction contraction);

Sym contraction_flops(const Contraction *contraction);
bool contraction_is_dynamic(const Contraction *contraction);
Term contraction_split_term(const Contraction *contraction, Sym term);

/* One factor of the term that the variables stand for: its place in its operand, and its value. */
Index contraction_index(const Contraction *contraction, Side side);
Expr contraction_read(Kernel *kernel, const Contraction *contraction, Side side);
/* Whether the left factor is inside its operand. In a convolution's padding it is not, and is 0. */
Sym contraction_is_inside(const Contraction *contraction);
/* The place in `right` of any element of a right matrix, and its value, which is 0 past the last column. */
Index contraction_right_index(const Contraction *contraction, Sym right_batch, Term term, Sym column);
Expr contraction_read_right(Kernel *kernel, const Contraction *contraction, Sym right_batch, Term term, Sym column);

/* The axis of the result that belongs to a side: its size, and the variable over it. */
static inline Sym contraction_size(const Contraction *contraction, Side side) {
    return side == LEFT ? contraction->rows : contraction->columns;
}

static inline Sym contraction_variable(const Contraction *contraction, Side side) {
    return side == LEFT ? contraction->row : contraction->column;
}

static inline bool contraction_has_weights(const Contraction *contraction) {
    return contraction->right->constant_depth > 0;
}

/* A dynamic size may still have 0 as its only value, and a tile needs at least one row. */
static inline bool may_have_elements(const Value *value) {
    for (int axis = 0; axis < value->shape.rank; axis++)
        if (value->shape.dims[axis]->high <= 0)
            return false;
    return true;
}

#endif
