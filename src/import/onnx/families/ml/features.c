/* The operators of ai.onnx.ml that prepare a network's features and name its classes. */
#include "import/onnx/layer.h"
#include "layers/strings.h"

/* A list of strings, integers or floats. */
static Value *list_attribute(Layer *layer, const char *name, OnnxAttributeType type) {
    Builder *builder = layer->builder;
    const OnnxAttribute *list = attribute_require(&layer->attributes, name) ? layer_attribute(layer, name, type) : NULL;
    if (!list)
        return NULL;
    int count = type == ONNX_STRINGS ? list->strings.count
                : type == ONNX_INTS  ? list->integers.count
                                     : list->numbers.count;
    Shape shape = {1, {sym_const(builder->pool, count)}};
    if (type == ONNX_STRINGS)
        return strings_from_texts(builder, &shape, list->strings.at);
    if (type == ONNX_INTS)
        return build_constant(builder, DTYPE_I64, &shape, list->integers.at);
    return build_constant(builder, DTYPE_F32, &shape, list->numbers.at);
}

static Value *tensor_list(Layer *layer, const char *name) {
    const OnnxAttribute *attribute =
        attribute_require(&layer->attributes, name) ? layer_attribute(layer, name, ONNX_TENSOR) : NULL;
    Value *tensor = attribute ? onnx_constant(layer->builder, &layer->importer->external, attribute->tensor) : NULL;
    return strings_flatten(layer->builder, tensor);
}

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
            return list_attribute(layer, name, spellings[i].type);
    }
    return tensor_list(layer, arena_format(arena, "%s_tensor", stem));
}

/* The value for a missing key, as a list of one. Defaults of the other types are allowed, and ignored. */
static Value *default_label(Layer *layer, DType dtype) {
    Builder *builder = layer->builder;
    const OnnxAttribute *string = layer_attribute(layer, "default_string", ONNX_STRING);
    Scalar integer = {.i = attribute_int(&layer->attributes, "default_int64", -1)},
           real = {.f = attribute_float(&layer->attributes, "default_float", -0.0)};
    if (layer_has(layer, "default_tensor"))
        return broadcast_single(builder, tensor_list(layer, "default_tensor"), 1, "the default");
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
    Value *strings = list_attribute(layer, "classes_strings", ONNX_STRINGS);
    return strings ? swap_labels(layer, strings, make_arange(layer->builder, strings->shape.dims[0], 0, 1)) : NULL;
}

static Value *category_mapper(Layer *layer) {
    Value *strings = list_attribute(layer, "cats_strings", ONNX_STRINGS);
    return swap_labels(layer, strings, list_attribute(layer, "cats_int64s", ONNX_INTS));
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
    Value *offset = broadcast_fit(builder, list_attribute(layer, "offset", ONNX_FLOATS), shape, "the offset");
    Value *scale = broadcast_fit(builder, list_attribute(layer, "scale", ONNX_FLOATS), shape, "the scale");
    DType precision = layer->inputs[0]->dtype == DTYPE_F32 ? DTYPE_F32 : DTYPE_F64;
    Value *x = build_cast(builder, layer->inputs[0], precision);
    x = broadcast_sub(builder, x, build_cast(builder, offset, precision));
    return broadcast_mul(builder, build_cast(builder, x, DTYPE_F32), scale);
}

static const Operator rows[] = {
    {"ArrayFeatureExtractor", 1, 2, 2, 1, 0, array_feature_extractor, NULL},
    {"Binarizer", 1, 1, 1, 1, NUMBERS, binarizer, NULL},
    {"CategoryMapper", 1, 1, 1, 1, 0, category_mapper, NULL},
    {"LabelEncoder", 1, 1, 1, 1, 0, class_encoder, NULL},
    {"LabelEncoder", 2, 1, 1, 1, 0, label_encoder, NULL},
    {"Scaler", 1, 1, 1, 1, NUMBERS, scaler, NULL},
};

const OperatorFamily onnx_features = {"ai.onnx.ml", rows, COUNT_OF(rows)};
