/* Recognises a tensor that is computed from 8-bit quantized values. */
#include "passes/quantized/match.h"

#include "base/integer.h"
#include "passes/permutation.h"

static Value *zero_like(Builder *builder, const Value *integers) {
    return integers ? build_number(builder, integers, 0) : NULL;
}

/* `value`, an int32 tensor, as `dtype`, if it is known to fit. The cast of a small constant has been folded already. */
static Value *as_bytes(Builder *builder, Value *value, DType dtype) {
    if (value_producer(value, &op_cast))
        return value->node->operands[0]->dtype == dtype ? value->node->operands[0] : NULL;
    if (!value->data)
        return NULL;
    for (int64_t i = 0; i < shape_static_count(&value->shape); i++) {
        int64_t element = scalar_load(DTYPE_I32, value->data, i).i;
        if (element < dtype_lowest(dtype).i || element > dtype_highest(dtype).i)
            return NULL;
    }
    return build_cast(builder, value, dtype);
}

/* The zero point of a small constant has been folded too. Any that brings its elements into range will do. */
static Quantized constant_parts(Builder *builder, Value *value) {
    int64_t least = 0;
    for (int64_t i = 0; i < shape_static_count(&value->shape); i++)
        least = int_min(least, scalar_load(DTYPE_I32, value->data, i).i);
    if (least < -UINT8_MAX)
        return (Quantized){0};
    Value *zero = build_number(builder, value, (double)-least), *shifted = build_binary(builder, &op_add, value, zero);
    Value *integers = shifted ? as_bytes(builder, shifted, DTYPE_U8) : NULL;
    return integers ? (Quantized){integers, build_cast(builder, zero, DTYPE_U8), NULL} : (Quantized){0};
}

static Quantized integer_parts(Builder *builder, Value *value) {
    static const DType types[] = {DTYPE_I8, DTYPE_U8};
    const Node *difference = value_producer(value, &op_sub);
    Value *integers = difference ? difference->operands[0] : value;
    for (int i = 0; i < COUNT_OF(types) && shape_equal(&integers->shape, &value->shape); i++) {
        Quantized parts = {.integers = as_bytes(builder, integers, types[i])};
        parts.zero =
            difference ? as_bytes(builder, difference->operands[1], types[i]) : zero_like(builder, parts.integers);
        if (parts.integers && parts.zero)
            return parts;
    }
    return value->data ? constant_parts(builder, value) : (Quantized){0};
}

/* A parameter of the operand of `reshape`, for its result: NULL unless it varies only along axes that stay whole. */
static Value *reshape_parameter(Builder *builder, const Node *reshape, Value *parameter) {
    const Shape *from = &reshape->operands[0]->shape, *to = &reshape->results[0]->shape;
    Shape shape = *to;
    for (int axis = 0; axis < to->rank; axis++) {
        shape.dims[axis] = sym_const(builder->pool, 1);
        Sym before = shape_product(builder->pool, to, 0, axis);
        for (int old = 0; old < from->rank; old++)
            if (from->dims[old] == to->dims[axis] && shape_product(builder->pool, from, 0, old) == before)
                shape.dims[axis] = parameter->shape.dims[old];
    }
    return shape_count(builder->pool, &shape) == shape_count(builder->pool, &parameter->shape)
               ? build_reshape(builder, parameter, &shape)
               : NULL;
}

static Value *move_parameter(Builder *builder, const Node *view, Value *parameter) {
    return view->op == &op_reshape ? reshape_parameter(builder, view, parameter)
                                   : build_transpose(builder, parameter, value_permutation(view->results[0]));
}

Quantized quantized_parts(Builder *builder, Value *value) {
    const Node *node = value->node;
    if (!node)
        return (Quantized){0};
    if (node->op == &op_dequantize && dtype_is_bytes(node->operands[0]->dtype) &&
        shape_equal(&node->operands[0]->shape, &value->shape))
        return (Quantized){node->operands[0], node->operands[2], node->operands[1]};
    if (node->op != &op_reshape && node->op != &op_transpose)
        return value->dtype == DTYPE_I32 ? integer_parts(builder, value) : (Quantized){0};
    Quantized inner = quantized_parts(builder, node->operands[0]);
    if (!inner.integers)
        return inner;
    Quantized parts = {build_value(builder, node->op, &inner.integers, 1, node->attributes),
                       move_parameter(builder, node, inner.zero),
                       inner.scale ? move_parameter(builder, node, inner.scale) : NULL};
    return parts.zero && !parts.scale == !inner.scale ? parts : (Quantized){0};
}

/* Through float32, which has vectors. */
Value *shift_signedness(Builder *builder, Value *integers, DType dtype) {
    Value *wide = build_cast(builder, integers, DTYPE_F32);
    if (!wide)
        return NULL;
    return build_cast(builder,
                      build_binary(builder, &op_add, wide, build_number(builder, wide, dtype == DTYPE_U8 ? 128 : -128)),
                      dtype);
}

Quantized quantized_as(Builder *builder, Quantized parts, DType dtype) {
    if (parts.integers->dtype == dtype)
        return parts;
    return (Quantized){shift_signedness(builder, parts.integers, dtype), shift_signedness(builder, parts.zero, dtype),
                       parts.scale};
}
