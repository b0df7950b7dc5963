/* Conversions and operators on single elements, at the edges where C leaves them undefined. */
#include <math.h>

#include "helpers/ops_fixture.h"
#include "loop/apply.h"
#include "loop/scalar.h"

static void float16_widens_exactly(void **state) {
    (void)state;
    for (int bits = 0; bits < 0x7c00; bits++) {
        int exponent = bits >> 10;
        double want = exponent ? ldexp(1024 + (bits & 1023), exponent - 25) : ldexp(bits, -24);
        assert_true(tn_widen_f16((uint16_t)bits) == want);
        assert_true(tn_widen_f16((uint16_t)(bits | 0x8000)) == -want);
    }
    assert_true(tn_widen_f16(0xfc00) == -INFINITY);
    assert_true(isnan(tn_widen_f16(0x7c01)));
}

static void check_rounding(float (*widen)(uint16_t), uint16_t (*narrow)(float), int largest) {
    for (int bits = 0; bits < largest; bits++) {
        float middle = (float)(((double)widen((uint16_t)bits) + widen((uint16_t)(bits + 1))) / 2);
        assert_int_equal(narrow(-widen((uint16_t)bits)), bits | 0x8000);
        assert_int_equal(narrow(nextafterf(middle, 0)), bits);
        assert_int_equal(narrow(middle), bits + bits % 2);
        assert_int_equal(narrow(nextafterf(middle, INFINITY)), bits + 1);
    }
    assert_int_equal(narrow(INFINITY), largest + 1);
    assert_true(isnan(widen(narrow(tn_bitcast_f32_u32(0x7f800001)))));
    assert_true(isnan(widen(narrow(tn_bitcast_f32_u32(UINT32_MAX)))));
}

static void narrow_floats_round_to_nearest_even(void **state) {
    (void)state;
    check_rounding(tn_widen_f16, tn_narrow_f16, 0x7bff);
    check_rounding(tn_widen_bf16, tn_narrow_bf16, 0x7f7f);
    assert_int_equal(tn_narrow_f16(65519), 0x7bff);
    assert_int_equal(tn_narrow_f16(65520), 0x7c00);
}

static void casts_truncate_and_wrap(void **state) {
    (void)state;
    static const struct {
        double from;
        DType to;
        int64_t want;
    } cases[] = {
        {-2.9, DTYPE_I32, -2},       {300.5, DTYPE_U8, 44},          {-1, DTYPE_U16, 65535}, {200, DTYPE_I8, -56},
        {3e9, DTYPE_I32, INT32_MIN}, {3e9, DTYPE_U32, 3000000000},   {0.1, DTYPE_BOOL, 1},   {NAN, DTYPE_BOOL, 1},
        {NAN, DTYPE_I64, INT64_MIN}, {0x1p63, DTYPE_U64, INT64_MIN}, {-0.0, DTYPE_BOOL, 0},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(scalar_cast((Scalar){.f = cases[i].from}, DTYPE_F64, cases[i].to).i, cases[i].want);
    assert_int_equal(scalar_cast((Scalar){.i = 256}, DTYPE_I32, DTYPE_BOOL).i, 1);
    assert_true(scalar_cast((Scalar){.u = UINT64_MAX}, DTYPE_U64, DTYPE_F32).f == 0x1p64);
    assert_true(scalar_cast((Scalar){.i = 2049}, DTYPE_I32, DTYPE_F16).f == 2048);
}

static void integer_operators_are_total(void **state) {
    (void)state;
    static const struct {
        ExprOp op;
        DType dtype;
        int64_t a, b, want;
    } cases[] = {
        {EXPR_ADD, DTYPE_I64, INT64_MAX, 1, INT64_MIN},
        {EXPR_MUL, DTYPE_U16, 65535, 65535, 1},
        {EXPR_ABS, DTYPE_I8, -128, 0, -128},
        {EXPR_DIV, DTYPE_I32, -7, 2, -3},
        {EXPR_DIV, DTYPE_I32, INT32_MIN, -1, INT32_MIN},
        {EXPR_DIV, DTYPE_U8, 7, 0, 0},
        {EXPR_REM, DTYPE_I64, -7, 2, -1},
        {EXPR_REM, DTYPE_I64, INT64_MIN, -1, 0},
        {EXPR_MOD, DTYPE_I64, -7, 2, 1},
        {EXPR_MOD, DTYPE_I16, 7, -2, -1},
        {EXPR_POW, DTYPE_I32, -3, 3, -27},
        {EXPR_POW, DTYPE_I32, 2, -1, 0},
        {EXPR_POW, DTYPE_I8, -1, -3, -1},
        {EXPR_SHL, DTYPE_U8, 255, 4, 240},
        {EXPR_SHL, DTYPE_U32, 1, 32, 0},
        {EXPR_SHR, DTYPE_U64, -1, 64, 0},
        {EXPR_SHR, DTYPE_I32, -8, 40, -1},
        {EXPR_LT, DTYPE_U64, -1, 1, 0},
        {EXPR_NOT, DTYPE_U8, 1, 0, 254},
        {EXPR_NOT, DTYPE_BOOL, 1, 0, 0},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(
            scalar_apply(cases[i].op, cases[i].dtype, (Scalar){.i = cases[i].a}, (Scalar){.i = cases[i].b}).i,
            cases[i].want);
    assert_int_equal(tn_div(-7, 2), -4);
    assert_int_equal(tn_div(7, 0), 0);
    assert_int_equal(tn_size(INT64_MAX / 2, 3), INT64_MAX);
    assert_int_equal(tn_size(-2, -3), 0);
}

static void float_operators_keep_signs_and_nans(void **state) {
    (void)state;
    assert_true(isnan(tn_min_f32(NAN, 1)) && isnan(tn_min_f32(1, NAN)));
    assert_true(isnan(tn_max_f64(NAN, 1)) && isnan(tn_max_f64(1, NAN)));
    assert_true(tn_mod_f32(-7, 2) == 1 && tn_rem_f32(-7, 2) == -1);
    assert_true(tn_round_f32(2.5F) == 2 && tn_round_f32(3.5F) == 4);
    assert_true(tn_sigmoid_f32(-INFINITY) == 0 && tn_sigmoid_f32(INFINITY) == 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(float16_widens_exactly),
        cmocka_unit_test(narrow_floats_round_to_nearest_even),
        cmocka_unit_test(casts_truncate_and_wrap),
        cmocka_unit_test(integer_operators_are_total),
        cmocka_unit_test(float_operators_keep_signs_and_nans),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
