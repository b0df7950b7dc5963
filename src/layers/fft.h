/* FFTs. The last axis of a signal holds its real part, and its imaginary part if it has one. */
#ifndef TENON_LAYERS_FFT_H
#define TENON_LAYERS_FFT_H

#include "layers/broadcasting.h"
#include "ops/routines/routines.h"

/* Along the axis before the last. */
Value *fft_transform(Builder *builder, Value *x, const FftAttributes *fft);
/* Cuts x[batch, samples, parts] into [batch, frames, length, parts], and scales each frame by `window` unless NULL. */
Value *fft_frames(Builder *builder, Value *x, Sym length, Sym step, Value *window);

#endif
