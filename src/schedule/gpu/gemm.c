/* Matmul and convolution: the ways to compute one, ranked by the cost model, and the stages of each. */
#include "loop/analysis.h"
#include "ops/ops.h"
#include "schedule/gpu/axes.h"
#include "schedule/gpu/block.h"
#include "schedule/gpu/schedule.h"
#include "schedule/tuning.h"

#include <math.h>

enum {
    LAUNCH_CYCLES = 4500,
    UNTILED_RATE = 16, /* multiplications by one multiprocessor in a cycle, when each needs a load */
    UNTILED_CYCLES = 1500,
    FEWEST_SPLIT_STEPS = 2,
};

static int64_t splits_of(Method method) {
    return INT64_C(1) << (method - METHOD_BLOCKS);
}

static double typical(Sym size) {
    return (double)sym_typical(size);
}

static double tiled_cycles(const Gpu *gpu, const Contraction *contraction, const Block *block, int64_t splits) {
    double steps = ceil(typical(block_steps(block, contraction)) / (double)splits),
           batches = typical(contraction->batches);
    double tiles =
        batches * typical(block_tiles(block, contraction, LEFT)) * typical(block_tiles(block, contraction, RIGHT));
    double cycles = block_cycles(block, gpu, tiles * (double)splits, steps);
    if (splits == 1)
        return cycles;
    if (steps < FEWEST_SPLIT_STEPS)
        return INFINITY;
    double sums = batches * typical(contraction->sizes[LEFT]) * typical(contraction->sizes[RIGHT]) * (double)splits;
    return cycles + LAUNCH_CYCLES + 2 * sums / (gpu->units * 4.0);
}

static Choices rank_choices(const Kernel *kernel, const Contraction *contraction, const Arithmetic *arithmetic) {
    const Gpu *gpu = kernel->target->gpu;
    Arena *arena = kernel->pool->arena;
    Choices choices = {0};
    double multiply_adds = typical(contraction_flops(contraction)) / 2;
    choices_insert(arena, &choices,
                   (Choice){METHOD_THREADS, {1, 1}, UNTILED_CYCLES + multiply_adds / UNTILED_RATE / gpu->units, NULL});
    for (Block block = block_first(arithmetic); block.shape->words; block.shape++) {
        for (Method method = METHOD_BLOCKS; method <= METHOD_BLOCKS_16; method++) {
            double cycles = tiled_cycles(gpu, contraction, &block, splits_of(method));
            if (isfinite(cycles))
                choices_insert(arena, &choices,
                               (Choice){method, {block.shape->sizes[LEFT], block.shape->sizes[RIGHT]}, cycles, NULL});
        }
    }
    return choices;
}

/* The op's own meaning, with the weights laid out so that neighbouring threads read neighbouring ones. It serves
 * where tiles would be mostly empty: depthwise convolution, small groups, and a vector times a matrix. */
static void schedule_untiled(Kernel *kernel, const Contraction *contraction, Arithmetic arithmetic) {
    const Value *weights = contraction->node->operands[RIGHT];
    if (weights->constant_depth) {
        Held packed = {.value = weights, .order = contraction_weight_order(contraction->node, false)};
        arithmetic.uses_mma = false;
        packed.buffer = contraction_pack(kernel, weights, &packed.order, &arithmetic);
        kernel_hold(kernel, &packed);
    }
    int first = kernel->stages.count;
    Tabulation table = kernel_tabulate(kernel, kernel->result);
    Sym offset = kernel_output_offset(kernel, index_flatten(kernel->pool, &table.index, &table.shape));
    gpu_schedule_map(kernel, &table, kernel->output, offset, contraction->name);
    kernel->stages.at[first].flops = contraction_flops(contraction);
}

