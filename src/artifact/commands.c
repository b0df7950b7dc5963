/* The commands that compile and link generated code, for each system. */
#include "artifact/toolchain.h"

/* Generated code asks for each FMA itself, so that it rounds alike under every compiler. */
static const char *const common_flags[] = {
    "-std=c11", "-fvisibility=hidden", "-ffp-contract=off", "-fno-math-errno", "-fno-stack-protector", "-pipe", NULL,
};
static const char *const standard_input_flags[] = {"-c", "-x", "c", "-", NULL};

#define EXPORT(name) "-Wl,--export=tenon_" #name
#define WORDS(...)          \
    (const char *const[]) { \
        __VA_ARGS__, NULL   \
    }

typedef struct SystemFlags {
    const char *const *compile, *const *link, *const *libraries;
    const char *host_level;
} SystemFlags;

/* On Linux, loading a library that has no start files runs none of its code. A module's size matters, and its host
 * code includes the runtime. Its exports are what runtime/wasm/loader.mjs calls. */
static const SystemFlags systems[] = {
    [SYSTEM_LINUX] = {WORDS("-fPIC", "-fno-asynchronous-unwind-tables"),
                      WORDS("-shared", "-nostartfiles", "-Wl,--build-id=none", "-Wl,-z,noexecstack"),
                      WORDS("-Wl,--as-needed", "-lm", "-ldl", "-lpthread"), "-O0"},
    [SYSTEM_ANDROID] = {WORDS("-fPIC"), WORDS("-shared", "-Wl,-z,defs", "-Wl,-z,max-page-size=16384"), WORDS("-lm"),
                        "-O0"},
    [SYSTEM_WINDOWS] = {WORDS("-fno-ident"), WORDS("-shared", "-s"), (const char *const[]){NULL}, "-O0"},
    [SYSTEM_MACOS] = {WORDS("-fPIC"), WORDS("-shared", "-Wl,-install_name,tenon-model"), WORDS("-lm"), "-O0"},
    [SYSTEM_WASM] = {WORDS("-mcpu=generic+simd128+atomics+bulk_memory", "-DNDEBUG"),
                     WORDS("-mcpu=generic+simd128+atomics+bulk_memory", "-Oz", "-s", "-mexec-model=reactor",
                           "-Wl,--import-memory", "-Wl,--shared-memory", "-Wl,--max-memory=4294901760",
                           "-Wl,-z,stack-size=1048576", "-Wl,--export=__stack_pointer", EXPORT(wasm_reserve),
                           EXPORT(wasm_open), EXPORT(wasm_thread), EXPORT(error_code), EXPORT(error_message),
                           EXPORT(error_help), EXPORT(error_layer), EXPORT(error_free), EXPORT(dtype_name),
                           EXPORT(dtype_bits), EXPORT(model_input_count), EXPORT(model_input),
                           EXPORT(model_output_count), EXPORT(model_output), EXPORT(port_name), EXPORT(port_dtype),
                           EXPORT(port_rank), EXPORT(port_dim), EXPORT(port_dim_symbol), EXPORT(context_create),
                           EXPORT(context_set_input), EXPORT(context_run), EXPORT(context_output_data),
                           EXPORT(context_output_dims), EXPORT(context_output_bytes), EXPORT(context_bind_state),
                           EXPORT(context_reset_state), EXPORT(context_set_seed)),
                     WORDS("-lm"), "-Os"},
};

static void add_flags(const Toolchain *toolchain, Command *command, const char *const *flags) {
    for (; *flags; flags++)
        LIST_PUSH(toolchain->arena, *command, *flags);
}

static void add_words(const Toolchain *toolchain, Command *command, const char *const *words, int count) {
    for (int i = 0; i < count; i++)
        LIST_PUSH(toolchain->arena, *command, words[i]);
}

const Program *toolchain_fit(Toolchain *toolchain, const Program *program) {
    toolchain->skips_mingw = toolchain->is_zig && toolchain->system == SYSTEM_WINDOWS && !toolchain->extra_flags.count;
    for (int i = 0; i < program->units.count; i++)
        toolchain->skips_mingw &= !program->units.at[i].is_shared;
    if (!toolchain->skips_mingw)
        return program;
    Program *whole = program_copy(toolchain->arena, program);
    const char *entry = "int DllMainCRTStartup(void *module, unsigned reason, void *reserved) { return 1; }\n";
    LIST_PUSH(toolchain->arena, whole->units, (SourceUnit){.text = entry, .is_host = true});
    return whole;
}

Command toolchain_compile_command(const Toolchain *toolchain, const Target *target) {
    const SystemFlags *system = &systems[toolchain->system];
    Command command = {0};
    add_words(toolchain, &command, toolchain->start.at, toolchain->start.count);
    add_flags(toolchain, &command, common_flags);
    add_flags(toolchain, &command, system->compile);
    LIST_PUSH(toolchain->arena, command, target ? "-O2" : system->host_level);
    if (target)
        add_flags(toolchain, &command, target->flags);
    add_words(toolchain, &command, toolchain->extra_flags.at, toolchain->extra_flags.count);
    add_flags(toolchain, &command, standard_input_flags);
    return command;
}

Command toolchain_link_command(const Toolchain *toolchain, const char *const *objects, int count) {
    const SystemFlags *system = &systems[toolchain->system];
    Command command = {0};
    add_words(toolchain, &command, toolchain->start.at, toolchain->start.count);
    add_flags(toolchain, &command, system->link);
    /* A sanitizer leaves symbols for the program to define. */
    if (toolchain->system == SYSTEM_LINUX && !toolchain->extra_flags.count)
        LIST_PUSH(toolchain->arena, command, "-Wl,-z,defs");
    /* Unless it is told to optimise, zig links in debugging versions of its own libraries. */
    if (toolchain->is_zig && toolchain->system != SYSTEM_WASM)
        LIST_PUSH(toolchain->arena, command, "-O2");
    if (toolchain->skips_mingw)
        add_flags(toolchain, &command, WORDS("-nostdlib", "-rtlib=compiler-rt", "-lucrtbase"));
    add_words(toolchain, &command, objects, count);
    add_words(toolchain, &command, toolchain->extra_flags.at, toolchain->extra_flags.count);
    add_flags(toolchain, &command, system->libraries);
    return command;
}

Sha256 toolchain_hash(const Toolchain *toolchain, const Command *command) {
    Sha256 hash = sha256_begin();
    sha256_add_string(&hash, toolchain->identity);
    for (int i = 0; i < command->count; i++)
        sha256_add_string(&hash, command->at[i]);
    return hash;
}
