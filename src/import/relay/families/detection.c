/* Relay's operators for object detection. They keep static shapes: rows that hold no box are -1, and a count says how
 * many do. */
#include "import/relay/layer.h"
#include "layers/addressing.h"
#include "layers/rearrange.h"
#include "layers/selection.h"
#include "layers/statistics.h"

#include <float.h>
#include <math.h>

static const Ints second = {1, {1}}, third = {1, {2}};

static Value *fields_of(Builder *builder, Value *boxes, int64_t first, int count) {
    return build_slice_axis(builder, boxes, 2, sym_const(builder->pool, first), sym_const(builder->pool, count));
}

static Value *above(Builder *builder, Value *x, double bound) {
    return broadcast_binary(builder, &op_lt, build_number(builder, x, bound), x);
}

static Value *both(Builder *builder, Value *a, Value *b) {
    return broadcast_binary(builder, &op_and, a, b);
}

/* Masks and orders are [batch, n, 1]. */
static Value *reorder(Builder *builder, Value *rows, Value *order) {
    return rows ? build_gather(builder, &op_gather_elements, rows, build_broadcast(builder, order, &rows->shape), 1)
                : NULL;
}

static Value *falling_order(Builder *builder, Value *keys) {
    return keys ? selection_top(builder, keys, 1, keys->shape.dims[1], true) : NULL;
}

static Value *blank_unless(Builder *builder, Value *mask, Value *rows) {
    return broadcast_where(builder, mask, rows, build_number(builder, rows, -1));
}

/* The rows that are kept come first, in their order. */
static Value *compact(Builder *builder, Value *rows, Value *mask) {
    return reorder(builder, blank_unless(builder, mask, rows), falling_order(builder, mask));
}

/* [batch, 1] */
static Value *count_kept(Builder *builder, Value *mask) {
    return rearrange_squeeze(builder, build_reduce(builder, build_cast(builder, mask, DTYPE_I32), REDUCE_SUM, &second),
                             &third);
}

static int64_t read_field(RelayLayer *layer, const char *name, int64_t least) {
    return attribute_check_size(layer->builder, name, attribute_int(&layer->attributes, name, 0), least);
}

static Value *valid_counts(RelayLayer *layer) {
    Builder *builder = layer->builder;
    Value *boxes = layer->inputs[0];
    int64_t id = read_field(layer, "id_index", -1);
    if (!ensure_rank(builder, boxes, 3, "the input"))
        return NULL;
    Value *scores = fields_of(builder, boxes, read_field(layer, "score_index", 0), 1);
    Value *mask = broadcast_binary(builder, &op_lt, relay_scalar(layer, 1, boxes->dtype), scores);
    if (id >= 0)
        mask =
            both(builder, mask,
                 broadcast_binary(builder, &op_le, build_number(builder, boxes, 0), fields_of(builder, boxes, id, 1)));
    relay_yield(layer, compact(builder, boxes, mask));
    Value *places =
        build_iota(builder, &(Shape){3, {boxes->shape.dims[0], boxes->shape.dims[1], sym_const(builder->pool, 1)}}, 1);
    relay_yield(layer,
                rearrange_squeeze(builder, compact(builder, build_cast(builder, places, DTYPE_I32), mask), &third));
    return rearrange_squeeze(builder, count_kept(builder, mask), &second);
}

/* Relay suppresses an overlap that equals the limit too, and nothing if that is not positive. */
static Value *overlap_limit(RelayLayer *layer, int index) {
    Builder *builder = layer->builder;
    Value *limit = relay_scalar(layer, index, DTYPE_F32);
    return broadcast_where(builder, above(builder, limit, 0),
                           broadcast_with_number(builder, &op_mul, limit, 1 - FLT_EPSILON / 2),
                           build_number(builder, limit, 2));
}

