/* A fresh builder for each test of the ops, and short ways to make values and to look at them. */
#ifndef TENON_TESTS_OPS_FIXTURE_H
#define TENON_TESTS_OPS_FIXTURE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "ops/constant.h"
#include "ops/ops.h"

/* The state of a test is its Builder. */
static inline int create_builder(void **state) {
    Arena *arena = calloc(1, sizeof *arena);
    Context *context = context_create(arena, &op_table);
    Builder *builder = ARENA_NEW(arena, Builder);
    *builder = builder_create(context, graph_create(context)->body);
    *state = builder;
    return 0;
}

static inline int free_builder(void **state) {
    Arena *arena = ((Builder *)*state)->context->arena;
    arena_free(arena);
    free(arena);
    return 0;
}

#define BUILDER_TEST(test) cmocka_unit_test_setup_teardown(test, create_builder, free_builder)

/* The macros below use the variable `b`, a Builder. */
#define ARRAY(Type, ...) (Type[]){__VA_ARGS__}, COUNT_OF(((Type[]){__VA_ARGS__}))
#define INTS(...) ((Ints){COUNT_OF(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})
#define SYMS(...) (&(Shape){COUNT_OF(((Sym[]){__VA_ARGS__})), {__VA_ARGS__}})
#define SHAPE(...) static_shape(b, INTS(__VA_ARGS__))
#define NUMBER(value) sym_const(b->pool, value)
#define SIZE(name) sym_symbol(b->pool, name, 0, SYM_MAX_SIZE)
#define INPUT(dtype, shape) region_add_parameter(b->context, b->region, dtype, shape)
#define TENSOR(dtype, shape, ...) tensor_of(b, dtype, shape, ARRAY(double, __VA_ARGS__))
#define ASSERT_ELEMENTS(value, ...) assert_elements(b, value, ARRAY(double, __VA_ARGS__))

static inline const Shape *static_shape(const Builder *b, Ints sizes) {
    Shape shape = shape_from_ints(b->pool, sizes.at, sizes.count);
    return arena_copy(b->context->arena, &shape, sizeof shape);
}

/* With no `numbers`, the elements count up from 0. */
static inline Value *tensor_of(Builder *b, DType dtype, const Shape *shape, const double *numbers, int count) {
    assert_int_equal(shape_static_count(shape), count);
    void *data = ARENA_ARRAY(b->context->arena, Scalar, count);
    for (int i = 0; i < count; i++)
        scalar_store(dtype, data, i, scalar_cast((Scalar){.f = numbers ? numbers[i] : i}, DTYPE_F64, dtype));
    return build_constant(b, dtype, shape, data);
}

static inline Value *counting(Builder *b, const Shape *shape) {
    return tensor_of(b, DTYPE_F32, shape, NULL, (int)shape_static_count(shape));
}

static inline void assert_built(const Builder *b) {
    if (b->failed)
        fail_msg("%s", b->context->diagnostic.message);
}

static inline void assert_elements(const Builder *b, const Value *value, const double *expected, int count) {
    assert_built(b);
    assert_true(value->constant_depth > 0);
    assert_int_equal(shape_static_count(&value->shape), count);
    const void *data = constant_data(b->pool, value);
    for (int i = 0; i < count; i++) {
        double got = scalar_cast(scalar_load(value->dtype, data, i), value->dtype, DTYPE_F64).f;
        if (got != expected[i])
            fail_msg("element %d is %g, not %g", i, got, expected[i]);
    }
}

static inline int count_nodes(const Builder *b, const OpDef *op) {
    int count = 0;
    FOR_EACH_NODE (node, b->region)
        count += node->op == op;
    return count;
}

#endif
