/* The ops that have no operands: constant, symbols and iota. */
#include "ops/bools.h"
#include "ops/define.h"

/* NULL if the tensor is large, holds floats or strings, or has an element beyond int64. */
static const Sym *constant_elements(Pool *pool, const ConstantAttributes *constant, int64_t count) {
    if (!dtype_is_whole(constant->dtype) || count > MAX_SYMBOLIC_ELEMENTS)
        return NULL;
    Sym *elements = ARENA_ARRAY(pool->arena, Sym, count);
    for (int64_t i = 0; i < count; i++) {
        Scalar element = scalar_load(constant->dtype, constant->data, i);
        if (constant->dtype == DTYPE_U64 && element.u > INT64_MAX)
            return NULL;
        elements[i] = sym_const(pool, element.i);
    }
    return elements;
}

static Status infer_constant(Builder *builder, Node *node) {
    const ConstantAttributes *constant = node->attributes;
    TRY(check_dtype(builder, constant->dtype));
    TRY(check_shape(builder, &constant->shape));
    TRY(add_result(builder, node, constant->dtype, &constant->shape));
    int64_t count = shape_static_count(&constant->shape);
    if (count < 0 || (count > 0 && !constant->data))
        return builder_fail(builder, BAD_ATTRIBUTE, "a constant needs a static shape and its elements");
    if (count > MAX_CONSTANT_ELEMENTS)
        return builder_fail(builder, "too-large", "a constant has %lld elements, and the limit is %lld",
                            (long long)count, (long long)MAX_CONSTANT_ELEMENTS);
    for (int64_t i = 0; i < count && constant->dtype == DTYPE_STRING; i++)
        if (element_load_bits(DTYPE_STRING, constant->data, i))
            return builder_fail(builder, BAD_ATTRIBUTE, "a constant can hold no string but the empty one");
    Value *result = node->results[0];
    result->constant_depth = 1;
    result->data = count > 0 ? constant->data : "";
    result->elements = constant_elements(builder->pool, constant, count);
    return STATUS_OK;
}

static Expr constant_meaning(Meaning *meaning, const Node *node, const Index *index) {
    const Value *value = node->results[0];
    Sym offset = index_flatten(meaning->pool, index, &value->shape);
    int64_t count = shape_static_count(&value->shape);
    if (count == 1 || (sym_is_const(offset) && offset->value >= 0 && offset->value < count))
        return expr_const(meaning->pool, dtype_compute(value->dtype),
                          scalar_load(value->dtype, value->data, count == 1 ? 0 : offset->value));
    Buffer *buffer = map_get_pointer(&meaning->memo, node);
    if (!buffer) {
        buffer = ARENA_NEW(meaning->pool->arena, Buffer);
        *buffer = (Buffer){.dtype = value->dtype, .data = value->data, .count = count};
        map_put_pointer(&meaning->memo, node, buffer);
    }
    return expr_load(buffer, offset);
}

const OpDef op_constant = {
    .name = "constant",
    .kind = OP_SOURCE,
    ATTRIBUTES(ConstantAttributes, ATTRIBUTE(ConstantAttributes, dtype, DTYPE),
               ATTRIBUTE(ConstantAttributes, shape, SHAPE), ATTRIBUTE(ConstantAttributes, data, DATA)),
    .infer = infer_constant,
    .meaning = constant_meaning,
};

static Status check_symbolic(Builder *builder, DType dtype, const Shape *shape) {
    TRY(check_dtype(builder, dtype));
    TRY(check_shape(builder, shape));
    int64_t count = shape_static_count(shape);
    if (!dtype_is_whole(dtype) || count < 0 || count > MAX_SYMBOLIC_ELEMENTS)
        return builder_fail(builder, BAD_ATTRIBUTE, "symbols are at most %d integers or bools, not %s",
                            MAX_SYMBOLIC_ELEMENTS, type_text(builder->context->arena, KIND_TENSOR, dtype, shape));
    return STATUS_OK;
}

