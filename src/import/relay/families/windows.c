/* Relay's convolutions and pools. The detail of each is its number of spatial axes. */
#include "import/relay/layer.h"
#include "layers/rearrange.h"
#include "layers/spatial/bins.h"
#include "layers/spatial/patches.h"
#include "layers/spatial/sampling.h"
#include "layers/statistics.h"

static int spatial_rank(const RelayLayer *layer) {
    return *(const int *)layer->detail;
}

/* The padding has one entry, one for each axis, or those before the axes and then those after. */
static Sliding read_sliding(RelayLayer *layer, Ints kernel, const char *dilation) {
    AttributeReader *attributes = &layer->attributes;
    int rank = kernel.count;
    Sliding sliding = {kernel, attribute_per_axis(attributes, "strides", rank, 1),
                       attribute_per_axis(attributes, dilation, rank, 1),
                       .ceil_mode = attribute_flag(attributes, "ceil_mode", false), .keeps_last = true};
    Ints pads = attribute_per_axis(attributes, "padding",
                                   attribute_ints(attributes, "padding").count == 2 * rank ? 2 * rank : rank, 0);
    sliding.before.count = sliding.after.count = rank;
    for (int axis = 0; axis < rank; axis++) {
        sliding.before.at[axis] = pads.at[axis];
        sliding.after.at[axis] = pads.at[pads.count - rank + axis];
    }
    return sliding;
}

/* Convolutions. */

static void check_weights(RelayLayer *layer, const Value *weights, const Shape *stated) {
    Builder *builder = layer->builder;
    if (weights && shape_static_count(&weights->shape) <= 0)
        refuse(builder, "shape-mismatch", "the weights must have a static shape and some elements, but are %s",
               describe_type(builder, weights));
    for (int axis = 0; axis < stated->rank && !builder->failed; axis++)
        if (stated->dims[axis] && stated->dims[axis] != weights->shape.dims[axis]) {
            builder_blame(builder, sym_const(builder->pool, 0), (ValueAxis){weights, axis}, (ValueAxis){0});
            refuse(builder, "shape-mismatch", "'%s' does not agree with the weights %s",
                   axis < 2 ? "channels" : "kernel_size", describe_shape(builder, &weights->shape));
        }
}

/* Operand `index` holds the weights. They come out as [outputs, inputs, kernel...], or with those two swapped. */
static Convolution read_convolution(RelayLayer *layer, const Value *x, int index, bool is_transposed) {
    Builder *builder = layer->builder;
    int rank = spatial_rank(layer);
    enum { KERNEL_ZERO = 3 };
    Convolution conv = {.groups = attribute_count(&layer->attributes, "groups", 1)};
    Ints kernel = attribute_per_axis(&layer->attributes, "kernel_size", rank, 1);
    const char *plain = relay_plain_layout(builder, is_transposed ? "IO" : "OI", rank);
    const char *layout = attribute_string(&layer->attributes, "kernel_layout", plain);
    Shape stated = {.rank = 2 + rank};
    if (relay_setting(layer, "channels"))
        stated.dims[is_transposed] = sym_over(relay_count(layer, "channels"), is_transposed ? conv.groups : 1);
    for (int axis = 0; axis < rank && relay_setting(layer, "kernel_size"); axis++)
        stated.dims[2 + axis] = sym_const(builder->pool, kernel.at[axis]);
    if (builder->failed)
        return conv;
    Shape implied = stated;
    implied.dims[!is_transposed] = sym_over(x->shape.dims[1], is_transposed ? 1 : conv.groups);
    implied = relay_layout_shape(builder, &implied, plain, layout);
    layer->inputs[index] =
        relay_convert_layout(builder, relay_weight(layer, index, layer->inputs[0]->dtype, &implied), layout, plain);
    Value *weights = layer->inputs[index];
    if (!weights)
        return conv;
    Shape shape = weights->shape;
    /* Zero points run along the weights' first axis, as they are given or as they are reshaped. */
    bool is_early = layer->input_count > KERNEL_ZERO &&
                    sym_is(shape.dims[0], shape_static_count(&layer->inputs[KERNEL_ZERO]->shape));
    weights = is_early ? relay_factor(layer, index, is_transposed) : weights;
    if (!is_transposed && conv.groups > 1 && sym_is(x->shape.dims[1], conv.groups) &&
        sym_is(shape.dims[0], conv.groups)) {
        /* Depthwise weights may be [channels, multiplier, kernel...]. */
        shape.dims[0] = sym_mul(shape.dims[0], shape.dims[1]);
        shape.dims[1] = sym_const(builder->pool, 1);
        layer->inputs[index] = build_reshape(builder, weights, &shape);
    }
    check_weights(layer, layer->inputs[index], &stated);
    for (int axis = 0; axis < rank && !builder->failed; axis++)
        kernel.at[axis] = shape.dims[2 + axis]->value;
    conv.weights = is_early ? build_reshape(builder, weights, &shape) : relay_factor(layer, index, is_transposed);
    conv.sliding = read_sliding(layer, kernel, "dilation");
    return conv;
}

