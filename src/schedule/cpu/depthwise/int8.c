/* The sums of a depthwise convolution of uint8 by int8.
 *
 * A dot product takes four terms in each lane, but no four terms of one channel are adjacent in memory. So each column
 * of the input under the window is gathered into words, a row to a byte, and a word then serves every output that its
 * column reaches. Term t of a column is channel t % group of the lane's group, in row t / group of the window. */
#include "base/integer.h"
#include "loop/lower.h"
#include "ops/constant.h"
#include "schedule/cpu/depthwise/depthwise.h"

enum { MAX_WORDS = 6 }; /* for a column; they are unrolled */

static int count_terms(const Depthwise *d) {
    return (int)d->down.kernel * d->group;
}

static int count_words(const Depthwise *d) {
    return (int)int_ceil_div(count_terms(d), WORD_BYTES);
}

bool depthwise_suits_bytes(const Depthwise *d) {
    return d->kernel->target->dot_features && d->multiplier == 1 && d->input.shape.rank <= 4 &&
           d->across.kernel <= MAX_WINDOW_WIDTH && d->down.kernel <= MAX_WINDOW_WIDTH && count_words(d) <= MAX_WORDS;
}

Sym depthwise_first_channel(const Depthwise *d, Sym vector) {
    return sym_min(sym_times(vector, d->lanes), sym_const(vector->pool, int_max(d->channels - d->lanes, 0)));
}

/* [vector of channels, word, window column, lane] */
const Buffer *depthwise_pack_bytes(const Depthwise *d, const Value *weights) {
    Pool *pool = d->kernel->pool;
    const int64_t dims[] = {int_ceil_div(d->channels, d->lanes), count_words(d), d->across.kernel, d->lanes};
    Tabulation table = {.dtype = DTYPE_I32, .shape = shape_from_ints(pool, dims, COUNT_OF(dims))};
    table.index = index_variables(&table.shape);
    const Sym *at = table.index.at;
    Sym channel = sym_add(depthwise_first_channel(d, at[0]), at[3]);
    Expr bytes[WORD_BYTES];
    for (int i = 0; i < WORD_BYTES; i++) {
        Sym term = sym_plus(sym_times(at[1], WORD_BYTES), i);
        Index source = {{channel, sym_mod(term, sym_const(pool, d->group)), sym_over(term, d->group)}, NULL};
        source.at[weights->shape.rank - 1] = at[2];
        Sym exists =
            sym_and(sym_lt(channel, sym_const(pool, d->channels)), sym_lt(term, sym_const(pool, count_terms(d))));
        bytes[i] = expr_if(exists, constant_read(pool, weights, &source), expr_number(pool, DTYPE_I8, 0));
    }
    table.element = word_of_bytes(bytes);
    return kernel_packed(d->kernel, &table);
}

/* A row in the padding is read from the nearest real one, and ignored. */
void depthwise_locate_rows(const Depthwise *d, Strip *strip) {
    Function *function = d->function;
    Sym zero = sym_const(function->pool, 0);
    for (int tap = 0; tap < d->down.kernel; tap++) {
        Sym y = sym_plus(strip->top, tap * d->down.dilation);
        Sym nearest = loop_bind(function, "y", sym_max(sym_min(y, sym_plus(d->down.input, -1)), zero));
        Index start = depthwise_index(d->input.shape.rank, strip->image, zero, nearest, zero, zero);
        strip->rows[tap] = loop_view(function, d->input.buffer, operand_offset(&d->input, &start));
        strip->present[tap] = loop_define(function, expr_condition(sym_within(y, d->down.input)));
    }
    Expr fill = expr_cast(lower(scope_create(function, d->lanes), d->fill), DTYPE_I32);
    strip->fill =
        loop_define(function, expr_splat(expr_mul(fill, expr_number(function->pool, DTYPE_I32, 0x01010101)), d->lanes));
}

static Expr gather_word(const Depthwise *d, const Strip *strip, int word, Sym x) {
    Function *function = d->function;
    Expr words = loop_define(function, strip->fill);
    Sym offset = sym_add(sym_mul(x, operand_stride(&d->input, d->input.shape.rank - 2)), strip->channel);
    Sym has_rows = sym_lt(sym_const(function->pool, 0), d->down.input);
    loop_if(function, expr_condition(sym_and(depthwise_has_column(d, strip, x), has_rows)));
    for (int term = word * WORD_BYTES; term < int_min((int64_t)(word + 1) * WORD_BYTES, count_terms(d));
         term += d->group) {
        int tap = term / d->group;
        Expr pixel = expr_load_vector(strip->rows[tap], offset, d->lanes, strip->active);
        loop_assign(function, words, expr_insert(words, pixel, strip->present[tap], d->group, term));
    }
    loop_end(function);
    return words;
}

void depthwise_accumulate_bytes(const Depthwise *d, const Strip *strip, Sym vector, const Expr *sums) {
    Function *function = d->function;
    Sym left = sym_sub(sym_times(strip->x, d->across.stride), d->across.before);
    for (int word = 0; word < count_words(d); word++) {
        Expr taps[MAX_WINDOW_WIDTH];
        depthwise_load_taps(d, sym_times(sym_plus(sym_times(vector, count_words(d)), word), d->across.kernel),
                            (int)d->across.kernel, taps);
        for (int64_t column = 0; column <= depthwise_reach(d, d->across.kernel); column++) {
            Expr words = NULL;
            for (int output = 0; output < d->strip; output++) {
                int tap = depthwise_tap(d, d->across.kernel, column, output);
                if (tap < 0)
                    continue;
                words = words ? words : gather_word(d, strip, word, sym_plus(left, column));
                loop_assign(function, sums[output],
                            expr_primitive("tn_dot_vi32", DTYPE_I32, d->lanes, words, taps[tap], sums[output]));
            }
        }
    }
}
