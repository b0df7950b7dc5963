/* What the type rules refuse and in which words, and which guards they add. */
#include "helpers/ops_fixture.h"

#define FLOATS(...) INPUT(DTYPE_F32, SHAPE(__VA_ARGS__))

/* Clears the failure, so that the test can go on. */
static void assert_refused(Builder *b, const void *built, const char *message) {
    assert_null(built);
    assert_true(b->failed);
    assert_string_equal(b->context->diagnostic.message, message);
    b->failed = false;
}

static void elementwise_rules(void **state) {
    Builder *b = *state;
    Value *x = FLOATS(2, 3);
    Value *integers = INPUT(DTYPE_I64, SHAPE(2, 3));
    assert_refused(b, build_binary(b, &op_add, x, FLOATS(1, 4)),
                   "cannot broadcast shapes 2x3 and 1x4: along axis 1, their sizes are 3 and 4");
    assert_refused(b, build_binary(b, &op_add, x, FLOATS(3)), "needs inputs of equal rank but gets shapes 2x3 and 3");
    assert_refused(b, build_binary(b, &op_lt, x, integers),
                   "needs inputs of one element type but gets float32 and int64");
    assert_refused(b, build_unary(b, &op_exp, integers), "needs floating-point numbers as its input but gets int64");
    assert_refused(b, build_ternary(b, &op_select, x, x, x), "needs bools as its condition but gets float32");
    assert_refused(b, build_ternary(b, &op_quantize, x, x, x), "needs integers as its zero point but gets float32");
    assert_refused(b, build_cast(b, x, DTYPE_NONE), "needs an element type");
}

static void movement_rules(void **state) {
    Builder *b = *state;
    Value *x = FLOATS(2, 3);
    assert_refused(b, build_reshape(b, x, SHAPE(7)), "cannot reshape 2x3 (6 elements) to 7 (7 elements)");
    assert_refused(b, build_reshape(b, x, SHAPE(-2, -3)), "the shape -2,-3 has a negative size along axis 0");
    assert_refused(b, build_transpose(b, x, &INTS(1, 1)), "its permutation must name each axis once, but lacks axis 0");
    assert_refused(b, build_broadcast(b, x, SHAPE(2, 6)),
                   "cannot broadcast 2x3 to 2x6: along axis 1, the size 3 is neither 1 nor 6");
    assert_refused(b, build_slice_axis(b, x, 1, NUMBER(2), NUMBER(2)),
                   "takes elements 2 to 3 along axis 1, but its input has shape 2x3");
    assert_refused(b, build_concat(b, (Value *[]){x, FLOATS(2, 4)}, 2, 0),
                   "cannot join shapes 2x3 and 2x4 along axis 0: along axis 1, their sizes are 3 and 4");
    assert_refused(b, build_concat(b, &x, 1, 2), "a tensor of shape 2x3 has no axis 2");
    assert_refused(b, build_pad(b, FLOATS(0), FLOATS(1), &(PadAttributes){*SHAPE(1), *SHAPE(0), PAD_EDGE}),
                   "cannot pad axis 0 of 0 in edge mode, since that axis is empty");
    assert_refused(b, build_gather(b, &op_gather, x, x, 0), "needs indices of type int64 or narrower but gets float32");
    assert_refused(b, build_gather(b, &op_gather_elements, x, INPUT(DTYPE_I64, SHAPE(3, 9)), 1),
                   "its indices of shape 3x9 reach beyond its input of shape 2x3 along axis 0");
    assert_refused(b, build_broadcast(b, FLOATS(1, 1), SHAPE(INT64_MAX / 2, 5)), "a size is too large to compute with");
}

static void reduction_and_contraction_rules(void **state) {
    Builder *b = *state;
    ConvAttributes conv = {{INTS(3, 3), INTS(1, 1), INTS(1, 1), *SHAPE(0, 0), *SHAPE(0, 0)}, 1};
    Value *weights = FLOATS(8, 1, 3, 3);
    assert_refused(b, build_conv(b, FLOATS(1, 1, 28, 28), weights, &conv), "needs 1 input channel but gets 28");
    assert_refused(b, build_conv(b, FLOATS(1, 5, 2, 1), weights, &conv),
                   "its window spans 3 along spatial axis 1, but its input has only 2 there, padding included");
    conv.groups = 3;
    assert_refused(b, build_conv(b, FLOATS(1, 5, 5, 3), weights, &conv),
                   "cannot divide its 8 output channels into 3 groups");
    conv.window.strides.at[0] = 0;
    assert_refused(
        b, build_pool(b, FLOATS(1, 5, 5, 3), REDUCE_MAX, &conv.window),
        "along spatial axis 0, its kernel size 3, stride 0 and dilation 1 must each be from 1 to 2147483647");
    assert_refused(b, build_matmul(b, FLOATS(2, 3), FLOATS(4, 5), false),
                   "cannot multiply 2x3 by 4x5: the first has 3 columns but the second has 4 rows");
    assert_refused(b, build_reduce(b, FLOATS(2, 3), REDUCE_SUM, &INTS(1, 1)),
                   "its axes must be distinct and in rising order");
}

static void unknown_sizes_become_one_guard(void **state) {
    Builder *b = *state;
    Value *x = INPUT(DTYPE_F32, SYMS(SIZE("n")));
    Value *five = FLOATS(5);
    build_binary(b, &op_add, x, x);
    build_slice_axis(b, x, 0, NUMBER(0), x->shape.dims[0]);
    assert_int_equal(count_nodes(b, &op_guard), 0);
    assert_true(shape_equal(&build_binary(b, &op_add, x, five)->shape, &five->shape));
    build_binary(b, &op_mul, x, five);
    assert_int_equal(count_nodes(b, &op_guard), 1);
}

static Region *branch_giving(Builder *b, Value *value) {
    Region *region = region_create(b->context, b->region);
    LIST_PUSH(b->context->arena, region->results, value);
    return region;
}

static void if_binds_the_sizes_that_differ(void **state) {
    Builder *b = *state;
    Value *condition = INPUT(DTYPE_BOOL, SHAPE(1));
    Node *node = build_if(b, condition, branch_giving(b, FLOATS(2, 3)), branch_giving(b, FLOATS(2, 7)));
    assert_int_equal(node->binds.count, 1);
    Sym size = node->binds.at[0];
    assert_true(shape_equal(&node->results[0]->shape, SYMS(NUMBER(2), size)));
    assert_true(size->low == 3 && size->high == 7);
    assert_refused(b, build_if(b, condition, branch_giving(b, FLOATS(2)), branch_giving(b, FLOATS(2, 1))),
                   "its branches give float32[2] and float32[2x1] as output 0");
}

static void run_time_elements_are_bound(void **state) {
    Builder *b = *state;
    const Sym *elements = build_elements(b, INPUT(DTYPE_U8, SHAPE(2)));
    assert_true(elements[0] != elements[1] && elements[1]->low == 0 && elements[1]->high == 255);
    assert_ptr_equal(build_elements(b, TENSOR(DTYPE_I32, SHAPE(1), -4))[0], NUMBER(-4));
    assert_int_equal(count_nodes(b, &op_bind), 1);
    assert_refused(b, build_elements(b, FLOATS(2)), "needs integers but gets float32");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        BUILDER_TEST(elementwise_rules),
        BUILDER_TEST(movement_rules),
        BUILDER_TEST(reduction_and_contraction_rules),
        BUILDER_TEST(unknown_sizes_become_one_guard),
        BUILDER_TEST(if_binds_the_sizes_that_differ),
        BUILDER_TEST(run_time_elements_are_bound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
