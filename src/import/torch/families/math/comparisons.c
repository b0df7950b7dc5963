/* ATen's comparisons, and the operators that choose by a condition. */
#include "import/torch/call.h"
#include "layers/addressing.h"
#include "layers/rearrange.h"
#include "layers/selection.h"
#include "layers/statistics.h"

#include <math.h>

static int category(DType dtype) {
    return dtype_is_float(dtype) ? 2 : dtype_is_integer(dtype);
}

/* A type that can hold both, which are of the same category. */
static DType wider_type(DType a, DType b) {
    if (a == b || dtype_bits(a) < dtype_bits(b))
        return b;
    if (dtype_bits(a) > dtype_bits(b))
        return a;
    return dtype_is_float(a) ? DTYPE_F32 : DTYPE_I64;
}

static int say_in_type(const Tensor *tensor) {
    return tensor->is_number ? 0 : tensor->value->shape.rank ? 2 : 1;
}

/* PyTorch's type promotion, which a comparison's bool result does not reveal. Within a category, a tensor with axes
 * takes precedence over one of rank 0, and that over a Python number. */
static DType common_type(const Tensor *a, const Tensor *b) {
    DType first = a->value->dtype, second = b->value->dtype;
    if (category(first) != category(second)) {
        const Tensor *higher = category(first) > category(second) ? a : b;
        return higher->is_number && higher->value->dtype == DTYPE_F64 ? DTYPE_F32 : higher->value->dtype;
    }
    if (say_in_type(a) != say_in_type(b))
        return say_in_type(a) > say_in_type(b) ? first : second;
    return wider_type(first, second);
}

/* The first argument and the one called `name`, in one type. */
static bool read_pair(Call *call, const char *name, Value *pair[2]) {
    Tensor *other = call_tensor(call, name);
    if (call->builder->failed)
        return false;
    call->operand_type = common_type(call_self(call), other);
    pair[0] = build_cast(call->builder, call->self, call->operand_type);
    pair[1] = call_operand(call, name);
    return !call->builder->failed;
}

typedef struct Comparison {
    const OpDef *op;
    bool swapped, negated;
} Comparison;

static Value *compare(Call *call) {
    const Comparison *how = call->detail;
    Value *pair[2];
    if (!read_pair(call, "other", pair))
        return NULL;
    Value *holds = broadcast_binary(call->builder, how->op, pair[how->swapped], pair[!how->swapped]);
    return how->negated ? build_unary(call->builder, &op_not, holds) : holds;
}

static Value *is_nan(Call *call) {
    return broadcast_is_nan(call->builder, call->self);
}

static Value *as_float(Call *call) {
    return dtype_is_float(call->operand_type) ? call->self : build_cast(call->builder, call->self, DTYPE_F32);
}

static Value *is_constant(Call *call) {
    return broadcast_with_number(call->builder, &op_eq, as_float(call), *(const double *)call->detail);
}

static Value *magnitude_against_infinity(Call *call) {
    return broadcast_with_number(call->builder, call->detail, build_unary(call->builder, &op_abs, as_float(call)),
                                 INFINITY);
}

static Value *is_close(Call *call) {
    Builder *builder = call->builder;
    Value *a = as_float(call), *b = a ? build_cast(builder, call_value(call, "other"), a->dtype) : NULL;
    Value *limit = broadcast_with_number(builder, &op_mul, build_unary(builder, &op_abs, b),
                                         attribute_float(&call->attributes, "rtol", 1e-5));
    limit = broadcast_with_number(builder, &op_add, limit, attribute_float(&call->attributes, "atol", 1e-8));
    Value *gap = build_unary(builder, &op_abs, broadcast_sub(builder, a, b));
    Value *near = broadcast_binary(builder, &op_and, broadcast_binary(builder, &op_le, gap, limit),
                                   broadcast_with_number(builder, &op_lt, gap, INFINITY));
    near = broadcast_binary(builder, &op_or, near, broadcast_binary(builder, &op_eq, a, b));
    if (!attribute_flag(&call->attributes, "equal_nan", false))
        return near;
    return broadcast_binary(
        builder, &op_or, near,
        broadcast_binary(builder, &op_and, broadcast_is_nan(builder, a), broadcast_is_nan(builder, b)));
}

