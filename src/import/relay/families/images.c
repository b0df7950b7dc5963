/* Relay's operators that resample images. The detail of a resize is its number of spatial axes. */
#include "import/relay/layer.h"
#include "layers/addressing.h"
#include "layers/rearrange.h"
#include "layers/spatial/grids.h"

static ResizeFilter read_filter(RelayLayer *layer) {
    static const ResizeFilter filters[] = {RESIZE_LINEAR,  RESIZE_LINEAR, RESIZE_LINEAR, RESIZE_NEAREST,
                                           RESIZE_NEAREST, RESIZE_CUBIC,  RESIZE_CUBIC};
    return filters[attribute_choice(
        &layer->attributes, "method",
        CHOICES("linear", "bilinear", "trilinear", "nearest_neighbor", "nearest", "cubic", "bicubic"))];
}

static Resize read_resize(RelayLayer *layer, ResizeTransform transform) {
    static const ResizeRounding roundings[] = {RESIZE_FLOOR, RESIZE_CEIL, RESIZE_HALF_UP, RESIZE_HALF_UP,
                                               RESIZE_HALF_DOWN};
    AttributeReader *attributes = &layer->attributes;
    Resize resize = {read_filter(layer), transform,
                     .cubic_coefficient = attribute_float(attributes, "cubic_alpha", -0.5),
                     .exclude_outside = attribute_flag(attributes, "cubic_exclude", false),
                     .extrapolation = attribute_float(attributes, "extrapolation_value", 0)};
    resize.exclude_outside &= resize.filter == RESIZE_CUBIC;
    resize.rounding = roundings[attribute_choice(
        attributes, "rounding_method", CHOICES("floor", "ceil", "round", "round_prefer_ceil", "round_prefer_floor"))];
    if (transform == RESIZE_ALIGN_CORNERS && !relay_setting(layer, "rounding_method"))
        resize.rounding = RESIZE_HALF_UP;
    return resize;
}

static ResizeTransform read_transform(RelayLayer *layer) {
    static const ResizeTransform transforms[] = {RESIZE_HALF_PIXEL,         RESIZE_ALIGN_CORNERS, RESIZE_ASYMMETRIC,
                                                 RESIZE_PYTORCH_HALF_PIXEL, RESIZE_TF_HALF_PIXEL, RESIZE_CROP};
    return transforms[attribute_choice(&layer->attributes, "coordinate_transformation_mode",
                                       CHOICES("half_pixel", "align_corners", "asymmetric", "pytorch_half_pixel",
                                               "tf_half_pixel_for_nn", "tf_crop_and_resize"))];
}

static Value *finish_resize(RelayLayer *layer, Value *x, const Resize *resize, const ResizeAxis *axes, int rank) {
    Builder *builder = layer->builder;
    DType dtype = relay_dtype(layer, "out_dtype", layer->inputs[0]->dtype);
    if (builder->failed)
        return NULL;
    x = resize->filter == RESIZE_NEAREST || dtype_is_float(x->dtype) ? x : build_cast(builder, x, DTYPE_F32);
    return relay_restore_layout(layer, build_cast(builder, resize_axes(builder, x, resize, axes, rank), dtype),
                                "layout");
}

/* Entry `index` of the region of interest. */
static Value *region_bound(RelayLayer *layer, int index) {
    Builder *builder = layer->builder;
    double bounds[MAX_NUMBERS];
    if (!layer->is_dynamic) {
        relay_numbers(layer, "roi", index + 1, bounds);
        return build_scalar(builder, DTYPE_F32, 0, (Scalar){.f = bounds[index]});
    }
    Value *place = make_size(builder, sym_const(builder->pool, index), DTYPE_I64);
    return broadcast_single(
        builder, build_gather(builder, &op_gather, build_cast(builder, layer->inputs[2], DTYPE_F32), place, 0), 0,
        "'roi'");
}

static Value *resize(RelayLayer *layer) {
    int rank = *(const int *)layer->detail;
    Value *x = relay_channels_first(layer, "layout", rank);
    Resize settings = read_resize(layer, read_transform(layer));
    Shape sizes = relay_shape(layer, "size");
    ResizeAxis axes[3] = {0};
    for (int i = 0; i < rank && attribute_check_length(layer->builder, "size", sizes.rank, rank); i++) {
        axes[i] = (ResizeAxis){.axis = 2 + i, .size = sizes.dims[i]};
        if (settings.transform == RESIZE_CROP) {
            axes[i].start = region_bound(layer, i);
            axes[i].end = region_bound(layer, rank + i);
        }
    }
    return finish_resize(layer, x, &settings, axes, rank);
}

static Sym scaled_size(RelayLayer *layer, Sym size, int axis, const char *name) {
    Builder *builder = layer->builder;
    double scale = layer->is_dynamic ? 0 : attribute_float(&layer->attributes, name, 1);
    if (scale >= 1 && scale <= (double)SYM_MAX_SIZE && scale == (double)(int64_t)scale)
        return sym_times(size, (int64_t)scale);
    Value *factor = layer->is_dynamic ? relay_scalar(layer, 1 + axis, DTYPE_F64)
                                      : build_scalar(builder, DTYPE_F64, 0, (Scalar){.f = scale});
    return resize_floor(builder,
                        relay_round(builder, broadcast_mul(builder, make_size(builder, size, DTYPE_F64), factor)));
}

