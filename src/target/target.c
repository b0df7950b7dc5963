/* The CPUs that can be named as targets, and reading a target's text. */
#include "target/target.h"

#include "base/spelling.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Feature flags rather than -march, so that a compiler need not know the CPU. */
#define AVX2_FLAGS "-mavx2", "-mfma", "-mf16c"
#define AVX512_FLAGS \
    AVX2_FLAGS, "-mavx512f", "-mavx512cd", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-mprefer-vector-width=512"

static const char *const avx512_flags[] = {AVX512_FLAGS, NULL};
static const char *const avx2_flags[] = {AVX2_FLAGS, NULL};
static const char *const no_flags[] = {NULL};

/* Best first. A target asks for no feature that its code does not use, so that it loads on as many CPUs as it can. */
typedef enum { AVX512, AVX2, PORTABLE, NEON } InstructionSet;
static const Target instruction_sets[] = {
    [AVX512] = {"avx512", CPU_AVX2 | CPU_AVX512, avx512_flags, .lanes = 16, .registers = 32, .has_fma = true},
    [AVX2] = {"avx2", CPU_AVX2, avx2_flags, .lanes = 8, .registers = 16, .has_fma = true},
    [PORTABLE] = {"portable", 0, no_flags, .lanes = 4, .registers = 16},
    [NEON] = {"neon", 0, no_flags, .lanes = 4, .registers = 32, .has_fma = true},
};

enum { VNNI = CPU_AVX512_VNNI, BF16 = CPU_AVX512_BF16, DOTPROD = CPU_ARM_DOTPROD, I8MM = CPU_ARM_I8MM };

typedef struct Cpu {
    const char *name; /* as LLVM spells it */
    InstructionSet set;
    int l1_kib, l2_kib;
    uint64_t extensions;
} Cpu;

/* The first of an architecture is its default. */
static const Cpu cpus[] = {
    {"generic", PORTABLE, 32, 256, 0},
    {"x86-64", PORTABLE, 32, 256, 0},
    {"x86-64-v2", PORTABLE, 32, 256, 0},
    {"x86-64-v3", AVX2, 32, 256, 0},
    {"x86-64-v3-vnni", AVX2, 32, 256, CPU_AVX_VNNI},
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
    {"alderlake", AVX2, 48, 1280, CPU_AVX_VNNI},
    {"raptorlake", AVX2, 48, 2048, CPU_AVX_VNNI},
    {"meteorlake", AVX2, 48, 2048, CPU_AVX_VNNI},
    {"arrowlake", AVX2, 48, 3072, CPU_AVX_VNNI},
    {"sierraforest", AVX2, 32, 1024, CPU_AVX_VNNI},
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
    {"generic", NEON, 32, 256, 0},
    {"generic-dotprod", NEON, 32, 256, DOTPROD},
    {"generic-i8mm", NEON, 32, 256, DOTPROD | I8MM},
    {"cortex-a53", NEON, 32, 256, 0},
    {"cortex-a55", NEON, 32, 128, DOTPROD},
    {"cortex-a57", NEON, 32, 512, 0},
    {"cortex-a72", NEON, 32, 512, 0},
    {"cortex-a73", NEON, 64, 512, 0},
    {"cortex-a75", NEON, 64, 256, DOTPROD},
    {"cortex-a76", NEON, 64, 512, DOTPROD},
    {"cortex-a77", NEON, 64, 512, DOTPROD},
    {"cortex-a78", NEON, 64, 512, DOTPROD},
    {"cortex-x1", NEON, 64, 1024, DOTPROD},
    {"cortex-a510", NEON, 32, 256, DOTPROD | I8MM},
    {"cortex-a710", NEON, 64, 512, DOTPROD | I8MM},
    {"cortex-x2", NEON, 64, 1024, DOTPROD | I8MM},
    {"carmel", NEON, 64, 1024, 0},
    {"neoverse-n1", NEON, 64, 1024, DOTPROD},
    {"neoverse-n2", NEON, 64, 1024, DOTPROD | I8MM},
    {"neoverse-v1", NEON, 64, 1024, DOTPROD | I8MM},
    {"neoverse-v2", NEON, 64, 1024, DOTPROD | I8MM},
    {"apple-m1", NEON, 128, 2048, DOTPROD},
    {"apple-m2", NEON, 128, 2048, DOTPROD | I8MM},
};

