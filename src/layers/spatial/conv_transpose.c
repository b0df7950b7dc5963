/* Transposed convolution, as ordinary ones.
 *
 * Along one axis, output q * stride + phase is the sum over taps t of x[q - t] * weights[t * stride + phase]. So each
 * phase is a stride-1 convolution with a short, flipped kernel. One conv computes the phases that have equally many
 * taps, as extra output channels, which are then interleaved. No kernel is filled up with zeros, since those would
 * carry a NaN or an infinity to outputs that it is no term of. An axis with both a stride and a dilation has one phase,
 * and zeros between its inputs. */
#include "base/integer.h"
#include "layers/notes.h"
#include "layers/rearrange.h"
#include "layers/spatial/sliding.h"

static Value *pad_end(Builder *builder, Value *x, int axis, int64_t amount) {
    if (builder->failed)
        return NULL;
    PadAttributes pad = rearrange_no_pads(builder->pool, x->shape.rank);
    pad.after.dims[axis] = sym_const(builder->pool, amount);
    return rearrange_pad(builder, x, NULL, &pad);
}

/* Follows each element along `axis` by step - 1 zeros. */
static Value *spread(Builder *builder, Value *x, int axis, int64_t step) {
    if (builder->failed)
        return NULL;
    Shape shape = x->shape;
    shape.dims[axis] = sym_times(shape.dims[axis], step);
    Value *apart = rearrange_unsqueeze(builder, x, &(Ints){1, {axis + 1}});
    return build_reshape(builder, pad_end(builder, apart, axis + 1, step - 1), &shape);
}

static int64_t tap_count(const Sliding *sliding, int axis) {
    return int_ceil_div(sliding->kernel.at[axis], sliding->strides.at[axis]);
}

/* From [channels, outputs / groups, kernel...] to [groups, channels / groups, outputs / groups, (taps, phases)...].
 * Zeros fill up the last tap. */
static Value *split_taps(Builder *builder, const Convolution *conv) {
    Pool *pool = builder->pool;
    const Sliding *sliding = &conv->sliding;
    Value *weights = conv->weights;
    Sym channels = sym_over(weights->shape.dims[0], conv->groups), outputs = weights->shape.dims[1];
    Shape split = {3 + 2 * sliding->kernel.count, {sym_const(pool, conv->groups), channels, outputs}};
    for (int axis = 0; axis < sliding->kernel.count; axis++) {
        int64_t stride = sliding->strides.at[axis], taps = tap_count(sliding, axis);
        weights = pad_end(builder, weights, 2 + axis, taps * stride - sliding->kernel.at[axis]);
        split.dims[3 + 2 * axis] = sym_const(pool, taps);
        split.dims[4 + 2 * axis] = sym_const(pool, stride);
    }
    return build_reshape(builder, weights, &split);
}

/* From a part of split_taps to [groups * phases * outputs / groups, channels / groups, flipped taps...]. */
static Value *phase_weights(Builder *builder, Value *part, int spatial) {
    const Sym *dims = part->shape.dims;
    Shape merged = {2 + spatial, {sym_mul(dims[0], dims[2]), dims[1]}};
    SliceAttributes flip = rearrange_whole(builder->pool, &part->shape);
    Ints order = {part->shape.rank, {0}};
    order.at[1 + spatial] = 2;
    order.at[2 + spatial] = 1;
    for (int axis = 0; axis < spatial; axis++) {
        int taps = 3 + 2 * axis, phases = taps + 1;
        merged.dims[0] = sym_mul(merged.dims[0], dims[phases]);
        merged.dims[2 + axis] = dims[taps];
        order.at[1 + axis] = phases;
        order.at[3 + spatial + axis] = taps;
        flip.starts.dims[taps] = sym_plus(dims[taps], -1);
        flip.steps.at[taps] = -1;
    }
    return build_reshape(builder, build_transpose(builder, build_slice(builder, part, &flip), &order), &merged);
}

/* [batch, positions..., groups, phases..., outputs / groups], for a part of split_taps. `x` is channels-last. */
static Value *convolve_part(Builder *builder, Value *x, Value *part, const Convolution *conv) {
    const Sliding *sliding = &conv->sliding;
    int spatial = sliding->kernel.count;
    ConvAttributes attributes = {.groups = conv->groups};
    Window *window = &attributes.window;
    window->kernel.count = window->strides.count = window->before.rank = window->after.rank = spatial;
    window->dilations = sliding->dilations;
    for (int axis = 0; axis < spatial; axis++) {
        int64_t taps = part->shape.dims[3 + 2 * axis]->value, dilation = sliding->dilations.at[axis];
        window->kernel.at[axis] = taps;
        window->strides.at[axis] = 1;
        window->before.dims[axis] = sym_const(builder->pool, (taps - 1) * dilation);
        window->after.dims[axis] = sym_const(builder->pool, (tap_count(sliding, axis) - 1) * dilation);
    }
    Value *result = build_conv(builder, x, phase_weights(builder, part, spatial), &attributes);
    if (!result)
        return NULL;
    Shape split = result->shape;
    split.rank = part->shape.rank;
    split.dims[1 + spatial] = part->shape.dims[0];
    split.dims[split.rank - 1] = part->shape.dims[2];
    for (int axis = 0; axis < spatial; axis++)
        split.dims[2 + spatial + axis] = part->shape.dims[4 + 2 * axis];
    return build_reshape(builder, result, &split);
}