static Value *convolve(RelayLayer *layer, bool is_transposed) {
    Builder *builder = layer->builder;
    layer->inputs[0] = relay_channels_first(layer, "data_layout", spatial_rank(layer));
    Value *x = relay_factor(layer, 0, 1);
    Convolution conv = read_convolution(layer, x, 1, is_transposed);
    Ints extra = attribute_per_axis(&layer->attributes, "output_padding", spatial_rank(layer), 0);
    if (builder->failed)
        return NULL;
    Value *y =
        is_transposed ? sliding_conv_transpose(builder, x, &conv, &extra, &(Ints){0}) : sliding_conv(builder, x, &conv);
    return relay_restore_layout(layer, relay_contraction_result(layer, y), "data_layout");
}

static Value *conv(RelayLayer *layer) {
    return convolve(layer, false);
}

static Value *conv_transpose(RelayLayer *layer) {
    return convolve(layer, true);
}

static Value *deformable_conv(RelayLayer *layer) {
    Builder *builder = layer->builder;
    const char *layout = attribute_string(&layer->attributes, "data_layout", "NCHW");
    Value *x = relay_channels_first(layer, "data_layout", 2);
    Convolution convolution = read_convolution(layer, x, 2, false);
    Deformation deformation = {.groups = attribute_count(&layer->attributes, "deformable_groups", 1),
                               .ends_sharply = true};
    if (builder->failed)
        return NULL;
    Window window = sliding_window(&convolution.sliding, &x->shape);
    Shape places = sliding_places(builder, &window, &x->shape);
    Sym count = sym_times(shape_product(builder->pool, &convolution.weights->shape, 2, 4), 2 * deformation.groups);
    Shape shape = relay_layout_shape(builder, &(Shape){4, {x->shape.dims[0], count, places.dims[0], places.dims[1]}},
                                     "NCHW", layout);
    deformation.offsets = relay_convert_layout(builder, relay_weight(layer, 1, x->dtype, &shape), layout, "NCHW");
    return relay_restore_layout(
        layer, relay_contraction_result(layer, sampling_deformed_conv(builder, x, &convolution, &deformation)),
        "data_layout");
}

/* Pools. */

static bool may_see_only_padding(const Sliding *sliding) {
    for (int axis = 0; axis < sliding->kernel.count; axis++)
        if (sliding->before.at[axis] >= sliding->kernel.at[axis] || sliding->after.at[axis] >= sliding->kernel.at[axis])
            return true;
    return false;
}

