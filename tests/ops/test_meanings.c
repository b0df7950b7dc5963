/* What each op computes, seen by building it on constants. The expected numbers are worked out by hand. */
#include "helpers/ops_fixture.h"
#include "ops/meaning.h"

static void elementwise_ops_broadcast(void **state) {
    Builder *b = *state;
    Value *column = TENSOR(DTYPE_F32, SHAPE(2, 1), 1, 10);
    Value *row = counting(b, SHAPE(1, 3));
    ASSERT_ELEMENTS(build_binary(b, &op_sub, column, row), 1, 0, -1, 10, 9, 8);
    ASSERT_ELEMENTS(build_ternary(b, &op_select, build_binary(b, &op_le, column, row), column, row), 0, 1, 1, 0, 1, 2);
    Value *half = TENSOR(DTYPE_F16, SHAPE(2), 2048, 1);
    ASSERT_ELEMENTS(build_binary(b, &op_add, half, build_number(b, half, 1)), 2048, 2);
}

static void quantizing_rounds_to_even_and_saturates(void **state) {
    Builder *b = *state;
    Value *x = TENSOR(DTYPE_F32, SHAPE(5), 1, 3, -1000, 1000, 1e30);
    Value *scale = TENSOR(DTYPE_F32, SHAPE(1), 2);
    Value *zero = TENSOR(DTYPE_U8, SHAPE(1), 3);
    Value *levels = build_ternary(b, &op_quantize, x, scale, zero);
    ASSERT_ELEMENTS(levels, 3, 5, 0, 255, 255);
    ASSERT_ELEMENTS(build_ternary(b, &op_dequantize, levels, scale, zero), 0, 4, -6, 504, 504);
    ASSERT_ELEMENTS(build_ternary(b, &op_quantize, x, scale, TENSOR(DTYPE_I32, SHAPE(1), 0)), 0, 2, -500, 500,
                    INT32_MAX);
}

static void views_move_elements(void **state) {
    Builder *b = *state;
    Value *x = counting(b, SHAPE(2, 3));
    ASSERT_ELEMENTS(build_transpose(b, x, &INTS(1, 0)), 0, 3, 1, 4, 2, 5);
    ASSERT_ELEMENTS(build_slice(b, x, &(SliceAttributes){*SHAPE(1, 2), *SHAPE(2, 2), INTS(-1, -2)}), 5, 3, 2, 0);
    ASSERT_ELEMENTS(build_broadcast(b, counting(b, SHAPE(2, 1)), SHAPE(2, 2)), 0, 0, 1, 1);
    Value *parts[] = {x, counting(b, SHAPE(2, 0)), TENSOR(DTYPE_F32, SHAPE(2, 1), 8, 9), x};
    ASSERT_ELEMENTS(build_concat(b, parts, 4, 1), 0, 1, 2, 8, 0, 1, 2, 3, 4, 5, 9, 3, 4, 5);
}

static Value *padded(Builder *b, Value *x, PadMode mode, int before, int after) {
    return build_pad(b, x, build_number(b, x, 9), &(PadAttributes){*SHAPE(before), *SHAPE(after), mode});
}

static void pads_may_exceed_the_axis(void **state) {
    Builder *b = *state;
    Value *x = counting(b, SHAPE(3));
    ASSERT_ELEMENTS(padded(b, x, PAD_CONSTANT, 1, 2), 9, 0, 1, 2, 9, 9);
    ASSERT_ELEMENTS(padded(b, x, PAD_EDGE, 2, 1), 0, 0, 0, 1, 2, 2);
    ASSERT_ELEMENTS(padded(b, x, PAD_WRAP, 4, 1), 2, 0, 1, 2, 0, 1, 2, 0);
    ASSERT_ELEMENTS(padded(b, x, PAD_REFLECT, 2, 2), 2, 1, 0, 1, 2, 1, 0);
    ASSERT_ELEMENTS(padded(b, x, PAD_REFLECT, 5, 3), 1, 0, 1, 2, 1, 0, 1, 2, 1, 0, 1);
    ASSERT_ELEMENTS(padded(b, TENSOR(DTYPE_F32, SHAPE(1), 4), PAD_REFLECT, 1, 1), 4, 4, 4);
    ASSERT_ELEMENTS(padded(b, counting(b, SHAPE(0)), PAD_CONSTANT, 1, 1), 9, 9);
}

static void gathers_count_from_either_end(void **state) {
    Builder *b = *state;
    Value *x = counting(b, SHAPE(2, 3));
    Value *indices = TENSOR(DTYPE_I32, SHAPE(2, 2), -1, 0, 1, -3);
    ASSERT_ELEMENTS(build_gather(b, &op_gather, x, indices, 1), 2, 0, 1, 0, 5, 3, 4, 3);
    ASSERT_ELEMENTS(build_gather(b, &op_gather_elements, x, indices, 1), 2, 0, 4, 3);
    ASSERT_ELEMENTS(build_gather(b, &op_gather, x, build_scalar(b, DTYPE_I64, 0, (Scalar){.i = -1}), 0), 3, 4, 5);
}

