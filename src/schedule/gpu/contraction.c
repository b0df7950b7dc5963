/* Describes matmul and convolution as sums of products, and reads their operands. A convolution's rows are its output
 * pixels, its terms run over the window and then the channels, and its batches are its groups. */
#include "schedule/gpu/contraction.h"

#include "base/integer.h"
#include "loop/analysis.h"
#include "ops/constant.h"
#include "ops/ops.h"
#include "schedule/gpu/schedule.h"

#include <math.h>

enum { MAX_REPEATED_COST = 4, CHUNK_ELEMENTS = 1 << 16 };

static Shape sub_shape(const Shape *shape, int begin, int end) {
    Shape part = {0};
    for (int axis = begin; axis < end; axis++)
        part.dims[part.rank++] = shape->dims[axis];
    return part;
}

static Contraction with_sizes(const Node *node, const Shape *sizes) {
    Index variables = index_variables(sizes);
    return (Contraction){.node = node,
                         .batches = sizes->dims[0],
                         .sizes = {sizes->dims[1], sizes->dims[2]},
                         .terms = sizes->dims[3],
                         .batch = variables.at[0],
                         .outer = {variables.at[1], variables.at[2]},
                         .term = variables.at[3],
                         .inside = sym_const(sizes->dims[0]->pool, 1)};
}

static Contraction describe_matmul(Pool *pool, const Node *node, bool keeps_batches) {
    const Shape *shape = &node->results[0]->shape, *right = &node->operands[RIGHT]->shape;
    int last = shape->rank - 1, first_row_axis = last - 1;
    while (!keeps_batches && first_row_axis > 0 && sym_is(right->dims[first_row_axis - 1], 1))
        first_row_axis--;
    Sym terms = sym_is_const(right->dims[last - 1]) ? right->dims[last - 1] : node->operands[LEFT]->shape.dims[last];
    Contraction contraction =
        with_sizes(node, &(Shape){4,
                                  {shape_product(pool, shape, 0, first_row_axis),
                                   shape_product(pool, shape, first_row_axis, last), shape->dims[last], terms}});
    contraction.name = "matmul";
    contraction.result = index_around(shape, first_row_axis, last - first_row_axis,
                                      (Sym[]){contraction.batch, contraction.outer[LEFT], contraction.outer[RIGHT]});
    for (Side side = LEFT; side < SIDES; side++) {
        Index *index = &contraction.operands[side];
        for (int axis = 0; axis <= last; axis++)
            index->at[axis] =
                sym_is(node->operands[side]->shape.dims[axis], 1) ? sym_const(pool, 0) : contraction.result.at[axis];
        index->at[side == LEFT ? last : last - 1] = contraction.term;
    }
    return contraction;
}

static const char *name_conv(Arena *arena, const ConvAttributes *conv, const Shape *weights) {
    const char *kind = conv->groups == 1 ? "" : sym_is(weights->dims[1], 1) ? "depthwise " : "grouped ";
    Shape window = sub_shape(weights, 2, weights->rank);
    return arena_format(arena, "%sconv %s", kind, shape_text(arena, &window));
}

static Contraction describe_conv(Pool *pool, const Node *node) {
    const ConvAttributes *conv = node->attributes;
    const Window *window = &conv->window;
    const Shape *shape = &node->results[0]->shape, *weights = &node->operands[RIGHT]->shape;
    int last = shape->rank - 1;
    Shape pixels = sub_shape(shape, 0, last), depth = sub_shape(weights, 2, weights->rank);
    depth.dims[depth.rank++] = weights->dims[1];
    Sym outputs = sym_over(weights->dims[0], conv->groups);
    Contraction contraction = with_sizes(
        node,
        &(Shape){4, {sym_const(pool, conv->groups), shape_count(pool, &pixels), outputs, shape_count(pool, &depth)}});
    contraction.name = name_conv(pool->arena, conv, weights);

    Index *input = &contraction.operands[LEFT], *weight = &contraction.operands[RIGHT];
    Index tap = index_unflatten(contraction.term, &depth);
    *input = contraction.result = index_unflatten(contraction.outer[LEFT], &pixels);
    weight->at[0] = contraction.result.at[last] =
        sym_add(sym_mul(contraction.batch, outputs), contraction.outer[RIGHT]);
    weight->at[1] = tap.at[depth.rank - 1];
    contraction.result.flat = sym_add(sym_mul(contraction.outer[LEFT], shape->dims[last]), contraction.result.at[last]);
    input->at[last] = sym_add(sym_mul(contraction.batch, weights->dims[1]), weight->at[1]);
    input->flat = NULL;
    for (int axis = 0; axis < window->kernel.count; axis++) {
        Sym origin = sym_sub(sym_times(input->at[axis + 1], window->strides.at[axis]), window->before.dims[axis]);
        input->at[axis + 1] = sym_add(origin, sym_times(tap.at[axis], window->dilations.at[axis]));
        weight->at[axis + 2] = tap.at[axis];
        if (!sym_is(window->before.dims[axis], 0) || !sym_is(window->after.dims[axis], 0))
            contraction.inside = sym_and(contraction.inside,
                                         sym_within(input->at[axis + 1], node->operands[LEFT]->shape.dims[axis + 1]));
    }
    return contraction;
}

Contraction contraction_describe(Pool *pool, const Node *node, bool keeps_batches) {
    return node->op == &op_conv ? describe_conv(pool, node) : describe_matmul(pool, node, keeps_batches);
}

