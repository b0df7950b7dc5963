/* Keeps Winograd convolution within the contract for numbers (docs/reference/numbers.md).
 *
 * Winograd computes each output from its whole patch, so its rounding follows the largest inputs there, and not those
 * in the output's own window. The guard compares the two while the input is transformed. A patch that fails is summed
 * directly.
 *
 * Inputs are measured as |x| times a weight for their channel. That is a fair proxy for every filter and tap only if
 * the filters are dense and alike, so other convolutions never take Winograd. */
#ifndef TENON_SCHEDULE_CPU_WINOGRAD_GUARD_H
#define TENON_SCHEDULE_CPU_WINOGRAD_GUARD_H

#include "schedule/cpu/gemm/conv.h"
#include "schedule/cpu/winograd/matrices.h"

/* How much each input channel counts, at most 1; NULL if these filters must not take Winograd. */
const float *winograd_weigh_channels(Pool *pool, const Conv *conv);

/* The measures of one patch. In each, a lane stands for its share of the channels. */
typedef struct PatchGuard {
    Function *function;
    const WinogradMatrices *matrices;
    int lanes;
    const Buffer *pixels; /* [row, column, lane]: sums over the channels */
    Expr weight, peak;    /* of the channels being read; the peak is their largest magnitude in the patch */
    Expr largest_peak, sum_of_peaks;
} PatchGuard;

PatchGuard patch_guard_create(Function *function, const WinogradMatrices *matrices, int lanes);
/* These three go through the patch: for each vector of channels, each row of pixels. */
void patch_guard_begin_channels(PatchGuard *guard, Expr weight);
void patch_guard_note_row(const PatchGuard *guard, Sym row, const Expr *values);
void patch_guard_end_channels(const PatchGuard *guard);
/* Whether Winograd is accurate for the patch's first `rows` by `columns` outputs. */
Expr patch_guard_passes(const PatchGuard *guard, Sym rows, Sym columns);

#endif
