/* ONNX's convolutions and pools. */
#include "import/onnx/families/nn/windows.h"

#include "layers/spatial/patches.h"
#include "layers/statistics.h"

#include <inttypes.h>

static int spatial_rank(const Layer *layer) {
    return layer->inputs[0]->shape.rank - 2;
}

/* One of the `parts` lists in `list`, each with `count` entries of `least` or more. */
static Ints read_part(Layer *layer, Sizes list, int count, int64_t least, int part, int parts) {
    Ints values = {.count = count};
    bool given = list.count && layer_check_count(layer, list, count * parts);
    for (int axis = 0; axis < count; axis++)
        values.at[axis] =
            attribute_check_size(layer->builder, list.name, given ? list.at[part * count + axis]->value : least, least);
    return values;
}

static Ints read_per_axis(Layer *layer, const char *name, int64_t least) {
    return attribute_per_axis(&layer->attributes, name, spatial_rank(layer), least);
}

/* The kernel, and the attributes that every sliding operator has. */
static Sliding read_explicit_sliding(Layer *layer, Sizes kernel, int count) {
    Sliding sliding = {.kernel = read_part(layer, kernel, count, 1, 0, 1)};
    sliding.strides = read_part(layer, layer_list(layer, "strides"), count, 1, 0, 1);
    sliding.dilations = read_part(layer, layer_list(layer, "dilations"), count, 1, 0, 1);
    sliding.before = read_part(layer, layer_list(layer, "pads"), count, 0, 0, 2);
    sliding.after = read_part(layer, layer_list(layer, "pads"), count, 0, 1, 2);
    return sliding;
}

static Sliding read_sliding(Layer *layer) {
    enum { NOTSET, SAME_UPPER, SAME_LOWER, VALID };
    if (!ensure_rank_at_least(layer->builder, layer->inputs[0], 3, "the input"))
        return (Sliding){0};
    Sliding sliding = read_explicit_sliding(layer, layer_list(layer, "kernel_shape"), spatial_rank(layer));
    int automatic = attribute_choice(&layer->attributes, "auto_pad",
                                     (const char *const[]){"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", NULL});
    sliding.padding = automatic == SAME_UPPER   ? PADDING_SAME_UPPER
                      : automatic == SAME_LOWER ? PADDING_SAME_LOWER
                                                : PADDING_EXPLICIT;
    /* Old converters write both, and then auto_pad decides. */
    if (automatic != NOTSET)
        sliding.before = sliding.after = (Ints){.count = sliding.kernel.count};
    return sliding;
}

Convolution onnx_read_convolution(Layer *layer, Value *weights, Value *bias) {
    Builder *builder = layer->builder;
    const Shape *input = &layer->inputs[0]->shape;
    if (!builder->failed && weights->shape.rank != input->rank)
        refuse(builder, "rank-mismatch", "the input %s has rank %d, but the weights %s need rank %d",
               describe_shape(builder, input), input->rank, describe_shape(builder, &weights->shape),
               weights->shape.rank);
    Convolution conv = {weights, bias, attribute_int(&layer->attributes, "group", 1), read_sliding(layer)};
    if (builder->failed || !layer_need_static(layer, &weights->shape, "the shape of the weights"))
        return conv;
    bool stated = layer_list(layer, "kernel_shape").count;
    for (int axis = 0; axis < conv.sliding.kernel.count; axis++) {
        int64_t size = weights->shape.dims[2 + axis]->value;
        if (size > SYM_MAX_SIZE)
            refuse(builder, "too-large", "weights of shape %s have a kernel that is too large on axis %d",
                   describe_shape(builder, &weights->shape), 2 + axis);
        else if (size < 1 || (stated && conv.sliding.kernel.at[axis] != size))
            refuse(builder, "shape-mismatch", "weights of shape %s do not hold a kernel of size %" PRId64 " on axis %d",
                   describe_shape(builder, &weights->shape), conv.sliding.kernel.at[axis], 2 + axis);
        conv.sliding.kernel.at[axis] = size;
    }
    return conv;
}

static Value *conv(Layer *layer) {
    Convolution convolution = onnx_read_convolution(layer, layer->inputs[1], layer_input(layer, 2));
    return sliding_conv(layer->builder, layer->inputs[0], &convolution);
}

static Value *conv_transpose(Layer *layer) {
    Convolution convolution = onnx_read_convolution(layer, layer->inputs[1], layer_input(layer, 2));
    if (layer->builder->failed)
        return NULL;
    Ints extra = read_per_axis(layer, "output_padding", 0), sizes = {0};
    Sizes shape = layer_list(layer, "output_shape");
    /* Some exporters include the batch and the channels. */
    int skipped = shape.count == extra.count + 2 ? 2 : 0;
    if (shape.count && layer_check_count(layer, shape, extra.count + skipped))
        for (; sizes.count < extra.count; sizes.count++)
            sizes.at[sizes.count] = shape.at[skipped + sizes.count]->value;
    return sliding_conv_transpose(layer->builder, layer->inputs[0], &convolution, &extra, &sizes);
}

