/* ONNX's Resize and Upsample. */
#include "import/onnx/layer.h"
#include "layers/low_precision.h"
#include "layers/rearrange.h"
#include "layers/spatial/resize.h"

typedef struct Plan {
    Resize resize;
    ResizeAxis axes[MAX_RANK];
    int count;
} Plan;

static Plan plan_create(const Ints *axes) {
    Plan plan = {.count = axes->count};
    for (int i = 0; i < axes->count; i++)
        plan.axes[i].axis = (int)axes->at[i];
    return plan;
}

/* An optional input, for which an empty tensor also means "left out". */
static Value *nonempty_input(const Layer *layer, int index) {
    Value *input = layer_input(layer, index);
    return input && shape_static_count(&input->shape) ? input : NULL;
}

static bool check_floats(Builder *builder, const Value *list, int count, const char *name) {
    if (!list || !dtype_is_float(list->dtype) || list->shape.rank != 1) {
        refuse(builder, "type-mismatch", "'%s' must be a list of floats", name);
        return false;
    }
    return ENSURE(builder, sym_eq(list->shape.dims[0], sym_const(builder->pool, count)), "rank-mismatch",
                  "'%s' has %s entries, but needs %d", name, sym_text(list->shape.dims[0]), count);
}

static Value *entry(Builder *builder, Value *list, int index) {
    Value *slice = build_slice_axis(builder, list, 0, sym_const(builder->pool, index), sym_const(builder->pool, 1));
    return low_precision_widen(builder, build_reshape(builder, slice, &(Shape){0}));
}

static void plan_scales(Layer *layer, Plan *plan, Value *scales) {
    Builder *builder = layer->builder;
    if (!check_floats(builder, scales, plan->count, "scales"))
        return;
    for (int i = 0; i < plan->count; i++) {
        ResizeAxis *axis = &plan->axes[i];
        axis->scale = entry(builder, scales, i);
        axis->size = resize_scaled_size(builder, layer->inputs[0]->shape.dims[axis->axis], axis->scale);
    }
}

/* Scales every axis alike, by the least or the greatest of the ratios that the planned sizes ask for. */
static void keep_aspect_ratio(Layer *layer, Plan *plan, const OpDef *choose) {
    Builder *builder = layer->builder;
    Value *lengths[MAX_RANK], *scale = NULL;
    for (int i = 0; i < plan->count; i++) {
        lengths[i] = make_size(builder, layer->inputs[0]->shape.dims[plan->axes[i].axis], DTYPE_F64);
        Value *ratio = broadcast_div(builder, make_size(builder, plan->axes[i].size, DTYPE_F64), lengths[i]);
        scale = scale ? broadcast_binary(builder, choose, scale, ratio) : ratio;
    }
    for (int i = 0; i < plan->count; i++) {
        plan->axes[i].scale = scale;
        plan->axes[i].size = resize_floor(
            builder, broadcast_with_number(builder, &op_add, broadcast_mul(builder, lengths[i], scale), 0.5));
    }
}

static void plan_sizes(Layer *layer, Plan *plan, int policy) {
    enum { STRETCH, NOT_LARGER, NOT_SMALLER };
    Sizes sizes = layer_sizes(layer, "sizes", 3, 1);
    if (!layer_check_count(layer, sizes, plan->count))
        return;
    for (int i = 0; i < plan->count; i++)
        plan->axes[i].size = sizes.at[i];
    if (policy != STRETCH)
        keep_aspect_ratio(layer, plan, policy == NOT_LARGER ? &op_min : &op_max);
}

static void plan_crop(Layer *layer, Plan *plan) {
    Builder *builder = layer->builder;
    Value *region = nonempty_input(layer, 1);
    if (!check_floats(builder, region, 2 * plan->count, "roi"))
        return;
    for (int i = 0; i < plan->count; i++) {
        plan->axes[i].start = entry(builder, region, i);
        plan->axes[i].end = entry(builder, region, plan->count + i);
    }
}

