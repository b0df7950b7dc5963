/* The arithmetic of quantization: choosing scales, and rounding weights. */
#include "tools/quantize/scales.h"

#include "base/integer.h"
#include "ir/dtype.h"

#include <float.h>
#include <math.h>

#define KEPT_FRACTION 0.9999 /* of the values, by the percentile method */
enum { CLIPPINGS = 40 };     /* the clipping points that MSE calibration tries at each end of the range */

static double weight_at(const Weights *weights, int64_t index) {
    return scalar_load(DTYPE_F32, weights->data, index).f;
}

static float usable_scale(double scale) {
    return fabs(scale) < FLT_MIN ? 1 : (float)scale;
}

typedef struct Noise {
    double error, power;
} Noise;

static void add_noise(Noise *noise, double weight, double rounded) {
    noise->error += (rounded - weight) * (rounded - weight);
    noise->power += weight * weight;
}

static int round_weight(double weight, float scale, Noise *noise) {
    double quantized = fmin(fmax(nearbyint(weight / scale), -INT8_MAX), INT8_MAX);
    add_noise(noise, weight, quantized * scale);
    return (int)quantized;
}

static double relative(Noise noise) {
    return noise.power > 0 ? noise.error / noise.power : 0;
}

bool weights_are_finite(const Weights *weights) {
    for (int64_t i = 0; i < weights->count; i++)
        if (!isfinite(weight_at(weights, i)))
            return false;
    return true;
}

QuantizedWeights quantize_to_int8(Arena *arena, const Weights *weights) {
    float *scales = ARENA_ARRAY(arena, float, weights->channels);
    for (int64_t i = 0; i < weights->count; i++) {
        float *largest = &scales[i / weights->run % weights->channels];
        *largest = fmaxf(*largest, (float)fabs(weight_at(weights, i)));
    }
    for (int64_t channel = 0; channel < weights->channels; channel++)
        scales[channel] = usable_scale((double)scales[channel] / INT8_MAX);
    uint8_t *values = ARENA_ARRAY(arena, uint8_t, weights->count);
    Noise noise = {0};
    for (int64_t i = 0; i < weights->count; i++)
        values[i] = (uint8_t)round_weight(weight_at(weights, i), scales[i / weights->run % weights->channels], &noise);
    return (QuantizedWeights){{values, (size_t)weights->count}, scales, weights->channels, relative(noise)};
}

static float round_block(const Weights *weights, int64_t channel, int64_t begin, uint8_t *to, Noise *noise) {
    int64_t depth = weights->count / weights->channels;
    float block[WEIGHT_BLOCK] = {0};
    int8_t integers[WEIGHT_BLOCK];
    for (int64_t step = begin; step < int_min(begin + WEIGHT_BLOCK, depth); step++)
        block[step - begin] =
            (float)weight_at(weights, weights->run > 1 ? channel * depth + step : step * weights->channels + channel);
    float scale = block_round(block, 4, DTYPE_F32, integers);
    for (int i = 0; i < WEIGHT_BLOCK; i++) {
        add_noise(noise, block[i], (double)integers[i] * scale);
        to[i / 2] |= (uint8_t)((integers[i] + 8) << i % 2 * 4);
    }
    return scale;
}

QuantizedWeights quantize_to_int4(Arena *arena, const Weights *weights) {
    int64_t blocks = weights->channels ? int_ceil_div(weights->count / weights->channels, WEIGHT_BLOCK) : 0;
    int64_t count = weights->channels * blocks, bytes = count * WEIGHT_BLOCK / 2;
    float *scales = ARENA_ARRAY(arena, float, count);
    uint8_t *values = ARENA_ARRAY(arena, uint8_t, bytes);
    Noise noise = {0};
    for (int64_t number = 0; number < blocks; number++) {
        for (int64_t channel = 0; channel < weights->channels; channel++) {
            int64_t place = channel * blocks + number;
            scales[place] =
                round_block(weights, channel, number * WEIGHT_BLOCK, values + place * WEIGHT_BLOCK / 2, &noise);
        }
    }
    return (QuantizedWeights){{values, (size_t)bytes}, scales, count, relative(noise)};
}

static double power_without_zeros(const float *values, int64_t count) {
    double sum = 0, counted = 0;
    for (int64_t i = 0; i < count; i++) {
        sum += (double)values[i] * values[i];
        counted += values[i] != 0;
    }
    return counted > 0 ? sum / counted : 0;
}