static Value *upsampling(RelayLayer *layer) {
    static const char *const names[] = {"scale_d", "scale_h", "scale_w"};
    int rank = *(const int *)layer->detail;
    Value *x = relay_channels_first(layer, "layout", rank);
    bool aligns = attribute_flag(&layer->attributes, "align_corners", false);
    Resize settings = read_resize(layer, rank == 3 ? read_transform(layer)
                                         : aligns  ? RESIZE_ALIGN_CORNERS
                                                   : RESIZE_ASYMMETRIC);
    ResizeAxis axes[3] = {0};
    for (int i = 0; i < rank && !layer->builder->failed; i++)
        axes[i] = (ResizeAxis){.axis = 2 + i, .size = scaled_size(layer, x->shape.dims[2 + i], i, names[3 - rank + i])};
    return finish_resize(layer, x, &settings, axes, rank);
}

static Value *columns_of(Builder *builder, Value *matrix, int first, int count) {
    return build_slice_axis(builder, matrix, 1, sym_const(builder->pool, first), sym_const(builder->pool, count));
}

static bool ensure_columns(Builder *builder, const Value *matrix, int count, const char *what) {
    return ensure_rank(builder, matrix, 2, what) &&
           ensure_shape(builder, matrix, &(Shape){2, {matrix->shape.dims[0], sym_const(builder->pool, count)}}, what);
}

/* Each box is two corners, from 0 to 1, which fall on the centers of the crop's outer pixels. */
static Value *crop_and_resize(RelayLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = relay_channels_first(layer, "layout", 2), *boxes = build_cast(builder, layer->inputs[1], DTYPE_F32);
    Ints crop = attribute_per_axis(&layer->attributes, "crop_size", 2, 1);
    if (!ensure_columns(builder, boxes, 4, "the boxes") ||
        !ensure_per_channel(builder, layer->inputs[2], (ValueAxis){boxes, 0}, "the indices"))
        return NULL;
    Shape grid = {3,
                  {boxes->shape.dims[0], sym_const(builder->pool, crop.at[0]), sym_const(builder->pool, crop.at[1])}};
    Value *positions[2], *is_inside = make_size(builder, sym_const(builder->pool, 1), DTYPE_BOOL);
    for (int axis = 0; axis < 2; axis++) {
        Value *last = make_size(builder, sym_plus(x->shape.dims[2 + axis], -1), DTYPE_F32);
        Value *start = broadcast_place(builder, columns_of(builder, boxes, axis, 1), 0, 3);
        Value *extent =
            broadcast_sub(builder, broadcast_place(builder, columns_of(builder, boxes, 2 + axis, 1), 0, 3), start);
        Value *steps = build_cast(builder, make_arange(builder, grid.dims[1 + axis], 1 + axis, 3), DTYPE_F32);
        steps = crop.at[axis] > 1 ? steps : build_number(builder, steps, 0.5);
        Value *step = broadcast_with_number(builder, &op_div, broadcast_mul(builder, extent, last),
                                            (double)(crop.at[axis] - (crop.at[axis] > 1)));
        Value *place = broadcast_add(builder, broadcast_mul(builder, start, last), broadcast_mul(builder, steps, step));
        is_inside = broadcast_binary(builder, &op_and, is_inside, broadcast_binary(builder, &op_le, place, last));
        is_inside = broadcast_binary(builder, &op_and, is_inside,
                                     broadcast_binary(builder, &op_le, build_number(builder, place, 0), place));
        positions[axis] = rearrange_flatten(builder, build_broadcast(builder, place, &grid), 1);
    }
    Value *images = build_gather(builder, &op_gather, build_cast(builder, x, DTYPE_F32), relay_indices(layer, 2), 0);
    grid.dims[grid.rank++] = x->shape.dims[1];
    Value *y =
        sampling_read(builder, rearrange_move_axis(builder, images, 1, 3), positions, read_filter(layer), BEYOND_EDGE);
    y = build_reshape(builder, y, &grid);
    Value *outside = build_number(builder, y, attribute_float(&layer->attributes, "extrapolation_value", 0));
    y = rearrange_move_axis(builder, broadcast_where(builder, broadcast_place(builder, is_inside, 0, 4), y, outside), 3,
                            1);
    return relay_restore_layout(layer, build_cast(builder, y, relay_dtype(layer, "out_dtype", x->dtype)), "layout");
}

/* Relay's grids have their coordinates second. */
static Value *affine_grid(RelayLayer *layer) {
    Builder *builder = layer->builder;
    Value *theta = layer->inputs[0];
    Shape sizes = relay_shape(layer, "target_shape");
    if (!ensure_rank(builder, theta, 3, "the input") || !attribute_check_length(builder, "target_shape", sizes.rank, 2))
        return NULL;
    Shape image = {4, {theta->shape.dims[0], sym_const(builder->pool, 1), sizes.dims[0], sizes.dims[1]}};
    return rearrange_move_axis(builder, grids_affine(builder, theta, &image, true), 3, 1);
}

