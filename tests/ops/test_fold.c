/* What the builder folds, and what it must leave to run time. */
#include "helpers/ops_fixture.h"

#define ASSERT_SYMBOLS(value, ...) assert_symbols(value, ARRAY(Sym, __VA_ARGS__))

static void assert_symbols(const Value *value, const Sym *expected, int count) {
    assert_non_null(value->elements);
    assert_int_equal(shape_static_count(&value->shape), count);
    for (int i = 0; i < count; i++)
        assert_string_equal(sym_text(value->elements[i]), sym_text(expected[i]));
}

static void copies_are_their_operand(void **state) {
    Builder *b = *state;
    Value *x = INPUT(DTYPE_F32, SHAPE(3, 3));
    assert_ptr_equal(build_reshape(b, x, &x->shape), x);
    assert_ptr_equal(build_broadcast(b, x, &x->shape), x);
    assert_ptr_equal(build_transpose(b, x, &INTS(0, 1)), x);
    assert_ptr_equal(build_cast(b, x, DTYPE_F32), x);
    assert_ptr_equal(build_slice_axis(b, x, 0, NUMBER(0), NUMBER(3)), x);
    assert_ptr_equal(build_concat(b, (Value *[]){counting(b, SHAPE(0, 3)), x}, 2, 0), x);
    assert_ptr_not_equal(build_transpose(b, x, &INTS(1, 0)), x);
    assert_ptr_not_equal(build_slice(b, x, &(SliceAttributes){*SHAPE(0, 2), x->shape, INTS(1, -1)}), x);
    assert_ptr_not_equal(build_gather(b, &op_gather, x, TENSOR(DTYPE_I64, SHAPE(3), 2, 1, 0), 0), x);
}

static void shape_arithmetic_stays_symbolic(void **state) {
    Builder *b = *state;
    Sym n = SIZE("n");
    Value *shape = build_symbols(b, DTYPE_I64, SHAPE(3), (Sym[]){n, NUMBER(3), NUMBER(8)});
    Value *picked = build_gather(b, &op_gather, shape, TENSOR(DTYPE_I64, SHAPE(2), -1, 0), 0);
    ASSERT_SYMBOLS(picked, NUMBER(8), n);
    ASSERT_SYMBOLS(build_concat(b, (Value *[]){picked, TENSOR(DTYPE_I64, SHAPE(1), -1)}, 2, 0), NUMBER(8), n,
                   NUMBER(-1));
    ASSERT_SYMBOLS(build_reduce(b, shape, REDUCE_PRODUCT, &INTS(0)), sym_times(n, 24));
    ASSERT_SYMBOLS(build_binary(b, &op_div, picked, build_number(b, picked, 2)), NUMBER(4), sym_over(n, 2));
    ASSERT_ELEMENTS(build_slice_axis(b, shape, 0, NUMBER(1), NUMBER(2)), 3, 8);
    Value *unset = build_binary(b, &op_eq, picked, build_number(b, picked, -1));
    ASSERT_ELEMENTS(unset, 0, 0);
    ASSERT_SYMBOLS(build_ternary(b, &op_select, unset, build_number(b, picked, 1), picked), NUMBER(8), n);
    Value *limit = build_scalar(b, DTYPE_I64, 1, (Scalar){.i = INT64_MAX});
    ASSERT_SYMBOLS(build_binary(b, &op_min, picked, limit), NUMBER(8), n);
    assert_null(build_binary(b, &op_add, picked, limit)->elements);
    assert_int_equal(count_nodes(b, &op_guard), 0);
}

static void narrow_integers_stay_symbolic_unless_they_may_wrap(void **state) {
    Builder *b = *state;
    Sym n = SIZE("n");
    Value *narrow = build_cast(b, build_symbols(b, DTYPE_I64, SHAPE(1), &n), DTYPE_I32);
    ASSERT_SYMBOLS(build_cast(b, build_binary(b, &op_sub, narrow, build_number(b, narrow, 1)), DTYPE_I64),
                   sym_plus(n, -1));
    assert_null(build_binary(b, &op_mul, narrow, narrow)->elements);
    assert_null(build_cast(b, narrow, DTYPE_U8)->elements);
}

static void a_symbolic_divisor_is_guarded(void **state) {
    Builder *b = *state;
    Sym n = SIZE("n");
    Value *size = build_symbols(b, DTYPE_I64, SHAPE(1), &n);
    b->trusted = true;
    assert_null(build_binary(b, &op_div, build_number(b, size, 12), size)->elements);
    b->trusted = false;
    ASSERT_SYMBOLS(build_binary(b, &op_div, build_number(b, size, 12), size), sym_div(NUMBER(12), n));
    assert_int_equal(count_nodes(b, &op_guard), 1);
}

