/* ONNX Runtime's layer norms, most of which include the residual add before them. */
#include "import/onnx/layer.h"
#include "layers/low_precision.h"
#include "layers/statistics.h"

typedef struct Norm {
    Value *scale, *bias; /* the bias may be NULL */
    double epsilon;
    int axis;
    bool is_centered;
    Value *mean, *inverse_deviation; /* results */
} Norm;

static Value *normalize(Builder *builder, Value *x, Norm *norm) {
    if (!ensure_rank_at_least(builder, x, 1, "the input"))
        return NULL;
    const Shape *shape = &x->shape;
    Ints axes = make_axes(norm->axis < 0 ? shape->rank - 1 : norm->axis, shape->rank);
    Moments moments = {.centered = x};
    if (norm->is_centered)
        moments = statistics_moments(builder, x, &axes);
    else
        moments.variance = statistics_mean(builder, statistics_power(builder, x, 2), &axes);
    norm->mean = moments.mean;
    norm->inverse_deviation = statistics_inverse_deviation(builder, moments.variance, norm->epsilon);
    Value *y = broadcast_mul(builder, moments.centered, norm->inverse_deviation);
    y = broadcast_mul(builder, y,
                      broadcast_fit(builder, low_precision_widen(builder, norm->scale), shape, "the scale"));
    return norm->bias
               ? broadcast_add(builder, y,
                               broadcast_fit(builder, low_precision_widen(builder, norm->bias), shape, "the bias"))
               : y;
}

static Value *simplified_norm(Layer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    Norm norm = {layer->inputs[1], .epsilon = attribute_float(&layer->attributes, "epsilon", 1e-5),
                 .axis = attribute_axis(&layer->attributes, "axis", -1, x->shape.rank)};
    DType stash = layer_dtype(layer, "stash_type", DTYPE_F32);
    Value *y = normalize(builder, low_precision_widen(builder, x), &norm);
    layer_set_output(layer, 1, build_cast(builder, norm.inverse_deviation, stash));
    return build_cast(builder, y, norm.scale->dtype);
}

static const bool centered = true;

/* The row's detail is set for the variant that subtracts the mean. That one has its own bias input, before the sum's
 * bias. */
static Value *skip_norm(Layer *layer) {
    Builder *builder = layer->builder;
    bool is_centered = layer->detail;
    Value *x = layer->inputs[0], *bias = layer_input(layer, is_centered ? 4 : 3);
    Norm norm = {layer->inputs[2], is_centered ? layer_input(layer, 3) : NULL,
                 attribute_float(&layer->attributes, "epsilon", 1e-12), -1, .is_centered = is_centered};
    Value *skip = broadcast_fit(builder, low_precision_widen(builder, layer->inputs[1]), &x->shape, "the skip");
    Value *sum = broadcast_add(builder, low_precision_widen(builder, x), skip);
    if (bias)
        sum = broadcast_add(builder, sum,
                            broadcast_fit(builder, low_precision_widen(builder, bias), &x->shape, "the bias"));
    Value *y = normalize(builder, sum, &norm);
    layer_set_output(layer, 1, norm.mean);
    layer_set_output(layer, 2, norm.inverse_deviation);
    layer_set_output(layer, 3, build_cast(builder, sum, x->dtype));
    return build_cast(builder, y, x->dtype);
}

static Value *embedded(Builder *builder, Value *table, Value *ids, const char *what) {
    if (!ensure_rank(builder, table, 2, what))
        return NULL;
    return low_precision_widen(builder, build_gather(builder, &op_gather, table, ids, 0));
}

/* How many tokens of each sequence the mask keeps; 0 without one. */
static Value *mask_lengths(Builder *builder, Value *mask, Sym batch) {
    Shape shape = {1, {batch}};
    if (!mask)
        return build_broadcast(builder, build_scalar(builder, DTYPE_I32, 1, (Scalar){0}), &shape);
    if (!ensure_rank(builder, mask, 2, "the mask"))
        return NULL;
    Value *kept = build_cast(builder, broadcast_with_number(builder, &op_eq, mask, 1), DTYPE_I32);
    return build_reshape(builder, build_reduce(builder, kept, REDUCE_SUM, &(Ints){1, {1}}), &shape);
}

static Value *embed_norm(Layer *layer) {
    enum { IDS, SEGMENT_IDS, WORDS, POSITIONS, SEGMENTS, SCALE, BIAS, MASK, POSITION_IDS };
    Builder *builder = layer->builder;
    Value **in = layer->inputs, *positions = layer_input(layer, POSITION_IDS);
    for (int i = WORDS; i <= BIAS; i++)
        if (i != SEGMENTS && !layer_input(layer, i))
            return refuse(builder, "invalid-model", "input %d cannot be left out", i);
    if (!in[SEGMENT_IDS] != !in[SEGMENTS])
        return refuse(builder, "invalid-model", "segment ids and their embedding must be given together");
    if (!ensure_rank(builder, in[IDS], 2, "the input ids"))
        return NULL;
    attribute_int(&layer->attributes, "mask_index_type", 0); /* it says only whether the second output is read */
    positions = positions ? positions : make_arange(builder, in[IDS]->shape.dims[1], 1, 2);
    Value *sum = embedded(builder, in[WORDS], in[IDS], "the word embedding");
    sum = broadcast_add(builder, sum, embedded(builder, in[POSITIONS], positions, "the position embedding"));
    if (in[SEGMENTS])
        sum = broadcast_add(builder, sum, embedded(builder, in[SEGMENTS], in[SEGMENT_IDS], "the segment embedding"));
    Norm norm = {in[SCALE], in[BIAS], attribute_float(&layer->attributes, "epsilon", 1e-12), -1, .is_centered = true};
    layer_set_output(layer, 1, mask_lengths(builder, layer_input(layer, MASK), in[IDS]->shape.dims[0]));
    layer_set_output(layer, 2, build_cast(builder, sum, in[WORDS]->dtype));
    return build_cast(builder, normalize(builder, sum, &norm), in[WORDS]->dtype);
}

static const Operator rows[] = {
    {"EmbedLayerNormalization", 1, 1, 9, 3, INTEGERS, embed_norm, NULL},
    {"SkipLayerNormalization", 1, 3, 5, 4, FLOATS, skip_norm, &centered},
    {"SkipSimplifiedLayerNormalization", 1, 3, 4, 4, FLOATS, skip_norm, NULL},
};

const OperatorFamily onnx_microsoft_norms = {"com.microsoft", rows, COUNT_OF(rows)};

/* ONNX Runtime writes this one in the default domain. */
static const Operator unprefixed_rows[] = {
    {"SimplifiedLayerNormalization", 1, 2, 2, 2, FLOATS, simplified_norm, NULL},
};

const OperatorFamily onnx_microsoft_unprefixed = {"", unprefixed_rows, COUNT_OF(unprefixed_rows)};
