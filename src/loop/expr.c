/* Builds expressions: interning, constant folding, and the step from index arithmetic to Syms. */
#include "loop/expr.h"

#include "loop/apply.h"

#include <math.h>
#include <stddef.h>

enum { MAX_INDEX_WEIGHT = 1024 };

static const char *const op_names[] = {
#define X(NAME, text) [EXPR_##NAME] = #text,
    EXPR_UNARY_LIST(X) EXPR_BINARY_LIST(X) EXPR_COMPARE_LIST(X)
#undef X
};

const char *expr_op_name(ExprOp op) {
    return op_names[op];
}

bool expr_op_is_unary(ExprOp op) {
    return op >= EXPR_NEG && op < EXPR_ADD;
}

bool expr_op_is_transcendental(ExprOp op) {
    return op >= EXPR_EXP && op <= EXPR_ATANH;
}

bool expr_op_compares(ExprOp op) {
    return op >= EXPR_EQ;
}

static Expr add_node(const ExprNode *fields) {
    Arena *arena = fields->pool->nodes;
    ExprNode *node = arena_copy(arena, fields, sizeof *fields);
    node->id = node->pool->next_id++;
    node->symbols = (SymSet){0};
    node->reduces = node->op == EXPR_REDUCE;
    for (int i = 0; i < node->arg_count; i++) {
        node->symbols = symset_union(arena, node->symbols, node->args[i]->symbols);
        node->reduces |= node->args[i]->reduces;
    }
    if (node->op == EXPR_LET || node->op == EXPR_REDUCE)
        node->symbols = symset_without(arena, node->symbols, node->sym);
    Sym used = node->op == EXPR_REDUCE ? node->sym->extent : node->op == EXPR_LET ? NULL : node->sym;
    if (used)
        node->symbols = symset_union(arena, node->symbols, used->symbols);
    return node;
}

static Expr intern(const ExprNode *e) {
    const uint64_t key[] = {
        (uint64_t)e->op | (uint64_t)e->combine << 8 | (uint64_t)e->dtype << 16 | (uint64_t)e->format << 24 |
            (uint64_t)e->lanes << 32,
        (uintptr_t)e->args[0],
        (uintptr_t)e->args[1],
        (uintptr_t)e->args[2],
        (uintptr_t)e->sym,
        (uintptr_t)e->active,
        /* No operator has two of these. */
        (uintptr_t)e->buffer | (uintptr_t)e->failure | (uintptr_t)e->name | e->value.u,
    };
    Expr known = map_get(&e->pool->exprs, key, sizeof key);
    if (!known) {
        known = add_node(e);
        map_put(&e->pool->exprs, key, sizeof key, known);
    }
    return known;
}

/* The fields of an operator with the type of `like`. Arguments that it lacks are NULL. */
static ExprNode fields_like(ExprOp op, Expr like, Expr a, Expr b, Expr c) {
    return (ExprNode){.pool = like->pool,
                      .op = op,
                      .dtype = like->dtype,
                      .lanes = like->lanes,
                      .arg_count = c   ? 3
                                   : b ? 2
                                       : 1,
                      .args = {a, b, c}};
}

static bool is_constant(Expr expr) {
    return expr->op == EXPR_CONSTANT;
}

Expr expr_const(Pool *pool, DType dtype, Scalar value) {
    if (dtype == DTYPE_F32)
        value.f = (float)value.f;
    return intern(
        &(ExprNode){.pool = pool, .op = EXPR_CONSTANT, .dtype = dtype_compute(dtype), .lanes = 1, .value = value});
}

Expr expr_number(Pool *pool, DType dtype, double value) {
    return expr_const(pool, dtype, scalar_cast((Scalar){.f = value}, DTYPE_F64, dtype));
}

static Expr from_sym(Sym sym, DType dtype) {
    if (sym_is_const(sym))
        return expr_const(sym->pool, dtype, (Scalar){.i = sym->value});
    return intern(&(ExprNode){.pool = sym->pool, .op = EXPR_INDEX, .dtype = dtype, .lanes = 1, .sym = sym});
}

Expr expr_index(Sym value) {
    return from_sym(value, DTYPE_I64);
}

