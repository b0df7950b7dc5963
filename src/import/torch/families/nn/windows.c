/* ATen's convolutions and pools. Each takes its input with or without an axis for the batch. */
#include "import/inputs.h"
#include "import/torch/call.h"
#include "layers/addressing.h"
#include "layers/rearrange.h"
#include "layers/spatial/bins.h"
#include "layers/spatial/patches.h"
#include "layers/statistics.h"

static int spatial_rank(const Call *call) {
    return *(const int *)call->detail;
}

static Value *with_batch(Call *call, int spatial) {
    if (call->self->shape.rank == spatial + 1)
        return broadcast_with_rank(call->builder, call->self, spatial + 2);
    return ensure_rank(call->builder, call->self, spatial + 2, "the input") ? call->self : NULL;
}

/* `batched` is what with_batch gave. */
static Value *like_input(Call *call, const Value *batched, Value *result) {
    return batched == call->self ? result : rearrange_squeeze(call->builder, result, &(Ints){1, {0}});
}

static void read_padding(Call *call, Sliding *sliding) {
    const Argument *padding = call_argument(call, "padding");
    int count = sliding->kernel.count;
    sliding->before = sliding->after = (Ints){.count = count};
    if (!padding || !json_is_string(padding->json.body))
        sliding->before = sliding->after = attribute_per_axis(&call->attributes, "padding", count, 0);
    else if (attribute_choice(&call->attributes, "padding", (const char *const[]){"valid", "same", NULL}))
        sliding->padding = PADDING_SAME_UPPER;
}

/* A pool's stride defaults to its kernel size. */
static Sliding read_sliding(Call *call, const Ints *kernel, bool is_pool) {
    Sliding sliding = {*kernel, .ceil_mode = attribute_flag(&call->attributes, "ceil_mode", false)};
    sliding.strides = is_pool && !attribute_ints(&call->attributes, "stride").count
                          ? *kernel
                          : attribute_per_axis(&call->attributes, "stride", kernel->count, 1);
    sliding.dilations = attribute_per_axis(&call->attributes, "dilation", kernel->count, 1);
    read_padding(call, &sliding);
    return sliding;
}

static Sliding read_window(Call *call, bool is_pool) {
    if (!attribute_ints(&call->attributes, "kernel_size").count)
        attribute_refuse_missing(call->builder, "kernel_size");
    Ints kernel = attribute_per_axis(&call->attributes, "kernel_size", spatial_rank(call), 1);
    return read_sliding(call, &kernel, is_pool);
}

static Value *convolve(Call *call, bool is_transposed) {
    Builder *builder = call->builder;
    Convolution conv = {call_operand(call, "weight"), .groups = attribute_int(&call->attributes, "groups", 1)};
    conv.bias = call_optional(call, "bias");
    if (!ensure_rank_at_least(builder, conv.weights, 3, "the weights"))
        return NULL;
    const Shape *shape = &conv.weights->shape;
    if (shape_static_count(shape) < 0)
        inputs_need_sizes(builder, call->importer->needs, shape, "the shape of the weights");
    if (!shape_static_count(shape))
        refuse(builder, "shape-mismatch", "the weights %s are empty", describe_shape(builder, shape));
    Ints kernel = {.count = shape->rank - 2};
    for (int axis = 0; axis < kernel.count; axis++)
        kernel.at[axis] = shape->dims[2 + axis]->value;
    conv.sliding = read_sliding(call, &kernel, false);
    Ints extra = attribute_per_axis(&call->attributes, "output_padding", kernel.count, 0);
    Value *x = with_batch(call, kernel.count);
    if (builder->failed)
        return NULL;
    return like_input(call, x,
                      is_transposed ? sliding_conv_transpose(builder, x, &conv, &extra, &(Ints){0})
                                    : sliding_conv(builder, x, &conv));
}

static Value *conv(Call *call) {
    call_ignore(call, "benchmark");
    call_ignore(call, "deterministic");
    call_ignore(call, "allow_tf32");
    return convolve(call, attribute_flag(&call->attributes, "transposed", false));
}

static Value *conv_transpose(Call *call) {
    return convolve(call, true);
}

static Value *max_pool(Call *call) {
    Builder *builder = call->builder;
    Sliding sliding = read_window(call, true);
    Value *x = with_batch(call, spatial_rank(call)), *peaks = sliding_pool(builder, x, REDUCE_MAX, &sliding);
    call_yield_value(call, like_input(call, x, peaks));
    if (call->result_names.count < 2 || builder->failed)
        return NULL;
    Sym area = sym_max(shape_product(builder->pool, &x->shape, 2, x->shape.rank), sym_const(builder->pool, 1));
    Value *offsets = patches_peak_offsets(builder, x, peaks, &sliding, false);
    return like_input(call, x, broadcast_binary(builder, &op_rem, offsets, make_size(builder, area, DTYPE_I64)));
}

static Value *average_pool(Call *call) {
    Builder *builder = call->builder;
    Sliding sliding = read_window(call, true);
    bool counts_padding = attribute_flag(&call->attributes, "count_include_pad", true);
    double divisor = attribute_float(&call->attributes, "divisor_override", 0);
    Value *x = with_batch(call, spatial_rank(call));
    if (divisor == 0)
        return like_input(call, x, sliding_average(builder, x, &sliding, counts_padding));
    return like_input(call, x,
                      broadcast_with_number(builder, &op_div, sliding_pool(builder, x, REDUCE_SUM, &sliding), divisor));
}

