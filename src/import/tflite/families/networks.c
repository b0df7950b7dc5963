/* TFLite's convolutions, pools, matmuls, norms and resizes. Images are channels-last. */
#include "import/inputs.h"
#include "import/tflite/layer.h"
#include "layers/spatial/resize.h"
#include "layers/spatial/sliding.h"
#include "layers/statistics.h"

#include <string.h>

/* The slots that the options of all 2D windows start with. */
enum { PADDING, STRIDE_W, STRIDE_H };

static Value *channels_first(Builder *builder, Value *x, int rank) {
    return ensure_rank(builder, x, rank, "the input") ? rearrange_move_axis(builder, x, rank - 1, 1) : NULL;
}

static Value *finish_image(TfliteLayer *layer, Value *y, int activation_slot) {
    y = y ? rearrange_move_axis(layer->builder, y, 1, y->shape.rank - 1) : NULL;
    return activation_slot < 0 ? y : tflite_activate(layer->builder, y, tflite_flag(layer, activation_slot));
}

static Sliding plain_sliding(bool is_same, int64_t stride_h, int64_t stride_w) {
    return (Sliding){.kernel.count = 2,
                     .strides = {2, {stride_h, stride_w}},
                     .dilations = {2, {1, 1}},
                     .before.count = 2,
                     .after.count = 2,
                     .padding = is_same ? PADDING_SAME_UPPER : PADDING_EXPLICIT};
}

static Sliding read_sliding(TfliteLayer *layer) {
    return plain_sliding(!tflite_flag(layer, PADDING), tflite_count(layer, STRIDE_H, "stride_h", 0),
                         tflite_count(layer, STRIDE_W, "stride_w", 0));
}

static void read_dilations(TfliteLayer *layer, int width_slot, Sliding *sliding) {
    sliding->dilations.at[sliding->kernel.count - 1] = tflite_count(layer, width_slot, "dilation_w_factor", 1);
    sliding->dilations.at[sliding->kernel.count - 2] = tflite_count(layer, width_slot + 1, "dilation_h_factor", 1);
}

/* Input 1 holds the weights, and `order` is the transpose to the form that the layer takes. */
static bool read_weights(TfliteLayer *layer, const Ints *order, Convolution *conv) {
    Builder *builder = layer->builder;
    Value *weights = layer->inputs[1];
    if (!ensure_rank(builder, weights, order->count, "the weights"))
        return false;
    if (shape_static_count(&weights->shape) < 0)
        inputs_need_sizes(builder, layer->scope->walk->needs, &weights->shape, "the shape of the weights");
    for (int axis = 0; axis < order->count && !builder->failed; axis++) {
        int64_t size = attribute_check_size(builder, "weights", weights->shape.dims[order->at[axis]]->value, 1);
        if (axis >= 2)
            conv->sliding.kernel.at[axis - 2] = size;
    }
    conv->weights = build_transpose(builder, weights, order);
    return conv->weights;
}

/* No option gives the groups. They follow from the channels. */
static Value *convolve(TfliteLayer *layer, Convolution *conv, const Ints *order, int activation_slot) {
    Builder *builder = layer->builder;
    Value *x = channels_first(builder, layer->inputs[0], order->count);
    if (!x || !read_weights(layer, order, conv))
        return NULL;
    Sym channels = x->shape.dims[1];
    int64_t each = conv->weights->shape.dims[1]->value;
    conv->groups =
        sym_is_const(channels) && channels->value && channels->value % each == 0 ? channels->value / each : 1;
    conv->bias = layer->inputs[2];
    return finish_image(layer, sliding_conv(builder, x, conv), activation_slot);
}

static Value *conv_2d(TfliteLayer *layer) {
    enum { ACTIVATION = 3, DILATION_W };
    Convolution conv = {.sliding = read_sliding(layer)};
    read_dilations(layer, DILATION_W, &conv.sliding);
    return convolve(layer, &conv, &(Ints){4, {0, 3, 1, 2}}, ACTIVATION);
}

static Value *depthwise_conv_2d(TfliteLayer *layer) {
    enum { ACTIVATION = 4, DILATION_W };
    Convolution conv = {.sliding = read_sliding(layer)};
    read_dilations(layer, DILATION_W, &conv.sliding);
    return convolve(layer, &conv, &(Ints){4, {3, 0, 1, 2}}, ACTIVATION);
}

