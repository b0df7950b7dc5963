/* MXNet's element-wise operators. Most binary ones come in three forms: on equal shapes, with broadcasting, and with a
 * number in an attribute. */
#include "import/mxnet/layer.h"
#include "layers/activation.h"

#include <math.h>

/* A comparison gives 0 or 1 in the type of its operands. */
typedef struct Binary {
    const OpDef *op;
    bool is_swapped, is_negated;
} Binary;

static Value *combine(Builder *builder, const Binary *binary, Value *a, Value *b) {
    DType dtype = a ? a->dtype : DTYPE_NONE;
    Value *y = broadcast_binary(builder, binary->op, binary->is_swapped ? b : a, binary->is_swapped ? a : b);
    return build_cast(builder, binary->is_negated ? build_unary(builder, &op_not, y) : y, dtype);
}

static Value *broadcasting(MxnetLayer *layer) {
    return combine(layer->builder, layer->detail, layer->inputs[0], layer->inputs[1]);
}

static bool ensure_alike(Builder *builder, const Value *a, const Value *b) {
    if (!ensure_rank(builder, b, a->shape.rank, "the other operand"))
        return false;
    for (int axis = 0; axis < a->shape.rank; axis++) {
        Sym agree = sym_eq(a->shape.dims[axis], b->shape.dims[axis]);
        builder_blame(builder, agree, (ValueAxis){a, axis}, (ValueAxis){b, axis});
        if (!ENSURE(builder, agree, "shape-mismatch", "the shapes %s and %s differ, and it does not broadcast",
                    describe_shape(builder, &a->shape), describe_shape(builder, &b->shape)))
            return false;
    }
    return true;
}

/* `x`, relabelled with the sizes of `like` once a guard has proved them equal, so that neither appears to need
 * broadcasting. */
static Value *sized_like(Builder *builder, Value *x, const Value *like) {
    if (!ensure_alike(builder, like, x))
        return NULL;
    for (int axis = 0; x && axis < like->shape.rank; axis++)
        if (x->shape.dims[axis] != like->shape.dims[axis])
            x = build_slice_axis(builder, x, axis, sym_const(builder->pool, 0), like->shape.dims[axis]);
    return x;
}

static Value *elementwise(MxnetLayer *layer) {
    Value *y = layer->inputs[0];
    bool stretches = false;
    for (int i = 0; i < layer->input_count; i++)
        stretches |= layer->node->inputs.at[i].node->has_inferred_sizes;
    for (int i = 1; i < layer->input_count; i++) {
        Value *next = stretches ? layer->inputs[i] : sized_like(layer->builder, layer->inputs[i], layer->inputs[0]);
        y = combine(layer->builder, layer->detail, y, next);
    }
    return y;
}

static Value *with_scalar(MxnetLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    if (!attribute_flag(&layer->attributes, "is_int", true) && !dtype_is_float(x->dtype))
        x = build_cast(builder, x, DTYPE_F64);
    return combine(builder, layer->detail, x,
                   build_number(builder, x, attribute_float(&layer->attributes, "scalar", 1)));
}

static Value *unary(MxnetLayer *layer) {
    return build_unary(layer->builder, layer->detail, layer->inputs[0]);
}

static Value *square(MxnetLayer *layer) {
    return broadcast_mul(layer->builder, layer->inputs[0], layer->inputs[0]);
}

static Value *reciprocal(MxnetLayer *layer) {
    return broadcast_reciprocal(layer->builder, layer->detail ? unary(layer) : layer->inputs[0]);
}

static Value *logarithm(MxnetLayer *layer) {
    Value *natural = build_unary(layer->builder, &op_log, layer->inputs[0]);
    return broadcast_with_number(layer->builder, &op_mul, natural, *(const double *)layer->detail);
}

static Value *log_one_plus(MxnetLayer *layer) {
    return activation_log1p(layer->builder, layer->inputs[0]);
}

