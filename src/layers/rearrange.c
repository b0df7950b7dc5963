/* Layers that only move elements. */
#include "layers/rearrange.h"

#include "layers/quotient.h"

#include <inttypes.h>

static Sym equals(Sym a, int64_t b) {
    return sym_eq(a, sym_const(a->pool, b));
}

static Sym at_least_zero(Sym a) {
    return sym_max(a, sym_const(a->pool, 0));
}

/* Subtracts the number of operators and operands in the formula of `a` from `budget`, stopping at zero. */
static void spend(Sym a, int *budget) {
    if (!a || --*budget < 0)
        return;
    spend(a->left, budget);
    spend(a->right, budget);
    for (int i = 0; i < a->term_count; i++)
        spend(a->terms[i].factor, budget);
}

/* `size`, or a new symbol that is bound to it if its formula is long. A formula that allows for every meaning of a
 * run-time number repeats the input's size several times, so in a chain of layers it would grow exponentially. */
static Sym abbreviated(Builder *builder, Sym size) {
    enum { LONGEST_FORMULA = 32 };
    int budget = LONGEST_FORMULA;
    spend(size, &budget);
    Value *value = budget < 0 ? make_size(builder, size, DTYPE_I64) : NULL;
    const Node *bind =
        value ? build_node(builder, &(NodeSpec){.op = &op_bind, .operands = &value, .operand_count = 1}) : NULL;
    return bind ? at_least_zero(bind->binds.at[0]) : size;
}

/* Whether `entry` is computed from the sizes of `shape` alone. An exporter then means it as a size: it is never -1,
 * and is 0 only for an empty tensor. Taking it literally keeps later symbolic sizes simple. */
static bool is_derived_size(Sym entry, const Shape *shape) {
    for (int i = 0; i < entry->symbols.count; i++) {
        Sym symbol = entry->symbols.at[i];
        bool found = false;
        for (int axis = 0; axis < shape->rank; axis++)
            found |= sym_uses(shape->dims[axis], symbol);
        if (!found || symbol->low < 0)
            return false;
    }
    return !sym_is_const(entry);
}

/* Splits a reshape's target into sizes, with 1 for a -1, and the conditions that each entry is -1. */
static bool read_target(Builder *builder, const Shape *from, bool zero_copies, Shape *sizes, Shape *inferred) {
    Shape target = *sizes;
    for (int axis = 0; axis < target.rank; axis++) {
        Sym entry = target.dims[axis];
        inferred->dims[axis] = sym_const(builder->pool, 0);
        if (entry->low > 0 || is_derived_size(entry, from))
            continue;
        Sym valid = sym_le(sym_const(builder->pool, -1), entry);
        if (zero_copies && axis >= from->rank && sym_is(entry, 0))
            valid = entry;
        if (!ENSURE(builder, valid, "shape-mismatch", "cannot reshape %s to %s: entry %d is not a size",
                    describe_shape(builder, from), describe_shape(builder, &target), axis))
            return false;
        inferred->dims[axis] = equals(entry, -1);
        Sym size = sym_add(entry, sym_times(inferred->dims[axis], 2));
        if (zero_copies && axis < from->rank && entry != from->dims[axis])
            size = sym_add(size, sym_mul(equals(entry, 0), from->dims[axis]));
        sizes->dims[axis] = sym_is(entry, 0) ? size : at_least_zero(size);
    }
    return true;
}

Value *rearrange_reshape(Builder *builder, Value *x, const Shape *target, bool zero_copies) {
    Shape sizes = *target, inferred = *target;
    if (builder->failed || !read_target(builder, &x->shape, zero_copies, &sizes, &inferred))
        return NULL;
    Sym unknowns = sym_const(builder->pool, 0), count = shape_count(builder->pool, &x->shape);
    for (int axis = 0; axis < sizes.rank; axis++)
        unknowns = sym_add(unknowns, inferred.dims[axis]);
    if (!ENSURE(builder, sym_le(unknowns, sym_const(builder->pool, 1)), "shape-mismatch",
                "the target shape %s has more than one -1", describe_shape(builder, target)))
        return NULL;
    Sym rest = sym_is(unknowns, 0) ? unknowns : exact_quotient(count, &sizes);
    for (int axis = 0; axis < sizes.rank; axis++) {
        Sym is_rest = inferred.dims[axis];
        if (sym_is(is_rest, 1))
            sizes.dims[axis] = rest;
        else if (!sym_is(is_rest, 0)) /* a max is opaque to polynomials, whereas a select would be multiplied out with
                                         its neighbours */
            sizes.dims[axis] =
                abbreviated(builder, sym_max(sym_mul(sizes.dims[axis], sym_not(is_rest)), sym_mul(rest, is_rest)));
    }
    Sym agree = sym_eq(count, shape_count(builder->pool, &sizes));
    builder_blame(builder, agree, (ValueAxis){x, WHOLE_TENSOR}, (ValueAxis){0});
    if (!ENSURE(builder, agree, "shape-mismatch", "cannot reshape %s, which has %s elements, to %s",
                describe_shape(builder, &x->shape), sym_text(count), describe_shape(builder, target)))
        return NULL;
    return build_reshape(builder, x, &sizes);
}

