/* Layers that choose elements by their values. */
#include "layers/selection.h"

#include "layers/addressing.h"
#include "layers/rearrange.h"
#include "ops/routines/routines.h"

#include <math.h>

/* `x` in a type that the routines sort, as a matrix whose rows span the axes before `axis`. */
static Value *as_keys(Builder *builder, Value *x, int axis) {
    if (builder->failed)
        return NULL;
    if (dtype_bits(x->dtype) < 64)
        x = build_cast(builder, x, dtype_is_float(x->dtype) ? DTYPE_F32 : DTYPE_I64);
    return rearrange_flatten(builder, x, axis);
}

/* The part of a routine's result that it has filled. */
static Value *filled(Builder *builder, const RoutineResults *results, int index) {
    return build_slice_axis(builder, results->at[index], 0, sym_const(builder->pool, 0), results->count);
}

Value *selection_top(Builder *builder, Value *x, int axis, Sym k, bool largest) {
    int last = x->shape.rank - 1;
    Value *rows = rearrange_move_axis(builder, x, axis, last), *keys = as_keys(builder, rows, last);
    Value *indices = build_routine(builder, &op_top_k, &keys, &(TopKAttributes){k, largest}).at[0];
    if (!indices)
        return NULL;
    Shape shape = rows->shape;
    shape.dims[last] = k;
    return rearrange_move_axis(builder, build_reshape(builder, indices, &shape), last, axis);
}

Value *selection_nonzero(Builder *builder, Value *x) {
    if (builder->failed)
        return NULL;
    Value *flags =
        x->dtype == DTYPE_STRING
            ? build_unary(builder, &op_not,
                          build_binary(builder, &op_eq, x, build_scalar(builder, x->dtype, x->shape.rank, (Scalar){0})))
            : build_cast(builder, x, DTYPE_BOOL);
    flags = address_merge_leading(builder, flags, x->shape.rank);
    RoutineResults found = build_routine(builder, &op_nonzero, &flags, NULL);
    return filled(builder, &found, 0);
}

Groups selection_unique(Builder *builder, Value *x, int axis, bool sorted) {
    Value *keys = as_keys(builder, rearrange_move_axis(builder, x, axis, 0), 1);
    RoutineResults found = build_routine(builder, &op_unique, &keys, &(UniqueAttributes){sorted});
    Groups groups = {.firsts = filled(builder, &found, 0), .of_slices = found.at[1]};
    groups.sizes = filled(builder, &found, 2);
    return groups;
}

/* Each box as its low corner and its high one. */
static Value *ordered_corners(Builder *builder, Value *boxes, bool centered) {
    Sym two = sym_const(builder->pool, 2);
    Value *first = build_slice_axis(builder, boxes, 2, sym_const(builder->pool, 0), two);
    Value *second = build_slice_axis(builder, boxes, 2, two, two);
    if (centered)
        second = broadcast_with_number(builder, &op_mul, second, 0.5);
    Value *low = build_binary(builder, centered ? &op_sub : &op_min, first, second);
    Value *high = build_binary(builder, centered ? &op_add : &op_max, first, second);
    return build_concat(builder, (Value *[]){low, high}, 2, 2);
}

Value *selection_nms(Builder *builder, Value *boxes, Value *scores, const NmsOptions *options) {
    Pool *pool = builder->pool;
    if (!ensure_rank(builder, boxes, 3, "the boxes") || !ensure_rank(builder, scores, 3, "the scores"))
        return NULL;
    const Sym *of_boxes = boxes->shape.dims, *of_scores = scores->shape.dims;
    Sym agree = sym_and(sym_eq(of_boxes[0], of_scores[0]), sym_eq(of_boxes[1], of_scores[2]));
    if (!ENSURE(builder, sym_and(agree, sym_eq(of_boxes[2], sym_const(pool, 4))), "shape-mismatch",
                "the boxes must be [batch, n, 4] and the scores [batch, classes, n], but they are %s and %s",
                describe_shape(builder, &boxes->shape), describe_shape(builder, &scores->shape)))
        return NULL;
    Value *operands[] = {ordered_corners(builder, boxes, options->centered), scores, options->overlap_limit,
                         options->score_limit};
    if (!operands[3])
        operands[3] = build_number(builder, options->overlap_limit, NAN);
    Sym most = sym_min(sym_max(options->most, sym_const(pool, 0)), of_scores[2]);
    Value *kept = build_routine(builder, &op_nms, operands, &(NmsAttributes){most}).at[0];
    Value *places = selection_nonzero(builder, build_binary(builder, &op_le, build_number(builder, kept, 0), kept));
    places = broadcast_place(builder, places, 0, 2);
    if (builder->failed)
        return NULL;
    Value *columns[3];
    for (int axis = 0; axis < 2; axis++)
        columns[axis] = address_coordinate(builder, places, &kept->shape, axis);
    columns[2] = build_cast(
        builder, build_gather(builder, &op_gather, address_merge_leading(builder, kept, 3), places, 0), DTYPE_I64);
    return build_concat(builder, columns, 3, 1);
}
