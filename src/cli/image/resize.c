/* Resizes an image one axis at a time. The filter widens as the image shrinks, which is the antialiasing.
 *
 * Models are validated on images that Pillow resized, so this keeps its arithmetic: weights in fixed point with 22
 * fractional bits, the width before the height, and whole samples between the two. */
#include "cli/image/image.h"

#include <math.h>

enum { FRACTION_BITS = 22 };

static double filter_radius(int filter) {
    return filter == FILTER_BICUBIC ? 2 : 1;
}

/* A triangle, or Keys's cubic with a = -1/2. */
static double filter_weight(int filter, double distance) {
    double x = fabs(distance);
    if (x >= filter_radius(filter))
        return 0;
    if (filter != FILTER_BICUBIC)
        return 1 - x;
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : -0.5 * (((x - 5) * x + 8) * x - 4);
}

/* The source pixels along one axis that make up one resized pixel. */
typedef struct Taps {
    int first, count;
    int32_t *weights;
} Taps;

static Taps find_taps(Job *job, int filter, int from_size, int to_size, int position) {
    double step = (double)from_size / to_size, stretch = fmax(step, 1);
    double centre = (position + 0.5) * step, reach = filter_radius(filter) * stretch, total = 0;
    Taps taps = {.first = (int)fmax(centre - reach + 0.5, 0)};
    taps.count = (int)fmin(centre + reach + 0.5, from_size) - taps.first;
    taps.weights = JOB_ARRAY(job, int32_t, taps.count);
    for (int i = 0; i < taps.count; i++)
        total += filter_weight(filter, (taps.first + i - centre + 0.5) / stretch);
    for (int i = 0; i < taps.count; i++) {
        double weight = filter_weight(filter, (taps.first + i - centre + 0.5) / stretch) / total;
        taps.weights[i] = (int32_t)lround(weight * (1 << FRACTION_BITS));
    }
    return taps;
}

static uint16_t apply_taps(const Taps *taps, const uint16_t *first, size_t stride, int white) {
    int64_t sum = 1 << (FRACTION_BITS - 1);
    for (int i = 0; i < taps->count; i++)
        sum += (int64_t)taps->weights[i] * first[(size_t)i * stride];
    if (sum < 0)
        return 0;
    sum >>= FRACTION_BITS;
    return (uint16_t)(sum > white ? white : sum);
}

/* Resizes the width and transposes, so that doing it twice resizes both axes. */
static tenon_status resize_and_transpose(Job *job, Image *image, int width, int filter) {
    const Image from = *image;
    TRY(image_create(job, width, from.height, from.channels, from.bits, image));
    for (int x = 0; x < width; x++) {
        Taps taps = find_taps(job, filter, from.width, width, x);
        for (int y = 0; y < from.height; y++)
            for (int channel = 0; channel < from.channels; channel++)
                pixel_at(image, x, y)[channel] = apply_taps(&taps, pixel_at(&from, y, taps.first) + channel,
                                                            (size_t)from.channels, image_white(&from));
    }
    return TENON_OK;
}

tenon_status image_resize(Job *job, Image *image, Extent size, int filter) {
    TRY(resize_and_transpose(job, image, size.width, filter));
    return resize_and_transpose(job, image, size.height, filter);
}
