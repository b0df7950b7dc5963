/* Permutations of axes. */
#include "passes/permutation.h"

#include "ops/ops.h"

Ints permutation_identity(int rank) {
    Ints identity = {.count = rank};
    for (int i = 0; i < rank; i++)
        identity.at[i] = i;
    return identity;
}

Ints permutation_compose(const Ints *first, const Ints *second) {
    Ints both = {.count = second->count};
    for (int i = 0; i < both.count; i++)
        both.at[i] = first->at[second->at[i]];
    return both;
}

bool permutation_fixes(const Ints *permutation, int count) {
    for (int i = 0; i < count; i++)
        if (permutation->at[i] != i)
            return false;
    return true;
}

bool permutation_keeps_order(const Ints *permutation, const Shape *shape) {
    int64_t previous = -1;
    for (int i = 0; i < permutation->count; i++) {
        int64_t axis = permutation->at[i];
        if (sym_is(shape->dims[axis], 1))
            continue;
        if (axis < previous)
            return false;
        previous = axis;
    }
    return true;
}

Shape shape_permuted(const Shape *shape, const Ints *permutation) {
    Shape permuted = {.rank = permutation->count};
    for (int i = 0; i < permuted.rank; i++)
        permuted.dims[i] = shape->dims[permutation->at[i]];
    return permuted;
}

const Ints *value_permutation(const Value *value) {
    const Node *transpose = value_producer(value, &op_transpose);
    return transpose ? &((const TransposeAttributes *)transpose->attributes)->permutation : NULL;
}
