/* Matmul and convolution: the ways to compute one, ranked by the cost model, and the stages of each. */
#include "base/integer.h"
#include "loop/analysis.h"
#include "ops/ops.h"
#include "schedule/gpu/gemm/operands.h"
#include "schedule/gpu/gemm/pipeline.h"
#include "schedule/gpu/gemm/variants.h"
#include "schedule/gpu/schedule.h"
#include "schedule/gpu/stage.h"
#include "schedule/tuning.h"

#include <math.h>

enum {
    LAUNCH_CYCLES = 4500,
    UNTILED_RATE = 16, /* multiplications by one multiprocessor in a cycle, when each needs a load */
    UNTILED_CYCLES = 1500,
    FEWEST_SPLIT_STEPS = 2,
    ROW_SLACK = 8, /* for strides, and for the terms of an offset that cancel */
};

/* One way to compute it. */
typedef struct Way {
    Method method;
    Block block; /* unless the method is METHOD_THREADS */
} Way;

typedef struct Gemm {
    Kernel *kernel;
    Contraction contraction;
    Arithmetic arithmetic;
    LIST(Way) ways;
} Gemm;

static int64_t splits_of(Method method) {
    return INT64_C(1) << (method - METHOD_BLOCKS);
}

static Sym steps_of(const Gemm *gemm, const Way *way) {
    return sym_ceil_div(block_steps(&way->block, &gemm->contraction),
                        sym_const(gemm->kernel->pool, splits_of(way->method)));
}

static void list_ways(Gemm *gemm, bool is_dynamic) {
    const Gpu *gpu = gemm->kernel->target->gpu;
    Arena *arena = gemm->kernel->pool->nodes;
    LIST_PUSH(arena, gemm->ways, (Way){.method = METHOD_THREADS});
    for (Block block = block_first(&gemm->arithmetic); block.shape->words; block.shape++) {
        block.is_dynamic = is_dynamic;
        pipeline_survey(&block, gpu, &gemm->contraction);
        for (Way way = {METHOD_BLOCKS, block}; way.method <= METHOD_BLOCKS_16; way.method++) {
            block_fit(&way.block, gpu, steps_of(gemm, &way), (Load){0});
            LIST_PUSH(arena, gemm->ways, way);
        }
    }
}

static double way_cycles(const void *user, int number, const Extents *extents) {
    const Gemm *gemm = user;
    const Gpu *gpu = gemm->kernel->target->gpu;
    const Way *way = &gemm->ways.at[number];
    double sums = extents->batches * extents->sizes[LEFT] * extents->sizes[RIGHT];
    if (way->method == METHOD_THREADS)
        return UNTILED_CYCLES + sums * extents->terms / UNTILED_RATE / gpu->units;
    double splits = (double)splits_of(way->method), blocks = splits * extents->batches;
    double steps = ceil(ceil(extents->terms / block_depth(&way->block)) / splits);
    for (Side side = LEFT; side < SIDES; side++)
        blocks *= ceil(extents->sizes[side] / way->block.shape->sizes[side]);
    double cycles = block_cycles(&way->block, gpu, blocks, steps);
    if (way->method == METHOD_BLOCKS)
        return cycles;
    return steps < FEWEST_SPLIT_STEPS ? INFINITY : cycles + LAUNCH_CYCLES + 2 * sums * splits / (gpu->units * 4.0);
}

static TileShape tile_of(const Way *way) {
    const BlockShape *shape = way->block.shape;
    return shape ? (TileShape){shape->sizes[LEFT], shape->sizes[RIGHT]} : (TileShape){1, 1};
}

/* A choice that was measured to beat the cost model's serves at every size. */
static Variants choose_variants(const Gemm *gemm) {
    Kernel *kernel = gemm->kernel;
    Extents typical = extents_typical(&gemm->contraction);
    Choices choices = {0};
    for (int i = 0; i < gemm->ways.count; i++) {
        Choice choice = {gemm->ways.at[i].method, tile_of(&gemm->ways.at[i]), way_cycles(gemm, i, &typical), NULL};
        if (isfinite(choice.cycles))
            choices_insert(kernel->pool->arena, &choices, choice);
    }
    kernel->choices = choices.at;
    kernel->choice_count = choices.count;
    const Choice *chosen = kernel->chosen = tuning_choose(kernel, &choices);
    if (chosen == choices.at)
        return variants_choose(&gemm->contraction, &(Candidates){gemm, gemm->ways.count, way_cycles});
    const Way *way = gemm->ways.at;
    while (way->method != chosen->method || tile_of(way).rows != chosen->tile.rows ||
           tile_of(way).vectors != chosen->tile.vectors)
        way++;
    return (Variants){{{(int)(way - gemm->ways.at), sym_const(kernel->pool, 1)}}, 1};
}

