/* Compiling a program's units and linking them, a process for each core, behind the cache. */
#include "artifact/compilation.h"

#include "artifact/cache.h"
#include "base/integer.h"
#include "base/scratch.h"
#include "platform/cpu.h"
#include "platform/process.h"
#include "platform/replacement.h"
#include "platform/scratch_folder.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { LINES_SHOWN = 10, KERNEL_COST_PER_BYTE = 4 /* where host code costs 1 */ };
enum { WAIT_MILLISECONDS = 100 }; /* between chances for the caller to cancel */

typedef struct Job {
    const SourceUnit *unit; /* NULL for the link */
    const char *name;
    size_t cost;
    Digest key;
    bool is_cached; /* a custom operator is not, since its key does not cover the headers that it includes */
    const char *output_path;
    Process process;
    Span result;
} Job;

struct Compilation {
    Arena *arena;
    Arena *files; /* holds the folder, and is freed after the jobs have been waited for */
    Diagnostic *diagnostic;
    const Program *program;
    const Toolchain *toolchain;
    Cache cache;
    Scratch *folder; /* NULL until a job needs it */
    Job *units, link;
    Job **queue; /* the units, longest first, so that the cores finish together */
    int started, done;
    /* A slot for each core. */
    Job **running;
    Process **watched;
    int running_count, slots;
};

const char *unit_file_name(Arena *arena, const Program *program, int index) {
    return arena_format(arena, "%s_%d.c", program->units.at[index].is_host ? "host" : "kernels", index);
}

static Command compile_command(const Compilation *compilation, const SourceUnit *unit) {
    const Target *target = unit->target ? unit->target : compilation->program->target;
    return toolchain_compile_command(compilation->toolchain, unit->is_host ? NULL : target);
}

static void plan_jobs(Compilation *compilation) {
    const Program *program = compilation->program;
    Command link = toolchain_link_command(compilation->toolchain, NULL, 0);
    Sha256 link_hash = toolchain_hash(compilation->toolchain, &link);
    bool all_cached = true;
    for (int i = 0; i < program->units.count; i++) {
        const SourceUnit *unit = &program->units.at[i];
        Command command = compile_command(compilation, unit);
        Sha256 hash = toolchain_hash(compilation->toolchain, &command);
        sha256_add_string(&hash, unit->text);
        Job *job = compilation->queue[i] = &compilation->units[i];
        *job = (Job){.unit = unit,
                     .name = unit_file_name(compilation->arena, program, i),
                     .cost = strlen(unit->text) * (unit->is_host ? 1 : KERNEL_COST_PER_BYTE),
                     .key = sha256_end(&hash),
                     .is_cached = !unit->is_custom};
        all_cached &= job->is_cached;
        sha256_add(&link_hash, &job->key, sizeof job->key);
    }
    compilation->link = (Job){.name = "library", .key = sha256_end(&link_hash), .is_cached = all_cached};
}

static int by_falling_cost(const void *left, const void *right) {
    const Job *a = *(Job *const *)left, *b = *(Job *const *)right;
    return (a->cost < b->cost) - (a->cost > b->cost);
}

static void close_deferred(void *compilation) {
    compilation_close(compilation);
}

Compilation *compilation_create(Context *context, const Program *program, const Toolchain *toolchain) {
    Arena *arena = context->arena;
    int count = program->units.count, slots = (int)int_min(cpu_usable_cores(), MOST_POLLED_PROCESSES);
    Compilation *compilation = ARENA_NEW(arena, Compilation);
    *compilation = (Compilation){.arena = arena,
                                 .files = arena_create_scratch(arena),
                                 .diagnostic = &context->diagnostic,
                                 .program = program,
                                 .toolchain = toolchain,
                                 .cache = cache_open(arena),
                                 .units = ARENA_ARRAY(arena, Job, count),
                                 .queue = ARENA_ARRAY(arena, Job *, count),
                                 .running = ARENA_ARRAY(arena, Job *, slots),
                                 .watched = ARENA_ARRAY(arena, Process *, slots),
                                 .slots = slots};
    arena_defer(arena, close_deferred, compilation);
    scratch_folder_sweep();
    plan_jobs(compilation);
    qsort(compilation->queue, (size_t)count, sizeof(Job *), by_falling_cost);
    if (compilation->link.is_cached &&
        cache_get(&compilation->cache, &compilation->link.key, &compilation->link.result))
        compilation->started = compilation->done = count + 1;
    return compilation;
}

