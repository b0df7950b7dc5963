/* The ops whose elements are computed in order: scatter and scan. They have no meaning as an expression, so each has a
 * schedule of its own, and a loop here that folds it. */
#include "ops/constant.h"
#include "ops/define.h"

static const char *const scatter_kinds[] = {"replace", "sum", "product", "min", "max", NULL};
static const char *const scan_kinds[] = {"sum", "product", "log_sum_exp", NULL};

/* A static shape as [rows, length, width], where the length is that of `axis`. */
typedef struct Extents {
    int64_t rows, length, width;
} Extents;

static Extents extents_around(Pool *pool, const Shape *shape, int axis) {
    return (Extents){shape_product(pool, shape, 0, axis)->value, shape->dims[axis]->value,
                     shape_product(pool, shape, axis + 1, shape->rank)->value};
}

static size_t bytes_of(const Value *value) {
    return (size_t)dtype_bytes(value->dtype, shape_static_count(&value->shape));
}

static Status infer_scatter(Builder *builder, Node *node) {
    const ScatterAttributes *scatter = node->attributes;
    const Value *input = node->operands[0], *indices = node->operands[1], *updates = node->operands[2];
    if ((unsigned)scatter->kind > SCATTER_MAX)
        return builder_fail(builder, BAD_ATTRIBUTE, "has an unknown kind of update");
    if (input->dtype == DTYPE_STRING && scatter->kind != SCATTER_REPLACE)
        return builder_fail(builder, BAD_TYPE, "cannot take the %s of strings", scatter_kinds[scatter->kind]);
    TRY(check_same_dtype(builder, input, updates));
    if (input->dtype == DTYPE_STRING && scatter->kind != SCATTER_REPLACE)
        return builder_fail(builder, BAD_TYPE, "cannot take the %s of strings", scatter_kinds[scatter->kind]);
    Shape shape;
    TRY(check_gathered_shape(builder, input, indices, scatter->axis, &shape));
    Sym fits = sym_const(builder->pool, shape.rank == updates->shape.rank);
    for (int axis = 0; axis < shape.rank && shape.rank == updates->shape.rank; axis++)
        fits = sym_and(fits, sym_eq(shape.dims[axis], updates->shape.dims[axis]));
    REQUIRE(builder, fits, BAD_SHAPE, "needs updates of shape %s but gets %s",
            shape_text(builder->context->arena, &shape), shape_of(builder, updates));
    return add_result(builder, node, input->dtype, &input->shape);
}

ExprOp scatter_combiner(ScatterKind kind, DType dtype) {
    if (kind == SCATTER_SUM)
        return dtype == DTYPE_BOOL ? EXPR_OR : EXPR_ADD;
    if (kind == SCATTER_PRODUCT)
        return dtype == DTYPE_BOOL ? EXPR_AND : EXPR_MUL;
    return kind == SCATTER_MIN ? EXPR_MIN : EXPR_MAX;
}

static const void *evaluate_scatter(Pool *pool, const Node *node) {
    const ScatterAttributes *scatter = node->attributes;
    const Value *input = node->operands[0], *indices = node->operands[1];
    DType dtype = input->dtype;
    void *data = arena_copy(pool->arena, constant_data(pool, input), bytes_of(input));
    const void *places = constant_data(pool, indices), *updates = constant_data(pool, node->operands[2]);
    Extents whole = extents_around(pool, &input->shape, (int)scatter->axis);
    int64_t count = shape_static_count(&indices->shape);
    for (int64_t i = 0; i < whole.rows * count; i++) {
        int64_t place = scalar_load(indices->dtype, places, i % count).i;
        if (place < -whole.length || place >= whole.length)
            return NULL;
        int64_t start = (i / count * whole.length + place + (place < 0 ? whole.length : 0)) * whole.width;
        for (int64_t column = 0; column < whole.width; column++) {
            Scalar value = scalar_load(dtype, updates, i * whole.width + column);
            if (scatter->kind != SCATTER_REPLACE)
                value = scalar_apply(scatter_combiner(scatter->kind, dtype), dtype,
                                     scalar_load(dtype, data, start + column), value);
            scalar_store(dtype, data, start + column, value);
        }
    }
    return data;
}

