/* Interning Syms, and their sums and products. */
#include "ir/sym/polynomial.h"

#include "base/integer.h"

enum { INLINE_TERMS = 16, MAX_WEIGHT = 1 << 20 };

void pool_init(Pool *pool, Arena *arena) {
    *pool = (Pool){.arena = arena,
                   .nodes = arena,
                   .syms = {.arena = arena},
                   .exprs = {.arena = arena},
                   .typical = {.arena = arena},
                   .quotes = {.arena = arena}};
}

static int64_t saturate(bool negative) {
    return negative ? INT64_MIN : INT64_MAX;
}

static int64_t checked_add(Pool *pool, int64_t a, int64_t b) {
    int64_t sum;
    if (!__builtin_add_overflow(a, b, &sum))
        return sum;
    pool->overflowed = true;
    return saturate(a < 0);
}

static int64_t saturating_mul(int64_t a, int64_t b, bool *overflowed) {
    int64_t product;
    if (!__builtin_mul_overflow(a, b, &product))
        return product;
    *overflowed = true;
    return saturate((a < 0) != (b < 0));
}

static bool is_unbounded(int64_t bound) {
    return bound == INT64_MIN || bound == INT64_MAX;
}

static int64_t bound_mul(int64_t a, int64_t b) {
    bool overflowed = false;
    if (a && b && (is_unbounded(a) || is_unbounded(b)))
        return saturate((a < 0) != (b < 0));
    return saturating_mul(a, b, &overflowed);
}

/* `none` is the value that stands for no bound on this side. */
static int64_t bound_add(int64_t a, int64_t b, int64_t none) {
    int64_t sum;
    return a == none || b == none || __builtin_add_overflow(a, b, &sum) ? none : sum;
}

static Range range_mul(Range a, Range b) {
    int64_t p = bound_mul(a.low, b.low), q = bound_mul(a.low, b.high);
    int64_t r = bound_mul(a.high, b.low), s = bound_mul(a.high, b.high);
    return (Range){int_min(int_min(p, q), int_min(r, s)), int_max(int_max(p, q), int_max(r, s))};
}

static Range range_of(Sym a) {
    return (Range){a->low, a->high};
}

static Sym find_interned(const Pool *pool, const void *key, size_t length) {
    Sym known = map_get(&pool->syms, key, length);
    return known ? known : map_get(&pool->lasting_syms, key, length);
}

static SymNode *add_node(Pool *pool, SymKind kind, Range range) {
    SymNode *node = ARENA_NEW(pool->nodes, SymNode);
    *node = (SymNode){.pool = pool, .kind = kind, .id = pool->next_id++, .low = range.low, .high = range.high};
    node->weight = 1;
    return node;
}

static void add_weight(SymNode *node, Sym part) {
    node->weight = (int)int_min(node->weight + (part ? part->weight : 0), MAX_WEIGHT);
}

Sym sym_const(Pool *pool, int64_t value) {
    Sym known = find_interned(pool, &value, sizeof value);
    if (known)
        return known;
    SymNode *node = add_node(pool, SYM_CONSTANT, (Range){value, value});
    node->value = value;
    map_put(&pool->syms, &value, sizeof value, node);
    return node;
}

static SymNode *add_symbol(Pool *pool, const char *name, Range range) {
    SymNode *node = add_node(pool, SYM_SYMBOL, range);
    Sym self = node;
    node->name = name;
    node->symbols = (SymSet){arena_copy(pool->nodes, (const void *)&self, sizeof(Sym)), 1};
    return node;
}

Sym sym_symbol(Pool *pool, const char *name, int64_t low, int64_t high) {
    return add_symbol(pool, name, (Range){low, high});
}

Sym sym_variable(const char *name, Sym extent) {
    SymNode *node = add_symbol(extent->pool, name, (Range){0, int_max(extent->high, 1) - 1});
    node->extent = extent;
    return node;
}

Sym sym_atom(SymKind kind, Sym left, Sym right, Range range) {
    Pool *pool = left->pool;
    if (range.low == range.high && !is_unbounded(range.low))
        return sym_const(pool, range.low);
    const int key[] = {(int)kind, left->id, right ? right->id : -1};
    Sym known = find_interned(pool, key, sizeof key);
    if (known)
        return known;
    SymNode *node = add_node(pool, kind, range);
    node->left = left;
    node->right = right;
    add_weight(node, left);
    add_weight(node, right);
    node->symbols = right ? symset_union(pool->nodes, left->symbols, right->symbols) : left->symbols;
    map_put(&pool->syms, key, sizeof key, node);
    return node;
}

