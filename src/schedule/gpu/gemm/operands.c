/* Reads a contraction's operands, and packs its weights. Quantized weights stay so, and are decoded as they are read.
 */
#include "schedule/gpu/gemm/operands.h"

#include "loop/analysis.h"
#include "ops/constant.h"
#include "ops/ops.h"
#include "schedule/gpu/overflow.h"
#include "schedule/gpu/schedule.h"
#include "schedule/quantized_weights.h"

enum { MAX_REPEATED_COST = 4 };
enum { PACKED_ALONG_TERMS = -1, PACKED_ALONG_COLUMNS = -2 }; /* parts of an Origin, beside each QuantizedPart */

/* Where the right operand's axes should lie, for threads that read along its terms or along its columns. */
static Ints weight_order(const Node *node, bool along_terms) {
    int rank = node->operands[RIGHT]->shape.rank, columns = node->op == &op_conv ? 0 : rank - 1;
    Ints order = {0};
    for (int axis = 0; node->op == &op_matmul && axis < rank - 2; axis++)
        order.at[order.count++] = axis;
    if (along_terms)
        order.at[order.count++] = columns;
    for (int axis = 2; node->op == &op_conv && axis < rank; axis++)
        order.at[order.count++] = axis;
    order.at[order.count++] = node->op == &op_conv ? 1 : rank - 2;
    if (!along_terms)
        order.at[order.count++] = columns;
    return order;
}

/* Tensor cores truncate the low 13 bits, so adding half of 2^13 rounds. That would turn some NaNs into zeros. */
static Expr round_to_tf32(Expr value) {
    Expr bits = expr_add(expr_bitcast(value, DTYPE_U32), expr_number(value->pool, DTYPE_U32, 0x1000));
    bits = expr_binary(EXPR_AND, bits, expr_number(value->pool, DTYPE_U32, 0xffffe000));
    return expr_select(expr_binary(EXPR_EQ, value, value), expr_bitcast(bits, DTYPE_F32), value);
}

/* A store to memory of a narrower format rounds by itself. */
static Expr round_for_storing(Expr element, const Arithmetic *arithmetic) {
    return arithmetic->uses_mma && arithmetic->formats[LEFT] == DTYPE_F32 ? round_to_tf32(element) : element;
}

void operand_prepare(Kernel *kernel, const Value *operand) {
    if (operand->constant_depth || !operand->node || !operand->node->fused)
        return;
    Tabulation table = kernel_tabulate(kernel, operand);
    if (!table.element->reduces && expr_cost(table.element, NULL) <= MAX_REPEATED_COST)
        return;
    gpu_store_fused(kernel, operand, dtype_is_packed(table.dtype) ? dtype_compute(table.dtype) : table.dtype);
}

static Held pack(Kernel *kernel, const Node *node, const Arithmetic *arithmetic) {
    const Value *weights = node->operands[RIGHT];
    Held packed = {.value = weights, .order = weight_order(node, arithmetic->uses_mma)};
    Tabulation table = {.dtype = arithmetic->formats[RIGHT], .shape = {.rank = packed.order.count}};
    for (int axis = 0; axis < packed.order.count; axis++)
        table.shape.dims[axis] = weights->shape.dims[packed.order.at[axis]];
    table.index = index_variables(&table.shape);
    Index source = {0};
    for (int axis = 0; axis < packed.order.count; axis++)
        source.at[packed.order.at[axis]] = table.index.at[axis];
    table.element = round_for_storing(constant_read(kernel->pool, weights, &source), arithmetic);
    Origin origin = {node->op == &op_matmul ? weights : NULL,
                     arithmetic->uses_mma ? PACKED_ALONG_TERMS : PACKED_ALONG_COLUMNS};
    packed.buffer = kernel_shared(kernel, &table, table.dtype, origin);
    return packed;
}

void operand_hold_weights(Kernel *kernel, const Node *node, Arithmetic arithmetic) {
    arithmetic.uses_mma = false;
    Held packed = pack(kernel, node, &arithmetic);
    kernel_hold(kernel, &packed);
}

