/* Symbolic integers: random expressions against plain arithmetic, and the identities that schedules rely on. */
#include "helpers/ops_fixture.h"

#include "base/integer.h"

#include <inttypes.h>

enum { POINTS = 48, SYMBOLS = 8, TERMS = 60, ROUNDS = 1000, MAX_WEIGHT = 14, MAX_VALUE = 1 << 20 };

/* An expression, and what plain arithmetic gives for it at each point. */
typedef struct Term {
    Sym sym;
    int64_t at[POINTS];
    bool undefined[POINTS]; /* after a division by 0, or a broadcast of sizes that do not fit */
    int weight;             /* the operations in it */
} Term;

typedef struct Trial {
    Pool *pool;
    uint64_t state;
    Term terms[TERMS]; /* the symbols come first */
    int count, point;
} Trial;

typedef enum { ADD, SUB, MUL, DIV, MOD, MIN, MAX, BROADCAST, EQ, LE, LT, WITHIN, OPERATION_COUNT } Operation;

static Sym (*const operations[])(Sym, Sym) = {sym_add, sym_sub,       sym_mul, sym_div, sym_mod, sym_min,
                                              sym_max, sym_broadcast, sym_eq,  sym_le,  sym_lt,  sym_within};

static int64_t draw(Trial *trial, int64_t low, int64_t high) {
    trial->state = trial->state * 6364136223846793005U + 1442695040888963407U;
    return low + (int64_t)((trial->state >> 33) % (uint64_t)(high - low + 1));
}

/* Faults hide at the ends of a range. */
static int64_t draw_value(Trial *trial, int64_t low, int64_t high) {
    int64_t choice = draw(trial, 0, 4);
    return choice == 0 ? low : choice == 1 ? high : draw(trial, low, high);
}

static bool is_defined(Operation operation, int64_t a, int64_t b) {
    if (operation == BROADCAST)
        return a >= 0 && b >= 0 && (a == b || a == 1 || b == 1);
    return b || (operation != DIV && operation != MOD);
}

static int64_t compute(Operation operation, int64_t a, int64_t b) {
    int64_t quotient = b > 0 ? int_floor_div(a, b) : b < 0 ? int_floor_div(-a, -b) : 0;
    const int64_t results[] = {a + b,          a - b,  a * b,  quotient, a - quotient * b, int_min(a, b), int_max(a, b),
                               a == 1 ? b : a, a == b, a <= b, a < b,    a >= 0 && a < b};
    return results[operation];
}

static Term constant(const Trial *trial, int64_t value) {
    Term term = {.sym = sym_const(trial->pool, value)};
    for (int point = 0; point < POINTS; point++)
        term.at[point] = value;
    return term;
}

static int64_t value_at_point(void *user, Sym symbol) {
    const Trial *trial = user;
    int i = 0;
    while (trial->terms[i].sym != symbol)
        i++;
    return trial->terms[i].at[trial->point];
}

static void assert_value(Trial *trial, Sym sym, int64_t expected, const char *origin) {
    int64_t actual = sym_evaluate(sym, value_at_point, trial);
    if (actual == expected && expected >= sym->low && expected <= sym->high)
        return;
    for (int i = 0; i < SYMBOLS; i++)
        print_error("%s = %" PRId64 "\n", trial->terms[i].sym->name, trial->terms[i].at[trial->point]);
    fail_msg("%s is %" PRId64 ", but became %s, which is %" PRId64 " in [%" PRId64 ", %" PRId64 "]", origin, expected,
             sym_text(sym), actual, sym->low, sym->high);
}

static Term apply(Trial *trial, Operation operation, const Term *a, const Term *b) {
    Term term = {.sym = operations[operation](a->sym, b->sym), .weight = a->weight + b->weight + 1};
    const char *origin =
        arena_format(trial->pool->arena, "operation %d of %s and %s", operation, sym_text(a->sym), sym_text(b->sym));
    for (int point = 0; point < POINTS; point++) {
        int64_t value = compute(operation, a->at[point], b->at[point]);
        term.undefined[point] = a->undefined[point] || b->undefined[point] || llabs(value) > MAX_VALUE ||
                                !is_defined(operation, a->at[point], b->at[point]);
        term.at[point] = term.undefined[point] ? 0 : value;
        trial->point = point;
        if (!term.undefined[point] && !trial->pool->overflowed)
            assert_value(trial, term.sym, value, origin);
    }
    return term;
}