Expr expr_condition(Sym condition) {
    return from_sym(condition, DTYPE_BOOL);
}

Sym expr_as_sym(Expr expr) {
    if (expr->op == EXPR_INDEX)
        return expr->sym;
    if (!is_constant(expr) || dtype_is_float(expr->dtype) || (expr->dtype == DTYPE_U64 && expr->value.i < 0))
        return NULL;
    return sym_const(expr->pool, expr->value.i);
}

Expr expr_load_vector(const Buffer *buffer, Sym offset, int lanes, Sym active) {
    active = active && !sym_is(active, lanes) ? active : NULL;
    return intern(&(ExprNode){.pool = offset->pool,
                              .op = EXPR_LOAD,
                              .dtype = dtype_compute(buffer->dtype),
                              .lanes = lanes,
                              .sym = offset,
                              .active = active,
                              .buffer = buffer});
}

Expr expr_load(const Buffer *buffer, Sym offset) {
    return expr_load_vector(buffer, offset, 1, NULL);
}

/* What `op` gives on two int64 or bool Syms, or NULL if that is no Sym. */
static Sym apply_to_syms(ExprOp op, DType dtype, Sym a, Sym b) {
    Sym zero = sym_const(a->pool, 0);
    switch (op) {
    case EXPR_ADD:
        return sym_add(a, b);
    case EXPR_SUB:
        return sym_sub(a, b);
    case EXPR_MUL:
        return sym_mul(a, b);
    case EXPR_DIV:
        if (!sym_is(sym_le(zero, b), 1))
            return NULL;
        return sym_sub(sym_div(sym_max(a, zero), b), sym_div(sym_max(sym_sub(zero, a), zero), b));
    case EXPR_REM:
        return a->low >= 0 && b->low > 0 ? sym_mod(a, b) : NULL;
    case EXPR_MOD:
        return b->low > 0 ? sym_mod(a, b) : NULL;
    case EXPR_MIN:
        return sym_min(a, b);
    case EXPR_MAX:
        return sym_max(a, b);
    case EXPR_AND:
        return dtype == DTYPE_BOOL ? sym_and(a, b) : NULL;
    case EXPR_OR:
        return dtype == DTYPE_BOOL ? sym_or(a, b) : NULL;
    case EXPR_XOR:
        return dtype == DTYPE_BOOL ? sym_not(sym_eq(a, b)) : NULL;
    case EXPR_EQ:
        return sym_eq(a, b);
    case EXPR_LT:
        return sym_lt(a, b);
    case EXPR_LE:
        return sym_le(a, b);
    default:
        return NULL;
    }
}

/* Tensor arithmetic wraps and Sym arithmetic does not, so a constant near the limits of int64 must stay an Expr. */
static bool is_moderate(Sym a) {
    const int64_t limit = INT64_C(1) << 61;
    return !sym_is_const(a) || (a->value > -limit && a->value < limit);
}

/* So must a loop index that is scaled out of range, as in a hash, and a formula that has grown too large. */
static bool suits_index(Sym a) {
    for (int i = 0; i < a->symbols.count; i++)
        if (a->symbols.at[i]->extent && (a->low == INT64_MIN || a->high == INT64_MAX))
            return false;
    return a->weight <= MAX_INDEX_WEIGHT;
}

static Sym fold_syms(ExprOp op, Expr a, Expr b) {
    Sym left = expr_as_sym(a), right = left ? expr_as_sym(b) : NULL;
    if (!right || (a->op != EXPR_INDEX && b->op != EXPR_INDEX))
        return NULL;
    if (op >= EXPR_ADD && op <= EXPR_MUL && !(is_moderate(left) && is_moderate(right)))
        return NULL;
    Pool *pool = a->pool;
    bool overflowed = pool->overflowed;
    pool->overflowed = false;
    Sym result = apply_to_syms(op, a->dtype, left, right);
    result = result && !pool->overflowed && suits_index(result) ? result : NULL;
    pool->overflowed = overflowed;
    return result;
}

