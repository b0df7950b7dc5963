/* The element-wise ops: one for each scalar operator, and fma, select, cast, demote, quantize and dequantize. */
#include "ops/define.h"

typedef enum { FLOATS = 1, INTEGERS = 2, BOOLS = 4, STRINGS = 8 } TypeClasses;

static unsigned classes_accepted(ExprOp op) {
    switch (op) {
    case EXPR_EQ:
        return FLOATS | INTEGERS | BOOLS | STRINGS;
    case EXPR_MIN:
    case EXPR_MAX:
    case EXPR_LT:
    case EXPR_LE:
        return FLOATS | INTEGERS | BOOLS;
    case EXPR_NOT:
    case EXPR_AND:
    case EXPR_OR:
    case EXPR_XOR:
        return INTEGERS | BOOLS;
    case EXPR_SHL:
    case EXPR_SHR:
        return INTEGERS;
    case EXPR_NEG:
    case EXPR_ABS:
        return FLOATS | INTEGERS;
    default:
        return expr_op_is_unary(op) ? FLOATS : FLOATS | INTEGERS;
    }
}

static Status check_class(Builder *builder, const Value *value, unsigned accepted, const char *role) {
    static const char *const names[] = {[FLOATS] = "floating-point numbers",
                                        [INTEGERS] = "integers",
                                        [BOOLS] = "bools",
                                        [FLOATS | INTEGERS] = "numbers",
                                        [INTEGERS | BOOLS] = "integers or bools",
                                        [FLOATS | INTEGERS | BOOLS] = "numbers or bools",
                                        [FLOATS | INTEGERS | BOOLS | STRINGS] = "anything"};
    unsigned class = dtype_is_float(value->dtype)     ? FLOATS
                     : dtype_is_integer(value->dtype) ? INTEGERS
                     : value->dtype == DTYPE_BOOL     ? BOOLS
                                                      : STRINGS;
    if (class & accepted)
        return STATUS_OK;
    return builder_fail(builder, BAD_TYPE, "needs %s as its %s but gets %s", names[accepted], role,
                        dtype_name(value->dtype));
}

static Status add_broadcast_result(Builder *builder, Node *node, DType dtype) {
    Shape shape;
    TRY(check_broadcast(builder, node, node->operands[0]->shape.rank, &shape));
    return add_result(builder, node, dtype, &shape);
}

static Status infer_operator(Builder *builder, Node *node) {
    ExprOp op = (ExprOp)node->op->detail;
    const Value *first = node->operands[0];
    TRY(check_same_dtype(builder, first, node->operands[node->operand_count - 1]));
    TRY(check_class(builder, first, classes_accepted(op), "input"));
    return add_broadcast_result(builder, node, expr_op_compares(op) ? DTYPE_BOOL : first->dtype);
}

static bool divides_integers(const Node *node) {
    return (node->op == &op_div || node->op == &op_rem || node->op == &op_mod) &&
           dtype_is_integer(node->results[0]->dtype);
}

bool node_can_fail(const Node *node) {
    return divides_integers(node) || node->op == &op_gather || node->op == &op_gather_elements;
}

Expr round_unless_half(Expr value, DType dtype) {
    return dtype_is_half(dtype) ? value : expr_cast(value, dtype);
}

/* A comparison rounds its operands to their storage type, so that a value equals its stored copy. */
static Expr operator_operand(Meaning *meaning, const Node *node, int operand, const Index *index) {
    Expr value = meaning_operand(meaning, node, operand, index);
    DType dtype = node->operands[operand]->dtype;
    return dtype_is_half(dtype) && expr_op_compares((ExprOp)node->op->detail) ? expr_cast(value, dtype) : value;
}

static Expr operator_meaning(Meaning *meaning, const Node *node, const Index *index) {
    ExprOp op = (ExprOp)node->op->detail;
    DType dtype = node->results[0]->dtype;
    Expr a = operator_operand(meaning, node, 0, index);
    if (node->operand_count == 1)
        return round_unless_half(expr_unary(op, a), dtype);
    Expr b = operator_operand(meaning, node, 1, index);
    Expr result = round_unless_half(expr_binary(op, a, b), dtype);
    if (!divides_integers(node))
        return result;
    Expr nonzero = expr_unary(EXPR_NOT, expr_binary(EXPR_EQ, b, meaning_zero(meaning, node->operands[1])));
    return meaning_check(node, nonzero, result, "division-by-zero", "divides an integer by zero");
}