static Status fail_to_write(const Compilation *compilation, int problem) {
    diagnose(compilation->diagnostic, "unwritable-file", "cannot write temporary files in '%s': %s",
             file_temporary_folder(), file_problem_text(problem));
    return diagnose_help(compilation->diagnostic, "make room there, or name another folder in $TMPDIR");
}

/* The path of one of a job's temporary files. */
static Status temporary_path(Compilation *compilation, const Job *job, const char *suffix, const char **path) {
    if (!compilation->folder)
        TRY(scratch_create(compilation->files, compilation->diagnostic, &compilation->folder));
    *path = arena_format(compilation->arena, "%s/%s%s", scratch_path(compilation->folder), job->name, suffix);
    return STATUS_OK;
}

static Status write_temporary(Compilation *compilation, const Job *job, const char *suffix, Span contents,
                              const char **path) {
    TRY(temporary_path(compilation, job, suffix, path));
    int problem = file_replace(*path, contents.data, contents.size);
    return problem ? fail_to_write(compilation, problem) : STATUS_OK;
}

static const char *library_suffix(const Compilation *compilation) {
    System system = compilation->toolchain->system;
    return system == SYSTEM_WINDOWS ? ".dll"
           : system == SYSTEM_MACOS ? ".dylib"
           : system == SYSTEM_WASM  ? ".wasm"
                                    : ".so";
}

static Status spawn(Compilation *compilation, Job *job, Command command, const char *input) {
    TRY(temporary_path(compilation, job, job->unit ? ".o" : library_suffix(compilation), &job->output_path));
    LIST_PUSH(compilation->arena, command, "-o");
    LIST_PUSH(compilation->arena, command, job->output_path);
    LIST_PUSH(compilation->arena, command, NULL);
    /* zig would keep a copy of each source and object for ever. */
    const char *setting =
        arena_format(compilation->arena, "ZIG_LOCAL_CACHE_DIR=%s/zig", scratch_path(compilation->folder));
    int problem = process_start(&job->process, command.at, input, compilation->toolchain->is_zig ? setting : NULL);
    if (problem)
        return diagnose(compilation->diagnostic, "compiler-failed", "cannot start the C compiler '%s': %s",
                        compilation->toolchain->path, strerror(problem));
    compilation->running[compilation->running_count++] = job;
    return STATUS_OK;
}

static Status start_unit(Compilation *compilation, Job *job) {
    if (job->is_cached && cache_get(&compilation->cache, &job->key, &job->result)) {
        compilation->done++;
        return write_temporary(compilation, job, ".o", job->result, &job->output_path);
    }
    const char *source = NULL;
    TRY(write_temporary(compilation, job, "", (Span){(const uint8_t *)job->unit->text, strlen(job->unit->text)},
                        &source));
    return spawn(compilation, job, compile_command(compilation, job->unit), source);
}

static Status start_link(Compilation *compilation) {
    int count = compilation->program->units.count;
    const char **objects = ARENA_ARRAY(compilation->arena, const char *, count);
    for (int i = 0; i < count; i++)
        objects[i] = compilation->units[i].output_path;
    return spawn(compilation, &compilation->link, toolchain_link_command(compilation->toolchain, objects, count), NULL);
}

static Status start_jobs(Compilation *compilation) {
    int count = compilation->program->units.count;
    while (compilation->started < count && compilation->running_count < compilation->slots)
        TRY(start_unit(compilation, compilation->queue[compilation->started++]));
    if (compilation->started != count || compilation->done != count)
        return STATUS_OK;
    compilation->started++;
    return start_link(compilation);
}