static Sliding read_pool(Layer *layer) {
    Sliding sliding = read_sliding(layer);
    layer_check_count(layer, layer_list(layer, "kernel_shape"), sliding.kernel.count);
    sliding.ceil_mode = attribute_flag(&layer->attributes, "ceil_mode", false);
    sliding.may_overhang = true;
    return sliding;
}

static Value *max_pool(Layer *layer) {
    Sliding sliding = read_pool(layer);
    bool column_major = attribute_flag(&layer->attributes, "storage_order", false);
    Value *x = layer->inputs[0], *peaks = sliding_pool(layer->builder, x, REDUCE_MAX, &sliding);
    if (layer_wants_output(layer, 1))
        layer_set_output(layer, 1, patches_peak_offsets(layer->builder, x, peaks, &sliding, column_major));
    return peaks;
}

static Value *max_unpool(Layer *layer) {
    Value *x = layer->inputs[0];
    Sizes kernel = layer_list(layer, "kernel_shape"), sizes = layer_sizes(layer, "output_shape", 2, 1);
    if (!ensure_rank_at_least(layer->builder, x, 3, "the input") ||
        !layer_check_count(layer, kernel, spatial_rank(layer)))
        return NULL;
    if (layer_has(layer, "dilations"))
        return refuse(layer->builder, "unsupported-attribute", "this operator has no attribute 'dilations'");
    Sliding sliding = read_explicit_sliding(layer, kernel, kernel.count);
    Shape shape =
        sizes.present && layer_check_count(layer, sizes, x->shape.rank) ? layer_shape(layer, sizes) : x->shape;
    return patches_unpool(layer->builder, x, layer->inputs[1], &sliding, sizes.present ? &shape : NULL);
}

static Value *columns_to_image(Layer *layer) {
    Shape image = layer_shape(layer, layer_sizes(layer, "image_shape", 1, 1));
    Sizes block = layer_known_sizes(layer, "block_shape", 2, 1);
    if (!layer_check_count(layer, block, image.rank))
        return NULL;
    Sliding sliding = read_explicit_sliding(layer, block, image.rank);
    return patches_fold(layer->builder, layer->inputs[0], &sliding, &image);
}

static Value *average_pool(Layer *layer) {
    Sliding sliding = read_pool(layer);
    return sliding_average(layer->builder, layer->inputs[0], &sliding,
                           attribute_flag(&layer->attributes, "count_include_pad", false));
}

static double read_power(Layer *layer) {
    double p = layer->opset < 2 ? attribute_float(&layer->attributes, "p", 2)
                                : (double)attribute_int(&layer->attributes, "p", 2);
    if (!(p > 0))
        refuse(layer->builder, "invalid-attribute", "the attribute 'p' must be positive, not %g", p);
    return p;
}

static Value *lp_pool(Layer *layer) {
    Builder *builder = layer->builder;
    Sliding sliding = read_pool(layer);
    double p = read_power(layer);
    return statistics_root(
        builder, sliding_pool(builder, statistics_power(builder, layer->inputs[0], p), REDUCE_SUM, &sliding), p);
}

static Ints spatial_axes(Layer *layer) {
    ensure_rank_at_least(layer->builder, layer->inputs[0], 2, "the input");
    return make_axes(2, layer->inputs[0]->shape.rank);
}

static Value *global_average_pool(Layer *layer) {
    Ints axes = spatial_axes(layer);
    return statistics_mean(layer->builder, layer->inputs[0], &axes);
}

static Value *global_max_pool(Layer *layer) {
    Ints axes = spatial_axes(layer);
    return statistics_reduce(layer->builder, layer->inputs[0], REDUCE_MAX, &axes);
}

static Value *global_lp_pool(Layer *layer) {
    Ints axes = spatial_axes(layer);
    return statistics_norm(layer->builder, layer->inputs[0], read_power(layer), &axes);
}

static const Operator rows[] = {
    {"AveragePool", 1, 1, 1, 1, FLOATS | WIDENED, average_pool, NULL},
    {"Col2Im", 18, 3, 3, 1, WIDENED, columns_to_image, NULL},
    {"Conv", 1, 2, 3, 1, FLOATS, conv, NULL},
    {"ConvTranspose", 1, 2, 3, 1, FLOATS, conv_transpose, NULL},
    {"GlobalAveragePool", 1, 1, 1, 1, FLOATS | WIDENED, global_average_pool, NULL},
    {"GlobalLpPool", 1, 1, 1, 1, FLOATS | WIDENED, global_lp_pool, NULL},
    {"GlobalMaxPool", 1, 1, 1, 1, FLOATS, global_max_pool, NULL},
    {"LpPool", 1, 1, 1, 1, FLOATS | WIDENED, lp_pool, NULL},
    {"MaxPool", 1, 1, 1, 1, FLOATS, max_pool, NULL},
    {"MaxPool", 8, 1, 1, 2, NUMBERS, max_pool, NULL},
    {"MaxUnpool", 9, 2, 3, 1, FLOATS, max_unpool, NULL},
};

const OperatorFamily onnx_windows = {"", rows, COUNT_OF(rows)};
