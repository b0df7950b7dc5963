/* FFTs of any length in O(n log n), computed in float64.
 *
 * A length whose prime factors are small takes Stockham's passes, which need no reordering. Any other becomes a
 * convolution with a chirp (Bluestein's method), computed with power-of-two FFTs. */
#include "runtime/routines/routine.h"

#include <math.h>

enum { LENGTH, INVERSE, ONE_SIDED };
enum { MAX_RADIX = 31, ROWS_PER_TABLE = 32 };

typedef double Complex __attribute__((vector_size(2 * sizeof(double))));

typedef struct Transform {
    int64_t length, size;    /* of the signal, and of the passes */
    Complex *roots;          /* exp(-2 pi i k / size) */
    Complex *data, *spare;   /* each pass goes from the first to the second, and swaps them */
    Complex *chirp, *filter; /* only if size > length */
} Transform;

static Complex times(Complex a, Complex b) {
    return a * b[0] + (Complex){-a[1], a[0]} * b[1];
}

static Complex conjugate(Complex a) {
    return (Complex){a[0], -a[1]};
}

static Complex root(int64_t k, int64_t n) {
    double angle = -2 * M_PI * (double)k / (double)n;
    return (Complex){cos(angle), sin(angle)};
}

/* 0 if `n` has no small factor. */
static int radix_of(int64_t n) {
    if (n % 4 == 0)
        return 4;
    for (int radix = 2; radix <= MAX_RADIX; radix++)
        if (n % radix == 0)
            return radix;
    return 0;
}

static int64_t pass_size(int64_t length) {
    int64_t rest = length, size = 1;
    for (int radix; rest > 1 && (radix = radix_of(rest));)
        rest /= radix;
    if (rest <= 1)
        return length;
    while (size < 2 * length - 1)
        size *= 2;
    return size;
}

/* A butterfly reads inputs that are `gap` apart and writes outputs that are `stride` apart. Output k is then multiplied
 * by the twiddle factor roots[k * turn]. */
typedef struct Butterfly {
    const Complex *roots;
    int64_t gap, stride, turn;
    int radix;
} Butterfly;

static void butterfly_of_four(const Butterfly *shape, const Complex *in, Complex *out) {
    Complex even_sum = in[0] + in[2 * shape->gap], odd_sum = in[shape->gap] + in[3 * shape->gap];
    Complex even = in[0] - in[2 * shape->gap], odd = in[shape->gap] - in[3 * shape->gap];
    odd = (Complex){odd[1], -odd[0]};
    out[0] = even_sum + odd_sum;
    out[shape->stride] = times(even + odd, shape->roots[shape->turn]);
    out[2 * shape->stride] = times(even_sum - odd_sum, shape->roots[2 * shape->turn]);
    out[3 * shape->stride] = times(even - odd, shape->roots[3 * shape->turn]);
}

static void butterfly(const Butterfly *shape, const Complex *in, Complex *out) {
    for (int k = 0; k < shape->radix; k++) {
        Complex sum = in[0];
        for (int term = 1, power = k; term < shape->radix; term++) {
            sum += times(in[term * shape->gap], shape->roots[power * shape->gap]);
            power += power + k < shape->radix ? k : k - shape->radix;
        }
        out[k * shape->stride] = times(sum, shape->roots[k * shape->turn]);
    }
}

static void run_passes(Transform *transform) {
    for (int64_t stride = 1, rest = transform->size; rest > 1;) {
        int radix = radix_of(rest);
        Butterfly shape = {transform->roots, transform->size / radix, stride, 0, radix};
        Complex *from = transform->data, *to = transform->spare;
        for (; shape.turn < shape.gap; shape.turn += stride)
            for (int64_t i = 0; i < stride; i++) {
                if (radix == 4)
                    butterfly_of_four(&shape, from + shape.turn + i, to + radix * shape.turn + i);
                else
                    butterfly(&shape, from + shape.turn + i, to + radix * shape.turn + i);
            }
        transform->data = to;
        transform->spare = from;
        stride *= radix;
        rest /= radix;
    }
}

