/* The operations on Syms that make atoms, and the rules that simplify them. */
#include "ir/sym/polynomial.h"

#include "base/integer.h"

enum { PROOF_DEPTH = 3 };

static int64_t gcd(int64_t a, int64_t b) {
    if (a == INT64_MIN || b == INT64_MIN)
        return 1;
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a < 0 ? -a : a;
}

/* Proofs. */

/* A bound on `factor` that is simpler than it, or NULL. `choice` (0 or 1) picks among two. */
static Sym upper_bound(Sym factor, int choice) {
    switch (factor->kind) {
    case SYM_SYMBOL:
        return factor->extent ? sym_plus(factor->extent, -1) : NULL;
    case SYM_MOD:
        return factor->right->low > 0 ? sym_plus(factor->right, -1) : NULL;
    case SYM_MIN:
        return choice ? factor->right : factor->left;
    case SYM_PRODUCT: {
        if (factor->left->low < 0 || factor->right->low < 0)
            return NULL;
        Sym left = upper_bound(factor->left, choice), right = upper_bound(factor->right, choice);
        return left || right ? sym_mul(left ? left : factor->left, right ? right : factor->right) : NULL;
    }
    default:
        return NULL;
    }
}

static Sym term_lower_bound(SymTerm term, int choice) {
    Sym factor = term.factor;
    if (factor->kind == SYM_DIV && sym_is_const(factor->right) && factor->right->value > 0 &&
        term.coefficient % factor->right->value == 0) {
        int64_t divisor = factor->right->value; /* x - divisor < divisor * div(x, divisor) <= x */
        return sym_times(sym_plus(factor->left, term.coefficient > 0 ? 1 - divisor : 0), term.coefficient / divisor);
    }
    Sym bound = NULL;
    if (term.coefficient < 0)
        bound = upper_bound(factor, choice);
    else if (factor->kind == SYM_MAX)
        bound = choice ? factor->right : factor->left;
    return bound ? sym_times(bound, term.coefficient) : NULL;
}

/* Replaces terms by lower bounds, in the hope that the rest cancels. Returns true if that proves a >= 0. */
static bool prove(Sym a, int depth) {
    if (a->low >= 0 || a->high < 0 || !depth)
        return a->low >= 0;
    Polynomial p;
    polynomial_view(a, &p);
    Sym tried = a;
    for (int choice = 0; choice < 2; choice++) {
        Sym bound = sym_const(a->pool, p.constant);
        for (int i = 0; i < p.count; i++) {
            Sym term = term_lower_bound(p.terms[i], choice);
            bound = sym_add(bound, term ? term : polynomial_term(p.terms[i]));
        }
        if (bound != tried && bound != a && prove(bound, depth - 1))
            return true;
        tried = bound;
    }
    return false;
}

static bool proves_le(Sym a, Sym b) {
    if (a == b || a->high <= b->low || a->low > b->high)
        return a->low <= b->high;
    Pool *pool = a->pool;
    bool overflowed = pool->overflowed;
    pool->overflowed = false;
    bool proved = prove(sym_sub(b, a), PROOF_DEPTH) && !pool->overflowed;
    pool->overflowed = overflowed;
    return proved;
}

static bool proves_within(Sym index, Sym extent) {
    return proves_le(sym_const(index->pool, 0), index) && proves_le(sym_plus(index, 1), extent);
}

/* Division. */

/* a = quotient * divisor + rest */
typedef struct Split {
    Sym quotient, rest;
} Split;

static Split split_by_constant(Sym a, int64_t divisor) {
    Polynomial p;
    polynomial_view(a, &p);
    int64_t remainder = p.constant % divisor;
    Split split = {sym_const(a->pool, int_floor_div(p.constant, divisor)),
                   sym_const(a->pool, remainder < 0 ? remainder + divisor : remainder)};
    for (int i = 0; i < p.count; i++) {
        SymTerm term = p.terms[i];
        if (term.coefficient % divisor)
            split.rest = sym_add(split.rest, polynomial_term(term));
        else
            split.quotient = sym_add(split.quotient, sym_times(term.factor, term.coefficient / divisor));
    }
    if (split.rest->low == INT64_MIN || split.rest->high == INT64_MAX)
        return split;
    int64_t whole = int_floor_div(split.rest->low, divisor);
    if (whole == int_floor_div(split.rest->high, divisor))
        return (Split){sym_plus(split.quotient, whole), sym_plus(split.rest, -whole * divisor)};
    return split;
}

static int size_of(Sym a) {
    return a->kind == SYM_SUM ? a->term_count + (a->value != 0) : !sym_is(a, 0);
}

