/* The vector forms of a meaning's leaves. */
#include "loop/vector_forms.h"

#include "loop/analysis.h"

/* A condition's first value is clamped to FAR, which no lane's steps can bring back to 0. */
enum { MAX_STEP = 1 << 20, FAR = 1 << 30 };

/* A value that is `first` in lane 0, and grows by `step` with each lane. */
typedef struct Ramp {
    Sym first; /* NULL if it is not one */
    int64_t step;
} Ramp;

static Ramp find_ramp(const Scope *scope, Sym resolved) {
    Sym step = sym_stride(resolved, scope->lane);
    if (!step || !sym_is_const(step) || step->value > MAX_STEP || step->value < -MAX_STEP)
        return (Ramp){0};
    return (Ramp){sym_sub(resolved, sym_mul(step, scope->lane)), step->value};
}

Sym consecutive_from(const Scope *scope, Sym offset) {
    Ramp ramp = find_ramp(scope, scope_resolve(scope, offset));
    return ramp.step == 1 ? ramp.first : NULL;
}

static Expr vector_of(const Scope *scope, Ramp ramp) {
    return expr_primitive("tn_ramp_vi32", DTYPE_I32, scope->width, expr_index(ramp.first),
                          expr_index(sym_const(ramp.first->pool, ramp.step)), NULL);
}

/* None of these reads beyond the elements that it needs. */
static Expr load_vector(const Scope *scope, Expr load) {
    Ramp ramp = find_ramp(scope, scope_resolve(scope, load->sym));
    int lanes = scope->width;
    if (!ramp.first || !dtype_has_lanes(load->buffer->dtype))
        return NULL;
    if (ramp.step == 1)
        return expr_load_vector(load->buffer, ramp.first, lanes, scope->active);
    if (scope->active || load->dtype == DTYPE_F64 || (ramp.step != 2 && ramp.step != -1))
        return NULL;
    Sym last = sym_plus(ramp.first, ramp.step > 0 ? lanes - 1 : 1 - lanes);
    Expr other = loop_define(scope->function, expr_load_vector(load->buffer, last, lanes, NULL));
    if (ramp.step < 0)
        return expr_primitive("tn_reverse", load->dtype, lanes, other, NULL, NULL);
    return expr_primitive("tn_evens", load->dtype, lanes, expr_load_vector(load->buffer, ramp.first, lanes, NULL),
                          other, NULL);
}

static Expr condition_vector(const Scope *scope, Sym condition) {
    Pool *pool = condition->pool;
    if (condition->low < 0 || condition->high > 1)
        return NULL;
    if (!sym_uses(condition, scope->lane))
        return expr_splat(expr_condition(condition), scope->width);
    if (condition->kind == SYM_MIN || condition->kind == SYM_MAX) {
        Expr left = condition_vector(scope, condition->left), right = condition_vector(scope, condition->right);
        return left && right ? expr_binary(condition->kind == SYM_MIN ? EXPR_AND : EXPR_OR, left, right) : NULL;
    }
    bool compares = condition->kind == SYM_NONNEGATIVE || condition->kind == SYM_IS_ZERO;
    Ramp ramp = compares ? find_ramp(scope, condition->left) : (Ramp){0};
    if (!ramp.first)
        return NULL;
    ramp.first = sym_max(sym_min(ramp.first, sym_const(pool, FAR)), sym_const(pool, -FAR));
    return expr_binary(condition->kind == SYM_IS_ZERO ? EXPR_EQ : EXPR_LE,
                       expr_splat(expr_number(pool, DTYPE_I32, 0), scope->width), vector_of(scope, ramp));
}

bool is_converted_leaf(Expr meaning) {
    Expr source = meaning->op == EXPR_CAST ? meaning->args[0] : NULL;
    return source && (source->dtype == DTYPE_I64 || (meaning->format == DTYPE_I32 && source->op == EXPR_LOAD &&
                                                     dtype_is_bytes(source->buffer->dtype)));
}

/* Bytes that become int32s do not pass through floats. */
static Expr convert_leaf(const Scope *scope, Expr cast) {
    Expr leaf = cast->args[0];
    Ramp ramp = find_ramp(scope, scope_resolve(scope, leaf->sym));
    if (leaf->op == EXPR_INDEX)
        return ramp.first ? expr_cast(vector_of(scope, ramp), cast->format) : NULL;
    if (ramp.step != 1)
        return NULL;
    return expr_primitive(leaf->buffer->dtype == DTYPE_U8 ? "tn_load_extended_u8" : "tn_load_extended_i8", DTYPE_I32,
                          scope->width, expr_address(leaf->buffer, ramp.first),
                          expr_index(scope->active ? scope->active : scope->lane->extent), NULL);
}

Expr lower_leaf_as_vector(const Scope *scope, Expr meaning) {
    if (meaning->op == EXPR_LOAD)
        return load_vector(scope, meaning);
    if (meaning->op == EXPR_INDEX && meaning->dtype == DTYPE_BOOL)
        return condition_vector(scope, scope_resolve(scope, meaning->sym));
    return is_converted_leaf(meaning) && expr_has_vector_form(meaning) ? convert_leaf(scope, meaning) : NULL;
}
