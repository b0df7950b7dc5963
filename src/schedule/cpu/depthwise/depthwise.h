/* A depthwise convolution, as the schedule and its integer sums both see it. */
#ifndef TENON_SCHEDULE_CPU_DEPTHWISE_DEPTHWISE_H
#define TENON_SCHEDULE_CPU_DEPTHWISE_DEPTHWISE_H

#include "schedule/cpu/gemm/operand.h"

enum { MAX_STRIP = 8, MAX_WINDOW_WIDTH = 11 };

/* One spatial axis. Those that a convolution lacks have size 1. */
typedef struct Slide {
    Sym input, output, before;
    int64_t kernel, stride, dilation;
} Slide;

typedef struct Depthwise {
    Kernel *kernel;
    Function *function;
    int lanes, strip;
    int64_t channels; /* of the result */
    int group;        /* channels in each */
    int multiplier;   /* outputs for each input channel */
    Slide deep, down, across;
    int held_taps;   /* of a row of the window, which are in registers together */
    bool is_integer; /* uint8 by int8 */
    bool has_dots;   /* in the dot products of int8.c; otherwise in floats, which hold such sums exactly */
    Expr fill;       /* what the padding holds */
    Operand input;
    const Buffer *weights;
    const Buffer *sources;       /* with a multiplier, the lane of the input that each output channel reads */
    Sym image, z, y, x, channel; /* the variables of the epilogue */
    Expr epilogue;
    Sym result_offset;
} Depthwise;

/* A strip is a few adjacent output pixels of one row. This has its position, and the input rows that its windows
 * cover. */
typedef struct Strip {
    Sym image, z, y, x;
    Sym top;
    bool is_inside; /* its windows are known not to reach the padding on either side, and all its outputs exist */
    Sym channel, active;
    /* For int8: each row of the window, whether it lies inside the input, and a vector filled with the padding
     * value. */
    const Buffer *rows[MAX_WINDOW_WIDTH];
    Expr present[MAX_WINDOW_WIDTH], fill;
} Strip;

Index depthwise_index(int rank, Sym image, Sym z, Sym y, Sym x, Sym channel);
/* Loads `count` vectors of the packed weights. */
void depthwise_load_taps(const Depthwise *d, Sym first, int count, Expr *taps);
/* The last column of the input that a strip reads for this many taps, counted from its first. */
int64_t depthwise_reach(const Depthwise *d, int64_t taps);
/* The one of those taps at which an output of the strip meets that column of the input, or -1. */
int depthwise_tap(const Depthwise *d, int64_t taps, int64_t column, int output);
Sym depthwise_has_column(const Depthwise *d, const Strip *strip, Sym x);

/* The float form. */
void depthwise_pack_floats(Depthwise *d, const Value *weights);
void depthwise_accumulate_floats(const Depthwise *d, const Strip *strip, Sym vector, const Expr *sums);

/* The int8 form. A last vector of channels that would overhang moves back, so that no load needs a mask. */
bool depthwise_suits_bytes(const Depthwise *d);
Sym depthwise_first_channel(const Depthwise *d, Sym vector);
const Buffer *depthwise_pack_bytes(const Depthwise *d, const Value *weights);
void depthwise_locate_rows(const Depthwise *d, Strip *strip);
void depthwise_accumulate_bytes(const Depthwise *d, const Strip *strip, Sym vector, const Expr *sums);

#endif
