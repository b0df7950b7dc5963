/* The arithmetic of quantizing: choosing scales, and rounding weights. */
#ifndef TENON_DRIVER_QUANTIZE_LEVELS_H
#define TENON_DRIVER_QUANTIZE_LEVELS_H

#include "base/file.h"

/* float32s, which need not be aligned. Element i belongs to channel i / run % channels. */
typedef struct Weights {
    const void *data;
    int64_t count, channels, run;
} Weights;

typedef struct WeightLevels {
    Span levels;
    const float *scales;
    int64_t scale_count;
    double noise; /* the squared error over the squared weights */
} WeightLevels;

bool weights_are_finite(const Weights *weights);
/* int8s in the same order, with a scale for each channel and no zero point. */
WeightLevels round_to_bytes(Arena *arena, const Weights *weights);
/* Of a [depth, channels] matrix, as MatMulNBits has them: [channel, block, step], with the zero point 8. */
WeightLevels round_to_nibbles(Arena *arena, const Weights *weights, int64_t block);

enum { BINS = 2048 };

/* What a tensor held over all samples. The range always takes in 0, and is found before the bins are filled. */
typedef struct Distribution {
    float low, high;
    double bins[BINS];
} Distribution;

typedef enum { CALIBRATE_MIN_MAX, CALIBRATE_PERCENTILE, CALIBRATE_LEAST_ERROR } Calibration;

/* uint8s. */
typedef struct Levels {
    float scale;
    uint8_t zero;
    double noise;
} Levels;

/* Returns false if a value is not finite. */
bool distribution_widen(Distribution *distribution, const float *values, int64_t count);
void distribution_count(Distribution *distribution, const float *values, int64_t count);
Levels distribution_levels(const Distribution *distribution, Calibration calibration);

#endif
