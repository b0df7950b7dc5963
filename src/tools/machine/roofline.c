/* Measures this machine's roofline: peak FLOP/s and memory bandwidth. The arithmetic is in assembly, so that it depends
 * neither on how the library was built nor on the kernels that are compared with it. */
#include "driver/call.h"
#include "platform/clock.h"
#include "platform/thread.h"

#include <stdlib.h>
#include <string.h>

enum { TRIPS = 4096, MOST_SLICES = 1 << 14, SLICE_BYTES = 64 << 10, MOST_BYTES = 256 << 20 };

static const double probe_seconds = 0.03;

/* One thread's part of a measurement. */
typedef struct Probe Probe;
/* Does a few microseconds of work, and returns how many operations or bytes that was. */
typedef double (*Slice)(Probe *probe);

struct Probe {
    Slice slice;
    const char *memory;
    size_t size, position;
    double *rates, median;
    Thread thread;
    bool is_started;
};

/* Each trip of SPIN gives `step` to this many registers, which are enough to hide its latency. */
#if defined(__x86_64__)

enum { CHAINS = 14 };
#define EACH_CHAIN ".irp r,0,1,2,3,4,5,6,7,8,9,10,11,12,13"
#define SPIN(step, ending)                                                                                       \
    do {                                                                                                         \
        long trips = TRIPS;                                                                                      \
        __asm__ volatile(EACH_CHAIN ",14\n xorps %%xmm\\r, %%xmm\\r\n .endr\n"                                   \
                                    "1:\n" EACH_CHAIN "\n" step "\n .endr\n dec %0\n jnz 1b\n" ending            \
                         : "+r"(trips)                                                                           \
                         :                                                                                       \
                         : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", \
                           "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");                                \
    } while (0)

static double multiply_avx512(Probe *probe) {
    (void)probe;
    SPIN("vfmadd231ps %%zmm14, %%zmm14, %%zmm\\r", "vzeroupper");
    return TRIPS * CHAINS * 2 * 16;
}

static double multiply_bfloat16(Probe *probe) {
    (void)probe;
    SPIN("vdpbf16ps %%zmm14, %%zmm14, %%zmm\\r", "vzeroupper");
    return TRIPS * CHAINS * 2 * 32;
}

static double multiply_avx2(Probe *probe) {
    (void)probe;
    SPIN("vfmadd231ps %%ymm14, %%ymm14, %%ymm\\r", "vzeroupper");
    return TRIPS * CHAINS * 2 * 8;
}

static double multiply_portable(Probe *probe) {
    (void)probe;
    SPIN("movaps %%xmm14, %%xmm15\n mulps %%xmm14, %%xmm15\n addps %%xmm15, %%xmm\\r", "");
    return TRIPS * CHAINS * 2 * 4;
}

static Slice arithmetic_of(const char *target, bool in_bfloat16) {
    if (!strcmp(target, "avx512"))
        return in_bfloat16 ? multiply_bfloat16 : multiply_avx512;
    return !strcmp(target, "avx2") ? multiply_avx2 : multiply_portable;
}

#else

enum { CHAINS = 16 };
#define EACH_CHAIN ".irp r,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"
#define SPIN(step)                                                                                                  \
    do {                                                                                                            \
        long trips = TRIPS;                                                                                         \
        __asm__ volatile(EACH_CHAIN ",0\n movi v\\r\\().4s, 0\n .endr\n"                                            \
                                    "1:\n" EACH_CHAIN "\n" step "\n .endr\n subs %0, %0, 1\n b.ne 1b"               \
                         : "+r"(trips)                                                                              \
                         :                                                                                          \
                         : "cc", "v0", "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v24", "v25", "v26", \
                           "v27", "v28", "v29", "v30", "v31");                                                      \
    } while (0)

static double multiply_portable(Probe *probe) {
    (void)probe;
    SPIN("fmla v\\r\\().4s, v0.4s, v0.4s");
    return TRIPS * CHAINS * 2 * 4;
}

static Slice arithmetic_of(const char *target, bool in_bfloat16) {
    (void)target;
    (void)in_bfloat16;
    return multiply_portable;
}

#endif

/* Searching for a byte that is absent, with the C library, is the fastest portable loop that reads memory. */
static double read_memory(Probe *probe) {
    const char *start = probe->memory + probe->position, *found = memchr(start, 0, SLICE_BYTES);
    probe->position = (probe->position + SLICE_BYTES) % probe->size;
    return found ? (double)(found - start) : SLICE_BYTES;
}

static int compare_rates(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Takes the median time slice, which is unlikely to have been interrupted. */
static void *run_probe(void *data) {
    Probe *probe = data;
    int count = 0;
    for (double now = clock_now(), deadline = now + probe_seconds; now < deadline && count < MOST_SLICES;) {
        double start = now, amount = probe->slice(probe);
        now = clock_now();
        if (now > start)
            probe->rates[count++] = amount / (now - start);
    }
    qsort(probe->rates, (size_t)count, sizeof *probe->rates, compare_rates);
    probe->median = probe->rates[count / 2];
    return NULL;
}

static double measure(Arena *arena, Slice slice, int threads, size_t bytes_each) {
    Probe *probes = ARENA_ARRAY(arena, Probe, threads);
    for (int i = 0; i < threads; i++)
        probes[i] = (Probe){.slice = slice,
                            .memory = memset(arena_alloc(arena, bytes_each), 1, bytes_each),
                            .size = bytes_each,
                            .rates = ARENA_ARRAY(arena, double, MOST_SLICES)};
    for (int i = 1; i < threads; i++)
        probes[i].is_started = thread_start(&probes[i].thread, run_probe, &probes[i], (ThreadOptions){0});
    run_probe(&probes[0]);
    double rate = 0;
    for (int i = 0; i < threads; i++) {
        if (probes[i].is_started)
            thread_join(probes[i].thread);
        rate += probes[i].median;
    }
    return rate;
}

typedef struct Request {
    const tenon_model *model;
    const tenon_context *context;
    double flops, bfloat16_flops, bytes;
} Request;

static Status measure_limits(Context *context, void *data) {
    Request *request = data;
    const tenon_model *model = request->model;
    if (tenon_model_device(model) != TENON_DEVICE_CPU)
        return STATUS_OK;
    int threads = tenon_context_threads(request->context), cores = tenon_default_threads();
    threads = threads < cores ? threads : cores;
    size_t bytes = (size_t)tenon_model_weight_bytes(model) + tenon_context_memory_bytes(request->context);
    size_t slices_each = 1 + (bytes < MOST_BYTES ? bytes : MOST_BYTES) / (size_t)threads / SLICE_BYTES;
    const char *target = tenon_model_target(model);
    request->flops = measure(context->arena, arithmetic_of(target, false), threads, 0);
    request->bytes = measure(context->arena, read_memory, threads, slices_each * SLICE_BYTES);
    for (int i = 0; i < tenon_model_step_count(model) && request->bfloat16_flops == 0; i++)
        if (strstr(tenon_step_algorithm(tenon_model_step(model, i)), "bfloat16"))
            request->bfloat16_flops = measure(context->arena, arithmetic_of(target, true), threads, 0);
    return STATUS_OK;
}

tenon_status tenon_measure_limits(const tenon_model *model, const tenon_context *context, double *flops,
                                  double *bfloat16_flops, double *bytes, tenon_error **error) {
    if (!model || !context || !flops || !bfloat16_flops || !bytes)
        return error_null_argument(error, __func__);
    Request request = {.model = model, .context = context};
    tenon_status status = call_guarded(measure_limits, &request, NULL, error);
    *flops = request.flops;
    *bfloat16_flops = request.bfloat16_flops;
    *bytes = request.bytes;
    return status;
}
