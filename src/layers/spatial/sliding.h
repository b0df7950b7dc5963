/* Convolution and pooling as frameworks state them: on [batch, channels, spatial...], with padding that may be implied.
 * Each transposes to the core's channels-last form and back; the layout pass cancels the transposes between layers. */
#ifndef TENON_LAYERS_SPATIAL_SLIDING_H
#define TENON_LAYERS_SPATIAL_SLIDING_H

#include "layers/broadcasting.h"

/* The SAME kinds pad so that a size is divided by the stride, rounding up. An odd unit of padding goes at the upper or
 * the lower end. */
typedef enum { PADDING_EXPLICIT, PADDING_SAME_UPPER, PADDING_SAME_LOWER } Padding;

/* Each list has an entry for each spatial axis, from 1 (0 for pads) to SYM_MAX_SIZE. */
typedef struct Sliding {
    Ints kernel, strides, dilations, before, after;
    Padding padding;
    bool ceil_mode;  /* a last window may overhang the padding, if it starts before the padding does */
    bool keeps_last; /* with ceil_mode, it may do so wherever it starts */
    /* One window may overhang a static input that is too short for it by less than a stride, as in ONNX Runtime. */
    bool may_overhang;
} Sliding;

/* The distance that one window spans along a spatial axis. */
int64_t sliding_span(const Sliding *sliding, int axis);

/* The window with its padding made explicit, for an input of `shape`. */
Window sliding_window(const Sliding *sliding, const Shape *shape);
/* How many windows fit along each spatial axis. */
Shape sliding_places(Builder *builder, const Window *window, const Shape *shape);
/* int64[kernel..., places...]: where each tap falls along a spatial axis, which may be in the padding. */
Value *sliding_taps(Builder *builder, const Window *window, const Shape *places, int axis);

typedef struct Convolution {
    Value *weights; /* of static shape */
    Value *bias;    /* or NULL */
    int64_t groups;
    Sliding sliding;
} Convolution;

/* The weights are [outputs, channels / groups, kernel...]. */
Value *sliding_conv(Builder *builder, Value *x, const Convolution *conv);
/* The weights are [channels, outputs / groups, kernel...]. `extra` lengthens each axis at its end. `sizes`, unless it
 * is empty, gives the result's spatial sizes in place of the pads. */
Value *sliding_conv_transpose(Builder *builder, Value *x, const Convolution *conv, const Ints *extra,
                              const Ints *sizes);

Value *sliding_pool(Builder *builder, Value *x, ReduceKind kind, const Sliding *sliding);
Value *sliding_average(Builder *builder, Value *x, const Sliding *sliding, bool count_padding);

/* For the two convolutions. */
bool sliding_ensure_channels(Builder *builder, const Value *x, const Convolution *conv, Sym channels);
/* Adds the bias to a channels-last result, and moves its channels to the front. */
Value *sliding_finish(Builder *builder, Value *result, Value *bias);

#endif
