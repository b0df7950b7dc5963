/* TFLite's non-maximum suppression (NMS), and the post-processing of SSD detectors. Results have a fixed length, with
 * zeros after those that were found. */
#include "import/tflite/layer.h"
#include "layers/addressing.h"
#include "layers/selection.h"
#include "layers/statistics.h"
#include "ops/constant.h"

#include <math.h>

static Value *number(Builder *builder, double value) {
    return build_scalar(builder, DTYPE_F32, 0, (Scalar){.f = value});
}

static Value *columns(Builder *builder, Value *x, int64_t first, int64_t count) {
    return x ? build_slice_axis(builder, x, 1, sym_const(builder->pool, first), sym_const(builder->pool, count)) : NULL;
}

static Value *column(Builder *builder, Value *x, int64_t index) {
    return rearrange_squeeze(builder, columns(builder, x, index, 1), &(Ints){1, {1}});
}

static Value *rows_of(Builder *builder, Value *x, Value *indices) {
    return build_gather(builder, &op_gather, x, indices, 0);
}

/* The columns of what NMS gives. */
enum { CLASS = 1, BOX };

static Value *suppress(TfliteLayer *layer) {
    enum { BOXES, SCORES, MOST, IOU_THRESHOLD, SCORE_THRESHOLD, SIGMA };
    Builder *builder = layer->builder;
    Value **inputs = layer->inputs;
    bool has_scores = layer->input_count > SIGMA;
    Scalar sigma;
    if (has_scores &&
        (inputs[SIGMA]->dtype != DTYPE_F32 || !constant_is_uniform(inputs[SIGMA], &sigma) || sigma.f != 0))
        return refuse(builder, "unsupported-value", "its sigma must be the constant 0, since Tenon lacks soft NMS");
    const Sym *most = tflite_sizes_exactly(layer, MOST, 1, "the number of boxes");
    if (!most || !ensure_rank(builder, inputs[BOXES], 2, "the boxes") ||
        !ensure_rank(builder, inputs[SCORES], 1, "the scores"))
        return NULL;
    NmsOptions options = {false, most[0], broadcast_single(builder, inputs[IOU_THRESHOLD], 0, "the IoU threshold"),
                          broadcast_single(builder, inputs[SCORE_THRESHOLD], 0, "the score threshold")};
    Value *kept = column(builder,
                         selection_nms(builder, broadcast_with_rank(builder, inputs[BOXES], 3),
                                       broadcast_with_rank(builder, inputs[SCORES], 3), &options),
                         BOX);
    if (!kept)
        return NULL;
    if (has_scores)
        tflite_yield(layer, rearrange_pad_rows(builder, rows_of(builder, inputs[SCORES], kept), most[0]));
    tflite_yield(layer, make_size(builder, kept->shape.dims[0], DTYPE_I32));
    return rearrange_pad_rows(builder, build_cast(builder, kept, DTYPE_I32), most[0]);
}

/* An encoding is (y, x, h, w) relative to its anchor, and a result is two corners. */
static Value *decode_boxes(Builder *builder, FlatFile *options, Value *encodings, Value *anchors) {
    static const char *const names[] = {"y_scale", "x_scale", "h_scale", "w_scale"};
    float *scales = ARENA_ARRAY(builder->context->arena, float, COUNT_OF(names));
    for (int i = 0; i < COUNT_OF(names); i++)
        scales[i] = (float)scalar_cast((Scalar){.f = flex_number(options, names[i], 0)}, DTYPE_F64, DTYPE_F32).f;
    encodings = broadcast_div(builder, columns(builder, encodings, 0, 4), make_list(builder, DTYPE_F32, 4, scales));
    Value *sizes = columns(builder, anchors, 2, 2);
    Value *centers = broadcast_add(builder, broadcast_mul(builder, columns(builder, encodings, 0, 2), sizes),
                                   columns(builder, anchors, 0, 2));
    Value *halves = broadcast_mul(builder, build_unary(builder, &op_exp, columns(builder, encodings, 2, 2)),
                                  broadcast_with_number(builder, &op_mul, sizes, 0.5));
    return build_concat(
        builder, (Value *[]){broadcast_sub(builder, centers, halves), broadcast_add(builder, centers, halves)}, 2, 1);
}

static int64_t read_count(Builder *builder, FlatFile *options, const char *name, int64_t otherwise) {
    double count = flex_number(options, name, (double)otherwise);
    return attribute_check_size(builder, name, fabs(count) <= (double)SYM_MAX_SIZE ? (int64_t)count : -1, 1);
}

typedef struct Detections {
    Value *boxes, *classes, *scores; /* the boxes are indices */
    Sym count;
} Detections;

