/* The type rules of the factorisations. A routine relies on all that its rule checks. */
#include "ops/routines/matrices.h"

#include "ops/routines/checks.h"

static Status check_matrices(Builder *builder, const Value *value, Sym count, Sym rows) {
    return check_operand(builder, value, DTYPE_F64, 3, (Sym[]){count, rows, NULL});
}

static Status check_square(Builder *builder, const Value *value) {
    TRY(check_matrices(builder, value, NULL, NULL));
    return check_matrices(builder, value, NULL, value->shape.dims[2]);
}

/* Adds the factors, and a list with an entry for each step of the factorisation. */
static Status infer_factors(Builder *builder, Node *node, DType of_steps) {
    const Shape *shape = &node->operands[0]->shape;
    TRY(check_matrices(builder, node->operands[0], NULL, NULL));
    TRY(add_result(builder, node, DTYPE_F64, shape));
    return add_result(builder, node, of_steps, &(Shape){2, {shape->dims[0], sym_min(shape->dims[1], shape->dims[2])}});
}

static Status infer_lu(Builder *builder, Node *node) {
    return infer_factors(builder, node, DTYPE_I64);
}

static Status infer_qr(Builder *builder, Node *node) {
    return infer_factors(builder, node, DTYPE_F64);
}

static Status infer_row_order(Builder *builder, Node *node) {
    const Value *pivots = node->operands[0];
    Sym rows = ((const RowOrderAttributes *)node->attributes)->rows;
    TRY(check_operand(builder, pivots, DTYPE_I64, 2, (Sym[]){NULL, NULL}));
    TRY(check_size(builder, "the number of rows", rows, 0));
    TRY(check_range(builder, "the number of pivots", pivots->shape.dims[1], 0, rows));
    return add_result(builder, node, DTYPE_I64, &(Shape){2, {pivots->shape.dims[0], rows}});
}

static Status infer_substitute(Builder *builder, Node *node) {
    const Sym *sizes = node->operands[0]->shape.dims;
    TRY(check_square(builder, node->operands[0]));
    TRY(check_matrices(builder, node->operands[1], sizes[0], sizes[1]));
    return add_result(builder, node, DTYPE_F64, &node->operands[1]->shape);
}

static Status infer_cholesky(Builder *builder, Node *node) {
    TRY(check_square(builder, node->operands[0]));
    return add_result(builder, node, DTYPE_F64, &node->operands[0]->shape);
}

static Status infer_reflect(Builder *builder, Node *node) {
    const Sym *sizes = node->operands[0]->shape.dims;
    const Value *taus = node->operands[1];
    TRY(check_matrices(builder, node->operands[0], NULL, NULL));
    TRY(check_operand(builder, taus, DTYPE_F64, 2, (Sym[]){sizes[0], NULL}));
    TRY(check_range(builder, "the number of reflectors", taus->shape.dims[1], 0, sym_min(sizes[1], sizes[2])));
    TRY(check_matrices(builder, node->operands[2], sizes[0], sizes[1]));
    return add_result(builder, node, DTYPE_F64, &node->operands[2]->shape);
}

static Status infer_jacobi(Builder *builder, Node *node) {
    const Shape *shape = &node->operands[0]->shape;
    TRY(check_matrices(builder, node->operands[0], NULL, NULL));
    TRY(add_result(builder, node, DTYPE_F64, shape));
    return add_result(builder, node, DTYPE_F64, &(Shape){3, {shape->dims[0], shape->dims[1], shape->dims[1]}});
}

const OpDef op_lu = {ROUTINE(lu, LU, 1), .infer = infer_lu};
const OpDef op_qr = {ROUTINE(qr, QR, 1), .infer = infer_qr};
const OpDef op_cholesky = {ROUTINE(cholesky, CHOLESKY, 1), .infer = infer_cholesky};
const OpDef op_jacobi = {ROUTINE(jacobi, JACOBI, 1), .infer = infer_jacobi};

const OpDef op_row_order = {
    ROUTINE(row_order, ROW_ORDER, 1),
    ATTRIBUTES(RowOrderAttributes, ATTRIBUTE(RowOrderAttributes, rows, SYM)),
    .infer = infer_row_order,
};

const OpDef op_substitute = {
    ROUTINE(substitute, SUBSTITUTE, 2),
    ATTRIBUTES(SubstituteAttributes, ATTRIBUTE(SubstituteAttributes, upper, BOOL),
               ATTRIBUTE(SubstituteAttributes, unit_diagonal, BOOL)),
    .infer = infer_substitute,
};

const OpDef op_reflect = {
    ROUTINE(reflect, REFLECT, 3),
    ATTRIBUTES(ReflectAttributes, ATTRIBUTE(ReflectAttributes, transposed, BOOL)),
    .infer = infer_reflect,
};
