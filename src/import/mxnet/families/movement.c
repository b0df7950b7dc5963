/* MXNet's operators that change a shape, or join, split, pad and pick elements. */
#include "import/mxnet/layer.h"
#include "layers/rearrange.h"

#include <inttypes.h>

/* Interprets the special codes in a reshape's target. Each consumes zero or more of the input's axes. */
typedef struct Reshaper {
    MxnetLayer *layer;
    Shape from, to;
    int used;
} Reshaper;

static Sym next_size(Reshaper *reshaper) {
    MxnetLayer *layer = reshaper->layer;
    if (reshaper->used < reshaper->from.rank)
        return reshaper->from.dims[reshaper->used++];
    refuse(layer->builder, "rank-mismatch", "the shape %s refers to more axes than the input %s has",
           mxnet_text(layer, "shape"), describe_shape(layer->builder, &layer->inputs[0]->shape));
    return sym_const(layer->builder->pool, 1);
}

static void put_size(Reshaper *reshaper, Sym size) {
    if (ensure_rank_fits(reshaper->layer->builder, reshaper->to.rank + 1))
        reshaper->to.dims[reshaper->to.rank++] = size;
}

static void split_size(Reshaper *reshaper, int64_t first, int64_t second) {
    Builder *builder = reshaper->layer->builder;
    Sym size = next_size(reshaper);
    if ((first < 1 && second < 1) || first < -1 || second < -1 || !first || !second) {
        refuse(builder, "invalid-attribute", "in a shape, -4 must be followed by two sizes, of which one may be -1");
        return;
    }
    Sym outer = first < 0 ? sym_over(size, second) : sym_const(builder->pool, first);
    Sym inner = second < 0 ? sym_over(size, first) : sym_const(builder->pool, second);
    if (!ENSURE(builder, sym_eq(sym_mul(outer, inner), size), "shape-mismatch",
                "an axis of size %s cannot be split into %" PRId64 " by %" PRId64, sym_text(size), first, second))
        return;
    put_size(reshaper, outer);
    put_size(reshaper, inner);
}

static void follow_codes(Reshaper *reshaper, const Ints *codes) {
    enum { COPY = 0, COPY_REST = -2, MERGE = -3, SPLIT = -4 };
    for (int i = 0; i < codes->count; i++) {
        int64_t code = codes->at[i];
        if (code == COPY || code == MERGE) {
            Sym size = next_size(reshaper);
            put_size(reshaper, code == MERGE ? sym_mul(size, next_size(reshaper)) : size);
        } else if (code == COPY_REST) {
            while (reshaper->used < reshaper->from.rank)
                put_size(reshaper, next_size(reshaper));
        } else if (code == SPLIT) {
            bool is_whole = i + 2 < codes->count;
            split_size(reshaper, is_whole ? codes->at[i + 1] : 0, is_whole ? codes->at[i + 2] : 0);
            i += 2;
        } else {
            put_size(reshaper, sym_const(reshaper->layer->builder->pool, code));
            reshaper->used++;
        }
    }
}

static Shape reversed(const Shape *shape) {
    Shape result = *shape;
    for (int axis = 0; axis < shape->rank; axis++)
        result.dims[axis] = shape->dims[shape->rank - 1 - axis];
    return result;
}

/* In the oldest files 0 is the size to infer, and a flag keeps the batch. */
static Ints read_codes(MxnetLayer *layer) {
    Ints codes = attribute_ints(&layer->attributes, "shape"), old = attribute_ints(&layer->attributes, "target_shape");
    bool keeps_batch = attribute_flag(&layer->attributes, "keep_highest", false);
    for (int i = 0; i < old.count; i++)
        old.at[i] = keeps_batch && !i ? 0 : old.at[i] ? old.at[i] : -1;
    if (!codes.count && !old.count)
        attribute_refuse_missing(layer->builder, "shape");
    return codes.count ? codes : old;
}

static Value *reshape(MxnetLayer *layer) {
    Value *x = layer->inputs[0];
    Ints given = read_codes(layer), codes = given;
    bool from_right = attribute_flag(&layer->attributes, "reverse", false);
    for (int i = 0; from_right && i < given.count; i++)
        codes.at[i] = given.at[given.count - 1 - i];
    Reshaper reshaper = {.layer = layer, .from = from_right ? reversed(&x->shape) : x->shape};
    follow_codes(&reshaper, &codes);
    Shape target = from_right ? reversed(&reshaper.to) : reshaper.to;
    return rearrange_reshape(layer->builder, x, &target, false);
}

