/* The row evaluator, against a plain walk of the expression for each element. */
#include <string.h>

#include "helpers/ops_fixture.h"
#include "loop/apply.h"

enum { DATA_LENGTH = 700, MAX_BOUND = 32 };

/* The oracle. It fails the test on a load out of range. */
typedef struct Walk {
    Sym symbols[MAX_BOUND];
    int64_t values[MAX_BOUND];
    int count;
} Walk;

static int64_t value_of(void *user, Sym symbol) {
    const Walk *walk = user;
    int i = walk->count - 1;
    while (i > 0 && walk->symbols[i] != symbol)
        i--;
    return walk->values[i];
}

static Scalar walk_expr(Walk *walk, Expr expr);

static Scalar walk_with(Walk *walk, Sym symbol, int64_t value, Expr expr) {
    walk->symbols[walk->count] = symbol;
    walk->values[walk->count++] = value;
    Scalar result = walk_expr(walk, expr);
    walk->count--;
    return result;
}

static Scalar walk_expr(Walk *walk, Expr expr) {
    Scalar total = {.i = 0};
    switch (expr->op) {
    case EXPR_CONSTANT:
        return expr->value;
    case EXPR_INDEX:
        return (Scalar){.i = sym_evaluate(expr->sym, value_of, walk)};
    case EXPR_LOAD:
        assert_in_range(sym_evaluate(expr->sym, value_of, walk), 0, DATA_LENGTH - 1);
        return scalar_load(expr->buffer->dtype, expr->buffer->data, sym_evaluate(expr->sym, value_of, walk));
    case EXPR_CAST:
        return scalar_cast(walk_expr(walk, expr->args[0]), expr->args[0]->dtype, expr->format);
    case EXPR_SELECT:
        return walk_expr(walk, expr->args[walk_expr(walk, expr->args[0]).i ? 1 : 2]);
    case EXPR_IF:
        return walk_expr(walk, expr->args[sym_evaluate(expr->sym, value_of, walk) ? 0 : 1]);
    case EXPR_LET:
        return walk_with(walk, expr->sym, walk_expr(walk, expr->args[0]).i, expr->args[1]);
    case EXPR_REDUCE:
        total = expr_identity(expr->pool, expr->combine, expr->dtype)->value;
        for (int64_t i = 0; i < expr->sym->extent->value; i++)
            total = scalar_apply(expr->combine, expr->dtype, total, walk_with(walk, expr->sym, i, expr->args[0]));
        return total;
    default:
        return scalar_apply(expr->op, expr->args[0]->dtype, walk_expr(walk, expr->args[0]),
                            walk_expr(walk, expr->args[expr->arg_count - 1]));
    }
}

/* Makes random expressions on small whole numbers, so that the order of a sum cannot matter. */
typedef struct Maker {
    Pool *pool;
    uint64_t seed;
    Buffer buffers[3];
    Sym scope[MAX_BOUND];
    int scope_count;
} Maker;

static int64_t pick(Maker *maker, int64_t count) {
    maker->seed = maker->seed * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)(maker->seed >> 33) % count;
}

static Sym make_sym(Maker *maker) {
    Sym sum = sym_const(maker->pool, pick(maker, 9) - 2);
    for (int64_t terms = pick(maker, 4); terms > 0; terms--) {
        Sym term = maker->scope[pick(maker, maker->scope_count)];
        sum = sym_add(sum, sym_times(term, pick(maker, 5) - 1));
    }
    Sym other = sym_const(maker->pool, 1 + pick(maker, 7));
    int64_t kind = pick(maker, 8);
    return kind == 0 ? sym_div(sum, other) : kind == 1 ? sym_mod(sum, other) : kind == 2 ? sym_min(sum, other) : sum;
}

static Expr make_expr(Maker *maker, int depth);

static Expr make_bound(Maker *maker, Sym symbol, int depth) {
    maker->scope[maker->scope_count++] = symbol;
    Expr body = make_expr(maker, depth);
    maker->scope_count--;
    return body;
}

static Expr make_load(Maker *maker) {
    Sym offset = make_sym(maker);
    Expr load = expr_cast(expr_load(&maker->buffers[pick(maker, 3)], offset), DTYPE_F32);
    return expr_if(sym_within(offset, sym_const(maker->pool, DATA_LENGTH)), load,
                   expr_number(maker->pool, DTYPE_F32, 1));
}

static Expr make_expr(Maker *maker, int depth) {
    static const ExprOp operators[] = {EXPR_ADD, EXPR_MAX, EXPR_SUB, EXPR_MIN};
    if (depth == 0)
        return make_load(maker);
    Expr first = make_expr(maker, depth - 1);
    Sym sym = make_sym(maker);
    switch (pick(maker, 6)) {
    case 0:
        return expr_if(sym_lt(sym, sym_const(maker->pool, 5)), first, make_expr(maker, depth - 1));
    case 1:
        sym = sym_variable("r", sym_const(maker->pool, 1 + pick(maker, 3)));
        first = expr_add(first, make_bound(maker, sym, depth - 1));
        return expr_reduce(operators[pick(maker, 2)], sym, first);
    case 2:
        sym = sym_symbol(maker->pool, "l", 0, 4);
        return expr_let(sym, expr_binary(EXPR_MOD, expr_cast(first, DTYPE_I64), expr_number(maker->pool, DTYPE_I64, 5)),
                        make_bound(maker, sym, depth - 1));
    case 3:
        return expr_select(expr_binary(EXPR_LT, first, expr_cast(expr_index(sym), DTYPE_F32)), first, make_load(maker));
    case 4:
        return expr_mul(first, make_load(maker));
    default: {
        ExprOp op = operators[pick(maker, 4)];
        return expr_binary(op, first, make_expr(maker, depth - 1));
    }
    }
}