/* NMS within each class, and then the best of all. */
static Detections detect_by_class(Builder *builder, Value *boxes, Value *scores, const NmsOptions *nms, Sym most) {
    Value *kept =
        selection_nms(builder, boxes, broadcast_with_rank(builder, rearrange_move_axis(builder, scores, 0, 1), 3), nms);
    if (!kept)
        return (Detections){0};
    Value *coordinates[] = {column(builder, kept, BOX), column(builder, kept, CLASS)};
    Value *found = rows_of(builder, address_merge_leading(builder, scores, 2),
                           address_offset(builder, coordinates, &scores->shape, 2));
    Sym count = sym_min(kept->shape.dims[0], most);
    Value *best = selection_top(builder, found, 0, count, true);
    return (Detections){rows_of(builder, coordinates[0], best), rows_of(builder, coordinates[1], best),
                        rows_of(builder, found, best), count};
}

/* One NMS by each box's highest score, and then the `each` best classes of the boxes that are kept. */
static Detections detect_once(Builder *builder, Value *boxes, Value *scores, const NmsOptions *nms, Sym each) {
    Value *highest =
        rearrange_move_axis(builder, statistics_reduce(builder, scores, REDUCE_MAX, &(Ints){1, {1}}), 0, 1);
    Value *kept = column(builder, selection_nms(builder, boxes, broadcast_with_rank(builder, highest, 3), nms), BOX);
    if (!kept)
        return (Detections){0};
    scores = rows_of(builder, scores, kept);
    Value *classes = selection_top(builder, scores, 1, each, true);
    return (Detections){
        rearrange_repeat_each(builder, kept, 0, each), address_merge_leading(builder, classes, 2),
        address_merge_leading(builder, build_gather(builder, &op_gather_elements, scores, classes, 1), 2),
        kept->shape.dims[0]};
}

static Value *post_process(TfliteLayer *layer) {
    Builder *builder = layer->builder;
    Pool *pool = builder->pool;
    FlatFile options = {layer->op->custom_options, false};
    int64_t most = read_count(builder, &options, "max_detections", 0),
            classes = read_count(builder, &options, "num_classes", 0);
    int64_t each = read_count(builder, &options, "max_classes_per_detection", 0);
    bool is_by_class = flex_number(&options, "use_regular_nms", 0) != 0;
    /* A score that equals the threshold passes. */
    float threshold =
        (float)scalar_cast((Scalar){.f = flex_number(&options, "nms_score_threshold", 0)}, DTYPE_F64, DTYPE_F32).f;
    NmsOptions nms = {false,
                      sym_const(pool, is_by_class ? read_count(builder, &options, "detections_per_class", 100) : most),
                      number(builder, flex_number(&options, "nms_iou_threshold", 0)),
                      number(builder, nextafterf(threshold, -INFINITY))};
    if (!ensure_rank(builder, layer->inputs[0], 3, "the encodings") ||
        !ensure_rank(builder, layer->inputs[1], 3, "the scores") ||
        !ensure_rank(builder, layer->inputs[2], 2, "the anchors"))
        return NULL;
    Value *boxes = decode_boxes(builder, &options, rearrange_squeeze(builder, layer->inputs[0], &(Ints){1, {0}}),
                                layer->inputs[2]);
    Value *scores = rearrange_squeeze(builder, layer->inputs[1], &(Ints){1, {0}});
    if (options.is_damaged || each > classes)
        return refuse(builder, "invalid-attribute", "its options are damaged, or ask for more classes than there are");
    if (!boxes || !scores)
        return NULL;
    Sym count = sym_const(pool, classes), rows = sym_const(pool, most * each);
    scores =
        build_slice_axis(builder, scores, 1, sym_sub(scores->shape.dims[1], count), count); /* without the background */
    Value *batched = broadcast_with_rank(builder, boxes, 3);
    Detections found = is_by_class ? detect_by_class(builder, batched, scores, &nms, sym_const(pool, most))
                                   : detect_once(builder, batched, scores, &nms, sym_const(pool, each));
    if (builder->failed)
        return NULL;
    tflite_yield(layer,
                 broadcast_with_rank(
                     builder, rearrange_pad_rows(builder, build_cast(builder, found.classes, DTYPE_F32), rows), 2));
    tflite_yield(layer, broadcast_with_rank(builder, rearrange_pad_rows(builder, found.scores, rows), 2));
    tflite_yield(layer, broadcast_with_rank(builder, make_size(builder, found.count, DTYPE_F32), 1));
    return broadcast_with_rank(builder, rearrange_pad_rows(builder, rows_of(builder, boxes, found.boxes), rows), 3);
}

static const TfliteRow rows[] = {
    {"NON_MAX_SUPPRESSION_V4", 5, 5, 0, suppress, NULL},
    {"NON_MAX_SUPPRESSION_V5", 6, 6, 0, suppress, NULL},
    {"TFLite_Detection_PostProcess", 3, 3, TFLITE_CUSTOM, post_process, NULL},
};

const TfliteFamily tflite_detection = {rows, COUNT_OF(rows)};
