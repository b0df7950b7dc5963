/* ATen's FFTs. */
#include "import/torch/families/complex.h"
#include "layers/fft.h"
#include "layers/rearrange.h"

typedef struct Transform {
    bool inverse, one_sided; /* only the last axis can be one-sided */
    int axes;                /* how many trailing axes it transforms by default; 0 for all */
} Transform;

/* What the sum is divided by, as PyTorch's own kernels number it. */
typedef enum { BY_ONE, BY_ROOT, BY_LENGTH } Scaling;

/* The routine divides an inverse by its length already. */
static Value *scaled(Call *call, Value *y, const FftAttributes *fft, Scaling scaling) {
    Builder *builder = call->builder;
    if (scaling == (fft->inverse ? BY_LENGTH : BY_ONE))
        return y;
    Value *factor = make_size(builder, fft->length, call->operand_type);
    factor = scaling == BY_ROOT ? build_unary(builder, &op_sqrt, factor) : factor;
    return broadcast_binary(builder, fft->inverse ? &op_mul : &op_div, y, factor);
}

/* A length that is NULL or -1 follows from the input. */
static Value *transform_axes(Call *call, const Transform *how, const Ints *axes, const Sym *lengths, Scaling scaling) {
    Builder *builder = call->builder;
    int last = call->self->shape.rank - 1;
    Value *x = complex_pack(builder, complex_read(call, call_self(call)));
    /* The one-sided axis is transformed while the signal is real: first, or last in an inverse transform. */
    for (int step = 0; step < axes->count && !builder->failed; step++) {
        int i = how->inverse ? step : axes->count - 1 - step, axis = (int)axes->at[i];
        FftAttributes fft = {x->shape.dims[axis], how->inverse, how->one_sided && i == axes->count - 1};
        if (lengths[i] && !sym_is(lengths[i], -1))
            fft.length = call_natural(call, lengths[i]);
        else if (fft.inverse && fft.one_sided)
            fft.length = call_natural(call, sym_times(sym_plus(fft.length, -1), 2));
        x = fft_transform(builder, rearrange_move_axis(builder, x, axis, last), &fft);
        x = scaled(call, rearrange_move_axis(builder, x, last, axis), &fft, scaling);
    }
    Complex z = complex_unpack(builder, x);
    return how->inverse && how->one_sided ? z.real : complex_yield(call, z);
}

static Value *transform(Call *call) {
    const Transform *how = call->detail;
    int rank = call->self->shape.rank;
    Shape lengths = call_sizes(call, call_either(call, "n", "s"));
    int count = lengths.rank ? lengths.rank : how->axes ? how->axes : rank;
    if (!ensure_rank_at_least(call->builder, call->self, count ? count : 1, "the input"))
        return NULL;
    Ints axes = call_has(call, "dim") ? call_axes(call, "dim", rank) : make_axes(rank - count, rank);
    if (lengths.rank && !attribute_check_length(call->builder, "s", lengths.rank, axes.count))
        return NULL;
    int norm = attribute_choice(&call->attributes, "norm", (const char *const[]){"backward", "ortho", "forward", NULL});
    return transform_axes(call, how, &axes, lengths.dims, (Scaling)(how->inverse ? BY_LENGTH - norm : norm));
}

/* The three kernels that the transforms decompose into. */
static Value *kernel(Call *call) {
    Ints axes = call_axes(call, "dim", call->self->shape.rank);
    bool to_real = call_has(call, "last_dim_size");
    Transform how = {to_real || !attribute_flag(&call->attributes, "forward", true),
                     to_real || attribute_flag(&call->attributes, "onesided", false), 0};
    Sym lengths[MAX_RANK] = {0};
    if (axes.count)
        lengths[axes.count - 1] = call_size(call, "last_dim_size", -1);
    return transform_axes(call, &how, &axes, lengths,
                          (Scaling)attribute_int(&call->attributes, "normalization", BY_ONE));
}

/* A window shorter than a frame lies in its middle. */
static Value *read_window(Call *call, Sym length) {
    Builder *builder = call->builder;
    Sym width = call_has(call, "win_length") ? call_natural(call, call_size(call, "win_length", 0)) : length;
    Value *window = call_optional(call, "window");
    if (!window)
        window = broadcast_expand(builder, build_scalar(builder, call->operand_type, 0, (Scalar){.f = 1}),
                                  &(Shape){1, {width}});
    if (!ensure_shape(builder, window, &(Shape){1, {width}}, "the window"))
        return NULL;
    Sym before = sym_over(sym_sub(length, width), 2), after = sym_sub(sym_sub(length, width), before);
    return rearrange_pad(builder, window, NULL, &(PadAttributes){{1, {before}}, {1, {after}}, PAD_CONSTANT});
}

static Value *short_time(Call *call) {
    Builder *builder = call->builder;
    Complex signal = complex_read(call, call_self(call));
    Sym length = call_natural(call, call_size(call, "n_fft", 1));
    Sym hop = call_has(call, "hop_length") ? call_size(call, "hop_length", 1) : sym_over(length, 4);
    FftAttributes fft = {length, false, attribute_flag(&call->attributes, "onesided", !signal.imaginary)};
    const Argument *window = call_argument(call, "window");
    if (window && window->items.count && window->items.at[0].tensor && window->items.at[0].tensor->parts[0])
        return refuse(builder, "unsupported-type", "its window is complex");
    call_ignore(call, "return_complex");
    Value *x = broadcast_with_rank(builder, complex_pack(builder, signal), 3);
    x = fft_transform(builder, fft_frames(builder, x, length, hop, read_window(call, length)), &fft);
    if (attribute_flag(&call->attributes, "normalized", false))
        x = broadcast_div(builder, x, build_unary(builder, &op_sqrt, make_size(builder, length, call->operand_type)));
    x = rearrange_move_axis(builder, x, 1, 2);
    x = call->self->shape.rank == 1 ? rearrange_squeeze(builder, x, &(Ints){1, {0}}) : x;
    return program_is_complex(call_result_description(call, 0)) ? complex_yield(call, complex_unpack(builder, x)) : x;
}

#define TRANSFORM(name, inverse, one_sided, axes)      \
    {                                                  \
        name, AS_WIDE, transform, &(const Transform) { \
            inverse, one_sided, axes                   \
        }                                              \
    }

static const TorchOperator rows[] = {
    {"_fft_c2c", AS_WIDE, kernel, NULL},    {"_fft_c2r", AS_WIDE, kernel, NULL},
    {"_fft_r2c", AS_WIDE, kernel, NULL},    TRANSFORM("fft_fft", false, false, 1),
    TRANSFORM("fft_fft2", false, false, 2), TRANSFORM("fft_fftn", false, false, 0),
    TRANSFORM("fft_ifft", true, false, 1),  TRANSFORM("fft_ifft2", true, false, 2),
    TRANSFORM("fft_ifftn", true, false, 0), TRANSFORM("fft_irfft", true, true, 1),
    TRANSFORM("fft_irfft2", true, true, 2), TRANSFORM("fft_irfftn", true, true, 0),
    TRANSFORM("fft_rfft", false, true, 1),  TRANSFORM("fft_rfft2", false, true, 2),
    TRANSFORM("fft_rfftn", false, true, 0), {"stft", AS_WIDE, short_time, NULL},
};

const TorchFamily torch_spectra = {"aten.", rows, COUNT_OF(rows)};
const TorchFamily torch_complex_spectra = {COMPLEX_PREFIX, rows, COUNT_OF(rows)};