static int range_bound(MxnetLayer *layer, const char *name, int otherwise, int rank) {
    int64_t bound = attribute_int(&layer->attributes, name, otherwise);
    return bound == rank ? rank : attribute_check_axis(layer->builder, bound, rank);
}

/* A range of the first input's axes takes the sizes of a range of the second's. */
static Value *reshape_like(MxnetLayer *layer) {
    const Shape *own = &layer->inputs[0]->shape, *other = &layer->inputs[1]->shape;
    int begin = range_bound(layer, "lhs_begin", 0, own->rank),
        end = range_bound(layer, "lhs_end", own->rank, own->rank);
    int other_begin = range_bound(layer, "rhs_begin", 0, other->rank);
    int other_end = range_bound(layer, "rhs_end", other->rank, other->rank);
    Reshaper reshaper = {.layer = layer};
    for (int axis = 0; axis < begin; axis++)
        put_size(&reshaper, own->dims[axis]);
    for (int axis = other_begin; axis < other_end; axis++)
        put_size(&reshaper, other->dims[axis]);
    for (int axis = end; axis < own->rank; axis++)
        put_size(&reshaper, own->dims[axis]);
    return build_reshape(layer->builder, layer->inputs[0], &reshaper.to);
}

static Value *flatten(MxnetLayer *layer) {
    ensure_rank_at_least(layer->builder, layer->inputs[0], 1, "the input");
    return rearrange_flatten(layer->builder, layer->inputs[0], 1);
}

static Value *expand_dims(MxnetLayer *layer) {
    Value *x = layer->inputs[0];
    int64_t axis = attribute_require(&layer->attributes, "axis") ? attribute_int(&layer->attributes, "axis", 0) : 0;
    return rearrange_unsqueeze(layer->builder, x,
                               &(Ints){1, {attribute_check_axis(layer->builder, axis, x->shape.rank + 1)}});
}

static Value *squeeze(MxnetLayer *layer) {
    Value *x = layer->inputs[0];
    Ints axes = mxnet_axes(layer, "axis");
    if (!mxnet_text(layer, "axis") && mxnet_need_static(layer, &x->shape, "which axes have size 1"))
        for (int axis = 0; axis < x->shape.rank; axis++)
            if (sym_is(x->shape.dims[axis], 1))
                axes.at[axes.count++] = axis;
    Value *y = rearrange_squeeze(layer->builder, x, &axes);
    return y && !y->shape.rank ? broadcast_with_rank(layer->builder, y, 1) : y;
}

static Value *transpose(MxnetLayer *layer) {
    Value *x = layer->inputs[0];
    Ints axes = mxnet_axes(layer, "axes");
    if (axes.count)
        ensure_rank(layer->builder, x, axes.count, "the input");
    for (; axes.count < x->shape.rank; axes.count++)
        axes.at[axes.count] = x->shape.rank - 1 - axes.count;
    return build_transpose(layer->builder, x, &axes);
}

static Value *swap_axes(MxnetLayer *layer) {
    int first = mxnet_axis(layer, "dim1", 0), second = mxnet_axis(layer, "dim2", 0);
    Ints axes = make_axes(0, layer->inputs[0]->shape.rank);
    axes.at[first] = second;
    axes.at[second] = first;
    return build_transpose(layer->builder, layer->inputs[0], &axes);
}

static Value *concat(MxnetLayer *layer) {
    return build_concat(layer->builder, layer->inputs, layer->input_count, mxnet_axis(layer, "dim", 1));
}

static Value *stack(MxnetLayer *layer) {
    int rank = layer->inputs[0]->shape.rank,
        axis = attribute_check_axis(layer->builder, attribute_int(&layer->attributes, "axis", 0), rank + 1);
    for (int i = 0; i < layer->input_count && ensure_rank(layer->builder, layer->inputs[i], rank, "each input"); i++)
        layer->inputs[i] = rearrange_unsqueeze(layer->builder, layer->inputs[i], &(Ints){1, {axis}});
    return build_concat(layer->builder, layer->inputs, layer->input_count, axis);
}