const OpDef op_scatter = {
    .name = "scatter",
    .kind = OP_ORDERED,
    .operand_count = 3,
    ATTRIBUTES(ScatterAttributes, {"kind", ATTRIBUTE_ENUM, offsetof(ScatterAttributes, kind), scatter_kinds},
               ATTRIBUTE(ScatterAttributes, axis, INT)),
    .infer = infer_scatter,
    .evaluate = evaluate_scatter,
};

static Status infer_scan(Builder *builder, Node *node) {
    const ScanAttributes *scan = node->attributes;
    const Value *input = node->operands[0];
    if ((unsigned)scan->kind > SCAN_LOG_SUM_EXP)
        return builder_fail(builder, BAD_ATTRIBUTE, "has an unknown kind of scan");
    if (!dtype_is_float(input->dtype) && (!dtype_is_integer(input->dtype) || scan->kind == SCAN_LOG_SUM_EXP))
        return builder_fail(builder, BAD_TYPE, "cannot take the %s of %s", scan_kinds[scan->kind],
                            dtype_name(input->dtype));
    TRY(check_axis(builder, input, scan->axis));
    return add_result(builder, node, input->dtype, &input->shape);
}

Expr scan_start(Pool *pool, ScanKind kind, DType dtype) {
    static const ExprOp alike[] = {[SCAN_SUM] = EXPR_ADD, [SCAN_PRODUCT] = EXPR_MUL, [SCAN_LOG_SUM_EXP] = EXPR_MAX};
    return expr_identity(pool, alike[kind], dtype_compute(dtype));
}

Expr scan_step(ScanKind kind, Expr total, Expr term) {
    if (kind != SCAN_LOG_SUM_EXP)
        return kind == SCAN_SUM ? expr_add(total, term) : expr_mul(total, term);
    Expr zero = expr_number(term->pool, term->dtype, 0), one = expr_number(term->pool, term->dtype, 1);
    Expr high = expr_binary(EXPR_MAX, total, term), low = expr_binary(EXPR_MIN, total, term);
    /* Equal infinities have no difference. */
    Expr gap = expr_select(expr_binary(EXPR_EQ, low, high), zero, expr_sub(low, high));
    return expr_add(high, expr_unary(EXPR_LOG, expr_add(one, expr_unary(EXPR_EXP, gap))));
}

static const void *evaluate_scan(Pool *pool, const Node *node) {
    const ScanAttributes *scan = node->attributes;
    const Value *input = node->operands[0];
    if (scan->kind == SCAN_LOG_SUM_EXP)
        return NULL;
    const void *terms = constant_data(pool, input);
    void *data = arena_alloc(pool->arena, bytes_of(input));
    Extents whole = extents_around(pool, &input->shape, (int)scan->axis);
    Scalar start = scan_start(pool, scan->kind, input->dtype)->value;
    for (int64_t line = 0; line < whole.rows * whole.width; line++) {
        Scalar total = start;
        for (int64_t i = 0; i < whole.length; i++) {
            int64_t place = scan->reverse ? whole.length - 1 - i : i;
            int64_t at = (line / whole.width * whole.length + place) * whole.width + line % whole.width;
            Scalar next = scalar_apply(scan->kind == SCAN_SUM ? EXPR_ADD : EXPR_MUL, input->dtype, total,
                                       scalar_load(input->dtype, terms, at));
            scalar_store(input->dtype, data, at, scan->exclusive ? total : next);
            total = next;
        }
    }
    return data;
}

const OpDef op_scan = {
    .name = "scan",
    .kind = OP_ORDERED,
    .operand_count = 1,
    ATTRIBUTES(ScanAttributes, {"kind", ATTRIBUTE_ENUM, offsetof(ScanAttributes, kind), scan_kinds},
               ATTRIBUTE(ScanAttributes, axis, INT), ATTRIBUTE(ScanAttributes, exclusive, BOOL),
               ATTRIBUTE(ScanAttributes, reverse, BOOL)),
    .infer = infer_scan,
    .evaluate = evaluate_scan,
};

Value *build_scatter(Builder *builder, Value *a, Value *indices, Value *updates, ScatterKind kind, int axis) {
    if (!a || !indices || !updates)
        return NULL;
    return build_value(builder, &op_scatter, (Value *[]){a, indices, updates}, 3, &(ScatterAttributes){kind, axis});
}

Value *build_scan(Builder *builder, Value *a, const ScanAttributes *scan) {
    return a ? build_value(builder, &op_scan, &a, 1, scan) : NULL;
}