/* What -mcpu=all stands for: each instruction set, with and without its extensions. Those of one set have
 * the same caches, since a model that uses no extension gets one variant for them all. */
#define ALL_X86_64 "x86-64,x86-64-v3,x86-64-v3-vnni,x86-64-v4,cascadelake,cooperlake"
#define ALL_AARCH64 "generic,generic-dotprod,generic-i8mm"

enum { KIB = 1024, DEFAULT_CORES = 4, MAX_CORES = 1024 };

static Architecture architecture_of(const Cpu *cpu) {
    return cpu->set == NEON ? ARCHITECTURE_AARCH64 : ARCHITECTURE_X86_64;
}

static uint64_t features_of(const Cpu *cpu) {
    return instruction_sets[cpu->set].features | cpu->extensions;
}

static Target target_for(const Cpu *cpu) {
    Target target = instruction_sets[cpu->set];
    target.l1_bytes = (int64_t)cpu->l1_kib * KIB;
    target.l2_bytes = (int64_t)cpu->l2_kib * KIB;
    target.has_bfloat16 = cpu->extensions & BF16;
    uint64_t dots = cpu->set == AVX2 ? CPU_AVX_VNNI : VNNI | DOTPROD;
    target.dot_features = cpu->extensions & I8MM ? I8MM : cpu->extensions & dots;
    target.has_vnni = target.dot_features & ~(uint64_t)DOTPROD;
    target.architecture = architecture_of(cpu);
    target.cores = DEFAULT_CORES;
    return target;
}

/* Virtual machines and some C libraries report nothing, or nonsense. */
static int cache_kib(int level, int otherwise) {
    long bytes = cpu_cache_bytes(level);
    long least = level == 1 ? 16 : 128, most = level == 1 ? 256 : 4096;
    return bytes / KIB >= least && bytes / KIB <= most ? (int)(bytes / KIB) : otherwise;
}

