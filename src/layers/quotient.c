/* Exact division of sizes, by long division of polynomials over atoms. */
#include "layers/quotient.h"

#include <stdlib.h>

enum { MAX_DEGREE = 16, MAX_STEPS = 256 };

typedef struct Monomial {
    int64_t coefficient;
    int degree;
    Sym atoms[MAX_DEGREE]; /* ordered by id */
} Monomial;

static void insert_atom(Monomial *monomial, Sym atom) {
    int at = monomial->degree++;
    for (; at > 0 && monomial->atoms[at - 1]->id > atom->id; at--)
        monomial->atoms[at] = monomial->atoms[at - 1];
    monomial->atoms[at] = atom;
}

static Monomial monomial_of(int64_t coefficient, Sym factor) {
    Monomial monomial = {.coefficient = coefficient};
    for (; factor->kind == SYM_PRODUCT && monomial.degree < MAX_DEGREE - 1; factor = factor->left)
        insert_atom(&monomial, factor->right);
    insert_atom(&monomial, factor);
    return monomial;
}

/* The graded lexicographic order. */
static bool outranks(const Monomial *a, const Monomial *b) {
    if (a->degree != b->degree)
        return a->degree > b->degree;
    for (int i = 0; i < a->degree; i++)
        if (a->atoms[i] != b->atoms[i])
            return a->atoms[i]->id < b->atoms[i]->id;
    return false;
}

static Monomial leading_term(Sym a) {
    if (a->kind != SYM_CONSTANT && a->kind != SYM_SUM)
        return monomial_of(1, a);
    Monomial leading = {.coefficient = a->value};
    for (int i = 0; i < a->term_count; i++) {
        Monomial term = monomial_of(a->terms[i].coefficient, a->terms[i].factor);
        if (outranks(&term, &leading))
            leading = term;
    }
    return leading;
}

/* NULL unless `b` divides `a`. */
static Sym divide_monomials(Pool *pool, const Monomial *a, const Monomial *b) {
    if (a->coefficient == INT64_MIN || a->coefficient % b->coefficient)
        return NULL;
    Sym quotient = sym_const(pool, a->coefficient / b->coefficient);
    int cancelled = 0;
    for (int i = 0; i < a->degree; i++) {
        if (cancelled < b->degree && a->atoms[i] == b->atoms[cancelled])
            cancelled++;
        else
            quotient = sym_mul(quotient, a->atoms[i]);
    }
    return cancelled == b->degree ? quotient : NULL;
}

/* NULL unless `divisor`, which is not constant, divides `rest`. */
static Sym divide_polynomials(Sym rest, Sym divisor) {
    Monomial pivot = leading_term(divisor);
    Sym quotient = sym_const(rest->pool, 0);
    for (int step = 0; step < MAX_STEPS && !sym_is(rest, 0); step++) {
        Monomial leading = leading_term(rest);
        Sym term = divide_monomials(rest->pool, &leading, &pivot);
        if (!term)
            return NULL;
        quotient = sym_add(quotient, term);
        rest = sym_sub(rest, sym_mul(term, divisor));
    }
    return sym_is(rest, 0) ? quotient : NULL;
}

/* The greatest common divisor of the coefficients. */
static int64_t content(Sym a) {
    if (a->kind != SYM_SUM)
        return 1;
    int64_t divisor = a->value;
    for (int i = 0; i < a->term_count; i++)
        for (int64_t other = a->terms[i].coefficient; other;) {
            int64_t remainder = other == -1 ? 0 : divisor % other;
            divisor = other;
            other = remainder;
        }
    return divisor == INT64_MIN || divisor == 0 ? 1 : llabs(divisor);
}

Sym exact_quotient(Sym dividend, const Shape *divisors) {
    Sym uncancelled = sym_const(dividend->pool, 1);
    for (int i = 0; i < divisors->rank; i++) {
        Sym divisor = divisors->dims[i];
        int64_t common = content(divisor);
        Sym primitive = sym_over(divisor, common);
        Sym quotient = sym_is_const(primitive) ? NULL : divide_polynomials(dividend, primitive);
        uncancelled = quotient ? sym_times(uncancelled, common) : sym_mul(uncancelled, divisor);
        dividend = quotient ? quotient : dividend;
    }
    return sym_div(dividend, uncancelled);
}