static void reductions_combine_their_axes(void **state) {
    Builder *b = *state;
    Value *x = counting(b, SHAPE(2, 2, 2));
    ASSERT_ELEMENTS(build_reduce(b, x, REDUCE_SUM, &INTS(0, 2)), 10, 18);
    ASSERT_ELEMENTS(build_reduce(b, x, REDUCE_PRODUCT, &INTS(1)), 0, 3, 24, 35);
    ASSERT_ELEMENTS(build_reduce(b, counting(b, SHAPE(2, 0)), REDUCE_PRODUCT, &INTS(1)), 1, 1);
    Value *flags = TENSOR(DTYPE_BOOL, SHAPE(3, 2), 0, 0, 0, 1, 1, 1);
    ASSERT_ELEMENTS(build_reduce(b, flags, REDUCE_MIN, &INTS(1)), 0, 0, 1);
    ASSERT_ELEMENTS(build_reduce(b, flags, REDUCE_MAX, &INTS(1)), 0, 1, 1);
}

static void padding_takes_no_part_in_a_pool(void **state) {
    Builder *b = *state;
    Value *x = TENSOR(DTYPE_F32, SHAPE(1, 4, 1), -1, -2, -3, -4);
    Window window = {INTS(3), INTS(2), INTS(1), *SHAPE(1), *SHAPE(2)};
    ASSERT_ELEMENTS(build_pool(b, x, REDUCE_MAX, &window), -1, -2, -4);
    ASSERT_ELEMENTS(build_pool(b, x, REDUCE_SUM, &window), -3, -9, -4);
}

static void contractions_sum_products(void **state) {
    Builder *b = *state;
    ASSERT_ELEMENTS(build_matmul(b, counting(b, SHAPE(2, 1, 3)), counting(b, SHAPE(1, 3, 2)), false), 10, 13, 28, 40);
    ASSERT_ELEMENTS(build_matmul(b, counting(b, SHAPE(1, 0)), counting(b, SHAPE(0, 2)), false), 0, 0);
    /* Two groups of two channels, and taps at -1 and +1. */
    ConvAttributes conv = {{INTS(2), INTS(1), INTS(2), *SHAPE(1), *SHAPE(0)}, 2};
    ASSERT_ELEMENTS(build_conv(b, counting(b, SHAPE(1, 3, 4)), counting(b, SHAPE(2, 2, 2)), &conv), 19, 79, 37, 153);
}

/* Keeps the index at which a graph input is read. */
static Expr record_index(Meaning *meaning, const Value *value, const Index *index) {
    if (value->node)
        return NULL;
    *(Index *)meaning->user = *index;
    return expr_number(meaning->pool, value->dtype, 1);
}

static void reshape_divides_only_merged_axes(void **state) {
    Builder *b = *state;
    Sym batch = SIZE("batch");
    Sym length = SIZE("length");
    Value *x = INPUT(DTYPE_F32, SYMS(batch, NUMBER(1), length, NUMBER(12), NUMBER(64), NUMBER(6)));
    Value *y = build_reshape(b, x, SYMS(NUMBER(1), batch, length, NUMBER(768), NUMBER(2), NUMBER(3)));
    Index index = index_variables(&y->shape);
    Index read = {.flat = NULL};
    Meaning meaning = meaning_create(b->pool, record_index, &read);
    meaning_read(&meaning, y, &index);
    Sym want[] = {index.at[1],
                  NUMBER(0),
                  index.at[2],
                  sym_over(index.at[3], 64),
                  sym_mod(index.at[3], NUMBER(64)),
                  sym_add(sym_times(index.at[4], 3), index.at[5])};
    assert_memory_equal(read.at, want, sizeof want);
    assert_ptr_equal(read.flat, index_flatten(b->pool, &index, &y->shape));
}

static void equal_reads_share_their_reduction(void **state) {
    Builder *b = *state;
    Value *sum = build_reduce(b, INPUT(DTYPE_F32, SHAPE(4, 5)), REDUCE_SUM, &INTS(1));
    Index index = index_variables(&sum->shape);
    Index read;
    Meaning meaning = meaning_create(b->pool, record_index, &read);
    Expr square = meaning_read(&meaning, build_binary(b, &op_mul, sum, sum), &index);
    assert_int_equal(square->args[0]->op, EXPR_REDUCE);
    assert_ptr_equal(square->args[0], square->args[1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        BUILDER_TEST(elementwise_ops_broadcast),
        BUILDER_TEST(quantizing_rounds_to_even_and_saturates),
        BUILDER_TEST(views_move_elements),
        BUILDER_TEST(pads_may_exceed_the_axis),
        BUILDER_TEST(gathers_count_from_either_end),
        BUILDER_TEST(reductions_combine_their_axes),
        BUILDER_TEST(padding_takes_no_part_in_a_pool),
        BUILDER_TEST(contractions_sum_products),
        BUILDER_TEST(reshape_divides_only_merged_axes),
        BUILDER_TEST(equal_reads_share_their_reduction),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
