/* The left operand of a GEMM. */
#include "schedule/cpu/gemm/operand.h"

#include "loop/analysis.h"
#include "schedule/cpu/map/map.h"

enum { MAX_STRIDED_LENGTH = 4 };

/* The index in `value` of a position that counts the padding, and the condition that it is not in the padding. */
static Index remove_padding(const Value *value, const Padding *padding, const Index *position, Sym *inside) {
    Index source = *position;
    *inside = sym_const(position->at[0]->pool, 1);
    for (int axis = 0; padding && axis < padding->window->kernel.count; axis++) {
        source.flat = NULL;
        source.at[axis + 1] = sym_sub(source.at[axis + 1], padding->window->before.dims[axis]);
        *inside = sym_and(*inside, sym_within(source.at[axis + 1], value->shape.dims[axis + 1]));
    }
    return source;
}

static Expr read_padded(Kernel *kernel, const Value *value, const Padding *padding, const Index *position) {
    Sym inside;
    Index source = remove_padding(value, padding, position, &inside);
    Expr element = kernel_read(kernel, value, &source);
    return padding ? expr_if(inside, element, padding->fill) : element;
}

static bool is_strided(Expr element, const Tabulation *table) {
    if (element->op != EXPR_LOAD || element->buffer->dtype != table->dtype)
        return false;
    for (int axis = 0; axis < table->shape.rank; axis++)
        if (!sym_is_const(table->index.at[axis]) && !sym_stride(element->sym, table->index.at[axis]))
            return false;
    return true;
}

static Expr read_pair(Kernel *kernel, const Value *value, const Padding *padding, const Tabulation *table) {
    int last = table->shape.rank - 1;
    Index high = table->index;
    high.at[last] = sym_add(high.at[last], table->shape.dims[last]);
    return expr_pair(read_padded(kernel, value, padding, &table->index), read_padded(kernel, value, padding, &high));
}

/* The same tensor with its last axis second. */
static Tabulation channels_first(Tabulation table) {
    for (int axis = table.shape.rank - 1; axis > 1; axis--) {
        Sym size = table.shape.dims[axis], variable = table.index.at[axis];
        table.shape.dims[axis] = table.shape.dims[axis - 1];
        table.index.at[axis] = table.index.at[axis - 1];
        table.shape.dims[axis - 1] = size;
        table.index.at[axis - 1] = variable;
    }
    return table;
}

/* In operators that have vector forms. */
Expr word_of_bytes(const Expr *bytes) {
    Pool *pool = bytes[0]->pool;
    Expr word = NULL;
    for (int i = 0; i < WORD_BYTES; i++) {
        Expr byte = expr_cast(expr_cast(bytes[i], DTYPE_U8), DTYPE_I32);
        word = i ? expr_add(word, expr_mul(byte, expr_number(pool, DTYPE_I32, 1 << 8 * i))) : byte;
    }
    return word;
}

Expr word_of_shorts(Expr low, Expr high) {
    Expr half = expr_cast(low, DTYPE_I32);
    half = low->dtype == DTYPE_U8 ? half : expr_binary(EXPR_AND, half, expr_number(low->pool, DTYPE_I32, UINT16_MAX));
    return expr_add(half, expr_mul(expr_cast(high, DTYPE_I32), expr_number(low->pool, DTYPE_I32, 1 << 16)));
}

static Sym channels_in_group(const Node *contraction) {
    const Shape *right = &contraction->operands[1]->shape;
    return right->dims[contraction->op == &op_conv ? 1 : right->rank - 2];
}

static Sym count_groups(const Node *contraction) {
    int64_t groups = contraction->op == &op_conv ? ((const ConvAttributes *)contraction->attributes)->groups : 1;
    return sym_const(channels_in_group(contraction)->pool, groups);
}

static Sym words_in_group(const Node *contraction, int terms) {
    Sym channels = channels_in_group(contraction);
    return sym_ceil_div(channels, sym_const(channels->pool, terms));
}

static Expr word_of(const Expr *parts, int terms) {
    return terms == WORD_BYTES ? word_of_bytes(parts) : word_of_shorts(parts[0], parts[1]);
}

static Expr read_word(Kernel *kernel, const Value *value, const Padding *padding, const Tabulation *table, int terms) {
    int last = table->shape.rank - 1;
    Sym channels = channels_in_group(kernel->contraction), words = words_in_group(kernel->contraction, terms);
    Sym inside, word = table->index.at[last];
    Index source = remove_padding(value, padding, &table->index, &inside);
    Sym group = sym_is(count_groups(kernel->contraction), 1) ? sym_const(kernel->pool, 0) : sym_div(word, words);
    word = sym_sub(word, sym_mul(group, words));
    Expr parts[WORD_BYTES] = {0}, fills[WORD_BYTES] = {0}, none = expr_number(kernel->pool, DTYPE_U8, 0);
    source.flat = NULL;
    for (int i = 0; i < terms; i++) {
        Sym channel = terms == WORD_BYTES ? sym_plus(sym_times(word, terms), i) : sym_add(word, sym_times(words, i));
        source.at[last] = sym_add(sym_mul(group, channels), channel);
        parts[i] = expr_if(sym_lt(channel, channels), kernel_read(kernel, value, &source), none);
        fills[i] = padding ? padding->fill : none;
    }
    return expr_if(inside, word_of(parts, terms), word_of(fills, terms));
}