/* The mask of the candidates that no earlier one of their class suppresses. `ids` is NULL if all are of one class. */
static Value *survivors(RelayLayer *layer, Value *boxes, Value *ids, Value *mask) {
    Builder *builder = layer->builder;
    if (builder->failed)
        return NULL;
    Shape shape = mask->shape;
    Value *members = mask;
    if (ids) {
        ids = blank_unless(builder, mask, build_cast(builder, ids, DTYPE_I64));
        const Sym *most = build_elements(builder, build_reduce(builder, ids, REDUCE_MAX, &(Ints){3, {0, 1, 2}}));
        if (!most)
            return NULL;
        Sym classes = sym_plus(
            sym_max(sym_min(*most, sym_const(builder->pool, SYM_MAX_SIZE - 1)), sym_const(builder->pool, 0)), 1);
        members = broadcast_binary(builder, &op_eq, ids, make_arange(builder, classes, 2, 3));
    }
    NmsOptions options = {.most = shape.dims[1],
                          .overlap_limit = overlap_limit(layer, 4),
                          .score_limit = build_scalar(builder, DTYPE_F32, 0, (Scalar){.f = 0.5})};
    Value *scores = rearrange_move_axis(builder, build_cast(builder, members, DTYPE_F32), 2, 1);
    Value *kept = selection_nms(builder, build_cast(builder, boxes, DTYPE_F32), scores, &options);
    Value *coordinates[2];
    for (int i = 0; i < COUNT_OF(coordinates); i++)
        coordinates[i] = build_gather(builder, &op_gather, kept,
                                      make_size(builder, sym_const(builder->pool, i ? 2 : 0), DTYPE_I64), 1);
    Value *offsets = address_offset(builder, coordinates, &shape, 2);
    Value *none = broadcast_expand(builder, make_size(builder, sym_const(builder->pool, 0), DTYPE_BOOL),
                                   &(Shape){1, {shape_count(builder->pool, &shape)}});
    Value *marks = broadcast_binary(builder, &op_eq, offsets, offsets);
    return build_reshape(builder, build_scatter(builder, none, offsets, marks, SCATTER_REPLACE, 0), &shape);
}

/* Keeps the first `most` of a mask, or all if that is not positive. */
static Value *first_of(Builder *builder, Value *mask, Value *most) {
    Value *ranks =
        build_scan(builder, build_cast(builder, mask, DTYPE_I64), &(ScanAttributes){.kind = SCAN_SUM, .axis = 1});
    Value *is_early = broadcast_binary(builder, &op_le, ranks, most);
    return both(builder, mask,
                broadcast_binary(builder, &op_or, is_early, broadcast_with_number(builder, &op_le, most, 0)));
}

static Value *suppression(RelayLayer *layer) {
    Builder *builder = layer->builder;
    AttributeReader *attributes = &layer->attributes;
    Value *boxes = layer->inputs[0];
    int64_t id = read_field(layer, "id_index", -1);
    if (!ensure_rank(builder, boxes, 3, "the input") ||
        !ensure_per_channel(builder, layer->inputs[1], (ValueAxis){boxes, 0}, "the counts"))
        return NULL;
    Value *places = make_arange(builder, boxes->shape.dims[1], 1, 3);
    Value *mask = broadcast_binary(builder, &op_lt, places, broadcast_place(builder, relay_indices(layer, 1), 0, 3));
    Value *scores = fields_of(builder, boxes, read_field(layer, "score_index", 0), 1);
    mask = both(builder, mask, above(builder, scores, 0));
    Value *order = falling_order(builder, blank_unless(builder, mask, scores));
    boxes = reorder(builder, boxes, order);
    mask = first_of(builder, reorder(builder, mask, order),
                    make_size(builder, sym_const(builder->pool, attribute_int(attributes, "top_k", -1)), DTYPE_I64));
    Value *ids = id < 0 ? NULL : fields_of(builder, boxes, id, 1);
    mask = ids ? both(builder, mask, above(builder, ids, -1)) : mask;
    mask = survivors(layer, fields_of(builder, boxes, read_field(layer, "coord_start", 0), 4),
                     attribute_flag(attributes, "force_suppress", false) ? NULL : ids, mask);
    mask = first_of(builder, mask, relay_scalar(layer, 3, DTYPE_I64));
    if (!attribute_flag(attributes, "return_indices", true))
        return attribute_flag(attributes, "invalid_to_bottom", false) ? compact(builder, boxes, mask)
                                                                      : blank_unless(builder, mask, boxes);
    if (!boxes || !ensure_shape(builder, layer->inputs[2], &(Shape){2, {boxes->shape.dims[0], boxes->shape.dims[1]}},
                                "the indices"))
        return NULL;
    relay_yield(layer, count_kept(builder, mask));
    Value *indices = reorder(builder, broadcast_place(builder, layer->inputs[2], 0, 3), order);
    return build_cast(builder, rearrange_squeeze(builder, compact(builder, indices, mask), &third), DTYPE_I32);
}

