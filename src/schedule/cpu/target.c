/* The CPUs that can be named as targets, and reading a target's text. */
#include "schedule/cpu/target.h"

#include "base/spelling.h"
#include "runtime/cpu.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Feature flags rather than -march, so that a compiler need not know the CPU. */
#define AVX2_FLAGS "-mavx2", "-mfma", "-mf16c"
#define AVX512_FLAGS \
    AVX2_FLAGS, "-mavx512f", "-mavx512cd", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-mprefer-vector-width=512"

static const char *const avx512_flags[] = {AVX512_FLAGS, NULL};
static const char *const avx2_flags[] = {AVX2_FLAGS, NULL};
static const char *const no_flags[] = {NULL};

/* Best first. A target asks for no feature that its code does not use, so that it loads on as many CPUs as it can. */
typedef enum { AVX512, AVX2, PORTABLE } InstructionSet;
static const Target instruction_sets[] = {
    [AVX512] = {"avx512", CPU_AVX2 | CPU_AVX512, avx512_flags, .lanes = 16, .registers = 32, .has_fma = true},
    [AVX2] = {"avx2", CPU_AVX2, avx2_flags, .lanes = 8, .registers = 16, .has_fma = true},
    [PORTABLE] = {"portable", 0, no_flags, .lanes = 4, .registers = 16},
};

enum { VNNI = CPU_AVX512_VNNI, BF16 = CPU_AVX512_BF16 };

typedef struct Cpu {
    const char *name; /* as LLVM spells it */
    InstructionSet set;
    int l1_kib, l2_kib;
    uint64_t extensions;
} Cpu;

/* The first is the default. */
static const Cpu cpus[] = {
    {"generic", PORTABLE, 32, 256, 0},
#if defined(__x86_64__)
    {"x86-64", PORTABLE, 32, 256, 0},
    {"x86-64-v2", PORTABLE, 32, 256, 0},
    {"x86-64-v3", AVX2, 32, 256, 0},
    {"x86-64-v4", AVX512, 32, 1024, 0},
    {"core2", PORTABLE, 32, 1024, 0},
    {"corei7", PORTABLE, 32, 256, 0},
    {"nehalem", PORTABLE, 32, 256, 0},
    {"westmere", PORTABLE, 32, 256, 0},
    {"corei7-avx", PORTABLE, 32, 256, 0},
    {"sandybridge", PORTABLE, 32, 256, 0},
    {"core-avx-i", PORTABLE, 32, 256, 0},
    {"ivybridge", PORTABLE, 32, 256, 0},
    {"core-avx2", AVX2, 32, 256, 0},
    {"haswell", AVX2, 32, 256, 0},
    {"broadwell", AVX2, 32, 256, 0},
    {"skylake", AVX2, 32, 256, 0},
    {"alderlake", AVX2, 48, 1280, 0},
    {"raptorlake", AVX2, 48, 2048, 0},
    {"meteorlake", AVX2, 48, 2048, 0},
    {"arrowlake", AVX2, 48, 3072, 0},
    {"sierraforest", AVX2, 32, 1024, 0},
    {"skylake-avx512", AVX512, 32, 1024, 0},
    {"skx", AVX512, 32, 1024, 0},
    {"cascadelake", AVX512, 32, 1024, VNNI},
    {"cooperlake", AVX512, 32, 1024, VNNI | BF16},
    {"cannonlake", AVX512, 32, 256, 0},
    {"icelake-client", AVX512, 48, 512, VNNI},
    {"icelake-server", AVX512, 48, 1280, VNNI},
    {"tigerlake", AVX512, 48, 1280, VNNI},
    {"rocketlake", AVX512, 48, 512, VNNI},
    {"sapphirerapids", AVX512, 48, 2048, VNNI | BF16},
    {"emeraldrapids", AVX512, 48, 2048, VNNI | BF16},
    {"graniterapids", AVX512, 48, 2048, VNNI | BF16},
    {"znver1", AVX2, 32, 512, 0},
    {"znver2", AVX2, 32, 512, 0},
    {"znver3", AVX2, 32, 512, 0},
    {"znver4", AVX512, 32, 1024, VNNI | BF16},
    {"znver5", AVX512, 48, 1024, VNNI | BF16},
#endif
};

enum { KIB = 1024, DEFAULT_CORES = 4, MAX_CORES = 1024 };

static Target target_for(const Cpu *cpu) {
    Target target = instruction_sets[cpu->set];
    target.l1_bytes = (int64_t)cpu->l1_kib * KIB;
    target.l2_bytes = (int64_t)cpu->l2_kib * KIB;
    target.has_bfloat16 = cpu->extensions & BF16;
    target.has_vnni = cpu->extensions & VNNI;
    target.cores = DEFAULT_CORES;
    return target;
}

/* Virtual machines and some C libraries report nothing, or nonsense. */
static int cache_kib(int level, int otherwise) {
    long bytes = 0;
#ifdef _SC_LEVEL2_CACHE_SIZE
    bytes = sysconf(level == 1 ? _SC_LEVEL1_DCACHE_SIZE : _SC_LEVEL2_CACHE_SIZE);
#endif
    long least = level == 1 ? 16 : 128, most = level == 1 ? 256 : 4096;
    return bytes / KIB >= least && bytes / KIB <= most ? (int)(bytes / KIB) : otherwise;
}

