/* The operators that torchvision adds for detection. */
#include "import/torch/call.h"
#include "layers/rearrange.h"
#include "layers/selection.h"
#include "layers/spatial/grids.h"

static Value *columns(Builder *builder, Value *matrix, int first, int count) {
    return build_slice_axis(builder, matrix, 1, sym_const(builder->pool, first), sym_const(builder->pool, count));
}

static Value *column(Builder *builder, Value *matrix, int index) {
    return rearrange_squeeze(builder, columns(builder, matrix, index, 1), &(Ints){1, {1}});
}

static Value *nms(Call *call) {
    Builder *builder = call->builder;
    Value *scores = build_cast(builder, call_value(call, "scores"), DTYPE_F32);
    if (!ensure_rank(builder, call->self, 2, "the boxes"))
        return NULL;
    Value *boxes = broadcast_with_rank(builder, build_cast(builder, call->self, DTYPE_F32), 3);
    NmsOptions options = {false, call->self->shape.dims[0],
                          build_cast(builder, call_value(call, "iou_threshold"), DTYPE_F32), NULL};
    Value *kept = selection_nms(builder, boxes, broadcast_with_rank(builder, scores, 3), &options);
    if (kept) /* torchvision has the program assert that at least two are */
        map_put_pointer(&call->importer->waived, sym_le(sym_const(builder->pool, 2), kept->shape.dims[0]), kept);
    return column(builder, kept, 2);
}

static Value *align_regions(Call *call) {
    Builder *builder = call->builder;
    RegionAttributes attributes = {attribute_int(&call->attributes, "pooled_height", 1),
                                   attribute_int(&call->attributes, "pooled_width", 1),
                                   attribute_int(&call->attributes, "sampling_ratio", 0), false};
    attributes.samples = attributes.samples < 0 ? 0 : attributes.samples;
    Value *rows = call_operand(call, "rois");
    if (!ensure_rank(builder, call->self, 4, "the input") || !ensure_rank(builder, rows, 2, "the regions"))
        return NULL;
    Value *scaled = call_scaled(call, rows, "spatial_scale");
    Regions regions = {.first = columns(builder, scaled, 1, 2)};
    regions.last = columns(builder, scaled, 3, 2);
    regions.owners = column(builder, rows, 0);
    return grids_align_regions(builder, call->self, &regions, &attributes,
                               attribute_flag(&call->attributes, "aligned", false));
}

static Ints read_pair(Call *call, const char *stem, int64_t least) {
    Arena *arena = call->builder->context->arena;
    int64_t height = attribute_per_axis(&call->attributes, arena_format(arena, "%s_h", stem), 1, least).at[0];
    return (Ints){2,
                  {height, attribute_per_axis(&call->attributes, arena_format(arena, "%s_w", stem), 1, least).at[0]}};
}

static Value *deformed_conv(Call *call) {
    Builder *builder = call->builder;
    Convolution conv = {call_operand(call, "weight"), .groups = attribute_int(&call->attributes, "groups", 1)};
    conv.bias = call_operand(call, "bias");
    Deformation deformation = {call_operand(call, "offset"),
                               .groups = attribute_int(&call->attributes, "offset_groups", 1)};
    call_ignore(call, "mask");
    deformation.mask = attribute_flag(&call->attributes, "use_mask", false) ? call_operand(call, "mask") : NULL;
    if (!ensure_rank(builder, call->self, 4, "the input") || !ensure_rank(builder, conv.weights, 4, "the weights"))
        return NULL;
    if (shape_static_count(&conv.weights->shape) <= 0)
        return refuse(builder, "unsupported-value", "the weights must have a fixed shape, and not be empty");
    const Sym *dims = conv.weights->shape.dims;
    conv.sliding = (Sliding){{2, {dims[2]->value, dims[3]->value}}, .strides = read_pair(call, "stride", 1)};
    conv.sliding.dilations = read_pair(call, "dilation", 1);
    conv.sliding.before = conv.sliding.after = read_pair(call, "pad", 0);
    return builder->failed ? NULL : sampling_deformed_conv(builder, call->self, &conv, &deformation);
}

static const TorchOperator rows[] = {
    {"deform_conv2d", AS_WIDE, deformed_conv, NULL},
    {"nms", AS_GIVEN, nms, NULL},
    {"roi_align", AS_WIDE, align_regions, NULL},
};

const TorchFamily torch_vision = {"torchvision.", rows, COUNT_OF(rows)};