static Value *all_class_suppression(RelayLayer *layer) {
    Builder *builder = layer->builder;
    attribute_supported_choice(&layer->attributes, "output_format", CHOICES("onnx"));
    NmsOptions options = {false, relay_count(layer, "max_output_boxes_per_class"), overlap_limit(layer, 3),
                          relay_scalar(layer, 4, DTYPE_F32)};
    options.most = sym_select(sym_lt(options.most, sym_const(builder->pool, 0)), sym_const(builder->pool, SYM_MAX_SIZE),
                              options.most);
    Value *kept = selection_nms(builder, build_cast(builder, layer->inputs[0], DTYPE_F32),
                                build_cast(builder, layer->inputs[1], DTYPE_F32), &options);
    if (!kept)
        return NULL;
    relay_yield(layer, broadcast_with_rank(builder, make_size(builder, kept->shape.dims[0], DTYPE_I64), 1));
    return rearrange_pad_rows(builder, kept, shape_count(builder->pool, &layer->inputs[1]->shape));
}

static Value *corners_of(RelayLayer *layer, Value *centers, Value *halves) {
    Builder *builder = layer->builder;
    Value *corners = build_concat(
        builder, (Value *[]){broadcast_sub(builder, centers, halves), broadcast_add(builder, centers, halves)}, 2, 2);
    return attribute_flag(&layer->attributes, "clip", false) ? relay_clip(builder, corners, 0, 1) : corners;
}

/* SSD's anchors: at each pixel, a square of each size, and the first size at each further ratio. */
static Value *anchors(RelayLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    double sizes[MAX_NUMBERS], ratios[MAX_NUMBERS], steps[MAX_NUMBERS], offsets[MAX_NUMBERS];
    int squares = relay_numbers(layer, "sizes", 1, sizes),
        count = squares + relay_numbers(layer, "ratios", 1, ratios) - 1;
    relay_numbers(layer, "steps", 2, steps);
    relay_numbers(layer, "offsets", 2, offsets);
    if (!ensure_rank(builder, x, 4, "the input"))
        return NULL;
    Sym one = sym_const(builder->pool, 1);
    Shape grid = {3, {x->shape.dims[2], x->shape.dims[3], one}};
    Value *centers[2], *halves[2], *extents[2];
    for (int axis = 0; axis < 2; axis++) { /* a point has its x first */
        double *reach = ARENA_ARRAY(builder->context->arena, double, count);
        for (int k = 0; k < count; k++)
            reach[k] = (k < squares ? sizes[k] : sizes[0] * pow(ratios[k - squares + 1], axis ? 0.5 : -0.5)) / 2;
        halves[!axis] = broadcast_place(builder, make_list(builder, DTYPE_F64, count, reach), 1, 3);
        extents[axis] = make_size(builder, grid.dims[axis], DTYPE_F64);
        Value *place = broadcast_with_number(
            builder, &op_add, build_cast(builder, build_iota(builder, &grid, axis), DTYPE_F64), offsets[axis]);
        centers[!axis] = steps[axis] > 0 ? broadcast_with_number(builder, &op_mul, place, steps[axis])
                                         : broadcast_div(builder, place, extents[axis]);
    }
    halves[0] = broadcast_mul(builder, halves[0], broadcast_div(builder, extents[0], extents[1]));
    Sym pixels = shape_count(builder->pool, &grid);
    Value *points =
        build_reshape(builder, build_concat(builder, centers, 2, 2), &(Shape){3, {pixels, one, sym_plus(one, 1)}});
    Value *boxes = build_cast(builder, corners_of(layer, points, build_concat(builder, halves, 2, 2)), x->dtype);
    return build_reshape(builder, boxes, &(Shape){3, {one, sym_times(pixels, count), sym_plus(one, 3)}});
}

