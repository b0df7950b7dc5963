/* TFLite's reductions and running sums. */
#include "import/tflite/layer.h"
#include "layers/statistics.h"

/* They may repeat. */
static Ints read_axes(TfliteLayer *layer) {
    Ints given = tflite_ints(layer, 1, "the axes"), axes = {0};
    for (int i = 0, rank = layer->inputs[0]->shape.rank; i < given.count && rank; i++) {
        int axis = attribute_check_axis(layer->builder, given.at[i], rank);
        if (!ints_contain(&axes, axis))
            axes.at[axes.count++] = axis;
    }
    return axes;
}

static Value *finish(TfliteLayer *layer, Value *y, const Ints *axes) {
    enum { KEEP_DIMS };
    return tflite_flag(layer, KEEP_DIMS) ? y : rearrange_squeeze(layer->builder, y, axes);
}

static Value *reduce(TfliteLayer *layer) {
    Ints axes = read_axes(layer);
    return finish(layer, statistics_reduce(layer->builder, layer->inputs[0], *(const ReduceKind *)layer->detail, &axes),
                  &axes);
}

static Value *mean(TfliteLayer *layer) {
    Ints axes = read_axes(layer);
    return finish(layer, statistics_mean(layer->builder, layer->inputs[0], &axes), &axes);
}

static Value *extreme_index(TfliteLayer *layer) {
    Builder *builder = layer->builder;
    int axis = tflite_axis(layer, 1, layer->inputs[0]->shape.rank);
    Value *index = statistics_extreme_index(builder, layer->inputs[0], *(const ReduceKind *)layer->detail, axis, false);
    return build_cast(builder, rearrange_squeeze(builder, index, &(Ints){1, {axis}}), tflite_output_type(layer, 0));
}

static Value *running_sum(TfliteLayer *layer) {
    enum { EXCLUSIVE, REVERSE };
    ScanAttributes scan = {SCAN_SUM, tflite_axis(layer, 1, layer->inputs[0]->shape.rank), tflite_flag(layer, EXCLUSIVE),
                           tflite_flag(layer, REVERSE)};
    return build_scan(layer->builder, layer->inputs[0], &scan);
}

static const ReduceKind sum = REDUCE_SUM, product = REDUCE_PRODUCT, least = REDUCE_MIN, greatest = REDUCE_MAX;

static const TfliteRow rows[] = {
    {"ARG_MAX", 2, 2, 0, extreme_index, &greatest}, {"ARG_MIN", 2, 2, 0, extreme_index, &least},
    {"CUMSUM", 2, 2, 0, running_sum, NULL},         {"MEAN", 2, 2, 0, mean, NULL},
    {"REDUCE_ALL", 2, 2, 0, reduce, &least},        {"REDUCE_ANY", 2, 2, 0, reduce, &greatest},
    {"REDUCE_MAX", 2, 2, 0, reduce, &greatest},     {"REDUCE_MIN", 2, 2, 0, reduce, &least},
    {"REDUCE_PROD", 2, 2, 0, reduce, &product},     {"SUM", 2, 2, 0, reduce, &sum},
};

const TfliteFamily tflite_reductions = {rows, COUNT_OF(rows)};
