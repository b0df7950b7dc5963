/* The ways to compute a GEMM on a CPU, ranked by the cost model. */
#include "schedule/cpu/methods.h"

#include "schedule/cpu/gemm/direct.h"
#include "schedule/cpu/winograd/winograd.h"

#include <math.h>

/* Dequantizing at load saves a little time and takes several times the memory, so only tuning chooses it. */
static const double dequantizing_penalty = 4;

/* 0 for the direct methods. */
static int patch_of(Method method) {
    return method == METHOD_WINOGRAD_2 ? 2 : method == METHOD_WINOGRAD_4 ? 4 : 0;
}

static const MicroKernel *find_micro_kernel(const Kernel *kernel, const Gemm *gemm, Method method) {
    DType type = dtype_compute(gemm->contraction.node->operands[0]->dtype);
    if (!patch_of(method))
        return micro_kernel_find(method, type, gemm->traits);
    return winograd_suits(kernel, gemm, patch_of(method)) ? micro_kernel_plain(type) : NULL;
}

static double estimate(const Kernel *kernel, const Gemm *gemm, const Choice *choice) {
    if (patch_of(choice->method))
        return winograd_plan(kernel, choice->micro, patch_of(choice->method), choice->tile).cycles;
    bool dequantizes = gemm->weight_only.bits && choice->method == METHOD_DIRECT;
    return direct_cycles(kernel->target, gemm, choice->micro, choice->tile) * (dequantizes ? dequantizing_penalty : 1);
}

Choices choices_rank(const Kernel *kernel, const Gemm *gemm) {
    Choices choices = {0};
    for (Method method = 0; method < METHOD_THREADS; method++) {
        Choice choice = {.method = method, .micro = find_micro_kernel(kernel, gemm, method)};
        TileShape *tile = &choice.tile;
        for (tile->vectors = 1; choice.micro && tile->vectors <= MAX_TILE_VECTORS; tile->vectors++) {
            for (tile->rows = 1; tile->rows <= MAX_TILE_ROWS && tile_fits(kernel->target, choice.micro, *tile);
                 tile->rows++) {
                choice.cycles = estimate(kernel, gemm, &choice);
                if (isfinite(choice.cycles))
                    choices_insert(kernel->pool->arena, &choices, choice);
            }
        }
    }
    return choices;
}

void schedule_choice(Kernel *kernel, Gemm *gemm, const Choice *choice) {
    if (patch_of(choice->method))
        schedule_winograd(kernel, gemm, choice->micro, patch_of(choice->method), choice->tile);
    else
        schedule_direct(kernel, gemm, choice->micro, choice->tile);
}
