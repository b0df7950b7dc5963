/* Channels-first convolution and pooling. */
#include "layers/spatial/sliding.h"

#include "base/integer.h"
#include "layers/notes.h"
#include "layers/rearrange.h"

#include <inttypes.h>

int64_t sliding_span(const Sliding *sliding, int axis) {
    return (sliding->kernel.at[axis] - 1) * sliding->dilations.at[axis] + 1;
}

/* Padding that no window reaches changes nothing. For a symbolic size the end is padded generously, which keeps the
 * result's size simple; for a constant one it is then trimmed to what the last window needs. */
static void resolve_pads(const Sliding *sliding, int axis, Sym size, Window *window) {
    Pool *pool = size->pool;
    int64_t span = sliding_span(sliding, axis), stride = sliding->strides.at[axis];
    Sym before = sym_const(pool, sliding->before.at[axis]), after = sym_const(pool, sliding->after.at[axis]);
    if (sliding->padding != PADDING_EXPLICIT) {
        Sym last_start = sym_times(sym_over(sym_plus(size, -1), stride), stride);
        Sym total = sym_max(sym_sub(sym_plus(last_start, span), size), sym_const(pool, 0));
        before = sym_over(sym_plus(total, sliding->padding == PADDING_SAME_LOWER), 2);
        after = sym_sub(sym_const(pool, span - 1), before);
    } else if (sliding->ceil_mode) {
        after = sym_const(pool, int_min(after->value + stride - 1, sliding->keeps_last ? INT64_MAX : span - 1));
    }
    if (sliding->may_overhang && sym_is_const(size) && sym_is_const(before)) {
        int64_t overhang = span - size->value - before->value - after->value;
        after = overhang > 0 && overhang < stride && size->value ? sym_plus(after, overhang) : after;
    }
    if (sym_is_const(size) && (sliding->padding != PADDING_EXPLICIT || sliding->ceil_mode)) {
        int64_t slack = size->value + before->value + after->value - span;
        after = sym_const(pool, int_max(after->value - int_max(slack, 0) % stride, 0));
    }
    window->before.dims[axis] = before;
    window->after.dims[axis] = after;
}

Window sliding_window(const Sliding *sliding, const Shape *shape) {
    Window window = {sliding->kernel, sliding->strides, sliding->dilations, .before.rank = sliding->kernel.count,
                     .after.rank = sliding->kernel.count};
    for (int axis = 0; axis < sliding->kernel.count; axis++)
        resolve_pads(sliding, axis, shape->dims[2 + axis], &window);
    return window;
}

Shape sliding_places(Builder *builder, const Window *window, const Shape *shape) {
    Shape places = {.rank = window->kernel.count};
    for (int axis = 0; axis < places.rank; axis++) {
        Sym padded = sym_add(shape->dims[2 + axis], sym_add(window->before.dims[axis], window->after.dims[axis]));
        Sym span = sym_const(builder->pool, (window->kernel.at[axis] - 1) * window->dilations.at[axis] + 1);
        bool fits = ENSURE(builder, sym_le(span, padded), "shape-mismatch",
                           "a window of size %s does not fit in axis %d, of size %s with its padding", sym_text(span),
                           2 + axis, sym_text(padded));
        places.dims[axis] = fits ? sym_plus(sym_over(sym_sub(padded, span), window->strides.at[axis]), 1) : span;
    }
    return places;
}

Value *sliding_taps(Builder *builder, const Window *window, const Shape *places, int axis) {
    int spatial = places->rank;
    if (!ensure_rank_fits(builder, 2 * spatial))
        return NULL;
    Shape shape = shape_from_ints(builder->pool, window->kernel.at, spatial);
    for (int i = 0; i < spatial; i++)
        shape.dims[shape.rank++] = places->dims[i];
    Value *taps =
        broadcast_with_number(builder, &op_mul, build_iota(builder, &shape, axis), (double)window->dilations.at[axis]);
    Value *starts = broadcast_with_number(builder, &op_mul, build_iota(builder, &shape, spatial + axis),
                                          (double)window->strides.at[axis]);
    starts = broadcast_sub(builder, starts, make_size(builder, window->before.dims[axis], DTYPE_I64));
    return broadcast_add(builder, starts, taps);
}

static Value *to_channels_last(Builder *builder, Value *x) {
    return rearrange_move_axis(builder, x, 1, x->shape.rank - 1);
}

bool sliding_ensure_channels(Builder *builder, const Value *x, const Convolution *conv, Sym channels) {
    const Shape *weights = &conv->weights->shape;
    if (conv->groups < 1 || conv->groups > SYM_MAX_SIZE || weights->dims[0]->value % conv->groups)
        refuse(builder, "shape-mismatch", "weights of shape %s cannot be split into %" PRId64 " groups",
               describe_shape(builder, weights), conv->groups);
    Sym agree = sym_eq(x->shape.dims[1], channels);
    bool is_transposed = !builder->failed && channels != sym_times(weights->dims[1], conv->groups);
    builder_blame(builder, agree, (ValueAxis){x, 1}, (ValueAxis){conv->weights, is_transposed ? 0 : 1});
    return ENSURE(builder, agree, "shape-mismatch", "the input %s has %s channel%s, but the weights %s%s need %s",
                  describe_shape(builder, &x->shape), sym_text(x->shape.dims[1]),
                  sym_is(x->shape.dims[1], 1) ? "" : "s", describe_shape(builder, weights),
                  conv->groups == 1 ? ""
                                    : arena_format(builder->context->arena, " in %" PRId64 " groups", conv->groups),
                  sym_text(channels));
}