Expr expr_unary(ExprOp op, Expr a) {
    if (is_constant(a))
        return expr_const(a->pool, a->dtype, scalar_apply(op, a->dtype, a->value, a->value));
    if (a->op == EXPR_INDEX && a->dtype == DTYPE_BOOL && op == EXPR_NOT)
        return expr_condition(sym_not(a->sym));
    if (a->op == EXPR_INDEX && (op == EXPR_NEG || op == EXPR_ABS) && suits_index(a->sym))
        return expr_index(op == EXPR_NEG ? sym_times(a->sym, -1) : sym_max(a->sym, sym_times(a->sym, -1)));
    ExprNode fields = fields_like(op, a, a, NULL, NULL);
    return intern(&fields);
}

Expr expr_binary(ExprOp op, Expr a, Expr b) {
    DType dtype = expr_op_compares(op) ? DTYPE_BOOL : a->dtype;
    if (is_constant(a) && is_constant(b))
        return expr_const(a->pool, dtype, scalar_apply(op, a->dtype, a->value, b->value));
    if (is_constant(b) && dtype_is_float(dtype) && b->value.f == (op == EXPR_SUB ? 0 : 1) && !signbit(b->value.f) &&
        (op == EXPR_SUB || op == EXPR_MUL || op == EXPR_DIV))
        return a;
    Sym folded = fold_syms(op, a, b);
    if (folded)
        return from_sym(folded, dtype);
    ExprNode fields = fields_like(op, a, a, b, NULL);
    fields.dtype = dtype;
    return intern(&fields);
}

Expr expr_bound(ExprOp op, Expr a, Expr bound) {
    ExprNode fields = fields_like(op, a, a, bound, NULL);
    fields.value.i = 1;
    return intern(&fields);
}

Expr expr_fma(Expr a, Expr b, Expr c) {
    ExprNode fields = fields_like(EXPR_FMA, a, a, b, c);
    return intern(&fields);
}

Expr expr_cast(Expr a, DType format) {
    if (a->dtype == format)
        return a;
    if (is_constant(a))
        return expr_const(a->pool, format, scalar_cast(a->value, a->dtype, format));
    if (a->op == EXPR_INDEX && format == DTYPE_I64)
        return expr_index(a->sym);
    if (a->op == EXPR_INDEX && format == DTYPE_BOOL)
        return expr_condition(sym_not(sym_eq(a->sym, sym_const(a->pool, 0))));
    if (format == DTYPE_BOOL)
        return expr_unary(EXPR_NOT, expr_binary(EXPR_EQ, a, expr_splat(expr_number(a->pool, a->dtype, 0), a->lanes)));
    ExprNode fields = fields_like(EXPR_CAST, a, a, NULL, NULL);
    fields.dtype = dtype_compute(format);
    fields.format = format;
    return intern(&fields);
}

Expr expr_cast_whole(Expr a, DType format) {
    Expr cast = expr_cast(a, format);
    if (cast->op != EXPR_CAST || a->dtype != DTYPE_F32 || (format != DTYPE_U8 && format != DTYPE_I8))
        return cast;
    ExprNode fields = *cast;
    fields.value.i = 1;
    return intern(&fields);
}

Expr expr_bitcast(Expr a, DType dtype) {
    ExprNode fields = fields_like(EXPR_BITCAST, a, a, NULL, NULL);
    fields.dtype = dtype;
    return a->dtype == dtype ? a : intern(&fields);
}

/* The choice between two indices as an index, or NULL. */
static Expr choose_index(Sym condition, Expr then, Expr otherwise) {
    if (!condition || (then->dtype != DTYPE_I64 && then->dtype != DTYPE_BOOL))
        return NULL;
    Sym a = expr_as_sym(then), b = expr_as_sym(otherwise);
    if (!a || !b || !is_moderate(a) || !is_moderate(b) || !suits_index(a) || !suits_index(b))
        return NULL;
    if (then->dtype == DTYPE_BOOL)
        return expr_condition(sym_or(sym_and(condition, a), sym_and(sym_not(condition), b)));
    return expr_index(sym_select(condition, a, b));
}