static Target native_target(void) {
    uint64_t features = cpu_features();
    InstructionSet set = AVX512;
    while (instruction_sets[set].features & ~features)
        set++;
    Target target = target_for(&(Cpu){"native", set, cache_kib(1, cpus[0].l1_kib), cache_kib(2, cpus[0].l2_kib),
                                      set == AVX512 ? features : 0});
    target.cores = cpu_usable_cores();
    return target;
}

/* A piece of the target's text. */
typedef struct Word {
    const char *at;
    int length;
} Word;

static Word next_word(Word previous) {
    const char *at = previous.at + previous.length;
    at += strspn(at, " \t");
    return (Word){at, (int)strcspn(at, " \t")};
}

static bool word_is(Word word, const char *text) {
    return strlen(text) == (size_t)word.length && !strncmp(word.at, text, (size_t)word.length);
}

/* Whether `word` is -NAME=VALUE or --NAME=VALUE. */
static bool is_option(Word word, const char *name, Word *value) {
    int dashes = (int)strspn(word.at, "-"), length = (int)strlen(name);
    if (dashes < 1 || dashes > 2 || strncmp(word.at + dashes, name, (size_t)length) || word.at[dashes + length] != '=')
        return false;
    *value = (Word){word.at + dashes + length + 1, word.length - dashes - length - 1};
    return true;
}

static const char *nearest_cpu(Word name) {
    char word[64];
    const char *names[COUNT_OF(cpus)];
    snprintf(word, sizeof word, "%.*s", name.length, name.at);
    for (int i = 0; i < COUNT_OF(cpus); i++)
        names[i] = cpus[i].name;
    return nearest_name(word, names, COUNT_OF(cpus));
}

static Status read_cpu(Diagnostic *diagnostic, Word name, Target *target) {
    if (word_is(name, "native")) {
        *target = native_target();
        return STATUS_OK;
    }
    char known[sizeof diagnostic->help];
    size_t length = 0;
    for (int i = 0; i < COUNT_OF(cpus); i++) {
        if (word_is(name, cpus[i].name)) {
            *target = target_for(&cpus[i]);
            return STATUS_OK;
        }
        if (length < sizeof known)
            length += (size_t)snprintf(known + length, sizeof known - length, ", %s", cpus[i].name);
    }
    diagnose(diagnostic, "unknown-target", "there is no CPU named '%.*s'", name.length, name.at);
    if (nearest_cpu(name))
        return diagnose_help(diagnostic, "did you mean \"llvm -mcpu=%s\"?", nearest_cpu(name));
    return diagnose_help(diagnostic, "use native%s", known);
}

static Status read_cores(Diagnostic *diagnostic, Word number, int *cores) {
    char *end;
    long value = strtol(number.at, &end, 10);
    if (end != number.at + number.length || value < 1 || value > MAX_CORES)
        return diagnose(diagnostic, "unknown-target", "-num-cores must be from 1 to %d, not '%.*s'", MAX_CORES,
                        number.length, number.at);
    *cores = (int)value;
    return STATUS_OK;
}

static Status refuse(Diagnostic *diagnostic, const char *what, Word word) {
    diagnose(diagnostic, "unknown-target", "there is no %s '%.*s'", what, word.length, word.at);
    return diagnose_help(diagnostic, "a target is \"native\", \"llvm\" or \"llvm -mcpu=NAME\", with an optional "
                                     "-num-cores=N; for example \"llvm -mcpu=core-avx2\"");
}

static Status refuse_name(Diagnostic *diagnostic, Word word) {
    char name[64];
    snprintf(name, sizeof name, "%.*s", word.length, word.at);
    const char *nearest = nearest_name(name, (const char *const[]){"native", "llvm"}, 2);
    refuse(diagnostic, "target named", word);
    if (nearest)
        return diagnose_help(diagnostic, "did you mean \"%s\"?", nearest);
    return nearest_cpu(word) ? diagnose_help(diagnostic, "did you mean \"llvm -mcpu=%s\"?", nearest_cpu(word))
                             : STATUS_FAILED;
}

Status target_parse(Diagnostic *diagnostic, const char *text, Target *target) {
    Word word = next_word((Word){text ? text : "native", 0}), value;
    bool is_llvm = word_is(word, "llvm");
    if (!is_llvm && !word_is(word, "native"))
        return refuse_name(diagnostic, word);
    *target = is_llvm ? target_for(&cpus[0]) : native_target();
    int cores = 0;
    while ((word = next_word(word)).length) {
        if (is_llvm && is_option(word, "mcpu", &value))
            TRY(read_cpu(diagnostic, value, target));
        else if (is_option(word, "num-cores", &value))
            TRY(read_cores(diagnostic, value, &cores));
        else
            return refuse(diagnostic, is_llvm ? "target option" : "option of the native target", word);
    }
    if (cores)
        target->cores = cores;
    return STATUS_OK;
}

void target_allow_bfloat16(Target *target) {
    target->uses_bfloat16 = target->has_bfloat16;
    target->features |= target->has_bfloat16 ? CPU_AVX512_BF16 : 0;
}