static Value *split(MxnetLayer *layer) {
    enum { MOST_PARTS = 1 << 16 };
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0], *first = NULL;
    int64_t count = attribute_count(&layer->attributes, "num_outputs", 0);
    int axis = mxnet_axis(layer, "axis", 1);
    bool squeezes = attribute_flag(&layer->attributes, "squeeze_axis", false) && x->shape.rank > 1;
    if (builder->failed || count > MOST_PARTS)
        return refuse(builder, "too-large", "it has %" PRId64 " outputs, and the limit is %d", count, MOST_PARTS);
    Sym size = sym_over(x->shape.dims[axis], count), divides = sym_eq(sym_times(size, count), x->shape.dims[axis]);
    builder_blame(builder, divides, (ValueAxis){x, axis}, (ValueAxis){0});
    if (!ENSURE(builder, divides, "shape-mismatch", "axis %d of %s cannot be split into %" PRId64 " equal parts", axis,
                describe_shape(builder, &x->shape), count))
        return NULL;
    for (int64_t i = 0; i < count; i++) {
        Value *part = build_slice_axis(builder, x, axis, sym_times(size, i), size);
        part = squeezes ? rearrange_squeeze(builder, part, &(Ints){1, {axis}}) : part;
        if (i)
            mxnet_add_output(layer, part);
        else
            first = part;
    }
    return first;
}

static void restrict_axis(Builder *builder, SliceAttributes *slice, int axis, int64_t begin, int64_t end,
                          int64_t step) {
    int64_t far = step > 0 ? BEYOND_ANY_SIZE : -BEYOND_ANY_SIZE, near = step > 0 ? 0 : -1;
    if (!step)
        refuse(builder, "invalid-attribute", "a step cannot be 0");
    if (!builder->failed)
        rearrange_slice_axis(builder, slice, axis, sym_const(builder->pool, begin == MXNET_NONE ? near : begin),
                             sym_const(builder->pool, end == MXNET_NONE ? far : end), step);
}

static Value *slice(MxnetLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    Ints begins = mxnet_bounds(layer, "begin"), ends = mxnet_bounds(layer, "end"), steps = mxnet_bounds(layer, "step");
    if (!attribute_check_length(builder, "end", ends.count, begins.count) ||
        (steps.count && !attribute_check_length(builder, "step", steps.count, begins.count)))
        return NULL;
    if (!ensure_rank_at_least(builder, x, begins.count, "the input"))
        return NULL;
    SliceAttributes part = rearrange_whole(builder->pool, &x->shape);
    for (int axis = 0; axis < begins.count; axis++)
        restrict_axis(builder, &part, axis, begins.at[axis], ends.at[axis],
                      !steps.count || steps.at[axis] == MXNET_NONE ? 1 : steps.at[axis]);
    return build_slice(builder, x, &part);
}

static Value *slice_axis(MxnetLayer *layer) {
    SliceAttributes part = rearrange_whole(layer->builder->pool, &layer->inputs[0]->shape);
    int axis = attribute_require(&layer->attributes, "axis") ? mxnet_axis(layer, "axis", 0) : 0;
    int64_t begin = attribute_int(&layer->attributes, "begin", 0),
            end = attribute_int(&layer->attributes, "end", MXNET_NONE);
    restrict_axis(layer->builder, &part, axis, begin, end, 1);
    return build_slice(layer->builder, layer->inputs[0], &part);
}

static Value *flip(MxnetLayer *layer) {
    SliceAttributes part = rearrange_whole(layer->builder->pool, &layer->inputs[0]->shape);
    Ints axes = mxnet_axes(layer, "axis");
    for (int i = 0; i < axes.count; i++)
        restrict_axis(layer->builder, &part, (int)axes.at[i], MXNET_NONE, MXNET_NONE, -1);
    return build_slice(layer->builder, layer->inputs[0], &part);
}

static Value *cut_out(Builder *builder, Value *x, int axis, Sym start, Sym size) {
    if (!ENSURE(builder, sym_and(sym_le(size, x->shape.dims[axis]), sym_le(sym_add(start, size), x->shape.dims[axis])),
                "shape-mismatch", "a part of size %s does not fit in axis %d of %s", sym_text(size), axis,
                describe_shape(builder, &x->shape)))
        return NULL;
    return build_slice_axis(builder, x, axis, start, size);
}

static Value *slice_like(MxnetLayer *layer) {
    Value *x = layer->inputs[0], *like = layer->inputs[1];
    Ints axes = mxnet_axes(layer, "axes");
    if (!axes.count && ensure_rank(layer->builder, like, x->shape.rank, "the second input"))
        axes = make_axes(0, x->shape.rank);
    for (int i = 0;
         i < axes.count && ensure_rank_at_least(layer->builder, like, (int)axes.at[i] + 1, "the second input"); i++)
        x = cut_out(layer->builder, x, (int)axes.at[i], sym_const(layer->builder->pool, 0),
                    like->shape.dims[axes.at[i]]);
    return x;
}

