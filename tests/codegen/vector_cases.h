/* The tests of the vector prelude. A file for each variant includes this and calls the runner. */
#include <float.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "codegen/prelude/vector/float64.h"
#include "codegen/prelude/vector/integer.h"
#include "codegen/prelude/vector/power.h"
#include "codegen/prelude/vector/trigonometry.h"

static const float special[] = {0,     -0.0F, 0.3F,  -0.3F,      0.5F,    -0.5F,    1,        -1,        1.5F,    2.5F,
                                -2.5F, 7,     -1e9F, 8388607.5F, FLT_MAX, -FLT_MAX, INFINITY, -INFINITY, FLT_MIN, NAN};
enum { SPECIAL_COUNT = sizeof special / sizeof special[0] };

static void assert_same(float got, float want) {
    if (isnan(want) ? !isnan(got) : tn_bitcast_u32_f32(got) != tn_bitcast_u32_f32(want))
        fail_msg("got %a, not %a", got, want);
}

static tn_vf32 specials_from(int first) {
    tn_vf32 result = {0};
    for (int lane = 0; lane < TN_LANES; lane++)
        result[lane] = special[(first + lane) % SPECIAL_COUNT];
    return result;
}

static void exact_operators_match_the_scalar_ones(void **state) {
    (void)state;
    for (int i = 0; i < SPECIAL_COUNT * SPECIAL_COUNT; i++) {
        tn_vf32 a = specials_from(i / SPECIAL_COUNT);
        tn_vf32 b = specials_from(i);
        int lane = i % TN_LANES;
        float x = a[lane];
        float y = b[lane];
        assert_same(tn_splat_vf32(x)[lane], x);
        assert_same(tn_abs_vf32(a)[lane], fabsf(x));
        assert_same(tn_neg_vf32(a)[lane], -x);
        assert_same(tn_sqrt_vf32(a)[lane], sqrtf(x));
        assert_same(tn_round_vf32(a)[lane], nearbyintf(x));
        assert_same(tn_floor_vf32(a)[lane], floorf(x));
        assert_same(tn_ceil_vf32(a)[lane], ceilf(x));
        assert_same(tn_vf32_from_vf64(tn_round_vf64(tn_cast_vf64(a)))[lane], nearbyintf(x));
        assert_same(tn_vf32_from_vf64(tn_floor_vf64(tn_cast_vf64(a)))[lane], floorf(x));
        assert_same(tn_vf32_from_vf64(tn_ceil_vf64(tn_cast_vf64(a)))[lane], ceilf(x));
        assert_same(tn_min_vf32(a, b)[lane], tn_min_f32(x, y));
        assert_same(tn_max_vf32(a, b)[lane], tn_max_f32(x, y));
        assert_same(tn_select_vf32(tn_lt_vf32(a, b), a, b)[lane], x < y ? x : y);
        assert_same(tn_vf32_from_vbool(tn_not_vbool(tn_le_vf32(a, b)))[lane], x <= y ? 0 : 1);
        if (isnan(y))
            continue;
        assert_same(tn_min_bound_vf32(a, b)[lane], y < x ? y : x);
        assert_same(tn_max_bound_vf32(a, b)[lane], y > x ? y : x);
    }
    assert_same(tn_fma_vf32(tn_splat_vf32(2), tn_splat_vf32(3), tn_splat_vf32(4))[1], 10);
    assert_int_equal(tn_splat_vbool(true)[2], -1);
}

static void parts_stop_at_the_end_of_memory(void **state) {
    (void)state;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *memory = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(memory + page, page, PROT_NONE), 0);
    for (int count = 0; count <= TN_LANES; count++) {
        float *tail = (float *)(memory + page) - count;
        tn_store_part_vf32(tail, specials_from(count), count);
        tn_vf32 loaded = tn_load_part_vf32(tail, count);
        for (int lane = 0; lane < TN_LANES; lane++) {
            assert_same(loaded[lane], lane < count ? specials_from(count)[lane] : 0);
            assert_int_equal(tn_prefix_vbool(count)[lane], lane < count ? -1 : 0);
        }
    }
    munmap(memory, 2 * page);
}

/* A splat that gcc 12 and 13 hoist wrongly when it is split: see tn_opaque_vf32. */
static void splits_a_reinterpreted_splat_in_a_loop(void **state) {
    (void)state;
    enum { ROWS = 15 };
    int32_t *words = test_calloc(ROWS + 1, 6 * sizeof *words), *bits = test_malloc(sizeof *bits);
    double *wide = test_calloc(ROWS, TN_LANES * sizeof *wide);
    *bits = (int32_t)tn_bitcast_u32_f32(1.5F) - 1;
    for (int64_t row = 0; row < ROWS; row++)
        tn_store_part_vi32(words + 6 * row, tn_splat_vi32(*bits + 1), 2);
    for (int64_t row = 0; row < ROWS; row++)
        tn_store_part_vi32(words + 6 * row + 2, tn_splat_vi32(*bits + 1), 4);
    for (int64_t row = 0; row < ROWS; row++)
        tn_store_part_vf64(wide + TN_LANES * row, tn_cast_vf64((tn_vf32)tn_splat_vi32(*bits + 1)), TN_LANES);
    for (int i = 0; i < 6 * (ROWS + 1); i++)
        assert_int_equal(words[i], i < 6 * ROWS ? *bits + 1 : 0);
    for (int i = 0; i < TN_LANES * ROWS; i++)
        assert_same((float)wide[i], 1.5F);
    test_free(words);
    test_free(bits);
    test_free(wide);
}

