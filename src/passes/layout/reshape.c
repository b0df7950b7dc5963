/* Layout: sinks transposes below reshapes. */
#include "passes/layout/layout.h"
#include "passes/permutation.h"

/* A reshape that only splits and merges axes regroups the same factors, or "pieces". Those of size 1 are left out. */
typedef struct Piece {
    Sym size;
    int64_t from, to; /* its axis in the tensor before the transpose, and in that after the reshape */
} Piece;

/* In the order that they have after the transpose. */
typedef struct Pieces {
    Piece at[MAX_RANK];
    int count;
} Pieces;

static Ints long_axes(const Shape *shape) {
    Ints axes = {0};
    for (int axis = 0; axis < shape->rank; axis++)
        if (!sym_is(shape->dims[axis], 1))
            axes.at[axes.count++] = axis;
    return axes;
}

/* How many of `axes`, from `first` on, multiply to `size`; 0 if no number of them does. */
static int count_factors(const Shape *shape, const Ints *axes, int first, Sym size) {
    for (int last = first; last < axes->count; last++)
        if (shape_product(size->pool, shape, (int)axes->at[first], (int)axes->at[last] + 1) == size)
            return last - first + 1;
    return 0;
}

static bool find_pieces(const Value *transposed, const Shape *after, Pieces *pieces) {
    const Shape *before = &transposed->shape;
    const Ints *permutation = value_permutation(transposed);
    Ints from = long_axes(before), to = long_axes(after);
    int i = 0, j = 0;
    while (i < from.count && j < to.count) {
        int merged = count_factors(before, &from, i, after->dims[to.at[j]]);
        int split = merged ? 0 : count_factors(after, &to, j, before->dims[from.at[i]]);
        if (merged + split == 0 || pieces->count + merged + split > MAX_RANK)
            return false;
        for (int k = 0; k < merged; k++)
            pieces->at[pieces->count++] =
                (Piece){before->dims[from.at[i + k]], permutation->at[from.at[i + k]], to.at[j]};
        for (int k = 0; k < split; k++)
            pieces->at[pieces->count++] = (Piece){after->dims[to.at[j + k]], permutation->at[from.at[i]], to.at[j + k]};
        i += merged ? merged : 1;
        j += merged ? 1 : split;
    }
    return i == from.count && j == to.count;
}

/* The pieces in the order that they have in memory, before the transpose. */
static Ints stored_order(const Pieces *pieces) {
    Ints order = {0};
    for (int axis = 0; axis < MAX_RANK; axis++)
        for (int i = 0; i < pieces->count; i++)
            if (pieces->at[i].from == axis)
                order.at[order.count++] = i;
    return order;
}

/* The axes of `shape` in the order that their first pieces have in memory. Those of size 1 stay in place. */
static Ints stored_axes(const Pieces *pieces, const Shape *shape) {
    Ints axes = permutation_identity(shape->rank), slots = long_axes(shape), order = stored_order(pieces);
    for (int i = 0, filled = 0; i < order.count; i++) {
        const Piece *piece = &pieces->at[order.at[i]];
        if (piece == pieces->at || piece[-1].to != piece->to)
            axes.at[slots.at[filled++]] = piece->to;
    }
    return axes;
}

/* The transpose of the stored pieces after which a reshape gives the result's axes in the order `axes`. */
static Ints find_shuffle(const Pieces *pieces, const Ints *axes) {
    Ints order = stored_order(pieces), places = ints_inverse(&order), shuffle = {0};
    for (int axis = 0; axis < axes->count; axis++)
        for (int i = 0; i < pieces->count; i++)
            if (pieces->at[i].to == axes->at[axis])
                shuffle.at[shuffle.count++] = places.at[i];
    return shuffle;
}