static Value *exp_minus_one(MxnetLayer *layer) {
    return activation_expm1(layer->builder, layer->inputs[0]);
}

static Value *is_negative(Builder *builder, Value *x) {
    return broadcast_with_number(builder, &op_lt, x, 0);
}

static Value *sign(MxnetLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0], *is_positive = build_binary(builder, &op_lt, build_number(builder, x, 0), x);
    return broadcast_sub(builder, build_cast(builder, is_positive, x->dtype),
                         build_cast(builder, is_negative(builder, x), x->dtype));
}

/* Rounds away from zero when the fraction reaches the row's threshold: 0.5 for round, and 1 for trunc. */
static Value *to_whole(MxnetLayer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0], *magnitude = build_unary(builder, &op_abs, x);
    Value *whole = build_unary(builder, &op_floor, magnitude);
    Value *goes_up = build_binary(builder, &op_le, build_number(builder, x, *(const double *)layer->detail),
                                  broadcast_sub(builder, magnitude, whole));
    whole = broadcast_add(builder, whole, build_cast(builder, goes_up, x->dtype));
    return broadcast_where(builder, is_negative(builder, x), build_unary(builder, &op_neg, whole), whole);
}

static Value *clip(MxnetLayer *layer) {
    if (!attribute_require(&layer->attributes, "a_min") || !attribute_require(&layer->attributes, "a_max"))
        return NULL;
    double low = attribute_float(&layer->attributes, "a_min", 0),
           high = attribute_float(&layer->attributes, "a_max", 0);
    return broadcast_clip(layer->builder, layer->inputs[0], low, high);
}

/* A condition of rank 1 chooses whole rows. */
static Value *where(MxnetLayer *layer) {
    Builder *builder = layer->builder;
    Value *then = layer->inputs[1], *is_zero = broadcast_with_number(builder, &op_eq, layer->inputs[0], 0);
    is_zero = broadcast_fit_to(builder, is_zero, then, 0, "the condition");
    return broadcast_where(builder, is_zero, sized_like(builder, layer->inputs[2], then), then);
}

static Value *cast(MxnetLayer *layer) {
    DType dtype = attribute_require(&layer->attributes, "dtype") ? mxnet_dtype(layer, "dtype", DTYPE_F32) : DTYPE_F32;
    return build_cast(layer->builder, layer->inputs[0], dtype);
}

/* Mixed precision leaves integers as they are. */
static Value *cast_floats(MxnetLayer *layer) {
    Value *result = cast(layer);
    return dtype_is_float(layer->inputs[0]->dtype) ? result : layer->inputs[0];
}

#define BINARY(op, is_swapped, is_negated) (&(const Binary){&op_##op, is_swapped, is_negated})
/* The rows of one operation, given the names of its three forms. */
#define FORMS(equal_names, broadcast_names, scalar_names, detail)                                                \
    {equal_names, 2, 2, 0, elementwise, detail, NULL}, {broadcast_names, 2, 2, 0, broadcasting, detail, NULL}, { \
        scalar_names, 1, 1, 0, with_scalar, detail, NULL                                                         \
    }
#define REVERSED(names, op) \
    { names, 1, 1, 0, with_scalar, BINARY(op, true, false), NULL }
#define SMOOTH(names, translate, detail) \
    { names, 1, 1, MXNET_FLOATS | MXNET_WIDENED, translate, detail, NULL }
#define NUMBER(number) (&(const double){number})

