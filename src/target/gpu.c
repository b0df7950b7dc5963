/* The GPUs that can be named as targets. */
#include "target/gpu.h"

#include "base/integer.h"
#include "platform/library.h"

#include <stdio.h>
#include <string.h>

enum { KIB = 1024, DEFAULT_ARCHITECTURE = 80 };

/* Oldest first. Each has the figures of the device that most commonly has it. */
static const Gpu cuda_gpus[] = {
    {"cuda sm_75", 75, 40, 64, 0, 48 * KIB},        /* T4 */
    {"cuda sm_80", 80, 108, 64, 1024, 48 * KIB},    /* A100 */
    {"cuda sm_86", 86, 72, 128, 512, 48 * KIB},     /* A10 */
    {"cuda sm_87", 87, 16, 128, 1024, 48 * KIB},    /* Jetson AGX Orin */
    {"cuda sm_89", 89, 58, 128, 512, 48 * KIB},     /* L4 */
    {"cuda sm_90", 90, 132, 128, 1024, 48 * KIB},   /* H100, whose mma has about half the rate of its wgmma */
    {"cuda sm_100", 100, 148, 128, 1024, 48 * KIB}, /* B200 */
    {"cuda sm_120", 120, 84, 128, 256, 48 * KIB},   /* RTX 5080 */
};

/* OpenCL 1.2 promises this much shared memory. The rest is a modest device. */
static const Gpu opencl_gpu = {"opencl", 0, 16, 64, 0, 32 * KIB};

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