/* The same, with a conv of their own for the phases that lack the last tap, along each axis from `axis` on. */
static Value *convolve_phases(Builder *builder, Value *x, Value *part, const Convolution *conv, int axis) {
    const Sliding *sliding = &conv->sliding;
    if (builder->failed)
        return NULL;
    if (axis == sliding->kernel.count)
        return convolve_part(builder, x, part, conv);
    int64_t stride = sliding->strides.at[axis], full = sliding->kernel.at[axis] % stride;
    if (!full)
        return convolve_phases(builder, x, part, conv, axis + 1);
    int taps = 3 + 2 * axis, phases = taps + 1, result_phases = 2 + sliding->kernel.count + axis;
    Sym zero = sym_const(builder->pool, 0), first_short = sym_const(builder->pool, full);
    Value *longer =
        convolve_phases(builder, x, build_slice_axis(builder, part, phases, zero, first_short), conv, axis + 1);
    if (tap_count(sliding, axis) == 1)
        return pad_end(builder, longer, result_phases, stride - full);
    Value *rest = build_slice_axis(builder, part, phases, first_short, sym_const(builder->pool, stride - full));
    rest = build_slice_axis(builder, rest, taps, zero, sym_plus(part->shape.dims[taps], -1));
    Value *shorter = convolve_phases(builder, x, rest, conv, axis + 1);
    return build_concat(builder, (Value *[]){longer, shorter}, 2, result_phases);
}

/* From the result of convolve_phases to [batch, positions * phases..., outputs]. */
static Value *interleave(Builder *builder, Value *phases, int spatial) {
    if (builder->failed)
        return NULL;
    const Sym *dims = phases->shape.dims;
    int rank = phases->shape.rank;
    Shape merged = {2 + spatial, {dims[0]}};
    merged.dims[1 + spatial] = sym_mul(dims[1 + spatial], dims[rank - 1]);
    Ints order = make_axes(0, rank);
    order.at[rank - 2] = 1 + spatial;
    for (int axis = 0; axis < spatial; axis++) {
        merged.dims[1 + axis] = sym_mul(dims[1 + axis], dims[2 + spatial + axis]);
        order.at[1 + 2 * axis] = 1 + axis;
        order.at[2 + 2 * axis] = 2 + spatial + axis;
    }
    return build_reshape(builder, build_transpose(builder, phases, &order), &merged);
}

/* Every output that some input reaches, channels-last. */
static Value *convolve_whole(Builder *builder, Value *x, Convolution conv) {
    Sliding *sliding = &conv.sliding;
    int spatial = sliding->kernel.count;
    x = rearrange_move_axis(builder, x, 1, spatial + 1);
    for (int axis = 0; axis < spatial; axis++) {
        if (sliding->dilations.at[axis] > 1 && sliding->strides.at[axis] > 1) {
            x = spread(builder, x, 1 + axis, sliding->strides.at[axis]);
            sliding->strides.at[axis] = 1;
        }
    }
    return interleave(builder, convolve_phases(builder, x, split_taps(builder, &conv), &conv, 0), spatial);
}

Value *sliding_conv_transpose(Builder *builder, Value *x, const Convolution *conv, const Ints *extra,
                              const Ints *sizes) {
    const Sliding *sliding = &conv->sliding;
    if (!ensure_rank_fits(builder, 3 + 2 * sliding->kernel.count) ||
        !sliding_ensure_channels(builder, x, conv, conv->weights->shape.dims[0]))
        return NULL;
    Value *whole = convolve_whole(builder, x, *conv);
    if (!whole)
        return NULL;
    Pool *pool = builder->pool;
    PadAttributes crop = rearrange_no_pads(pool, whole->shape.rank);
    for (int axis = 0; axis < sliding->kernel.count; axis++) {
        Sym stretched = sym_times(x->shape.dims[2 + axis], sliding->strides.at[axis]);
        Sym natural = sym_plus(stretched, sliding_span(sliding, axis) - sliding->strides.at[axis] + extra->at[axis]);
        Sym start = sym_const(pool, sliding->before.at[axis]);
        Sym size = sym_plus(natural, -sliding->before.at[axis] - sliding->after.at[axis]);
        if (sizes->count || sliding->padding != PADDING_EXPLICIT) {
            size = sizes->count ? sym_const(pool, sizes->at[axis]) : stretched;
            Sym total = sym_max(sym_sub(natural, size), sym_const(pool, 0));
            start = sym_over(sym_plus(total, sliding->padding != PADDING_SAME_UPPER), 2);
        }
        crop.before.dims[1 + axis] = sym_times(start, -1);
        crop.after.dims[1 + axis] = sym_sub(sym_add(start, size), whole->shape.dims[1 + axis]);
    }
    Value *result = sliding_finish(builder, rearrange_pad(builder, whole, NULL, &crop), conv->bias);
    if (sizes->count || sliding->padding != PADDING_EXPLICIT)
        return result;
    LayerNote note = {NOTE_CONV_TRANSPOSE,
                      {x, conv->weights, conv->bias},
                      sliding_window(sliding, &x->shape),
                      *extra,
                      .integer = conv->groups};
    return note_layer(builder, result, &note);
}
