/* A depthwise convolution, as the schedule and its integer sums both see it. */
#ifndef TENON_SCHEDULE_CPU_DEPTHWISE_DEPTHWISE_H
#define TENON_SCHEDULE_CPU_DEPTHWISE_DEPTHWISE_H

#include "schedule/cpu/operand.h"

enum { MAX_STRIP = 8, MAX_WINDOW_WIDTH = 11 };

/* One spatial axis. A 1-D convolution has a vertical one of size 1. */
typedef struct Slide {
    Sym input, output, before;
    int64_t kernel, stride, dilation;
} Slide;

typedef struct Depthwise {
    Kernel *kernel;
    Function *function;
    int lanes, strip;
    int64_t channels;
    int group; /* channels in each */
    Slide down, across;
    bool is_integer;
    Expr fill; /* what the padding holds */
    Operand input;
    const Buffer *weights;
    Sym image, y, x, channel; /* the variables of the epilogue */
    Expr epilogue;
    Sym result_offset;
} Depthwise;

/* A strip is a few adjacent output pixels of one row. This has its position, and the input rows that its windows
 * cover. */
typedef struct Strip {
    Sym image, y, x;
    Sym top, first_tap, end_tap;
    Sym channel, active;
    /* For int8: each row of the window, whether it lies inside the input, and a vector filled with the padding
     * value. */
    const Buffer *rows[MAX_WINDOW_WIDTH];
    Expr present[MAX_WINDOW_WIDTH], fill;
} Strip;

Index depthwise_index(int rank, Sym image, Sym y, Sym x, Sym channel);
/* Loads a row of the packed weights: a vector for each column of the window. */
void depthwise_load_taps(const Depthwise *d, Sym row, Expr *taps);
/* The last column of the input that a strip reads, counted from its first. */
int64_t depthwise_reach(const Depthwise *d);
/* The column of the window in which an output of the strip meets that column of the input, or -1. */
int depthwise_tap(const Depthwise *d, int64_t column, int output);

/* The int8 form. A last vector of channels that would overhang moves back, so that no load needs a mask. */
bool depthwise_suits_bytes(const Depthwise *d);
Sym depthwise_first_channel(const Depthwise *d, Sym vector);
const Buffer *depthwise_pack_bytes(const Depthwise *d, const Value *weights);
void depthwise_locate_rows(const Depthwise *d, Strip *strip);
void depthwise_accumulate_bytes(const Depthwise *d, const Strip *strip, Sym vector, const Expr *sums);

#endif
