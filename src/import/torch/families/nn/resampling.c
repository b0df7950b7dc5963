/* ATen's interpolation and sampling. */
#include "import/torch/call.h"
#include "layers/spatial/grids.h"
#include "ops/constant.h"

#include <math.h>

static const Resize nearest = {RESIZE_NEAREST, RESIZE_ASYMMETRIC, .rounding = RESIZE_FLOOR};
static const Resize nearest_exact = {RESIZE_NEAREST, RESIZE_TF_HALF_PIXEL, .rounding = RESIZE_FLOOR};
static const Resize linear = {RESIZE_LINEAR, .transform = RESIZE_HALF_PIXEL};
static const Resize cubic = {RESIZE_CUBIC, RESIZE_HALF_PIXEL, .cubic_coefficient = -0.75};
static const Resize smooth_linear = {RESIZE_LINEAR, RESIZE_HALF_PIXEL, .antialias = true, .exclude_outside = true};
static const Resize smooth_cubic = {RESIZE_CUBIC, RESIZE_HALF_PIXEL, .cubic_coefficient = -0.5, .antialias = true,
                                    .exclude_outside = true};

/* The scale of a spatial axis, from a list or from an argument of its own; NULL if there is none. */
static Value *read_scale(Call *call, int axis, int spatial) {
    static const char *const names[] = {"scales_d", "scales_h", "scales_w"};
    Tensors factors = call_tensors(call, "scale_factors");
    const char *name = call_either(call, "scales", names[COUNT_OF(names) - spatial + axis]);
    Tensor *scale = axis < factors.count ? factors.at[axis] : call_has(call, name) ? call_tensor(call, name) : NULL;
    return scale ? build_cast(call->builder, tensor_read(call->builder, scale), DTYPE_F64) : NULL;
}

/* PyTorch finds the nearest element as floor(position * step), in float32, which is not always the exact answer. */
static Value *nearest_along(Builder *builder, Value *x, const ResizeAxis *axis, double shift) {
    Sym size = x->shape.dims[axis->axis];
    Scalar scale = {.f = 1};
    if (size == axis->size && (!axis->scale || constant_is_uniform(axis->scale, &scale)) && scale.f == 1)
        return x;
    Value *step = axis->scale ? build_cast(builder, broadcast_reciprocal(builder, axis->scale), DTYPE_F32)
                              : broadcast_div(builder, make_size(builder, size, DTYPE_F32),
                                              make_size(builder, axis->size, DTYPE_F32));
    Value *places = build_cast(builder, make_arange(builder, axis->size, 0, 1), DTYPE_F32);
    places = broadcast_mul(builder, broadcast_with_number(builder, &op_add, places, shift), step);
    places = broadcast_binary(builder, &op_min, build_cast(builder, places, DTYPE_I64),
                              make_size(builder, sym_plus(size, -1), DTYPE_I64));
    return build_gather(builder, &op_gather, x, places, axis->axis);
}

/* With both align_corners and antialias, PyTorch keeps half-pixel centres, and takes only the step from the corners.
 * If the input or the result has one element, that step is 0, so the scale is infinite. */
static Value *corner_scale(Builder *builder, Sym source, Sym result) {
    Sym one = sym_const(builder->pool, 1), gaps = sym_plus(result, -1);
    Value *span = make_size(builder, sym_mul(sym_plus(source, -1), sym_le(one, gaps)), DTYPE_F64);
    return broadcast_div(builder, make_size(builder, sym_max(gaps, one), DTYPE_F64), span);
}

/* `scale`, or `factor` where the condition holds. */
static Value *unless(Builder *builder, Value *scale, Sym condition, double factor) {
    if (!scale || sym_is(condition, 0))
        return scale;
    Value *holds = build_cast(builder, make_size(builder, condition, DTYPE_I64), DTYPE_BOOL);
    return broadcast_where(builder, holds, build_number(builder, scale, factor), scale);
}

/* Whether PyTorch's CPU takes its kernel for small or channels-last images. */
static Sym takes_channels_last_kernel(const Call *call, const ResizeAxis *axes, int spatial) {
    enum { FEWEST_CHANNELS = 4, SMALL_IMAGE = 128 };
    Pool *pool = call->builder->pool;
    json_t *channel_stride = json_array_get(json_object_get(call_self_description(call), "strides"), 1);
    Sym takes = sym_and(sym_const(pool, spatial > 1 && program_example_size(channel_stride) == 1),
                        sym_le(sym_const(pool, FEWEST_CHANNELS), call->self->shape.dims[1]));
    return spatial == 2 ? sym_or(takes, sym_le(sym_add(axes[0].size, axes[1].size), sym_const(pool, SMALL_IMAGE)))
                        : takes;
}

/* After rounding, a scale of 1.1 may leave a size unchanged, or 2.1 double it. Some kernels then use the ratio of
 * the sizes. */
