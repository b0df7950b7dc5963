/* ONNX's operators on signals: FFTs, their windows and mel filters. */
#include "import/onnx/layer.h"
#include "layers/fft.h"
#include "layers/rearrange.h"

#include <math.h>

static int signal_axis(Layer *layer, int rank) {
    int axis = layer->opset < 20       ? attribute_axis(&layer->attributes, "axis", 1, rank)
               : layer_input(layer, 2) ? layer_input_axis(layer, 2, rank)
                                       : rank - 2;
    if (axis == rank - 1)
        refuse(layer->builder, "invalid-axis",
               "the last axis holds real and imaginary parts, and cannot be transformed");
    return axis;
}

static Value *dft(Layer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    if (!ensure_rank_at_least(builder, x, 2, "the input"))
        return NULL;
    int rank = x->shape.rank, axis = signal_axis(layer, rank);
    FftAttributes fft = {x->shape.dims[axis], attribute_flag(&layer->attributes, "inverse", false),
                         attribute_flag(&layer->attributes, "onesided", false)};
    if (layer_input(layer, 1))
        fft.length = layer_size(layer, "dft_length", 1);
    else if (fft.inverse && fft.one_sided)
        fft.length = sym_times(sym_plus(fft.length, -1), 2);
    Value *spectra = fft_transform(builder, rearrange_move_axis(builder, x, axis, rank - 2), &fft);
    return rearrange_move_axis(builder, spectra, rank - 2, axis);
}

static Value *stft(Layer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0], *window = layer_input(layer, 2);
    if (x->shape.rank == 2) /* PyTorch leaves out the last axis of a real signal */
        x = broadcast_place(builder, x, 0, 3);
    if (!ensure_rank(builder, x, 3, "the signal") || (window && !ensure_rank(builder, window, 1, "the window")))
        return NULL;
    Sym samples = x->shape.dims[1], step = layer_size(layer, "frame_step", 1);
    Sym length = layer_input(layer, 3) ? layer_size(layer, "frame_length", 3)
                 : window              ? window->shape.dims[0]
                                       : samples;
    Value *frames = fft_frames(builder, x, length, step, window);
    return fft_transform(builder, frames,
                         &(FftAttributes){length, false, attribute_flag(&layer->attributes, "onesided", true)});
}

/* A window is the sum of terms[k] * cos(k * phase). */
typedef struct CosineWindow {
    double terms[3];
} CosineWindow;

static const CosineWindow hann = {{0.5, -0.5}}, blackman = {{0.42, -0.5, 0.08}}, hamming = {{25.0 / 46, -21.0 / 46}};

static Value *cosine_window(Layer *layer) {
    Builder *builder = layer->builder;
    CosineWindow window = *(const CosineWindow *)layer->detail;
    if (layer->detail == &hamming && layer->opset >= 29)
        window = (CosineWindow){
            {attribute_float(&layer->attributes, "alpha", 0.54), -attribute_float(&layer->attributes, "beta", 0.46)}};
    Sym size = layer_size(layer, "size", 0),
        period = sym_plus(size, attribute_flag(&layer->attributes, "periodic", true) ? 0 : -1);
    Value *turns = build_cast(builder, make_arange(builder, size, 0, 1), DTYPE_F64);
    turns = broadcast_div(builder, turns, make_size(builder, period, DTYPE_F64));
    Value *sum = build_number(builder, turns, window.terms[0]);
    for (int k = 1; k < COUNT_OF(window.terms) && window.terms[k] != 0; k++) {
        Value *wave = build_unary(builder, &op_cos, broadcast_with_number(builder, &op_mul, turns, 2 * M_PI * k));
        sum = broadcast_add(builder, sum, broadcast_with_number(builder, &op_mul, wave, window.terms[k]));
    }
    sum = builder->failed ? NULL : broadcast_expand(builder, sum, &turns->shape);
    return build_cast(builder, sum, layer_dtype(layer, "output_datatype", DTYPE_F32));
}

