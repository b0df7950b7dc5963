/* Activation functions, from element-wise ops. Each propagates NaN. */
#ifndef TENON_LAYERS_ACTIVATION_H
#define TENON_LAYERS_ACTIVATION_H

#include "layers/broadcasting.h"

Value *activation_relu(Builder *builder, Value *x);
/* `slope` broadcasts to x. */
Value *activation_prelu(Builder *builder, Value *x, Value *slope);
/* x where it is positive, else alpha * (exp(x / width) - 1). */
Value *activation_elu(Builder *builder, Value *x, double alpha, double width);
Value *activation_hard_sigmoid(Builder *builder, Value *x, double alpha, double beta);
Value *activation_gelu(Builder *builder, Value *x, bool by_tanh);
/* x * sigmoid(alpha * x). */
Value *activation_swish(Builder *builder, Value *x, double alpha);
Value *activation_softplus(Builder *builder, Value *x);
Value *activation_softsign(Builder *builder, Value *x);
/* x where it is above `alpha`; anything else, a NaN too, gives 0. */
Value *activation_threshold(Builder *builder, Value *x, double alpha);
/* These two keep their precision near 0. */
Value *activation_log1p(Builder *builder, Value *x);
Value *activation_expm1(Builder *builder, Value *x);
/* Of floats. It is true for -0 too. */
Value *activation_is_negative(Builder *builder, Value *x);
/* As C's copysign and atan2. Their operands broadcast. */
Value *activation_copy_sign(Builder *builder, Value *x, Value *model);
Value *activation_atan2(Builder *builder, Value *y, Value *x);

#endif