static void what_fails_is_left_to_run_time(void **state) {
    Builder *b = *state;
    Value *indices = TENSOR(DTYPE_I64, SHAPE(2), 0, 3);
    assert_int_equal(build_gather(b, &op_gather, counting(b, SHAPE(3)), indices, 0)->constant_depth, 0);
    assert_int_equal(build_gather(b, &op_gather, counting(b, SHAPE(0)), indices, 0)->constant_depth, 0);
    assert_int_equal(build_binary(b, &op_div, indices, indices)->constant_depth, 0);
}

static void a_slice_at_a_symbol_is_no_constant(void **state) {
    Builder *b = *state;
    assert_int_equal(build_slice_axis(b, counting(b, SHAPE(9)), 0, SIZE("n"), NUMBER(2))->constant_depth, 0);
    assert_null(build_slice_axis(b, build_iota(b, SHAPE(9), 0), 0, SIZE("n"), NUMBER(2))->elements);
}

static void weights_are_not_copied(void **state) {
    Builder *b = *state;
    Value *weights = counting(b, SHAPE(100, 60));
    assert_ptr_equal(build_reshape(b, weights, SHAPE(6000))->data, weights->data);
    Value *lazy = build_reshape(b, build_transpose(b, weights, &INTS(1, 0)), SHAPE(40, 150));
    lazy = build_concat(b, (Value *[]){lazy, build_unary(b, &op_neg, lazy)}, 2, 0);
    assert_int_equal(lazy->constant_depth, 5);
    assert_null(lazy->data);
    const float *data = constant_data(b->pool, lazy);
    for (int i = 0; i < 6000; i++) {
        int want = i % 100 * 60 + i / 100;
        assert_true(data[i] == want && data[6000 + i] == -want);
    }
}

static void a_long_lazy_chain_is_cut(void **state) {
    Builder *b = *state;
    Value *value = counting(b, SHAPE(5000));
    for (int i = 0; i < 40; i++) {
        value = build_binary(b, &op_add, value, build_number(b, value, 1));
        assert_in_range(value->constant_depth, 1, 12);
    }
    ASSERT_ELEMENTS(build_slice_axis(b, value, 0, NUMBER(4998), NUMBER(2)), 5038, 5039);
}

static void large_work_is_left_to_run_time(void **state) {
    Builder *b = *state;
    Value *filled = build_broadcast(b, TENSOR(DTYPE_F32, SHAPE(1, 1), 7), SHAPE(1 << 20, 1 << 20));
    assert_int_equal(filled->constant_depth, 0);
    Value *square = counting(b, SHAPE(400, 400));
    assert_int_equal(build_matmul(b, square, square, false)->constant_depth, 0);
    assert_int_equal(build_reduce(b, square, REDUCE_MAX, &INTS(0))->constant_depth, 1);
}

static void an_empty_result_is_a_constant(void **state) {
    Builder *b = *state;
    assert_non_null(value_producer(build_unary(b, &op_exp, INPUT(DTYPE_F32, SHAPE(3, 0))), &op_constant));
}

static void uniform_constants_are_recognised(void **state) {
    Builder *b = *state;
    Scalar element = {.f = 0};
    Value *sevens = TENSOR(DTYPE_F32, SHAPE(1, 2), 7, 7);
    assert_true(constant_is_uniform(build_broadcast(b, sevens, SYMS(SIZE("n"), NUMBER(2))), &element) &&
                element.f == 7);
    Value *ramp = counting(b, SHAPE(5000));
    assert_true(constant_is_uniform(build_binary(b, &op_sub, ramp, ramp), &element) && element.f == 0);
    assert_false(constant_is_uniform(build_binary(b, &op_max, ramp, build_number(b, ramp, 4998)), &element));
    assert_false(constant_is_uniform(TENSOR(DTYPE_F32, SHAPE(2), 0, -0.0), &element));
    assert_false(constant_is_uniform(counting(b, SHAPE(0)), &element));
}

static void any_byte_but_zero_is_true(void **state) {
    Builder *b = *state;
    const Value *flags = build_constant(b, DTYPE_BOOL, SHAPE(4), (const uint8_t[]){0, 1, 2, 255});
    assert_memory_equal(flags->data, ((uint8_t[]){0, 1, 1, 1}), 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        BUILDER_TEST(copies_are_their_operand),
        BUILDER_TEST(shape_arithmetic_stays_symbolic),
        BUILDER_TEST(narrow_integers_stay_symbolic_unless_they_may_wrap),
        BUILDER_TEST(a_symbolic_divisor_is_guarded),
        BUILDER_TEST(what_fails_is_left_to_run_time),
        BUILDER_TEST(a_slice_at_a_symbol_is_no_constant),
        BUILDER_TEST(weights_are_not_copied),
        BUILDER_TEST(a_long_lazy_chain_is_cut),
        BUILDER_TEST(large_work_is_left_to_run_time),
        BUILDER_TEST(an_empty_result_is_a_constant),
        BUILDER_TEST(any_byte_but_zero_is_true),
        BUILDER_TEST(uniform_constants_are_recognised),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
