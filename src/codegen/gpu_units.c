/* The units of a GPU artifact: its kernels, which it holds as data, and the code that drives its device. */
#include "codegen/gpu_units.h"

#include "artifact/cuda_compiler.h"
#include "base/integer.h"
#include "codegen/plan/plan.h"
#include "runtime/device/device.h"

#include <inttypes.h>
#include <string.h>

/* CUDA's modules compile in parallel, and are cached one by one. OpenCL pays for its headers in each. */
enum { KERNELS_IN_MODULE = 8, MAX_MODULES = 16, LITERAL_LINE = 4096 };

/* Embedded by the build. */
extern const char cuda_prelude[], opencl_prelude[], device_headers[], device_common[], device_cuda[], device_opencl[];

static int count_modules(const Gpu *gpu, int kernels) {
    return (int)int_min(gpu->architecture ? int_ceil_div(kernels, KERNELS_IN_MODULE) : kernels > 0, MAX_MODULES);
}

static void add_unit(Arena *arena, Program *program, const char *source) {
    Text text = {.arena = arena};
    text_put(&text, "#define _GNU_SOURCE\n");
    units_put_prelude(&text, device_headers);
    units_put_prelude(&text, source);
    LIST_PUSH(arena, program->units, (SourceUnit){.text = text_string(&text)});
}

void gpu_units_create(Program *program, const Tasks *tasks) {
    Arena *arena = tasks->numbers.arena;
    bool is_cuda = program->target->gpu->architecture;
    int count = count_modules(program->target->gpu, tasks->bodies.count);
    for (int module = 0; module < count; module++) {
        Text text = {.arena = arena};
        text_put(&text, program->float64_layer ? "" : "#define TN_WITHOUT_FLOAT64\n");
        units_put_prelude(&text, is_cuda ? cuda_prelude : opencl_prelude);
        for (int i = module; i < tasks->bodies.count; i += count)
            text_format(&text, "\nTN_TASK(" KERNEL_NAME ", %d)%s", i, tasks->threads.at[i], tasks->bodies.at[i]);
        LIST_PUSH(arena, program->modules, text_string(&text));
    }
    add_unit(arena, program, device_common);
    add_unit(arena, program, is_cuda ? device_cuda : device_opencl);
}

static void put_literal(Text *text, Span bytes) {
    text_put(text, "\n\"");
    for (size_t i = 0; i < bytes.size; i++) {
        uint8_t byte = bytes.data[i];
        bool is_plain = byte >= ' ' && byte <= '~' && !strchr("\"\\?", byte);
        char escape[] = {'\\', (char)('0' + (byte >> 6)), (char)('0' + (byte >> 3 & 7)), (char)('0' + (byte & 7))};
        text_append(text, is_plain ? (const char *)&byte : escape, is_plain ? 1 : sizeof escape);
        if (i % LITERAL_LINE == LITERAL_LINE - 1)
            text_put(text, "\"\n\"");
    }
    text_put(text, "\"");
}

static const char *write_modules(Arena *arena, const Program *program, const CompiledModule *modules, int toolkit) {
    const Tasks *tasks = program->plan->tasks;
    int count = program->modules.count;
    Text text = {.arena = arena}, table = text;
    for (int i = 0; i < count; i++) {
        text_format(&text, "_Alignas(64) static const char binary_%d[] =", i);
        put_literal(&text, modules[i].binary);
        text_format(&text, ";\nstatic const char text_%d[] =", i);
        put_literal(&text, modules[i].text);
        text_put(&text, ";\n");
        text_format(&table, "{text_%d, binary_%d}, ", i, i);
    }
    text_format(&text, "static const DeviceModule modules[] = {%s{0}};\nstatic const DeviceKernel kernels[] = {",
                text_string(&table));
    for (int i = 0; count && i < tasks->bodies.count; i++)
        text_format(&text, "{%d, %d}, ", i % count, tasks->threads.at[i]);
    text_format(&text, "{0}};\nconst DeviceProgram device_program = {modules, kernels, %d, %d, %d, %d, ", count,
                tasks->bodies.count, program->target->gpu->architecture, toolkit);
    if (program->float64_layer)
        text_quote(&text, program->float64_layer);
    text_format(&text, "%s, %" PRId64 "};\n", program->float64_layer ? "" : "0", program->weight_bytes);
    return text_string(&text);
}

Status gpu_units_complete(Context *context, const Program **program) {
    Arena *arena = context->arena;
    Program *whole = arena_copy(arena, *program, sizeof **program);
    int count = whole->modules.count, toolkit = 0;
    CompiledModule *modules = ARENA_ARRAY(arena, CompiledModule, count);
    for (int i = 0; i < count; i++)
        modules[i].text = (Span){(const uint8_t *)whole->modules.at[i], strlen(whole->modules.at[i])};
    if (whole->target->gpu->architecture && count)
        TRY(cuda_compile(context, whole->target->gpu->architecture, modules, count, &toolkit));
    add_unit(arena, whole, write_modules(arena, whole, modules, toolkit));
    *program = whole;
    return STATUS_OK;
}