/* SSD's decoding: a row of class, score and corners for each anchor whose best class reaches the threshold. */
static Value *decode_boxes(RelayLayer *layer) {
    Builder *builder = layer->builder;
    Value *chances = layer->inputs[0];
    double variances[MAX_NUMBERS];
    relay_numbers(layer, "variances", 4, variances);
    if (!ensure_rank(builder, chances, 3, "the probabilities"))
        return NULL;
    const Sym *dims = chances->shape.dims;
    Sym four = sym_const(builder->pool, 4),
        first = sym_const(builder->pool, !attribute_flag(&layer->attributes, "keep_background", false));
    Value *priors = layer->inputs[2],
          *moves = build_reshape(builder, layer->inputs[1], &(Shape){3, {dims[0], dims[2], four}});
    if (!ensure_shape(builder, priors, &(Shape){3, {sym_const(builder->pool, 1), dims[2], four}}, "the anchors"))
        return NULL;
    Value *factors = make_list(builder, DTYPE_F64, 4, arena_copy(builder->context->arena, variances, sizeof variances));
    moves = broadcast_mul(builder, moves, build_cast(builder, factors, chances->dtype));
    Value *low = fields_of(builder, priors, 0, 2), *high = fields_of(builder, priors, 2, 2),
          *extent = broadcast_sub(builder, high, low);
    Value *centers = broadcast_add(builder, broadcast_mul(builder, fields_of(builder, moves, 0, 2), extent),
                                   broadcast_with_number(builder, &op_mul, broadcast_add(builder, low, high), 0.5));
    Value *sizes = broadcast_mul(builder, build_unary(builder, &op_exp, fields_of(builder, moves, 2, 2)), extent);
    Value *classes =
        rearrange_move_axis(builder, build_slice_axis(builder, chances, 1, first, sym_sub(dims[1], first)), 1, 2);
    if (builder->failed)
        return NULL;
    Value *parts[] = {
        build_cast(builder, statistics_extreme_index(builder, classes, REDUCE_MAX, 2, false), chances->dtype),
        build_reduce(builder, classes, REDUCE_MAX, &third),
        corners_of(layer, centers, broadcast_with_number(builder, &op_mul, sizes, 0.5))};
    Value *threshold = build_number(builder, parts[1], attribute_float(&layer->attributes, "threshold", 0));
    Value *mask = broadcast_binary(builder, &op_le, threshold, parts[1]);
    relay_yield(layer, rearrange_squeeze(builder, count_kept(builder, mask), &second));
    return compact(builder, build_concat(builder, parts, COUNT_OF(parts), 2), mask);
}

static const RelayOperator rows[] = {
    {"vision.all_class_non_max_suppression",
     "%boxes, %scores, %max_output_boxes_per_class=-1, %iou_threshold=-1.0, %score_threshold=-1.0, "
     "output_format=\"onnx\"",
     RELAY_FLOATS, all_class_suppression, NULL},
    {"vision.get_valid_counts", "%data, %score_threshold, id_index=0, score_index=1", RELAY_FLOATS, valid_counts, NULL},
    {"vision.multibox_prior", "%data, sizes=[1.0], ratios=[1.0], steps=[-1.0, -1.0], offsets=[0.5, 0.5], clip=False",
     RELAY_FLOATS, anchors, NULL},
    {"vision.multibox_transform_loc",
     "%cls_prob, %loc_pred, %anchor, clip=True, threshold=0.01, variances=[0.1, 0.1, 0.2, 0.2], keep_background=False",
     RELAY_FLOATS, decode_boxes, NULL},
    {"vision.non_max_suppression",
     "%data, %valid_count, %indices, %max_output_size=-1, %iou_threshold=0.5, force_suppress=False, top_k=-1, "
     "coord_start=2, score_index=1, id_index=0, return_indices=True, invalid_to_bottom=False",
     RELAY_FLOATS, suppression, NULL},
};

const RelayFamily relay_detection = {rows, COUNT_OF(rows)};