static Value *conv_3d(TfliteLayer *layer) {
    enum { DEPTH_STRIDE = 1, WIDTH_STRIDE, HEIGHT_STRIDE, ACTIVATION, DILATION_D, DILATION_W };
    Convolution conv = {.sliding = {.kernel.count = 3, .before.count = 3, .after.count = 3}};
    conv.sliding.padding = tflite_flag(layer, PADDING) ? PADDING_EXPLICIT : PADDING_SAME_UPPER;
    conv.sliding.strides =
        (Ints){3,
               {tflite_count(layer, DEPTH_STRIDE, "stride_d", 0), tflite_count(layer, HEIGHT_STRIDE, "stride_h", 0),
                tflite_count(layer, WIDTH_STRIDE, "stride_w", 0)}};
    conv.sliding.dilations = (Ints){3, {tflite_count(layer, DILATION_D, "dilation_d_factor", 1)}};
    read_dilations(layer, DILATION_W, &conv.sliding);
    return convolve(layer, &conv, &(Ints){5, {4, 3, 0, 1, 2}}, ACTIVATION);
}

/* The gradient of a convolution whose input has `sizes`; if that is NULL, they are the usual ones. */
static Value *convolve_transposed(TfliteLayer *layer, Value *x, Convolution *conv, const Sym *sizes) {
    Builder *builder = layer->builder;
    x = channels_first(builder, x, 4);
    if (!x || !read_weights(layer, &(Ints){4, {3, 0, 1, 2}}, conv))
        return NULL;
    if (!sizes)
        return sliding_conv_transpose(builder, x, conv, &(Ints){2, {0}}, &(Ints){0});
    Shape wanted = {4, {x->shape.dims[0], x->shape.dims[1], sizes[0], sizes[1]}};
    Window forward = sliding_window(&conv->sliding, &wanted);
    Convolution whole = *conv;
    whole.sliding.padding = PADDING_EXPLICIT;
    whole.bias = NULL;
    Value *y = sliding_conv_transpose(builder, x, &whole, &(Ints){2, {0}}, &(Ints){0});
    if (!y)
        return NULL;
    PadAttributes crop = rearrange_no_pads(builder->pool, 4);
    for (int axis = 0; axis < 2; axis++) {
        crop.before.dims[2 + axis] = sym_times(forward.before.dims[axis], -1);
        crop.after.dims[2 + axis] = sym_sub(sym_add(forward.before.dims[axis], sizes[axis]), y->shape.dims[2 + axis]);
    }
    y = rearrange_pad(builder, y, NULL, &crop);
    return conv->bias ? statistics_affine(builder, y, NULL, conv->bias, 1) : y;
}

static Value *transpose_conv(TfliteLayer *layer) {
    enum { ACTIVATION = 3 };
    Convolution conv = {.bias = layer->inputs[3], .groups = 1, .sliding = read_sliding(layer)};
    const Sym *shape = tflite_sizes_exactly(layer, 0, 4, "the output's shape");
    return shape ? finish_image(layer, convolve_transposed(layer, layer->inputs[2], &conv, shape + 1), ACTIVATION)
                 : NULL;
}

/* MediaPipe's. Its options are a C struct of three ints. */
static Value *transpose_conv_with_bias(TfliteLayer *layer) {
    enum { SAME = 1 };
    Builder *builder = layer->builder;
    int32_t options[3];
    if (layer->op->custom_options.size < sizeof options)
        return refuse(builder, "invalid-attribute", "its options are cut short");
    memcpy(options, layer->op->custom_options.data, sizeof options);
    Convolution conv = {.bias = layer->inputs[2], .groups = 1};
    conv.sliding =
        plain_sliding(options[PADDING] == SAME, attribute_check_size(builder, "stride_h", options[STRIDE_H], 1),
                      attribute_check_size(builder, "stride_w", options[STRIDE_W], 1));
    return finish_image(layer, convolve_transposed(layer, layer->inputs[0], &conv, NULL), -1);
}

typedef enum { POOL_MAX, POOL_AVERAGE, POOL_L2 } PoolKind;

static Value *pool(TfliteLayer *layer) {
    enum { FILTER_WIDTH = 3, FILTER_HEIGHT, ACTIVATION };
    Builder *builder = layer->builder;
    PoolKind kind = *(const PoolKind *)layer->detail;
    Sliding sliding = read_sliding(layer);
    sliding.kernel = (Ints){
        2,
        {tflite_count(layer, FILTER_HEIGHT, "filter_height", 0), tflite_count(layer, FILTER_WIDTH, "filter_width", 0)}};
    Value *x = channels_first(builder, layer->inputs[0], 4);
    Value *y = kind == POOL_MAX
                   ? sliding_pool(builder, x, REDUCE_MAX, &sliding)
                   : sliding_average(builder, kind == POOL_L2 ? broadcast_mul(builder, x, x) : x, &sliding, false);
    return finish_image(layer, kind == POOL_L2 ? build_unary(builder, &op_sqrt, y) : y, ACTIVATION);
}