static Value *is_in(Call *call) {
    Builder *builder = call->builder;
    Value *pair[2];
    Ints last = {1, {call->self->shape.rank}};
    call_ignore(call, "assume_unique");
    if (!read_pair(call, call_either(call, "test_elements", "test_element"), pair))
        return NULL;
    Value *equal = broadcast_binary(builder, &op_eq, rearrange_unsqueeze(builder, pair[0], &last),
                                    address_merge_leading(builder, pair[1], pair[1]->shape.rank));
    Value *found = rearrange_squeeze(builder, statistics_reduce(builder, equal, REDUCE_MAX, &last), &last);
    return attribute_flag(&call->attributes, "invert", false) ? build_unary(builder, &op_not, found) : found;
}

/* For each axis, the coordinates of the elements that are not zero. */
static Value *list_nonzero(Call *call, Value *x) {
    Value *offsets = selection_nonzero(call->builder, x);
    for (int axis = 0; offsets && axis < x->shape.rank; axis++)
        call_yield_value(call, address_coordinate(call->builder, offsets, &x->shape, axis));
    return NULL;
}

static Value *nonzero_as_tuple(Call *call) {
    return list_nonzero(call, call->self);
}

static Value *where(Call *call) {
    Value *condition = build_cast(call->builder, call_value(call, "condition"), DTYPE_BOOL);
    if (!call_has(call, "self"))
        return list_nonzero(call, condition);
    Value *then = call_operand(call, "self");
    return broadcast_where(call->builder, condition, then, call_operand(call, "other"));
}

static Value *masked_fill(Call *call) {
    Value *mask = build_cast(call->builder, call_value(call, "mask"), DTYPE_BOOL);
    return broadcast_where(call->builder, mask, call_operand(call, "value"), call->self);
}

static const Comparison equal = {&op_eq, false, false}, unequal = {&op_eq, false, true};
static const Comparison less = {&op_lt, false, false}, at_most = {&op_le, false, false};
static const Comparison greater = {&op_lt, true, false}, at_least = {&op_le, true, false};

static const TorchOperator rows[] = {
    {"eq", AS_GIVEN, compare, &equal},
    {"ge", AS_GIVEN, compare, &at_least},
    {"greater", AS_GIVEN, compare, &greater},
    {"greater_equal", AS_GIVEN, compare, &at_least},
    {"gt", AS_GIVEN, compare, &greater},
    {"isclose", AS_GIVEN, is_close, NULL},
    {"isfinite", AS_GIVEN, magnitude_against_infinity, &op_lt},
    {"isin", AS_GIVEN, is_in, NULL},
    {"isinf", AS_GIVEN, magnitude_against_infinity, &op_eq},
    {"isnan", AS_GIVEN, is_nan, NULL},
    {"isneginf", AS_GIVEN, is_constant, &(const double){-INFINITY}},
    {"isposinf", AS_GIVEN, is_constant, &(const double){INFINITY}},
    {"le", AS_GIVEN, compare, &at_most},
    {"less", AS_GIVEN, compare, &less},
    {"less_equal", AS_GIVEN, compare, &at_most},
    {"lt", AS_GIVEN, compare, &less},
    {"masked_fill", AS_RESULT, masked_fill, NULL},
    {"ne", AS_GIVEN, compare, &unequal},
    {"nonzero_numpy", AS_GIVEN, nonzero_as_tuple, NULL},
    {"not_equal", AS_GIVEN, compare, &unequal},
    {"where", NO_SELF, where, NULL},
};

const TorchFamily torch_comparisons = {"aten.", rows, COUNT_OF(rows)};