Value *rearrange_flatten(Builder *builder, Value *x, int axis) {
    if (builder->failed)
        return NULL;
    Sym rows = shape_product(builder->pool, &x->shape, 0, axis);
    Sym columns = shape_product(builder->pool, &x->shape, axis, x->shape.rank);
    return build_reshape(builder, x, &(Shape){2, {rows, columns}});
}

Value *rearrange_squeeze(Builder *builder, Value *x, const Ints *axes) {
    if (builder->failed)
        return NULL;
    Shape shape = {0};
    for (int axis = 0; axis < x->shape.rank; axis++) {
        if (!ints_contain(axes, axis))
            shape.dims[shape.rank++] = x->shape.dims[axis];
        else if (!ENSURE(builder, equals(x->shape.dims[axis], 1), "shape-mismatch",
                         "cannot remove axis %d of %s: its size is not 1", axis, describe_shape(builder, &x->shape)))
            return NULL;
    }
    return build_reshape(builder, x, &shape);
}

Value *rearrange_unsqueeze(Builder *builder, Value *x, const Ints *axes) {
    if (builder->failed || !ensure_rank_fits(builder, x->shape.rank + axes->count))
        return NULL;
    Shape shape = make_ones_shape(builder->pool, x->shape.rank + axes->count);
    for (int axis = 0, from = 0; axis < shape.rank; axis++)
        if (!ints_contain(axes, axis))
            shape.dims[axis] = x->shape.dims[from++];
    return build_reshape(builder, x, &shape);
}

Value *rearrange_move_axis(Builder *builder, Value *x, int from, int to) {
    if (builder->failed)
        return NULL;
    Ints permutation = {.count = x->shape.rank};
    for (int axis = 0, other = 0; axis < permutation.count; axis++) {
        other += other == from;
        permutation.at[axis] = axis == to ? from : other++;
    }
    return build_transpose(builder, x, &permutation);
}

SliceAttributes rearrange_whole(Pool *pool, const Shape *shape) {
    SliceAttributes slice = {.starts.rank = shape->rank, .sizes = *shape, .steps.count = shape->rank};
    for (int axis = 0; axis < shape->rank; axis++) {
        slice.starts.dims[axis] = sym_const(pool, 0);
        slice.steps.at[axis] = 1;
    }
    return slice;
}

/* A slice's bound as a position from `low` to `high`. */
static Sym clamp_bound(Sym bound, Sym size, int64_t low, Sym high) {
    Sym lowest = sym_const(size->pool, low);
    if (bound->low >= BEYOND_ANY_SIZE)
        return high;
    if (bound->high <= -BEYOND_ANY_SIZE || (sym_is(bound, 0) && high == size))
        return sym_is(bound, 0) ? bound : lowest;
    Sym forward = sym_min(bound, high);
    if (bound->low >= 0)
        return forward;
    return sym_select(sym_lt(bound, sym_const(size->pool, 0)), sym_max(sym_add(bound, size), lowest), forward);
}

void rearrange_slice_axis(Builder *builder, SliceAttributes *slice, int axis, Sym start, Sym end, int64_t step) {
    Sym size = slice->sizes.dims[axis], span;
    step = step > BEYOND_ANY_SIZE ? BEYOND_ANY_SIZE : step < -BEYOND_ANY_SIZE ? -BEYOND_ANY_SIZE : step;
    if (step > 0) {
        start = clamp_bound(start, size, 0, size);
        span = sym_sub(clamp_bound(end, size, 0, size), start);
    } else {
        Sym last = sym_plus(size, -1);
        start = sym_min(clamp_bound(start, size, 0, last), last);
        span = sym_sub(start, clamp_bound(end, size, -1, last));
    }
    Sym stride = sym_const(size->pool, step > 0 ? step : -step);
    Sym count = sym_ceil_div(span == size ? span : at_least_zero(span), stride);
    slice->sizes.dims[axis] = count == size ? size : abbreviated(builder, count);
    slice->starts.dims[axis] = step > 0 ? start : at_least_zero(start);
    slice->steps.at[axis] = step;
}

PadAttributes rearrange_no_pads(Pool *pool, int rank) {
    PadAttributes pad = {.before.rank = rank, .after.rank = rank};
    for (int axis = 0; axis < rank; axis++)
        pad.before.dims[axis] = pad.after.dims[axis] = sym_const(pool, 0);
    return pad;
}