static const MxnetOperator rows[] = {
    FORMS("elemwise_add _add _plus _Plus _grad_add", "broadcast_add broadcast_plus", "_plus_scalar _PlusScalar",
          BINARY(add, false, false)),
    FORMS("elemwise_sub _sub _minus _Minus", "broadcast_sub broadcast_minus", "_minus_scalar _MinusScalar",
          BINARY(sub, false, false)),
    FORMS("elemwise_mul _mul _Mul", "broadcast_mul", "_mul_scalar _MulScalar", BINARY(mul, false, false)),
    FORMS("elemwise_div _div _Div", "broadcast_div", "_div_scalar _DivScalar", BINARY(div, false, false)),
    FORMS("_mod _Mod", "broadcast_mod", "_mod_scalar _ModScalar", BINARY(mod, false, false)),
    FORMS("_power _Power", "broadcast_power", "_power_scalar _PowerScalar", BINARY(pow, false, false)),
    FORMS("_maximum _Maximum", "broadcast_maximum", "_maximum_scalar _MaximumScalar", BINARY(max, false, false)),
    FORMS("_minimum _Minimum", "broadcast_minimum", "_minimum_scalar _MinimumScalar", BINARY(min, false, false)),
    FORMS("_equal", "broadcast_equal", "_equal_scalar", BINARY(eq, false, false)),
    FORMS("_not_equal", "broadcast_not_equal", "_not_equal_scalar", BINARY(eq, false, true)),
    FORMS("_lesser", "broadcast_lesser", "_lesser_scalar", BINARY(lt, false, false)),
    FORMS("_lesser_equal", "broadcast_lesser_equal", "_lesser_equal_scalar", BINARY(le, false, false)),
    FORMS("_greater", "broadcast_greater", "_greater_scalar", BINARY(lt, true, false)),
    FORMS("_greater_equal", "broadcast_greater_equal", "_greater_equal_scalar", BINARY(le, true, false)),
    REVERSED("_rminus_scalar _RMinusScalar", sub),
    REVERSED("_rdiv_scalar _RDivScalar", div),
    REVERSED("_rmod_scalar _RModScalar", mod),
    REVERSED("_rpower_scalar _RPowerScalar", pow),
    {"add_n ElementWiseSum", 1, MXNET_MANY, 0, elementwise, BINARY(add, false, false), NULL},
    {"abs", 1, 1, 0, unary, &op_abs, NULL},
    {"negative", 1, 1, 0, unary, &op_neg, NULL},
    {"square", 1, 1, 0, square, NULL, NULL},
    {"sign", 1, 1, 0, sign, NULL, NULL},
    SMOOTH("sqrt", unary, &op_sqrt),
    SMOOTH("floor", unary, &op_floor),
    SMOOTH("ceil", unary, &op_ceil),
    SMOOTH("exp", unary, &op_exp),
    SMOOTH("log", unary, &op_log),
    SMOOTH("erf", unary, &op_erf),
    SMOOTH("sigmoid", unary, &op_sigmoid),
    SMOOTH("tanh", unary, &op_tanh),
    SMOOTH("sin", unary, &op_sin),
    SMOOTH("cos", unary, &op_cos),
    SMOOTH("tan", unary, &op_tan),
    SMOOTH("arcsin", unary, &op_asin),
    SMOOTH("arccos", unary, &op_acos),
    SMOOTH("arctan", unary, &op_atan),
    SMOOTH("sinh", unary, &op_sinh),
    SMOOTH("cosh", unary, &op_cosh),
    SMOOTH("reciprocal", reciprocal, NULL),
    SMOOTH("rsqrt", reciprocal, &op_sqrt),
    SMOOTH("log2", logarithm, NUMBER(M_LOG2E)),
    SMOOTH("log10", logarithm, NUMBER(M_LOG10E)),
    SMOOTH("log1p", log_one_plus, NULL),
    SMOOTH("expm1", exp_minus_one, NULL),
    SMOOTH("round", to_whole, NUMBER(0.5)),
    SMOOTH("fix trunc", to_whole, NUMBER(1)),
    {"clip", 1, 1, 0, clip, NULL, NULL},
    {"where", 3, 3, 0, where, NULL, NULL},
    {"Cast cast", 1, 1, 0, cast, NULL, NULL},
    {"amp_cast", 1, 1, 0, cast_floats, NULL, NULL},
};

const MxnetFamily mxnet_arithmetic = {rows, COUNT_OF(rows)};