static int first_lines_length(const char *text) {
    size_t length = 0;
    for (int line = 0; line < LINES_SHOWN && text[length]; line++) {
        length += strcspn(text + length, "\n");
        length += text[length] == '\n';
    }
    while (length && text[length - 1] == '\n')
        length--;
    return (int)length;
}

static const char *failure_help(const Compilation *compilation, const Process *process) {
    if (strstr(process->output, strerror(ENOSPC)))
        return "make room for temporary files, or name another folder in $TMPDIR";
    if (strstr(process->output, "this C compiler is too old")) /* from prelude/compilers.h */
        return "install a newer gcc or clang, and name it in $TENON_CC";
    if (target_is_foreign(compilation->program->target) && !compilation->program->declarations.count)
        return arena_format(compilation->arena, "check that it compiles and links for %s, or name another with --cc",
                            target_triple(compilation->program->target));
    if (compilation->program->declarations.count)
        return "check the sources of the custom operators: each is one C11 file that needs only libc and libm, and "
               "defines `const char *NAME(const tenon_call *call)`";
    if (compilation->toolchain->extra_flags.count)
        return "check $TENON_CFLAGS";
    return "check that it is a working gcc or clang, or name another in $TENON_CC; if it is, report this as a bug in "
           "Tenon";
}

static Status fail_job(const Compilation *compilation, const Job *job) {
    Arena *arena = compilation->arena;
    const Process *process = &job->process;
    if (process_was_interrupted(process))
        return diagnose(compilation->diagnostic, "cancelled", "the C compiler was interrupted");
    const char *how = process->signal        ? arena_format(arena, "signal %d", process->signal)
                      : process->exit_status ? arena_format(arena, "exit status %d", process->exit_status)
                                             : "it wrote nothing";
    int length = first_lines_length(process->output);
    diagnose(compilation->diagnostic, "compiler-failed", "the C compiler '%s' failed to %s %s (%s)%s%.*s",
             compilation->toolchain->path, job->unit ? "compile" : "link the", job->name, how, length ? ":\n" : "",
             length, process->output);
    return diagnose_help(compilation->diagnostic, "%s", failure_help(compilation, process));
}

static Status collect(Compilation *compilation, Job *job) {
    if (job->process.exit_status || job->process.signal ||
        file_map(compilation->arena, compilation->diagnostic, job->output_path, &job->result) != STATUS_OK ||
        !job->result.size)
        return fail_job(compilation, job);
    if (job->is_cached)
        cache_put(&compilation->cache, &job->key, job->result);
    compilation->done++;
    return STATUS_OK;
}

Status compilation_advance(Compilation *compilation, bool wait) {
    int count = compilation->running_count;
    for (int i = 0; i < count; i++)
        compilation->watched[i] = &compilation->running[i]->process;
    int problem = process_poll(compilation->watched, count, wait ? WAIT_MILLISECONDS : 0);
    if (problem)
        return diagnose(compilation->diagnostic, "compiler-failed", "cannot wait for the C compiler: %s",
                        strerror(problem));
    /* Backwards, because an ended job is replaced by the last one, which has then been handled already. */
    for (int i = count - 1; i >= 0; i--) {
        Job *job = compilation->running[i];
        if (job->process.is_ready && process_advance(&job->process)) {
            compilation->running[i] = compilation->running[--compilation->running_count];
            TRY(collect(compilation, job));
        }
    }
    return start_jobs(compilation);
}

int compilation_jobs_done(const Compilation *compilation) {
    return compilation->done;
}

const Span *compilation_library(const Compilation *compilation) {
    return compilation->done > compilation->program->units.count ? &compilation->link.result : NULL;
}

/* The folder is removed only when the compilers and their own children have ended, since they write into it. */
void compilation_close(Compilation *compilation) {
    for (int i = 0; i < compilation->running_count; i++)
        process_terminate(&compilation->running[i]->process);
    while (compilation->running_count)
        process_finish(&compilation->running[--compilation->running_count]->process);
    scratch_remove(compilation->folder);
    compilation->folder = NULL;
}
