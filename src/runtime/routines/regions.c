/* Pooling over regions of interest. Images are channels-last, so all arithmetic is on whole pixels. */
#include "runtime/routines/routine.h"

#include <math.h>

enum { IMAGES, REGIONS, OWNERS, RESULT };
enum { MAX_PLAIN_SAMPLES = 1024 }; /* in a bin; the rounding of more would pile up in float32 */
enum { SAMPLES = 2, LARGEST };     /* the parameters that follow the result's height and width */

/* Arithmetic on the `count` channels of pixels of one type. */
typedef struct PixelMath {
    size_t element_bytes;
    void (*fill)(void *out, int64_t count, double value);
    void (*add_four)(void *out, int64_t count, const void *const pixels[4], const double weights[4]);
    void (*raise)(void *out, int64_t count, const void *pixel, double weight);
    /* Adds the pixel `out` to `totals`. Then sets it to the totals if `is_last`, and otherwise to 0. */
    void (*drain)(void *out, int64_t count, double *totals, bool is_last);
} PixelMath;

/* clang-format off */
#define DEFINE_PIXEL_MATH(T) \
    static void fill_##T(void *out, int64_t count, double value) { \
        for (int64_t i = 0; i < count; i++) \
            ((T *)out)[i] = (T)value; \
    } \
    static void add_four_##T(void *out, int64_t count, const void *const pixels[4], const double weights[4]) { \
        typedef T Vector __attribute__((vector_size(16), aligned(sizeof(T)), may_alias)); \
        const T *a = pixels[0], *b = pixels[1], *c = pixels[2], *d = pixels[3]; \
        T wa = (T)weights[0], wb = (T)weights[1], wc = (T)weights[2], wd = (T)weights[3], *sum = out; \
        int64_t i = 0, lanes = sizeof(Vector) / sizeof(T); \
        for (; i + lanes <= count; i += lanes) \
            *(Vector *)(sum + i) += (wa * *(const Vector *)(a + i) + wb * *(const Vector *)(b + i)) + \
                                    (wc * *(const Vector *)(c + i) + wd * *(const Vector *)(d + i)); \
        for (; i < count; i++) \
            sum[i] += (wa * a[i] + wb * b[i]) + (wc * c[i] + wd * d[i]); \
    } \
    static void raise_##T(void *out, int64_t count, const void *pixel, double weight) { \
        for (int64_t i = 0; i < count; i++) { \
            T term = (T)weight * ((const T *)pixel)[i], old = ((T *)out)[i]; \
            ((T *)out)[i] = term > old ? term : old; \
        } \
    } \
    static void drain_##T(void *out, int64_t count, double *totals, bool is_last) { \
        for (int64_t i = 0; i < count; i++) { \
            totals[i] += ((T *)out)[i]; \
            ((T *)out)[i] = is_last ? (T)totals[i] : 0; \
        } \
    } \
    static const PixelMath math_##T = {sizeof(T), fill_##T, add_four_##T, raise_##T, drain_##T};
DEFINE_PIXEL_MATH(float)
DEFINE_PIXEL_MATH(double)
/* clang-format on */

/* One pixel of the result, and what it pools. */
typedef struct Bin {
    const PixelMath *math;
    const char *image;
    const int64_t *sizes;       /* the image's height, width and channels */
    double start[2], extent[2]; /* of the region */
    int64_t place[2];           /* of the bin in it */
    const int64_t *parameters;
    void *out;
    double *totals; /* scratch, for each channel */
} Bin;

static const void *pixel_at(const Bin *bin, int64_t y, int64_t x) {
    return bin->image + (size_t)((y * bin->sizes[1] + x) * bin->sizes[2]) * bin->math->element_bytes;
}

/* A NaN gives 0. */
static int64_t clamp(double value, double most) {
    return value > 0 ? (int64_t)(value < most ? value : most) : 0;
}

/* The samples of a bin along an axis, at first + i * step. Only those in [begin, end) can touch the image, which
 * bounds the work whatever the region's size. */
typedef struct Samples {
    double first, step;
    int64_t count, begin, end;
} Samples;

static Samples place_samples(const Bin *bin, int axis) {
    double length = bin->extent[axis] / (double)bin->parameters[axis];
    int64_t count = bin->parameters[SAMPLES] ? bin->parameters[SAMPLES] : clamp(ceil(length), INT32_MAX);
    double step = length / (double)count, first = bin->start[axis] + (double)bin->place[axis] * length + step / 2;
    Samples samples = {first, step, count, 0, count};
    if (step > 0) {
        samples.begin = clamp((-1 - first) / step, (double)count);
        samples.end = clamp(((double)bin->sizes[axis] - first) / step + 2, (double)count);
    }
    return samples;
}

/* The two pixels around a sample, along an axis. */
typedef struct Between {
    int64_t at[2];
    double weight[2];
} Between;

/* Returns false if the sample is more than a pixel outside the image. */
static bool locate(const Samples *samples, int64_t index, int64_t size, Between *between) {
    double position = samples->first + (double)index * samples->step;
    if (!(position >= -1 && position <= (double)size) || !size)
        return false;
    int64_t low = clamp(position, (double)(size - 1));
    double fraction = position > 0 && low < size - 1 ? position - (double)low : 0;
    *between = (Between){{low, low + (low < size - 1)}, {1 - fraction, fraction}};
    return true;
}