static Value *build_shuffle(Builder *builder, Value *source, const Pieces *pieces, const Ints *shuffle) {
    Ints order = stored_order(pieces);
    Shape shape = {.rank = order.count};
    for (int i = 0; i < order.count; i++)
        shape.dims[i] = pieces->at[order.at[i]].size;
    return build_transpose(builder, build_reshape(builder, source, &shape), shuffle);
}

/* reshape(transpose(x)) is transpose(reshape(x)) if the axes that merge are adjacent in x. If they do not, as in a
 * channel shuffle or a pixel shuffle, some transpose must stay; it is then chosen to give the layout that the next
 * convolution needs. */
static Value *sink_below_reshape(Builder *builder, const Node *node) {
    const LayoutFact *fact = layout_fact(builder, node);
    const Value *transposed = node->operands[0];
    const Shape *shape = &node->results[0]->shape;
    Pieces pieces = {0};
    if (!fact || !value_permutation(transposed) || transposed->constant_depth ||
        !find_pieces(transposed, shape, &pieces))
        return NULL;
    if (!fact->for_window && (fact->reads_pinned || (transposed->uses > 1 && fact->origin != ORIGIN_TRANSPOSED)))
        return NULL;
    Ints axes = fact->for_window ? *fact->wanted : stored_axes(&pieces, shape);
    Ints shuffle = find_shuffle(&pieces, &axes), back = ints_inverse(&axes);
    Value *source = transposed->node->operands[0];
    if (!permutation_fixes(&shuffle, shuffle.count)) {
        if (!fact->for_window)
            return NULL;
        source = build_shuffle(builder, source, &pieces, &shuffle);
    }
    Shape sunk = shape_permuted(shape, &axes);
    return build_transpose(builder, build_reshape(builder, source, &sunk), &back);
}

/* Reorders the rows of `weights`, which run over the axes of `transposed` from `first` on, to suit what it was before
 * its transpose. */
static Value *build_reordered_rows(Builder *builder, Value *weights, const Value *transposed, int first) {
    Ints inverse = ints_inverse(value_permutation(transposed));
    int count = transposed->shape.rank - first;
    Ints order = permutation_identity(count + 1);
    Shape split = {.rank = count + 1};
    for (int i = 0; i < count; i++) {
        split.dims[i] = transposed->shape.dims[first + i];
        order.at[i] = inverse.at[first + i] - first;
    }
    split.dims[count] = weights->shape.dims[weights->shape.rank - 1];
    Value *reordered = build_transpose(builder, build_reshape(builder, weights, &split), &order);
    return build_reshape(builder, reordered, &weights->shape);
}

/* A dense layer after a flatten can take its features in any order, if its weights come in the same. */
static Value *transpose_weights_instead(Builder *builder, const Node *node) {
    const Node *flatten = sole_producer(node->operands[0], &op_reshape);
    const Node *transpose = flatten ? sole_producer(flatten->operands[0], &op_transpose) : NULL;
    Value *weights = node->operands[1];
    int rank = weights->shape.rank;
    if (!transpose || !weights->constant_depth || weights->uses != 1 ||
        !sym_is(shape_product(builder->pool, &weights->shape, 0, rank - 2), 1))
        return NULL;
    const Value *transposed = transpose->results[0];
    const Shape *shape = &transposed->shape;
    int first = shape->rank - 1;
    while (first >= 0 && (!permutation_fixes(value_permutation(transposed), first) ||
                          shape_product(builder->pool, shape, first, shape->rank) != weights->shape.dims[rank - 2]))
        first--;
    if (first < 0 || shape->rank - first == MAX_RANK)
        return NULL;
    Value *reordered = build_reordered_rows(builder, weights, transposed, first);
    if (!reordered || !reordered->constant_depth)
        return NULL;
    return build_like(builder, node, (Value *[]){build_like(builder, flatten, transpose->operands), reordered});
}

const Rule layout_reshape_rules[] = {
    {&op_reshape, sink_below_reshape},
    {&op_matmul, transpose_weights_instead},
    {0},
};
