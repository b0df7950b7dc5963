/* What the files that define ops share. */
#ifndef TENON_OPS_DEFINE_H
#define TENON_OPS_DEFINE_H

#include "ops/meaning.h"
#include "ops/ops.h"

/* The fields of an OpDef that describe its attribute struct, from a list of AttributeDefs. */
#define ATTRIBUTES(Type, ...)                                               \
    .attributes_size = sizeof(Type), .attributes = (const AttributeDef[]) { \
        __VA_ARGS__, {                                                      \
            .name = NULL                                                    \
        }                                                                   \
    }
#define ATTRIBUTE(Type, field, KIND) \
    { #field, ATTRIBUTE_##KIND, offsetof(Type, field), NULL, false }
#define WINDOW_ATTRIBUTE(Type, field, KIND) \
    { #field, ATTRIBUTE_##KIND, offsetof(Type, window.field), NULL, false }
#define WINDOW_ATTRIBUTES(Type)                                                         \
    WINDOW_ATTRIBUTE(Type, kernel, INTS), WINDOW_ATTRIBUTE(Type, strides, INTS),        \
        WINDOW_ATTRIBUTE(Type, dilations, INTS), WINDOW_ATTRIBUTE(Type, before, SHAPE), \
        WINDOW_ATTRIBUTE(Type, after, SHAPE)

/* Type rules. */

#define BAD_ATTRIBUTE "invalid-attribute"
#define BAD_SHAPE "shape-mismatch"
#define BAD_TYPE "type-mismatch"

const char *shape_of(const Builder *builder, const Value *value); /* as text */
MUST_CHECK Status check_dtype(Builder *builder, DType dtype);
MUST_CHECK Status check_shape(Builder *builder, const Shape *shape);
MUST_CHECK Status check_axis(Builder *builder, const Value *value, int64_t axis);
MUST_CHECK Status check_same_dtype(Builder *builder, const Value *a, const Value *b);
MUST_CHECK Status check_same_rank(Builder *builder, const Value *a, const Value *b);
/* The shape of the first `rank` axes, along which each operand has one size or the constant 1. */
MUST_CHECK Status check_broadcast(Builder *builder, const Node *node, int rank, Shape *shape);
/* The shape of gather(input, indices). */
MUST_CHECK Status check_gathered_shape(Builder *builder, const Value *input, const Value *indices, int64_t axis,
                                       Shape *shape);
/* Ends a type rule. */
Status add_result(Builder *builder, Node *node, DType dtype, const Shape *shape);
Status add_container(Builder *builder, Node *node, Kind kind, DType dtype, Shape pattern);
/* The shape that sliding `window` over `input` gives; the channels are the input's. */
MUST_CHECK Status check_window(Builder *builder, const Value *input, const Window *window, Shape *shape);

/* Meanings. */

/* The result of arithmetic in `dtype`. A float16 or bfloat16 result stays in float32 until it is stored or cast. */
Expr round_unless_half(Expr value, DType dtype);

/* The place of a window in its input. */
typedef struct WindowTaps {
    Sym taps[MAX_RANK]; /* the reduction variable of each spatial axis */
    Index input;        /* its last coordinate is the result's */
} WindowTaps;
WindowTaps window_taps(const Window *window, const Index *index);
/* Combines `term` over the taps that fall inside `input`. */
Expr window_reduce(const Window *window, const WindowTaps *taps, const Value *input, ExprOp combine, Expr term);

/* Folding. */

Value *fold_node(Builder *builder, Node *node);

#endif
