/* Examines the machine for what Tenon needs of it. */
#include "artifact/cache.h"
#include "artifact/cuda_compiler.h"
#include "artifact/toolchain.h"
#include "driver/call.h"
#include "driver/options.h"
#include "platform/cpu.h"
#include "platform/folder.h"
#include "platform/library.h"

#include <inttypes.h>
#include <string.h>

typedef struct Examination {
    const tenon_options *options;
    tenon_finding report;
    void *user;
} Examination;

/* The error of compiling and loading a model of one node, or NULL. */
static tenon_error *try_compiling(const tenon_options *options) {
    static const char text[] = "tenon-ir 1\ninput %x: float32[4]\n%y = exp(%x)\noutput y = %y\n";
    tenon_source *source = NULL;
    tenon_model *model = NULL;
    tenon_error *error = NULL;
    if (tenon_source_from_memory(text, strlen(text), NULL, NULL, &source, &error) == TENON_OK &&
        tenon_source_compile(source, options, &model, &error) == TENON_OK)
        tenon_model_free(model);
    tenon_source_free(source);
    return error;
}

static void examine_compiler(Context *context, const Examination *exam) {
    const char *topic = "C compiler";
    Diagnostic *why = &context->diagnostic;
    Toolchain toolchain;
    if (toolchain_find(context->arena, why, exam->options->build.cc, NULL, &toolchain) != STATUS_OK) {
        exam->report(exam->user, topic, TENON_HEALTH_BROKEN, why->message, why->help);
        return;
    }
    const char *works = arena_format(context->arena, "%s compiles a model that loads", toolchain.path);
    tenon_error *error = try_compiling(exam->options);
    if (error)
        exam->report(exam->user, topic, TENON_HEALTH_BROKEN, tenon_error_message(error), tenon_error_help(error));
    else
        exam->report(exam->user, topic, TENON_HEALTH_GOOD, works, "");
    tenon_error_free(error);
}

static Status examine_cpu(Context *context, const Examination *exam) {
    enum { KIB = 1024 };
    Target target;
    TRY(target_parse(&context->diagnostic, "native", &target));
    Text text = {.arena = context->arena};
    for (uint64_t feature = 1; feature; feature <<= 1)
        if (cpu_features() & feature && cpu_feature_name(feature))
            text_format(&text, "%s, ", cpu_feature_name(feature));
    text_format(&text, "%" PRId64 " KiB of L1 and %" PRId64 " KiB of L2; native code is %s", target.l1_bytes / KIB,
                target.l2_bytes / KIB, target.name);
    exam->report(exam->user, "CPU", target.has_fma ? TENON_HEALTH_GOOD : TENON_HEALTH_LACKING, text_string(&text),
                 target.has_fma ? ""
                                : "portable code is slower; in a virtual machine, pass the host's CPU features on");
    return STATUS_OK;
}

static void examine_threads(Context *context, const Examination *exam) {
    int usable = cpu_usable_cores();
    long online = cpu_online_cores();
    bool is_limited = usable < online;
    exam->report(exam->user, "threads", is_limited ? TENON_HEALTH_LACKING : TENON_HEALTH_GOOD,
                 arena_format(context->arena, "%d by default, of %ld cores", usable, online),
                 is_limited ? "for more, widen this process's affinity (taskset) or its container's CPU quota" : "");
}

static void examine_cache(Context *context, const Examination *exam) {
    Cache cache = cache_open(context->arena);
    const char *folder = cache.folder;
    int problem = folder ? folder_create_all(folder, true) : 0;
    if (folder && !problem)
        problem = folder_check_writable(folder);
    if (folder && !problem && cache_is_exposed(&cache)) {
        exam->report(exam->user, "cache", TENON_HEALTH_LACKING,
                     arena_format(context->arena, "%s is not used, since another user can write code to it", folder),
                     "remove that folder, or set TENON_CACHE_DIR to one of your own");
        return;
    }
    if (folder && !problem && !cache_limit(&(int64_t){0})) {
        exam->report(exam->user, "cache", TENON_HEALTH_LACKING, "$TENON_CACHE_LIMIT is not a size, so 1G is used",
                     "write it as a whole number of bytes, or as 500M or 4G");
        return;
    }
    if (folder && !problem) {
        exam->report(exam->user, "cache", TENON_HEALTH_GOOD, cache_root(context->arena), "");
        return;
    }
    const char *finding =
        folder ? arena_format(context->arena, "%s cannot be written: %s", cache_root(context->arena), strerror(problem))
               : "none of $TENON_CACHE_DIR, $XDG_CACHE_HOME and $HOME names a folder";
    exam->report(exam->user, "cache", TENON_HEALTH_LACKING, finding,
                 "set TENON_CACHE_DIR to a folder that can be written, or every compilation starts afresh");
}

/* Returns its name, or NULL. */
static const char *find_library(const char *name) {
    Library library = library_open(name);
    bool is_found = library.handle;
    library_close(&library);
    return is_found ? name : NULL;
}

static void report_gpu_part(const Examination *exam, const char *topic, const char *found, const char *help) {
    if (found)
        exam->report(exam->user, topic, TENON_HEALTH_GOOD, found, "");
    else
        exam->report(exam->user, topic, TENON_HEALTH_LACKING, "not found; CPU targets do not need it", help);
}

static void examine_gpu(Context *context, const Examination *exam) {
    int toolkit = 0;
    report_gpu_part(exam, "CUDA driver", find_library("libcuda.so.1"), "for an NVIDIA GPU, install its driver");
    report_gpu_part(exam, "NVRTC",
                    cuda_find_toolkit(context, &toolkit) == STATUS_OK
                        ? arena_format(context->arena, "of CUDA %d.%d", toolkit / 1000, toolkit % 1000 / 10)
                        : NULL,
                    "for an NVIDIA GPU, install the CUDA toolkit");
    report_gpu_part(exam, "OpenCL", find_library("libOpenCL.so.1"),
                    "for another GPU, install its driver and a loader (on Debian: ocl-icd-libopencl1)");
}

static Status examine(Context *context, void *exam) {
    examine_compiler(context, exam);
    TRY(examine_cpu(context, exam));
    examine_threads(context, exam);
    examine_cache(context, exam);
    examine_gpu(context, exam);
    return STATUS_OK;
}

tenon_status tenon_examine_machine(const tenon_options *options, tenon_finding report, void *user,
                                   tenon_error **error) {
    if (!report)
        return error_null_argument(error, __func__);
    return call_guarded(examine, &(Examination){options_or_default(options), report, user}, NULL, error);
}
