/* The ops whose elements are computed in order: scatter and scan. They have no meaning as an expression, so each has a
 * schedule of its own, and a loop here that folds it. */
#include "loop/apply.h"
#include "ops/constant.h"
#include "ops/define.h"

static const char *const scatter_kinds[] = {"replace", "sum", "product", "min", "max", NULL};
static const char *const scan_kinds[] = {"sum", "product", "log_sum_exp", "min", "max", NULL};
/* How each kind combines two terms. A log_sum_exp only starts as a maximum does. */
static const ExprOp scan_combiners[] = {EXPR_ADD, EXPR_MUL, EXPR_MAX, EXPR_MIN, EXPR_MAX};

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

/* The type in which folding combines elements, so that rounding does not pile up. */
static DType total_type(DType dtype) {
    return dtype_is_float(dtype) ? DTYPE_F64 : dtype;
}

static Status infer_scatter(Builder *builder, Node *node) {
    const ScatterAttributes *scatter = node->attributes;
    const Value *input = node->operands[0], *indices = node->operands[1], *updates = node->operands[2];
    if ((unsigned)scatter->kind > SCATTER_MAX)
        return builder_fail(builder, BAD_ATTRIBUTE, "has an unknown kind of update");
    if (input->dtype == DTYPE_STRING && scatter->kind != SCATTER_REPLACE)
        return builder_fail(builder, BAD_TYPE, "cannot take the %s of strings", scatter_kinds[scatter->kind]);
    TRY(check_same_dtype(builder, input, updates));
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

/* The types are equal, or both floats. */
static void *copy_as(Arena *arena, DType to, DType from, const void *data, int64_t count) {
    size_t bytes = (size_t)dtype_bytes(to, count);
    if (to == from)
        return arena_copy(arena, data, bytes);
    void *copy = arena_alloc(arena, bytes);
    for (int64_t i = 0; i < count; i++)
        scalar_store(to, copy, i, scalar_load(from, data, i));
    return copy;
}

static const void *evaluate_scatter(Pool *pool, const Node *node) {
    const ScatterAttributes *scatter = node->attributes;
    const Value *input = node->operands[0], *indices = node->operands[1];
    DType dtype = input->dtype;
    DType wide = scatter->kind == SCATTER_SUM ? total_type(dtype) : dtype;
    int64_t elements = shape_static_count(&input->shape);
    void *data = copy_as(pool->arena, wide, dtype, constant_data(pool, input), elements);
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
                value = scalar_apply(scatter_combiner(scatter->kind, dtype), wide,
                                     scalar_load(wide, data, start + column), value);
            scalar_store(wide, data, start + column, value);
        }
    }
    return wide == dtype ? data : copy_as(pool->arena, dtype, wide, data, elements);
}

const OpDef op_scatter = {
    .name = "scatter",
    .kind = OP_ORDERED,
    .operand_count = 3,
    ATTRIBUTES(ScatterAttributes, {"kind", ATTRIBUTE_ENUM, offsetof(ScatterAttributes, kind), scatter_kinds, false},
               ATTRIBUTE(ScatterAttributes, axis, INT)),
    .infer = infer_scatter,
    .evaluate = evaluate_scatter,
};

static Status infer_scan(Builder *builder, Node *node) {
    const ScanAttributes *scan = node->attributes;
    const Value *input = node->operands[0];
    if ((unsigned)scan->kind > SCAN_MAX)
        return builder_fail(builder, BAD_ATTRIBUTE, "has an unknown kind of scan");
    if (!dtype_is_float(input->dtype) && (!dtype_is_integer(input->dtype) || scan->kind == SCAN_LOG_SUM_EXP))
        return builder_fail(builder, BAD_TYPE, "cannot take the %s of %s", scan_kinds[scan->kind],
                            dtype_name(input->dtype));
    TRY(check_axis(builder, input, scan->axis));
    return add_result(builder, node, input->dtype, &input->shape);
}

Sum scan_start(Pool *pool, const Node *node) {
    const ScanAttributes *scan = node->attributes;
    const Value *input = node->operands[0];
    DType dtype = dtype_compute(input->dtype);
    bool is_long = dtype == DTYPE_F32 && input->shape.dims[scan->axis]->high > MAX_PLAIN_TERMS;
    Expr total =
        expr_identity(pool, scan_combiners[scan->kind], is_long && scan->kind == SCAN_LOG_SUM_EXP ? DTYPE_F64 : dtype);
    return (Sum){total, is_long && scan->kind == SCAN_SUM ? total : NULL};
}

static Expr add_logarithms(Expr total, Expr term) {
    Expr zero = expr_number(term->pool, term->dtype, 0), one = expr_number(term->pool, term->dtype, 1);
    Expr high = expr_binary(EXPR_MAX, total, term), low = expr_binary(EXPR_MIN, total, term);
    /* Equal infinities have no difference. */
    Expr gap = expr_select(expr_binary(EXPR_EQ, low, high), zero, expr_sub(low, high));
    return expr_add(high, expr_unary(EXPR_LOG, expr_add(one, expr_unary(EXPR_EXP, gap))));
}

Sum scan_step(ScanKind kind, Sum sum, Expr term) {
    term = expr_cast(term, sum.total->dtype);
    if (sum.rest)
        return sum_add(sum.total, expr_add(sum.rest, term), DTYPE_F32);
    if (kind == SCAN_LOG_SUM_EXP)
        return (Sum){add_logarithms(sum.total, term), NULL};
    return (Sum){expr_binary(scan_combiners[kind], sum.total, term), NULL};
}

static const void *evaluate_scan(Pool *pool, const Node *node) {
    const ScanAttributes *scan = node->attributes;
    const Value *input = node->operands[0];
    if (scan->kind == SCAN_LOG_SUM_EXP)
        return NULL;
    const void *terms = constant_data(pool, input);
    void *data = arena_alloc(pool->arena, bytes_of(input));
    Extents whole = extents_around(pool, &input->shape, (int)scan->axis);
    Scalar start = scan_start(pool, node).total->value;
    for (int64_t line = 0; line < whole.rows * whole.width; line++) {
        Scalar total = start;
        for (int64_t i = 0; i < whole.length; i++) {
            int64_t place = scan->reverse ? whole.length - 1 - i : i;
            int64_t at = (line / whole.width * whole.length + place) * whole.width + line % whole.width;
            Scalar next = scalar_apply(scan_combiners[scan->kind], total_type(input->dtype), total,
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
    ATTRIBUTES(ScanAttributes, {"kind", ATTRIBUTE_ENUM, offsetof(ScanAttributes, kind), scan_kinds, false},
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
