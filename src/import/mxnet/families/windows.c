/* MXNet's convolutions, pools and resampling. */
#include "import/mxnet/layer.h"
#include "layers/rearrange.h"
#include "layers/spatial/bins.h"
#include "layers/spatial/sampling.h"
#include "layers/statistics.h"

#include <string.h>

/* The input with its channels first. `is_last` says whether the attribute "layout" has them last instead. */
static Value *channels_first(MxnetLayer *layer, bool *is_last) {
    static const char *const layouts[] = {"NCW", "NCHW", "NCDHW", "NWC", "NHWC", "NDHWC", NULL};
    Value *x = layer->inputs[0];
    *is_last = layouts[attribute_choice(&layer->attributes, "layout", layouts)][1] != 'C';
    if (!ensure_rank_at_least(layer->builder, x, 3, "the input"))
        return NULL;
    return *is_last ? rearrange_move_axis(layer->builder, x, x->shape.rank - 1, 1) : x;
}

static Value *restore_layout(Builder *builder, Value *y, bool is_last) {
    return y && is_last ? rearrange_move_axis(builder, y, 1, y->shape.rank - 1) : y;
}

static Sliding read_sliding(MxnetLayer *layer, bool dilates) {
    const Value *x = layer->inputs[0];
    int spatial =
        attribute_require(&layer->attributes, "kernel") ? attribute_ints(&layer->attributes, "kernel").count : 0;
    if (!layer->builder->failed && x->shape.rank != spatial + 2)
        refuse(layer->builder, "rank-mismatch", "the input %s has rank %d, but the kernel %s needs rank %d",
               describe_shape(layer->builder, &x->shape), x->shape.rank, mxnet_text(layer, "kernel"), spatial + 2);
    Sliding sliding = {.kernel = attribute_per_axis(&layer->attributes, "kernel", spatial, 1),
                       .dilations.count = spatial};
    sliding.strides = attribute_per_axis(&layer->attributes, "stride", spatial, 1);
    sliding.before = sliding.after = attribute_per_axis(&layer->attributes, "pad", spatial, 0);
    for (int axis = 0; axis < spatial; axis++)
        sliding.dilations.at[axis] = 1;
    if (dilates)
        sliding.dilations = attribute_per_axis(&layer->attributes, "dilate", spatial, 1);
    return sliding;
}

/* Input `index` as channels-first weights, after checking its two leading sizes and its kernel against the
 * attributes. */
static Value *read_weights(MxnetLayer *layer, int index, Ints leading, const Ints *kernel, bool is_last) {
    if (layer->builder->failed)
        return NULL;
    Ints dims = {kernel->count + 2, {leading.at[0]}};
    memcpy(&dims.at[is_last ? 1 : 2], kernel->at, (size_t)kernel->count * sizeof(int64_t));
    dims.at[is_last ? dims.count - 1 : 1] = leading.at[1];
    if (!mxnet_expect_weights(layer, index, &dims))
        return NULL;
    return is_last ? rearrange_move_axis(layer->builder, layer->inputs[index], dims.count - 1, 1)
                   : layer->inputs[index];
}

static Value *convolution(MxnetLayer *layer) {
    bool is_last;
    Convolution conv = {.sliding = read_sliding(layer, true)};
    Value *x = channels_first(layer, &is_last);
    conv.groups = attribute_count(&layer->attributes, "num_group", 1);
    conv.bias = mxnet_bias(layer, 2, false);
    conv.weights = read_weights(layer, 1, (Ints){2, {attribute_count(&layer->attributes, "num_filter", 0), -1}},
                                &conv.sliding.kernel, is_last);
    return restore_layout(layer->builder, sliding_conv(layer->builder, x, &conv), is_last);
}

static Value *deformable_convolution(MxnetLayer *layer) {
    Builder *builder = layer->builder;
    Deformation deformation = {.offsets = layer->inputs[1], .ends_sharply = true};
    deformation.groups = attribute_count(&layer->attributes, "num_deformable_group", 1);
    Convolution conv = {.sliding = read_sliding(layer, true)};
    conv.groups = attribute_count(&layer->attributes, "num_group", 1);
    conv.bias = mxnet_bias(layer, 3, false);
    attribute_supported_choice(&layer->attributes, "layout", (const char *const[]){"NCHW", NULL});
    conv.weights = read_weights(layer, 2, (Ints){2, {attribute_count(&layer->attributes, "num_filter", 0), -1}},
                                &conv.sliding.kernel, false);
    return builder->failed ? NULL : sampling_deformed_conv(builder, layer->inputs[0], &conv, &deformation);
}

