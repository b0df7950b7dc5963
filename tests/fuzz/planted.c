/* Faults for the random models to find. A test library is linked so that these run in place of five passes, and
 * $TENON_PLANTED names the pass that goes wrong. Each fault keeps every type, so only the numbers can show it. */
#include "passes/pipeline.h"
#include "passes/rewrite.h"

#include <stdlib.h>
#include <string.h>

/* Takes two slices of one value to be equal without looking at where they start. */
static Value *ignore_starts(Builder *builder, const Node *node) {
    (void)builder;
    for (const Node *other = node->previous; other; other = other->previous)
        if (other->op == &op_slice && other->operands[0] == node->operands[0] &&
            shape_equal(&other->results[0]->shape, &node->results[0]->shape))
            return other->results[0];
    return NULL;
}

/* Drops a cast there and back, even if the type between is too narrow. */
static Value *ignore_lossy_cast(Builder *builder, const Node *node) {
    (void)builder;
    const Node *inner = value_producer(node->operands[0], &op_cast);
    return inner ? inner->operands[0] : NULL;
}

/* Puts all the padding of a transposed value's last axis after it. */
static Value *pad_wrong_side(Builder *builder, const Node *node) {
    PadAttributes pad = *(const PadAttributes *)node->attributes;
    int last = pad.before.rank - 1;
    if (!value_producer(node->operands[0], &op_transpose) || sym_is(pad.before.dims[last], 0))
        return NULL;
    pad.after.dims[last] = sym_add(pad.before.dims[last], pad.after.dims[last]);
    pad.before.dims[last] = sym_const(builder->pool, 0);
    return build_pad(builder, node->operands[0], node->operands[1], &pad);
}

/* Assumes that a matmul's int8 operand has no zero point. */
static Value *ignore_zero_point(Builder *builder, const Node *node) {
    const Node *left = value_producer(node->operands[0], &op_dequantize);
    if (!left || left->operands[0]->dtype != DTYPE_I8 || !left->operands[2]->data ||
        !*(const int8_t *)left->operands[2]->data)
        return NULL;
    Value *zero = build_number(builder, left->operands[2], 0);
    Value *centred = build_ternary(builder, &op_dequantize, left->operands[0], left->operands[1], zero);
    return build_matmul(builder, centred, node->operands[1], false);
}

/* Moves a constant to the right of a difference, as it may for a sum. */
static Value *commute_difference(Builder *builder, const Node *node) {
    if (!node->operands[0]->constant_depth || node->operands[1]->constant_depth)
        return NULL;
    return build_binary(builder, &op_sub, node->operands[1], node->operands[0]);
}

static Status plant(Context *context, Graph *graph, const char *pass, Rule fault) {
    const char *chosen = getenv("TENON_PLANTED");
    if (!chosen || strcmp(chosen, pass) != 0)
        return STATUS_OK;
    return rewrite_graph(context, graph, (const Rule *[]){(Rule[]){fault, {0}}, NULL}, NULL);
}

/* The quoted names are the linker's, for a pass and its stand-in. */
#define PLANT(pass, op, fault)                                                          \
    Status real_##pass(Context *context, Graph *graph) __asm__("__real_pass_" #pass);   \
    Status faulty_##pass(Context *context, Graph *graph) __asm__("__wrap_pass_" #pass); \
    Status faulty_##pass(Context *context, Graph *graph) {                              \
        TRY(plant(context, graph, #pass, (Rule){&(op), fault}));                        \
        return real_##pass(context, graph);                                             \
    }

PLANT(cse, op_slice, ignore_starts)
PLANT(simplify, op_cast, ignore_lossy_cast)
PLANT(layout, op_pad, pad_wrong_side)
PLANT(integers, op_matmul, ignore_zero_point)
PLANT(reassociate, op_sub, commute_difference)