/* In Relay, a window that holds only padding gives the lowest finite number. */
static Value *max_of_windows(Builder *builder, Value *x, const Sliding *sliding) {
    Value *y = sliding_pool(builder, x, REDUCE_MAX, sliding);
    if (!y || !dtype_is_float(y->dtype) || !may_see_only_padding(sliding))
        return y;
    return broadcast_with_number(builder, &op_max, y, -dtype_largest(y->dtype));
}

static Value *pool(RelayLayer *layer, ReduceKind kind) {
    Builder *builder = layer->builder;
    Value *x = relay_channels_first(layer, "layout", spatial_rank(layer));
    attribute_require(&layer->attributes, "pool_size");
    Sliding sliding =
        read_sliding(layer, attribute_per_axis(&layer->attributes, "pool_size", spatial_rank(layer), 1), "dilation");
    if (kind == REDUCE_MAX)
        return relay_restore_layout(layer, max_of_windows(builder, x, &sliding), "layout");
    x = sliding_average(builder, relay_for_sums(builder, x), &sliding,
                        attribute_flag(&layer->attributes, "count_include_pad", false));
    return relay_restore_layout(layer, build_cast(builder, x, layer->inputs[0]->dtype), "layout");
}

/* A global pool has no such attribute, and so its sizes are 1. */
static Value *adaptive_pool(RelayLayer *layer, ReduceKind kind, bool is_global) {
    Builder *builder = layer->builder;
    int rank = spatial_rank(layer);
    Value *x = relay_channels_first(layer, "layout", rank);
    Shape given = is_global ? make_ones_shape(builder->pool, 1) : relay_shape(layer, "output_size"),
          sizes = {.rank = rank};
    if (!x || (given.rank > 1 && !attribute_check_length(builder, "output_size", given.rank, rank)))
        return NULL;
    for (int axis = 0; axis < rank; axis++)
        sizes.dims[axis] = given.rank ? given.dims[axis % given.rank] : x->shape.dims[2 + axis];
    x = bins_pool(builder, kind == REDUCE_SUM ? relay_for_sums(builder, x) : x, kind, &sizes);
    return relay_restore_layout(layer, build_cast(builder, x, layer->inputs[0]->dtype), "layout");
}

static Value *max_pool(RelayLayer *layer) {
    return pool(layer, REDUCE_MAX);
}

static Value *average_pool(RelayLayer *layer) {
    return pool(layer, REDUCE_SUM);
}

static Value *adaptive_max(RelayLayer *layer) {
    return adaptive_pool(layer, REDUCE_MAX, false);
}

static Value *adaptive_average(RelayLayer *layer) {
    return adaptive_pool(layer, REDUCE_SUM, false);
}

static Value *global_max(RelayLayer *layer) {
    return adaptive_pool(layer, REDUCE_MAX, true);
}

static Value *global_average(RelayLayer *layer) {
    return adaptive_pool(layer, REDUCE_SUM, true);
}

/* Morphological dilation: the largest sum of a pixel and a weight. The padding is zeros. */
static Value *dilation(RelayLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = relay_channels_first(layer, "data_layout", 2);
    Value *weights = relay_convert_layout(builder, layer->inputs[1],
                                          attribute_string(&layer->attributes, "kernel_layout", "IHW"), "IHW");
    check_weights(layer, weights, &(Shape){0});
    if (!weights || builder->failed)
        return NULL;
    const Sym *dims = weights->shape.dims;
    Sliding sliding = read_sliding(layer, (Ints){2, {dims[1]->value, dims[2]->value}}, "dilations");
    Window window = sliding_window(&sliding, &x->shape);
    Shape places = sliding_places(builder, &window, &x->shape);
    Sym taps = sym_mul(dims[1], dims[2]), one = sym_const(builder->pool, 1);
    Value *patches =
        build_reshape(builder, patches_unfold(builder, x, &sliding),
                      &(Shape){5, {x->shape.dims[0], x->shape.dims[1], taps, places.dims[0], places.dims[1]}});
    patches = broadcast_add(builder, patches, build_reshape(builder, weights, &(Shape){4, {dims[0], taps, one, one}}));
    Value *y = rearrange_squeeze(builder, build_reduce(builder, patches, REDUCE_MAX, &(Ints){1, {2}}), &(Ints){1, {2}});
    return relay_restore_layout(layer, build_cast(builder, y, relay_dtype(layer, "out_dtype", x->dtype)),
                                "data_layout");
}