/* A float input beside quantized weights is dynamic-range quantization, which allows rounding the input. */
static Value *multiply(TfliteLayer *layer, Value *a, Value *b) {
    TfliteTensor *const *tensors = layer->op->inputs.at;
    MatmulAttributes matmul = {!tensors[0]->quantization.scales.count && tensors[1]->quantization.scales.count};
    return broadcast_matmul_with(layer->builder, a, b, matmul);
}

static Value *transposed_if(Builder *builder, Value *x, bool is_transposed) {
    if (!ensure_rank_at_least(builder, x, 2, "each operand"))
        return NULL;
    return is_transposed ? rearrange_move_axis(builder, x, x->shape.rank - 2, x->shape.rank - 1) : x;
}

static Value *fully_connected(TfliteLayer *layer) {
    enum { ACTIVATION, WEIGHTS_FORMAT, KEEP_NUM_DIMS, QUANT_SPEC = 5 };
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0], *weights = layer->inputs[1], *bias = layer->inputs[2];
    if (tflite_flag(layer, WEIGHTS_FORMAT) || flat_table(layer->op->options, QUANT_SPEC).at)
        return refuse(builder, "unsupported-attribute", "its weights are shuffled, or have a format of their own");
    if (!ensure_rank(builder, weights, 2, "the weights"))
        return NULL;
    if (!tflite_flag(layer, KEEP_NUM_DIMS))
        x = rearrange_reshape(builder, x, &(Shape){2, {sym_const(builder->pool, -1), weights->shape.dims[1]}}, false);
    Value *y = multiply(layer, x, transposed_if(builder, weights, true));
    if (y && bias)
        y = broadcast_add(builder, y, broadcast_fit(builder, bias, &y->shape, "the bias"));
    return tflite_activate(builder, y, tflite_flag(layer, ACTIVATION));
}

static Value *batch_matmul(TfliteLayer *layer) {
    enum { ADJ_X, ADJ_Y };
    return multiply(layer, transposed_if(layer->builder, layer->inputs[0], tflite_flag(layer, ADJ_X)),
                    transposed_if(layer->builder, layer->inputs[1], tflite_flag(layer, ADJ_Y)));
}

static int last_axis(TfliteLayer *layer) {
    return attribute_check_axis(layer->builder, -1, layer->inputs[0]->shape.rank);
}

static Value *softmax(TfliteLayer *layer) {
    double beta = tflite_float(layer, 0);
    Value *x = beta == 1 ? layer->inputs[0] : broadcast_with_number(layer->builder, &op_mul, layer->inputs[0], beta);
    return statistics_softmax(layer->builder, x, last_axis(layer));
}

static Value *log_softmax(TfliteLayer *layer) {
    return statistics_log_softmax(layer->builder, layer->inputs[0], last_axis(layer));
}

static Value *l2_normalization(TfliteLayer *layer) {
    Builder *builder = layer->builder;
    Value *norm = statistics_norm(builder, layer->inputs[0], 2, &(Ints){1, {last_axis(layer)}});
    Value *y = broadcast_div(builder, layer->inputs[0], broadcast_with_number(builder, &op_max, norm, 1e-6));
    return tflite_activate(builder, y, tflite_flag(layer, 0));
}

static Value *response_norm(TfliteLayer *layer) {
    enum { RADIUS, BIAS, ALPHA, BETA };
    int64_t size = attribute_check_size(layer->builder, "radius", 2 * tflite_int(layer, RADIUS, 0) + 1, 1);
    ResponseNorm norm = {size, tflite_float(layer, ALPHA) * (double)size, tflite_float(layer, BETA),
                         tflite_float(layer, BIAS)};
    Value *x = channels_first(layer->builder, layer->inputs[0], 4);
    return x ? finish_image(layer, statistics_response_norm(layer->builder, x, &norm), -1) : NULL;
}

/* `slot` is that of align_corners, which half_pixel_centers follows. */
static const Sym *read_resize(TfliteLayer *layer, int slot, ResizeTransform *transform) {
    bool aligns = tflite_flag(layer, slot), centers = tflite_flag(layer, slot + 1);
    *transform = aligns ? RESIZE_ALIGN_CORNERS : centers ? RESIZE_HALF_PIXEL : RESIZE_ASYMMETRIC;
    if (aligns && centers)
        refuse(layer->builder, "invalid-attribute", "'align_corners' and 'half_pixel_centers' are both set");
    const Sym *sizes = ensure_rank(layer->builder, layer->inputs[0], 4, "the input")
                           ? tflite_sizes_exactly(layer, 1, 2, "the size")
                           : NULL;
    Sym zero = sym_const(layer->builder->pool, 0);
    return sizes && ENSURE(layer->builder, sym_lt(zero, sym_min(sizes[0], sizes[1])), "shape-mismatch",
                           "the size must be positive")
               ? sizes
               : NULL;
}