void polynomial_view(Sym a, Polynomial *view) {
    if (a->kind == SYM_CONSTANT || a->kind == SYM_SUM)
        *view = (Polynomial){.constant = a->value, .terms = a->terms, .count = a->term_count};
    else
        *view = (Polynomial){.terms = &view->single, .count = 1, .single = {1, a}};
}

/* `slots` holds the constant, as a term with no factor, and then `count` terms ordered by their factors' ids. */
static Sym intern_sum(Pool *pool, const SymTerm *slots, int count) {
    int64_t constant = slots[0].coefficient;
    if (!count)
        return sym_const(pool, constant);
    if (count == 1 && !constant && slots[1].coefficient == 1)
        return slots[1].factor;
    size_t bytes = (size_t)(count + 1) * sizeof(SymTerm);
    Sym known = find_interned(pool, slots, bytes);
    if (known)
        return known;
    Range range = {constant, constant};
    SymSet symbols = {0};
    for (int i = 1; i <= count; i++) {
        Range term = range_mul((Range){slots[i].coefficient, slots[i].coefficient}, range_of(slots[i].factor));
        range = (Range){bound_add(range.low, term.low, INT64_MIN), bound_add(range.high, term.high, INT64_MAX)};
        symbols = symset_union(pool->nodes, symbols, slots[i].factor->symbols);
    }
    SymNode *node = add_node(pool, SYM_SUM, range);
    node->value = constant;
    node->terms = arena_copy(pool->nodes, slots + 1, bytes - sizeof(SymTerm));
    node->term_count = count;
    node->symbols = symbols;
    for (int i = 0; i < count; i++)
        add_weight(node, node->terms[i].factor);
    map_put(&pool->syms, slots, bytes, node);
    return node;
}

/* a + scale * b */
static Sym add_scaled(Sym a, Sym b, int64_t scale) {
    Pool *pool = a->pool;
    Polynomial p, q;
    polynomial_view(a, &p);
    polynomial_view(b, &q);
    SymTerm inline_slots[INLINE_TERMS];
    SymTerm *slots =
        p.count + q.count < INLINE_TERMS ? inline_slots : ARENA_ARRAY(pool->nodes, SymTerm, p.count + q.count + 1);
    slots[0] = (SymTerm){checked_add(pool, p.constant, saturating_mul(q.constant, scale, &pool->overflowed)), NULL};
    int count = 0;
    for (int i = 0, j = 0; i < p.count || j < q.count;) {
        bool from_p = j == q.count || (i < p.count && p.terms[i].factor->id <= q.terms[j].factor->id);
        SymTerm term = from_p ? p.terms[i++] : (SymTerm){0, q.terms[j].factor};
        if (j < q.count && q.terms[j].factor == term.factor)
            term.coefficient =
                checked_add(pool, term.coefficient, saturating_mul(q.terms[j++].coefficient, scale, &pool->overflowed));
        if (term.coefficient)
            slots[++count] = term;
    }
    return intern_sum(pool, slots, count);
}

Sym sym_add(Sym a, Sym b) {
    return add_scaled(a, b, 1);
}

Sym sym_sub(Sym a, Sym b) {
    return a == b ? sym_const(a->pool, 0) : add_scaled(a, b, -1);
}

Sym sym_plus(Sym a, int64_t b) {
    return b ? sym_add(a, sym_const(a->pool, b)) : a;
}

Sym sym_times(Sym a, int64_t b) {
    return b == 1 ? a : add_scaled(sym_const(a->pool, 0), a, b);
}

Sym polynomial_term(SymTerm term) {
    return sym_times(term.factor, term.coefficient);
}

/* A factor is a list of atoms with the highest id last; NULL is the empty one. */
static Sym last_atom(Sym factor) {
    return factor->kind == SYM_PRODUCT ? factor->right : factor;
}

static Sym earlier_atoms(Sym factor) {
    return factor->kind == SYM_PRODUCT ? factor->left : NULL;
}

static Sym append_atom(Sym factor, Sym atom) {
    if (!factor)
        return atom;
    if (last_atom(factor) == atom && atom->low >= 0 && atom->high <= 1)
        return factor;
    return sym_atom(SYM_PRODUCT, factor, atom, range_mul(range_of(factor), range_of(atom)));
}