static void add_sample(const Bin *bin, const Between *y, const Between *x, double share) {
    const void *pixels[4];
    double weights[4];
    for (int i = 0; i < 4; i++) {
        pixels[i] = pixel_at(bin, y->at[i / 2], x->at[i % 2]);
        weights[i] = y->weight[i / 2] * x->weight[i % 2];
        if (bin->parameters[LARGEST])
            bin->math->raise(bin->out, bin->sizes[2], pixels[i], weights[i]);
        weights[i] *= share;
    }
    if (!bin->parameters[LARGEST])
        bin->math->add_four(bin->out, bin->sizes[2], pixels, weights);
}

/* A sample outside the image counts as 0, and a bin with no samples is 0. */
static void align_bin(const Bin *bin) {
    Samples rows = place_samples(bin, 0), columns = place_samples(bin, 1);
    Between y, x;
    double count = (double)rows.count * (double)columns.count;
    bool all_inside = count > 0 && locate(&rows, 0, bin->sizes[0], &y) && locate(&columns, 0, bin->sizes[1], &x) &&
                      locate(&rows, rows.count - 1, bin->sizes[0], &y) &&
                      locate(&columns, columns.count - 1, bin->sizes[1], &x);
    bin->math->fill(bin->out, bin->sizes[2], bin->parameters[LARGEST] && all_inside ? -INFINITY : 0);
    bool is_long = !bin->parameters[LARGEST] && count > MAX_PLAIN_SAMPLES;
    if (is_long)
        fill_double(bin->totals, bin->sizes[2], 0);
    for (int64_t i = rows.begin, taken = 0; i < rows.end; i++) {
        if (!locate(&rows, i, bin->sizes[0], &y))
            continue;
        for (int64_t j = columns.begin; j < columns.end; j++) {
            if (locate(&columns, j, bin->sizes[1], &x))
                add_sample(bin, &y, &x, 1 / count);
            if (is_long && ++taken % MAX_PLAIN_SAMPLES == 0)
                bin->math->drain(bin->out, bin->sizes[2], bin->totals, false);
        }
    }
    if (is_long)
        bin->math->drain(bin->out, bin->sizes[2], bin->totals, true);
}

static void max_bin(const Bin *bin) {
    int64_t begin[2], end[2];
    for (int axis = 0; axis < 2; axis++) {
        /* In float32, as in the frameworks: the rounding decides which pixels a bin takes. */
        float length = (float)bin->extent[axis] / (float)bin->parameters[axis];
        begin[axis] = clamp(bin->start[axis] + floorf((float)bin->place[axis] * length), (double)bin->sizes[axis]);
        end[axis] = clamp(bin->start[axis] + ceilf((float)(bin->place[axis] + 1) * length), (double)bin->sizes[axis]);
    }
    bin->math->fill(bin->out, bin->sizes[2], begin[0] < end[0] && begin[1] < end[1] ? -INFINITY : 0);
    for (int64_t y = begin[0]; y < end[0]; y++)
        for (int64_t x = begin[1]; x < end[1]; x++)
            bin->math->raise(bin->out, bin->sizes[2], pixel_at(bin, y, x), 1);
}

static void pool_region(RoutineJob *job, int64_t region, double *totals, void (*pool_bin)(const Bin *bin)) {
    const AbiOperand *images = &job->tensors[IMAGES];
    int64_t owner = ((const int64_t *)job->tensors[OWNERS].data)[region];
    if (owner < 0 || owner >= images->dims[0]) {
        routine_fail(job);
        return;
    }
    Bin bin = {.math = images->dtype == TENON_FLOAT32 ? &math_float : &math_double,
               .image = images->data,
               .sizes = images->dims + 1,
               .parameters = job->parameters,
               .totals = totals};
    bin.image = pixel_at(&bin, owner * bin.sizes[0], 0);
    for (int axis = 0; axis < 2; axis++) {
        bin.start[axis] = real_load(&job->tensors[REGIONS], 4 * region + 1 - axis);
        bin.extent[axis] = real_load(&job->tensors[REGIONS], 4 * region + 3 - axis);
    }
    int64_t width = job->parameters[1], bins = job->parameters[0] * width;
    for (int64_t i = 0; i < bins; i++) {
        bin.place[0] = i / width;
        bin.place[1] = i % width;
        bin.out =
            (char *)job->tensors[RESULT].data + (size_t)((region * bins + i) * bin.sizes[2]) * bin.math->element_bytes;
        pool_bin(&bin);
    }
}

static RoutinePlan plan(const AbiOperand *tensors, const int64_t *parameters) {
    int64_t channels = tensors[IMAGES].dims[3], regions = channels ? tensors[REGIONS].dims[0] : 0;
    return (RoutinePlan){regions, regions ? routine_grain(parameters[0] * parameters[1] * (16 * channels + 256)) : 1,
                         regions ? channels * (int64_t)sizeof(double) : 0};
}

static void run_align(RoutineJob *job, int64_t begin, int64_t end, void *scratch) {
    for (int64_t region = begin; region < end; region++)
        pool_region(job, region, scratch, align_bin);
}

static void run_max(RoutineJob *job, int64_t begin, int64_t end, void *scratch) {
    for (int64_t region = begin; region < end; region++)
        pool_region(job, region, scratch, max_bin);
}

const Routine routine_region_align = {plan, run_align};
const Routine routine_region_max = {plan, run_max};
