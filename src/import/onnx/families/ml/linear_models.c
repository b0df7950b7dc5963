/* The linear models and support vector machines (SVMs) of ai.onnx.ml. */
#include "import/onnx/families/ml/ml.h"
#include "layers/rearrange.h"
#include "layers/statistics.h"

/* An attribute as [rows, -1], in the type of `like`. */
static Value *read_matrix(Layer *layer, const char *name, int64_t rows, const Value *like) {
    Builder *builder = layer->builder;
    Value *list = ml_list(layer, name, ONNX_FLOATS);
    Shape shape = {
        2, {sym_const(builder->pool, attribute_check_size(builder, name, rows, 1)), sym_const(builder->pool, -1)}};
    return like ? build_cast(builder, rearrange_reshape(builder, list, &shape, false), like->dtype) : NULL;
}

static Value *times_transposed(Builder *builder, Value *x, Value *matrix) {
    return broadcast_matmul(builder, x, rearrange_move_axis(builder, matrix, 0, 1));
}

static Value *add_offsets(Builder *builder, Value *scores, Value *offsets) {
    if (!scores || !offsets || !ensure_per_channel(builder, offsets, (ValueAxis){scores, 1}, "the intercepts"))
        return scores;
    return broadcast_add(builder, scores, build_cast(builder, offsets, scores->dtype));
}

static Value *linear_scores(Layer *layer, int64_t targets) {
    Value *x = ml_rows(layer),
          *scores = times_transposed(layer->builder, x, read_matrix(layer, "coefficients", targets, x));
    return build_cast(layer->builder, add_offsets(layer->builder, scores, ml_reals(layer, "intercepts")), DTYPE_F32);
}

static Value *linear_regressor(Layer *layer) {
    Value *scores = linear_scores(layer, attribute_count(&layer->attributes, "targets", 1));
    return ml_transform(layer->builder, scores, ml_read_transform(layer));
}

static Value *linear_classifier(Layer *layer) {
    Value *labels = ml_labels(layer, "classlabels_ints"), *intercepts = ml_reals(layer, "intercepts");
    attribute_int(&layer->attributes, "multi_class", 0); /* it says how the model was trained */
    return labels ? ml_classify(layer, linear_scores(layer, (intercepts ? intercepts : labels)->shape.dims[0]->value),
                                labels, false)
                  : NULL;
}

/* [rows, vectors]: the kernel of each row and each support vector. */
static Value *apply_kernel(Layer *layer, int64_t count) {
    enum { LINEAR, POLY, RBF, SIGMOID };
    enum { GAMMA, COEF0, DEGREE, PARAMETERS };
    Builder *builder = layer->builder;
    int kernel = attribute_choice(&layer->attributes, "kernel_type",
                                  (const char *const[]){"LINEAR", "POLY", "RBF", "SIGMOID", NULL});
    const OnnxAttribute *given = layer_attribute(layer, "kernel_params", ONNX_FLOATS);
    double parameters[PARAMETERS] = {0};
    for (int i = 0; given && i < given->numbers.count && i < PARAMETERS; i++)
        parameters[i] = given->numbers.at[i];
    Value *x = ml_rows(layer), *vectors = read_matrix(layer, "support_vectors", count, x);
    if (kernel == RBF) {
        Value *gaps = broadcast_sub(builder, rearrange_unsqueeze(builder, x, &(Ints){1, {1}}), vectors);
        Ints features = {1, {2}};
        Value *squares = rearrange_squeeze(
            builder, statistics_reduce(builder, broadcast_mul(builder, gaps, gaps), REDUCE_SUM, &features), &features);
        return build_unary(builder, &op_exp, broadcast_with_number(builder, &op_mul, squares, -parameters[GAMMA]));
    }
    Value *dots = times_transposed(builder, x, vectors);
    if (kernel == LINEAR)
        return dots;
    dots = broadcast_with_number(builder, &op_add, broadcast_with_number(builder, &op_mul, dots, parameters[GAMMA]),
                                 parameters[COEF0]);
    return kernel == POLY ? broadcast_with_number(builder, &op_pow, dots, parameters[DEGREE])
                          : build_unary(builder, &op_tanh, dots);
}

static Value *svm_regressor(Layer *layer) {
    Builder *builder = layer->builder;
    Value *kernels = apply_kernel(layer, attribute_count(&layer->attributes, "n_supports", 0));
    Value *scores = times_transposed(builder, kernels, read_matrix(layer, "coefficients", 1, kernels));
    scores = build_cast(builder, add_offsets(builder, scores, ml_list(layer, "rho", ONNX_FLOATS)), DTYPE_F32);
    if (attribute_flag(&layer->attributes, "one_class", false))
        scores = broadcast_where(builder, broadcast_binary(builder, &op_lt, build_number(builder, scores, 0), scores),
                                 build_number(builder, scores, 1), build_number(builder, scores, -1));
    return ml_transform(builder, scores, ml_read_transform(layer));
}

