/* ATen's element-wise arithmetic. */
#include "import/torch/call.h"
#include "layers/activation.h"
#include "ops/constant.h"

#include <math.h>

static Value *unary(Call *call) {
    return build_unary(call->builder, call->detail, call->self);
}

static Value *through_helper(Call *call) {
    Value *(*const *helper)(Builder *, Value *) = call->detail;
    return (*helper)(call->builder, call->self);
}

static Value *times_constant(Call *call) {
    return broadcast_with_number(call->builder, &op_mul, call->self, *(const double *)call->detail);
}

static Value *scaled_log(Call *call) {
    Value *logarithm = build_unary(call->builder, &op_log, call->self);
    return broadcast_with_number(call->builder, &op_mul, logarithm, *(const double *)call->detail);
}

static Value *power_of_two(Builder *builder, Value *x) {
    return broadcast_binary(builder, &op_pow, build_number(builder, x, 2), x);
}

static Value *inverse_root(Builder *builder, Value *x) {
    return broadcast_reciprocal(builder, build_unary(builder, &op_sqrt, x));
}

static Value *square(Builder *builder, Value *x) {
    return broadcast_mul(builder, x, x);
}

static Value *cardinal_sine(Builder *builder, Value *x) {
    Value *angle = broadcast_with_number(builder, &op_mul, x, M_PI);
    Value *ratio = broadcast_div(builder, build_unary(builder, &op_sin, angle), angle);
    return broadcast_where(builder, broadcast_with_number(builder, &op_eq, x, 0), build_number(builder, x, 1), ratio);
}

/* Unlike NumPy, PyTorch gives a NaN the sign 0. */
static Value *sign(Builder *builder, Value *x) {
    return broadcast_where(builder, broadcast_is_nan(builder, x), build_number(builder, x, 0),
                           broadcast_sign(builder, x));
}

static Value *toward_zero(Builder *builder, Value *x) {
    if (builder->failed || !dtype_is_float(x->dtype))
        return x;
    Value *up = build_unary(builder, &op_ceil, x), *down = build_unary(builder, &op_floor, x);
    return broadcast_where(builder, broadcast_with_number(builder, &op_lt, x, 0), up, down);
}

static Value *fraction(Builder *builder, Value *x) {
    return broadcast_sub(builder, x, toward_zero(builder, x));
}

static Value *rounding(Call *call) {
    Builder *builder = call->builder;
    double decimals = (double)attribute_int(&call->attributes, "decimals", 0), unit = pow(10, fabs(decimals));
    if (!dtype_is_float(call->operand_type))
        return call->self;
    if (decimals == 0)
        return unary(call);
    Value *whole = broadcast_with_number(builder, decimals > 0 ? &op_mul : &op_div, call->self, unit);
    return broadcast_with_number(builder, decimals > 0 ? &op_div : &op_mul, build_unary(builder, &op_round, whole),
                                 unit);
}

static Value *logit(Call *call) {
    Builder *builder = call->builder;
    double epsilon = attribute_float(&call->attributes, "eps", -1);
    Value *x = epsilon < 0 ? call->self : broadcast_clip(builder, call->self, epsilon, 1 - epsilon);
    return build_unary(builder, &op_log,
                       broadcast_div(builder, x, broadcast_sub(builder, build_number(builder, x, 1), x)));
}

static Value *replace(Builder *builder, Value *x, Value *where, double number) {
    return broadcast_where(builder, where, build_number(builder, x, number), x);
}

static Value *nan_to_num(Call *call) {
    Builder *builder = call->builder;
    Value *x = call->self;
    double largest = dtype_is_float(call->result_type) ? dtype_largest(call->result_type) : 0;
    double nan = attribute_float(&call->attributes, "nan", 0),
           high = attribute_float(&call->attributes, "posinf", largest);
    double low = attribute_float(&call->attributes, "neginf", -largest);
    if (!dtype_is_float(x->dtype))
        return x;
    Value *result = replace(builder, x, broadcast_is_nan(builder, x), nan);
    result = replace(builder, result, broadcast_with_number(builder, &op_eq, x, INFINITY), high);
    return replace(builder, result, broadcast_with_number(builder, &op_eq, x, -INFINITY), low);
}

