/* ONNX's reductions: Reduce*, ArgMax and ArgMin. */
#include "import/onnx/layer.h"
#include "layers/rearrange.h"
#include "layers/statistics.h"

typedef struct Reduction {
    Value *(*compute)(Builder *builder, Value *x, const Ints *axes);
    int axes_input_since;
    bool needs_floats;
} Reduction;

static Value *sum(Builder *builder, Value *x, const Ints *axes) {
    return statistics_reduce(builder, x, REDUCE_SUM, axes);
}

static Value *product(Builder *builder, Value *x, const Ints *axes) {
    return statistics_reduce(builder, x, REDUCE_PRODUCT, axes);
}

static Value *minimum(Builder *builder, Value *x, const Ints *axes) {
    return statistics_reduce(builder, x, REDUCE_MIN, axes);
}

static Value *maximum(Builder *builder, Value *x, const Ints *axes) {
    return statistics_reduce(builder, x, REDUCE_MAX, axes);
}

static Value *sum_of_magnitudes(Builder *builder, Value *x, const Ints *axes) {
    return statistics_norm(builder, x, 1, axes);
}

static Value *sum_of_squares(Builder *builder, Value *x, const Ints *axes) {
    return sum(builder, statistics_power(builder, x, 2), axes);
}

static Value *length(Builder *builder, Value *x, const Ints *axes) {
    return statistics_norm(builder, x, 2, axes);
}

static Value *log_of_sum(Builder *builder, Value *x, const Ints *axes) {
    return build_unary(builder, &op_log, sum(builder, x, axes));
}

static Value *keep_or_drop(Layer *layer, Value *result, const Ints *axes) {
    return attribute_flag(&layer->attributes, "keepdims", true) ? result
                                                                : rearrange_squeeze(layer->builder, result, axes);
}

static Value *reduce(Layer *layer) {
    Builder *builder = layer->builder;
    const Reduction *reduction = layer->detail;
    Value *x = layer->inputs[0];
    if (layer->opset < reduction->axes_input_since && layer->input_count > 1)
        return refuse(builder, "invalid-model", "its axes are an attribute until opset %d",
                      reduction->axes_input_since);
    Sizes list = layer_known_sizes(layer, "axes", 1, reduction->axes_input_since);
    /* With no axes, only the reduction itself is skipped: ReduceSumSquare still squares. */
    bool empty_means_none = layer->opset >= reduction->axes_input_since &&
                            attribute_flag(&layer->attributes, "noop_with_empty_axes", false);
    list.present = list.count || empty_means_none;
    Ints axes = layer_axes(layer, list, x->shape.rank);
    Value *operand = reduction->needs_floats && !dtype_is_float(x->dtype) ? build_cast(builder, x, DTYPE_F64) : x;
    return keep_or_drop(layer, build_cast(builder, reduction->compute(builder, operand, &axes), x->dtype), &axes);
}

static Value *extreme_index(Layer *layer, ReduceKind kind) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    int axis = attribute_axis(&layer->attributes, "axis", 0, x->shape.rank);
    bool last = attribute_flag(&layer->attributes, "select_last_index", false);
    return keep_or_drop(layer, statistics_extreme_index(builder, x, kind, axis, last), &(Ints){1, {axis}});
}

static Value *arg_max(Layer *layer) {
    return extreme_index(layer, REDUCE_MAX);
}

static Value *arg_min(Layer *layer) {
    return extreme_index(layer, REDUCE_MIN);
}

static const ScanKind running_sum = SCAN_SUM, running_product = SCAN_PRODUCT;

static Value *accumulate(Layer *layer) {
    ScanAttributes scan = {*(const ScanKind *)layer->detail, layer_input_axis(layer, 1, layer->inputs[0]->shape.rank),
                           attribute_flag(&layer->attributes, "exclusive", false),
                           attribute_flag(&layer->attributes, "reverse", false)};
    return build_scan(layer->builder, layer->inputs[0], &scan);
}

static Value *accumulate_log_sum_exp(Layer *layer) {
    ScanAttributes scan = {.kind = SCAN_LOG_SUM_EXP,
                           .axis = attribute_axis(&layer->attributes, "axis", 0, layer->inputs[0]->shape.rank)};
    return build_scan(layer->builder, layer->inputs[0], &scan);
}

static const Operator rows[] = {
    {"ArgMax", 1, 1, 1, 1, NUMBERS, arg_max, NULL},
    {"ArgMin", 1, 1, 1, 1, NUMBERS, arg_min, NULL},
    {"CumProd", 26, 2, 2, 1, NUMBERS, accumulate, &running_product},
    {"CumSum", 11, 2, 2, 1, NUMBERS, accumulate, &running_sum},
    {"LogCumSumExp", 29, 1, 1, 1, FLOATS, accumulate_log_sum_exp, NULL},
    {"ReduceL1", 1, 1, 2, 1, NUMBERS | WIDENED, reduce, &(const Reduction){sum_of_magnitudes, 18, false}},
    {"ReduceL2", 1, 1, 2, 1, NUMBERS | WIDENED, reduce, &(const Reduction){length, 18, true}},
    {"ReduceLogSum", 1, 1, 2, 1, NUMBERS | WIDENED, reduce, &(const Reduction){log_of_sum, 18, true}},
    {"ReduceLogSumExp", 1, 1, 2, 1, NUMBERS | WIDENED, reduce, &(const Reduction){statistics_log_sum_exp, 18, true}},
    {"ReduceMax", 1, 1, 2, 1, 0, reduce, &(const Reduction){maximum, 18, false}},
    {"ReduceMean", 1, 1, 2, 1, NUMBERS | WIDENED, reduce, &(const Reduction){statistics_mean, 18, false}},
    {"ReduceMin", 1, 1, 2, 1, 0, reduce, &(const Reduction){minimum, 18, false}},
    {"ReduceProd", 1, 1, 2, 1, NUMBERS | WIDENED, reduce, &(const Reduction){product, 18, false}},
    {"ReduceSum", 1, 1, 2, 1, NUMBERS | WIDENED, reduce, &(const Reduction){sum, 13, false}},
    {"ReduceSumSquare", 1, 1, 2, 1, NUMBERS | WIDENED, reduce, &(const Reduction){sum_of_squares, 18, false}},
};

const OperatorFamily onnx_reductions = {"", rows, COUNT_OF(rows)};
