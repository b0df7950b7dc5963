/* The operators of ai.onnx.ml that prepare a model's features and name its classes. */
#include "import/onnx/families/ml/ml.h"
#include "layers/addressing.h"
#include "layers/rearrange.h"
#include "layers/statistics.h"
#include "layers/strings.h"

#include <math.h>

/* The attribute STEM_strings, STEM_int64s, STEM_floats or STEM_tensor. */
static Value *labels(Layer *layer, const char *stem) {
    static const struct {
        const char *suffix;
        OnnxAttributeType type;
    } spellings[] = {{"strings", ONNX_STRINGS}, {"int64s", ONNX_INTS}, {"floats", ONNX_FLOATS}};
    Arena *arena = layer->builder->context->arena;
    for (int i = 0; i < COUNT_OF(spellings); i++) {
        const char *name = arena_format(arena, "%s_%s", stem, spellings[i].suffix);
        if (layer_has(layer, name))
            return ml_list(layer, name, spellings[i].type);
    }
    return ml_tensor(layer, arena_format(arena, "%s_tensor", stem));
}

/* The value for a missing key, as a list of one. Defaults of the other types are allowed, and ignored. */
static Value *default_label(Layer *layer, DType dtype) {
    Builder *builder = layer->builder;
    const OnnxAttribute *string = layer_attribute(layer, "default_string", ONNX_STRING);
    Scalar integer = {.i = attribute_int(&layer->attributes, "default_int64", -1)},
           real = {.f = attribute_float(&layer->attributes, "default_float", -0.0)};
    if (layer_has(layer, "default_tensor"))
        return broadcast_single(builder, ml_tensor(layer, "default_tensor"), 1, "the default");
    if (dtype != DTYPE_STRING)
        return build_scalar(builder, dtype, 1, dtype_is_float(dtype) ? real : integer);
    Shape one = make_ones_shape(builder->pool, 1);
    return strings_from_texts(builder, &one, (const char *const[]){string ? string->string : "_Unused"});
}

/* A missing key gets the index -1, so the default is appended as the last value. */
static Value *encode_labels(Layer *layer, Value *keys, Value *values) {
    Builder *builder = layer->builder;
    if (!ENSURE(builder, sym_eq(keys->shape.dims[0], values->shape.dims[0]), "invalid-attribute",
                "it has %s keys but %s values", sym_text(keys->shape.dims[0]), sym_text(values->shape.dims[0])))
        return NULL;
    Value *table = build_concat(builder, (Value *[]){values, default_label(layer, values->dtype)}, 2, 0);
    return build_gather(builder, &op_gather, table, strings_look_up(builder, layer->inputs[0], keys), 0);
}

static Value *label_encoder(Layer *layer) {
    Value *keys = labels(layer, "keys");
    return encode_labels(layer, keys, labels(layer, "values"));
}

/* Strings become integers, and integers strings. */
static Value *swap_labels(Layer *layer, Value *strings, Value *integers) {
    bool has_strings = layer->inputs[0]->dtype == DTYPE_STRING;
    return encode_labels(layer, has_strings ? strings : integers, has_strings ? integers : strings);
}

static Value *class_encoder(Layer *layer) {
    Value *strings = ml_list(layer, "classes_strings", ONNX_STRINGS);
    return strings ? swap_labels(layer, strings, make_arange(layer->builder, strings->shape.dims[0], 0, 1)) : NULL;
}

static Value *category_mapper(Layer *layer) {
    Value *strings = ml_list(layer, "cats_strings", ONNX_STRINGS);
    return swap_labels(layer, strings, ml_list(layer, "cats_int64s", ONNX_INTS));
}

static Value *array_feature_extractor(Layer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    if (!ensure_rank_at_least(builder, x, 1, "the input"))
        return NULL;
    int rank = x->shape.rank > 1 ? x->shape.rank : 2;
    x = broadcast_with_rank(builder, x, rank);
    return build_gather(builder, &op_gather, x, strings_flatten(builder, layer->inputs[1]), rank - 1);
}

static Value *binarizer(Layer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    Value *real = dtype_is_float(x->dtype) ? x : build_cast(builder, x, DTYPE_F64);
    Value *threshold = build_number(builder, real, attribute_float(&layer->attributes, "threshold", 0));
    return build_cast(builder, build_binary(builder, &op_lt, threshold, real), x->dtype);
}

static Value *scaler(Layer *layer) {
    Builder *builder = layer->builder;
    const Shape *shape = &layer->inputs[0]->shape;
    Value *offset = broadcast_fit(builder, ml_list(layer, "offset", ONNX_FLOATS), shape, "the offset");
    Value *scale = broadcast_fit(builder, ml_list(layer, "scale", ONNX_FLOATS), shape, "the scale");
    DType precision = layer->inputs[0]->dtype == DTYPE_F32 ? DTYPE_F32 : DTYPE_F64;
    Value *x = build_cast(builder, layer->inputs[0], precision);
    x = broadcast_sub(builder, x, build_cast(builder, offset, precision));
    return broadcast_mul(builder, build_cast(builder, x, DTYPE_F32), scale);
}