static Term *add_symbol(Trial *trial, const char *name, int64_t low, int64_t high) {
    Term *term = &trial->terms[trial->count++];
    *term = (Term){.sym = sym_symbol(trial->pool, name, low, high)};
    for (int point = 0; point < POINTS; point++)
        term->at[point] = draw_value(trial, int_max(low, -40), int_min(high, 40));
    return term;
}

static void add_variable(Trial *trial, const char *name, Term extent) {
    Term *term = &trial->terms[trial->count++];
    *term = (Term){.sym = sym_variable(name, extent.sym)};
    for (int point = 0; point < POINTS; point++) {
        term->undefined[point] = extent.at[point] <= 0;
        term->at[point] = draw_value(trial, 0, int_max(extent.at[point], 1) - 1);
    }
}

static void start(Trial *trial, Pool *pool, int seed) {
    *trial = (Trial){.pool = pool, .state = (uint64_t)seed};
    const Term *n = add_symbol(trial, "n", 0, SYM_MAX_SIZE), *m = add_symbol(trial, "m", 1, draw(trial, 2, 9));
    add_symbol(trial, "s", draw(trial, -9, -1), draw(trial, -1, 6));
    add_symbol(trial, "u", INT64_MIN, INT64_MAX);
    add_variable(trial, "i", *n);
    add_variable(trial, "j", apply(trial, (Operation)draw(trial, ADD, MAX), n, m));
    add_variable(trial, "k", constant(trial, draw(trial, 1, 12)));
    add_variable(trial, "lane", constant(trial, 1 << draw(trial, 1, 4)));
}

static Term pick(Trial *trial, bool may_be_constant) {
    static const int64_t numbers[] = {-8, -3, -2, -1, 0, 1, 1, 2, 2, 3, 4, 4, 6, 8, 12, 16, 16, 48, 64};
    if (may_be_constant && draw(trial, 0, 1))
        return constant(trial, numbers[draw(trial, 0, COUNT_OF(numbers) - 1)]);
    return trial->terms[draw(trial, 0, trial->count - 1)];
}

/* Half are of the form a * b + c, as indices are. */
static void add_random_term(Trial *trial) {
    Term a = pick(trial, false), b = pick(trial, true), term;
    if (a.weight + b.weight > MAX_WEIGHT)
        return;
    if (draw(trial, 0, 2)) {
        Operation operation = (Operation)(draw(trial, 0, 1) ? draw(trial, DIV, MOD) : draw(trial, ADD, WITHIN));
        term = draw(trial, 0, 5) ? apply(trial, operation, &a, &b) : apply(trial, operation, &b, &a);
    } else {
        Term product = apply(trial, MUL, &a, &b), c = pick(trial, true);
        term = apply(trial, ADD, &product, &c);
    }
    if (!trial->pool->overflowed)
        trial->terms[trial->count++] = term;
    trial->pool->overflowed = false;
}

static void for_random_terms(Pool *pool, void (*check)(Trial *trial, const Term *term)) {
    Trial *trial = ARENA_NEW(pool->arena, Trial);
    for (int seed = 0; seed < ROUNDS; seed++) {
        start(trial, pool, seed);
        while (trial->count < TERMS)
            add_random_term(trial);
        for (int i = SYMBOLS; i < TERMS; i++) {
            trial->point = (int)draw(trial, 0, POINTS - 1);
            if (!trial->terms[i].undefined[trial->point])
                check(trial, &trial->terms[i]);
        }
    }
}

static void check_substitution_and_stride(Trial *trial, const Term *term) {
    const Term *symbol = &trial->terms[draw(trial, 0, SYMBOLS - 1)];
    Sym value = sym_const(trial->pool, symbol->at[trial->point]), zero = sym_const(trial->pool, 0);
    if (symbol->undefined[trial->point])
        return;
    assert_value(trial, sym_substitute(term->sym, &symbol->sym, &value, 1), term->at[trial->point],
                 sym_text(term->sym));
    Sym stride = sym_stride(term->sym, symbol->sym);
    if (stride)
        assert_ptr_equal(sym_add(sym_substitute(term->sym, &symbol->sym, &zero, 1), sym_mul(stride, symbol->sym)),
                         term->sym);
}

static void test_random_expressions_keep_their_values(void **state) {
    for_random_terms(((Builder *)*state)->pool, check_substitution_and_stride);
}