/* REDUCE_SUM stands for the average. */
static Value *adaptive_pool(Call *call, ReduceKind kind) {
    Builder *builder = call->builder;
    int spatial = spatial_rank(call);
    Shape sizes = call_shape(call, "output_size");
    for (; sizes.rank && sizes.rank < spatial; sizes.rank++)
        sizes.dims[sizes.rank] = sizes.dims[0];
    Value *x = with_batch(call, spatial);
    if (!attribute_check_length(builder, "output_size", sizes.rank, spatial))
        return NULL;
    call_yield_value(call, like_input(call, x, bins_pool(builder, x, kind, &sizes)));
    return kind == REDUCE_MAX ? like_input(call, x, bins_peak_offsets(builder, x, &sizes)) : NULL;
}

static Value *adaptive_average(Call *call) {
    return adaptive_pool(call, REDUCE_SUM);
}

static Value *adaptive_max(Call *call) {
    return adaptive_pool(call, REDUCE_MAX);
}

static Value *max_unpool(Call *call) {
    Builder *builder = call->builder;
    Shape sizes = call_shape(call, "output_size"), shape = call->self->shape;
    Value *indices = call_value(call, "indices");
    call_ignore(call, "stride");
    call_ignore(call, "padding");
    if (!ensure_rank_at_least(builder, call->self, sizes.rank, "the input") ||
        !ensure_shape(builder, indices, &shape, "the indices"))
        return NULL;
    int leading = shape.rank - sizes.rank;
    for (int axis = 0; axis < sizes.rank; axis++)
        shape.dims[leading + axis] = sizes.dims[axis];
    Shape planes = {2, {shape_product(builder->pool, &shape, 0, leading), shape_count(builder->pool, &sizes)}};
    Value *offsets = address_along(builder, rearrange_flatten(builder, indices, leading), 1, &planes);
    Value *zeros = broadcast_expand(builder, build_scalar(builder, call->operand_type, 0, (Scalar){0}),
                                    &(Shape){1, {shape_count(builder->pool, &planes)}});
    Value *filled =
        build_scatter(builder, zeros, offsets, rearrange_flatten(builder, call->self, leading), SCATTER_REPLACE, 0);
    return build_reshape(builder, filled, &shape);
}

static Value *image_to_columns(Call *call) {
    Sliding sliding = read_window(call, false);
    Value *x = with_batch(call, 2);
    return like_input(call, x, patches_unfold(call->builder, x, &sliding));
}

static Value *columns_to_image(Call *call) {
    Sliding sliding = read_window(call, false);
    Shape image = call_shape(call, "output_size");
    if (!attribute_check_length(call->builder, "output_size", image.rank, 2))
        return NULL;
    Value *x = with_batch(call, 1);
    return like_input(call, x, patches_fold(call->builder, x, &sliding, &image));
}

static const int one = 1, two = 2, three = 3;

static const TorchOperator rows[] = {
    {"_adaptive_avg_pool2d", AS_WIDE, adaptive_average, &two},
    {"_adaptive_avg_pool3d", AS_WIDE, adaptive_average, &three},
    {"_convolution", AS_RESULT, conv, NULL},
    {"_convolution_mode", AS_RESULT, conv, NULL},
    {"adaptive_avg_pool1d", AS_WIDE, adaptive_average, &one},
    {"adaptive_avg_pool2d", AS_WIDE, adaptive_average, &two},
    {"adaptive_avg_pool3d", AS_WIDE, adaptive_average, &three},
    {"adaptive_max_pool1d", AS_WIDE, adaptive_max, &one},
    {"adaptive_max_pool2d", AS_WIDE, adaptive_max, &two},
    {"adaptive_max_pool3d", AS_WIDE, adaptive_max, &three},
    {"avg_pool1d", AS_WIDE, average_pool, &one},
    {"avg_pool2d", AS_WIDE, average_pool, &two},
    {"avg_pool3d", AS_WIDE, average_pool, &three},
    {"col2im", AS_WIDE, columns_to_image, &two},
    {"conv1d", AS_RESULT, conv, NULL},
    {"conv2d", AS_RESULT, conv, NULL},
    {"conv3d", AS_RESULT, conv, NULL},
    {"conv_transpose1d", AS_RESULT, conv_transpose, NULL},
    {"conv_transpose2d", AS_RESULT, conv_transpose, NULL},
    {"conv_transpose3d", AS_RESULT, conv_transpose, NULL},
    {"convolution", AS_RESULT, conv, NULL},
    {"im2col", AS_GIVEN, image_to_columns, &two},
    {"max_pool1d", AS_GIVEN, max_pool, &one},
    {"max_pool1d_with_indices", AS_GIVEN, max_pool, &one},
    {"max_pool2d", AS_GIVEN, max_pool, &two},
    {"max_pool2d_with_indices", AS_GIVEN, max_pool, &two},
    {"max_pool3d", AS_GIVEN, max_pool, &three},
    {"max_pool3d_with_indices", AS_GIVEN, max_pool, &three},
    {"max_unpool2d", AS_GIVEN, max_unpool, NULL},
    {"max_unpool3d", AS_GIVEN, max_unpool, NULL},
};

const TorchFamily torch_windows = {"aten.", rows, COUNT_OF(rows)};
