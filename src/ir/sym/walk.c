/* Walks over a Sym: substituting, evaluating and printing. */
#include "ir/sym.h"

#include "base/integer.h"

#include <inttypes.h>

static Sym rebuild(SymKind kind, Sym left, Sym right) {
    switch (kind) {
    case SYM_PRODUCT:
        return sym_mul(left, right);
    case SYM_DIV:
        return sym_div(left, right);
    case SYM_MOD:
        return sym_mod(left, right);
    case SYM_MIN:
        return sym_min(left, right);
    case SYM_MAX:
        return sym_max(left, right);
    case SYM_BROADCAST:
        return sym_broadcast(left, right);
    case SYM_IS_ZERO:
        return sym_eq(left, sym_const(left->pool, 0));
    default:
        return sym_le(sym_const(left->pool, 0), left);
    }
}

Sym sym_substitute(Sym a, const Sym *from, const Sym *to, int count) {
    int first = 0;
    while (first < count && !sym_uses(a, from[first]))
        first++;
    if (first == count)
        return a;
    if (a->kind == SYM_SYMBOL)
        return to[first];
    if (a->kind != SYM_SUM) {
        Sym left = sym_substitute(a->left, from, to, count);
        return rebuild(a->kind, left, a->right ? sym_substitute(a->right, from, to, count) : left);
    }
    Sym sum = sym_const(a->pool, a->value);
    for (int i = 0; i < a->term_count; i++)
        sum = sym_add(sum, sym_times(sym_substitute(a->terms[i].factor, from, to, count), a->terms[i].coefficient));
    return sum;
}

static int64_t wrapping_mul_add(int64_t a, int64_t b, int64_t c) {
    return (int64_t)((uint64_t)a * (uint64_t)b + (uint64_t)c);
}

static int64_t floor_quotient(int64_t a, int64_t b) {
    if (b == 0 || b == -1)
        return wrapping_mul_add(a, b, 0);
    return a / b - (a % b && (a < 0) != (b < 0));
}

int64_t sym_evaluate(Sym a, int64_t (*value_of)(void *user, Sym symbol), void *user) {
    int64_t left = a->left ? sym_evaluate(a->left, value_of, user) : a->value;
    int64_t right = a->right ? sym_evaluate(a->right, value_of, user) : 0;
    switch (a->kind) {
    case SYM_SYMBOL:
        return value_of(user, a);
    case SYM_PRODUCT:
        return wrapping_mul_add(left, right, 0);
    case SYM_DIV:
        return floor_quotient(left, right);
    case SYM_MOD:
        return right ? wrapping_mul_add(wrapping_mul_add(floor_quotient(left, right), right, 0), -1, left) : 0;
    case SYM_MIN:
        return int_min(left, right);
    case SYM_MAX:
        return int_max(left, right);
    case SYM_BROADCAST:
        return left == 1 ? right : left;
    case SYM_IS_ZERO:
        return left == 0;
    case SYM_NONNEGATIVE:
        return left >= 0;
    default:
        for (int i = 0; i < a->term_count; i++)
            left = wrapping_mul_add(sym_evaluate(a->terms[i].factor, value_of, user), a->terms[i].coefficient, left);
        return left;
    }
}

/* Writes the sign that joins `number` to a sum, and returns its magnitude. */
static uint64_t put_sign(Text *text, int64_t number, bool first) {
    if (number < 0)
        text_put(text, first ? "-" : " - ");
    else if (!first)
        text_put(text, " + ");
    return number < 0 ? -(uint64_t)number : (uint64_t)number;
}

static void print_sum(Text *text, Sym a, const SymStyle *style) {
    for (int i = 0; i < a->term_count; i++) {
        uint64_t magnitude = put_sign(text, a->terms[i].coefficient, i == 0);
        if (magnitude != 1)
            text_format(text, "%" PRIu64 " * ", magnitude);
        sym_print(text, a->terms[i].factor, style);
    }
    if (a->value == INT64_MIN) /* C has no literal for it */
        text_format(text, "%s%" PRId64 " - 1", a->term_count ? " - " : "-", INT64_MAX);
    else if (a->value || !a->term_count)
        text_format(text, "%" PRIu64, put_sign(text, a->value, !a->term_count));
}

void sym_print(Text *text, Sym a, const SymStyle *style) {
    static const char *const calls[] = {
        [SYM_DIV] = "div",
        [SYM_MOD] = "mod",
        [SYM_MIN] = "min",
        [SYM_MAX] = "max",
        [SYM_BROADCAST] = "broadcast",
        [SYM_IS_ZERO] = "is_zero",
        [SYM_NONNEGATIVE] = "nonnegative",
    };
    if (a->kind == SYM_CONSTANT || a->kind == SYM_SUM) {
        print_sum(text, a, style);
    } else if (a->kind == SYM_SYMBOL) {
        if (style && style->put_symbol)
            style->put_symbol(style->user, text, a);
        else
            text_put(text, a->name);
    } else if (a->kind == SYM_PRODUCT) {
        sym_print(text, a->left, style);
        text_put(text, " * ");
        sym_print(text, a->right, style);
    } else if (style && style->has_name && style->has_name(style->user, a)) {
        style->put_symbol(style->user, text, a);
    } else {
        bool natural = (a->kind == SYM_DIV || a->kind == SYM_MOD) && a->left->low >= 0 && a->right->low > 0;
        text_format(text, "%s%s%s(", style && style->prefix ? style->prefix : "",
                    natural && style && style->natural_prefix ? style->natural_prefix : "", calls[a->kind]);
        sym_print(text, a->left, style);
        if (a->right) {
            text_put(text, ", ");
            sym_print(text, a->right, style);
        }
        text_put(text, ")");
    }
}

const char *sym_text(Sym a) {
    Pool *pool = a->pool;
    const char *known = map_get_pointer(&pool->quotes, a);
    if (known)
        return known;
    Text text = {.arena = pool->quotes.arena};
    sym_print(&text, a, NULL);
    map_put_pointer(&pool->quotes, a, text_string(&text));
    if (a->kind != SYM_CONSTANT && a->kind != SYM_SYMBOL)
        LIST_PUSH(pool->quotes.arena, pool->quoted, a);
    return text_string(&text);
}
