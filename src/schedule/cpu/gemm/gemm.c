/* Matmul as a Gemm, and the packing of any Gemm's right matrices. */
#include "schedule/cpu/gemm/gemm.h"

#include "base/integer.h"
#include "loop/analysis.h"
#include "schedule/cpu/map/map.h"

static void locate_left(Kernel *kernel, Gemm *gemm, OperandForm form) {
    const Contraction *matmul = &gemm->contraction;
    if (form == OPERAND_BYTES && (!sym_is_const(matmul->terms) || matmul->terms->value < WORD_BYTES))
        form = OPERAND_WORDS;
    Operand operand = operand_locate(kernel, matmul->node->operands[LEFT], NULL, form);
    Index start = matmul->result;
    start.at[operand.shape.rank - 1] = sym_const(kernel->pool, 0);
    gemm->left = operand.buffer;
    gemm->left_offset = operand_offset(&operand, &start);
    gemm_add_channels(gemm, &operand, form);
}

Gemm gemm_of_matmul(const Contraction *matmul) {
    return (Gemm){.contraction = *matmul, .row_floats = sym_typical(matmul->terms), .locate_left = locate_left};
}

/* EXPR_PAIR, in operators that the evaluator has. */
static Expr pair_bits(Expr low, Expr high) {
    low = expr_bitcast(expr_cast(low, DTYPE_BF16), DTYPE_U32);
    high = expr_bitcast(expr_cast(high, DTYPE_BF16), DTYPE_U32);
    return expr_binary(EXPR_OR, expr_binary(EXPR_SHR, low, expr_number(low->pool, DTYPE_U32, 16)), high);
}

/* A panel's depth is [outer, step]. The outer axis is normally the window's taps. Where the left matrix is dense bytes,
 * it is their contiguous runs, each of which may hold several taps. */
static bool runs_span_taps(const Gemm *gemm) {
    return gemm->run && sym_typical(gemm->contraction.channels) % WORD_BYTES;
}

static Expr read_weight(Kernel *kernel, const Gemm *gemm, const Sym *at, Sym column, int byte) {
    Pool *pool = kernel->pool;
    Sym channels = gemm->contraction.channels, fresh = sym_times(at[3], WORD_BYTES);
    Sym tap = at[2], channel = sym_plus(fresh, byte), counts = sym_lt(channel, channels);
    if (runs_span_taps(gemm)) {
        Sym place = sym_plus(sym_min(fresh, sym_const(pool, gemm->run - WORD_BYTES)), byte);
        Sym term = sym_add(sym_times(at[2], gemm->run), place);
        tap = sym_div(term, channels);
        channel = sym_mod(term, channels);
        counts = sym_le(fresh, place);
    }
    Expr weight = contraction_read_right(kernel, &gemm->contraction, at[0], (Term){tap, channel}, column);
    return expr_if(counts, weight, expr_number(pool, weight->dtype, 0));
}

static Expr read_step(Kernel *kernel, const Gemm *gemm, const Tabulation *table, const MicroKernel *micro) {
    const Contraction *contraction = &gemm->contraction;
    const Sym *at = table->index.at, *dims = table->shape.dims;
    Sym column = sym_add(sym_mul(at[1], dims[4]), at[4]);
    Expr terms[WORD_BYTES];
    if (micro->terms == WORD_BYTES) {
        for (int i = 0; i < WORD_BYTES; i++)
            terms[i] = read_weight(kernel, gemm, at, column, i);
        return word_of_bytes(terms);
    }
    terms[0] = contraction_read_right(kernel, contraction, at[0], (Term){at[2], at[3]}, column);
    if (micro->terms == 1)
        return terms[0];
    Sym partner = sym_add(at[3], dims[3]);
    terms[2] = terms[3] = expr_number(kernel->pool, terms[0]->dtype, 0);
    terms[1] = expr_if(sym_lt(partner, contraction->channels),
                       contraction_read_right(kernel, contraction, at[0], (Term){at[2], partner}, column), terms[2]);
    return micro->left == OPERAND_PAIRED ? pair_bits(terms[0], terms[1])
           : micro->panel == DTYPE_U16   ? expr_cast(word_of_bytes(terms), DTYPE_U16)
                                         : word_of_shorts(terms[0], terms[1]);
}

const Buffer *gemm_pack_right(Kernel *kernel, const Gemm *gemm, int64_t width, const MicroKernel *micro) {
    Pool *pool = kernel->pool;
    const Contraction *contraction = &gemm->contraction;
    Sym run = runs_span_taps(gemm) ? sym_const(pool, gemm->run) : contraction->channels;
    int64_t runs =
        runs_span_taps(gemm) ? contraction->taps * contraction->channels->value / gemm->run : contraction->taps;
    Tabulation table = {
        .dtype = micro->panel,
        .shape = {5,
                  {contraction->right_batches, sym_ceil_div(contraction->columns, sym_const(pool, width)),
                   sym_const(pool, runs), sym_ceil_div(run, sym_const(pool, micro->terms)), sym_const(pool, width)}}};
    table.index = index_variables(&table.shape);
    table.element = read_step(kernel, gemm, &table, micro);
    if (!contraction_has_weights(contraction))
        return schedule_temporary(kernel, &table, "pack");
    bool is_plain = contraction->node->op == &op_matmul && micro->terms == 1;
    return kernel_shared(kernel, &table, table.dtype, (Origin){is_plain ? contraction->right : NULL, 0});
}

void gemm_add_channels(Gemm *gemm, const Operand *operand, OperandForm form) {
    Depth *depth = &gemm->depth;
    Sym channels = gemm->contraction.channels, word = sym_const(channels->pool, WORD_BYTES);
    if (form == OPERAND_WORDS || form == OPERAND_SHORTS) {
        depth_add(depth, sym_ceil_div(channels, form == OPERAND_WORDS ? word : sym_const(word->pool, 2)),
                  sym_const(word->pool, 1));
    } else if (form == OPERAND_BYTES) {
        depth_add(depth, channels, sym_const(word->pool, 1));
        Sym run = depth->extents[--depth->count];
        gemm->run = run->value;
        depth->overlap = (int)(int_round_up(run->value, WORD_BYTES) - run->value);
        depth->extents[depth->count] = sym_ceil_div(run, word);
        depth->strides[depth->count++] = word;
    } else {
        depth_add(depth, sym_over(channels, form == OPERAND_PAIRED ? 2 : 1),
                  operand_stride(operand, operand->shape.rank - 1));
    }
}