static Value *other(Call *call) {
    return call_operand(call, "other");
}

static Value *binary(Call *call) {
    return broadcast_binary(call->builder, call->detail, call->self, other(call));
}

static Value *add(Call *call) {
    if (call->operand_type == DTYPE_BOOL)
        return broadcast_binary(call->builder, &op_or, call->self, other(call));
    return broadcast_binary(call->builder, call->detail, call->self, call_scaled(call, other(call), "alpha"));
}

static Value *subtract_from(Call *call) {
    Value *minuend = other(call);
    return broadcast_sub(call->builder, minuend, call_scaled(call, call->self, "alpha"));
}

static Value *multiply(Call *call) {
    return broadcast_binary(call->builder, call->operand_type == DTYPE_BOOL ? &op_and : &op_mul, call->self,
                            other(call));
}

/* Subtracting the remainder first stops a quotient just below an integer from rounding up to it. */
static Value *divide_down(Builder *builder, Value *a, Value *b) {
    Value *quotient = broadcast_div(builder, broadcast_sub(builder, a, broadcast_binary(builder, &op_mod, a, b)), b);
    if (!quotient || !dtype_is_float(quotient->dtype))
        return quotient;
    return broadcast_where(builder, broadcast_with_number(builder, &op_eq, b, 0), broadcast_div(builder, a, b),
                           build_unary(builder, &op_round, quotient));
}

static Value *floor_divide(Call *call) {
    return divide_down(call->builder, call->self, other(call));
}

static Value *divide(Call *call) {
    enum { EXACT, TRUNCATED, FLOORED };
    int mode = attribute_choice(&call->attributes, "rounding_mode", (const char *const[]){"", "trunc", "floor", NULL});
    if (mode == FLOORED)
        return floor_divide(call);
    Value *quotient = broadcast_div(call->builder, call->self, other(call));
    return mode == TRUNCATED ? toward_zero(call->builder, quotient) : quotient;
}

/* PyTorch takes a root for these two exponents, which differs from pow at -infinity. */
static Value *power(Call *call) {
    Builder *builder = call->builder;
    Value *exponent = call_operand(call, "exponent");
    Scalar known;
    if (exponent && dtype_is_float(exponent->dtype) && !exponent->shape.rank && constant_is_uniform(exponent, &known) &&
        fabs(known.f) == 0.5)
        return known.f > 0 ? build_unary(builder, &op_sqrt, call->self) : inverse_root(builder, call->self);
    return broadcast_binary(builder, &op_pow, call->self, exponent);
}

static Value *extreme_of_numbers(Call *call) {
    Builder *builder = call->builder;
    Value *a = call->self, *b = other(call);
    Value *extreme =
        broadcast_where(builder, broadcast_is_nan(builder, a), b, broadcast_binary(builder, call->detail, a, b));
    return broadcast_where(builder, broadcast_is_nan(builder, b), a, extreme);
}

static Value *copy_sign(Call *call) {
    return activation_copy_sign(call->builder, call->self, other(call));
}

static Value *sign_bit(Call *call) {
    return activation_is_negative(call->builder, build_cast(call->builder, call->self, DTYPE_F64));
}

static Value *angle_of_point(Call *call) {
    return activation_atan2(call->builder, call->self, other(call));
}

static Value *hypotenuse(Call *call) {
    Builder *builder = call->builder;
    Value *a = square(builder, build_cast(builder, call->self, DTYPE_F64));
    Value *b = square(builder, build_cast(builder, other(call), DTYPE_F64));
    return build_unary(builder, &op_sqrt, broadcast_add(builder, a, b));
}