/* A target shape, unless it is all zeros, overrides the pads and their adjustment. */
static Value *deconvolution(MxnetLayer *layer) {
    bool is_last;
    Convolution conv = {.sliding = read_sliding(layer, true)};
    Value *x = channels_first(layer, &is_last);
    conv.groups = attribute_count(&layer->attributes, "num_group", 1);
    conv.bias = mxnet_bias(layer, 2, true);
    int64_t outputs = attribute_count(&layer->attributes, "num_filter", 0);
    conv.weights = read_weights(layer, 1, (Ints){2, {-1, outputs / conv.groups}}, &conv.sliding.kernel, is_last);
    int spatial = conv.sliding.kernel.count;
    Ints extra = attribute_per_axis(&layer->attributes, "adj", spatial, 0),
         sizes = attribute_per_axis(&layer->attributes, "target_shape", spatial, 0);
    if (ints_contain(&sizes, 0))
        sizes.count = 0;
    else
        extra = (Ints){.count = spatial};
    return restore_layout(layer->builder, sliding_conv_transpose(layer->builder, x, &conv, &extra, &sizes), is_last);
}

enum { POOL_MAX, POOL_AVERAGE, POOL_SUM, POOL_LP };

static Value *pool_all(Builder *builder, Value *x, int kind) {
    Ints axes = make_axes(2, x->shape.rank);
    if (kind == POOL_AVERAGE)
        return statistics_mean(builder, x, &axes);
    return statistics_reduce(builder, x, kind == POOL_MAX ? REDUCE_MAX : REDUCE_SUM, &axes);
}

/* Whether a last window may start past the input, and so hold nothing. */
static bool may_overshoot(const Sliding *sliding) {
    for (int axis = 0; sliding->keeps_last && axis < sliding->kernel.count; axis++)
        if (sliding->after.at[axis] + sliding->strides.at[axis] > sliding->kernel.at[axis])
            return true;
    return false;
}

static Value *pool_windows(MxnetLayer *layer, Value *x, int kind, bool counts_padding) {
    enum { VALID, FULL, SAME };
    Builder *builder = layer->builder;
    Sliding sliding = read_sliding(layer, false);
    int convention = attribute_choice(&layer->attributes, "pooling_convention",
                                      (const char *const[]){"valid", "full", "same", NULL});
    sliding.ceil_mode = sliding.keeps_last = convention == FULL;
    for (int axis = 0; convention == SAME && axis < sliding.kernel.count; axis++)
        sliding.after.at[axis] += sliding.kernel.at[axis] - 1;
    if (convention == SAME && kind != POOL_MAX)
        return refuse(builder, "invalid-attribute", "the convention 'same' is only for max pooling");
    if (kind == POOL_AVERAGE)
        return sliding_average(builder, x, &sliding, counts_padding);
    Value *y = sliding_pool(builder, x, kind == POOL_MAX ? REDUCE_MAX : REDUCE_SUM, &sliding);
    if (y && kind == POOL_MAX && dtype_is_float(y->dtype) && may_overshoot(&sliding))
        return broadcast_with_number(builder, &op_max, y, -dtype_largest(y->dtype));
    return y;
}

static Value *pooling(MxnetLayer *layer) {
    Builder *builder = layer->builder;
    bool is_last, counts_padding = attribute_flag(&layer->attributes, "count_include_pad", true);
    int kind =
        attribute_choice(&layer->attributes, "pool_type", (const char *const[]){"max", "avg", "sum", "lp", NULL});
    double power = kind == POOL_LP ? (double)attribute_count(&layer->attributes, "p_value", 0) : 1;
    Value *x = channels_first(layer, &is_last);
    if (x && kind != POOL_MAX && !dtype_is_float(x->dtype))
        refuse(builder, "type-mismatch", "the input must have a float type, not %s", dtype_name(x->dtype));
    if (power != 1) /* MXNet does not take the absolute value first */
        x = power == 2 ? broadcast_mul(builder, x, x) : broadcast_with_number(builder, &op_pow, x, power);
    if (!x)
        return NULL;
    Value *y = attribute_flag(&layer->attributes, "global_pool", false) ? pool_all(builder, x, kind)
                                                                        : pool_windows(layer, x, kind, counts_padding);
    return restore_layout(builder, statistics_root(builder, y, power), is_last);
}

static Value *adaptive_pooling(MxnetLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    Ints sizes = attribute_per_axis(&layer->attributes, "output_size",
                                    attribute_ints(&layer->attributes, "output_size").count == 1 ? 1 : 2, 1);
    int64_t height = sizes.at[0], width = sizes.at[sizes.count - 1];
    if (!ensure_rank(builder, x, 4, "the input"))
        return NULL;
    Shape shape = shape_from_ints(builder->pool, (int64_t[]){height, width}, 2);
    return bins_pool(builder, x, REDUCE_SUM, &shape);
}

static Value *resize_image(Builder *builder, Value *x, const Resize *resize, Sym height, Sym width) {
    return resize_axes(builder, x, resize, (ResizeAxis[]){{.axis = 2, .size = height}, {.axis = 3, .size = width}}, 2);
}

