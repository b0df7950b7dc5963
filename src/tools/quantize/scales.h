/* The arithmetic of quantizing: choosing scales, and rounding weights. */
#ifndef TENON_TOOLS_QUANTIZE_SCALES_H
#define TENON_TOOLS_QUANTIZE_SCALES_H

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
    /* An outlier outweighs everything else in the bins, so these keep sight of the rows of a batch that it would drown.
     * Both are of a row's mean square, with its zeros left out. */
    double least_power;   /* or 0 before any */
    double widest_spread; /* the largest square of a sample's own range, over that of one of its rows */
} Distribution;

typedef enum { CALIBRATE_MIN_MAX, CALIBRATE_PERCENTILE, CALIBRATE_LEAST_ERROR } Calibration;

/* uint8s. */
typedef struct Levels {
    float scale;
    uint8_t zero;
    double noise;
} Levels;

/* Takes in one sample, whose batch has `rows`. Returns false if a value is not finite. */
bool distribution_widen(Distribution *distribution, const float *values, int64_t count, int64_t rows);
float distribution_largest(const Distribution *distribution);
void distribution_count(Distribution *distribution, const float *values, int64_t count);
Levels distribution_levels(const Distribution *distribution, Calibration calibration);
/* The noise in the row that suffers most: from `levels`, or if that is NULL, from levels chosen for each sample. */
double distribution_worst_noise(const Distribution *distribution, const Levels *levels);

#endif