#define DEFINE_OPERATOR(NAME, text, count)             \
    const OpDef op_##text = {.name = #text,            \
                             .kind = OP_ELEMENTWISE,   \
                             .operand_count = (count), \
                             .detail = EXPR_##NAME,    \
                             .infer = infer_operator,  \
                             .meaning = operator_meaning};
#define DEFINE_UNARY(NAME, text) DEFINE_OPERATOR(NAME, text, 1)
#define DEFINE_BINARY(NAME, text) DEFINE_OPERATOR(NAME, text, 2)
EXPR_UNARY_LIST(DEFINE_UNARY)
EXPR_BINARY_LIST(DEFINE_BINARY)
EXPR_COMPARE_LIST(DEFINE_BINARY)

bool is_costly(const Node *node) {
    return node->op->kind == OP_ELEMENTWISE &&
           (node->op == &op_pow || (expr_op_is_unary(node->op->detail) && node->op->detail > EXPR_EXP));
}

static Status infer_fma(Builder *builder, Node *node) {
    TRY(check_class(builder, node->operands[0], FLOATS, "input"));
    TRY(check_same_dtype(builder, node->operands[0], node->operands[1]));
    TRY(check_same_dtype(builder, node->operands[0], node->operands[2]));
    return add_broadcast_result(builder, node, node->operands[0]->dtype);
}

static Expr fma_meaning(Meaning *meaning, const Node *node, const Index *index) {
    Expr a = meaning_operand(meaning, node, 0, index), b = meaning_operand(meaning, node, 1, index);
    return round_unless_half(expr_fma(a, b, meaning_operand(meaning, node, 2, index)), node->results[0]->dtype);
}

const OpDef op_fma = {
    .name = "fma",
    .kind = OP_ELEMENTWISE,
    .operand_count = 3,
    .infer = infer_fma,
    .meaning = fma_meaning,
};

static Status infer_select(Builder *builder, Node *node) {
    TRY(check_class(builder, node->operands[0], BOOLS, "condition"));
    TRY(check_same_dtype(builder, node->operands[1], node->operands[2]));
    return add_broadcast_result(builder, node, node->operands[1]->dtype);
}

static Expr select_meaning(Meaning *meaning, const Node *node, const Index *index) {
    Expr condition = meaning_operand(meaning, node, 0, index);
    Expr then = meaning_operand(meaning, node, 1, index);
    return expr_select(condition, then, meaning_operand(meaning, node, 2, index));
}

const OpDef op_select = {
    .name = "select",
    .kind = OP_ELEMENTWISE,
    .operand_count = 3,
    .infer = infer_select,
    .meaning = select_meaning,
};

static Status infer_cast(Builder *builder, Node *node) {
    const CastAttributes *cast = node->attributes;
    TRY(check_dtype(builder, cast->dtype));
    if ((cast->dtype == DTYPE_STRING) != (node->operands[0]->dtype == DTYPE_STRING))
        return builder_fail(builder, BAD_TYPE, "cannot use a string as a number, or a number as a string");
    return add_broadcast_result(builder, node, cast->dtype);
}

/* Like a comparison, a cast to an integer or a bool first rounds to the operand's storage type. */
static Expr cast_meaning(Meaning *meaning, const Node *node, const Index *index) {
    DType from = node->operands[0]->dtype, to = node->results[0]->dtype;
    Expr value = meaning_operand(meaning, node, 0, index);
    return expr_cast(dtype_is_half(from) && !dtype_is_float(to) ? expr_cast(value, from) : value, to);
}

const OpDef op_cast = {
    .name = "cast",
    .kind = OP_ELEMENTWISE,
    .operand_count = 1,
    ATTRIBUTES(CastAttributes, ATTRIBUTE(CastAttributes, dtype, DTYPE)),
    .infer = infer_cast,
    .meaning = cast_meaning,
};

static Status infer_demote(Builder *builder, Node *node) {
    DType dtype = ((const CastAttributes *)node->attributes)->dtype;
    if (node->operands[0]->dtype != DTYPE_F32 || !dtype_is_half(dtype))
        return builder_fail(builder, BAD_TYPE, "can only turn float32 into float16 or bfloat16");
    return add_broadcast_result(builder, node, dtype);
}

static Expr demote_meaning(Meaning *meaning, const Node *node, const Index *index) {
    return meaning_operand(meaning, node, 0, index);
}

