/* The cost model of Winograd convolution. Larger patches save more multiplications, but their weights are larger, and
 * must stream from memory while few patches use them. */
#include "schedule/cpu/winograd/winograd.h"

#include "base/integer.h"
#include "loop/analysis.h"
#include "schedule/cpu/winograd/guard.h"

#include <math.h>

enum {
    MIN_OPT_LEVEL = 3,
    MIN_CHANNELS = 8,
    MAX_BLOCK_TILES = 16,
};

typedef struct Sizes {
    const MicroKernel *micro;
    int64_t patches, points, inputs, outputs; /* the inputs are counted in steps */
} Sizes;

Shape winograd_patches(const Conv *conv, int patch) {
    const Sym *dims = conv->shape->dims;
    Sym side = sym_const(dims[0]->pool, patch);
    return (Shape){3, {dims[0], sym_ceil_div(dims[1], side), sym_ceil_div(dims[2], side)}};
}

static bool applies(const Conv *conv) {
    const Window *window = conv->window;
    if (window->kernel.count != 2 || conv->groups != 1 || !conv->weights->constant_depth)
        return false;
    for (int axis = 0; axis < 2; axis++)
        if (window->strides.at[axis] != 1 || window->dilations.at[axis] != 1)
            return false;
    int64_t taps = window->kernel.at[0];
    return (taps == 3 || taps == 5) && window->kernel.at[1] == taps && conv->group_inputs >= MIN_CHANNELS;
}

static bool is_allowed(const Kernel *kernel) {
    return kernel->contraction->op == &op_conv && kernel->level >= MIN_OPT_LEVEL &&
           kernel->target->weight_form != WEIGHTS_LINKED;
}

const float *winograd_find(const Kernel *kernel) {
    if (!is_allowed(kernel))
        return NULL;
    Conv conv = conv_describe(kernel->contraction);
    return applies(&conv) ? winograd_weigh_channels(kernel->pool, &conv) : NULL;
}

/* Integer sums wrap, and their scale takes as many bits from the result as it has factors of 2. */
bool winograd_suits(const Kernel *kernel, const Gemm *gemm, int patch) {
    if (!is_allowed(kernel))
        return false;
    Conv conv = conv_describe(kernel->contraction);
    if (!applies(&conv) || patch + conv.window->kernel.at[0] - 1 > MAX_POINTS)
        return false;
    if (!gemm->largest_sum)
        return gemm->channel_weights;
    if (conv.window->kernel.at[0] != 3)
        return false;
    int64_t scale = winograd_matrices(patch, 3, true).scale, even_part = scale & -scale;
    return gemm->largest_sum * even_part * even_part <= INT32_MAX;
}

/* The mean of the times on one core and on all, as cycles of all the cores together. */
static double estimate(const Target *target, const Sizes *sizes, const WinogradPlan *plan, int64_t groups) {
    int64_t width = (int64_t)plan->tile.vectors * target->lanes, panels = int_ceil_div(sizes->outputs, width);
    int64_t tiles = int_ceil_div(sizes->patches, plan->tile.rows), blocks = int_ceil_div(tiles, plan->block_tiles);
    double points = (double)sizes->points, inputs = (double)sizes->inputs;
    double block_rows = (double)(plan->block_tiles * plan->tile.rows);
    /* Few tiles share each panel, so it is still arriving while they read it. */
    double tile = fmax(tile_cycles(target, sizes->micro, plan->tile, sizes->inputs),
                       inputs * (double)width * 4 / (1.375 * target->costs->cache));
    double multiplying = points * (double)(tiles * panels) * tile;
    double vectors = (double)(int_ceil_div(sizes->inputs, target->lanes) * groups + panels * plan->tile.vectors);
    double transforms = points * (double)sizes->patches * vectors * target->costs->transform;

    double weight_bytes = 4 * points * inputs * (double)(panels * width);
    double scratch_bytes = 4 * points * block_rows * (inputs + (double)width);
    double cache = 0.75 * (double)target->l2_bytes;
    /* The first block waits for memory; later ones find the weights in some cache. */
    double block_multiplying = multiplying / (double)blocks, from_cache = weight_bytes / target->costs->cache;
    double later = scratch_bytes + weight_bytes < cache ? block_multiplying
                                                        : fmax(block_multiplying, from_cache) + 0.2 * from_cache;
    double total =
        fmax(block_multiplying, weight_bytes / target->costs->memory) + (double)(blocks - 1) * later + transforms;
    if (scratch_bytes > 0.6 * cache)
        total += (double)(blocks * panels) * scratch_bytes / target->costs->cache * fmin(scratch_bytes / cache, 1) / 2;

    double task_share = (double)(plan->block_tiles * int_ceil_div(panels, groups)) / (double)(tiles * panels);
    double busiest = (double)int_ceil_div(blocks * groups, target->cores) * task_share;
    return total * (1 + fmin(busiest, 1) * target->cores) / 2;
}

WinogradPlan winograd_plan(const Kernel *kernel, const MicroKernel *micro, int patch, TileShape tile) {
    const Target *target = kernel->target;
    Conv conv = conv_describe(kernel->contraction);
    WinogradPlan best = {.patch = patch, .tile = tile, .cycles = INFINITY}, plan = best;
    Shape patches = winograd_patches(&conv, patch);
    int64_t side = patch + conv.window->kernel.at[0] - 1;
    Sizes sizes = {micro, sym_typical(shape_count(kernel->pool, &patches)), side * side,
                   int_ceil_div(conv.group_inputs, micro->terms), conv.group_outputs};
    int64_t panels = int_ceil_div(sizes.outputs, (int64_t)tile.vectors * target->lanes);
    int64_t tiles = int_ceil_div(sizes.patches, tile.rows);
    for (plan.block_tiles = 1; plan.block_tiles <= int_min(tiles, MAX_BLOCK_TILES); plan.block_tiles++) {
        for (int64_t groups = 1; groups <= int_min(panels, target->cores); groups++) {
            plan.cycles = estimate(target, &sizes, &plan, groups);
            best = plan.cycles < best.cycles ? plan : best;
        }
    }
    return best;
}