static Value *grid_sample(RelayLayer *layer) {
    Builder *builder = layer->builder;
    int rank = layer->inputs[0]->shape.rank == 5 ? 5 : 4;
    Value *x = relay_channels_first(layer, "layout", rank - 2);
    Beyond beyond =
        (Beyond)attribute_choice(&layer->attributes, "padding_mode", CHOICES("zeros", "border", "reflection"));
    if (!ensure_rank(builder, layer->inputs[1], rank, "the grid"))
        return NULL;
    Value *grid = rearrange_move_axis(builder, layer->inputs[1], 1, rank - 1);
    bool aligned = attribute_flag(&layer->attributes, "align_corners", true);
    return relay_restore_layout(layer, grids_sample(builder, x, grid, read_filter(layer), beyond, aligned), "layout");
}

/* A region is its image's number and two corners. With a detail it takes the maximum of whole pixels. */
static Value *pool_regions(RelayLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = relay_channels_first(layer, "layout", 2), *given = layer->inputs[1];
    Ints sizes = attribute_per_axis(&layer->attributes, "pooled_size", 2, 1);
    int64_t samples = attribute_int(&layer->attributes, "sample_ratio", 0);
    RegionAttributes region = {sizes.at[0], sizes.at[1], samples < 0 ? 0 : samples, false};
    attribute_supported_choice(&layer->attributes, "mode", CHOICES("avg"));
    if (!ensure_columns(builder, given, 5, "the regions"))
        return NULL;
    Value *scaled =
        broadcast_with_number(builder, &op_mul, given, attribute_float(&layer->attributes, "spatial_scale", 1));
    scaled = layer->detail ? relay_round(builder, scaled) : scaled;
    Regions regions = {columns_of(builder, scaled, 1, 2), columns_of(builder, scaled, 3, 2),
                       rearrange_squeeze(builder, columns_of(builder, given, 0, 1), &(Ints){1, {1}})};
    if (!layer->detail)
        return relay_restore_layout(layer, grids_align_regions(builder, x, &regions, &region, false), "layout");
    Value *extent = broadcast_with_number(builder, &op_max, broadcast_sub(builder, regions.last, regions.first), 0);
    extent = broadcast_with_number(builder, &op_add, extent, 1);
    return relay_restore_layout(
        layer, grids_pool_regions(builder, &op_region_max, x, regions.first, extent, regions.owners, &region),
        "layout");
}

static const int ranks[] = {0, 1, 2, 3};

#define RESIZE(layout)                                                       \
    "%data, ?size, ?roi=[0.0], layout=\"" layout                             \
    "\", method=\"linear\", coordinate_transformation_mode=\"half_pixel\", " \
    "rounding_method=\"\", cubic_alpha=-0.5, cubic_exclude=0, extrapolation_value=0.0, out_dtype=None"

static const RelayOperator rows[] = {
    {"image.affine_grid", "%data, target_shape", RELAY_FLOATS | RELAY_WIDENED, affine_grid, NULL},
    {"image.crop_and_resize",
     "%data, %boxes, %box_indices, crop_size, layout=\"NCHW\", method=\"bilinear\", extrapolation_value=0, "
     "out_dtype=None",
     0, crop_and_resize, NULL},
    {"image.grid_sample",
     "%data, %grid, method=\"bilinear\", layout=\"NCHW\", padding_mode=\"zeros\", align_corners=True", RELAY_WIDENED,
     grid_sample, NULL},
    {"image.resize1d", RESIZE("NCW"), 0, resize, &ranks[1]},
    {"image.resize2d", RESIZE("NCHW"), 0, resize, &ranks[2]},
    {"image.resize3d", RESIZE("NCDHW"), 0, resize, &ranks[3]},
    {"nn.upsampling",
     "%data, ?scale_h=1, ?scale_w=1, layout=\"NCHW\", method=\"nearest_neighbor\", align_corners=False", 0, upsampling,
     &ranks[2]},
    {"nn.upsampling3d",
     "%data, ?scale_d=1, ?scale_h=1, ?scale_w=1, layout=\"NCDHW\", method=\"nearest_neighbor\", "
     "coordinate_transformation_mode=\"half_pixel\"",
     0, upsampling, &ranks[3]},
    {"vision.roi_align", "%data, %rois, pooled_size, spatial_scale, sample_ratio=-1, layout=\"NCHW\", mode=\"avg\"",
     RELAY_FLOATS | RELAY_WIDENED, pool_regions, NULL},
    {"vision.roi_pool", "%data, %rois, pooled_size, spatial_scale, layout=\"NCHW\"", RELAY_FLOATS | RELAY_WIDENED,
     pool_regions, &ranks[2]},
};

const RelayFamily relay_images = {rows, COUNT_OF(rows)};