static void emit_tiles(Kernel *kernel, const Contraction *contraction, Block block, const Destination *destination,
                       Sym split) {
    Pool *pool = kernel->pool;
    Sym splits = sym_is_const(split) ? sym_const(pool, 1) : split->extent;
    Shape tasks = {4,
                   {splits, contraction->batches, block_tiles(&block, contraction, LEFT),
                    block_tiles(&block, contraction, RIGHT)}};
    const char *algorithm =
        arena_format(pool->arena, "%s, %s%s", contraction->name, block_describe(pool->arena, &block),
                     sym_is(splits, 1) ? "" : arena_format(pool->arena, ", terms in %d parts", (int)splits->value));
    Function *function = gpu_add_stage(kernel, shape_count(pool, &tasks), block_threads(&block),
                                       contraction_flops(contraction), algorithm);
    block_start(&block, function);
    Index task = index_unflatten(function->task, &tasks);
    if (!sym_is_const(split))
        loop_bind_symbol(function, split, expr_index(task.at[0]));
    Work work = {.contraction = contraction, .steps = sym_ceil_div(block_steps(&block, contraction), splits)};
    work.first_step = sym_mul(split, work.steps);
    work.batch = loop_bind(function, "batch", task.at[1]);
    for (Side side = LEFT; side < SIDES; side++)
        work.tile[side] = loop_bind(function, "tile", task.at[2 + side]);
    block_compute(&block, &work, destination);
}

/* Split-K: with too few tiles to fill the device, each is summed in parts, by several blocks. A second stage adds those
 * up. */
static void schedule_tiled(Kernel *kernel, Contraction *contraction, Block block, int64_t splits) {
    Pool *pool = kernel->pool;
    for (Side side = LEFT; side < SIDES; side++)
        contraction_read(kernel, contraction, side, &block.arithmetic);
    Destination destination = {
        kernel_epilogue(kernel, contraction->node, kernel->result, &contraction->result, contraction->outer[RIGHT]),
        kernel->output, kernel_output_offset(kernel, contraction->result.flat)};
    if (splits == 1) {
        emit_tiles(kernel, contraction, block, &destination, sym_const(pool, 0));
        return;
    }
    Sym split = sym_variable("part", sym_const(pool, splits)), count = shape_count(pool, &kernel->result->shape);
    Destination parts = {{destination.epilogue.sum, destination.epilogue.sum},
                         kernel_temporary(kernel, block.arithmetic.sum, &(Shape){2, {split->extent, count}}),
                         sym_add(sym_mul(split, count), contraction->result.flat)};
    emit_tiles(kernel, contraction, block, &parts, split);
    Expr sum = expr_reduce(EXPR_ADD, split, expr_load(parts.buffer, parts.offset));
    Tabulation table = {kernel->result->dtype,
                        {3, {contraction->batches, contraction->sizes[LEFT], contraction->sizes[RIGHT]}},
                        {{contraction->batch, contraction->outer[LEFT], contraction->outer[RIGHT]}, NULL},
                        expr_replace(destination.epilogue.element, destination.epilogue.sum, sum)};
    gpu_schedule_map(kernel, &table, destination.buffer, destination.offset, "sum of parts");
}

bool gpu_schedule_gemm(Kernel *kernel) {
    const Node *node = kernel->contraction, *first = kernel_first_matmul(kernel);
    Arithmetic arithmetic = arithmetic_choose(kernel, node);
    for (Side side = LEFT; side < SIDES; side++)
        if (!shape_static_count(&node->operands[side]->shape) ||
            (first && !shape_static_count(&first->operands[side]->shape)))
            return false;
    if (arithmetic.sum != DTYPE_F32 && arithmetic.sum != DTYPE_I32)
        return false;
    if (first) {
        gpu_schedule_attention(kernel, first);
        return true;
    }
    for (Side side = LEFT; side < SIDES; side++)
        contraction_prepare(kernel, node->operands[side]);
    Contraction contraction = contraction_describe(kernel->pool, node, false);
    Choices choices = rank_choices(kernel, &contraction, &arithmetic);
    kernel->choices = choices.at;
    kernel->choice_count = choices.count;
    const Choice *choice = kernel->chosen = tuning_choose(kernel, &choices);
    if (choice->method == METHOD_THREADS) {
        schedule_untiled(kernel, &contraction, arithmetic);
        return true;
    }
    Block block = block_first(&arithmetic);
    while (block.shape->sizes[LEFT] != choice->tile.rows || block.shape->sizes[RIGHT] != choice->tile.vectors)
        block.shape++;
    schedule_tiled(kernel, &contraction, block, splits_of(choice->method));
    return true;
}
