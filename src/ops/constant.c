/* Reads constants through the meanings of the nodes that define them. */
#include "ops/constant.h"

#include "base/integer.h"
#include "ops/define.h"

Expr constant_read(Pool *pool, const Value *value, const Index *index) {
    Meaning meaning = meaning_create(pool, NULL, NULL);
    return meaning_read(&meaning, value, index);
}

Tabulation constant_tabulation(Pool *pool, const Value *value) {
    Tabulation table = {.dtype = value->dtype, .shape = value->shape, .index = index_variables(&value->shape)};
    table.element = constant_read(pool, value, &table.index);
    return table;
}

const void *constant_data(Pool *pool, const Value *value) {
    if (value->data)
        return value->data;
    int64_t count = shape_static_count(&value->shape);
    void *data = arena_alloc(pool->arena, (size_t)dtype_bytes(value->dtype, count));
    Tabulation table = constant_tabulation(pool, value);
    tabulate(&table, 0, count, data);
    return data;
}

/* Bits are compared, so that -0 differs from 0 and a NaN equals itself. */
static bool all_equal(DType dtype, const void *data, int64_t count, Scalar element) {
    for (int64_t i = 0; i < count; i++)
        if (scalar_load(dtype, data, i).u != element.u)
            return false;
    return true;
}

/* Evaluates a piece at a time, since the first piece nearly always settles it. */
static bool lazy_is_uniform(const Value *value, int64_t count, Scalar *element) {
    Scalar piece[1024] = {{0}};
    Tabulation table = constant_tabulation(value->shape.dims[0]->pool, value);
    for (int64_t begin = 0; begin < count; begin += COUNT_OF(piece)) {
        int64_t end = int_min(begin + COUNT_OF(piece), count);
        tabulate(&table, begin, end, piece);
        if (begin == 0)
            *element = scalar_load(value->dtype, piece, 0);
        if (!all_equal(value->dtype, piece, end - begin, *element))
            return false;
    }
    return true;
}

bool constant_is_uniform(const Value *value, Scalar *element) {
    while (value_producer(value, &op_broadcast))
        value = value->node->operands[0];
    int64_t count = shape_static_count(&value->shape);
    if (value->constant_depth == 0 || count <= 0)
        return false;
    if (!value->data)
        return lazy_is_uniform(value, count, element);
    *element = scalar_load(value->dtype, value->data, 0);
    return all_equal(value->dtype, value->data, count, *element);
}

const Value *constant_main_source(const Value *value) {
    while (value->constant_depth > 1) {
        const Node *node = value->node;
        value = node->operands[0];
        for (int i = 1; i < node->operand_count; i++)
            if (shape_static_count(&node->operands[i]->shape) > shape_static_count(&value->shape))
                value = node->operands[i];
    }
    return value;
}

bool constant_is_widened(const Value *value) {
    return dtype_bits(constant_main_source(value)->dtype) < dtype_bits(value->dtype);
}