static Value *imputer(Layer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    bool is_float = dtype_is_float(x->dtype);
    double real = attribute_float(&layer->attributes, "replaced_value_float", 0);
    Scalar integer = {.i = attribute_int(&layer->attributes, "replaced_value_int64", 0)};
    Value *values = is_float ? ml_list(layer, "imputed_value_floats", ONNX_FLOATS)
                             : ml_list(layer, "imputed_value_int64s", ONNX_INTS);
    Value *is_missing = !is_float     ? broadcast_binary(builder, &op_eq, build_cast(builder, x, DTYPE_I64),
                                                         build_scalar(builder, DTYPE_I64, 0, integer))
                        : isnan(real) ? broadcast_is_nan(builder, x)
                                      : broadcast_with_number(builder, &op_eq, x, real);
    return broadcast_where(
        builder, is_missing,
        broadcast_fit(builder, build_cast(builder, values, x->dtype), &x->shape, "the imputed values"), x);
}

/* A row whose norm is 0 stays as it is. */
static Value *normalizer(Layer *layer) {
    Builder *builder = layer->builder;
    int p = attribute_choice(&layer->attributes, "norm", (const char *const[]){"MAX", "L1", "L2", NULL});
    Value *x = layer->inputs[0];
    if (!ensure_rank_at_least(builder, x, 1, "the input"))
        return NULL;
    x = build_cast(builder, x, x->dtype == DTYPE_F64 ? DTYPE_F64 : DTYPE_F32);
    Ints last = {1, {layer->inputs[0]->shape.rank - 1}};
    Value *norm = p ? statistics_norm(builder, x, p, &last) : statistics_reduce(builder, x, REDUCE_MAX, &last);
    Value *y =
        broadcast_where(builder, broadcast_with_number(builder, &op_eq, norm, 0), x, broadcast_div(builder, x, norm));
    return build_cast(builder, y, DTYPE_F32);
}

static Value *one_hot_encoder(Layer *layer) {
    Builder *builder = layer->builder;
    bool has_strings = layer->inputs[0]->dtype == DTYPE_STRING;
    Value *categories =
        has_strings ? ml_list(layer, "cats_strings", ONNX_STRINGS) : ml_list(layer, "cats_int64s", ONNX_INTS);
    Value *indices = strings_look_up(
        builder, has_strings ? layer->inputs[0] : build_cast(builder, layer->inputs[0], DTYPE_I64), categories);
    if (!indices || !categories)
        return NULL;
    Value *places = make_arange(builder, categories->shape.dims[0], 0, 1);
    if (!attribute_flag(&layer->attributes, "zeros", true)) /* an unknown category then fails the run */
        indices =
            build_gather(builder, &op_gather, places, address_natural(builder, indices, categories->shape.dims[0]), 0);
    indices = rearrange_unsqueeze(builder, indices, &(Ints){1, {layer->inputs[0]->shape.rank}});
    return build_cast(builder, broadcast_binary(builder, &op_eq, indices, places), DTYPE_F32);
}

/* Each input is cut, or padded with zeros, to its stated width. */
static Value *feature_vectorizer(Layer *layer) {
    Builder *builder = layer->builder;
    OnnxInts widths = layer_integers(layer, "inputdimensions");
    if (!attribute_check_length(builder, "inputdimensions", widths.count, layer->input_count))
        return NULL;
    Value **parts = ARENA_ARRAY(builder->context->arena, Value *, widths.count);
    for (int i = 0; i < widths.count; i++) {
        Value *x = build_cast(builder, layer->inputs[i], DTYPE_F32);
        x = !x ? NULL : x->shape.rank < 2 ? broadcast_with_rank(builder, x, 2) : rearrange_flatten(builder, x, 1);
        if (!x)
            return NULL;
        PadAttributes pads = rearrange_no_pads(builder->pool, 2);
        pads.after.dims[1] = sym_plus(sym_times(x->shape.dims[1], -1),
                                      attribute_check_size(builder, "inputdimensions", widths.at[i], 0));
        parts[i] = rearrange_pad(builder, x, NULL, &pads);
    }
    return build_concat(builder, parts, widths.count, 1);
}

/* Tenon has no maps, so the result stays a matrix, with a column for each label. */
static Value *zip_map(Layer *layer) {
    Builder *builder = layer->builder;
    Value *x = ml_rows(layer), *names = ml_labels(layer, "classlabels_int64s");
    return x && names && ensure_per_channel(builder, names, (ValueAxis){x, 1}, "the labels") ? x : NULL;
}

static const Operator rows[] = {
    {"ArrayFeatureExtractor", 1, 2, 2, 1, 0, array_feature_extractor, NULL},
    {"Binarizer", 1, 1, 1, 1, NUMBERS, binarizer, NULL},
    {"CategoryMapper", 1, 1, 1, 1, 0, category_mapper, NULL},
    {"FeatureVectorizer", 1, 1, MANY, 1, NUMBERS, feature_vectorizer, NULL},
    {"Imputer", 1, 1, 1, 1, NUMBERS, imputer, NULL},
    {"LabelEncoder", 1, 1, 1, 1, 0, class_encoder, NULL},
    {"LabelEncoder", 2, 1, 1, 1, 0, label_encoder, NULL},
    {"Normalizer", 1, 1, 1, 1, NUMBERS, normalizer, NULL},
    {"OneHotEncoder", 1, 1, 1, 1, 0, one_hot_encoder, NULL},
    {"Scaler", 1, 1, 1, 1, NUMBERS, scaler, NULL},
    {"ZipMap", 1, 1, 1, 1, FLOATS, zip_map, NULL},
};

const OperatorFamily onnx_features = {"ai.onnx.ml", rows, COUNT_OF(rows)};
