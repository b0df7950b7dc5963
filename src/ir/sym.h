/* Symbolic integers. They are the dimensions of the graph IR and the indices of the loop IR.
 *
 * A Sym is interned and kept as a polynomial over atoms, so equal pointers mean equal values, and most equal values
 * have equal pointers. Every Sym knows a range that holds it. A condition is a Sym that is 0 or 1. The implementation
 * is in ir/sym/. */
#ifndef TENON_IR_SYM_H
#define TENON_IR_SYM_H

#include "base/map.h"
#include "base/text.h"

/* The largest size of a dynamic axis. */
#define SYM_MAX_SIZE INT64_C(0x7fffffff)

/* Owns interned Syms and Exprs. Start one with pool_init. */
typedef struct Pool {
    Arena *arena;
    Arena *nodes; /* for Syms, Exprs and statements: `arena`, unless a ScratchPool is open */
    Map syms, exprs;
    Map lasting_syms; /* while a ScratchPool is open: the Syms from before it */
    Map typical;      /* by symbol: the int64_t that cost models plan for */
    int next_id;
    bool overflowed; /* constant arithmetic left 64 bits and saturated; the graph builder reports and clears it */
    /* The expressions that messages have quoted, so that a failure at run time can show their values instead. */
    LIST(const struct SymNode *) quoted;
    Map quotes; /* the text of each */
} Pool;

typedef enum {
    SYM_CONSTANT,
    SYM_SUM,     /* value + terms; a term's factor is an atom or a product */
    SYM_PRODUCT, /* left * right, where right is an atom and left an atom or a product */
    /* The atoms. */
    SYM_SYMBOL,
    SYM_DIV, /* rounds down; dividing by 0 does not trap, but its result is unspecified */
    SYM_MOD, /* has the sign of right; a divisor of 0 is as for SYM_DIV */
    SYM_MIN,
    SYM_MAX,
    SYM_BROADCAST,   /* left == 1 ? right : left */
    SYM_IS_ZERO,     /* left == 0 */
    SYM_NONNEGATIVE, /* left >= 0 */
} SymKind;

typedef const struct SymNode *Sym;

typedef struct SymTerm {
    int64_t coefficient;
    Sym factor;
} SymTerm;

/* Symbols, ordered by id. */
typedef struct SymSet {
    const Sym *at;
    int count;
} SymSet;

typedef struct SymNode {
    Pool *pool;
    SymKind kind;
    int id;
    int64_t low, high; /* inclusive; INT64_MIN and INT64_MAX stand for no bound */
    int64_t value;
    Sym left, right;
    const SymTerm *terms;
    int term_count;
    int weight;       /* the number of operators and symbols in its tree, up to a limit: the cost of a traversal */
    SymSet symbols;   /* all that occur in it */
    const char *name; /* of a symbol; need not be unique */
    Sym extent;       /* of a loop variable: its exclusive upper bound */
} SymNode;

void pool_init(Pool *pool, Arena *arena);

Sym sym_const(Pool *pool, int64_t value);
/* Each call of these two makes a new symbol. A variable runs over [0, extent). */
Sym sym_symbol(Pool *pool, const char *name, int64_t low, int64_t high);
Sym sym_variable(const char *name, Sym extent);

Sym sym_add(Sym a, Sym b);
Sym sym_sub(Sym a, Sym b);
Sym sym_mul(Sym a, Sym b);
Sym sym_div(Sym a, Sym b);
Sym sym_mod(Sym a, Sym b);
Sym sym_ceil_div(Sym a, Sym b); /* b > 0 */
Sym sym_min(Sym a, Sym b);
Sym sym_max(Sym a, Sym b);
Sym sym_broadcast(Sym a, Sym b); /* the size that two sizes broadcast to, if they do */
Sym sym_plus(Sym a, int64_t b);
Sym sym_times(Sym a, int64_t b);
Sym sym_over(Sym a, int64_t b);

Sym sym_eq(Sym a, Sym b);
Sym sym_le(Sym a, Sym b);
Sym sym_lt(Sym a, Sym b);
Sym sym_not(Sym condition);
Sym sym_and(Sym a, Sym b);
Sym sym_or(Sym a, Sym b);
Sym sym_select(Sym condition, Sym then, Sym otherwise);
Sym sym_within(Sym index, Sym extent); /* 0 <= index < extent */

static inline bool sym_is_const(Sym a) {
    return a->kind == SYM_CONSTANT;
}

/* A condition is known to hold when sym_is(c, 1), known not to when sym_is(c, 0), and otherwise unknown. */
static inline bool sym_is(Sym a, int64_t value) {
    return a->kind == SYM_CONSTANT && a->value == value;
}

bool sym_uses(Sym a, Sym symbol);
/* Replaces each symbol from[i] by to[i], all at once, and simplifies. */
Sym sym_substitute(Sym a, const Sym *from, const Sym *to, int count);
/* The stride s for which a = (a at symbol 0) + s * symbol, or NULL if `a` is not linear in `symbol`. */
Sym sym_stride(Sym a, Sym symbol);
/* The value of `a`, given that of each symbol. */
int64_t sym_evaluate(Sym a, int64_t (*value_of)(void *user, Sym symbol), void *user);

/* Writes `a` with + - * and the calls div, mod, min, max, broadcast, is_zero and nonnegative, each after `prefix`.
 * `put_symbol` writes a symbol; NULL writes its name. */
typedef struct SymStyle {
    const char *prefix;
    void (*put_symbol)(void *user, Text *text, Sym symbol);
    void *user;
    const char *natural_prefix; /* if set, it also precedes a div or mod whose operands cannot be negative */
    bool (*has_name)(void *user, Sym atom); /* if set, it chooses other atoms for `put_symbol` to write */
} SymStyle;
void sym_print(Text *text, Sym a, const SymStyle *style);
const char *sym_text(Sym a); /* for messages */

bool symset_has(SymSet set, Sym symbol);
SymSet symset_union(Arena *arena, SymSet a, SymSet b);
SymSet symset_without(Arena *arena, SymSet set, Sym symbol);

#endif
