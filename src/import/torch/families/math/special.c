/* ATen's special functions. */
#include "import/torch/call.h"
#include "ops/routines/routines.h"
#include "runtime/abi.h"

#include <math.h>

typedef struct Special {
    int function;
    double order;    /* the second operand, of a function that ATen gives only one */
    bool is_shifted; /* its domain is from 0 to 1, not from -1 to 1 */
} Special;

static Value *apply(Builder *builder, int function, Value *x, Value *y) {
    x = y ? broadcast_expand(builder, x, &y->shape) : NULL;
    if (!x)
        return NULL;
    Shape flat = {1, {shape_count(builder->pool, &x->shape)}};
    Value *operands[] = {build_reshape(builder, x, &flat), NULL};
    operands[1] = build_reshape(builder, broadcast_expand(builder, y, &x->shape), &flat);
    return build_reshape(builder, build_routine(builder, &op_special, operands, &(SpecialAttributes){function}).at[0],
                         &x->shape);
}

static Value *special(Call *call) {
    Builder *builder = call->builder;
    const Special *row = call->detail;
    Value *x = call->self, *y = call_optional(call, call_either(call, "other", "n"));
    if (row->is_shifted)
        x = broadcast_with_number(builder, &op_sub, broadcast_add(builder, x, x), 1);
    return apply(builder, row->function, x, y ? y : build_number(builder, x, row->order));
}

/* Its order comes first. */
static Value *polygamma(Call *call) {
    call->operand_type = dtype_compute(call->result_type);
    Value *x = call_operand(call, "self");
    return apply(call->builder, ABI_POLYGAMMA, x, call_operand(call, "n"));
}

static Value *next_after(Call *call) {
    return apply(call->builder, ABI_NEXT_AFTER, call->self, call_operand(call, "other"));
}

static Value *split_float(Call *call) {
    call_yield_value(call, apply(call->builder, ABI_MANTISSA, call->self, call->self));
    return apply(call->builder, ABI_EXPONENT, call->self, call->self);
}

static Value *spherical_bessel(Call *call) {
    Builder *builder = call->builder;
    Value *x = call->self, *ratio = broadcast_div(builder, build_unary(builder, &op_sin, x), x);
    Value *is_infinite = broadcast_with_number(builder, &op_eq, build_unary(builder, &op_abs, x), INFINITY);
    ratio = broadcast_where(builder, is_infinite, build_number(builder, x, 0), ratio);
    return broadcast_where(builder, broadcast_with_number(builder, &op_eq, x, 0), build_number(builder, x, 1), ratio);
}

#define SPECIAL(name, ...)                         \
    {                                              \
        name, AS_WIDE, special, &(const Special) { \
            .function = __VA_ARGS__                \
        }                                          \
    }

static const TorchOperator rows[] = {
    {"frexp", AS_WIDE, split_float, NULL},
    {"nextafter", AS_RESULT, next_after, NULL},
    {"polygamma", NO_SELF, polygamma, NULL},
    {"special_polygamma", NO_SELF, polygamma, NULL},
    {"special_spherical_bessel_j0", AS_WIDE, spherical_bessel, NULL},
    SPECIAL("digamma", ABI_POLYGAMMA),
    SPECIAL("erfc", ABI_ERFC),
    SPECIAL("erfinv", ABI_INVERSE_ERF),
    SPECIAL("i0", ABI_BESSEL_I),
    SPECIAL("igamma", ABI_LOWER_GAMMA),
    SPECIAL("igammac", ABI_UPPER_GAMMA),
    SPECIAL("lgamma", ABI_LOG_GAMMA),
    SPECIAL("special_airy_ai", ABI_AIRY),
    SPECIAL("special_bessel_j0", ABI_BESSEL_J),
    SPECIAL("special_bessel_j1", ABI_BESSEL_J, .order = 1),
    SPECIAL("special_bessel_y0", ABI_BESSEL_Y),
    SPECIAL("special_bessel_y1", ABI_BESSEL_Y, .order = 1),
    SPECIAL("special_chebyshev_polynomial_t", ABI_CHEBYSHEV_T),
    SPECIAL("special_chebyshev_polynomial_u", ABI_CHEBYSHEV_U),
    SPECIAL("special_chebyshev_polynomial_v", ABI_CHEBYSHEV_V),
    SPECIAL("special_chebyshev_polynomial_w", ABI_CHEBYSHEV_W),
    SPECIAL("special_erfcx", ABI_SCALED_ERFC),
    SPECIAL("special_hermite_polynomial_h", ABI_HERMITE),
    SPECIAL("special_hermite_polynomial_he", ABI_HERMITE_HE),
    SPECIAL("special_i0e", ABI_SCALED_BESSEL_I),
    SPECIAL("special_i1", ABI_BESSEL_I, .order = 1),
    SPECIAL("special_i1e", ABI_SCALED_BESSEL_I, .order = 1),
    SPECIAL("special_laguerre_polynomial_l", ABI_LAGUERRE),
    SPECIAL("special_legendre_polynomial_p", ABI_LEGENDRE),
    SPECIAL("special_modified_bessel_i0", ABI_BESSEL_I),
    SPECIAL("special_modified_bessel_i1", ABI_BESSEL_I, .order = 1),
    SPECIAL("special_modified_bessel_k0", ABI_BESSEL_K),
    SPECIAL("special_modified_bessel_k1", ABI_BESSEL_K, .order = 1),
    SPECIAL("special_ndtri", ABI_NORMAL_QUANTILE),
    SPECIAL("special_scaled_modified_bessel_k0", ABI_SCALED_BESSEL_K),
    SPECIAL("special_scaled_modified_bessel_k1", ABI_SCALED_BESSEL_K, .order = 1),
    SPECIAL("special_shifted_chebyshev_polynomial_t", ABI_CHEBYSHEV_T, .is_shifted = true),
    SPECIAL("special_shifted_chebyshev_polynomial_u", ABI_CHEBYSHEV_U, .is_shifted = true),
    SPECIAL("special_shifted_chebyshev_polynomial_v", ABI_CHEBYSHEV_V, .is_shifted = true),
    SPECIAL("special_shifted_chebyshev_polynomial_w", ABI_CHEBYSHEV_W, .is_shifted = true),
    SPECIAL("special_zeta", ABI_ZETA),
};

const TorchFamily torch_special = {"aten.", rows, COUNT_OF(rows)};