static Resize read_resize(Layer *layer) {
    /* In the order of their enums. */
    static const char *const filters[] = {"nearest", "linear", "cubic", NULL};
    static const char *const transforms[] = {
        "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
        "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize", NULL};
    static const char *const roundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", NULL};
    return (Resize){
        .filter = (ResizeFilter)attribute_choice(&layer->attributes, "mode", filters),
        .transform =
            (ResizeTransform)attribute_choice(&layer->attributes, "coordinate_transformation_mode", transforms),
        .rounding = (ResizeRounding)attribute_choice(&layer->attributes, "nearest_mode", roundings),
        .cubic_coefficient = attribute_float(&layer->attributes, "cubic_coeff_a", -0.75),
        .antialias = attribute_flag(&layer->attributes, "antialias", false),
        .exclude_outside = attribute_flag(&layer->attributes, "exclude_outside", false),
        .extrapolation = attribute_float(&layer->attributes, "extrapolation_value", 0),
    };
}

static Value *resize(Layer *layer) {
    Value *x = layer->inputs[0], *scales = nonempty_input(layer, 2);
    Ints axes = layer_axes(layer, layer_list(layer, "axes"), x->shape.rank);
    Plan plan = plan_create(&axes);
    plan.resize = read_resize(layer);
    int policy = attribute_choice(&layer->attributes, "keep_aspect_ratio_policy",
                                  (const char *const[]){"stretch", "not_larger", "not_smaller", NULL});
    if (!scales == !nonempty_input(layer, 3))
        return refuse(layer->builder, "invalid-model", "it needs either 'scales' or 'sizes', and not both");
    if (scales)
        plan_scales(layer, &plan, scales);
    else
        plan_sizes(layer, &plan, policy);
    if (plan.resize.transform == RESIZE_CROP)
        plan_crop(layer, &plan);
    return resize_axes(layer->builder, x, &plan.resize, plan.axes, plan.count);
}

static Value *upsample_scales(Layer *layer) {
    Builder *builder = layer->builder;
    if (layer->opset >= 9)
        return layer->inputs[1];
    if (layer->opset >= 7 || layer_has(layer, "scales")) {
        const OnnxAttribute *list = layer_attribute(layer, "scales", ONNX_FLOATS);
        if (!list || !list->numbers.count)
            return NULL;
        return build_constant(builder, DTYPE_F32, &(Shape){1, {sym_const(builder->pool, list->numbers.count)}},
                              list->numbers.at);
    }
    attribute_require(&layer->attributes, "height_scale");
    attribute_require(&layer->attributes, "width_scale");
    float scales[] = {1, 1, (float)attribute_float(&layer->attributes, "height_scale", 1),
                      (float)attribute_float(&layer->attributes, "width_scale", 1)};
    Shape length = {1, {sym_const(builder->pool, COUNT_OF(scales))}};
    return build_constant(builder, DTYPE_F32, &length, arena_copy(builder->context->arena, scales, sizeof scales));
}

/* Also serves the first version of Resize, which had no attributes for coordinates or rounding. */
static Value *upsample(Layer *layer) {
    Value *x = layer->inputs[0];
    Ints axes = make_axes(0, x->shape.rank);
    Plan plan = plan_create(&axes);
    bool linear =
        attribute_choice(&layer->attributes, "mode", (const char *const[]){"nearest", "linear", "bilinear", NULL});
    plan.resize = (Resize){.filter = linear ? RESIZE_LINEAR : RESIZE_NEAREST,
                           .transform = RESIZE_ASYMMETRIC,
                           .rounding = RESIZE_CEIL_IF_SHRINKING};
    plan_scales(layer, &plan, upsample_scales(layer));
    return resize_axes(layer->builder, x, &plan.resize, plan.axes, plan.count);
}

static const Operator rows[] = {
    {"Resize", 10, 2, 2, 1, 0, upsample, NULL},
    {"Resize", 11, 1, 4, 1, 0, resize, NULL},
    {"Upsample", 1, 1, 1, 1, 0, upsample, NULL},
    {"Upsample", 9, 2, 2, 1, 0, upsample, NULL},
};

const OperatorFamily onnx_resampling = {"", rows, COUNT_OF(rows)};