static Status infer_symbols(Builder *builder, Node *node) {
    const SymbolsAttributes *symbols = node->attributes;
    TRY(check_symbolic(builder, symbols->dtype, &symbols->shape));
    if (!symbols->elements && shape_static_count(&symbols->shape) > 0)
        return builder_fail(builder, BAD_ATTRIBUTE, "needs its elements");
    TRY(add_result(builder, node, symbols->dtype, &symbols->shape));
    node->results[0]->elements = symbols->elements;
    return STATUS_OK;
}

static Expr symbols_meaning(Meaning *meaning, const Node *node, const Index *index) {
    const SymbolsAttributes *symbols = node->attributes;
    Sym offset = index_flatten(meaning->pool, index, &symbols->shape);
    int64_t last = shape_static_count(&symbols->shape) - 1;
    Expr element = expr_index(symbols->elements[last]);
    for (int64_t i = last - 1; i >= 0; i--)
        element = expr_if(sym_eq(offset, sym_const(meaning->pool, i)), expr_index(symbols->elements[i]), element);
    return expr_cast(element, symbols->dtype);
}

const OpDef op_symbols = {
    .name = "symbols",
    .kind = OP_SOURCE,
    ATTRIBUTES(SymbolsAttributes, ATTRIBUTE(SymbolsAttributes, dtype, DTYPE),
               ATTRIBUTE(SymbolsAttributes, shape, SHAPE), ATTRIBUTE(SymbolsAttributes, elements, SYMS)),
    .infer = infer_symbols,
    .meaning = symbols_meaning,
};

static Status infer_iota(Builder *builder, Node *node) {
    const IotaAttributes *iota = node->attributes;
    TRY(check_shape(builder, &iota->shape));
    TRY(add_result(builder, node, DTYPE_I64, &iota->shape));
    return check_axis(builder, node->results[0], iota->axis);
}

static Expr iota_meaning(Meaning *meaning, const Node *node, const Index *index) {
    (void)meaning;
    const IotaAttributes *iota = node->attributes;
    return expr_index(index->at[iota->axis]);
}

const OpDef op_iota = {
    .name = "iota",
    .kind = OP_SOURCE,
    ATTRIBUTES(IotaAttributes, ATTRIBUTE(IotaAttributes, shape, SHAPE), ATTRIBUTE(IotaAttributes, axis, INT)),
    .infer = infer_iota,
    .meaning = iota_meaning,
};

Value *build_constant(Builder *builder, DType dtype, const Shape *shape, const void *data) {
    if (builder->failed)
        return NULL;
    if (dtype == DTYPE_BOOL && data)
        data = normalized_bools(builder->context->arena, data, shape_static_count(shape));
    return build_value(builder, &op_constant, NULL, 0, &(ConstantAttributes){dtype, *shape, data});
}

Value *build_scalar(Builder *builder, DType dtype, int rank, Scalar value) {
    if (builder->failed || check_dtype(builder, dtype) != STATUS_OK)
        return NULL;
    Shape shape = {.rank = rank};
    for (int axis = 0; axis < rank && axis < MAX_RANK; axis++)
        shape.dims[axis] = sym_const(builder->pool, 1);
    void *data = ARENA_NEW(builder->context->arena, Scalar);
    scalar_store(dtype, data, 0, value);
    return build_constant(builder, dtype, &shape, data);
}

Value *build_number(Builder *builder, const Value *like, double value) {
    if (!like)
        return NULL;
    return build_scalar(builder, like->dtype, like->shape.rank,
                        scalar_cast((Scalar){.f = value}, DTYPE_F64, like->dtype));
}

Value *build_symbols(Builder *builder, DType dtype, const Shape *shape, const Sym *elements) {
    if (builder->failed || check_symbolic(builder, dtype, shape) != STATUS_OK)
        return NULL;
    size_t bytes = (size_t)shape_static_count(shape) * sizeof(Sym);
    SymbolsAttributes symbols = {dtype, *shape, arena_copy(builder->context->arena, elements, bytes)};
    return build_value(builder, &op_symbols, NULL, 0, &symbols);
}

Value *build_iota(Builder *builder, const Shape *shape, int axis) {
    return builder->failed ? NULL : build_value(builder, &op_iota, NULL, 0, &(IotaAttributes){*shape, axis});
}
