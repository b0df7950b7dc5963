/* Questions that schedules ask about a meaning. */
#include "loop/analysis.h"

#include "base/integer.h"

enum { TYPICAL_SIZE = 64, POLYNOMIAL_COST = 12, CALL_COST = 40, SHORT_ROW = 7 };
#define MAX_COST (INT64_C(1) << 30)

static void collect(Expr expr, Map *seen, ExprList *nodes) {
    if (map_get_pointer(seen, expr))
        return;
    map_put_pointer(seen, expr, expr);
    for (int i = 0; i < expr->arg_count; i++)
        collect(expr->args[i], seen, nodes);
    LIST_PUSH(seen->arena, *nodes, expr);
}

ExprList expr_nodes(Expr root) {
    Map seen = {.arena = root->pool->arena};
    ExprList nodes = {0};
    collect(root, &seen, &nodes);
    return nodes;
}

bool expr_contains(Expr root, Expr part) {
    ExprList nodes = expr_nodes(root);
    for (int i = 0; i < nodes.count; i++)
        if (nodes.at[i] == part)
            return true;
    return false;
}

bool expr_is_unconditional_part(Expr root, Expr part) {
    ExprList nodes = expr_nodes(root);
    for (int i = 0; i < nodes.count; i++) {
        ExprOp op = nodes.at[i]->op;
        if ((op == EXPR_IF || op == EXPR_LET || op == EXPR_REDUCE) && expr_contains(nodes.at[i], part))
            return false;
    }
    return expr_contains(root, part);
}

static bool is_held_as_float(DType dtype) {
    return dtype == DTYPE_F32 || dtype == DTYPE_F16 || dtype == DTYPE_BF16 || dtype == DTYPE_U8 || dtype == DTYPE_I8;
}

bool dtype_has_vectors(DType dtype) {
    return is_held_as_float(dtype) || dtype == DTYPE_I32;
}

bool dtype_has_lanes(DType dtype) {
    return dtype_has_vectors(dtype) || dtype == DTYPE_BOOL || dtype == DTYPE_F64;
}

bool dtype_has_arithmetic(DType dtype) {
    return dtype == DTYPE_F32 || dtype == DTYPE_F64 || dtype == DTYPE_I32;
}

static bool cast_has_vector_form(DType from, DType to) {
    if (from == DTYPE_F64 || to == DTYPE_F64)
        return from == DTYPE_F32 || to == DTYPE_F32;
    if (from == DTYPE_I32 || to == DTYPE_I32)
        return to == DTYPE_F32 || from == DTYPE_U8 || from == DTYPE_I8;
    return (from == DTYPE_BOOL || is_held_as_float(from)) && is_held_as_float(to);
}

bool expr_has_vector_form(Expr expr) {
    DType operand = expr->arg_count ? expr->args[0]->dtype : expr->dtype;
    switch (expr->op) {
    case EXPR_LOAD:
        return dtype_has_lanes(expr->buffer->dtype);
    case EXPR_CAST:
        if (expr->args[0]->op == EXPR_INDEX && operand == DTYPE_I64)
            return (expr->format == DTYPE_I32 || expr->format == DTYPE_F32) && expr->args[0]->sym->low >= INT32_MIN &&
                   expr->args[0]->sym->high <= INT32_MAX;
        return cast_has_vector_form(operand, expr->format);
    case EXPR_ADD:
    case EXPR_SUB:
    case EXPR_MUL:
    case EXPR_NEG:
    case EXPR_ABS:
        return dtype_has_arithmetic(operand);
    case EXPR_DIV:
    case EXPR_FMA:
    case EXPR_FLOOR:
    case EXPR_CEIL:
    case EXPR_ROUND:
        return dtype_is_float(operand);
    case EXPR_SELECT:
    case EXPR_IF:
    case EXPR_LET:
    case EXPR_CHECK:
        return dtype_has_lanes(expr->dtype);
    case EXPR_MIN:
    case EXPR_MAX:
    case EXPR_EQ:
    case EXPR_LT:
    case EXPR_LE:
        return dtype_has_vectors(operand) || operand == DTYPE_F64;
    case EXPR_REDUCE:
        return (dtype_has_arithmetic(operand) && expr->combine <= EXPR_MAX) ||
               (is_held_as_float(operand) && (expr->combine == EXPR_MIN || expr->combine == EXPR_MAX));
    case EXPR_NOT:
    case EXPR_AND:
    case EXPR_OR:
    case EXPR_XOR:
        return operand == DTYPE_BOOL || operand == DTYPE_I32;
    case EXPR_INDEX:
    case EXPR_BITCAST:
    case EXPR_REM:
    case EXPR_MOD:
        return false;
    default:
        return operand == DTYPE_F32;
    }
}