static Value *resize_bilinear(TfliteLayer *layer) {
    Resize resize = {.filter = RESIZE_LINEAR};
    const Sym *sizes = read_resize(layer, 2, &resize.transform);
    if (!sizes)
        return NULL;
    return resize_axes(layer->builder, layer->inputs[0], &resize,
                       (ResizeAxis[]){{.axis = 1, .size = sizes[0]}, {.axis = 2, .size = sizes[1]}}, 2);
}

/* TFLite finds the nearest pixel in float32, whose rounding decides those that lie between two. */
static Value *nearest_along(Builder *builder, Value *x, int axis, Sym size, ResizeTransform transform) {
    if (!x)
        return NULL;
    Sym old = x->shape.dims[axis];
    bool aligns = transform == RESIZE_ALIGN_CORNERS;
    for (int64_t factor = 1; factor <= 32 && !aligns; factor *= 2) /* these ratios are exact */
        if (sym_times(old, factor) == size)
            return rearrange_repeat_each(builder, x, axis, sym_const(builder->pool, factor));
    Value *ratio =
        broadcast_div(builder, make_size(builder, sym_plus(old, -aligns), DTYPE_F32),
                      make_size(builder, sym_max(sym_plus(size, -aligns), sym_const(builder->pool, 1)), DTYPE_F32));
    Value *places = build_cast(builder, make_arange(builder, size, 0, 1), DTYPE_F32);
    places = broadcast_mul(
        builder, transform == RESIZE_HALF_PIXEL ? broadcast_with_number(builder, &op_add, places, 0.5) : places, ratio);
    places = aligns ? broadcast_with_number(builder, &op_add, build_cast(builder, places, DTYPE_F64), 0.5) : places;
    places = broadcast_binary(builder, &op_min, build_cast(builder, places, DTYPE_I64),
                              make_size(builder, sym_plus(old, -1), DTYPE_I64));
    return build_gather(builder, &op_gather, x, places, axis);
}

static Value *resize_nearest(TfliteLayer *layer) {
    ResizeTransform transform;
    const Sym *sizes = read_resize(layer, 0, &transform);
    Value *x = sizes ? nearest_along(layer->builder, layer->inputs[0], 1, sizes[0], transform) : NULL;
    return x ? nearest_along(layer->builder, x, 2, sizes[1], transform) : NULL;
}

static const PoolKind by_max = POOL_MAX, by_average = POOL_AVERAGE, by_l2 = POOL_L2;

static const TfliteRow rows[] = {
    {"AVERAGE_POOL_2D", 1, 1, 0, pool, &by_average},
    {"BATCH_MATMUL", 2, 2, 0, batch_matmul, NULL},
    {"CONV_2D", 2, 3, 0, conv_2d, NULL},
    {"CONV_3D", 2, 3, 0, conv_3d, NULL},
    {"Convolution2DTransposeBias", 3, 3, TFLITE_CUSTOM, transpose_conv_with_bias, NULL},
    {"DEPTHWISE_CONV_2D", 2, 3, 0, depthwise_conv_2d, NULL},
    {"FULLY_CONNECTED", 2, 3, 0, fully_connected, NULL},
    {"L2_NORMALIZATION", 1, 1, 0, l2_normalization, NULL},
    {"L2_POOL_2D", 1, 1, 0, pool, &by_l2},
    {"LOCAL_RESPONSE_NORMALIZATION", 1, 1, 0, response_norm, NULL},
    {"LOG_SOFTMAX", 1, 1, 0, log_softmax, NULL},
    {"MAX_POOL_2D", 1, 1, 0, pool, &by_max},
    {"RESIZE_BILINEAR", 2, 2, 0, resize_bilinear, NULL},
    {"RESIZE_NEAREST_NEIGHBOR", 2, 2, TFLITE_MOVES, resize_nearest, NULL},
    {"SOFTMAX", 1, 1, 0, softmax, NULL},
    {"TRANSPOSE_CONV", 3, 4, 0, transpose_conv, NULL},
};

const TfliteFamily tflite_networks = {rows, COUNT_OF(rows)};