/* Each pair of classes has a decision, which weighs the vectors of both and votes for one. Row j of the coefficients
 * has a vector's weight against the j-th of the other classes. */
static Value *svm_classifier(Layer *layer) {
    enum { MOST_CLASSES = 256 };
    Builder *builder = layer->builder;
    Arena *arena = builder->context->arena;
    Value *labels = ml_labels(layer, "classlabels_ints");
    OnnxInts sizes = layer_integers(layer, "vectors_per_class");
    if (ml_reals(layer, "prob_a") || ml_reals(layer, "prob_b") || ml_read_transform(layer) != POST_NONE)
        return refuse(builder, "unsupported-attribute",
                      "Tenon lacks the probabilities of SVMs, so fit it with probability=False");
    if (!labels ||
        !attribute_check_length(builder, "vectors_per_class", sizes.count, (int)labels->shape.dims[0]->value))
        return NULL;
    int classes = sizes.count, pairs = classes * (classes - 1) / 2;
    if (classes < 2 || classes > MOST_CLASSES)
        return refuse(builder, "unsupported-attribute", "it must have from 2 to %d classes", MOST_CLASSES);
    int64_t *starts = ARENA_ARRAY(arena, int64_t, classes + 1);
    for (int i = 0; i < classes; i++)
        starts[i + 1] = starts[i] + attribute_check_size(builder, "vectors_per_class", sizes.at[i], 0);
    Value *kernels = apply_kernel(layer, starts[classes]),
          *coefficients = read_matrix(layer, "coefficients", classes - 1, kernels);
    Value **sums = ARENA_ARRAY(arena, Value *, classes); /* over each class's vectors: [rows, other classes] */
    for (int i = 0; i < classes; i++) {
        Sym start = sym_const(builder->pool, starts[i]), size = sym_const(builder->pool, starts[i + 1] - starts[i]);
        sums[i] = times_transposed(builder, build_slice_axis(builder, kernels, 1, start, size),
                                   build_slice_axis(builder, coefficients, 1, start, size));
    }
    int64_t *columns = ARENA_ARRAY(arena, int64_t, 2 * pairs), *sides = ARENA_ARRAY(arena, int64_t, 2 * pairs);
    for (int i = 0, pair = 0; i < classes; i++) {
        for (int j = i + 1; j < classes; j++, pair++) {
            columns[pair] = i * (classes - 1) + j - 1;
            columns[pairs + pair] = j * (classes - 1) + i;
            sides[pair] = i;
            sides[pairs + pair] = j;
        }
    }
    Value *all = build_concat(builder, sums, classes, 1);
    Value *scores =
        broadcast_add(builder, build_gather(builder, &op_gather, all, make_list(builder, DTYPE_I64, pairs, columns), 1),
                      build_gather(builder, &op_gather, all, make_list(builder, DTYPE_I64, pairs, columns + pairs), 1));
    scores = build_cast(builder, add_offsets(builder, scores, ml_list(layer, "rho", ONNX_FLOATS)), DTYPE_F32);
    Value *winners = broadcast_where(
        builder, broadcast_binary(builder, &op_lt, build_number(builder, scores, 0), scores),
        make_list(builder, DTYPE_I64, pairs, sides), make_list(builder, DTYPE_I64, pairs, sides + pairs));
    Value *is_vote = broadcast_binary(builder, &op_eq, broadcast_place(builder, winners, 0, 3),
                                      make_arange(builder, sym_const(builder->pool, classes), 2, 3));
    Value *votes = statistics_reduce(builder, build_cast(builder, is_vote, DTYPE_I32), REDUCE_SUM, &(Ints){1, {1}});
    Value *best =
        rearrange_squeeze(builder, statistics_extreme_index(builder, votes, REDUCE_MAX, 2, false), &(Ints){2, {1, 2}});
    layer_set_output(
        layer, 1,
        classes > 2 ? scores : build_concat(builder, (Value *[]){build_unary(builder, &op_neg, scores), scores}, 2, 1));
    return build_gather(builder, &op_gather, labels, best, 0);
}

static const Operator rows[] = {
    {"LinearClassifier", 1, 1, 1, 2, NUMBERS, linear_classifier, NULL},
    {"LinearRegressor", 1, 1, 1, 1, NUMBERS, linear_regressor, NULL},
    {"SVMClassifier", 1, 1, 1, 2, NUMBERS, svm_classifier, NULL},
    {"SVMRegressor", 1, 1, 1, 1, NUMBERS, svm_regressor, NULL},
};

const OperatorFamily onnx_linear_models = {"ai.onnx.ml", rows, COUNT_OF(rows)};