static Value *real_input(Layer *layer, int index) {
    return build_cast(layer->builder, broadcast_single(layer->builder, layer->inputs[index], 0, "each input"),
                      DTYPE_F64);
}

/* The spectrogram bins of `count` frequencies that rise from the lower edge in even steps of mel. Mel is the logarithm
 * of 1 + hertz / 700, times a factor that cancels out. */
static Value *mel_edges(Layer *layer, Sym count, Sym length) {
    enum { CORNER_HERTZ = 700 };
    Builder *builder = layer->builder;
    Value *mel[2];
    for (int i = 0; i < 2; i++) {
        Value *ratio = broadcast_with_number(builder, &op_div, real_input(layer, 3 + i), CORNER_HERTZ);
        mel[i] = build_unary(builder, &op_log, broadcast_with_number(builder, &op_add, ratio, 1));
    }
    Value *span = broadcast_sub(builder, mel[1], mel[0]);
    Value *step = broadcast_div(builder, span, make_size(builder, count, DTYPE_F64));
    Value *rises = broadcast_mul(builder, build_cast(builder, make_arange(builder, count, 0, 1), DTYPE_F64), step);
    Value *ratios = broadcast_with_number(builder, &op_sub,
                                          build_unary(builder, &op_exp, broadcast_add(builder, rises, mel[0])), 1);
    Value *hertz = broadcast_with_number(builder, &op_mul, ratios, CORNER_HERTZ);
    Value *scaled = broadcast_mul(builder, hertz, make_size(builder, sym_plus(length, 1), DTYPE_F64));
    return build_unary(builder, &op_floor, broadcast_div(builder, scaled, real_input(layer, 2)));
}

/* Each filter is a triangle over three successive edges. */
static Value *mel_weights(Layer *layer) {
    Builder *builder = layer->builder;
    Sym filters = layer_size(layer, "num_mel_bins", 0), length = layer_size(layer, "dft_length", 1);
    Value *edges = mel_edges(layer, sym_plus(filters, 2), length), *corners[3];
    for (int i = 0; i < 3; i++)
        corners[i] = build_slice_axis(builder, edges, 0, sym_const(builder->pool, i), filters);
    Value *bins = build_cast(builder, make_arange(builder, sym_plus(sym_over(length, 2), 1), 0, 2), DTYPE_F64);
    Value *foot = broadcast_where(builder, broadcast_binary(builder, &op_lt, bins, corners[1]), corners[0], corners[2]);
    Value *width = build_unary(builder, &op_abs, broadcast_sub(builder, foot, corners[1]));
    Value *distance = build_unary(builder, &op_abs, broadcast_sub(builder, bins, corners[1]));
    Value *fall = broadcast_div(builder, distance, broadcast_with_number(builder, &op_max, width, 1));
    Value *weights =
        broadcast_with_number(builder, &op_max, broadcast_sub(builder, build_number(builder, fall, 1), fall), 0);
    return build_cast(builder, weights, layer_dtype(layer, "output_datatype", DTYPE_F32));
}

static const Operator rows[] = {
    {"BlackmanWindow", 17, 1, 1, 1, INTEGERS, cosine_window, &blackman},
    {"DFT", 17, 1, 2, 1, FLOATS | WIDENED, dft, NULL},
    {"DFT", 20, 1, 3, 1, FLOATS | WIDENED, dft, NULL},
    {"HammingWindow", 17, 1, 1, 1, INTEGERS, cosine_window, &hamming},
    {"HannWindow", 17, 1, 1, 1, INTEGERS, cosine_window, &hann},
    {"MelWeightMatrix", 17, 5, 5, 1, INTEGERS, mel_weights, NULL},
    {"STFT", 17, 2, 4, 1, FLOATS | WIDENED, stft, NULL},
};

const OperatorFamily onnx_signals = {"", rows, COUNT_OF(rows)};
