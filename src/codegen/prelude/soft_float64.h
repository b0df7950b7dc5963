/* Float64 for OpenCL devices that lack it, in 64-bit integers. It rounds as IEEE 754 does, but an FMA rounds twice.
 * The transcendental functions are left out. This text is embedded in generated code. */
/* clang-format off */
#ifdef TN_WITHOUT_FLOAT64
#define double uint64_t

#define TN_SIGN 0x8000000000000000UL
#define TN_INFINITY 0x7ff0000000000000UL
#define TN_NAN 0x7ff8000000000000UL
#define TN_FRACTION 0x000fffffffffffffUL
#define TN_POWER_OF_TWO(exponent) ((uint64_t)(1023 + (exponent)) << 52)

TN_BITCASTS(f64, double, i64, int64_t)
TN_BITCASTS(f64, double, u64, uint64_t)
TN_UNARY(tn_neg_f64, double, a ^ TN_SIGN)
TN_UNARY(tn_abs_f64, double, a & ~TN_SIGN)

TN_INLINE bool tn_is_nan(double a) { return tn_abs_f64(a) > TN_INFINITY; }
TN_INLINE bool tn_is_infinite(double a) { return tn_abs_f64(a) == TN_INFINITY; }
TN_INLINE bool tn_bool_from_f64(double a) { return tn_abs_f64(a) != 0; }
TN_INLINE int64_t tn_rank(double a) { return a & TN_SIGN ? -(int64_t)tn_abs_f64(a) : (int64_t)a; }

TN_COMPARISON(tn_are_ordered, double, !tn_is_nan(a) && !tn_is_nan(b))
TN_COMPARISON(tn_eq_f64, double, tn_are_ordered(a, b) && tn_rank(a) == tn_rank(b))
TN_COMPARISON(tn_lt_f64, double, tn_are_ordered(a, b) && tn_rank(a) < tn_rank(b))
TN_COMPARISON(tn_le_f64, double, tn_are_ordered(a, b) && tn_rank(a) <= tn_rank(b))
TN_BINARY(tn_min_f64, double, tn_is_nan(a) || tn_lt_f64(a, b) ? a : b)
TN_BINARY(tn_max_f64, double, tn_is_nan(a) || tn_lt_f64(b, a) ? a : b)

/* The magnitude digits * 2^exponent. An inexact one has its lowest bit set: the sticky bit. */
typedef struct {
    uint64_t digits;
    int exponent;
} tn_magnitude;

/* Its highest digit is bit 62, which leaves room for a carry. */
TN_INLINE tn_magnitude tn_unpack_f64(double a) {
    int field = (int)(tn_abs_f64(a) >> 52);
    uint64_t digits = (a & TN_FRACTION) | (field ? TN_FRACTION + 1 : 0);
    int shift = (int)clz(digits) - 1;
    return (tn_magnitude){digits << shift, max(field, 1) - 1075 - shift};
}

TN_INLINE uint64_t tn_shift_sticky(uint64_t digits, int shift) {
    return shift < 64 ? digits >> shift | ((digits & ((1UL << shift) - 1)) != 0) : digits != 0;
}

/* The bits of the nearest float of a format, with ties to even. A carry out of the fraction raises the exponent. */
TN_INLINE uint64_t tn_round_to_format(uint64_t digits, int exponent, int fraction_bits, int bias) {
    int zeros = (int)clz(digits), field = exponent + 63 - zeros + bias;
    if (!digits || field > 2 * bias)
        return digits ? (uint64_t)(2 * bias + 1) << fraction_bits : 0;
    uint64_t kept = tn_shift_sticky(digits << zeros, 61 - fraction_bits + max(1 - field, 0));
    return ((uint64_t)max(field - 1, 0) << fraction_bits) + ((kept + 1 + (kept >> 2 & 1)) >> 2);
}

/* With the sign of `like`. */
TN_INLINE double tn_pack_f64(double like, uint64_t digits, int exponent) {
    return (like & TN_SIGN) | tn_round_to_format(digits, exponent, 52, 1023);
}

TN_INLINE double tn_add_f64(double a, double b) {
    bool is_swapped = tn_abs_f64(a) < tn_abs_f64(b);
    double large = is_swapped ? b : a, small = is_swapped ? a : b;
    if (tn_abs_f64(large) >= TN_INFINITY)
        return small == tn_neg_f64(large) ? TN_NAN : large;
    tn_magnitude x = tn_unpack_f64(large), y = tn_unpack_f64(small);
    uint64_t aligned = tn_shift_sticky(y.digits, x.exponent - y.exponent);
    uint64_t sum = (a ^ b) & TN_SIGN ? x.digits - aligned : x.digits + aligned;
    return tn_pack_f64(sum ? large : a & b, sum, x.exponent);
}

TN_INLINE double tn_mul_f64(double a, double b) {
    if (!tn_are_ordered(a, b))
        return TN_NAN;
    if (tn_is_infinite(a) || tn_is_infinite(b))
        return tn_bool_from_f64(a) && tn_bool_from_f64(b) ? ((a ^ b) & TN_SIGN) | TN_INFINITY : TN_NAN;
    tn_magnitude x = tn_unpack_f64(a), y = tn_unpack_f64(b);
    return tn_pack_f64(a ^ b, mul_hi(x.digits, y.digits) | (x.digits * y.digits != 0), x.exponent + y.exponent + 64);
}

TN_BINARY(tn_sub_f64, double, tn_add_f64(a, tn_neg_f64(b)))
TN_TERNARY(tn_fma_f64, double, tn_add_f64(tn_mul_f64(a, b), c))

