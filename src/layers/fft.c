/* FFTs, through the runtime's routine. */
#include "layers/fft.h"

Value *fft_transform(Builder *builder, Value *x, const FftAttributes *fft) {
    if (builder->failed)
        return NULL;
    Shape shape = x->shape;
    int axis = shape.rank - 2;
    Shape rows = {3, {shape_product(builder->pool, &shape, 0, axis), shape.dims[axis], shape.dims[axis + 1]}};
    Value *signals = build_reshape(builder, x, &rows);
    Value *spectra = build_routine(builder, &op_fft, &signals, fft).at[0];
    for (int i = 0; spectra && i < 2; i++)
        shape.dims[axis + i] = spectra->shape.dims[1 + i];
    return build_reshape(builder, spectra, &shape);
}

Value *fft_frames(Builder *builder, Value *x, Sym length, Sym step, Value *window) {
    if (builder->failed)
        return NULL;
    Sym one = sym_const(builder->pool, 1), samples = x->shape.dims[1];
    if (!ENSURE(builder, sym_le(one, step), "invalid-value", "the frame step must be positive") ||
        !ENSURE(builder, sym_and(sym_le(one, length), sym_le(length, samples)), "shape-mismatch",
                "a signal of %s samples holds no frame of %s", sym_text(samples), sym_text(length)))
        return NULL;
    Value *starts = make_arange(builder, sym_plus(sym_div(sym_sub(samples, length), step), 1), 0, 2);
    starts = broadcast_mul(builder, starts, make_size(builder, step, DTYPE_I64));
    Value *frames =
        build_gather(builder, &op_gather, x, broadcast_add(builder, starts, make_arange(builder, length, 1, 2)), 1);
    if (window && ensure_shape(builder, window, &(Shape){1, {length}}, "the window"))
        frames = broadcast_mul(builder, frames, broadcast_place(builder, window, 0, 2));
    return frames;
}
