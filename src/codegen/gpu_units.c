/* The units of a GPU artifact: its kernels, which it holds as data, and the code that drives its device. */
#include "codegen/gpu_units.h"

#include "base/integer.h"
#include "codegen/embedded.h"
#include "runtime/device/device.h"

/* CUDA's modules compile in parallel, and are cached one by one. OpenCL pays for its headers in each. */
enum { KERNELS_IN_MODULE = 8, MAX_MODULES = 16 };

/* Embedded by the build. */
extern const char cuda_prelude[], opencl_prelude[], device_headers[], device_common[], device_cuda[], device_opencl[];

static int count_modules(const Gpu *gpu, int kernels) {
    return (int)int_min(gpu->architecture ? int_ceil_div(kernels, KERNELS_IN_MODULE) : kernels > 0, MAX_MODULES);
}

void gpu_units_add(Arena *arena, Program *program, const char *source) {
    Text text = {.arena = arena};
    text_put(&text, "#define _GNU_SOURCE\n");
    embedded_put(&text, device_headers);
    embedded_put(&text, source);
    LIST_PUSH(arena, program->units, (SourceUnit){.text = text_string(&text)});
}

void gpu_units_create(Program *program, const Tasks *tasks) {
    Arena *arena = tasks->numbers.arena;
    bool is_cuda = program->target->gpu->architecture;
    int count = count_modules(program->target->gpu, tasks->bodies.count);
    for (int module = 0; module < count; module++) {
        Text text = {.arena = arena};
        embedded_put(&text, is_cuda ? cuda_prelude : opencl_prelude);
        for (int i = module; i < tasks->bodies.count; i += count)
            text_format(&text, "\nTN_TASK(" KERNEL_NAME ", %d, %d)%s", i, tasks->needs.at[i].threads,
                        tasks->needs.at[i].residents, tasks->bodies.at[i]);
        LIST_PUSH(arena, program->modules, text_string(&text));
    }
    gpu_units_add(arena, program, device_common);
    gpu_units_add(arena, program, is_cuda ? device_cuda : device_opencl);
}