static Value *effective_scale(Call *call, const Resize *resize, const ResizeAxis *axes, int spatial, int axis) {
    Builder *builder = call->builder;
    Sym source = call->self->shape.dims[2 + axis], size = axes[axis].size, is_kept = sym_eq(source, size);
    Value *scale = axes[axis].scale;
    Scalar known;
    /* Positions on a dynamic axis are computed at run time, as PyTorch does them, in float32: many GPUs lack float64.
     */
    if (scale && resize->filter != RESIZE_NEAREST && call->self->dtype == DTYPE_F32 && !sym_is_const(source))
        scale = build_cast(builder, scale, DTYPE_F32);
    if (!scale || (constant_is_uniform(scale, &known) && known.f == floor(known.f)))
        return scale;
    if (resize->filter == RESIZE_LINEAR || resize->antialias ||
        (resize->filter == RESIZE_CUBIC && call->self->dtype == DTYPE_U8))
        return unless(builder, scale, is_kept, 1);
    if (resize->transform != RESIZE_ASYMMETRIC)
        return scale;
    Sym follows_sizes = takes_channels_last_kernel(call, axes, spatial);
    scale = unless(builder, scale, sym_and(follows_sizes, is_kept), 1);
    return unless(builder, scale, sym_and(follows_sizes, sym_eq(sym_times(source, 2), size)), 2);
}

static Value *upsample(Call *call) {
    Builder *builder = call->builder;
    Resize resize = *(const Resize *)call->detail;
    Value *x = call->self;
    Shape sizes = call_shape(call, "output_size");
    int spatial = x->shape.rank - 2;
    if (spatial < 1 || spatial > 3 || (sizes.rank && sizes.rank != spatial))
        return refuse(builder, "rank-mismatch", "it cannot resize %s", describe_type(builder, x));
    bool aligns = attribute_flag(&call->attributes, "align_corners", false);
    if (aligns && !resize.antialias)
        resize.transform = RESIZE_ALIGN_CORNERS;
    ResizeAxis axes[3];
    for (int axis = 0; axis < spatial; axis++) {
        Value *scale = read_scale(call, axis, spatial);
        if (!scale && !sizes.rank)
            return refuse(builder, "invalid-attribute", "it has neither sizes nor scales");
        Sym source = x->shape.dims[2 + axis];
        Sym size = sizes.rank ? sizes.dims[axis] : resize_scaled_size(builder, source, scale);
        if (builder->failed)
            return NULL;
        if (aligns)
            scale = resize.antialias ? corner_scale(builder, source, size) : NULL;
        axes[axis] = (ResizeAxis){2 + axis, size, .scale = scale};
    }
    for (int axis = 0; axis < spatial; axis++)
        axes[axis].scale = effective_scale(call, &resize, axes, spatial, axis);
    if (resize.filter != RESIZE_NEAREST && dtype_is_float(x->dtype))
        return resize_axes(builder, x, &resize, axes, spatial);
    /* Bytes are rounded and saturated after each axis, from the last. */
    for (int axis = spatial - 1; axis >= 0 && !builder->failed; axis--)
        x = resize.filter == RESIZE_NEAREST
                ? nearest_along(builder, x, &axes[axis], resize.transform == RESIZE_ASYMMETRIC ? 0 : 0.5)
                : resize_axes(builder, x, &resize, &axes[axis], 1);
    return x;
}

static Value *grid_sample(Call *call) {
    static const ResizeFilter filters[] = {RESIZE_LINEAR, RESIZE_NEAREST, RESIZE_CUBIC};
    int64_t filter = attribute_int(&call->attributes, "interpolation_mode", 0),
            beyond = attribute_int(&call->attributes, "padding_mode", 0);
    if (filter < 0 || filter >= COUNT_OF(filters) || beyond < 0 || beyond > BEYOND_REFLECT_AT_CENTER)
        return refuse(call->builder, "unsupported-attribute", "its mode of interpolation or of padding is unknown");
    bool aligned = attribute_flag(&call->attributes, "align_corners", false);
    return grids_sample(call->builder, call->self, call_operand(call, "grid"), filters[filter], (Beyond)beyond,
                        aligned);
}

static Value *affine_grid(Call *call) {
    Shape size = call_shape(call, "size");
    return grids_affine(call->builder, call->self, &size, attribute_flag(&call->attributes, "align_corners", false));
}

static const TorchOperator rows[] = {
    {"_upsample_bicubic2d_aa", AS_GIVEN, upsample, &smooth_cubic},
    {"_upsample_bilinear2d_aa", AS_GIVEN, upsample, &smooth_linear},
    {"_upsample_nearest_exact1d", AS_GIVEN, upsample, &nearest_exact},
    {"_upsample_nearest_exact2d", AS_GIVEN, upsample, &nearest_exact},
    {"_upsample_nearest_exact3d", AS_GIVEN, upsample, &nearest_exact},
    {"affine_grid_generator", AS_WIDE, affine_grid, NULL},
    {"grid_sampler", AS_WIDE, grid_sample, NULL},
    {"grid_sampler_2d", AS_WIDE, grid_sample, NULL},
    {"grid_sampler_3d", AS_WIDE, grid_sample, NULL},
    {"upsample_bicubic2d", AS_GIVEN, upsample, &cubic},
    {"upsample_bilinear2d", AS_GIVEN, upsample, &linear},
    {"upsample_linear1d", AS_GIVEN, upsample, &linear},
    {"upsample_nearest1d", AS_GIVEN, upsample, &nearest},
    {"upsample_nearest2d", AS_GIVEN, upsample, &nearest},
    {"upsample_nearest3d", AS_GIVEN, upsample, &nearest},
    {"upsample_trilinear3d", AS_GIVEN, upsample, &linear},
};

const TorchFamily torch_resampling = {"aten.", rows, COUNT_OF(rows)};