/* It is a transposed convolution of each channel, with weights that were initialised to interpolate. */
static Value *upsample_bilinear(MxnetLayer *layer, int64_t scale) {
    int64_t size = 2 * scale - scale % 2, pad = scale / 2;
    Convolution conv = {.groups = attribute_count(&layer->attributes, "num_filter", 0),
                        .sliding = {.kernel = {2, {size, size}},
                                    .strides = {2, {scale, scale}},
                                    .dilations = {2, {1, 1}},
                                    .before = {2, {pad, pad}},
                                    .after = {2, {pad, pad}}}};
    if (mxnet_expect_inputs(layer, 2))
        conv.weights = read_weights(layer, 1, (Ints){2, {conv.groups, 1}}, &conv.sliding.kernel, false);
    return sliding_conv_transpose(layer->builder, layer->inputs[0], &conv, &(Ints){.count = 2}, &(Ints){0});
}

/* The scale is that of the first input, and the others are brought to the same size. */
static Value *upsampling(MxnetLayer *layer) {
    Builder *builder = layer->builder;
    Value **parts = layer->inputs;
    int64_t scale = attribute_count(&layer->attributes, "scale", 0);
    bool adds = attribute_choice(&layer->attributes, "multi_input_mode", (const char *const[]){"concat", "sum", NULL});
    if (!ensure_rank(builder, parts[0], 4, "the input"))
        return NULL;
    if (attribute_choice(&layer->attributes, "sample_type", (const char *const[]){"nearest", "bilinear", NULL}))
        return upsample_bilinear(layer, scale);
    Resize nearest = {.filter = RESIZE_NEAREST, .transform = RESIZE_ASYMMETRIC, .rounding = RESIZE_FLOOR};
    Sym height = sym_times(parts[0]->shape.dims[2], scale), width = sym_times(parts[0]->shape.dims[3], scale);
    for (int i = 0; i < layer->input_count && ensure_rank(builder, parts[i], 4, "each input"); i++)
        parts[i] = resize_image(builder, parts[i], &nearest, height, width);
    for (int i = 1; adds && i < layer->input_count; i++)
        parts[0] = broadcast_add(builder, parts[0], parts[i]);
    return adds || layer->input_count == 1 ? parts[0] : build_concat(builder, parts, layer->input_count, 1);
}

static Sym resized_side(MxnetLayer *layer, int axis, const char *size_name, const char *scale_name) {
    Builder *builder = layer->builder;
    Sym size = sym_const(builder->pool, attribute_count(&layer->attributes, size_name, 1));
    if (!mxnet_text(layer, scale_name))
        return size;
    Value *scale =
        build_scalar(builder, DTYPE_F32, 0, (Scalar){.f = attribute_float(&layer->attributes, scale_name, 1)});
    return resize_scaled_size(builder, layer->inputs[0]->shape.dims[axis], scale);
}

static Value *bilinear_resize(MxnetLayer *layer) {
    Builder *builder = layer->builder;
    bool is_like = attribute_supported_choice(&layer->attributes, "mode", (const char *const[]){"size", "like", NULL});
    Resize resize = {.filter = RESIZE_LINEAR,
                     .transform = attribute_flag(&layer->attributes, "align_corners", true) ? RESIZE_ALIGN_CORNERS
                                                                                            : RESIZE_HALF_PIXEL};
    if (!mxnet_expect_inputs(layer, 1 + is_like) || !ensure_rank(builder, layer->inputs[0], 4, "the input") ||
        !ensure_rank(builder, layer->inputs[is_like], 4, "the second input"))
        return NULL;
    Sym height = resized_side(layer, 2, "height", "scale_height"),
        width = resized_side(layer, 3, "width", "scale_width");
    const Sym *like = layer->inputs[is_like]->shape.dims;
    return resize_image(builder, layer->inputs[0], &resize, is_like ? like[2] : height, is_like ? like[3] : width);
}

static const MxnetOperator rows[] = {
    {"Convolution Convolution_v1", 2, 3, MXNET_FLOATS | MXNET_WEIGHTED | MXNET_TYPES_DATA, convolution, NULL, NULL},
    {"Deconvolution", 2, 3, MXNET_FLOATS | MXNET_WEIGHTED | MXNET_TYPES_DATA, deconvolution, NULL, NULL},
    {"_contrib_DeformableConvolution", 3, 4, MXNET_FLOATS | MXNET_WIDENED, deformable_convolution, NULL, NULL},
    {"Pooling Pooling_v1", 1, 1, MXNET_WIDENED, pooling, NULL, "kernel stride pad pooling_convention p_value"},
    {"UpSampling", 1, MXNET_MANY, 0, upsampling, NULL, "num_filter"},
    {"_contrib_AdaptiveAvgPooling2D", 1, 1, MXNET_FLOATS | MXNET_WIDENED, adaptive_pooling, NULL, NULL},
    {"_contrib_BilinearResize2D", 1, 2, MXNET_FLOATS, bilinear_resize, NULL, NULL},
};

const MxnetFamily mxnet_windows = {rows, COUNT_OF(rows)};
