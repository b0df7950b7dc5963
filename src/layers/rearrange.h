/* Layers that only move elements, with the conventions that frameworks share. */
#ifndef TENON_LAYERS_REARRANGE_H
#define TENON_LAYERS_REARRANGE_H

#include "layers/broadcasting.h"

/* No axis is this long, so a bound beyond it means "to the end", and sums of a few such numbers cannot overflow. */
#define BEYOND_ANY_SIZE (INT64_C(1) << 40)

/* One entry of `target` may be -1, which is inferred. With `zero_copies`, a 0 keeps the size of that axis. */
Value *rearrange_reshape(Builder *builder, Value *x, const Shape *target, bool zero_copies);
/* A matrix whose rows span the axes before `axis`. */
Value *rearrange_flatten(Builder *builder, Value *x, int axis);
Value *rearrange_squeeze(Builder *builder, Value *x, const Ints *axes);
/* `axes` are positions in the result. */
Value *rearrange_unsqueeze(Builder *builder, Value *x, const Ints *axes);
Value *rearrange_move_axis(Builder *builder, Value *x, int from, int to);

/* A slice that takes all of `shape`. */
SliceAttributes rearrange_whole(Pool *pool, const Shape *shape);
/* Restricts one whole axis of `slice` to start:end:step. Negative bounds count from the end, and all are clamped. */
void rearrange_slice_axis(Builder *builder, SliceAttributes *slice, int axis, Sym start, Sym end, int64_t step);
/* Pads of 0 on each of `rank` axes. */
PadAttributes rearrange_no_pads(Pool *pool, int rank);
/* Negative pads remove elements. `fill` may be NULL, for zeros. */
Value *rearrange_pad(Builder *builder, Value *x, Value *fill, const PadAttributes *pad);
/* Mirrors with the edge repeated, which a reflection leaves out. The pads' mode is not read. */
Value *rearrange_pad_symmetric(Builder *builder, Value *x, const PadAttributes *pad);
/* `x` with zeros after it, up to `rows` along its first axis. */
Value *rearrange_pad_rows(Builder *builder, Value *x, Sym rows);
Value *rearrange_reverse(Builder *builder, Value *x, int axis);

/* Repeats the whole of each axis: abab. */
Value *rearrange_tile(Builder *builder, Value *x, const Shape *repeats);
/* Matrices with zeros below, or else above, their diagonal `k`: one int64, or NULL for the main one. */
Value *rearrange_triangle(Builder *builder, Value *x, Value *k, bool upper);

/* On [batch, channels, height, width]. With `blocks_first` the deep tensor's channels are ordered by position in the
 * block, then by channel; otherwise by channel first, as in a pixel shuffle. */
Value *rearrange_depth_to_space(Builder *builder, Value *x, int64_t block, bool blocks_first);
Value *rearrange_space_to_depth(Builder *builder, Value *x, int64_t block, bool blocks_first);
/* Each element `count` times in a row, along `axis`. */
Value *rearrange_repeat_each(Builder *builder, Value *x, int axis, Sym count);

#endif
