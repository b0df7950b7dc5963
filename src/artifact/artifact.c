/* Turns a generated program into the one file that the runtime loads.
 *
 * The weights are written while the C compilers run, before the size of the code in front of them is known. Large
 * weights start on a huge page, which nearly always leaves room for the code. If it does not, the weights are moved. */
#include "artifact/artifact.h"

#include "artifact/cache.h"
#include "artifact/compilation.h"
#include "artifact/front.h"
#include "artifact/gpu_modules.h"
#include "artifact/header.h"
#include "artifact/variants.h"
#include "artifact/wasm/wasm.h"
#include "base/integer.h"
#include "codegen/plan/weights.h"
#include "platform/folder.h"
#include "platform/memory.h"
#include "platform/replacement.h"
#include "runtime/load/checksum.h"

#include <string.h>

/* Whole huge pages are written at once, so that file systems that support it cache and map them as such. */
enum { CHUNK_BYTES = HUGE_PAGE_BYTES, LARGE_WEIGHT_BYTES = 4 * HUGE_PAGE_BYTES };

typedef struct Build {
    Context *context;
    const Program *program;
    const BuildOptions *options;
    const char *path;
    Compilation *compilation;
    Replacement *output;
    int64_t staging; /* where the weights are written while the size of what precedes them is unknown */
    WeightExtents extents;
    char *chunk;
} Build;

Status check_write(Context *context, const char *path, int problem) {
    return output_diagnose(&context->diagnostic, path, problem);
}

static Status check_output(const Build *build, int problem) {
    return check_write(build->context, build->path, problem);
}

static Status check_cancel(Context *context, const BuildOptions *options) {
    if (options->cancel && options->cancel(options->cancel_user))
        return diagnose(&context->diagnostic, "cancelled", "the caller cancelled the work");
    return STATUS_OK;
}

Status build_report(Context *context, const BuildOptions *options, const char *stage, int64_t done, int64_t total) {
    if (options->progress)
        options->progress(options->progress_user, stage, done, total);
    return check_cancel(context, options);
}

static Status write_sources(Context *context, const Program *program, const ReadFiles *read, const char *folder) {
    TRY(check_write(context, folder, folder_create_all(folder, false)));
    for (int i = 0; i < program->units.count; i++) {
        const char *path = arena_format(context->arena, "%s/%s", folder, unit_file_name(context->arena, program, i));
        const char *text = program->units.at[i].text;
        TRY(output_write(&context->diagnostic, read, path, text, strlen(text)));
    }
    for (int i = 0; i < program->modules.count; i++) {
        const char *path = arena_format(context->arena, "%s/module_%d.%s", folder, i,
                                        program->target->gpu->architecture ? "cu" : "cl");
        TRY(output_write(&context->diagnostic, read, path, program->modules.at[i], strlen(program->modules.at[i])));
    }
    return STATUS_OK;
}

static Status write_weights(Build *build) {
    int64_t total = build->program->weight_bytes;
    WeightReader reader = {.program = build->program, .diagnostic = &build->context->diagnostic};
    build->extents = weights_cut(build->context->arena, build->program, CHUNK_BYTES);
    int64_t end = 0;
    for (int i = 0; i < build->extents.count; i++) {
        HeaderExtent *extent = &build->extents.at[i];
        int64_t begin = end;
        end += (int64_t)extent->bytes;
        TRY(compilation_advance(build->compilation, false));
        TRY(weights_fill(&reader, begin, end, build->chunk));
        extent->checksum = weights_checksum(build->chunk, extent->bytes);
        TRY(check_output(
            build, file_write_at(build->output->file, build->chunk, (size_t)(end - begin), build->staging + begin)));
        TRY(build_report(build->context, build->options, "packing weights", end, total));
    }
    return STATUS_OK;
}

static Status await_library(Build *build) {
    for (int reported = -1;;) {
        int done = compilation_jobs_done(build->compilation);
        if (done != reported)
            TRY(build_report(build->context, build->options, "compiling", done, build->program->units.count + 1));
        reported = done;
        if (compilation_library(build->compilation))
            return STATUS_OK;
        TRY(compilation_advance(build->compilation, true));
        TRY(check_cancel(build->context, build->options));
    }
}

/* The two places may overlap, which decides the order of the chunks. */
static Status move_weights(Build *build, int64_t offset) {
    FileHandle file = build->output->file;
    int64_t total = build->program->weight_bytes, count = int_ceil_div(total, CHUNK_BYTES);
    for (int64_t i = 0; i < count; i++) {
        int64_t begin = (offset < build->staging ? i : count - 1 - i) * CHUNK_BYTES;
        size_t bytes = (size_t)int_min(total - begin, CHUNK_BYTES);
        TRY(check_output(build, file_read_at(file, build->chunk, bytes, build->staging + begin)));
        TRY(check_output(build, file_write_at(file, build->chunk, bytes, offset + begin)));
    }
    return check_output(build, file_resize(file, offset + total));
}

