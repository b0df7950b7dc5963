/* Group norms are exported as a reshape of [batch, channels, spatial...] to [batch, groups, rest], work along the last
 * axis, and a reshape back. No transpose can sink below those reshapes, which both split and merge. So the work is
 * redone on [batch, groups, channels / groups, spatial...], which only splits. */
#include "passes/simplify/simplify.h"

enum { GROUPED_RANK = 3, MAX_REGROUPED_VALUES = 48 };

typedef struct Regrouping {
    Builder *builder;
    const Shape *whole;
    Shape split;
    Sym rest;
    const Value *from[MAX_REGROUPED_VALUES];
    Value *to[MAX_REGROUPED_VALUES];
    int count;
} Regrouping;

static Value *regroup(Regrouping *regrouping, Value *value);

/* The shape that stands for a grouped one, whose last size is either `rest` or 1. */
static Shape split_shape(const Regrouping *regrouping, const Shape *grouped) {
    Shape shape = regrouping->split;
    for (int axis = 0; axis < shape.rank; axis++)
        if (axis < GROUPED_RANK - 1 || grouped->dims[GROUPED_RANK - 1] != regrouping->rest)
            shape.dims[axis] = grouped->dims[axis < GROUPED_RANK ? axis : GROUPED_RANK - 1];
    return shape;
}

static Value *regroup_reduce(Regrouping *regrouping, const Node *node) {
    const ReduceAttributes *reduce = node->attributes;
    if (reduce->axes.count != 1 || reduce->axes.at[0] != GROUPED_RANK - 1)
        return NULL;
    Ints axes = {0};
    for (int axis = GROUPED_RANK - 1; axis < regrouping->split.rank; axis++)
        axes.at[axes.count++] = axis;
    Value *operand = regroup(regrouping, node->operands[0]);
    return operand ? build_reduce(regrouping->builder, operand, reduce->kind, &axes) : NULL;
}

static Value *regroup_elementwise(Regrouping *regrouping, const Node *node) {
    Value **operands = ARENA_ARRAY(regrouping->builder->context->arena, Value *, node->operand_count);
    for (int i = 0; i < node->operand_count; i++) {
        operands[i] = regroup(regrouping, node->operands[i]);
        if (!operands[i])
            return NULL;
    }
    return build_like(regrouping->builder, node, operands);
}

static Value *regroup_afresh(Regrouping *regrouping, Value *value) {
    Builder *builder = regrouping->builder;
    const Node *node = value->node;
    Sym last = value->shape.dims[GROUPED_RANK - 1];
    if (last != regrouping->rest && !sym_is(last, 1))
        return NULL;
    builder->location = node ? node->location : builder->location;
    if (node && !value->constant_depth && (node->op == &op_reduce || node->op->kind == OP_ELEMENTWISE))
        return (node->op == &op_reduce ? regroup_reduce : regroup_elementwise)(regrouping, node);
    bool opens = node && node->op == &op_reshape && shape_equal(&node->operands[0]->shape, regrouping->whole);
    Shape shape = split_shape(regrouping, &value->shape);
    return opens || sym_is(last, 1) ? build_reshape(builder, value, &shape) : NULL;
}

/* `value` in the split shape, or NULL unless it comes from the opening reshape by a few of the ops that a norm has. */
static Value *regroup(Regrouping *regrouping, Value *value) {
    for (int i = 0; i < regrouping->count; i++)
        if (regrouping->from[i] == value)
            return regrouping->to[i];
    if (regrouping->count == MAX_REGROUPED_VALUES)
        return NULL;
    int slot = regrouping->count++;
    const Location *outer = regrouping->builder->location;
    regrouping->from[slot] = value;
    regrouping->to[slot] = regroup_afresh(regrouping, value);
    regrouping->builder->location = outer;
    return regrouping->to[slot];
}

static Value *keep_axes_apart_in_groups(Builder *builder, const Node *node) {
    const Shape *grouped = &node->operands[0]->shape, *whole = &node->results[0]->shape;
    if (grouped->rank != GROUPED_RANK || whole->rank < GROUPED_RANK || whole->rank == MAX_RANK ||
        grouped->dims[0] != whole->dims[0] || !sym_is_const(grouped->dims[1]) || !sym_is_const(whole->dims[1]))
        return NULL;
    int64_t groups = grouped->dims[1]->value, channels = whole->dims[1]->value;
    if (groups < 1 || groups >= channels || channels % groups != 0)
        return NULL;
    Regrouping regrouping = {.builder = builder, .whole = whole, .split = *grouped, .rest = grouped->dims[2]};
    regrouping.split.rank = whole->rank + 1;
    regrouping.split.dims[2] = sym_const(builder->pool, channels / groups);
    for (int axis = 2; axis < whole->rank; axis++)
        regrouping.split.dims[axis + 1] = whole->dims[axis];
    Value *split = regroup(&regrouping, node->operands[0]);
    return split ? build_reshape(builder, split, whole) : NULL;
}

const Rule group_rules[] = {{&op_reshape, keep_axes_apart_in_groups}, {0}};