static Target native_target(void) {
    uint64_t features = cpu_features();
    Architecture here = THIS_ARCHITECTURE;
    InstructionSet set = here == ARCHITECTURE_X86_64 ? AVX512 : NEON;
    while (instruction_sets[set].features & ~features)
        set++;
    Target target = target_for(&(Cpu){"native", set, cache_kib(1, cpus[0].l1_kib), cache_kib(2, cpus[0].l2_kib),
                                      set == PORTABLE ? 0 : features});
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

/* Takes the first item off a list with commas between them. After the last, `list->at` is NULL. */
static Word take_item(Word *list) {
    const char *comma = memchr(list->at, ',', (size_t)list->length);
    Word item = {list->at, comma ? (int)(comma - list->at) : list->length};
    *list = comma ? (Word){comma + 1, list->length - item.length - 1} : (Word){0};
    return item;
}

static const Cpu *find_cpu(Architecture architecture, Word name) {
    for (int i = 0; i < COUNT_OF(cpus); i++)
        if (architecture_of(&cpus[i]) == architecture && word_is(name, cpus[i].name))
            return &cpus[i];
    return NULL;
}

static const char *triple_of(Architecture architecture) {
    return architecture == ARCHITECTURE_X86_64 ? "x86_64-linux-gnu" : "aarch64-linux-gnu";
}

static Status refuse_cpu(Diagnostic *diagnostic, Architecture architecture, Word name) {
    Architecture other = architecture == ARCHITECTURE_X86_64 ? ARCHITECTURE_AARCH64 : ARCHITECTURE_X86_64;
    if (word_is(name, "native")) {
        diagnose(diagnostic, "unknown-target", "-mcpu=native cannot be one of a list, or go with another architecture");
        return diagnose_help(diagnostic, "name the CPU, or use -mcpu=all");
    }
    if (find_cpu(other, name)) {
        diagnose(diagnostic, "unknown-target", "'%.*s' is an %s CPU, and the target is %s", name.length, name.at,
                 architecture_name((int)other), architecture_name((int)architecture));
        return diagnose_help(diagnostic, "use -mtriple=%s with it; an artifact is for one architecture",
                             triple_of(other));
    }
    char known[sizeof diagnostic->help];
    size_t length = 0;
    for (int i = 0; i < COUNT_OF(cpus) && length < sizeof known; i++)
        if (architecture_of(&cpus[i]) == architecture)
            length += (size_t)snprintf(known + length, sizeof known - length, ", %s", cpus[i].name);
    diagnose(diagnostic, "unknown-target", "there is no CPU named '%.*s'", name.length, name.at);
    if (nearest_cpu(name))
        return diagnose_help(diagnostic, "did you mean \"llvm -mcpu=%s\"?", nearest_cpu(name));
    return diagnose_help(diagnostic, "use native, all%s", known);
}

/* What a target's text says. */
typedef struct Request {
    Architecture architecture;
    Word names; /* of CPUs; "native" is one only by itself */
    uint64_t extensions;
    int cores;
    const Cpu *chosen[COUNT_OF(cpus)]; /* best first */
    int count;
} Request;

static bool is_better(const Cpu *a, const Cpu *b) {
    if (a->set != b->set)
        return a->set < b->set;
    return __builtin_popcountll(features_of(a)) > __builtin_popcountll(features_of(b));
}

static void choose(Request *request, const Cpu *cpu) {
    for (int i = 0; i < request->count; i++)
        if (request->chosen[i] == cpu)
            return;
    int place = request->count++;
    for (; place && is_better(cpu, request->chosen[place - 1]); place--)
        request->chosen[place] = request->chosen[place - 1];
    request->chosen[place] = cpu;
}

static Word whole_word(const char *text) {
    return (Word){text, (int)strlen(text)};
}

/* It chooses none for this machine's own CPU. */
static Status read_cpus(Diagnostic *diagnostic, Request *request) {
    Word list = request->names;
    if (word_is(list, "native") && request->architecture == THIS_ARCHITECTURE)
        return STATUS_OK;
    if (word_is(list, "all"))
        list = whole_word(request->architecture == ARCHITECTURE_X86_64 ? ALL_X86_64 : ALL_AARCH64);
    while (list.at) {
        Word name = take_item(&list);
        const Cpu *cpu = find_cpu(request->architecture, name);
        if (!cpu)
            return refuse_cpu(diagnostic, request->architecture, name);
        choose(request, cpu);
    }
    return STATUS_OK;
}

static Status read_triple(Diagnostic *diagnostic, Word triple, Architecture *architecture) {
    Word machine = {triple.at, (int)strcspn(triple.at, "- \t")};
    bool is_arm = word_is(machine, "aarch64") || word_is(machine, "arm64");
    size_t length = (size_t)triple.length;
    bool is_linux = machine.length == triple.length ||
                    (memmem(triple.at, length, "-linux", 6) && !memmem(triple.at, length, "android", 7));
    *architecture = is_arm ? ARCHITECTURE_AARCH64 : ARCHITECTURE_X86_64;
    if (is_linux && (is_arm || word_is(machine, "x86_64")))
        return STATUS_OK;
    diagnose(diagnostic, "unknown-target", "Tenon does not compile for '%.*s'", triple.length, triple.at);
    return diagnose_help(diagnostic, "use -mtriple=aarch64-linux-gnu or -mtriple=x86_64-linux-gnu");
}

static Status read_attributes(Diagnostic *diagnostic, Word list, Request *request) {
    static const struct {
        const char *name;
        uint64_t extensions;
    } known[] = {{"+neon", 0}, {"+v8a", 0}, {"+v8.2a", 0}, {"+dotprod", DOTPROD}, {"+i8mm", I8MM}};
    while (list.at) {
        Word name = take_item(&list);
        int i = 0;
        while (i < COUNT_OF(known) && !word_is(name, known[i].name))
            i++;
        if (i == COUNT_OF(known) || request->architecture != ARCHITECTURE_AARCH64) {
            diagnose(diagnostic, "unknown-target", "there is no attribute '%.*s' for %s", name.length, name.at,
                     architecture_name((int)request->architecture));
            return diagnose_help(diagnostic, "name the CPU with -mcpu; AArch64 also takes +neon, +dotprod and +i8mm");
        }
        request->extensions |= known[i].extensions;
    }
    return STATUS_OK;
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
                                     "-mtriple=TRIPLE or -num-cores=N; for example \"llvm -mcpu=core-avx2\". For a GPU "
                                     "it is \"cuda\", \"cuda -arch=sm_90\" or \"opencl\"");
}

