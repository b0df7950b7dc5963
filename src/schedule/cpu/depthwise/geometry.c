/* Where the windows of a strip lie. */
#include "schedule/cpu/depthwise/depthwise.h"

Index depthwise_index(int rank, Sym image, Sym z, Sym y, Sym x, Sym channel) {
    const Sym places[] = {z, y, x, channel};
    Index index = {{image}, NULL};
    for (int axis = 1; axis < rank; axis++)
        index.at[axis] = places[COUNT_OF(places) - rank + axis];
    return index;
}

void depthwise_load_taps(const Depthwise *d, Sym first, int count, Expr *taps) {
    for (int tap = 0; tap < count; tap++)
        taps[tap] = loop_define(
            d->function, expr_load_vector(d->weights, sym_times(sym_plus(first, tap), d->lanes), d->lanes, NULL));
}

int64_t depthwise_reach(const Depthwise *d, int64_t taps) {
    return (d->strip - 1) * d->across.stride + (taps - 1) * d->across.dilation;
}

int depthwise_tap(const Depthwise *d, int64_t taps, int64_t column, int output) {
    const Slide *across = &d->across;
    int64_t distance = column - output * across->stride;
    return distance < 0 || distance % across->dilation || distance / across->dilation >= taps
               ? -1
               : (int)(distance / across->dilation);
}

Sym depthwise_has_column(const Depthwise *d, const Strip *strip, Sym x) {
    return strip->is_inside ? sym_const(x->pool, 1) : sym_within(x, d->across.input);
}
