/* Transposed convolution, as an ordinary one that multiplies no inserted zeros.
 *
 * Along one axis, output q * stride + phase is the sum over taps t of x[q - t] * weights[t * stride + phase]. So each
 * phase is a stride-1 convolution with a short, flipped kernel. One conv computes all phases as extra output channels,
 * which are then interleaved. */
#include "base/integer.h"
#include "import/rearrange.h"
#include "import/sliding.h"

static Value *pad_end(Builder *builder, Value *x, int axis, int64_t amount) {
    if (builder->failed)
        return NULL;
    PadAttributes pad = rearrange_no_pads(builder->pool, x->shape.rank);
    pad.after.dims[axis] = sym_const(builder->pool, amount);
    return rearrange_pad(builder, x, NULL, &pad);
}

/* Follows each weight along `axis` by dilation - 1 zeros. */
static Value *dilate(Builder *builder, Value *weights, int axis, int64_t dilation) {
    if (builder->failed || dilation == 1)
        return weights;
    Shape shape = weights->shape;
    shape.dims[axis] = sym_times(shape.dims[axis], dilation);
    Value *spread = rearrange_unsqueeze(builder, weights, &(Ints){1, {axis + 1}});
    return build_reshape(builder, pad_end(builder, spread, axis + 1, dilation - 1), &shape);
}

static int64_t tap_count(const Sliding *sliding, int axis) {
    return int_ceil_div(sliding_span(sliding, axis), sliding->strides.at[axis]);
}

/* From [channels, outputs / groups, kernel...] to [groups * phases * outputs / groups, channels / groups, taps...]. */
static Value *phase_weights(Builder *builder, const Convolution *conv) {
    Pool *pool = builder->pool;
    const Sliding *sliding = &conv->sliding;
    int spatial = sliding->kernel.count;
    Value *weights = conv->weights;
    Sym channels = sym_over(weights->shape.dims[0], conv->groups), outputs = weights->shape.dims[1];
    Shape split = {3 + 2 * spatial, {sym_const(pool, conv->groups), channels, outputs}};
    Shape merged = {2 + spatial, {sym_times(outputs, conv->groups), channels}};
    Ints order = {split.rank, {0}};
    order.at[1 + spatial] = 2;
    order.at[2 + spatial] = 1;
    for (int axis = 0; axis < spatial; axis++) {
        int64_t stride = sliding->strides.at[axis], dilation = sliding->dilations.at[axis];
        int64_t taps = tap_count(sliding, axis);
        weights = dilate(builder, weights, 2 + axis, dilation);
        weights = pad_end(builder, weights, 2 + axis, taps * stride - sliding->kernel.at[axis] * dilation);
        merged.dims[0] = sym_times(merged.dims[0], stride);
        merged.dims[2 + axis] = split.dims[3 + 2 * axis] = sym_const(pool, taps);
        split.dims[4 + 2 * axis] = sym_const(pool, stride);
        order.at[1 + axis] = 4 + 2 * axis;
        order.at[3 + spatial + axis] = 3 + 2 * axis;
    }
    SliceAttributes flip = rearrange_whole(pool, &split);
    for (int axis = 3; axis < split.rank; axis += 2) {
        flip.starts.dims[axis] = sym_plus(split.dims[axis], -1);
        flip.steps.at[axis] = -1;
    }
    weights = build_slice(builder, build_reshape(builder, weights, &split), &flip);
    return build_reshape(builder, build_transpose(builder, weights, &order), &merged);
}

static Value *convolve_phases(Builder *builder, Value *x, const Convolution *conv) {
    int spatial = conv->sliding.kernel.count;
    ConvAttributes attributes = {.groups = conv->groups};
    Window *window = &attributes.window;
    window->kernel.count = window->strides.count = window->before.rank = spatial;
    for (int axis = 0; axis < spatial; axis++) {
        window->kernel.at[axis] = tap_count(&conv->sliding, axis);
        window->strides.at[axis] = 1;
        window->before.dims[axis] = sym_const(builder->pool, window->kernel.at[axis] - 1);
    }
    window->dilations = window->strides;
    window->after = window->before;
    Value *weights = phase_weights(builder, conv);
    return build_conv(builder, rearrange_move_axis(builder, x, 1, spatial + 1), weights, &attributes);
}

/* From [batch, positions..., groups * phases * outputs / groups] to [batch, positions * phases..., outputs]. */
static Value *interleave(Builder *builder, Value *phases, const Convolution *conv) {
    if (builder->failed)
        return NULL;
    int spatial = conv->sliding.kernel.count;
    Shape split = phases->shape, merged = phases->shape;
    split.rank = 3 + 2 * spatial;
    split.dims[1 + spatial] = sym_const(builder->pool, conv->groups);
    split.dims[split.rank - 1] = conv->weights->shape.dims[1];
    merged.dims[1 + spatial] = sym_times(conv->weights->shape.dims[1], conv->groups);
    Ints order = numpy_axes(0, split.rank);
    order.at[split.rank - 2] = 1 + spatial;
    for (int axis = 0; axis < spatial; axis++) {
        split.dims[2 + spatial + axis] = sym_const(builder->pool, conv->sliding.strides.at[axis]);
        merged.dims[1 + axis] = sym_times(merged.dims[1 + axis], conv->sliding.strides.at[axis]);
        order.at[1 + 2 * axis] = 1 + axis;
        order.at[2 + 2 * axis] = 2 + spatial + axis;
    }
    return build_reshape(builder, build_transpose(builder, build_reshape(builder, phases, &split), &order), &merged);
}

Value *sliding_conv_transpose(Builder *builder, Value *x, const Convolution *conv, const Ints *extra,
                              const Ints *sizes) {
    const Sliding *sliding = &conv->sliding;
    if (!ensure_rank_fits(builder, 3 + 2 * sliding->kernel.count) ||
        !sliding_ensure_channels(builder, x, conv, conv->weights->shape.dims[0]))
        return NULL;
    Value *whole = interleave(builder, convolve_phases(builder, x, conv), conv);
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
    return sliding_finish(builder, rearrange_pad(builder, whole, NULL, &crop), conv->bias);
}
