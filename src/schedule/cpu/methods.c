/* The ways to compute a GEMM on a CPU, ranked by the cost model. */
#include "schedule/cpu/methods.h"

#include "schedule/cpu/direct.h"
#include "schedule/cpu/weight_only.h"
#include "schedule/cpu/winograd/winograd.h"

#include <math.h>

static int patch_of(Method method) {
    return method == METHOD_WINOGRAD_2 ? 2 : 4;
}

/* Of the direct methods; 0 for the others. */
static const Packing packings[METHOD_COUNT] = {[METHOD_DIRECT] = PACKING_FLOAT,
                                               [METHOD_BFLOAT16] = PACKING_BFLOAT16,
                                               [METHOD_INT8] = PACKING_BYTES,
                                               [METHOD_WEIGHT_ONLY] = PACKING_FLOAT};

static double estimate(const Kernel *kernel, const Gemm *gemm, Method method, TileShape tile) {
    if ((method == METHOD_INT8) != (gemm->node->operands[0]->dtype == DTYPE_U8))
        return INFINITY;
    if (method == METHOD_WEIGHT_ONLY)
        return weight_only_cycles(kernel->target, gemm, tile);
    if (packings[method])
        return direct_cycles(kernel->target, &gemm->sizes, tile, packings[method]);
    return gemm->channel_weights ? winograd_plan(kernel, patch_of(method), tile).cycles : INFINITY;
}

Choices choices_rank(const Kernel *kernel, const Gemm *gemm) {
    Choices choices = {0};
    for (Method method = 0; method < METHOD_THREADS; method++) {
        for (TileShape tile = {1, 1}; tile.vectors <= MAX_TILE_VECTORS; tile.vectors++) {
            for (tile.rows = 1; tile.rows <= MAX_TILE_ROWS && tile_fits(kernel->target, tile); tile.rows++) {
                double cycles = estimate(kernel, gemm, method, tile);
                if (isfinite(cycles))
                    choices_insert(kernel->pool->arena, &choices, (Choice){method, tile, cycles});
            }
        }
    }
    return choices;
}

void schedule_choice(Kernel *kernel, Gemm *gemm, const Choice *choice) {
    if (choice->method != METHOD_WEIGHT_ONLY)
        gemm->weight_only.bits = 0;
    if (packings[choice->method])
        schedule_direct(kernel, gemm, choice->tile, packings[choice->method]);
    else
        schedule_winograd(kernel, gemm->channel_weights, patch_of(choice->method), choice->tile);
}