Expr expr_select(Expr condition, Expr then, Expr otherwise) {
    if (then == otherwise || is_constant(condition))
        return condition->value.i ? then : otherwise;
    Expr index = choose_index(expr_as_sym(condition), then, otherwise);
    ExprNode fields = fields_like(EXPR_SELECT, then, condition, then, otherwise);
    return index ? index : intern(&fields);
}

Expr expr_if(Sym condition, Expr then, Expr otherwise) {
    if (then == otherwise || sym_is_const(condition))
        return condition->value ? then : otherwise;
    Expr index = choose_index(condition, then, otherwise);
    ExprNode fields = fields_like(EXPR_IF, then, then, otherwise, NULL);
    fields.sym = condition;
    return index ? index : intern(&fields);
}

Expr expr_let(Sym symbol, Expr value, Expr body) {
    ExprNode fields = fields_like(EXPR_LET, body, value, body, NULL);
    fields.sym = symbol;
    return intern(&fields);
}

Expr expr_identity(Pool *pool, ExprOp combine, DType dtype) {
    dtype = dtype_compute(dtype);
    if (combine == EXPR_MIN || combine == EXPR_MAX)
        return expr_const(pool, dtype, combine == EXPR_MIN ? dtype_highest(dtype) : dtype_lowest(dtype));
    if (combine == EXPR_AND)
        return expr_unary(EXPR_NOT, expr_number(pool, dtype, 0));
    return expr_number(pool, dtype, combine == EXPR_MUL);
}

Expr expr_reduce(ExprOp combine, Sym variable, Expr body) {
    if (variable->extent->high <= 0)
        return expr_identity(body->pool, combine, body->dtype);
    ExprNode fields = fields_like(EXPR_REDUCE, body, body, NULL, NULL);
    fields.combine = combine;
    fields.sym = variable;
    return intern(&fields);
}

Expr expr_check(Expr condition, Expr value, const Failure *failure) {
    if (is_constant(condition) && condition->value.i)
        return value;
    ExprNode fields = fields_like(EXPR_CHECK, value, condition, value, NULL);
    fields.failure = failure;
    return intern(&fields);
}

Expr expr_variable(Pool *pool, DType dtype, int lanes) {
    return add_node(&(ExprNode){.pool = pool, .op = EXPR_VARIABLE, .dtype = dtype_compute(dtype), .lanes = lanes});
}

Expr expr_splat(Expr a, int lanes) {
    ExprNode fields = fields_like(EXPR_SPLAT, a, a, NULL, NULL);
    fields.lanes = lanes;
    return a->lanes == lanes ? a : intern(&fields);
}

Expr expr_lane(Expr vector, Sym lane) {
    ExprNode fields = fields_like(EXPR_LANE, vector, vector, NULL, NULL);
    fields.lanes = 1;
    fields.sym = lane;
    return vector->lanes == 1 ? vector : intern(&fields);
}

Expr expr_fold(ExprOp combine, Expr vector) {
    ExprNode fields = fields_like(EXPR_FOLD, vector, vector, NULL, NULL);
    fields.lanes = 1;
    fields.combine = combine;
    return vector->lanes == 1 ? vector : intern(&fields);
}

Expr expr_prefix(Sym count, int lanes) {
    return intern(
        &(ExprNode){.pool = count->pool, .op = EXPR_PREFIX, .dtype = DTYPE_BOOL, .lanes = lanes, .sym = count});
}

Expr expr_swap(Expr vector, int distance) {
    ExprNode fields = fields_like(EXPR_SWAP, vector, vector, NULL, NULL);
    fields.value.i = distance;
    return distance ? intern(&fields) : vector;
}

Expr expr_saturate(Expr scaled, int zero, DType dtype) {
    ExprNode fields = fields_like(EXPR_SATURATE, scaled, scaled, NULL, NULL);
    fields.dtype = dtype;
    fields.value.i = zero;
    return intern(&fields);
}

Expr expr_look_up(const Buffer *table, Expr indices, DType dtype) {
    ExprNode fields = fields_like(EXPR_LOOK_UP, indices, indices, NULL, NULL);
    fields.dtype = dtype;
    fields.buffer = table;
    return intern(&fields);
}