/* FlowNet's: for each displacement of the second image, the mean over a window of its products with the first. */
static Value *correlation(RelayLayer *layer) {
    Builder *builder = layer->builder;
    AttributeReader *attributes = &layer->attributes;
    int64_t size = attribute_count(attributes, "kernel_size", 1), step = attribute_count(attributes, "stride2", 1);
    int64_t reach =
        attribute_check_size(builder, "max_displacement", attribute_int(attributes, "max_displacement", 1), 0);
    int64_t stride = attribute_count(attributes, "stride1", 1), radius = reach / step;
    Sliding window = read_sliding(layer, (Ints){2, {size, size}}, "dilation");
    attribute_choice(attributes, "layout", CHOICES("NCHW"));
    Value *a = layer->inputs[0], *b = layer->inputs[1];
    if (!ensure_rank(builder, a, 4, "the first image") || !ensure_shape(builder, b, &a->shape, "the second image"))
        return NULL;
    PadAttributes pads = rearrange_no_pads(builder->pool, 4);
    for (int axis = 0; axis < 2; axis++) {
        pads.before.dims[2 + axis] = sym_const(builder->pool, window.before.at[axis]);
        pads.after.dims[2 + axis] = sym_const(builder->pool, window.after.at[axis]);
    }
    a = rearrange_pad(builder, a, NULL, &pads);
    b = rearrange_pad(builder, b, NULL, &pads);
    for (int axis = 3; axis >= 2 && !builder->failed; axis--) {
        Sym inner = sym_plus(a->shape.dims[axis], -2 * reach);
        Value *shifts = make_arange(builder, sym_const(builder->pool, 2 * radius + 1), 0, 2);
        shifts = broadcast_with_number(builder, &op_add, broadcast_with_number(builder, &op_mul, shifts, (double)step),
                                       (double)(reach - radius * step));
        a = build_slice_axis(builder, a, axis, sym_const(builder->pool, reach), inner);
        b = build_gather(builder, &op_gather, b, broadcast_add(builder, shifts, make_arange(builder, inner, 1, 2)),
                         axis);
    }
    a = rearrange_unsqueeze(builder, a, &(Ints){2, {2, 3}});
    b = rearrange_move_axis(builder, b, 4, 3);
    Value *terms = attribute_flag(attributes, "is_multiply", true)
                       ? broadcast_mul(builder, a, b)
                       : build_unary(builder, &op_abs, broadcast_sub(builder, a, b));
    terms = statistics_mean(builder, terms, &(Ints){1, {1}});
    if (!terms)
        return NULL;
    const Sym *dims = terms->shape.dims;
    window.strides = (Ints){2, {stride, stride}};
    window.before = window.after = (Ints){.count = 2};
    return sliding_average(
        builder, build_reshape(builder, terms, &(Shape){4, {dims[0], sym_mul(dims[2], dims[3]), dims[4], dims[5]}}),
        &window, true);
}

static const int ranks[] = {0, 1, 2, 3};

#define ONES_1 "[1]"
#define ONES_2 "[1, 1]"
#define ONES_3 "[1, 1, 1]"
#define ZEROS_1 "[0]"
#define ZEROS_2 "[0, 0]"
#define ZEROS_3 "[0, 0, 0]"
#define AXES_1 "W"
#define AXES_2 "HW"
#define AXES_3 "DHW"
#define STEPS(n) ", strides=" ONES_##n ", padding=" ZEROS_##n ", dilation=" ONES_##n
#define WEIGHTS(n, lead)                                                                                          \
    ", groups=1, channels=None, kernel_size=None, data_layout=\"NC" AXES_##n "\", kernel_layout=\"" lead AXES_##n \
        "\", out_layout=\"\""
