/* The arithmetic of quantization: choosing scales, and rounding weights. */
#ifndef TENON_TOOLS_QUANTIZE_SCALES_H
#define TENON_TOOLS_QUANTIZE_SCALES_H

#include "base/file.h"
#include "passes/quantized/blocks.h"

/* float32s, which need not be aligned. Element i belongs to channel i / run % channels. */
typedef struct Weights {
    const void *data;
    int64_t count, channels, run;
} Weights;

typedef struct QuantizedWeights {
    Span values;
    const float *scales;
    int64_t scale_count;
    double noise; /* the sum of squared errors, divided by the sum of squared weights */
} QuantizedWeights;

bool weights_are_finite(const Weights *weights);
/* int8s in the same order, with a scale for each channel and no zero point. */
QuantizedWeights quantize_to_int8(Arena *arena, const Weights *weights);
/* Quantizes a matrix into the layout of MatMulNBits: [channel, block, step], with zero point 8. */
QuantizedWeights quantize_to_int4(Arena *arena, const Weights *weights);

enum { BINS = 2048 };

/* The histogram of a tensor over all samples. The range always includes 0, and is found before the bins are filled. */
typedef struct Distribution {
    float low, high;
    double bins[BINS];
    /* One outlier dominates the histogram's error, and hides batch rows whose values would all round to 0. These track
     * such rows. A row's power is the mean square of its nonzero values. */
    double least_power;   /* of any row, or 0 before the first */
    double widest_spread; /* the largest ratio of a sample's squared range to the power of one of its rows */
} Distribution;

typedef enum { CALIBRATE_MIN_MAX, CALIBRATE_PERCENTILE, CALIBRATE_MSE } Calibration;

/* The scale and zero point that quantize an activation to uint8, and the relative squared error that results. */
typedef struct QuantParams {
    float scale;
    uint8_t zero;
    double noise;
} QuantParams;

/* Widens the range for one sample, whose batch size is `rows`. Returns false if a value is not finite. */
bool distribution_widen(Distribution *distribution, const float *values, int64_t count, int64_t rows);
float distribution_largest(const Distribution *distribution);
void distribution_count(Distribution *distribution, const float *values, int64_t count);
QuantParams distribution_calibrate(const Distribution *distribution, Calibration calibration);
/* The noise of the worst row under `params`, or if that is NULL, under dynamic quantization of each sample. */
double distribution_worst_noise(const Distribution *distribution, const QuantParams *params);

#endif