/* Each part is [batch, column, word or block], so that the threads of a column read consecutive words. */
static Expr read_part(Kernel *kernel, const Value *weights, WeightOnly format, QuantizedPart part, const Index *index) {
    Pool *pool = kernel->pool;
    Shape batches = weights->shape;
    batches.rank -= 2;
    int64_t channels = part == PART_WORDS ? WORD_BITS / format.bits : format.block;
    Tabulation table = {.dtype = part == PART_WORDS    ? DTYPE_U32
                                 : part == PART_SCALES ? format.scale
                                                       : DTYPE_F32,
                        .shape = {3,
                                  {shape_count(pool, &batches), batches.dims[batches.rank + 1],
                                   sym_over(batches.dims[batches.rank], channels)}}};
    table.index = index_variables(&table.shape);
    table.element = quantized_part(weights, format, part, table.index.at[0], sym_times(table.index.at[2], channels),
                                   table.index.at[1]);
    Index batch = *index;
    batch.flat = NULL;
    Index place = {{index_flatten(pool, &batch, &batches), index->at[batches.rank + 1],
                    sym_over(index->at[batches.rank], channels)},
                   NULL};
    return expr_load(kernel_shared(kernel, &table, table.dtype, (Origin){weights, (int)part}),
                     index_flatten(pool, &place, &table.shape));
}

/* An element of a matmul's constant weights, if they are quantized; else NULL. */
static Expr read_quantized(Kernel *kernel, const Node *node, const Index *index) {
    Pool *pool = kernel->pool;
    const Value *weights = node->operands[RIGHT];
    WeightOnly format = node->op == &op_matmul ? weight_only_find(weights) : (WeightOnly){0};
    if (!format.bits)
        return NULL;
    Sym shift = quantized_shift(sym_mod(index->at[weights->shape.rank - 2], sym_const(pool, WORD_BITS / format.bits)));
    Expr field = expr_binary(EXPR_SHR, read_part(kernel, weights, format, PART_WORDS, index),
                             expr_cast(expr_index(shift), DTYPE_U32));
    field = expr_binary(EXPR_AND, field, expr_number(pool, DTYPE_U32, (1 << format.bits) - 1));
    Expr zero = format.zero ? format.zero : read_part(kernel, weights, format, PART_ZEROS, index);
    return expr_mul(expr_sub(expr_cast(field, DTYPE_F32), zero),
                    read_part(kernel, weights, format, PART_SCALES, index));
}

static Expr read_packed(Kernel *kernel, const Node *node, const Arithmetic *arithmetic, const Index *index) {
    Held packed = pack(kernel, node, arithmetic);
    return expr_load(packed.buffer, held_offset(kernel->pool, &packed, index));
}

static void set_element(Contraction *contraction, Side side, const Arithmetic *arithmetic, Expr rounded) {
    Expr element = arithmetic->uses_mma ? rounded : expr_cast(rounded, arithmetic->sum);
    contraction->elements[side] = side == LEFT ? expr_if(contraction_is_inside(contraction), element,
                                                         expr_number(element->pool, element->dtype, 0))
                                               : element;
}

void operand_provide(Contraction *contraction, Side side, const Arithmetic *arithmetic, Expr element) {
    DType format = arithmetic->formats[side];
    bool needs_cast = !arithmetic->uses_mma && contraction->node->operands[side]->dtype != format;
    set_element(contraction, side, arithmetic,
                needs_cast ? expr_cast(element, format) : round_for_storing(element, arithmetic));
}

void operand_read(Kernel *kernel, Contraction *contraction, Side side, const Arithmetic *arithmetic) {
    const Node *node = contraction->node;
    const Value *operand = node->operands[side];
    Index index = contraction_index(contraction, side);
    Expr element =
        side == RIGHT && operand->constant_depth
            ? read_quantized(kernel, node, &index)
            : overflow_check(kernel, kernel_read(kernel, operand, &index), operand->dtype, arithmetic->formats[side]);
    if (element)
        operand_provide(contraction, side, arithmetic, element);
    else
        set_element(contraction, side, arithmetic, read_packed(kernel, node, arithmetic, &index));
}

/* Weights that a lower precision rounds cannot serve as a table. */
Expr gpu_read_packed(Kernel *kernel, const Node *matmul, const Index *index) {
    const Value *weights = matmul->operands[RIGHT];
    if (dtype_compute(weights->dtype) != DTYPE_F32 || !shape_static_count(&weights->shape))
        return NULL;
    Index place = {0};
    for (int axis = 0, last = weights->shape.rank - 1; axis <= last; axis++)
        place.at[axis] = axis < last - 1 ? sym_const(kernel->pool, 0) : index->at[last - axis];
    Expr element = read_quantized(kernel, matmul, &place);
    if (element || (weights->dtype == DTYPE_F32 && kernel->target->precision != PRECISION_FLOAT32))
        return element;
    Arithmetic arithmetic = arithmetic_choose(kernel, matmul);
    return read_packed(kernel, matmul, &arithmetic, &place);
}
