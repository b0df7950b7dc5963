/* Operators that ONNX had as experiments until version 1.5. The model zoo and Core ML's converter wrote them. */
#include "import/onnx/layer.h"
#include "layers/rearrange.h"
#include "layers/statistics.h"

static Value *affine(Layer *layer) {
    Value *x = broadcast_with_number(layer->builder, &op_mul, layer->inputs[0],
                                     attribute_float(&layer->attributes, "alpha", 1));
    return broadcast_with_number(layer->builder, &op_add, x, attribute_float(&layer->attributes, "beta", 0));
}

static Value *image_scaler(Layer *layer) {
    Builder *builder = layer->builder;
    const OnnxAttribute *bias = layer_attribute(layer, "bias", ONNX_FLOATS);
    Value *x = layer->inputs[0];
    if (!ensure_rank(builder, x, 4, "the input"))
        return NULL;
    Value *shift =
        bias ? build_cast(builder, make_list(builder, DTYPE_F32, bias->numbers.count, bias->numbers.at), x->dtype)
             : NULL;
    return statistics_affine(
        builder, broadcast_with_number(builder, &op_mul, x, attribute_float(&layer->attributes, "scale", 1)), NULL,
        shift, 1);
}

/* The border is left, top, right, bottom. A "scale" is a height and a width, in place of the last two. */
static Value *crop(Layer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    Ints border = attribute_per_axis(&layer->attributes, "border", 4, 0),
         sizes = attribute_per_axis(&layer->attributes, "scale", 2, 1);
    if (!ensure_rank(builder, x, 4, "the input"))
        return NULL;
    for (int i = 0; i < 2 && x; i++) {
        Sym size = layer_has(layer, "scale") ? sym_const(builder->pool, sizes.at[i])
                                             : sym_plus(x->shape.dims[2 + i], -border.at[1 - i] - border.at[3 - i]);
        x = build_slice_axis(builder, x, 2 + i, sym_const(builder->pool, border.at[1 - i]), size);
    }
    return x;
}

static const Operator rows[] = {
    {"Affine", 1, 1, 1, 1, FLOATS | WIDENED, affine, NULL},
    {"Crop", 1, 1, 1, 1, FLOATS, crop, NULL},
    {"ImageScaler", 1, 1, 1, 1, FLOATS | WIDENED, image_scaler, NULL},
};

const OperatorFamily onnx_experimental = {"", rows, COUNT_OF(rows)};
