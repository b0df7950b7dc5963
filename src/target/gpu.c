/* The GPUs that can be named as targets. */
#include "target/gpu.h"

#include "base/integer.h"
#include "platform/library.h"

#include <stdio.h>
#include <string.h>

enum { KIB = 1024, DEFAULT_ARCHITECTURE = 80 };

/* Oldest first. Each has the figures of the device that most commonly has it. */
static const Gpu cuda_gpus[] = {
    {"cuda sm_75", 75, 40, 64, 0, 64 * KIB, 64 * KIB, 1024},       /* T4 */
    {"cuda sm_80", 80, 108, 64, 1024, 99 * KIB, 164 * KIB, 2048},  /* A100 */
    {"cuda sm_86", 86, 72, 128, 512, 99 * KIB, 100 * KIB, 1536},   /* A10 */
    {"cuda sm_87", 87, 16, 128, 1024, 99 * KIB, 164 * KIB, 1536},  /* Jetson AGX Orin */
    {"cuda sm_89", 89, 58, 128, 512, 99 * KIB, 100 * KIB, 1536},   /* L4 */
    {"cuda sm_90", 90, 132, 128, 1024, 99 * KIB, 228 * KIB, 2048}, /* H100, whose mma has half the rate of its wgmma */
    {"cuda sm_100", 100, 148, 128, 1024, 99 * KIB, 228 * KIB, 2048}, /* B200 */
    {"cuda sm_120", 120, 84, 128, 256, 99 * KIB, 100 * KIB, 1536},   /* RTX 5080 */
};

/* OpenCL 1.2 promises this much shared memory. The rest is a modest device. */
static const Gpu opencl_gpu = {"opencl", 0, 16, 64, 0, 32 * KIB, 64 * KIB, 1024};

const Gpu *gpu_for_opencl(void) {
    return &opencl_gpu;
}

static int present_architecture(void) {
    enum { CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76 };
    Library driver = library_open("libcuda.so.1");
    if (!driver.handle)
        return DEFAULT_ARCHITECTURE;
    int (*start)(unsigned), (*get)(int *, int), (*ask)(int *, int, int), device = 0, major = 0, minor = 0;
    bool is_known = library_function(&driver, "cuInit", &start) && library_function(&driver, "cuDeviceGet", &get) &&
                    library_function(&driver, "cuDeviceGetAttribute", &ask) && !start(0) && !get(&device, 0) &&
                    !ask(&major, CAPABILITY_MAJOR, device) && !ask(&minor, CAPABILITY_MINOR, device);
    library_close(&driver);
    return is_known ? 10 * major + minor : DEFAULT_ARCHITECTURE;
}

int gpu_driver_version(void) {
    Library driver = library_open("libcuda.so.1");
    int (*ask)(int *), version = 0;
    bool is_known = driver.handle && library_function(&driver, "cuDriverGetVersion", &ask) && !ask(&version);
    library_close(&driver);
    return is_known ? version : 0;
}

Status gpu_for_cuda(Diagnostic *diagnostic, const char *name, const Gpu **gpu) {
    int newest = name ? 0 : (int)int_max(present_architecture(), cuda_gpus[0].architecture);
    char known[128] = "";
    for (int i = COUNT_OF(cuda_gpus) - 1; i >= 0; i--) {
        *gpu = &cuda_gpus[i];
        const char *own = strchr((*gpu)->name, ' ') + 1;
        if (name ? !strcmp(name, own) : (*gpu)->architecture <= newest)
            return STATUS_OK;
        snprintf(known + strlen(known), sizeof known - strlen(known), "%s%s", *known ? ", " : "", own);
    }
    diagnose(diagnostic, "unknown-target", "there is no CUDA architecture named '%s'", name);
    return diagnose_help(diagnostic, "use one of %s; the code for each also runs on all newer GPUs", known);
}