Expr expr_insert(Expr words, Expr pixel, Expr present, int group, int term) {
    ExprNode fields = fields_like(EXPR_INSERT, words, words, pixel, present);
    fields.value.i = (int64_t)term << 8 | group;
    return intern(&fields);
}

Expr expr_pair(Expr low, Expr high) {
    ExprNode fields = fields_like(EXPR_PAIR, low, low, high, NULL);
    return intern(&fields);
}

Expr expr_primitive(const char *name, DType dtype, int lanes, Expr a, Expr b, Expr c) {
    ExprNode fields = fields_like(EXPR_PRIMITIVE, a, a, b, c);
    fields.name = name;
    fields.dtype = dtype;
    fields.lanes = lanes;
    return intern(&fields);
}

Expr expr_address(const Buffer *buffer, Sym offset) {
    return intern(&(ExprNode){
        .pool = offset->pool, .op = EXPR_ADDRESS, .dtype = DTYPE_I64, .lanes = 1, .sym = offset, .buffer = buffer});
}

Expr expr_with_args(Expr expr, const Expr *args) {
    if (expr_op_is_unary(expr->op))
        return expr_unary(expr->op, args[0]);
    switch (expr->op) {
    case EXPR_CAST:
        return (expr->value.i ? expr_cast_whole : expr_cast)(args[0], expr->format);
    case EXPR_BITCAST:
        return expr_bitcast(args[0], expr->dtype);
    case EXPR_FMA:
        return expr_fma(args[0], args[1], args[2]);
    case EXPR_SELECT:
        return expr_select(args[0], args[1], args[2]);
    case EXPR_IF:
        return expr_if(expr->sym, args[0], args[1]);
    case EXPR_LET:
        return expr_let(expr->sym, args[0], args[1]);
    case EXPR_REDUCE:
        return expr_reduce(expr->combine, expr->sym, args[0]);
    case EXPR_CHECK:
        return expr_check(args[0], args[1], expr->failure);
    case EXPR_SPLAT:
        return expr_splat(args[0], expr->lanes);
    case EXPR_LANE:
        return expr_lane(args[0], expr->sym);
    case EXPR_FOLD:
        return expr_fold(expr->combine, args[0]);
    case EXPR_SWAP:
        return expr_swap(args[0], (int)expr->value.i);
    case EXPR_PAIR:
        return expr_pair(args[0], args[1]);
    default:
        return expr->arg_count ? expr_binary(expr->op, args[0], args[1]) : expr;
    }
}

static Expr replace_known(Expr expr, Map *replacements) {
    Expr result = map_get_pointer(replacements, expr);
    if (result)
        return result;
    Expr args[] = {expr->args[0], expr->args[1], expr->args[2]};
    bool has_changed = false;
    for (int i = 0; i < expr->arg_count; i++) {
        args[i] = replace_known(expr->args[i], replacements);
        has_changed |= args[i] != expr->args[i];
    }
    result = has_changed ? expr_with_args(expr, args) : expr;
    map_put_pointer(replacements, expr, result);
    return result;
}

Expr expr_replace(Expr root, Expr part, Expr replacement) {
    Map replacements = {.arena = root->pool->nodes};
    map_put_pointer(&replacements, part, replacement);
    return replace_known(root, &replacements);
}

static Expr rename_known(Expr expr, Sym from, Sym to, Map *renamed) {
    if (!symset_has(expr->symbols, from))
        return expr;
    Expr result = map_get_pointer(renamed, expr);
    if (result || expr->op == EXPR_LET || expr->op == EXPR_CHECK || expr->op == EXPR_REDUCE)
        return result;
    ExprNode fields = *expr;
    fields.sym = expr->sym ? sym_substitute(expr->sym, &from, &to, 1) : NULL;
    for (int i = 0; i < expr->arg_count; i++) {
        fields.args[i] = rename_known(expr->args[i], from, to, renamed);
        if (!fields.args[i])
            return NULL;
    }
    result = intern(&fields);
    map_put_pointer(renamed, expr, result);
    return result;
}

Expr expr_with_variable(Expr root, Sym from, Sym to) {
    return rename_known(root, from, to, &(Map){.arena = root->pool->nodes});
}