static Value *log_add_exp(Call *call) {
    Builder *builder = call->builder;
    Value *a = call->self, *b = other(call);
    Value *gap = build_unary(builder, &op_neg, build_unary(builder, &op_abs, broadcast_sub(builder, a, b)));
    gap = replace(builder, gap, broadcast_binary(builder, &op_eq, a, b), 0); /* two infinities of the same sign */
    Value *peak = broadcast_binary(builder, &op_max, a, b);
    return broadcast_add(builder, peak, activation_log1p(builder, build_unary(builder, &op_exp, gap)));
}

static Value *times_log(Call *call) {
    Builder *builder = call->builder;
    Value *y = other(call), *product = broadcast_mul(builder, call->self, build_unary(builder, &op_log, y));
    Value *vanishes = broadcast_binary(builder, &op_and, broadcast_with_number(builder, &op_eq, call->self, 0),
                                       build_binary(builder, &op_eq, y, y));
    return replace(builder, product, vanishes, 0);
}

static Value *interpolate(Call *call) {
    Builder *builder = call->builder;
    Value *gap = broadcast_sub(builder, call_operand(call, "end"), call->self);
    return broadcast_add(builder, call->self, broadcast_mul(builder, gap, call_operand(call, "weight")));
}

static Value *add_combination(Call *call) {
    Value *first = call_scaled(call, call_operand(call, "tensor1"), "value");
    return broadcast_add(call->builder, call->self,
                         broadcast_binary(call->builder, call->detail, first, call_operand(call, "tensor2")));
}

static Value *clamp(Call *call) {
    Value *low = call_optional(call, "min"), *high = call_optional(call, "max");
    Value *x = low ? broadcast_binary(call->builder, &op_max, call->self, low) : call->self;
    return high ? broadcast_binary(call->builder, &op_min, x, high) : x;
}

/* A row's detail is a data pointer, so it points to a function pointer. */
#define HELPER(function)                                      \
    through_helper, &(Value * (*const)(Builder *, Value *)) { \
        function                                              \
    }