/* The op's own meaning, whose loops over a window need no divisions. It serves depthwise convolution and small groups,
 * where tiles would be mostly empty at any size. */
static void schedule_groups(const Gemm *gemm) {
    Kernel *kernel = gemm->kernel;
    int first = kernel->stages.count;
    if (gemm->contraction.node->operands[RIGHT]->constant_depth)
        operand_hold_weights(kernel, gemm->contraction.node, gemm->arithmetic);
    Tabulation table = kernel_tabulate(kernel, kernel->result);
    Sym offset = kernel_output_offset(kernel, index_flatten(kernel->pool, &table.index, &table.shape));
    gpu_schedule_map(kernel, &table, kernel->output, offset, gemm->contraction.name);
    kernel->stages.at[first].flops = contraction_flops(&gemm->contraction);
}

/* A reduction like any other, as suits a vector times a matrix. */
static void schedule_untiled(const Gemm *gemm, const Destination *destination) {
    const Contraction *contraction = &gemm->contraction;
    Expr sum = expr_mul(expr_cast(contraction->elements[LEFT], gemm->arithmetic.sum),
                        expr_cast(contraction->elements[RIGHT], gemm->arithmetic.sum));
    sum = sym_is_const(contraction->term) ? sum : expr_reduce(EXPR_ADD, contraction->term, sum);
    destination_map(gemm->kernel, destination, contraction, sum, contraction->name);
}

static void emit_tiles(const Gemm *gemm, const Way *way, const Destination *destination, Sym split) {
    Pool *pool = gemm->kernel->pool;
    const Contraction *contraction = &gemm->contraction;
    Block block = way->block;
    int splits = (int)splits_of(way->method);
    Shape tasks = {4,
                   {sym_const(pool, splits), contraction->batches, block_tiles(&block, contraction, LEFT),
                    block_tiles(&block, contraction, RIGHT)}};
    const char *algorithm =
        arena_format(pool->arena, "%s, %s%s", contraction->name, block_describe(pool->arena, &block),
                     splits == 1 ? "" : arena_format(pool->arena, ", terms in %d parts", splits));
    Function *function = gpu_add_stage(gemm->kernel, shape_count(pool, &tasks), block_threads(&block), NULL, algorithm);
    pipeline_start(&block, gemm->kernel, function);
    Index task = index_unflatten(function->task, &tasks);
    if (!sym_is_const(split))
        loop_bind_symbol(function, split, expr_index(task.at[0]));
    Work work = {.contraction = contraction, .steps = steps_of(gemm, way)};
    work.first_step = sym_mul(split, work.steps);
    work.batch = loop_bind(function, "batch", task.at[1]);
    for (Side side = LEFT; side < SIDES; side++)
        work.tile[side] = loop_bind(function, "tile", task.at[2 + side]);
    pipeline_accumulate(&block, &work);
    pipeline_store(&block, &work, block.sums, destination);
}

/* Split-K: with too few tiles to fill the device, each is summed in parts, by several blocks. A second stage adds those
 * up. */
static void schedule_split(const Gemm *gemm, const Way *way, const Destination *destination) {
    Kernel *kernel = gemm->kernel;
    Sym split = sym_variable("part", sym_const(kernel->pool, splits_of(way->method)));
    Sym count = shape_count(kernel->pool, &kernel->result->shape);
    Destination parts = {{destination->epilogue.sum, destination->epilogue.sum},
                         gpu_temporary(kernel, gemm->arithmetic.sum, &(Shape){2, {split->extent, count}}),
                         sym_add(sym_mul(split, count), gemm->contraction.result.flat)};
    emit_tiles(gemm, way, &parts, split);
    Expr sum = expr_reduce(EXPR_ADD, split, expr_load(parts.buffer, parts.offset));
    destination_map(kernel, destination, &gemm->contraction, sum, "sum of parts");
}