/* Crops to the height and width of the second input, or else to those in the attribute. */
static Value *crop(MxnetLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0], *like = layer->inputs[layer->input_count - 1];
    Ints offsets = attribute_per_axis(&layer->attributes, "offset", 2, 0),
         sizes = attribute_per_axis(&layer->attributes, "h_w", 2, 0);
    bool is_centered = attribute_flag(&layer->attributes, "center_crop", false);
    ensure_rank(builder, x, 4, "the input");
    for (int axis = 2; axis < 4 && ensure_rank(builder, like, 4, "the second input"); axis++) {
        Sym size = layer->input_count > 1 ? like->shape.dims[axis] : sym_const(builder->pool, sizes.at[axis - 2]);
        Sym start = is_centered ? sym_over(sym_sub(x->shape.dims[axis], size), 2)
                                : sym_const(builder->pool, offsets.at[axis - 2]);
        x = cut_out(builder, x, axis, start, size);
    }
    return x;
}

static Value *pad(MxnetLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    if (!attribute_require(&layer->attributes, "pad_width") || !ensure_rank_fits(builder, 2 * x->shape.rank))
        return NULL;
    Ints widths = attribute_per_axis(&layer->attributes, "pad_width", 2 * x->shape.rank, -SYM_MAX_SIZE);
    PadAttributes pads = rearrange_no_pads(builder->pool, x->shape.rank);
    for (int i = 0; i < widths.count && attribute_ints(&layer->attributes, "pad_width").count; i++)
        (i % 2 ? &pads.after : &pads.before)->dims[i / 2] = sym_const(builder->pool, widths.at[i]);
    pads.mode = (PadMode)attribute_choice(&layer->attributes, "mode",
                                          (const char *const[]){"constant", "edge", "reflect", NULL});
    return rearrange_pad(builder, x, build_number(builder, x, attribute_float(&layer->attributes, "constant_value", 0)),
                         &pads);
}

static Value *tile(MxnetLayer *layer) {
    Value *x = layer->inputs[0];
    Ints given = attribute_per_axis(&layer->attributes, "reps", attribute_ints(&layer->attributes, "reps").count, 1);
    Shape repeats = make_ones_shape(layer->builder->pool, given.count > x->shape.rank ? given.count : x->shape.rank);
    for (int i = 0; i < given.count; i++)
        repeats.dims[repeats.rank - given.count + i] = sym_const(layer->builder->pool, given.at[i]);
    return rearrange_tile(layer->builder, broadcast_with_rank(layer->builder, x, repeats.rank), &repeats);
}

/* Repeats each element (ab -> aabb). With no axis, the input is flattened first. */
static Value *repeat(MxnetLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    Sym count = sym_const(builder->pool, attribute_count(&layer->attributes, "repeats", 0));
    int axis = mxnet_axis(layer, "axis", 0);
    if (!mxnet_text(layer, "axis"))
        x = build_reshape(builder, x, &(Shape){1, {shape_count(builder->pool, &x->shape)}});
    return rearrange_repeat_each(builder, x, axis, count);
}

static Value *stretch_to(Builder *builder, Value *x, const Shape *shape) {
    ensure_rank(builder, x, shape->rank, "the input");
    return build_broadcast(builder, broadcast_fit(builder, x, shape, "the input"), shape);
}

/* A 0 keeps that size. */
static Value *broadcast_to(MxnetLayer *layer) {
    Shape shape = layer->inputs[0]->shape;
    Ints sizes = attribute_per_axis(&layer->attributes, "shape", shape.rank, 0);
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = sizes.at[axis] ? sym_const(layer->builder->pool, sizes.at[axis]) : shape.dims[axis];
    return stretch_to(layer->builder, layer->inputs[0], &shape);
}

static Value *broadcast_axes(MxnetLayer *layer) {
    Shape shape = layer->inputs[0]->shape;
    Ints axes = mxnet_axes(layer, "axis"), sizes = attribute_per_axis(&layer->attributes, "size", axes.count, 1);
    for (int i = 0; i < axes.count; i++)
        shape.dims[axes.at[i]] = sym_const(layer->builder->pool, sizes.at[i]);
    return stretch_to(layer->builder, layer->inputs[0], &shape);
}

