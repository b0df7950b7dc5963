/* Python's arithmetic on sizes and other computed numbers. A number is a tensor of rank 0: an int64, a float64 or a
 * bool. The builder keeps whole ones symbolic. */
#include "import/torch/call.h"

static Value *number_at(Call *call, int index) {
    Argument *argument = &call->arguments[index < call->argument_count ? index : call->argument_count];
    argument->was_read = true;
    Tensor *tensor = argument->items.count == 1 ? call_item_tensor(call->builder, &argument->items.at[0]) : NULL;
    return tensor ? tensor_read(call->builder, tensor)
                  : refuse(call->builder, "invalid-model", "it lacks operand %d", index);
}

/* Two operands from `first` on, as floats if either is one. */
static bool read_pair(Call *call, int first, Value *pair[2]) {
    for (int i = 0; i < 2; i++)
        pair[i] = number_at(call, first + i);
    if (call->builder->failed)
        return false;
    DType dtype = dtype_is_float(pair[0]->dtype) || dtype_is_float(pair[1]->dtype) ? DTYPE_F64
                  : pair[0]->dtype == pair[1]->dtype                               ? pair[0]->dtype
                                                                                   : DTYPE_I64;
    for (int i = 0; i < 2; i++)
        pair[i] = build_cast(call->builder, pair[i], dtype);
    return !call->builder->failed;
}

static Value *binary(Call *call) {
    Value *pair[2];
    return read_pair(call, 0, pair) ? broadcast_binary(call->builder, call->detail, pair[0], pair[1]) : NULL;
}

static Value *swapped(Call *call) {
    Value *pair[2];
    return read_pair(call, 0, pair) ? broadcast_binary(call->builder, call->detail, pair[1], pair[0]) : NULL;
}

static Value *negated(Call *call) {
    return build_unary(call->builder, &op_not, binary(call));
}

static Value *unary(Call *call) {
    return call->detail ? build_unary(call->builder, call->detail, call->self) : call->self;
}

static Value *to_float(Call *call) {
    Value *x = build_cast(call->builder, call->self, DTYPE_F64);
    return call->detail ? build_unary(call->builder, call->detail, x) : x;
}

static Value *to_integer(Call *call) {
    return build_cast(call->builder, dtype_is_float(call->self->dtype) ? unary(call) : call->self, DTYPE_I64);
}

static Value *true_divide(Call *call) {
    Value *dividend = build_cast(call->builder, call->self, DTYPE_F64);
    return broadcast_div(call->builder, dividend, build_cast(call->builder, number_at(call, 1), DTYPE_F64));
}

/* On sizes it is a Sym's own division, which rounds down too. */
static Value *floor_divide(Call *call) {
    Builder *builder = call->builder;
    Value *pair[2];
    if (!read_pair(call, 0, pair) || dtype_is_float(pair[0]->dtype))
        return build_unary(builder, &op_floor, true_divide(call));
    Sym dividend = call_item_size(call, &call->arguments[0].items.at[0]);
    Sym divisor = call_item_size(call, &call->arguments[1].items.at[0]);
    if (!ENSURE(builder, sym_not(sym_eq(divisor, sym_const(builder->pool, 0))), "invalid-value", "it divides by 0"))
        return NULL;
    return make_size(builder, sym_div(dividend, divisor), DTYPE_I64);
}

/* A size to a small whole power stays symbolic. */
static Value *power(Call *call) {
    enum { MOST_FACTORS = 4 };
    Value *exponent = number_at(call, 1), *product = call->self;
    const Sym *known = exponent && !exponent->shape.rank ? exponent->elements : NULL;
    if (!known || !sym_is_const(known[0]) || known[0]->value < 1 || known[0]->value > MOST_FACTORS)
        return binary(call);
    for (int i = 1; i < known[0]->value; i++)
        product = broadcast_mul(call->builder, product, call->self);
    return product;
}

static Value *sum_of_sizes(Call *call) {
    Sym total = sym_const(call->builder->pool, 0);
    for (Argument *terms = call->arguments; terms < call->arguments + call->argument_count; terms++) {
        terms->was_read = true;
        for (int i = 0; i < terms->items.count; i++)
            total = sym_add(total, call_item_size(call, &terms->items.at[i]));
    }
    return make_size(call->builder, total, DTYPE_I64);
}

static Value *choose(Call *call) {
    Value *pair[2];
    return read_pair(call, 1, pair) ? broadcast_where(call->builder, call->self, pair[0], pair[1]) : NULL;
}

static const TorchOperator rows[] = {
    {"abs", AS_GIVEN, unary, &op_abs},          {"add", AS_GIVEN, binary, &op_add},
    {"and_", AS_GIVEN, binary, &op_and},        {"ceil", AS_GIVEN, to_integer, &op_ceil},
    {"eq", AS_GIVEN, binary, &op_eq},           {"floor", AS_GIVEN, to_integer, &op_floor},
    {"floordiv", AS_GIVEN, floor_divide, NULL}, {"ge", AS_GIVEN, swapped, &op_le},
    {"gt", AS_GIVEN, swapped, &op_lt},          {"le", AS_GIVEN, binary, &op_le},
    {"lshift", AS_GIVEN, binary, &op_shl},      {"lt", AS_GIVEN, binary, &op_lt},
    {"mod", AS_GIVEN, binary, &op_mod},         {"mul", AS_GIVEN, binary, &op_mul},
    {"ne", AS_GIVEN, negated, &op_eq},          {"neg", AS_GIVEN, unary, &op_neg},
    {"or_", AS_GIVEN, binary, &op_or},          {"pos", AS_GIVEN, unary, NULL},
    {"pow", AS_GIVEN, power, &op_pow},          {"round", AS_GIVEN, to_integer, &op_round},
    {"rshift", AS_GIVEN, binary, &op_shr},      {"sub", AS_GIVEN, binary, &op_sub},
    {"sym_float", AS_GIVEN, to_float, NULL},    {"sym_int", AS_GIVEN, to_integer, NULL},
    {"sym_ite", AS_GIVEN, choose, NULL},        {"sym_max", AS_GIVEN, binary, &op_max},
    {"sym_min", AS_GIVEN, binary, &op_min},     {"sym_not", AS_GIVEN, unary, &op_not},
    {"sym_sqrt", AS_GIVEN, to_float, &op_sqrt}, {"_sym_sqrt", AS_GIVEN, to_float, &op_sqrt},
    {"sym_sum", NO_SELF, sum_of_sizes, NULL},   {"truediv", AS_GIVEN, true_divide, NULL},
    {"trunc", AS_GIVEN, to_integer, NULL},
};

const TorchFamily torch_numbers = {"python.", rows, COUNT_OF(rows)};