static Status refuse_name(Diagnostic *diagnostic, Word word) {
    char name[64];
    snprintf(name, sizeof name, "%.*s", word.length, word.at);
    const char *nearest = nearest_name(name, (const char *const[]){"native", "llvm", "cuda", "opencl"}, 4);
    refuse(diagnostic, "target named", word);
    if (nearest)
        return diagnose_help(diagnostic, "did you mean \"%s\"?", nearest);
    return nearest_cpu(word) ? diagnose_help(diagnostic, "did you mean \"llvm -mcpu=%s\"?", nearest_cpu(word))
                             : STATUS_FAILED;
}

static Status read_request(Diagnostic *diagnostic, const char *text, Request *request) {
    Word word = next_word((Word){text ? text : "native", 0}), value, attributes = {0};
    bool is_llvm = word_is(word, "llvm");
    *request = (Request){.architecture = THIS_ARCHITECTURE, .names = whole_word(is_llvm ? "generic" : "native")};
    if (!is_llvm && !word_is(word, "native"))
        return refuse_name(diagnostic, word);
    while ((word = next_word(word)).length) {
        if (is_llvm && is_option(word, "mcpu", &value))
            request->names = value;
        else if (is_llvm && is_option(word, "mattr", &value))
            attributes = value;
        else if (is_llvm && is_option(word, "mtriple", &value))
            TRY(read_triple(diagnostic, value, &request->architecture));
        else if (is_option(word, "num-cores", &value))
            TRY(read_cores(diagnostic, value, &request->cores));
        else
            return refuse(diagnostic, is_llvm ? "target option" : "option of the native target", word);
    }
    TRY(read_attributes(diagnostic, attributes, request));
    return read_cpus(diagnostic, request);
}

static Status read_gpu(Diagnostic *diagnostic, Word word, Target *target) {
    bool is_cuda = word_is(word, "cuda");
    char architecture[64] = "";
    for (Word value; (word = next_word(word)).length;) {
        if (!is_cuda || !is_option(word, "arch", &value) || !value.length)
            return refuse(diagnostic, is_cuda ? "option of the cuda target" : "option of the opencl target", word);
        snprintf(architecture, sizeof architecture, "%.*s", value.length, value.at);
    }
    TRY(target_parse(diagnostic, "llvm", target));
    target->gpu = gpu_for_opencl();
    if (is_cuda)
        TRY(gpu_for_cuda(diagnostic, *architecture ? architecture : NULL, &target->gpu));
    target->name = target->gpu->name;
    target->lanes = 1;
    return STATUS_OK;
}

Status target_parse(Diagnostic *diagnostic, const char *text, Target *target) {
    Word first = next_word((Word){text ? text : "", 0});
    if (word_is(first, "cuda") || word_is(first, "opencl"))
        return read_gpu(diagnostic, first, target);
    Request request;
    TRY(read_request(diagnostic, text, &request));
    int here = 0;
    while (here + 1 < request.count && features_of(request.chosen[here]) & ~cpu_features())
        here++;
    if (request.count) {
        Cpu cpu = *request.chosen[here];
        cpu.extensions |= request.extensions;
        *target = target_for(&cpu);
    } else {
        *target = native_target();
    }
    if (request.cores)
        target->cores = request.cores;
    return STATUS_OK;
}

TargetTexts target_variants(Arena *arena, const char *text) {
    Diagnostic diagnostic;
    Request request;
    TargetTexts texts = {0};
    if (read_request(&diagnostic, text, &request) != STATUS_OK || request.count < 2)
        LIST_PUSH(arena, texts, text);
    else /* a later option replaces an earlier one */
        for (int i = 0; i < request.count; i++)
            LIST_PUSH(arena, texts, arena_format(arena, "%s -mcpu=%s", text, request.chosen[i]->name));
    return texts;
}

const char *target_triple(const Target *target) {
    return triple_of(target->architecture);
}

void target_allow_precision(Target *target, Precision precision) {
    target->uses_bfloat16 = precision == PRECISION_BFLOAT16 && target->has_bfloat16;
    target->features |= target->uses_bfloat16 ? CPU_AVX512_BF16 : 0;
    bool suits_gpu = target->gpu && (precision != PRECISION_TF32 || target->gpu->tensor_lanes);
    target->precision = target->uses_bfloat16 || suits_gpu ? precision : PRECISION_FLOAT32;
}

const char *precision_name(Precision precision) {
    static const char *const names[] = {"float32", "bfloat16", "float16", "tf32"};
    return names[precision];
}