static Value *broadcast_like(MxnetLayer *layer) {
    const Shape *like = &layer->inputs[1]->shape;
    Ints own = mxnet_axes(layer, "lhs_axes"), others = attribute_ints(&layer->attributes, "rhs_axes");
    if (!attribute_check_length(layer->builder, "rhs_axes", others.count, own.count))
        return NULL;
    Shape shape = own.count ? layer->inputs[0]->shape : *like;
    for (int i = 0; i < own.count; i++)
        shape.dims[own.at[i]] = like->dims[attribute_check_axis(layer->builder, others.at[i], like->rank)];
    return stretch_to(layer->builder, layer->inputs[0], &shape);
}

static Value *depth_to_space(MxnetLayer *layer) {
    return rearrange_depth_to_space(layer->builder, layer->inputs[0],
                                    attribute_count(&layer->attributes, "block_size", 0), true);
}

static Value *space_to_depth(MxnetLayer *layer) {
    return rearrange_space_to_depth(layer->builder, layer->inputs[0],
                                    attribute_count(&layer->attributes, "block_size", 0), true);
}

enum { INDICES_CLIP, INDICES_WRAP, INDICES_RAISE };

/* Indices may have any type; MXNet models usually store them as floats. */
static Value *gather(Builder *builder, Value *x, Value *indices, int axis, int mode) {
    if (builder->failed)
        return NULL;
    Value *size = make_size(builder, x->shape.dims[axis], DTYPE_I64);
    indices = build_cast(builder, indices, DTYPE_I64);
    if (mode == INDICES_WRAP)
        indices = broadcast_binary(builder, &op_mod, indices, size);
    if (mode == INDICES_CLIP)
        indices = broadcast_binary(builder, &op_min, broadcast_with_number(builder, &op_max, indices, 0),
                                   broadcast_with_number(builder, &op_sub, size, 1));
    return build_gather(builder, &op_gather, x, indices, axis);
}

static Value *take(MxnetLayer *layer) {
    int mode = attribute_choice(&layer->attributes, "mode", (const char *const[]){"clip", "wrap", "raise", NULL});
    return gather(layer->builder, layer->inputs[0], layer->inputs[1], mxnet_axis(layer, "axis", 0), mode);
}

static Value *embedding(MxnetLayer *layer) {
    int64_t words = attribute_count(&layer->attributes, "input_dim", 0),
            size = attribute_count(&layer->attributes, "output_dim", 0);
    mxnet_expect_weights(layer, 1, &(Ints){2, {words, size}});
    return gather(layer->builder, layer->inputs[1], layer->inputs[0], 0, INDICES_CLIP);
}

static const MxnetOperator rows[] = {
    {"Reshape reshape", 1, 1, 0, reshape, NULL, NULL},
    {"reshape_like", 2, 2, 0, reshape_like, NULL, NULL},
    {"Flatten flatten", 1, 1, 0, flatten, NULL, NULL},
    {"expand_dims", 1, 1, 0, expand_dims, NULL, NULL},
    {"squeeze", 1, 1, 0, squeeze, NULL, NULL},
    {"transpose", 1, 1, 0, transpose, NULL, NULL},
    {"SwapAxis swapaxes", 1, 1, 0, swap_axes, NULL, NULL},
    {"Concat concat _rnn_param_concat", 1, MXNET_MANY, 0, concat, NULL, NULL},
    {"stack", 1, MXNET_MANY, 0, stack, NULL, NULL},
    {"SliceChannel split", 1, 1, 0, split, NULL, NULL},
    {"slice crop", 1, 1, 0, slice, NULL, NULL},
    {"slice_axis", 1, 1, 0, slice_axis, NULL, NULL},
    {"slice_like", 2, 2, 0, slice_like, NULL, NULL},
    {"Crop", 1, 2, 0, crop, NULL, NULL},
    {"reverse flip", 1, 1, 0, flip, NULL, NULL},
    {"Pad pad", 1, 1, 0, pad, NULL, NULL},
    {"tile", 1, 1, 0, tile, NULL, NULL},
    {"repeat", 1, 1, 0, repeat, NULL, NULL},
    {"broadcast_to", 1, 1, 0, broadcast_to, NULL, NULL},
    {"broadcast_axis broadcast_axes", 1, 1, 0, broadcast_axes, NULL, NULL},
    {"broadcast_like", 2, 2, 0, broadcast_like, NULL, NULL},
    {"depth_to_space", 1, 1, 0, depth_to_space, NULL, NULL},
    {"space_to_depth", 1, 1, 0, space_to_depth, NULL, NULL},
    {"take", 2, 2, 0, take, NULL, NULL},
    {"Embedding", 2, 2, MXNET_WEIGHTED, embedding, NULL, "dtype sparse_grad"},
};

const MxnetFamily mxnet_movement = {rows, COUNT_OF(rows)};
