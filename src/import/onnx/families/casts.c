/* ONNX's conversions between element types. */
#include "import/onnx/layer.h"
#include "import/onnx/tensor.h"
#include "layers/low_precision.h"
#include "layers/strings.h"
#include "ops/routines/routines.h"

static Value *cast_to(Layer *layer, DType dtype) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    bool saturates = attribute_flag(&layer->attributes, "saturate", true);
    Rounding rounding =
        attribute_choice(&layer->attributes, "round_mode", (const char *const[]){"up", "down", "nearest", NULL});
    if (builder->failed)
        return NULL;
    if (dtype == DTYPE_STRING)
        return x->dtype == DTYPE_STRING ? x : strings_from_numbers(builder, x);
    if (x->dtype == DTYPE_STRING && !(x = strings_to_numbers(builder, x, dtype)))
        return NULL;
    if (dtype == DTYPE_F8E8M0)
        return low_precision_power_of_two(builder, x, rounding, saturates);
    /* ONNX truncates to the wider integers, but rounds to these. */
    if (dtype_is_float(x->dtype) && dtype_is_integer(dtype) && dtype_is_packed(dtype))
        x = build_unary(builder, &op_round, low_precision_widen(builder, x));
    return low_precision_cast(builder, x, dtype, saturates);
}

static Value *cast_by_name(Layer *layer) {
    static const char *const names[] = {"UNDEFINED", "FLOAT", "UINT8",   "INT8",   "UINT16", "INT16",  "INT32", "INT64",
                                        "STRING",    "BOOL",  "FLOAT16", "DOUBLE", "UINT32", "UINT64", NULL};
    attribute_require(&layer->attributes, "to");
    return cast_to(layer,
                   onnx_dtype(layer->builder, attribute_choice(&layer->attributes, "to", names), "the attribute 'to'"));
}

static Value *cast(Layer *layer) {
    return cast_to(layer, layer_dtype(layer, "to", DTYPE_NONE));
}

static Value *cast_like(Layer *layer) {
    return cast_to(layer, layer->inputs[1]->dtype);
}

/* A bool passes as a byte, and any byte but 0 is true. */
static Value *bitcast(Layer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    DType dtype = layer_dtype(layer, "to", DTYPE_NONE);
    x = x->dtype == DTYPE_BOOL ? build_cast(builder, x, DTYPE_U8) : x;
    x = build_routine(builder, &op_bitcast, &x, &(CastAttributes){dtype == DTYPE_BOOL ? DTYPE_U8 : dtype}).at[0];
    return build_cast(builder, x, dtype);
}

static const Operator rows[] = {
    {"BitCast", 26, 1, 1, 1, 0, bitcast, NULL},
    {"Cast", 1, 1, 1, 1, 0, cast_by_name, NULL},
    {"Cast", 6, 1, 1, 1, 0, cast, NULL},
    {"CastLike", 15, 2, 2, 1, 0, cast_like, NULL},
};

const OperatorFamily onnx_casts = {"", rows, COUNT_OF(rows)};