static const TorchOperator rows[] = {
    {"__and__", AS_RESULT, binary, &op_and},
    {"__lshift__", AS_RESULT, binary, &op_shl},
    {"__or__", AS_RESULT, binary, &op_or},
    {"__rshift__", AS_RESULT, binary, &op_shr},
    {"__xor__", AS_RESULT, binary, &op_xor},
    {"abs", AS_WIDE, unary, &op_abs},
    {"absolute", AS_WIDE, unary, &op_abs},
    {"acos", AS_WIDE, unary, &op_acos},
    {"acosh", AS_WIDE, unary, &op_acosh},
    {"add", AS_WIDE, add, &op_add},
    {"addcdiv", AS_WIDE, add_combination, &op_div},
    {"addcmul", AS_WIDE, add_combination, &op_mul},
    {"arccos", AS_WIDE, unary, &op_acos},
    {"arcsin", AS_WIDE, unary, &op_asin},
    {"arctan", AS_WIDE, unary, &op_atan},
    {"arctan2", AS_WIDE, angle_of_point, NULL},
    {"asin", AS_WIDE, unary, &op_asin},
    {"asinh", AS_WIDE, unary, &op_asinh},
    {"atan", AS_WIDE, unary, &op_atan},
    {"atan2", AS_WIDE, angle_of_point, NULL},
    {"atanh", AS_WIDE, unary, &op_atanh},
    {"bitwise_and", AS_RESULT, binary, &op_and},
    {"bitwise_left_shift", AS_RESULT, binary, &op_shl},
    {"bitwise_not", AS_RESULT, unary, &op_not},
    {"bitwise_or", AS_RESULT, binary, &op_or},
    {"bitwise_right_shift", AS_RESULT, binary, &op_shr},
    {"bitwise_xor", AS_RESULT, binary, &op_xor},
    {"ceil", AS_WIDE, rounding, &op_ceil},
    {"clamp", AS_WIDE, clamp, NULL},
    {"clamp_max", AS_WIDE, clamp, NULL},
    {"clamp_min", AS_WIDE, clamp, NULL},
    {"clip", AS_WIDE, clamp, NULL},
    {"copysign", AS_WIDE, copy_sign, NULL},
    {"cos", AS_WIDE, unary, &op_cos},
    {"cosh", AS_WIDE, unary, &op_cosh},
    {"deg2rad", AS_WIDE, times_constant, &(const double){M_PI / 180}},
    {"div", AS_WIDE, divide, NULL},
    {"divide", AS_WIDE, divide, NULL},
    {"erf", AS_WIDE, unary, &op_erf},
    {"exp", AS_WIDE, unary, &op_exp},
    {"exp2", AS_WIDE, HELPER(power_of_two)},
    {"expm1", AS_WIDE, HELPER(activation_expm1)},
    {"fix", AS_WIDE, HELPER(toward_zero)},
    {"floor", AS_WIDE, rounding, &op_floor},
    {"floor_divide", AS_WIDE, floor_divide, NULL},
    {"fmax", AS_WIDE, extreme_of_numbers, &op_max},
    {"fmin", AS_WIDE, extreme_of_numbers, &op_min},
    {"fmod", AS_WIDE, binary, &op_rem},
    {"frac", AS_WIDE, HELPER(fraction)},
    {"hypot", AS_WIDE, hypotenuse, NULL},
    {"lerp", AS_WIDE, interpolate, NULL},
    {"log", AS_WIDE, unary, &op_log},
    {"log10", AS_WIDE, scaled_log, &(const double){M_LOG10E}},
    {"log1p", AS_WIDE, HELPER(activation_log1p)},
    {"log2", AS_WIDE, scaled_log, &(const double){M_LOG2E}},
    {"logaddexp", AS_WIDE, log_add_exp, NULL},
    {"logical_and", AS_RESULT, binary, &op_and},
    {"logical_not", AS_RESULT, unary, &op_not},
    {"logical_or", AS_RESULT, binary, &op_or},
    {"logical_xor", AS_RESULT, binary, &op_xor},
    {"logit", AS_WIDE, logit, NULL},
    {"maximum", AS_WIDE, binary, &op_max},
    {"minimum", AS_WIDE, binary, &op_min},
    {"mul", AS_WIDE, multiply, NULL},
    {"multiply", AS_WIDE, multiply, NULL},
    {"nan_to_num", AS_WIDE, nan_to_num, NULL},
    {"neg", AS_WIDE, unary, &op_neg},
    {"negative", AS_WIDE, unary, &op_neg},
    {"pow", AS_WIDE, power, NULL},
    {"rad2deg", AS_WIDE, times_constant, &(const double){180 / M_PI}},
    {"reciprocal", AS_WIDE, HELPER(broadcast_reciprocal)},
    {"remainder", AS_WIDE, binary, &op_mod},
    {"round", AS_WIDE, rounding, &op_round},
    {"rsqrt", AS_WIDE, HELPER(inverse_root)},
    {"rsub", AS_WIDE, subtract_from, NULL},
    {"sgn", AS_WIDE, HELPER(sign)},
    {"sigmoid", AS_WIDE, unary, &op_sigmoid},
    {"sign", AS_WIDE, HELPER(sign)},
    {"signbit", AS_GIVEN, sign_bit, NULL},
    {"sin", AS_WIDE, unary, &op_sin},
    {"sinc", AS_WIDE, HELPER(cardinal_sine)},
    {"sinh", AS_WIDE, unary, &op_sinh},
    {"special_erf", AS_WIDE, unary, &op_erf},
    {"special_expit", AS_WIDE, unary, &op_sigmoid},
    {"sqrt", AS_WIDE, unary, &op_sqrt},
    {"square", AS_WIDE, HELPER(square)},
    {"sub", AS_WIDE, add, &op_sub},
    {"subtract", AS_WIDE, add, &op_sub},
    {"tan", AS_WIDE, unary, &op_tan},
    {"tanh", AS_WIDE, unary, &op_tanh},
    {"true_divide", AS_WIDE, divide, NULL},
    {"trunc", AS_WIDE, HELPER(toward_zero)},
    {"xlogy", AS_WIDE, times_log, NULL},
};

const TorchFamily torch_arithmetic = {"aten.", rows, COUNT_OF(rows)};
