/* The type rules of the ops that call routines for strings. A routine relies on all that its rule checks. */
#include "ops/routines/strings.h"

#include "ops/routines/checks.h"

static Status check_list(Builder *builder, const Value *value, DType dtype, Sym length) {
    return check_operand(builder, value, dtype, 1, &length);
}

/* A result with an element for each of the first operand's. */
static Status add_list(Builder *builder, Node *node, DType dtype) {
    return add_result(builder, node, dtype, &node->operands[0]->shape);
}

static Status check_widest(Builder *builder, DType dtype) {
    if (dtype == DTYPE_F64 || dtype == DTYPE_I64 || dtype == DTYPE_U64)
        return STATUS_OK;
    return builder_fail(builder, BAD_TYPE, "needs float64, int64 or uint64");
}

static Status infer_strings(Builder *builder, Node *node) {
    Sym count = ((const StringsAttributes *)node->attributes)->count;
    TRY(check_list(builder, node->operands[0], DTYPE_U8, NULL));
    TRY(check_size(builder, "the number of strings", count, 0));
    return add_result(builder, node, DTYPE_STRING, &(Shape){1, {count}});
}

const OpDef op_strings = {
    ROUTINE(strings, STRINGS, 1),
    ATTRIBUTES(StringsAttributes, ATTRIBUTE(StringsAttributes, count, SYM)),
    .infer = infer_strings,
};

static Status infer_join(Builder *builder, Node *node) {
    TRY(check_list(builder, node->operands[0], DTYPE_STRING, NULL));
    TRY(check_list(builder, node->operands[1], DTYPE_STRING, node->operands[0]->shape.dims[0]));
    return add_list(builder, node, DTYPE_STRING);
}

const OpDef op_join = {ROUTINE(join, JOIN, 2), .infer = infer_join};

static Status check_splitting(Builder *builder, const Node *node) {
    TRY(check_list(builder, node->operands[0], DTYPE_STRING, NULL));
    return check_list(builder, node->operands[1], DTYPE_STRING, sym_const(builder->pool, 1));
}

static Status infer_count_parts(Builder *builder, Node *node) {
    TRY(check_splitting(builder, node));
    node_bind_symbol(builder, node, 0, SYM_MAX_SIZE);
    return add_list(builder, node, DTYPE_I64);
}

const OpDef op_count_parts = {
    ROUTINE(count_parts, COUNT_PARTS, 2),
    ATTRIBUTES(SplitAttributes, ATTRIBUTE(SplitAttributes, cuts, INT)),
    .infer = infer_count_parts,
};

static Status infer_split(Builder *builder, Node *node) {
    Sym width = ((const SplitAttributes *)node->attributes)->width;
    TRY(check_splitting(builder, node));
    TRY(check_size(builder, "the number of parts", width, 0));
    return add_result(builder, node, DTYPE_STRING, &(Shape){2, {node->operands[0]->shape.dims[0], width}});
}

const OpDef op_split = {
    ROUTINE(split, SPLIT, 2),
    ATTRIBUTES(SplitAttributes, ATTRIBUTE(SplitAttributes, cuts, INT), ATTRIBUTE(SplitAttributes, width, SYM)),
    .infer = infer_split,
};

static Status infer_change_case(Builder *builder, Node *node) {
    TRY(check_list(builder, node->operands[0], DTYPE_STRING, NULL));
    return add_list(builder, node, DTYPE_STRING);
}

const OpDef op_change_case = {
    ROUTINE(change_case, CHANGE_CASE, 1),
    ATTRIBUTES(CaseAttributes, ATTRIBUTE(CaseAttributes, upper, BOOL)),
    .bad_value = "a string is not UTF-8, or is not ASCII and this system lacks the locale C.UTF-8",
    .infer = infer_change_case,
};

static Status infer_format(Builder *builder, Node *node) {
    const Value *numbers = node->operands[0];
    TRY(check_widest(builder, numbers->dtype));
    TRY(check_list(builder, numbers, numbers->dtype, NULL));
    return add_list(builder, node, DTYPE_STRING);
}

const OpDef op_format = {ROUTINE(format, FORMAT, 1), .infer = infer_format};

static Status infer_parse(Builder *builder, Node *node) {
    DType dtype = ((const CastAttributes *)node->attributes)->dtype;
    TRY(check_widest(builder, dtype));
    TRY(check_list(builder, node->operands[0], DTYPE_STRING, NULL));
    return add_list(builder, node, dtype);
}

const OpDef op_parse = {
    ROUTINE(parse, PARSE, 1),
    ATTRIBUTES(CastAttributes, ATTRIBUTE(CastAttributes, dtype, DTYPE)),
    .bad_value = "a string is not a number, or is out of range",
    .infer = infer_parse,
};

static Status infer_match(Builder *builder, Node *node) {
    TRY(check_list(builder, node->operands[0], DTYPE_STRING, NULL));
    TRY(check_operand(builder, node->operands[1], DTYPE_I32, 2, (Sym[]){NULL, sym_const(builder->pool, 3)}));
    return add_list(builder, node, DTYPE_BOOL);
}

const OpDef op_match = {ROUTINE(match, MATCH, 2), .infer = infer_match};

static Status infer_look_up(Builder *builder, Node *node) {
    DType dtype = node->operands[1]->dtype;
    if (dtype != DTYPE_STRING)
        TRY(check_widest(builder, dtype));
    TRY(check_list(builder, node->operands[0], dtype, NULL));
    TRY(check_list(builder, node->operands[1], dtype, NULL));
    return add_list(builder, node, DTYPE_I64);
}

const OpDef op_look_up = {ROUTINE(look_up, LOOK_UP, 2), .infer = infer_look_up};