static void test_equal_polynomials_are_one_pointer(void **state) {
    Builder *b = *state;
    Sym n = SIZE("n"), m = SIZE("m");
    assert_ptr_equal(sym_mul(sym_add(n, m), sym_sub(n, m)), sym_sub(sym_mul(n, n), sym_mul(m, m)));
    assert_ptr_equal(sym_div(sym_times(sym_mul(n, m), 12), sym_times(n, 4)), sym_times(m, 3));
    assert_ptr_equal(sym_div(sym_mul(sym_plus(n, 1), sym_plus(m, 2)), sym_plus(n, 1)), sym_plus(m, 2));
    assert_ptr_equal(sym_over(sym_over(n, 4), 8), sym_over(n, 32));
    assert_ptr_equal(sym_mod(sym_mod(n, NUMBER(64)), NUMBER(16)), sym_mod(n, NUMBER(16)));
    assert_ptr_equal(sym_broadcast(sym_broadcast(n, m), n), sym_broadcast(m, n));
    assert_ptr_equal(sym_not(sym_not(sym_le(n, m))), sym_le(n, m));
}

static void test_coordinates_come_back_from_an_offset(void **state) {
    Builder *b = *state;
    const Shape *shapes[] = {SHAPE(3, 5, 7), SHAPE(1, 4, 1, 6), SYMS(SIZE("n"), SIZE("h"), NUMBER(8))};
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        Index index = index_variables(shapes[i]);
        Index back = index_unflatten(index_flatten(b->pool, &index, shapes[i]), shapes[i]);
        for (int axis = 0; axis < shapes[i]->rank; axis++)
            assert_ptr_equal(back.at[axis], index.at[axis]);
        Sym flat = sym_variable("flat", shape_count(b->pool, shapes[i]));
        Index split = index_unflatten(flat, shapes[i]);
        split.flat = NULL;
        assert_ptr_equal(index_flatten(b->pool, &split, shapes[i]), flat);
    }
}

static void test_lanes_stay_consecutive_through_a_reshape(void **state) {
    Builder *b = *state;
    Sym i = sym_variable("i", SIZE("n")), lane = sym_variable("lane", NUMBER(16));
    Sym at = sym_add(sym_times(i, 16), lane);
    assert_ptr_equal(sym_over(at, 64), sym_over(i, 4));
    assert_ptr_equal(sym_stride(sym_mod(at, NUMBER(64)), lane), NUMBER(1));
    assert_false(sym_uses(sym_lt(at, NUMBER(48)), lane));
    assert_null(sym_stride(sym_mod(at, NUMBER(24)), lane));
    assert_true(sym_uses(sym_lt(at, NUMBER(40)), lane));
}

static void test_comparisons_are_decided_only_when_sure(void **state) {
    Builder *b = *state;
    Sym n = SIZE("n"), i = sym_variable("i", n), block = sym_variable("block", sym_over(n, 8));
    assert_true(sym_is(sym_within(i, n), 1));
    assert_true(sym_is(sym_lt(sym_plus(sym_times(block, 8), 7), n), 1));
    assert_true(sym_is(sym_eq(sym_times(n, 2), NUMBER(7)), 0));
    assert_false(sym_is_const(sym_lt(sym_plus(sym_times(block, 8), 8), n)));
    assert_false(sym_is_const(sym_lt(NUMBER(0), n)));
}

static void test_overflow_is_recorded(void **state) {
    Builder *b = *state;
    Sym n = SIZE("n");
    assert_ptr_equal(sym_min(n, NUMBER(INT64_MAX)), n);
    assert_ptr_equal(sym_max(n, NUMBER(INT64_MIN)), n);
    assert_true(sym_is(sym_le(NUMBER(INT64_MIN), sym_times(n, -1)), 1));
    assert_int_equal(sym_mul(sym_mul(n, n), n)->high, INT64_MAX);
    assert_false(b->pool->overflowed);
    sym_times(sym_times(n, INT64_C(1) << 40), INT64_C(1) << 40);
    assert_true(b->pool->overflowed);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        BUILDER_TEST(test_random_expressions_keep_their_values),
        BUILDER_TEST(test_equal_polynomials_are_one_pointer),
        BUILDER_TEST(test_coordinates_come_back_from_an_offset),
        BUILDER_TEST(test_lanes_stay_consecutive_through_a_reshape),
        BUILDER_TEST(test_comparisons_are_decided_only_when_sure),
        BUILDER_TEST(test_overflow_is_recorded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