static void schedule_variant(const Gemm *gemm, const Variant *variant, const Destination *destination) {
    Kernel *kernel = gemm->kernel;
    const Way *way = &gemm->ways.at[variant->candidate];
    int first = kernel->stages.count;
    Sym before = gpu_require(kernel, variant->condition);
    if (way->method == METHOD_THREADS)
        schedule_untiled(gemm, destination);
    else if (way->method == METHOD_BLOCKS)
        emit_tiles(gemm, way, destination, sym_const(kernel->pool, 0));
    else
        schedule_split(gemm, way, destination);
    kernel->stages.at[first].flops = contraction_flops(&gemm->contraction);
    kernel->condition = before;
}

static bool uses_sizes(Expr element) {
    for (int i = 0; i < element->symbols.count; i++)
        if (!element->symbols.at[i]->extent)
            return true;
    return false;
}

/* If only the rows are dynamic, how many there can be for offsets to fit in 32 bits; else 0. */
static int64_t count_narrow_rows(const Contraction *contraction) {
    Sym row = sym_mul(contraction->batches, sym_max(contraction->terms, contraction->columns));
    if (!sym_is_const(row) || uses_sizes(contraction->elements[LEFT]) || uses_sizes(contraction->elements[RIGHT]))
        return 0;
    int64_t most = INT32_MAX / ROW_SLACK / int_max(row->value, 1);
    return sym_typical(contraction->rows) <= most ? most : 0;
}

/* For more rows than that. */
static void schedule_wide(Gemm gemm, int64_t narrow_rows, const Destination *destination) {
    Sym is_wide = sym_lt(sym_const(gemm.kernel->pool, narrow_rows), gemm.contraction.rows);
    if (sym_is(is_wide, 0))
        return;
    Extents extents = extents_typical(&gemm.contraction);
    extents.sizes[LEFT] = (double)narrow_rows;
    list_ways(&gemm, true);
    int best = candidates_best(&(Candidates){&gemm, gemm.ways.count, way_cycles}, &extents);
    schedule_variant(&gemm, &(Variant){best, is_wide}, destination);
}

static void schedule_gemm(Kernel *kernel, const Node *node, const Arithmetic *arithmetic) {
    Gemm gemm = {.kernel = kernel, .arithmetic = *arithmetic};
    gemm.contraction = contraction_squeeze(node->op == &op_conv ? contraction_of_conv(kernel->pool, node, false)
                                                                : contraction_of_matmul(kernel->pool, node, false));
    for (Side side = LEFT; side < SIDES; side++)
        operand_prepare(kernel, node->operands[side]);
    operand_read(kernel, &gemm.contraction, LEFT, arithmetic);
    int unpacked = kernel->tensors.count;
    operand_read(kernel, &gemm.contraction, RIGHT, arithmetic);
    const Gemm unbounded = gemm;
    Sym rows = gemm.contraction.rows;
    int64_t narrow_rows = count_narrow_rows(&gemm.contraction);
    if (narrow_rows)
        gemm.contraction.rows = sym_min(rows, sym_const(kernel->pool, narrow_rows));
    list_ways(&gemm, !narrow_rows && contraction_is_dynamic(&gemm.contraction));
    Variants variants = choose_variants(&gemm);
    if (node->op == &op_conv && !sym_is(gemm.contraction.batches, 1) &&
        gemm.ways.at[variants.at[0].candidate].method == METHOD_THREADS) {
        if (node->operands[RIGHT]->constant_depth) /* they are laid out anew */
            kernel->tensors.count = unpacked;
        schedule_groups(&gemm);
        return;
    }
    Destination destination = destination_of_result(kernel, &gemm.contraction);
    if (narrow_rows) {
        schedule_wide(unbounded, narrow_rows, &destination);
        gpu_require(kernel, sym_le(rows, sym_const(kernel->pool, narrow_rows)));
    }
    for (int i = 0; i < variants.count; i++)
        schedule_variant(&gemm, &variants.at[i], &destination);
    kernel->condition = NULL;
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
    if (first)
        gpu_schedule_attention(kernel, first);
    else
        schedule_gemm(kernel, node, &arithmetic);
    return true;
}