bool operand_is_planar(Kernel *kernel, const Value *value) {
    Index index = index_variables(&value->shape);
    Sym channel = index.at[value->shape.rank - 1];
    return !sym_is_const(channel) && !expr_is_all_vectors(kernel_read(kernel, value, &index), channel);
}

/* Whether a run of bytes can go on from one pixel into the next, if it has to. */
static bool has_long_runs(const Tabulation *table) {
    int last = table->shape.rank - 1;
    return table->shape.dims[last]->low >= WORD_BYTES || sym_is_const(table->index.at[last - 1]) ||
           sym_stride(table->element->sym, table->index.at[last - 1]) == table->shape.dims[last];
}

Operand operand_locate(Kernel *kernel, const Value *value, const Padding *padding, OperandForm form) {
    int terms = form == OPERAND_WORDS ? WORD_BYTES : form == OPERAND_SHORTS ? 2 : 0; /* uint8s in a word */
    Tabulation table = {.dtype = terms ? DTYPE_I32 : dtype_compute(value->dtype), .shape = value->shape};
    int last = table.shape.rank - 1;
    for (int axis = 0; padding && axis < padding->window->kernel.count; axis++) {
        Sym more = sym_add(padding->window->before.dims[axis], padding->window->after.dims[axis]);
        table.shape.dims[axis + 1] = sym_add(table.shape.dims[axis + 1], more);
    }
    padding = shape_equal(&table.shape, &value->shape) ? NULL : padding;
    table.shape.dims[last] =
        terms ? sym_mul(count_groups(kernel->contraction), words_in_group(kernel->contraction, terms))
              : sym_over(table.shape.dims[last], form == OPERAND_PAIRED ? 2 : 1);

    table.index = index_variables(&table.shape);
    table.element = form == OPERAND_PAIRED ? read_pair(kernel, value, padding, &table)
                    : terms                ? read_word(kernel, value, padding, &table, terms)
                                           : read_padded(kernel, value, padding, &table.index);

    Sym column = table.index.at[last];
    bool repeats = form != OPERAND_STRIDED && !symset_has(table.element->symbols, column); /* as a broadcast does */
    Sym stride =
        is_strided(table.element, &table) && !sym_is_const(column) ? sym_stride(table.element->sym, column) : NULL;
    bool is_dense = sym_is_const(column) || (stride && sym_is(stride, 1)) ||
                    (!repeats && expr_is_all_vectors(table.element, column));
    bool may_stride = form == OPERAND_STRIDED && table.shape.dims[last]->high <= MAX_STRIDED_LENGTH;
    if (is_strided(table.element, &table) && (is_dense || may_stride) &&
        (form != OPERAND_BYTES || has_long_runs(&table)))
        return (Operand){table.element->buffer, table.shape, table.index, table.element->sym};
    /* A channels-first image is padded in that layout, in whole vectors. */
    Tabulation layout = may_stride && !is_dense ? channels_first(table) : table;
    const Buffer *copy = schedule_temporary(kernel, &layout,
                                            padding                  ? "pad"
                                            : form == OPERAND_PAIRED ? "round"
                                            : form == OPERAND_SHORTS ? "widen"
                                                                     : "gather operand");
    return (Operand){copy, table.shape, table.index, index_flatten(kernel->pool, &layout.index, &layout.shape)};
}

Operand operand_locate_anywhere(Kernel *kernel, const Value *value, bool transposes) {
    Tabulation table = kernel_tabulate(kernel, value), layout = table;
    table.dtype = layout.dtype = DTYPE_F32;
    if (is_strided(table.element, &table))
        return (Operand){table.element->buffer, table.shape, table.index, table.element->sym};
    for (int last = table.shape.rank - 1, i = 0; transposes && i < 2; i++) {
        layout.shape.dims[last - i] = table.shape.dims[last - 1 + i];
        layout.index.at[last - i] = table.index.at[last - 1 + i];
    }
    const Buffer *copy = schedule_temporary(kernel, &layout, "gather operand");
    return (Operand){copy, table.shape, table.index, index_flatten(kernel->pool, &layout.index, &layout.shape)};
}

Sym operand_stride(const Operand *operand, int axis) {
    Sym variable = operand->index.at[axis];
    return sym_is_const(variable) ? variable : sym_stride(operand->offset, variable);
}

Sym operand_offset(const Operand *operand, const Index *position) {
    Pool *pool = operand->offset->pool;
    Sym offset = operand->offset;
    /* Each run of axes that is dense in memory is flattened as a tensor of its own. */
    Shape run = {0};
    Index within = {0};
    Sym run_stride = sym_const(pool, 0);
    for (int axis = 0; axis < operand->shape.rank; axis++) {
        if (sym_is_const(operand->index.at[axis]))
            continue;
        Sym stride = operand_stride(operand, axis);
        offset = sym_sub(offset, sym_mul(stride, operand->index.at[axis]));
        if (run_stride != sym_mul(stride, operand->shape.dims[axis])) {
            offset = sym_add(offset, sym_mul(index_flatten(pool, &within, &run), run_stride));
            run.rank = 0;
        }
        within.at[run.rank] = position->at[axis];
        run.dims[run.rank++] = operand->shape.dims[axis];
        run_stride = stride;
    }
    return sym_add(offset, sym_mul(index_flatten(pool, &within, &run), run_stride));
}