/* A symbol for a size that is not negative. The formula of a padded size allows for pads of either sign, and a whole
 * network would repeat it in every size that it derives. */
static Sym named_size(Builder *builder, Sym size) {
    Sym limit = sym_const(builder->pool, SYM_MAX_SIZE);
    if (!ENSURE(builder, sym_le(size, limit), "shape-mismatch", "the pads make an axis longer than %s",
                sym_text(limit)))
        return size;
    Value *value = make_size(builder, sym_min(at_least_zero(size), limit), DTYPE_U32);
    const Node *bind =
        value ? build_node(builder, &(NodeSpec){.op = &op_bind, .operands = &value, .operand_count = 1}) : NULL;
    return bind ? bind->binds.at[0] : size;
}

static Value *remove_negative_pads(Builder *builder, Value *x, const PadAttributes *pad) {
    if (builder->failed)
        return NULL;
    SliceAttributes slice = rearrange_whole(builder->pool, &x->shape);
    for (int axis = 0; axis < x->shape.rank; axis++) {
        Sym front = at_least_zero(sym_times(pad->before.dims[axis], -1));
        Sym cut = sym_add(front, at_least_zero(sym_times(pad->after.dims[axis], -1)));
        if (!sym_is(cut, 0) && !ENSURE(builder, sym_le(cut, x->shape.dims[axis]), "shape-mismatch",
                                       "negative pads remove %s elements from axis %d, which has only %s",
                                       sym_text(cut), axis, sym_text(x->shape.dims[axis])))
            return NULL;
        slice.starts.dims[axis] = front;
        Sym size = sym_sub(x->shape.dims[axis], cut);
        slice.sizes.dims[axis] = sym_is_const(cut) ? size : named_size(builder, size);
    }
    return build_slice(builder, x, &slice);
}

Value *rearrange_pad(Builder *builder, Value *x, Value *fill, const PadAttributes *pad) {
    PadAttributes positive = *pad;
    for (int axis = 0; axis < pad->before.rank; axis++) {
        positive.before.dims[axis] = at_least_zero(pad->before.dims[axis]);
        positive.after.dims[axis] = at_least_zero(pad->after.dims[axis]);
    }
    fill = fill ? fill : build_number(builder, x, 0);
    /* In constant mode, a negative pad may remove all the data and part of the fill on the far side. The other modes
     * copy only the data that is left. */
    if (pad->mode == PAD_CONSTANT)
        return remove_negative_pads(builder, build_pad(builder, x, fill, &positive), pad);
    return build_pad(builder, remove_negative_pads(builder, x, pad), fill, &positive);
}

Value *rearrange_reverse(Builder *builder, Value *x, int axis) {
    if (builder->failed)
        return NULL;
    SliceAttributes slice = rearrange_whole(builder->pool, &x->shape);
    rearrange_slice_axis(builder, &slice, axis, sym_const(builder->pool, -1),
                         sym_const(builder->pool, -BEYOND_ANY_SIZE), -1);
    return build_slice(builder, x, &slice);
}

Value *rearrange_pad_rows(Builder *builder, Value *x, Sym rows) {
    if (builder->failed)
        return NULL;
    PadAttributes pad = rearrange_no_pads(builder->pool, x->shape.rank);
    pad.after.dims[0] = sym_sub(rows, x->shape.dims[0]);
    return build_pad(builder, x, build_number(builder, x, 0), &pad);
}

Value *rearrange_pad_symmetric(Builder *builder, Value *x, const PadAttributes *pad) {
    for (int axis = 0; axis < pad->before.rank && !builder->failed; axis++) {
        Sym before = pad->before.dims[axis], size = x->shape.dims[axis], zero = sym_const(builder->pool, 0);
        Value *mirror = rearrange_reverse(builder, x, axis);
        Value *parts[] = {build_slice_axis(builder, mirror, axis, sym_sub(size, before), before), x,
                          build_slice_axis(builder, mirror, axis, zero, pad->after.dims[axis])};
        x = build_concat(builder, parts, COUNT_OF(parts), axis);
    }
    return x;
}

/* Repeats `axis` through a new axis just before it. */
static Value *repeat_through(Builder *builder, Value *x, int axis, Sym repeats) {
    if (builder->failed || sym_is(repeats, 1))
        return x;
    Value *spread = rearrange_unsqueeze(builder, x, &(Ints){1, {axis}});
    if (!spread || !ENSURE(builder, sym_le(sym_const(builder->pool, 0), repeats), "shape-mismatch",
                           "axis %d cannot be repeated %s times", axis, sym_text(repeats)))
        return NULL;
    Shape stretched = spread->shape, merged = x->shape;
    stretched.dims[axis] = at_least_zero(repeats);
    merged.dims[axis] = sym_mul(merged.dims[axis], stretched.dims[axis]);
    return build_reshape(builder, build_broadcast(builder, spread, &stretched), &merged);
}

