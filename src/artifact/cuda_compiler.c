/* Compiles CUDA C through NVRTC, on a thread for each core and behind the cache. NVRTC is opened at run time: where
 * $TENON_NVRTC says, or the loader finds it, or in a toolkit, or in NVIDIA's Python packages. */
#include "artifact/cuda_compiler.h"

#include "artifact/cache.h"
#include "artifact/toolchain.h"
#include "base/integer.h"
#include "platform/cpu.h"
#include "platform/environment.h"
#include "platform/library.h"
#include "platform/thread.h"
#include "target/gpu.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* X(name, parameters). Each returns 0 or an error's number. */
#define NVRTC_FUNCTIONS(X)                                                                   \
    X(Version, (int *, int *))                                                               \
    X(CreateProgram, (void **, const char *, const char *, int, const void *, const void *)) \
    X(CompileProgram, (void *, int, const char *const *))                                    \
    X(GetProgramLogSize, (void *, size_t *))                                                 \
    X(GetProgramLog, (void *, char *))                                                       \
    X(GetPTXSize, (void *, size_t *))                                                        \
    X(GetPTX, (void *, char *))                                                              \
    X(GetCUBINSize, (void *, size_t *))                                                      \
    X(GetCUBIN, (void *, char *))                                                            \
    X(DestroyProgram, (void **))

typedef struct Nvrtc {
#define X(name, parameters) int(*name) parameters;
    NVRTC_FUNCTIONS(X)
#undef X
} Nvrtc;

enum { INVALID_OPTION = 5, MOST_THREADS = 16, STACK_BYTES = 64 << 20 };

typedef struct Job {
    const char *source; /* NULL if the cache had it */
    Digest keys[2];     /* of the PTX and the machine code */
    void *program;
    int result;
} Job;

/* Threads touch only this, and never the arena. */
typedef struct Batch {
    Nvrtc nvrtc;
    const char *options[6];
    int option_count;
    Job *jobs;
    int count;
    atomic_int next;
} Batch;

/* NVRTC opens its built-ins by name as it compiles, which fails if its folder is not one that the loader searches. So
 * they are loaded beforehand, from beside NVRTC's own `path`. */
static void open_builtins(Arena *arena, const char *path, int major, int minor) {
    const char *slash = path ? strrchr(path, '/') : NULL;
    if (!slash)
        return;
    Library builtins =
        library_open(arena_format(arena, "%.*s/libnvrtc-builtins.so.%d.%d", (int)(slash - path), path, major, minor));
    library_close(&builtins);
}

typedef LIST(const char *) Folders;

/* Each ends with a slash, but for the first, which leaves the search to the loader. */
static Folders list_folders(Arena *arena) {
    Folders folders = {0};
    LIST_PUSH(arena, folders, "");
    const char *nvcc = toolchain_find_program(arena, "nvcc");
    char real[PATH_BYTES];
    const char *beside = nvcc && !file_resolve(nvcc, real)
                             ? arena_format(arena, "%.*s/..", (int)(strrchr(real, '/') - real), real)
                             : NULL;
    const char *homes[] = {environment_get("CUDA_HOME"), environment_get("CUDA_PATH"), beside, "/usr/local/cuda"};
    for (int i = 0; i < 2 * COUNT_OF(homes); i++)
        if (homes[i / 2])
            LIST_PUSH(arena, folders, arena_format(arena, "%s/%s/", homes[i / 2], i % 2 ? "lib" : "lib64"));
    for (const char *at = environment_get("TENON_NVIDIA_PACKAGES"); at && *(at += strspn(at, ":"));
         at += strcspn(at, ":")) {
        LIST_PUSH(arena, folders, arena_format(arena, "%.*s/cu13/lib/", (int)strcspn(at, ":"), at));
        LIST_PUSH(arena, folders, arena_format(arena, "%.*s/cuda_nvrtc/lib/", (int)strcspn(at, ":"), at));
    }
    return folders;
}

/* A driver runs the machine code of its own major version and of older ones, so the newest of those goes first. Then
 * any will do: the artifact may be for another machine. */
static Library find_library(Arena *arena) {
    static const struct {
        int major;
        const char *name;
    } versions[] = {{13, "libnvrtc.so.13"}, {12, "libnvrtc.so.12"}, {11, "libnvrtc.so.11.2"}, {INT_MAX, "libnvrtc.so"}};
    const char *named = environment_get("TENON_NVRTC");
    if (named && *named)
        return library_open(named);
    Folders folders = list_folders(arena);
    const int newest[] = {gpu_driver_version() / 1000, INT_MAX};
    Library library = {0};
    for (int round = 0; round < COUNT_OF(newest); round++)
        for (int i = 0; i < COUNT_OF(versions); i++)
            for (int j = 0; j < folders.count && versions[i].major <= newest[round] && !library.handle; j++)
                library = library_open(arena_format(arena, "%s%s", folders.at[j], versions[i].name));
    return library;
}