Expr expr_before_widening(Expr expr) {
    bool widens = expr->op == EXPR_CAST && !dtype_has_lanes(expr->dtype) && dtype_has_vectors(expr->args[0]->dtype);
    return widens ? expr->args[0] : expr;
}

static bool applies_number(Expr expr, ExprOp op, double number) {
    return expr->op == op && expr->args[1] == expr_number(expr->pool, DTYPE_F32, number);
}

Expr expr_saturated(Expr expr, int *zero) {
    if (expr->op != EXPR_CAST || expr->format != DTYPE_U8 || !expr->value.i ||
        !applies_number(expr->args[0], EXPR_MIN, UINT8_MAX) || !applies_number(expr->args[0]->args[0], EXPR_MAX, 0))
        return NULL;
    Expr rounded = expr->args[0]->args[0]->args[0];
    bool is_shifted = rounded->op == EXPR_ADD && rounded->args[1]->op == EXPR_CONSTANT;
    *zero = is_shifted ? (int)rounded->args[1]->value.f : 0;
    rounded = is_shifted ? rounded->args[0] : rounded;
    return rounded->op == EXPR_ROUND ? rounded->args[0] : NULL;
}

const Buffer *expr_table(Expr expr) {
    if (expr->op != EXPR_LET || expr->args[0]->dtype != DTYPE_U8)
        return NULL;
    Expr element = expr->args[1];
    return element->op == EXPR_LOAD && element->sym == expr->sym && dtype_is_bytes(element->buffer->dtype)
               ? element->buffer
               : NULL;
}

static int64_t operator_cost(Expr expr) {
    if (expr->op == EXPR_CONSTANT)
        return 0;
    if (expr_op_is_transcendental(expr->op))
        return POLYNOMIAL_COST;
    return expr->op == EXPR_POW ? CALL_COST : 1;
}

/* `loop` is the innermost reduction's variable, or the caller's. What is hoisted out of it goes to `hoisted`. */
static int64_t cost_within(Expr expr, Sym loop, Map *seen, int64_t *hoisted) {
    if (map_get_pointer(seen, expr))
        return 0;
    map_put_pointer(seen, expr, expr);
    int64_t cost = 0;
    if (expr->op != EXPR_REDUCE) {
        for (int i = 0; i < expr->arg_count; i++)
            cost += cost_within(expr->args[i], loop, seen, hoisted);
        return cost + operator_cost(expr);
    }
    int64_t body = cost_within(expr->args[0], expr->sym, seen, &cost) + 1;
    cost = int_min(cost + int_min(body, MAX_COST) * int_min(sym_typical(expr->sym->extent), MAX_COST), MAX_COST);
    if (!loop || symset_has(expr->symbols, loop))
        return cost;
    *hoisted += cost;
    return 0;
}

int64_t expr_cost(Expr root, Sym variable) {
    Map seen = {.arena = root->pool->arena};
    int64_t hoisted = 0;
    return cost_within(root, variable, &seen, &hoisted);
}