static void folds_take_every_lane(void **state) {
    (void)state;
    for (int lane = 0; lane < TN_LANES; lane++) {
        tn_vf32 a = tn_splat_vf32(2);
        a[lane] = 6;
        assert_same(tn_fold_add_vf32(a), 2 * TN_LANES + 4);
        assert_same(tn_fold_mul_vf32(a), 3 << TN_LANES);
        assert_same(tn_fold_max_vf32(a), 6);
        assert_same(tn_fold_min_vf32(-a), -6);
        a[lane] = NAN;
        assert_same(tn_fold_max_vf32(a), NAN);
        assert_same(tn_fold_min_vf32(a), NAN);
    }
}

static void transposes_a_square(void **state) {
    (void)state;
    tn_vf32 rows[TN_LANES];
    for (int i = 0; i < TN_LANES * TN_LANES; i++)
        rows[i % TN_LANES][i / TN_LANES] = (float)i;
    tn_transpose_vf32(rows);
    for (int i = 0; i < TN_LANES * TN_LANES; i++)
        assert_same(rows[i / TN_LANES][i % TN_LANES], (float)i);
}

enum { EXP, LOG, ERF, TANH, SIGMOID, SIN, COS, TAN, ASIN, ACOS, ATAN, SINH, COSH, ASINH, ACOSH, ATANH, FUNCTION_COUNT };

static tn_vf32 approximate(int function, tn_vf32 x) {
    return function == EXP       ? tn_exp_vf32(x)
           : function == LOG     ? tn_log_vf32(x)
           : function == ERF     ? tn_erf_vf32(x)
           : function == TANH    ? tn_tanh_vf32(x)
           : function == SIGMOID ? tn_sigmoid_vf32(x)
           : function == SIN     ? tn_sin_vf32(x)
           : function == COS     ? tn_cos_vf32(x)
           : function == TAN     ? tn_tan_vf32(x)
           : function == ASIN    ? tn_asin_vf32(x)
           : function == ACOS    ? tn_acos_vf32(x)
           : function == ATAN    ? tn_atan_vf32(x)
           : function == SINH    ? tn_sinh_vf32(x)
           : function == COSH    ? tn_cosh_vf32(x)
           : function == ASINH   ? tn_asinh_vf32(x)
           : function == ACOSH   ? tn_acosh_vf32(x)
                                 : tn_atanh_vf32(x);
}

static double reference(int function, double x) {
    static double (*const library[])(double) = {exp,  log,  erf,  tanh, NULL, sin,   cos,   tan,
                                                asin, acos, atan, sinh, cosh, asinh, acosh, atanh};
    return function == SIGMOID ? 1 / (1 + exp(-x)) : library[function](x);
}

static void check_error(int function, float x, float got) {
    double want = reference(function, x);
    if (!isfinite((float)want))
        assert_same(got, (float)want);
    else if (!(fabs(got - want) <= FLT_TRUE_MIN + (function < SIN ? 4e-7 : 6e-7) * fabs(want)))
        fail_msg("function %d of %.9g is %.9g, not %.9g", function, x, got, want);
}

static void functions_keep_their_error_bound(void **state) {
    (void)state;
    const uint32_t step = 3001;
    for (int function = 0; function < FUNCTION_COUNT; function++) {
        for (uint64_t first = 0; first <= UINT32_MAX; first += step * (uint64_t)TN_LANES) {
            tn_vf32 x = (tn_vf32)((tn_vu32){TN_EACH_LANE(TN_PLUS, 0)} * step + (uint32_t)first);
            tn_vf32 y = approximate(function, x);
            for (int lane = 0; lane < TN_LANES; lane++)
                check_error(function, x[lane], y[lane]);
        }
    }
}

static void functions_reach_their_limits_exactly(void **state) {
    (void)state;
    static const float inputs[] = {0, -0.0F, INFINITY, -INFINITY, -FLT_MAX, -1e4F, NAN};
    for (int function = 0; function < FUNCTION_COUNT; function++)
        for (size_t i = 0; i < (function < SIN ? sizeof inputs / sizeof inputs[0] : 4); i++)
            assert_same(approximate(function, tn_splat_vf32(inputs[i]))[1], (float)reference(function, inputs[i]));
    assert_same(tn_log_vf32(tn_splat_vf32(1))[0], 0);
}

static void powers_are_rounded_once(void **state) {
    (void)state;
    for (int i = 0; i < SPECIAL_COUNT * SPECIAL_COUNT; i++) {
        tn_vf32 x = specials_from(i / SPECIAL_COUNT), y = specials_from(i);
        assert_same(tn_pow_vf32(x, y)[1], (float)pow((double)x[1], y[1]));
    }
    for (int exponent = 0; exponent <= 10; exponent++)
        assert_same(tn_pow_vf32(tn_splat_vf32(-10), tn_splat_vf32((float)exponent))[0], (float)pow(-10, exponent));
    for (uint32_t bits = 1; bits < 0x7f800000; bits += 30011) {
        float x = tn_bitcast_f32_u32(bits), y = (float)(bits % 2001) / 250 - 4;
        double got = tn_pow_vf32(tn_splat_vf32(x), tn_splat_vf32(y))[0], want = pow((double)x, y);
        if (got != (float)want && !(fabs(got - want) <= FLT_TRUE_MIN + 7e-8 * want))
            fail_msg("%.9g to the power %.9g is %.9g, not %.9g", x, y, got, want);
    }
}

static int run_vector_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exact_operators_match_the_scalar_ones),
        cmocka_unit_test(parts_stop_at_the_end_of_memory),
        cmocka_unit_test(splits_a_reinterpreted_splat_in_a_loop),
        cmocka_unit_test(powers_are_rounded_once),
        cmocka_unit_test(folds_take_every_lane),
        cmocka_unit_test(transposes_a_square),
        cmocka_unit_test(functions_keep_their_error_bound),
        cmocka_unit_test(functions_reach_their_limits_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