static Status open_nvrtc(Context *context, Nvrtc *nvrtc, int *toolkit) {
    Library library = find_library(context->arena);
    bool is_complete = library.handle;
#define X(name, parameters) \
    is_complete = is_complete && library_function(&library, "nvrtc" #name, (void *)&nvrtc->name);
    NVRTC_FUNCTIONS(X)
#undef X
    const char *path = is_complete ? library_path(&library, "nvrtcDestroyProgram") : NULL;
    library_close(&library); /* it stays in the process, so the functions and the path remain valid */
    int major = 0, minor = 0;
    if (!is_complete || nvrtc->Version(&major, &minor)) {
        diagnose(&context->diagnostic, "missing-compiler",
                 "compiling for CUDA needs NVRTC 11.2 or newer, and none was found");
        return diagnose_help(
            &context->diagnostic,
            "pip install 'tenon[cuda]', or install the CUDA toolkit, or name libnvrtc.so in $TENON_NVRTC");
    }
    open_builtins(context->arena, path, major, minor);
    *toolkit = 1000 * major + 10 * minor;
    return STATUS_OK;
}

Status cuda_find_toolkit(Context *context, int *toolkit) {
    return open_nvrtc(context, &(Nvrtc){0}, toolkit);
}

static void *work(void *data) {
    Batch *batch = data;
    for (int i; (i = atomic_fetch_add(&batch->next, 1)) < batch->count;) {
        Job *job = &batch->jobs[i];
        if (job->source &&
            !(job->result = batch->nvrtc.CreateProgram(&job->program, job->source, "kernels.cu", 0, NULL, NULL)))
            job->result = batch->nvrtc.CompileProgram(job->program, batch->option_count, batch->options);
    }
    return NULL;
}

static void run_batch(Batch *batch) {
    Thread threads[MOST_THREADS];
    int started = 0, wanted = (int)int_min(int_min(cpu_usable_cores(), batch->count), MOST_THREADS) - 1;
    while (started < wanted &&
           thread_start(&threads[started], work, batch, (ThreadOptions){.stack_bytes = STACK_BYTES}))
        started++;
    work(batch);
    while (started)
        thread_join(threads[--started]);
}

static void release_batch(void *data) {
    Batch *batch = data;
    for (int i = 0; i < batch->count; i++)
        if (batch->jobs[i].program)
            batch->nvrtc.DestroyProgram(&batch->jobs[i].program);
}

/* There is a NUL after it. */
static Span read_part(Arena *arena, void *program, int (*measure)(void *, size_t *), int (*read)(void *, char *)) {
    size_t bytes = 0;
    char *data = arena_alloc(arena, program && !measure(program, &bytes) ? bytes + 1 : 1);
    return (Span){(const uint8_t *)data, bytes && !read(program, data) ? bytes : 0};
}

static Status collect(Context *context, const Batch *batch, const Job *job, CompiledModule *module) {
    const Nvrtc *nvrtc = &batch->nvrtc;
    if (!job->result) {
        module->text = read_part(context->arena, job->program, nvrtc->GetPTXSize, nvrtc->GetPTX);
        module->binary = read_part(context->arena, job->program, nvrtc->GetCUBINSize, nvrtc->GetCUBIN);
    }
    if (module->binary.size && module->text.size)
        return STATUS_OK;
    Span log = read_part(context->arena, job->program, nvrtc->GetProgramLogSize, nvrtc->GetProgramLog);
    diagnose(&context->diagnostic, "compiler-failed", "NVRTC failed with %s (error %d):\n%s", batch->options[0],
             job->result, (const char *)log.data);
    return diagnose_help(&context->diagnostic,
                         job->result == INVALID_OPTION
                             ? "install a CUDA toolkit that has this architecture, or name another"
                             : "report this as a bug in Tenon");
}

Status cuda_compile(Context *context, int architecture, CompiledModule *modules, int count, int *toolkit) {
    Arena *arena = context->arena;
    Batch *batch = ARENA_NEW(arena, Batch);
    /* As on the CPU: generated code asks for each FMA itself, and subnormal floats are kept. */
    *batch = (Batch){.options = {arena_format(arena, "-arch=sm_%d", architecture), "-std=c++17", "-fmad=false",
                                 "-ftz=false", "-w", "-no-cache"},
                     .jobs = ARENA_ARRAY(arena, Job, count),
                     .count = count};
    TRY(open_nvrtc(context, &batch->nvrtc, toolkit));
    /* NVRTC's own cache, from 12.9 on, would start the driver. */
    batch->option_count = COUNT_OF(batch->options) - (*toolkit < 12090);
    arena_defer(arena, release_batch, batch);
    Cache cache = cache_open(arena);
    for (int i = 0; i < count; i++) {
        Job *job = &batch->jobs[i];
        for (int part = 0; part < 2; part++) {
            Sha256 hash = sha256_begin();
            sha256_add_string(&hash, arena_format(arena, "nvrtc %d, part %d", *toolkit, part));
            for (int j = 0; j < COUNT_OF(batch->options); j++)
                sha256_add_string(&hash, batch->options[j]);
            sha256_add(&hash, modules[i].text.data, modules[i].text.size);
            job->keys[part] = sha256_end(&hash);
        }
        CompiledModule cached;
        if (cache_get(&cache, &job->keys[0], &cached.text) && cache_get(&cache, &job->keys[1], &cached.binary))
            modules[i] = cached;
        else
            job->source = (const char *)modules[i].text.data;
    }
    run_batch(batch);
    for (int i = 0; i < count; i++) {
        if (!batch->jobs[i].source)
            continue;
        TRY(collect(context, batch, &batch->jobs[i], &modules[i]));
        cache_put(&cache, &batch->jobs[i].keys[0], modules[i].text);
        cache_put(&cache, &batch->jobs[i].keys[1], modules[i].binary);
    }
    return STATUS_OK;
}
