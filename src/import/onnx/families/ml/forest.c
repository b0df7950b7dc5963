/* Builds the call that walks decision trees. */
#include "import/onnx/families/ml/forest.h"

#include "layers/rearrange.h"
#include "ops/routines/routines.h"
#include "runtime/abi.h"

#include <math.h>

int32_t forest_outcomes(int mode, bool is_missing_true) {
    static const int32_t outcomes[MODE_COUNT] = {ABI_BELOW | ABI_EQUAL,
                                                 ABI_BELOW,
                                                 ABI_ABOVE | ABI_EQUAL,
                                                 ABI_ABOVE,
                                                 ABI_EQUAL,
                                                 ABI_BELOW | ABI_ABOVE | ABI_UNORDERED};
    return outcomes[mode] | (is_missing_true ? ABI_UNORDERED : 0);
}

int32_t forest_check_index(Builder *builder, int64_t index, int64_t count, const char *what) {
    if (index < 0 || index >= count)
        refuse(builder, "invalid-attribute", "the trees name %s that does not exist", what);
    return builder->failed ? 0 : (int32_t)index;
}

/* In float32, each fork becomes one or two tests of the form "feature <= threshold", which the runtime walks several
 * times as fast. A NaN fails each, and so ends on the side that the fork gives it. To test for "at least", the features
 * are followed by their negations. */

typedef struct Test {
    float threshold;
    int32_t feature, if_false, if_true;
} Test;

/* The largest float32 that is below `split`, or else equals it. NaN, which no feature is at most, if there is none. */
static float threshold_for(double split, bool allows_equal) {
    float nearest = (float)scalar_cast((Scalar){.f = split}, DTYPE_F64, DTYPE_F32).f;
    if (nearest < split || (allows_equal && nearest == split))
        return nearest;
    return nearest == -INFINITY ? NAN : nextafterf(nearest, -INFINITY);
}

/* The leaves come first. */
static int32_t number_of(const Forest *forest, int32_t child) {
    return child < 0 ? ~child : forest->leaves + child;
}

static Value *walk_by_thresholds(Builder *builder, const Forest *forest, Value *x, const int32_t *roots, int count) {
    Arena *arena = builder->context->arena;
    int32_t width = 1, next = forest->leaves + forest->forks.count;
    for (int i = 0; i < forest->forks.count; i++)
        width = forest->forks.at[i].fields[FEATURE] < width ? width : forest->forks.at[i].fields[FEATURE] + 1;
    if (!ENSURE(builder, sym_le(sym_const(builder->pool, width), x->shape.dims[1]), "shape-mismatch",
                "its trees read %d features, but the input has %s", width, sym_text(x->shape.dims[1])))
        return NULL;
    Test *tests = ARENA_ARRAY(arena, Test, (int64_t)next + forest->forks.count);
    for (int32_t leaf = 0; leaf < forest->leaves; leaf++)
        tests[leaf] = (Test){0, 0, leaf, leaf};
    bool negates = false;
    for (int i = 0; i < forest->forks.count; i++) {
        const int32_t *fields = forest->forks.at[i].fields;
        bool is_nan_true = fields[OUTCOMES] & ABI_UNORDERED;
        int32_t with_nan = number_of(forest, fields[is_nan_true ? IF_TRUE : IF_FALSE]);
        int32_t other = number_of(forest, fields[is_nan_true ? IF_FALSE : IF_TRUE]);
        int32_t outcomes = is_nan_true ? ~fields[OUTCOMES] : fields[OUTCOMES]; /* that lead to the other */
        bool below = outcomes & ABI_BELOW, above = outcomes & ABI_ABOVE, equal = outcomes & ABI_EQUAL;
        Test low = {threshold_for(forest->splits.at[i], equal), fields[FEATURE], with_nan, other};
        Test high = {threshold_for(-forest->splits.at[i], equal), width + fields[FEATURE], with_nan, other};
        if (below == above) { /* it takes both tests to be equal, and either to differ */
            *(equal ? &low.if_true : &low.if_false) = next;
            tests[next++] = high;
        }
        tests[forest->leaves + i] = above && !below ? high : low;
        negates |= above || !below;
    }
    int32_t *starts = ARENA_ARRAY(arena, int32_t, count);
    for (int i = 0; i < count; i++)
        starts[i] = number_of(forest, roots[i]);
    if (negates) {
        x = build_slice_axis(builder, x, 1, sym_const(builder->pool, 0), sym_const(builder->pool, width));
        x = build_concat(builder, (Value *[]){x, build_unary(builder, &op_neg, x)}, 2, 1);
    }
    Shape table = shape_from_ints(builder->pool, (int64_t[]){next, sizeof(Test) / sizeof(int32_t)}, 2);
    Value *operands[] = {x, build_constant(builder, DTYPE_I32, &table, tests),
                         make_list(builder, DTYPE_I32, count, starts)};
    return build_routine(builder, &op_thresholds, operands, &(ThresholdsAttributes){forest->leaves}).at[0];
}

Value *forest_walk(Builder *builder, const Forest *forest, Value *x, const int32_t *roots, int count) {
    if (!x || !ensure_rank(builder, x, 2, "the input"))
        return NULL;
    if (x->dtype == DTYPE_F32)
        return walk_by_thresholds(builder, forest, x, roots, count);
    Shape table = shape_from_ints(builder->pool, (int64_t[]){forest->forks.count, FORK_FIELDS}, 2);
    Value *operands[] = {x, build_constant(builder, DTYPE_I32, &table, forest->forks.at),
                         make_list(builder, DTYPE_F64, forest->splits.count, forest->splits.at),
                         make_list(builder, DTYPE_I32, count, roots)};
    return rearrange_move_axis(builder, build_routine(builder, &op_forest, operands, NULL).at[0], 0, 1);
}