Value *sliding_finish(Builder *builder, Value *result, Value *bias) {
    if (builder->failed)
        return NULL;
    int last = result->shape.rank - 1;
    if (bias && ensure_per_channel(builder, bias, (ValueAxis){result, last}, "the bias"))
        result = build_binary(builder, &op_add, result, broadcast_fit(builder, bias, &result->shape, "the bias"));
    return rearrange_move_axis(builder, result, last, 1);
}

Value *sliding_conv(Builder *builder, Value *x, const Convolution *conv) {
    if (builder->failed ||
        !sliding_ensure_channels(builder, x, conv, sym_times(conv->weights->shape.dims[1], conv->groups)))
        return NULL;
    ConvAttributes attributes = {sliding_window(&conv->sliding, &x->shape), conv->groups};
    Value *result = build_conv(builder, to_channels_last(builder, x), conv->weights, &attributes);
    LayerNote note = {NOTE_CONV, {x, conv->weights, conv->bias}, attributes.window, .integer = conv->groups};
    return note_layer(builder, sliding_finish(builder, result, conv->bias), &note);
}

Value *sliding_pool(Builder *builder, Value *x, ReduceKind kind, const Sliding *sliding) {
    if (builder->failed)
        return NULL;
    Window window = sliding_window(sliding, &x->shape);
    Value *result = sliding_finish(builder, build_pool(builder, to_channels_last(builder, x), kind, &window), NULL);
    return kind == REDUCE_MAX ? note_layer(builder, result, &(LayerNote){NOTE_MAX_POOL, {x}, .window = window})
                              : result;
}

/* How many of each window's taps lie less than `distance` from its start. */
static Value *taps_within(Builder *builder, Value *distance, const Window *window, int axis) {
    double dilation = (double)window->dilations.at[axis];
    Value *taps = broadcast_with_number(builder, &op_max, distance, 0);
    if (dilation != 1)
        taps = broadcast_with_number(builder, &op_div, broadcast_with_number(builder, &op_add, taps, dilation - 1),
                                     dilation);
    return broadcast_with_number(builder, &op_min, taps, (double)window->kernel.at[axis]);
}

/* How many of each window's taps lie from `begin` up to `end`, in padded coordinates. */
static Value *count_taps(Builder *builder, const Shape *result, const Window *window, int axis, Sym begin, Sym end) {
    Sym windows = result->dims[1 + axis];
    int64_t stride = window->strides.at[axis], kernel = window->kernel.at[axis];
    Sym last_tap = sym_plus(sym_times(sym_plus(windows, -1), stride), (kernel - 1) * window->dilations.at[axis]);
    if (sym_is(begin, 0) && (!end || sym_is(sym_lt(last_tap, end), 1)))
        return make_size(builder, sym_const(builder->pool, kernel), DTYPE_I64);
    Value *starts = make_arange(builder, windows, 1 + axis, result->rank);
    starts = broadcast_with_number(builder, &op_mul, starts, (double)stride);
    Value *skipped =
        taps_within(builder, broadcast_sub(builder, make_size(builder, begin, DTYPE_I64), starts), window, axis);
    Value *reached =
        end ? taps_within(builder, broadcast_sub(builder, make_size(builder, end, DTYPE_I64), starts), window, axis)
            : build_number(builder, skipped, (double)kernel);
    return broadcast_sub(builder, reached, skipped);
}

Value *sliding_average(Builder *builder, Value *x, const Sliding *sliding, bool count_padding) {
    if (builder->failed)
        return NULL;
    Window window = sliding_window(sliding, &x->shape);
    Value *sum = build_pool(builder, to_channels_last(builder, x), REDUCE_SUM, &window);
    if (!sum)
        return NULL;
    Value *count = make_size(builder, sym_const(builder->pool, 1), DTYPE_I64);
    for (int axis = 0; axis < window.kernel.count; axis++) {
        Sym begin = window.before.dims[axis], end = sym_add(begin, x->shape.dims[2 + axis]);
        if (count_padding) { /* but not the overhang that ceil_mode adds to it */
            begin = sym_const(builder->pool, 0);
            bool overhangs = sliding->ceil_mode && sliding->padding == PADDING_EXPLICIT;
            end = overhangs ? sym_plus(end, sliding->after.at[axis]) : NULL;
        } else if (sym_is(window.after.dims[axis], 0)) {
            end = NULL;
        }
        count = broadcast_mul(builder, count, count_taps(builder, &sum->shape, &window, axis, begin, end));
    }
    count = build_cast(builder, broadcast_with_number(builder, &op_max, count, 1), x->dtype);
    Value *result = sliding_finish(builder, broadcast_div(builder, sum, count), NULL);
    LayerNote note = {NOTE_AVERAGE_POOL, {x}, window, .integer = count_padding};
    return count_padding && sliding->ceil_mode ? result : note_layer(builder, result, &note);
}