/* Long division, to `places` binary places. Of the quotient it returns the lowest 64 bits. */
TN_INLINE uint64_t tn_divide_digits(uint64_t *rest, uint64_t divisor, int places) {
    uint64_t quotient = 0;
    for (int place = 0; place <= places; place++) {
        *rest <<= place > 0;
        quotient = quotient << 1 | (*rest >= divisor);
        *rest -= *rest >= divisor ? divisor : 0;
    }
    return quotient;
}

TN_INLINE double tn_div_f64(double a, double b) {
    if (!tn_are_ordered(a, b))
        return TN_NAN;
    if (tn_is_infinite(b) || !tn_bool_from_f64(b)) /* its reciprocal is exact */
        return tn_mul_f64(a, b ^ TN_INFINITY);
    if (tn_is_infinite(a))
        return a ^ (b & TN_SIGN);
    tn_magnitude x = tn_unpack_f64(a), y = tn_unpack_f64(b);
    uint64_t quotient = tn_divide_digits(&x.digits, y.digits, 56);
    return tn_pack_f64(a ^ b, quotient | (x.digits != 0), x.exponent - y.exponent - 56);
}

TN_INLINE double tn_rem_f64(double a, double b) {
    if (!tn_are_ordered(a, b) || tn_is_infinite(a) || !tn_bool_from_f64(b))
        return TN_NAN;
    if (tn_abs_f64(a) < tn_abs_f64(b))
        return a;
    tn_magnitude x = tn_unpack_f64(a), y = tn_unpack_f64(b);
    tn_divide_digits(&x.digits, y.digits, x.exponent - y.exponent);
    return tn_pack_f64(a, x.digits, y.exponent);
}

TN_INLINE double tn_mod_f64(double a, double b) {
    double rest = tn_rem_f64(a, b);
    return tn_bool_from_f64(rest) && (rest ^ b) & TN_SIGN ? tn_add_f64(rest, b) : rest;
}

/* Digit by digit: each of the root's 56 takes two of the operand's. */
TN_INLINE double tn_sqrt_f64(double a) {
    if (!tn_bool_from_f64(a) || a >= TN_INFINITY)
        return !tn_bool_from_f64(a) || a == TN_INFINITY ? a : TN_NAN;
    tn_magnitude x = tn_unpack_f64(a);
    int odd = x.exponent & 1;
    uint64_t digits = x.digits << odd, root = 0, rest = 0;
    for (int place = 0; place < 56; place++, digits <<= 2) {
        uint64_t trial = root << 2 | 1;
        rest = rest << 2 | digits >> 62;
        root = root << 1 | (rest >= trial);
        rest -= rest >= trial ? trial : 0;
    }
    return tn_pack_f64(0, root | (rest != 0), (x.exponent - odd) / 2 - 24);
}

/* The sum with 2^52 has no room for a fraction. */
TN_INLINE double tn_round_f64(double a) {
    double whole = tn_sub_f64(tn_add_f64(tn_abs_f64(a), TN_POWER_OF_TWO(52)), TN_POWER_OF_TWO(52));
    return tn_abs_f64(a) < TN_POWER_OF_TWO(52) ? (a & TN_SIGN) | whole : a;
}

TN_INLINE double tn_floor_f64(double a) {
    double nearest = tn_round_f64(a);
    return tn_lt_f64(a, nearest) ? tn_sub_f64(nearest, TN_POWER_OF_TWO(0)) : nearest;
}

TN_UNARY(tn_ceil_f64, double, tn_neg_f64(tn_floor_f64(tn_neg_f64(a))))

/* Conversions. Those to integers give what ir/conversions.h gives. */

TN_INLINE double tn_f64_from_u64(uint64_t a) { return tn_pack_f64(0, a, 0); }
TN_INLINE double tn_f64_from_i64(int64_t a) { return tn_pack_f64((uint64_t)a, abs(a), 0); }

TN_INLINE double tn_f64_from_f32(float a) {
    uint64_t bits = as_uint(a), fraction = bits & 0x7fffff;
    int field = (int)(bits >> 23 & 255);
    if (field == 255)
        return bits << 32 | TN_INFINITY | (fraction ? TN_NAN : 0);
    return tn_pack_f64(bits << 32, fraction | (field ? 0x800000 : 0), max(field, 1) - 150);
}

TN_INLINE float tn_f32_from_f64(double a) {
    tn_magnitude x = tn_unpack_f64(a);
    uint64_t bits = (a & TN_SIGN) >> 32 | tn_round_to_format(x.digits, x.exponent, 23, 127);
    return tn_is_nan(a) ? NAN : as_float((uint32_t)bits);
}

/* Of a magnitude below 2^64. */
TN_INLINE uint64_t tn_whole_part(double a) {
    tn_magnitude x = tn_unpack_f64(a);
    return x.exponent >= 0 ? x.digits << x.exponent : x.digits >> min(-x.exponent, 63);
}

TN_INLINE int64_t tn_i64_from_f64(double a) {
    int64_t whole = tn_abs_f64(a) < TN_POWER_OF_TWO(63) ? (int64_t)tn_whole_part(a) : INT64_MIN;
    return a & TN_SIGN ? tn_neg_i64(whole) : whole;
}

TN_INLINE int32_t tn_i32_from_f64(double a) {
    return tn_abs_f64(a) < TN_POWER_OF_TWO(31) ? (int32_t)tn_i64_from_f64(a) : INT32_MIN;
}

TN_INLINE uint64_t tn_u64_from_f64(double a) {
    return a < TN_POWER_OF_TWO(64) ? tn_whole_part(a) : (uint64_t)tn_i64_from_f64(a);
}

TN_SHORT_TRUNCATIONS(f64, double)
#endif
/* clang-format on */