static Sym multiply_factors(Sym a, Sym b) {
    if (!a || !b)
        return a ? a : b;
    if (last_atom(a)->id > last_atom(b)->id)
        return append_atom(multiply_factors(earlier_atoms(a), b), last_atom(a));
    return append_atom(multiply_factors(a, earlier_atoms(b)), last_atom(b));
}

Sym sym_mul(Sym a, Sym b) {
    if (sym_is_const(a))
        return sym_times(b, a->value);
    if (sym_is_const(b))
        return sym_times(a, b->value);
    Polynomial p, q;
    polynomial_view(a, &p);
    polynomial_view(b, &q);
    Sym product = sym_times(b, p.constant);
    for (int i = 0; i < p.count; i++) {
        Sym row = sym_times(p.terms[i].factor, q.constant);
        for (int j = 0; j < q.count; j++)
            row = add_scaled(row, multiply_factors(p.terms[i].factor, q.terms[j].factor), q.terms[j].coefficient);
        product = add_scaled(product, row, p.terms[i].coefficient);
    }
    return product;
}

Sym polynomial_divide_term(SymTerm term, SymTerm divisor) {
    if (term.coefficient == INT64_MIN || term.coefficient % divisor.coefficient)
        return NULL;
    Sym quotient = sym_const(term.factor->pool, term.coefficient / divisor.coefficient);
    Sym left = divisor.factor;
    for (Sym factor = term.factor; factor; factor = earlier_atoms(factor)) {
        if (left && last_atom(left) == last_atom(factor))
            left = earlier_atoms(left);
        else
            quotient = sym_mul(quotient, last_atom(factor));
    }
    return left ? NULL : quotient;
}

static bool factor_precedes(Sym a, Sym b) {
    int order = 0;
    for (; a && b; a = earlier_atoms(a), b = earlier_atoms(b))
        order = order ? order : last_atom(a)->id - last_atom(b)->id;
    return b || (!a && order < 0);
}

SymTerm polynomial_leading_term(Sym a) {
    Polynomial p;
    polynomial_view(a, &p);
    SymTerm leading = p.terms[0];
    for (int i = 1; i < p.count; i++)
        if (factor_precedes(leading.factor, p.terms[i].factor))
            leading = p.terms[i];
    return leading;
}

Sym sym_stride(Sym a, Sym symbol) {
    Polynomial p;
    polynomial_view(a, &p);
    Sym stride = sym_const(a->pool, 0);
    for (int i = 0; i < p.count; i++) {
        if (!sym_uses(p.terms[i].factor, symbol))
            continue;
        Sym part = polynomial_divide_term(p.terms[i], (SymTerm){1, symbol});
        if (!part || sym_uses(part, symbol))
            return NULL;
        stride = sym_add(stride, part);
    }
    return stride;
}

bool sym_uses(Sym a, Sym symbol) {
    return symset_has(a->symbols, symbol);
}

bool symset_has(SymSet set, Sym symbol) {
    for (int i = 0; i < set.count; i++)
        if (set.at[i] == symbol)
            return true;
    return false;
}

/* Returns the size of the union, and writes it to `out` unless that is NULL. */
static int merge_sets(SymSet a, SymSet b, Sym *out) {
    int count = 0;
    for (int i = 0, j = 0; i < a.count || j < b.count; count++) {
        Sym next = j == b.count || (i < a.count && a.at[i]->id <= b.at[j]->id) ? a.at[i++] : b.at[j];
        j += j < b.count && b.at[j] == next;
        if (out)
            out[count] = next;
    }
    return count;
}

SymSet symset_union(Arena *arena, SymSet a, SymSet b) {
    int count = merge_sets(a, b, NULL);
    if (count == a.count || count == b.count)
        return count == a.count ? a : b;
    Sym *at = ARENA_ARRAY(arena, Sym, count);
    return (SymSet){at, merge_sets(a, b, at)};
}

SymSet symset_without(Arena *arena, SymSet set, Sym symbol) {
    if (!symset_has(set, symbol))
        return set;
    Sym *at = ARENA_ARRAY(arena, Sym, set.count);
    int count = 0;
    for (int i = 0; i < set.count; i++)
        if (set.at[i] != symbol)
            at[count++] = set.at[i];
    return (SymSet){at, count};
}