#define CONV(n) STEPS(n) WEIGHTS(n, "OI")
#define TRANSPOSED(n) STEPS(n) WEIGHTS(n, "IO") ", output_padding=" ZEROS_##n
#define LAYOUT(n) ", layout=\"NC" AXES_##n "\", out_layout=\"\""
#define POOL(n) \
    "%data, pool_size, strides=" ONES_##n ", dilation=" ONES_##n ", padding=" ZEROS_##n LAYOUT(n) ", ceil_mode=False"
#define QUANTIZED "%data, %kernel, %input_zero_point, %kernel_zero_point, %input_scale, %kernel_scale"
#define OF_RANK(n)                                                                                            \
    {"nn.conv" #n "d", "%data, %weight" CONV(n) ", out_dtype=\"\"", RELAY_WEIGHTED, conv, &ranks[n]},         \
        {"nn.conv" #n "d_transpose", "%data, %weight" TRANSPOSED(n) ", out_dtype=\"\"", RELAY_WEIGHTED,       \
         conv_transpose, &ranks[n]},                                                                          \
        {"nn.max_pool" #n "d", POOL(n), 0, max_pool, &ranks[n]},                                              \
        {"nn.avg_pool" #n "d", POOL(n) ", count_include_pad=False", RELAY_WIDENED, average_pool, &ranks[n]},  \
        {"nn.adaptive_max_pool" #n "d", "%data, output_size=None" LAYOUT(n), 0, adaptive_max, &ranks[n]},     \
        {"nn.adaptive_avg_pool" #n "d", "%data, output_size=None" LAYOUT(n), RELAY_WIDENED, adaptive_average, \
         &ranks[n]},                                                                                          \
        {"nn.global_max_pool" #n "d", "%data" LAYOUT(n), 0, global_max, &ranks[n]}, {                         \
        "nn.global_avg_pool" #n "d", "%data" LAYOUT(n), RELAY_WIDENED, global_average, &ranks[n]              \
    }

static const RelayOperator rows[] = {
    OF_RANK(1),
    OF_RANK(2),
    OF_RANK(3),
    {"image.dilation2d",
     "%data, %weight, strides=[1, 1], padding=[0, 0], dilations=[1, 1], data_layout=\"NCHW\", kernel_layout=\"IHW\", "
     "out_dtype=\"\"",
     0, dilation, NULL},
    {"nn.contrib_conv2d_NCHWc", "%data, %kernel" CONV(2) ", out_dtype=\"\"", 0, conv, &ranks[2]},
    {"nn.contrib_depthwise_conv2d_NCHWc", "%data, %kernel" CONV(2) ", out_dtype=\"\"", 0, conv, &ranks[2]},
    {"nn.correlation",
     "%data1, %data2, kernel_size=1, max_displacement=1, stride1=1, stride2=1, padding=[0, 0], is_multiply=True, "
     "layout=\"NCHW\"",
     RELAY_FLOATS | RELAY_WIDENED, correlation, NULL},
    {"nn.deformable_conv2d",
     "%data, %offset, %weight" STEPS(2) ", deformable_groups=1" WEIGHTS(2, "OI") ", out_dtype=\"\"",
     RELAY_FLOATS | RELAY_WEIGHTED, deformable_conv, &ranks[2]},
    {"qnn.conv2d", QUANTIZED CONV(2) ", out_dtype=\"int32\"", RELAY_WEIGHTED, conv, &ranks[2]},
    {"qnn.conv2d_transpose", QUANTIZED TRANSPOSED(2) ", out_dtype=\"int32\"", RELAY_WEIGHTED, conv_transpose,
     &ranks[2]},
};

const RelayFamily relay_windows = {rows, COUNT_OF(rows)};