/* Whether an index, or each comparison in a condition, takes constant steps with the variable. */
static bool is_ramp(Sym index, Sym variable) {
    if (index->kind >= SYM_MIN && index->kind != SYM_BROADCAST && index->low >= 0 && index->high <= 1)
        return is_ramp(index->left, variable) && (!index->right || is_ramp(index->right, variable));
    Sym stride = sym_stride(index, variable);
    return stride && sym_is_const(stride);
}

/* An index that is computed in int64 counts against vectors only through its user, which then has no vector form. */
static int64_t gain_of(Expr node, Sym variable) {
    if (node->op == EXPR_INDEX && is_ramp(node->sym, variable))
        return 0;
    Sym stride = node->op == EXPR_LOAD ? sym_stride(node->sym, variable) : NULL;
    if (!expr_has_vector_form(node) || (stride && !sym_is(stride, 1) && !sym_is(stride, 2) && !sym_is(stride, -1)))
        return -2;
    if (node->op == EXPR_IF)
        return -sym_uses(node->sym, variable);
    /* An inner reduction has an axis of its own, which may suit vectors better. */
    if (node->op == EXPR_REDUCE && !expr_is_all_vectors(node->args[0], variable) &&
        expr_is_all_vectors(node->args[0], node->sym) && sym_planned(node->sym->extent, SHORT_ROW) >= SHORT_ROW)
        return -MAX_COST;
    return node->op == EXPR_REDUCE ? 0 : operator_cost(node);
}

bool expr_gains_from_vectors(Expr root, Sym variable) {
    if (!dtype_has_lanes(root->dtype))
        return false;
    ExprList nodes = expr_nodes(root);
    int64_t gain = 0;
    for (int i = 0; i < nodes.count; i++)
        gain += symset_has(nodes.at[i]->symbols, variable) ? gain_of(nodes.at[i], variable) : 0;
    return gain >= 0;
}

bool expr_is_all_vectors(Expr root, Sym variable) {
    ExprList nodes = expr_nodes(root);
    for (int i = 0; i < nodes.count; i++) {
        Expr node = nodes.at[i];
        if (!symset_has(node->symbols, variable) || (node->op == EXPR_INDEX && is_ramp(node->sym, variable)))
            continue;
        Sym stride = node->op == EXPR_LOAD ? sym_stride(node->sym, variable) : NULL;
        bool scatters = node->sym && sym_uses(node->sym, variable) && !(stride && sym_is(stride, 1));
        if (scatters || !expr_has_vector_form(node))
            return false;
    }
    return true;
}

bool expr_merges_loops(Expr root, Sym outer, Sym inner) {
    ExprList nodes = expr_nodes(root);
    for (int i = 0; i < nodes.count; i++) {
        Sym used = nodes.at[i]->sym;
        if (!used)
            continue;
        Sym outer_stride = sym_stride(used, outer), inner_stride = sym_stride(used, inner);
        if (!outer_stride || !inner_stride || sym_uses(inner_stride, outer) ||
            outer_stride != sym_mul(inner_stride, inner->extent))
            return false;
    }
    return true;
}

static int64_t typical_value(void *user, Sym symbol) {
    (void)user;
    const int64_t *known = map_get_pointer(&symbol->pool->typical, symbol);
    return int_min(int_max(known ? *known : TYPICAL_SIZE, symbol->low), symbol->high);
}

int64_t sym_typical(Sym size) {
    return int_min(int_max(sym_evaluate(size, typical_value, NULL), 1), INT64_C(1) << 48);
}

int64_t sym_planned(Sym size, int64_t least) {
    return int_max(sym_typical(size), int_min(least, size->high));
}

void sym_set_typical(Sym symbol, int64_t value) {
    Pool *pool = symbol->pool;
    map_put_pointer(&pool->typical, symbol, arena_copy(pool->arena, &value, sizeof value));
}

bool sym_has_typical(Sym symbol) {
    return map_get_pointer(&symbol->pool->typical, symbol);
}