/* Polynomial long division, for as long as it shortens the rest. */
static Split split_by_polynomial(Sym a, Sym divisor) {
    SymTerm leading = polynomial_leading_term(divisor);
    Split split = {sym_const(a->pool, 0), a};
    for (bool shortened = true; shortened;) {
        Polynomial p;
        polynomial_view(split.rest, &p);
        shortened = false;
        for (int i = 0; i < p.count && !shortened; i++) {
            Sym part = polynomial_divide_term(p.terms[i], leading);
            Sym rest = part ? sym_sub(split.rest, sym_mul(part, divisor)) : split.rest;
            shortened = size_of(rest) < size_of(split.rest);
            if (shortened)
                split = (Split){sym_add(split.quotient, part), rest};
        }
    }
    return split;
}

/* Finds the largest unit above 1 that divides `multiple` (any does, if that is 0) for which
 * a = split->quotient * unit + split->rest with 0 <= rest < unit. Returns 1 if there is none. This is what removes
 * the lane from (16 * i + lane) / 64. */
static int64_t split_by_unit(Sym a, int64_t multiple, Split *split) {
    Polynomial p;
    polynomial_view(a, &p);
    int64_t best = 1;
    for (int i = 0; i < p.count; i++) {
        int64_t unit = gcd(multiple, p.terms[i].coefficient);
        if (unit <= best)
            continue;
        Split candidate = split_by_constant(a, unit);
        if (candidate.rest->low >= 0 && candidate.rest->high < unit) {
            best = unit;
            *split = candidate;
        }
    }
    return best;
}

static Range quotient_range(Sym a, Sym b) {
    if (b->low < 0)
        return (Range){INT64_MIN, INT64_MAX};
    int64_t least = int_max(b->low, 1), most = int_max(b->high, 1);
    Range range = {a->low == INT64_MIN ? INT64_MIN : int_floor_div(a->low, a->low < 0 ? least : most),
                   a->high == INT64_MAX ? INT64_MAX : int_floor_div(a->high, a->high < 0 ? most : least)};
    return b->low ? range : (Range){int_min(range.low, 0), int_max(range.high, 0)};
}

/* The rules below are applied to the `rest` of a Split. */
static Sym divide_rest(Sym a, Sym b) {
    if (sym_is(a, 0) || proves_within(a, b))
        return sym_const(a->pool, 0);
    if (!sym_is_const(b))
        return sym_atom(SYM_DIV, a, b, quotient_range(a, b));
    Split split;
    int64_t unit = split_by_unit(a, b->value, &split);
    if (unit > 1)
        return sym_over(split.quotient, b->value / unit);
    Polynomial p;
    polynomial_view(a, &p);
    if (p.count == 1 && p.terms[0].coefficient == 1 && p.terms[0].factor->kind == SYM_DIV) {
        Sym inner = p.terms[0].factor;
        if (sym_is_const(inner->right) && inner->right->value < INT64_MAX / b->value)
            return sym_div(sym_add(inner->left, sym_times(inner->right, p.constant)), sym_mul(inner->right, b));
    }
    return sym_atom(SYM_DIV, a, b, quotient_range(a, b));
}

static Sym modulo_rest(Sym a, Sym b) {
    if (sym_is(a, 0) || proves_within(a, b))
        return a;
    if (sym_is_const(b)) {
        Split split;
        int64_t unit = split_by_unit(a, b->value, &split);
        if (unit > 1)
            return sym_add(sym_times(sym_mod(split.quotient, sym_const(a->pool, b->value / unit)), unit), split.rest);
        if (a->kind == SYM_MOD && sym_is_const(a->right) && a->right->value % b->value == 0)
            return sym_mod(a->left, b);
    }
    return sym_atom(SYM_MOD, a, b, (Range){int_min(b->low, 0), int_max(b->high, 1) - 1});
}

static Split split_by(Sym a, Sym b) {
    return sym_is_const(b) ? split_by_constant(a, b->value) : split_by_polynomial(a, b);
}

Sym sym_div(Sym a, Sym b) {
    if (sym_is_const(b) && b->value <= 0)
        return b->value ? sym_div(sym_times(a, -1), sym_times(b, -1)) : b;
    Split split = split_by(a, b);
    return sym_add(split.quotient, divide_rest(split.rest, b));
}

Sym sym_mod(Sym a, Sym b) {
    if (sym_is_const(b) && b->value <= 0)
        return b->value ? sym_times(sym_mod(sym_times(a, -1), sym_times(b, -1)), -1) : b;
    return modulo_rest(split_by(a, b).rest, b);
}

Sym sym_over(Sym a, int64_t b) {
    return sym_div(a, sym_const(a->pool, b));
}

