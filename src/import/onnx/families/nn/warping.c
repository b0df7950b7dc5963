/* ONNX's operators that read images at computed positions: grids, regions and deformed convolutions. */
#include "import/onnx/families/nn/windows.h"
#include "layers/rearrange.h"
#include "layers/spatial/grids.h"

static ResizeFilter read_filter(Layer *layer) {
    static const ResizeFilter filters[] = {RESIZE_LINEAR, RESIZE_NEAREST, RESIZE_CUBIC};
    static const char *const old_names[] = {"bilinear", "nearest", "bicubic", NULL};
    static const char *const names[] = {"linear", "nearest", "cubic", NULL};
    return filters[attribute_choice(&layer->attributes, "mode", layer->opset < 20 ? old_names : names)];
}

static Value *grid_sample(Layer *layer) {
    ResizeFilter filter = read_filter(layer);
    bool aligned = attribute_flag(&layer->attributes, "align_corners", false);
    Beyond beyond = attribute_choice(&layer->attributes, "padding_mode",
                                     (const char *const[]){"zeros", "border", "reflection", NULL});
    return grids_sample(layer->builder, layer->inputs[0], layer->inputs[1], filter, beyond, aligned);
}

static Value *affine_grid(Layer *layer) {
    Shape size = layer_shape(layer, layer_sizes(layer, "size", 1, 1));
    return grids_affine(layer->builder, layer->inputs[0], &size,
                        attribute_flag(&layer->attributes, "align_corners", false));
}

static Value *deform_conv(Layer *layer) {
    Convolution convolution = onnx_read_convolution(layer, layer->inputs[1], layer_input(layer, 3));
    Deformation deformation = {layer->inputs[2], layer_input(layer, 4),
                               .groups = attribute_int(&layer->attributes, "offset_group", 1)};
    return sampling_deformed_conv(layer->builder, layer->inputs[0], &convolution, &deformation);
}

/* Reads the last four of the `width` columns of the regions: two corners, in the image's pixels. */
static bool read_corners(Layer *layer, int width, Value *corners[2]) {
    Builder *builder = layer->builder;
    Value *regions = layer->inputs[1];
    if (!ensure_rank(builder, layer->inputs[0], 4, "the input") || !ensure_rank(builder, regions, 2, "the regions") ||
        !ensure_shape(builder, regions, &(Shape){2, {regions->shape.dims[0], sym_const(builder->pool, width)}},
                      "the regions"))
        return false;
    regions = broadcast_with_number(builder, &op_mul, regions, attribute_float(&layer->attributes, "spatial_scale", 1));
    for (int i = 0; i < 2; i++)
        corners[i] = build_slice_axis(builder, regions, 1, sym_const(builder->pool, width - 4 + 2 * i),
                                      sym_const(builder->pool, 2));
    return !builder->failed;
}

static Value *roi_align(Layer *layer) {
    Builder *builder = layer->builder;
    RegionAttributes region = {attribute_int(&layer->attributes, "output_height", 1),
                               attribute_int(&layer->attributes, "output_width", 1),
                               attribute_int(&layer->attributes, "sampling_ratio", 0),
                               attribute_choice(&layer->attributes, "mode", (const char *const[]){"avg", "max", NULL})};
    region.samples = region.samples < 0 ? 0 : region.samples; /* as PyTorch writes "adaptive" */
    bool shifted =
        layer->opset >= 16 && !attribute_choice(&layer->attributes, "coordinate_transformation_mode",
                                                (const char *const[]){"half_pixel", "output_half_pixel", NULL});
    Value *corners[2];
    if (!ensure_integer(builder, layer->inputs[2], "the batch indices") || !read_corners(layer, 4, corners))
        return NULL;
    return grids_align_regions(builder, layer->inputs[0], &(Regions){corners[0], corners[1], layer->inputs[2]}, &region,
                               shifted);
}

static Value *round_halves_outward(Builder *builder, Value *x) {
    Value *raised = broadcast_with_number(builder, &op_add, build_unary(builder, &op_abs, x), 0.5);
    Value *magnitude = build_unary(builder, &op_floor, raised), *negated = build_unary(builder, &op_neg, magnitude);
    return broadcast_where(builder, broadcast_with_number(builder, &op_lt, x, 0), negated, magnitude);
}

static Value *max_roi_pool(Layer *layer) {
    Builder *builder = layer->builder;
    Sizes pooled = layer_list(layer, "pooled_shape");
    Value *corners[2];
    if (!layer_check_count(layer, pooled, 2) || !read_corners(layer, 5, corners))
        return NULL;
    for (int i = 0; i < 2; i++)
        corners[i] = round_halves_outward(builder, corners[i]);
    Value *gap = broadcast_with_number(builder, &op_max, broadcast_sub(builder, corners[1], corners[0]), 0);
    Value *owners =
        build_slice_axis(builder, layer->inputs[1], 1, sym_const(builder->pool, 0), sym_const(builder->pool, 1));
    owners = rearrange_squeeze(builder, owners, &(Ints){1, {1}});
    return grids_pool_regions(builder, &op_region_max, layer->inputs[0], corners[0],
                              broadcast_with_number(builder, &op_add, gap, 1), owners,
                              &(RegionAttributes){.height = pooled.at[0]->value, .width = pooled.at[1]->value});
}

static const Operator rows[] = {
    {"AffineGrid", 20, 2, 2, 1, FLOATS | WIDENED, affine_grid, NULL},
    {"DeformConv", 19, 3, 5, 1, FLOATS | WIDENED, deform_conv, NULL},
    {"GridSample", 16, 2, 2, 1, WIDENED, grid_sample, NULL},
    {"MaxRoiPool", 1, 2, 2, 1, FLOATS | WIDENED, max_roi_pool, NULL},
    {"RoiAlign", 10, 3, 3, 1, FLOATS | WIDENED, roi_align, NULL},
};

const OperatorFamily onnx_warping = {"", rows, COUNT_OF(rows)};

static const Operator microsoft_rows[] = {
    {"GridSample", 1, 2, 2, 1, WIDENED, grid_sample, NULL},
};

const OperatorFamily onnx_microsoft_warping = {"com.microsoft", microsoft_rows, COUNT_OF(microsoft_rows)};