bool distribution_widen(Distribution *distribution, const float *values, int64_t count, int64_t rows) {
    float low = 0, high = 0;
    for (int64_t i = 0; i < count; i++) {
        if (!isfinite(values[i]))
            return false;
        low = values[i] < low ? values[i] : low;
        high = values[i] > high ? values[i] : high;
    }
    distribution->low = fminf(distribution->low, low);
    distribution->high = fmaxf(distribution->high, high);
    for (int64_t row = 0, length = count / rows; row < rows && length; row++) {
        double power = power_without_zeros(values + row * length, length), range = (double)high - low;
        if (power == 0)
            continue;
        distribution->least_power = distribution->least_power > 0 ? fmin(distribution->least_power, power) : power;
        distribution->widest_spread = fmax(distribution->widest_spread, range * range / power);
    }
    return true;
}

float distribution_largest(const Distribution *distribution) {
    return fmaxf(-distribution->low, distribution->high);
}

static double bin_width(const Distribution *distribution) {
    return ((double)distribution->high - distribution->low) / BINS;
}

/* Zeros are left out: they are always exact. */
void distribution_count(Distribution *distribution, const float *values, int64_t count) {
    double width = bin_width(distribution);
    for (int64_t i = 0; i < count && width > 0; i++)
        distribution->bins[(int)fmin(fmax(((double)values[i] - distribution->low) / width, 0), BINS - 1)] +=
            values[i] != 0;
}

static QuantParams params_for_range(const Distribution *distribution, double low, double high) {
    QuantParams params = {.scale = usable_scale((high - low) / UINT8_MAX)};
    params.zero = (uint8_t)fmin(nearbyint(-low / params.scale), UINT8_MAX);
    double scale = params.scale, least = -params.zero * scale, most = (UINT8_MAX - params.zero) * scale;
    Noise noise = {0};
    for (int bin = 0; bin < BINS; bin++) {
        double value = distribution->low + (bin + 0.5) * bin_width(distribution);
        double beyond = fmax(least - value, value - most);
        noise.error += distribution->bins[bin] * (beyond > 0 ? beyond * beyond : scale * scale / 12);
        noise.power += distribution->bins[bin] * value * value;
    }
    params.noise = relative(noise);
    return params;
}

static QuantParams by_percentile(const Distribution *distribution) {
    double spare = 0;
    for (int bin = 0; bin < BINS; bin++)
        spare += distribution->bins[bin] * (1 - KEPT_FRACTION) / 2;
    int first = 0, last = BINS - 1;
    for (double below = 0; first < last && below + distribution->bins[first] <= spare; first++)
        below += distribution->bins[first];
    for (double above = 0; last > first && above + distribution->bins[last] <= spare; last--)
        above += distribution->bins[last];
    double width = bin_width(distribution);
    return params_for_range(distribution, fmin(distribution->low + first * width, 0),
                            fmax(distribution->low + (last + 1) * width, 0));
}

static QuantParams by_mse(const Distribution *distribution) {
    QuantParams best = params_for_range(distribution, distribution->low, distribution->high);
    for (int below = CLIPPINGS; below > (distribution->low < 0 ? 0 : CLIPPINGS - 1); below--) {
        for (int above = CLIPPINGS; above > 0; above--) {
            QuantParams params = params_for_range(distribution, (double)distribution->low * below / CLIPPINGS,
                                                  (double)distribution->high * above / CLIPPINGS);
            best = params.noise < best.noise ? params : best;
        }
    }
    return best;
}

QuantParams distribution_calibrate(const Distribution *distribution, Calibration calibration) {
    if (calibration == CALIBRATE_MIN_MAX)
        return params_for_range(distribution, distribution->low, distribution->high);
    return calibration == CALIBRATE_PERCENTILE ? by_percentile(distribution) : by_mse(distribution);
}

/* Rounding adds a mean squared error of scale^2 / 12. The relative noise is at most 1, when all values round to 0. */
double distribution_worst_noise(const Distribution *distribution, const QuantParams *params) {
    if (distribution->least_power == 0)
        return 0;
    if (!params)
        return fmin(distribution->widest_spread / (UINT8_MAX * UINT8_MAX) / 12, 1);
    return fmax(params->noise, fmin((double)params->scale * params->scale / 12 / distribution->least_power, 1));
}
