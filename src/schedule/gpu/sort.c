/* A merge sort with a thread for each key. A pass merges every 8 sorted runs into one: a thread counts, by a binary
 * search of each, the keys that go before its own, and stores it at that rank. No thread waits for another.
 *
 * A run keeps only its least `kept` keys, so for a small top-k each pass has an eighth of the last one's work. */
#include "schedule/gpu/sort.h"

#include "base/integer.h"
#include "loop/lower.h"
#include "schedule/gpu/schedule.h"
#include "schedule/gpu/stage.h"

enum { FAN_IN = 8, MOST_HALVINGS = 64 };
#define MOST_KEYS (INT64_C(1) << 36) /* more than any device holds */

typedef struct Pass {
    Function *function;
    const Buffer *keys;
    Sym length, row; /* of a row, and the offset of the thread's own */
    Sym span, held;  /* the columns from one run to the next, and the most that a run fills */
} Pass;

static Sym run_length(const Pass *pass, Sym start) {
    return sym_max(sym_min(pass->held, sym_sub(pass->length, start)), sym_const(start->pool, 0));
}

/* How many keys of the run at `start` go before `key`, which is in `column`. Equal keys keep their order. */
static Expr count_before(const Pass *pass, Sym start, Expr key, Sym column) {
    Function *function = pass->function;
    Pool *pool = function->pool;
    Expr one = expr_number(pool, DTYPE_I64, 1);
    Expr low = loop_define(function, expr_number(pool, DTYPE_I64, 0));
    Expr high = loop_define(function, expr_index(run_length(pass, start)));
    loop_for(function, "halving", sym_const(pool, MOST_HALVINGS));
    loop_if(function, expr_binary(EXPR_LT, low, high));
    Sym middle = sym_variable("middle", pass->length);
    loop_bind_symbol(function, middle, expr_binary(EXPR_SHR, expr_add(low, high), one));
    Sym place = sym_add(start, middle);
    Expr other = loop_define(function, expr_load(pass->keys, sym_add(pass->row, place)));
    loop_if(function, expr_select(expr_condition(sym_lt(place, column)), expr_binary(EXPR_LE, other, key),
                                  expr_binary(EXPR_LT, other, key)));
    loop_assign(function, low, expr_index(sym_plus(middle, 1)));
    loop_else(function);
    loop_assign(function, high, expr_index(middle));
    loop_end(function);
    loop_end(function);
    loop_break_if(function, expr_binary(EXPR_LE, high, low));
    loop_end(function);
    return low;
}

static void merge(Kernel *kernel, const Sorted *sorted, const Shape *shape, Sym kept, int number, int64_t span,
                  const char *purpose) {
    Pool *pool = kernel->pool;
    int from = number % 2;
    Pass pass = {.keys = sorted->keys[from], .length = shape->dims[1]};
    /* With a dynamic length this is a size of the launch, so that the passes share their code. */
    pass.span = sym_min(sym_const(pool, span), sym_max(pass.length, sym_const(pool, 1)));
    pass.held = sym_min(pass.span, kept);
    Shape threads = {3, {shape->dims[0], sym_ceil_div(pass.length, pass.span), pass.held}};
    Index own = gpu_open_grid(kernel, &threads, purpose, &pass.function);
    Function *function = pass.function;
    pass.row = sym_mul(own.at[0], pass.length);
    Sym column = loop_bind(function, "column", sym_add(sym_mul(own.at[1], pass.span), own.at[2]));
    loop_if(function, expr_condition(sym_lt(column, pass.length)));
    Expr key = loop_define(function, expr_load(pass.keys, sym_add(pass.row, column)));
    Expr count = loop_define(function, expr_number(pool, DTYPE_I64, 0));
    Sym first = sym_times(sym_over(own.at[1], FAN_IN), FAN_IN),
        run = loop_for(function, "run", sym_const(pool, FAN_IN));
    loop_assign(
        function, count,
        expr_add(count, count_before(&pass, loop_bind(function, "start", sym_mul(sym_add(first, run), pass.span)), key,
                                     column)));
    loop_end(function);

    Sym rank = sym_variable("rank", pass.length), to = sym_add(pass.row, sym_add(sym_mul(first, pass.span), rank));
    loop_bind_symbol(function, rank, count);
    loop_if(function, expr_condition(sym_lt(rank, kept)));
    const Buffer *origins = sorted->origins[!from];
    loop_store(function, sorted->keys[!from], to, key, NULL);
    loop_store(function, origins, to,
               number ? expr_load(sorted->origins[from], sym_add(pass.row, column))
                      : expr_cast(expr_index(column), origins->dtype),
               NULL);
    loop_end(function);
    loop_end(function);
    loop_end(function);
}

Sorted gpu_sort(Kernel *kernel, const Tabulation *keys, Sym kept, const char *purpose) {
    Pool *pool = kernel->pool;
    Sym length = keys->shape.dims[1], passes = sym_const(pool, 0);
    Sorted sorted;
    for (int i = 0; i < 2; i++) {
        sorted.keys[i] = gpu_temporary(kernel, keys->dtype, &keys->shape);
        sorted.origins[i] = gpu_temporary(kernel, length->high <= INT32_MAX ? DTYPE_I32 : DTYPE_I64, &keys->shape);
    }
    gpu_schedule_map(kernel, keys, sorted.keys[0], index_flatten(pool, &keys->index, &keys->shape),
                     arena_format(pool->arena, "%s: keys", purpose));
    int64_t span = 1;
    for (int number = 0; !number || span < int_min(length->high, MOST_KEYS); number++, span *= FAN_IN) {
        Sym is_needed = number ? sym_lt(sym_const(pool, span), length) : sym_const(pool, 1);
        Sym before = gpu_require(kernel, is_needed);
        merge(kernel, &sorted, &keys->shape, kept, number, span, arena_format(pool->arena, "%s: merge", purpose));
        kernel->condition = before;
        passes = sym_add(passes, is_needed);
    }
    sorted.is_in_second = sym_mod(passes, sym_const(pool, 2));
    return sorted;
}

Expr sorted_key(const Sorted *sorted, Sym offset) {
    return expr_if(sorted->is_in_second, expr_load(sorted->keys[1], offset), expr_load(sorted->keys[0], offset));
}

Expr sorted_origin(const Sorted *sorted, Sym offset) {
    return expr_cast(
        expr_if(sorted->is_in_second, expr_load(sorted->origins[1], offset), expr_load(sorted->origins[0], offset)),
        DTYPE_I64);
}
