/* ONNX's matmuls. */
#include "import/onnx/layer.h"
#include "layers/addressing.h"
#include "layers/einsum.h"
#include "layers/linear_algebra.h"
#include "layers/rearrange.h"
#include "ops/routines/routines.h"

static Value *matmul(Layer *layer) {
    return broadcast_matmul(layer->builder, layer->inputs[0], layer->inputs[1]);
}

static Value *gemm_operand(Layer *layer, int index, const char *flag, const char *what) {
    Value *matrix = layer->inputs[index];
    int rank = matrix->shape.rank;
    bool any_rank = index == 0 && layer->opset >= 29;
    if (!any_rank && !ensure_rank(layer->builder, matrix, 2, what))
        return NULL;
    return attribute_flag(&layer->attributes, flag, false) && rank > 1
               ? rearrange_move_axis(layer->builder, matrix, rank - 1, rank - 2)
               : matrix;
}

static Value *scaled(Builder *builder, Value *x, DType dtype, double factor) {
    x = build_cast(builder, x, dtype);
    return factor == 1 ? x : broadcast_with_number(builder, &op_mul, x, factor);
}

static Value *gemm(Layer *layer) {
    Builder *builder = layer->builder;
    Value *a = gemm_operand(layer, 0, "transA", "A"), *b = gemm_operand(layer, 1, "transB", "B");
    Value *product = broadcast_matmul(builder, a, b), *c = layer_input(layer, 2);
    double alpha = attribute_float(&layer->attributes, "alpha", 1),
           beta = attribute_float(&layer->attributes, "beta", 1);
    if (layer->opset < 7)
        attribute_flag(&layer->attributes, "broadcast", false);
    if (builder->failed)
        return NULL;
    if (c && c->dtype != a->dtype)
        return refuse(builder, "type-mismatch", "A is %s, but C is %s", dtype_name(a->dtype), dtype_name(c->dtype));
    bool scales_integers = !dtype_is_float(a->dtype) && (alpha != 1 || beta != 1);
    DType dtype = scales_integers ? DTYPE_F64 : dtype_compute(a->dtype);
    Value *result = scaled(builder, product, dtype, alpha);
    if (c && beta != 0)
        result = broadcast_add(builder, result,
                               scaled(builder,
                                      broadcast_fit_to(builder, c, product, product->shape.rank - c->shape.rank, "C"),
                                      dtype, beta));
    return build_demote(builder, result, a->dtype);
}

static Value *summation(Layer *layer) {
    attribute_require(&layer->attributes, "equation");
    const OnnxAttribute *equation = layer_attribute(layer, "equation", ONNX_STRING);
    return equation ? einsum(layer->builder, equation->string, layer->inputs, layer->input_count) : NULL;
}

static Value *determinant(Layer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    if (!ensure_rank_at_least(builder, x, 2, "the input"))
        return NULL;
    Shape batch = x->shape;
    batch.rank -= 2;
    x = build_reshape(
        builder, x,
        &(Shape){3, {shape_count(builder->pool, &batch), batch.dims[batch.rank], batch.dims[batch.rank + 1]}});
    return build_reshape(builder, build_routine(builder, &op_determinant, &x, NULL).at[0], &batch);
}

/* Each row is multiplied by each of the matrices that it chooses, as in a mixture of experts. */
static Value *grouped_matmul(Layer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0], *matrices = layer->inputs[1], *chosen = layer->inputs[2],
          *bias = layer_input(layer, 3);
    bool transposes = attribute_flag(&layer->attributes, "transB", false);
    if (!ensure_rank(builder, x, 2, "the input") || !ensure_rank(builder, matrices, 3, "the weights") ||
        !ensure_rank(builder, chosen, 2, "the indices") || !ensure_integer(builder, chosen, "the indices"))
        return NULL;
    Shape shape = {3, {chosen->shape.dims[0], chosen->shape.dims[1], x->shape.dims[1]}};
    Value *rows = broadcast_fit(builder, rearrange_unsqueeze(builder, x, &(Ints){1, {1}}), &shape, "the input");
    rows = address_merge_leading(builder, build_broadcast(builder, rows, &shape), 2);
    chosen = address_merge_leading(builder, build_cast(builder, chosen, DTYPE_I64), 2);
    chosen = address_natural(builder, chosen, matrices->shape.dims[0]);
    shape.dims[2] = matrices->shape.dims[transposes ? 1 : 2];
    matrices =
        build_gather(builder, &op_gather, transposes ? linalg_transpose(builder, matrices) : matrices, chosen, 0);
    Value *y = broadcast_matmul(builder, rearrange_unsqueeze(builder, rows, &(Ints){1, {1}}), matrices);
    y = build_reshape(builder, y, &shape);
    return bias ? broadcast_add(builder, y,
                                build_reshape(builder, build_gather(builder, &op_gather, bias, chosen, 0), &shape))
                : y;
}

static const Operator rows[] = {
    {"Det", 11, 1, 1, 1, FLOATS | WIDENED, determinant, NULL},
    {"Einsum", 12, 1, MANY, 1, NUMBERS | WIDENED, summation, NULL},
    {"Gemm", 1, 3, 3, 1, NUMBERS, gemm, NULL},
    {"Gemm", 11, 2, 3, 1, NUMBERS, gemm, NULL},
    {"GroupedMatMul", 29, 3, 4, 1, FLOATS, grouped_matmul, NULL},
    {"MatMul", 1, 2, 2, 1, NUMBERS, matmul, NULL},
};

const OperatorFamily onnx_matmuls = {"", rows, COUNT_OF(rows)};

static Value *inverse(Layer *layer) {
    return build_cast(layer->builder, linalg_inverse(layer->builder, layer->inputs[0]), layer->inputs[0]->dtype);
}

static const Operator microsoft_rows[] = {
    {"Inverse", 1, 1, 1, 1, FLOATS, inverse, NULL},
};

const OperatorFamily onnx_microsoft_matmuls = {"com.microsoft", microsoft_rows, COUNT_OF(microsoft_rows)};