Value *rearrange_tile(Builder *builder, Value *x, const Shape *repeats) {
    for (int axis = 0; axis < repeats->rank; axis++)
        x = repeat_through(builder, x, axis, repeats->dims[axis]);
    return x;
}

Value *rearrange_triangle(Builder *builder, Value *x, Value *k, bool upper) {
    if (!ensure_rank_at_least(builder, x, 2, "the input"))
        return NULL;
    int rank = x->shape.rank;
    Value *columns = make_arange(builder, x->shape.dims[rank - 1], 1, 2);
    Value *edges = make_arange(builder, x->shape.dims[rank - 2], 0, 2); /* the column at which each row is cut */
    if (k) {
        k = build_cast(builder, broadcast_single(builder, k, 0, "k"), DTYPE_I64);
        edges = broadcast_add(builder, edges, broadcast_clip(builder, k, -BEYOND_ANY_SIZE, BEYOND_ANY_SIZE));
    }
    /* Only int32 compares in vectors. */
    if (x->shape.dims[rank - 1]->high <= INT32_MAX) {
        columns = build_cast(builder, columns, DTYPE_I32);
        edges = build_cast(builder, broadcast_clip(builder, edges, -1, INT32_MAX), DTYPE_I32);
    }
    Value *kept =
        upper ? broadcast_binary(builder, &op_le, edges, columns) : broadcast_binary(builder, &op_le, columns, edges);
    return broadcast_where(builder, kept, x, build_number(builder, x, 0));
}

static bool ensure_divisible(Builder *builder, const Value *x, int axis, Sym divisor) {
    return ENSURE(builder, equals(sym_mod(x->shape.dims[axis], divisor), 0), "shape-mismatch",
                  "the size of axis %d of %s must be a multiple of %s", axis, describe_shape(builder, &x->shape),
                  sym_text(divisor));
}

static bool ensure_block(Builder *builder, const Value *x, int64_t block) {
    if (block < 1 || block > SYM_MAX_SIZE)
        refuse(builder, "invalid-attribute", "the block size cannot be %" PRId64, block);
    return ensure_rank(builder, x, 4, "the input");
}

/* From the six axes of the channel-heavy tensor to [batch, channels, height, block, width, block]. */
static Ints to_space(bool blocks_first) {
    return blocks_first ? (Ints){6, {0, 3, 4, 1, 5, 2}} : (Ints){6, {0, 1, 4, 2, 5, 3}};
}

Value *rearrange_depth_to_space(Builder *builder, Value *x, int64_t block, bool blocks_first) {
    if (!ensure_block(builder, x, block) || !ensure_divisible(builder, x, 1, sym_const(builder->pool, block * block)))
        return NULL;
    const Sym *dims = x->shape.dims;
    Sym side = sym_const(builder->pool, block), channels = sym_over(dims[1], block * block);
    Shape split = {6,
                   {dims[0], blocks_first ? side : channels, side, blocks_first ? channels : side, dims[2], dims[3]}};
    Shape merged = {4, {dims[0], channels, sym_mul(dims[2], side), sym_mul(dims[3], side)}};
    Ints permutation = to_space(blocks_first);
    return build_reshape(builder, build_transpose(builder, build_reshape(builder, x, &split), &permutation), &merged);
}

Value *rearrange_space_to_depth(Builder *builder, Value *x, int64_t block, bool blocks_first) {
    Sym side = sym_const(builder->pool, block);
    if (!ensure_block(builder, x, block) || !ensure_divisible(builder, x, 2, side) ||
        !ensure_divisible(builder, x, 3, side))
        return NULL;
    const Sym *dims = x->shape.dims;
    Sym height = sym_over(dims[2], block), width = sym_over(dims[3], block);
    Shape split = {6, {dims[0], dims[1], height, side, width, side}};
    Shape merged = {4, {dims[0], sym_times(dims[1], block * block), height, width}};
    Ints inverse = to_space(blocks_first), permutation = ints_inverse(&inverse);
    return build_reshape(builder, build_transpose(builder, build_reshape(builder, x, &split), &permutation), &merged);
}

Value *rearrange_repeat_each(Builder *builder, Value *x, int axis, Sym count) {
    Value *spread = rearrange_unsqueeze(builder, x, &(Ints){1, {axis + 1}});
    if (!spread)
        return NULL;
    Shape stretched = spread->shape, merged = x->shape;
    stretched.dims[axis + 1] = count;
    merged.dims[axis] = sym_mul(merged.dims[axis], count);
    return build_reshape(builder, build_broadcast(builder, spread, &stretched), &merged);
}