const OpDef op_demote = {
    .name = "demote",
    .kind = OP_ELEMENTWISE,
    .operand_count = 1,
    ATTRIBUTES(CastAttributes, ATTRIBUTE(CastAttributes, dtype, DTYPE)),
    .infer = infer_demote,
    .meaning = demote_meaning,
};

static Status check_quantization(Builder *builder, const Value *scale, const Value *zero) {
    TRY(check_class(builder, scale, FLOATS, "scale"));
    TRY(check_class(builder, zero, INTEGERS, "zero point"));
    if (dtype_bits(zero->dtype) > 32)
        return builder_fail(builder, BAD_TYPE, "needs a zero point of at most 32 bits but gets %s",
                            dtype_name(zero->dtype));
    return STATUS_OK;
}

/* A float type that holds every value of the quantized type, and their differences. */
static DType exact_float(DType quantized) {
    return dtype_bits(quantized) > 16 ? DTYPE_F64 : DTYPE_F32;
}

static Status infer_quantize(Builder *builder, Node *node) {
    TRY(check_class(builder, node->operands[0], FLOATS | INTEGERS, "input"));
    TRY(check_quantization(builder, node->operands[1], node->operands[2]));
    return add_broadcast_result(builder, node, node->operands[2]->dtype);
}

static Expr quantize_meaning(Meaning *meaning, const Node *node, const Index *index) {
    DType dtype = node->results[0]->dtype;
    DType exact = exact_float(dtype);
    Expr scale = meaning_operand(meaning, node, 1, index);
    Expr input = expr_cast(meaning_operand(meaning, node, 0, index), scale->dtype);
    Expr scaled = expr_cast(expr_unary(EXPR_ROUND, expr_binary(EXPR_DIV, input, scale)), exact);
    Expr zero = expr_cast(meaning_operand(meaning, node, 2, index), exact);
    Expr quantized = zero == expr_number(meaning->pool, exact, 0) ? scaled : expr_add(scaled, zero);
    quantized = expr_binary(EXPR_MAX, quantized, expr_number(meaning->pool, exact, (double)dtype_lowest(dtype).i));
    quantized = expr_binary(EXPR_MIN, quantized, expr_number(meaning->pool, exact, (double)dtype_highest(dtype).i));
    return expr_cast_whole(quantized, dtype);
}

const OpDef op_quantize = {
    .name = "quantize",
    .kind = OP_ELEMENTWISE,
    .operand_count = 3,
    .infer = infer_quantize,
    .meaning = quantize_meaning,
};

static Status infer_dequantize(Builder *builder, Node *node) {
    TRY(check_quantization(builder, node->operands[1], node->operands[2]));
    TRY(check_same_dtype(builder, node->operands[0], node->operands[2]));
    return add_broadcast_result(builder, node, node->operands[1]->dtype);
}

static Expr dequantize_meaning(Meaning *meaning, const Node *node, const Index *index) {
    DType exact = exact_float(node->operands[0]->dtype);
    Expr quantized = expr_cast(meaning_operand(meaning, node, 0, index), exact);
    Expr scale = meaning_operand(meaning, node, 1, index);
    Expr scaled = expr_sub(quantized, expr_cast(meaning_operand(meaning, node, 2, index), exact));
    return expr_cast(expr_mul(expr_cast(scaled, scale->dtype), scale), node->results[0]->dtype);
}

const OpDef op_dequantize = {
    .name = "dequantize",
    .kind = OP_ELEMENTWISE,
    .operand_count = 3,
    .infer = infer_dequantize,
    .meaning = dequantize_meaning,
};

Value *build_unary(Builder *builder, const OpDef *op, Value *a) {
    return a ? build_value(builder, op, &a, 1, NULL) : NULL;
}

Value *build_binary(Builder *builder, const OpDef *op, Value *a, Value *b) {
    return a && b ? build_value(builder, op, (Value *[]){a, b}, 2, NULL) : NULL;
}

Value *build_ternary(Builder *builder, const OpDef *op, Value *a, Value *b, Value *c) {
    return a && b && c ? build_value(builder, op, (Value *[]){a, b, c}, 3, NULL) : NULL;
}

Value *build_cast(Builder *builder, Value *a, DType dtype) {
    return a ? build_value(builder, &op_cast, &a, 1, &(CastAttributes){dtype}) : NULL;
}

Value *build_demote(Builder *builder, Value *a, DType dtype) {
    bool demotes = a && a->dtype == DTYPE_F32 && dtype_is_half(dtype);
    return demotes ? build_value(builder, &op_demote, &a, 1, &(CastAttributes){dtype}) : build_cast(builder, a, dtype);
}