Sym sym_ceil_div(Sym a, Sym b) {
    return sym_div(sym_plus(sym_add(a, b), -1), b);
}

/* Minimum and maximum. */

static Sym commutative_atom(SymKind kind, Sym a, Sym b, Range range) {
    return a->id < b->id ? sym_atom(kind, a, b, range) : sym_atom(kind, b, a, range);
}

static bool absorbs(SymKind kind, Sym a, Sym b) {
    return a->kind == kind && (a->left == b || a->right == b);
}

Sym sym_min(Sym a, Sym b) {
    if (absorbs(SYM_MIN, a, b) || proves_le(a, b))
        return a;
    if (absorbs(SYM_MIN, b, a) || proves_le(b, a))
        return b;
    return commutative_atom(SYM_MIN, a, b, (Range){int_min(a->low, b->low), int_min(a->high, b->high)});
}

Sym sym_max(Sym a, Sym b) {
    if (absorbs(SYM_MAX, a, b) || proves_le(b, a))
        return a;
    if (absorbs(SYM_MAX, b, a) || proves_le(a, b))
        return b;
    return commutative_atom(SYM_MAX, a, b, (Range){int_max(a->low, b->low), int_max(a->high, b->high)});
}

/* Whether `a` is 1 only when `b` is, so that `a` is the size they broadcast to. */
static bool decides_broadcast(Sym a, Sym b) {
    Sym one = sym_const(a->pool, 1);
    return a == b || b == one || a->low > 1 || a->high < 1 || absorbs(SYM_BROADCAST, a, b) ||
           (a->kind == SYM_SYMBOL && sym_substitute(b, &a, &one, 1) == one);
}

Sym sym_broadcast(Sym a, Sym b) {
    if (sym_is_const(b) && b->value != 1)
        return sym_is_const(a) && a->value != 1 ? a : b;
    if (decides_broadcast(a, b))
        return a;
    if (decides_broadcast(b, a))
        return b;
    return commutative_atom(SYM_BROADCAST, a, b, (Range){int_min(a->low, b->low), int_max(a->high, b->high)});
}

/* Conditions. */

static const Range either = {0, 1};

Sym sym_le(Sym a, Sym b) {
    Pool *pool = a->pool;
    if (proves_le(a, b))
        return sym_const(pool, 1);
    if (a->low > b->high || (b->high < INT64_MAX && proves_le(sym_plus(b, 1), a)))
        return sym_const(pool, 0);
    Sym difference = sym_sub(b, a);
    Split split;
    if (split_by_unit(difference, 0, &split) > 1)
        return sym_le(sym_const(pool, 0), split.quotient);
    return sym_atom(SYM_NONNEGATIVE, difference, NULL, either);
}

Sym sym_lt(Sym a, Sym b) {
    return sym_not(sym_le(b, a));
}

Sym sym_eq(Sym a, Sym b) {
    Pool *pool = a->pool;
    if (a == b || a->high < b->low || b->high < a->low)
        return sym_const(pool, a == b);
    Sym difference = sym_sub(a, b);
    if (difference->low > 0 || difference->high < 0 || sym_is_const(difference))
        return sym_const(pool, sym_is(difference, 0));
    Polynomial p;
    polynomial_view(difference, &p);
    int64_t unit = 0;
    for (int i = 0; i < p.count; i++)
        unit = gcd(unit, p.terms[i].coefficient);
    if (unit > 1 && p.constant % unit)
        return sym_const(pool, 0);
    difference = sym_over(difference, p.terms[0].coefficient < 0 ? -unit : unit);
    if (difference->low == -1 && difference->high == 0)
        return sym_plus(difference, 1);
    if (difference->kind == SYM_NONNEGATIVE)
        return sym_le(difference->left, sym_const(pool, -1));
    if (difference->kind == SYM_IS_ZERO && difference->left->low == 0 && difference->left->high == 1)
        return difference->left;
    return sym_atom(SYM_IS_ZERO, difference, NULL, either);
}

Sym sym_not(Sym condition) {
    return sym_eq(condition, sym_const(condition->pool, 0));
}

Sym sym_and(Sym a, Sym b) {
    return sym_min(a, b);
}

Sym sym_or(Sym a, Sym b) {
    return sym_max(a, b);
}

Sym sym_select(Sym condition, Sym then, Sym otherwise) {
    if (sym_is_const(condition))
        return condition->value ? then : otherwise;
    return sym_add(otherwise, sym_mul(condition, sym_sub(then, otherwise)));
}

Sym sym_within(Sym index, Sym extent) {
    return sym_and(sym_le(sym_const(index->pool, 0), index), sym_lt(index, extent));
}
