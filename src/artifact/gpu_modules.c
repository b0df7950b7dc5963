/* Compiles a GPU's kernels, and writes them as C arrays. */
#include "artifact/gpu_modules.h"

#include "artifact/cuda_compiler.h"
#include "codegen/gpu_units.h"
#include "codegen/plan/plan.h"

#include <inttypes.h>
#include <string.h>

enum { LITERAL_LINE = 4096 };
enum { SEGMENT_BYTES = 128 << 20 }; /* the largest buffer that every OpenCL device allows */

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

/* A weight that is larger than a segment has one to itself. Returns their number. */
static int put_segments(Text *text, const Program *program) {
    int count = 1;
    int64_t start = 0;
    text_put(text, "static const int64_t segments[] = {0, ");
    for (const Weight *weight = program->weights.at; weight < program->weights.at + program->weights.count; weight++) {
        if (weight->offset == start || weight->offset + weight_bytes(&weight->table) - start <= SEGMENT_BYTES)
            continue;
        text_format(text, "%" PRId64 ", ", start = weight->offset);
        count++;
    }
    text_format(text, "%" PRId64 "};\n", program->weight_bytes);
    return count;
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
    for (int i = 0; count && i < tasks->bodies.count; i++) {
        const KernelNeeds *needs = &tasks->needs.at[i];
        text_format(&text, "{%d, %d, %d, %d, %d}, ", i % count, needs->threads, needs->shared_bytes, needs->buffers,
                    needs->sizes);
    }
    text_put(&text, "{0}};\n");
    int segments = put_segments(&text, program);
    text_format(&text, "const DeviceProgram device_program = {modules, kernels, %d, %d, %d, %d, ", count,
                tasks->bodies.count, program->target->gpu->architecture, toolkit);
    if (program->float64_layer)
        text_quote(&text, program->float64_layer);
    text_format(&text, "%s, segments, %d, %d};\n", program->float64_layer ? "" : "0", segments,
                program->graph->body->parameters.count);
    return text_string(&text);
}

Status gpu_modules_embed(Context *context, const Program **program) {
    Arena *arena = context->arena;
    Program *whole = arena_copy(arena, *program, sizeof **program);
    int count = whole->modules.count, toolkit = 0;
    CompiledModule *modules = ARENA_ARRAY(arena, CompiledModule, count);
    for (int i = 0; i < count; i++)
        modules[i].text = (Span){(const uint8_t *)whole->modules.at[i], strlen(whole->modules.at[i])};
    if (whole->target->gpu->architecture && count)
        TRY(cuda_compile(context, whole->target->gpu->architecture, modules, count, &toolkit));
    gpu_units_add(arena, whole, write_modules(arena, whole, modules, toolkit));
    *program = whole;
    return STATUS_OK;
}
