/* Finds a contraction's variants. One dynamic size is halved or doubled from its typical value, and at a few multiples
 * the cost model is asked for a better candidate. That one takes over at the size where their costs cross. */
#include "schedule/gpu/gemm/variants.h"

#include "base/integer.h"
#include "loop/analysis.h"

#include <math.h>

static const double smaller[] = {1.0 / 8, 1.0 / 128}, larger[] = {8, 64, 512, 4096}, least_gain = 1.25;
_Static_assert(1 + COUNT_OF(smaller) + COUNT_OF(larger) == MAX_VARIANTS, "each multiple may add a variant");

Extents extents_typical(const Contraction *contraction) {
    return (Extents){(double)sym_typical(contraction->batches),
                     {(double)sym_typical(contraction->rows), (double)sym_typical(contraction->columns)},
                     (double)sym_typical(contraction->terms)};
}

int candidates_best(const Candidates *candidates, const Extents *extents) {
    int best = 0;
    for (int i = 1; i < candidates->count; i++)
        if (candidates->cycles(candidates->user, i, extents) < candidates->cycles(candidates->user, best, extents))
            best = i;
    return best;
}

typedef struct Search {
    const Contraction *contraction;
    const Candidates *candidates;
    int axis;    /* that is scaled: the rows, the batches, the columns or the terms */
    Sym measure; /* that decides at launch; it is in proportion to that size */
    Variants variants;
} Search;

static Extents scaled(const Search *search, double scale) {
    Extents extents = extents_typical(search->contraction);
    double *size =
        (double *[]){&extents.sizes[LEFT], &extents.batches, &extents.sizes[RIGHT], &extents.terms}[search->axis];
    *size = ceil(*size * scale);
    return extents;
}

static double cycles_at(const Search *search, int candidate, double scale) {
    Extents extents = scaled(search, scale);
    return search->candidates->cycles(search->candidates->user, candidate, &extents);
}

/* Goes from the typical size through `scales`, which all lie on one side of 1, as far as `limit`. */
static void explore(Search *search, const double *scales, int count, double limit) {
    bool grows = scales[0] > 1;
    double step = grows ? 2 : 0.5, reached = 1;
    Variant *current = &search->variants.at[0];
    for (int i = 0; i < count && reached != limit; i++) {
        double scale = reached;
        reached = grows ? fmin(scales[i], limit) : fmax(scales[i], limit);
        Extents extents = scaled(search, reached);
        int best = candidates_best(search->candidates, &extents);
        if (cycles_at(search, current->candidate, reached) < least_gain * cycles_at(search, best, reached))
            continue;
        while ((grows ? scale * step < reached : scale * step > reached) &&
               cycles_at(search, current->candidate, scale * step) <= cycles_at(search, best, scale * step))
            scale *= step;
        double next = grows ? fmin(scale * step, reached) : fmax(scale * step, reached);
        Sym border =
            sym_const(search->measure->pool, (int64_t)(sqrt(scale * next) * (double)sym_typical(search->measure)));
        Sym is_beyond = grows ? sym_lt(border, search->measure) : sym_le(search->measure, border);
        current->condition = sym_and(current->condition, sym_not(is_beyond));
        current = &search->variants.at[search->variants.count++];
        *current = (Variant){best, is_beyond};
    }
}

static int64_t least_value(void *user, Sym symbol) {
    (void)user;
    return int_min(int_max(symbol->low, 1), symbol->high);
}

Variants variants_choose(const Contraction *contraction, const Candidates *candidates) {
    const Sym sizes[] = {contraction->rows, contraction->batches, contraction->columns, contraction->terms};
    Extents typical = extents_typical(contraction);
    Search search = {contraction, candidates,
                     .variants = {{{candidates_best(candidates, &typical), sym_const(sizes[0]->pool, 1)}}, 1}};
    while (search.axis < COUNT_OF(sizes) && sym_is_const(sizes[search.axis]))
        search.axis++;
    if (search.axis == COUNT_OF(sizes))
        return search.variants;
    Sym size = sizes[search.axis];
    search.measure = search.axis ? size : sym_mul(size, contraction->batches);
    double usual = (double)sym_typical(size), least = (double)int_max(sym_evaluate(size, least_value, NULL), 1);
    explore(&search, smaller, COUNT_OF(smaller), fmin(least / usual, 1));
    explore(&search, larger, COUNT_OF(larger), fmax((double)size->high / usual, 1));
    return search.variants;
}