static void prepare_chirp(Transform *transform) {
    int64_t length = transform->length, size = transform->size;
    transform->chirp = transform->roots + 3 * size;
    transform->filter = transform->roots + 4 * size;
    for (int64_t i = 0; i < size; i++)
        transform->data[i] = (Complex){0};
    for (int64_t i = 0; i < length; i++) {
        transform->chirp[i] = root(i * i % (2 * length), 2 * length);
        transform->data[i] = transform->data[(size - i) % size] = conjugate(transform->chirp[i]);
    }
    run_passes(transform);
    for (int64_t i = 0; i < size; i++)
        transform->filter[i] = transform->data[i] / (double)size;
}

static Transform prepare(int64_t length, Complex *memory) {
    int64_t size = pass_size(length);
    Transform transform = {length, size, .roots = memory, .data = memory + size, .spare = memory + 2 * size};
    for (int64_t i = 0; i < size; i++)
        memory[i] = 2 * i <= size ? root(i, size) : conjugate(memory[size - i]);
    if (size > length)
        prepare_chirp(&transform);
    return transform;
}

/* Here and below, an inverse transform is the conjugate of the transform of the conjugate. */
static void convolve_with_chirp(Transform *transform) {
    for (int64_t i = 0; i < transform->size; i++)
        transform->data[i] = i < transform->length ? times(transform->data[i], transform->chirp[i]) : (Complex){0};
    run_passes(transform);
    for (int64_t i = 0; i < transform->size; i++)
        transform->data[i] = conjugate(times(transform->data[i], transform->filter[i]));
    run_passes(transform);
    for (int64_t i = 0; i < transform->length; i++)
        transform->data[i] = times(conjugate(transform->data[i]), transform->chirp[i]);
}

static void load_row(const RoutineJob *job, int64_t row, Complex *data) {
    const AbiOperand *input = &job->tensors[0];
    int64_t length = job->parameters[LENGTH], given = input->dims[1], parts = input->dims[2];
    bool inverse = job->parameters[INVERSE], mirrored = inverse && job->parameters[ONE_SIDED];
    for (int64_t i = 0; i < length; i++) {
        int64_t at = (row * given + i) * parts;
        if (mirrored && 2 * i > length)
            data[i] = conjugate(data[length - i]);
        else if (i >= given)
            data[i] = (Complex){0};
        else
            data[i] = (Complex){real_load(input, at), parts == 2 ? real_load(input, at + 1) * (inverse ? -1 : 1) : 0};
    }
}

static void store_row(const RoutineJob *job, int64_t row, const Complex *data) {
    const AbiOperand *output = &job->tensors[1];
    int64_t count = output->dims[1], parts = output->dims[2];
    double share = 1 / (double)job->parameters[LENGTH];
    Complex scale = job->parameters[INVERSE] ? (Complex){share, -share} : (Complex){1, 1};
    for (int64_t i = 0; i < count; i++) {
        Complex value = data[i] * scale;
        real_store(output, (row * count + i) * parts, value[0]);
        if (parts == 2)
            real_store(output, (row * count + i) * parts + 1, value[1]);
    }
}

static RoutinePlan plan(const AbiOperand *tensors, const int64_t *parameters) {
    int64_t size = pass_size(parameters[LENGTH]), arrays = size > parameters[LENGTH] ? 5 : 3;
    return (RoutinePlan){tensors[0].dims[0], ROWS_PER_TABLE + routine_grain(32 * size),
                         arrays * size * (int64_t)sizeof(Complex)};
}

static void run(RoutineJob *job, int64_t begin, int64_t end, void *scratch) {
    Transform transform = prepare(job->parameters[LENGTH], scratch);
    for (int64_t row = begin; row < end; row++) {
        load_row(job, row, transform.data);
        if (transform.chirp)
            convolve_with_chirp(&transform);
        else
            run_passes(&transform);
        store_row(job, row, transform.data);
    }
}

const Routine routine_fft = {plan, run};