Sym contraction_flops(const Contraction *contraction) {
    return sym_times(shape_count(contraction->terms->pool, &(Shape){4,
                                                                    {contraction->batches, contraction->sizes[LEFT],
                                                                     contraction->sizes[RIGHT], contraction->terms}}),
                     2);
}

Ints contraction_weight_order(const Node *node, bool along_terms) {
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

/* Scales that were folded into weights can take them out of float16's range, or leave it few digits for them. */
static bool fits_float16(Pool *pool, const Value *operand) {
    if (!operand->constant_depth)
        return true;
    Tabulation table = constant_tabulation(pool, operand);
    float *chunk = ARENA_ARRAY(pool->nodes, float, CHUNK_ELEMENTS), largest = 0;
    int64_t count = shape_static_count(&operand->shape);
    for (int64_t begin = 0; begin < count; begin += CHUNK_ELEMENTS) {
        int64_t end = int_min(begin + CHUNK_ELEMENTS, count);
        if (tabulate(&table, begin, end, chunk))
            return false;
        for (int64_t i = 0; i < end - begin; i++)
            largest = fabsf(chunk[i]) > largest ? fabsf(chunk[i]) : largest;
    }
    return largest <= dtype_largest(DTYPE_F16) && (largest >= 0x1p-12F || largest == 0);
}

Arithmetic arithmetic_choose(const Kernel *kernel, const Node *node) {
    const Target *target = kernel->target;
    DType left = node->operands[LEFT]->dtype, right = node->operands[RIGHT]->dtype;
    if (left == DTYPE_F32 && target->precision == PRECISION_BFLOAT16)
        left = right = DTYPE_BF16;
    if (left == DTYPE_F32 && target->precision == PRECISION_FLOAT16 &&
        fits_float16(kernel->pool, node->operands[LEFT]) && fits_float16(kernel->pool, node->operands[RIGHT]))
        left = right = DTYPE_F16;
    bool suits_mma = left == DTYPE_F16 || left == DTYPE_BF16 || (left == DTYPE_U8 && right == DTYPE_I8) ||
                     (left == DTYPE_F32 && target->precision == PRECISION_TF32);
    return (Arithmetic){{left, right}, dtype_compute(node->results[0]->dtype), suits_mma && target->gpu->tensor_lanes};
}

/* Tensor cores truncate the low 13 bits, so adding half of 2^13 rounds. That would turn some NaNs into zeros. */
static Expr round_to_tf32(Expr value) {
    Expr bits = expr_add(expr_bitcast(value, DTYPE_U32), expr_number(value->pool, DTYPE_U32, 0x1000));
    return expr_select(expr_binary(EXPR_EQ, value, value), expr_bitcast(bits, DTYPE_F32), value);
}

/* A store to memory of a narrower format rounds by itself. */
static Expr round_for_storing(Expr element, const Arithmetic *arithmetic) {
    return arithmetic->uses_mma && arithmetic->formats[LEFT] == DTYPE_F32 ? round_to_tf32(element) : element;
}

void contraction_prepare(Kernel *kernel, const Value *operand) {
    if (operand->constant_depth || !operand->node || !operand->node->fused)
        return;
    Tabulation table = kernel_tabulate(kernel, operand);
    if (!table.element->reduces && expr_cost(table.element, NULL) <= MAX_REPEATED_COST)
        return;
    table.dtype = dtype_is_packed(table.dtype) ? dtype_compute(table.dtype) : table.dtype;
    kernel_hold(kernel, &(Held){.value = operand, .buffer = gpu_schedule_temporary(kernel, &table, "operand")->buffer});
}

const Buffer *contraction_pack(Kernel *kernel, const Value *weights, const Ints *order, const Arithmetic *arithmetic) {
    Tabulation table = {.dtype = arithmetic->formats[RIGHT], .shape = {.rank = order->count}};
    for (int axis = 0; axis < order->count; axis++)
        table.shape.dims[axis] = weights->shape.dims[order->at[axis]];
    table.index = index_variables(&table.shape);
    Index source = {0};
    for (int axis = 0; axis < order->count; axis++)
        source.at[order->at[axis]] = table.index.at[axis];
    table.element = round_for_storing(constant_read(kernel->pool, weights, &source), arithmetic);
    return kernel_constant(kernel, &table);
}

void contraction_read(Kernel *kernel, Contraction *contraction, Side side, const Arithmetic *arithmetic) {
    const Value *operand = contraction->node->operands[side];
    Expr element;
    if (side == RIGHT && operand->constant_depth) {
        Held packed = {.value = operand, .order = contraction_weight_order(contraction->node, arithmetic->uses_mma)};
        element = expr_load(contraction_pack(kernel, operand, &packed.order, arithmetic),
                            held_offset(kernel->pool, &packed, &contraction->operands[side]));
    } else {
        element = round_for_storing(kernel_read(kernel, operand, &contraction->operands[side]), arithmetic);
        if (!arithmetic->uses_mma && operand->dtype != arithmetic->formats[side])
            element = expr_cast(element, arithmetic->formats[side]);
    }
    if (!arithmetic->uses_mma)
        element = expr_cast(element, arithmetic->sum);
    contraction->elements[side] =
        side == LEFT ? expr_if(contraction->inside, element, expr_number(kernel->pool, element->dtype, 0)) : element;
}
