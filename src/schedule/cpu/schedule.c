/* The schedules of the CPU, and the choice among those of a matmul or a convolution. */
#include "schedule/cpu/schedule.h"

#include "loop/analysis.h"
#include "ops/ops.h"
#include "schedule/cpu/gemm/conv.h"
#include "schedule/cpu/gemm/few_rows.h"
#include "schedule/cpu/gemm/weight_only.h"
#include "schedule/cpu/map/map.h"
#include "schedule/cpu/methods.h"
#include "schedule/cpu/traits.h"
#include "schedule/tuning.h"

static bool suits_tiles(const Node *contraction) {
    DType sum = dtype_compute(contraction->results[0]->dtype);
    return (sum == DTYPE_F32 || sum == DTYPE_F64 || sum == DTYPE_I32) && may_have_elements(contraction->operands[0]) &&
           may_have_elements(contraction->operands[1]) &&
           !(contraction->op == &op_conv && conv_is_mostly_padding(contraction));
}

static void schedule_gemm(Kernel *kernel, Gemm gemm) {
    gemm_find_traits(kernel, &gemm);
    Choices choices = choices_rank(kernel, &gemm);
    kernel->choices = choices.at;
    kernel->choice_count = choices.count;
    kernel->chosen = tuning_choose(kernel, &choices);
    schedule_choice(kernel, &gemm, kernel->chosen);
}

static bool try_contraction(Kernel *kernel) {
    const Node *node = kernel->contraction;
    if (!suits_tiles(node))
        return false;
    if (node->op == &op_conv ? schedule_depthwise(kernel)
                             : dtype_compute(node->results[0]->dtype) == DTYPE_F32 && schedule_attention(kernel))
        return true;
    if (node->op == &op_conv) {
        schedule_gemm(kernel, gemm_of_conv(kernel->pool, node, NULL));
        return true;
    }
    Contraction matmul = matmul_has_experts(kernel, node) ? contraction_of_experts(kernel, node)
                                                          : contraction_of_matmul(kernel->pool, node, false);
    if (kernel_begin_variant(kernel, sym_not(schedule_few_rows(kernel, &matmul))))
        schedule_gemm(kernel, gemm_of_matmul(&matmul));
    return true;
}

static bool try_pooled(Kernel *kernel) {
    const Node *pool = kernel->result->node, *conv = kernel->contraction;
    ReduceKind kind = ((const PoolAttributes *)pool->attributes)->kind;
    DType dtype = dtype_compute(kernel->result->dtype);
    bool has_vectors = kind == REDUCE_MAX ? dtype_has_vectors(dtype) : kind == REDUCE_SUM && dtype == DTYPE_F32;
    if (!has_vectors || !suits_tiles(conv) || conv->results[0]->dtype == DTYPE_F64 ||
        !may_have_elements(kernel->result))
        return false;
    schedule_gemm(kernel, gemm_of_conv(kernel->pool, conv, pool));
    return true;
}

void schedule_packing(Kernel *kernel, const Buffer *packed, Sym count) {
    enum { TASK_ELEMENTS = 8192 };
    Sym chunk = sym_const(kernel->pool, TASK_ELEMENTS);
    Function *function = kernel_add_stage(kernel, sym_ceil_div(count, chunk), NULL, "pack");
    Sym begin = sym_mul(function->task, chunk);
    Sym element = loop_range(function, "i", begin, sym_min(sym_add(begin, chunk), count));
    loop_store(function, packed, element, expr_load(kernel->output, element), NULL);
    loop_end(function);
}

/* It packs the weights as the matmul will, and the planner then stores them once. */
static Expr read_packed(Kernel *kernel, const Node *matmul, const Index *index) {
    if (!suits_tiles(matmul) || dtype_compute(matmul->results[0]->dtype) != DTYPE_F32)
        return NULL;
    Kernel *other = kernel_create(kernel->pool, kernel->target, kernel->level, kernel->placements, matmul->results[0]);
    Contraction contraction = contraction_of_matmul(kernel->pool, matmul, false);
    Gemm gemm = gemm_of_matmul(&contraction);
    gemm_find_traits(other, &gemm);
    const Choice *best = choices_rank(other, &gemm).at;
    int64_t width = (int64_t)best->tile.vectors * kernel->target->lanes;
    if (!best->micro->panel)
        return weight_only_read(kernel, &gemm, width, index->at[1], index->at[0]);
    if (best->micro->terms > 1)
        return NULL;
    Sym panel = sym_over(index->at[0], width), step = sym_add(sym_mul(panel, contraction.channels), index->at[1]);
    return expr_load(gemm_pack_right(kernel, &gemm, width, best->micro),
                     sym_add(sym_times(sym_sub(step, panel), width), index->at[0]));
}

const Schedules cpu_schedules = {.map = schedule_map,
                                 .contraction = try_contraction,
                                 .pooled = try_pooled,
                                 .scan = schedule_scan,
                                 .scatter = schedule_scatter,
                                 .pack = schedule_packing,
                                 .read_packed = read_packed};