static void check_range(const Tabulation *table, int64_t begin, int64_t end) {
    float *out = test_malloc((size_t)(end - begin) * sizeof(float));
    assert_null(tabulate(table, begin, end, out));
    Walk walk = {.count = table->shape.rank};
    for (int64_t i = begin; i < end; i++) {
        int64_t rest = i;
        for (int axis = table->shape.rank - 1; axis >= 0; axis--) {
            walk.symbols[axis] = table->index.at[axis];
            walk.values[axis] = rest % table->shape.dims[axis]->value;
            rest /= table->shape.dims[axis]->value;
        }
        assert_true(out[i - begin] == walk_expr(&walk, table->element).f);
    }
    test_free(out);
}

static void random_expressions_match_a_walk(void **state) {
    Builder *b = *state;
    const Shape *shapes[] = {SHAPE(3, 1, 4, 7), SHAPE(2, 300, 1), SHAPE(1), SHAPE(5, 16)};
    Maker maker = {
        .pool = b->pool, .seed = 1, .buffers = {{.dtype = DTYPE_F32}, {.dtype = DTYPE_F16}, {.dtype = DTYPE_I8}}};
    void *blocks[COUNT_OF(maker.buffers)];
    for (int i = 0; i < COUNT_OF(maker.buffers); i++) {
        DType dtype = maker.buffers[i].dtype;
        blocks[i] = malloc((size_t)dtype_bytes(dtype, DATA_LENGTH) + 1); /* so that a sanitizer sees a stray load */
        char *unaligned = (char *)blocks[i] + 1;
        for (int j = 0; j < DATA_LENGTH; j++)
            scalar_store(dtype, unaligned, j, scalar_cast((Scalar){.i = pick(&maker, 11) - 5}, DTYPE_I64, dtype));
        maker.buffers[i].data = unaligned;
    }
    for (int round = 0; round < 1000; round++) {
        Tabulation table = {.dtype = DTYPE_F32, .shape = *shapes[round % COUNT_OF(shapes)]};
        table.index = index_variables(&table.shape);
        memcpy(maker.scope, table.index.at, sizeof table.index.at);
        maker.scope_count = table.shape.rank;
        table.element = make_expr(&maker, round % 5);
        int64_t count = shape_static_count(&table.shape);
        int64_t middle = pick(&maker, count);
        check_range(&table, 0, middle);
        check_range(&table, middle, count);
    }
    for (int i = 0; i < COUNT_OF(blocks); i++)
        free(blocks[i]);
}

static void a_branch_not_taken_neither_loads_nor_fails(void **state) {
    Builder *b = *state;
    static const float data[] = {7};
    static const Failure failure = {.code = "failed"};
    Buffer buffer = {.dtype = DTYPE_F32, .data = data};
    Tabulation table = {.dtype = DTYPE_F32, .shape = *SHAPE(2, 2)};
    table.index = index_variables(&table.shape);
    Sym place = sym_add(table.index.at[0], table.index.at[1]);
    Expr far = expr_load(&buffer, sym_times(place, INT64_C(1) << 44));
    Expr at_origin = expr_condition(sym_eq(place, NUMBER(0)));
    Expr zero = expr_number(b->pool, DTYPE_F32, 0);
    float out[4];
    table.element = expr_if(at_origin->sym, expr_check(at_origin, far, &failure), zero);
    assert_null(tabulate(&table, 0, 4, out));
    assert_memory_equal(out, ((float[]){7, 0, 0, 0}), sizeof out);
    table.element = expr_check(at_origin, zero, &failure);
    assert_ptr_equal(tabulate(&table, 0, 4, out), &failure);
}

static void a_long_sum_keeps_its_precision(void **state) {
    Builder *b = *state;
    Expr term = expr_number(b->pool, DTYPE_F32, 0.1);
    Tabulation table = {.dtype = DTYPE_F32, .element = expr_reduce(EXPR_ADD, sym_variable("r", NUMBER(1 << 20)), term)};
    float sum = 0;
    assert_null(tabulate(&table, 0, 1, &sum));
    assert_true(sum == 0.1F * (1 << 20));
}

static void fused_products_and_bit_casts(void **state) {
    Builder *b = *state;
    Tabulation table = {.dtype = DTYPE_U32, .shape = *SHAPE(2)};
    table.index = index_variables(&table.shape);
    Expr x = expr_cast(expr_index(sym_plus(table.index.at[0], 1)), DTYPE_F32);
    table.element = expr_bitcast(expr_fma(x, x, x), DTYPE_U32);
    float out[2];
    assert_null(tabulate(&table, 0, 2, out));
    assert_memory_equal(out, ((float[]){2, 6}), sizeof out);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        BUILDER_TEST(random_expressions_match_a_walk),
        BUILDER_TEST(a_branch_not_taken_neither_loads_nor_fails),
        BUILDER_TEST(a_long_sum_keeps_its_precision),
        BUILDER_TEST(fused_products_and_bit_casts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