static Status check_architecture(const Build *build, const Front *front) {
    const Target *target = build->program->target;
    if (front->machine == (int)target->architecture)
        return STATUS_OK;
    diagnose(&build->context->diagnostic, "compiler-failed", "the C compiler made code for %s, and the target is %s",
             architecture_name(front->machine), architecture_name((int)target->architecture));
    return diagnose_help(&build->context->diagnostic, "name %s-gcc or clang with --cc or $TENON_CC, or name none",
                         target_triple(target));
}

static Status write_front(Build *build) {
    Arena *arena = build->context->arena;
    Text header = header_write(arena, build->program, build->extents);
    Front front;
    const Target *target = build->program->target;
    FrontParts parts = {target, *compilation_library(build->compilation), &header, build->program->weight_bytes};
    if (!(target->system == SYSTEM_LINUX  ? elf_make_front
          : target->system == SYSTEM_WASM ? wasm_make_front
                                          : container_make_front)(arena, &parts, &front))
        return diagnose(&build->context->diagnostic, "compiler-failed", "the C compiler did not make a library for %s",
                        target_triple(target));
    TRY(check_architecture(build, &front));
    FileHandle file = build->output->file;
    if (front.weights_offset != build->staging) {
        TRY(move_weights(build, front.weights_offset));
        size_t gap = (size_t)front.weights_offset - front.bytes.length; /* holds what was moved */
        text_append(&front.bytes, arena_alloc(arena, gap), gap);
    }
    return check_output(build, file_write_at(file, front.bytes.data, front.bytes.length, 0));
}

static Status write_artifact(Build *build) {
    TRY(check_output(build, replacement_begin(build->output, build->path)));
    /* An empty section of weights must lie within the file too. */
    TRY(check_output(build, file_resize(build->output->file, build->staging)));
    TRY(write_weights(build));
    TRY(await_library(build));
    TRY(write_front(build));
    if (build->program->target->system == SYSTEM_WASM)
        TRY(wasm_write_loader(build->context, build->program, build->path));
    return check_output(build, replacement_commit(build->output));
}

static void abandon_deferred(void *replacement) {
    replacement_abandon(replacement);
}

static Status build_artifact(Context *context, const Program *program, const BuildOptions *options, const char *path) {
    Arena *arena = context->arena;
    const ReadFiles *read = &program->read;
    TRY(output_check(&context->diagnostic, read, path));
    if (program->target->system == SYSTEM_NONE) {
        diagnose(&context->diagnostic, "unsupported-target", "a microcontroller cannot load a library");
        return diagnose_help(&context->diagnostic, "add --emit c, and build the folder with your firmware");
    }
    program = variants_join(arena, program);
    if (options->source_dir)
        TRY(write_sources(context, program, read, options->source_dir));
    if (program->target->gpu)
        TRY(gpu_modules_embed(context, &program));
    if (program->target->system == SYSTEM_WASM) {
        TRY(wasm_check_program(context, program));
        TRY(wasm_check_loader(context, program, path));
        program = wasm_add_runtime(arena, program);
    }
    Toolchain toolchain;
    TRY(toolchain_find(arena, &context->diagnostic, options->cc, program->target, &toolchain));
    program = toolchain_fit(&toolchain, program);
    Build build = {.context = context,
                   .program = program,
                   .options = options,
                   .path = path,
                   .compilation = compilation_create(context, program, &toolchain),
                   .output = ARENA_NEW(arena, Replacement),
                   .staging = program->weight_bytes >= LARGE_WEIGHT_BYTES ? HUGE_PAGE_BYTES : WEIGHTS_ALIGNMENT,
                   .chunk = arena_alloc(arena, (size_t)int_min(CHUNK_BYTES, program->weight_bytes))};
    /* Running out of memory jumps past the end of this function. */
    arena_defer(arena, abandon_deferred, build.output);
    Status status = write_artifact(&build);
    replacement_abandon(build.output);
    compilation_close(build.compilation);
    return status;
}

Status artifact_build(Context *context, const Program *program, const BuildOptions *options, const char *path) {
    if (build_artifact(context, program, options, path) == STATUS_OK)
        return STATUS_OK;
    /* A terminal sends Ctrl-C to the C compilers too, so one of them may fail before the caller is next asked. */
    TRY(check_cancel(context, options));
    return STATUS_FAILED;
}
