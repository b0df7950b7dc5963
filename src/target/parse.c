/* Parses target strings, such as "llvm -mcpu=skylake -num-cores=4". */
#include "base/spelling.h"
#include "target/cpus.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What -mcpu=all stands for: each instruction set, with and without its extensions. Those of one set have
 * the same caches, since a model that uses no extension gets one variant for them all. */
#define ALL_X86_64 "x86-64,x86-64-v3,x86-64-v3-vnni,x86-64-v4,cascadelake,cooperlake"
#define ALL_AARCH64 "generic,generic-dotprod,generic-i8mm"

enum { MAX_CORES = 1024 };

/* A piece of the target string. */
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
    const char *names[MAX_KNOWN_CPUS];
    snprintf(word, sizeof word, "%.*s", name.length, name.at);
    for (int i = 0; i < known_cpu_count; i++)
        names[i] = known_cpus[i].name;
    return nearest_name(word, names, known_cpu_count);
}

/* Takes the first item off a list with commas between them. After the last, `list->at` is NULL. */
static Word take_item(Word *list) {
    const char *comma = memchr(list->at, ',', (size_t)list->length);
    Word item = {list->at, comma ? (int)(comma - list->at) : list->length};
    *list = comma ? (Word){comma + 1, list->length - item.length - 1} : (Word){0};
    return item;
}

static const Cpu *find_cpu(Architecture architecture, Word name) {
    for (int i = 0; i < known_cpu_count; i++)
        if (known_cpu_architecture(&known_cpus[i]) == architecture && word_is(name, known_cpus[i].name))
            return &known_cpus[i];
    return NULL;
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
                             target_triple(&(Target){.architecture = other, .system = THIS_SYSTEM}));
    }
    char known[sizeof diagnostic->help];
    size_t length = 0;
    for (int i = 0; i < known_cpu_count && length < sizeof known; i++)
        if (known_cpu_architecture(&known_cpus[i]) == architecture)
            length += (size_t)snprintf(known + length, sizeof known - length, ", %s", known_cpus[i].name);
    diagnose(diagnostic, "unknown-target", "there is no CPU named '%.*s'", name.length, name.at);
    if (nearest_cpu(name))
        return diagnose_help(diagnostic, "did you mean \"llvm -mcpu=%s\"?", nearest_cpu(name));
    return diagnose_help(diagnostic, "use native, all%s", known);
}

/* A parsed target string. */
typedef struct Request {
    Architecture architecture;
    System system;
    Word names; /* of CPUs; "native" is valid only on its own, or after "all" */
    uint64_t extensions;
    int cores;
    const Cpu *chosen[MAX_KNOWN_CPUS]; /* best first */
    int count;
    bool has_native; /* in place of the chosen one that this machine would run */
} Request;

static bool is_better(const Cpu *a, const Cpu *b) {
    if (a->set != b->set)
        return a->set < b->set;
    return __builtin_popcountll(known_cpu_features(a)) > __builtin_popcountll(known_cpu_features(b));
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

/* Leaves the list empty for this machine's own CPU. */
static Status read_cpus(Diagnostic *diagnostic, Request *request) {
    Word list = request->names;
    if (word_is(list, "native") && request->architecture == THIS_ARCHITECTURE)
        return STATUS_OK;
    request->has_native = word_is(list, "all,native") && request->architecture == THIS_ARCHITECTURE;
    if (word_is(list, "all") || word_is(list, "all,native"))
        list = whole_word(request->architecture == ARCHITECTURE_X86_64    ? ALL_X86_64
                          : request->architecture == ARCHITECTURE_AARCH64 ? ALL_AARCH64
                                                                          : "generic");
    if (word_is(list, "generic") && request->architecture == ARCHITECTURE_AARCH64 && request->system == SYSTEM_MACOS)
        list = whole_word("apple-m1");
    while (list.at) {
        Word name = take_item(&list);
        const Cpu *cpu = find_cpu(request->architecture, name);
        if (!cpu)
            return refuse_cpu(diagnostic, request->architecture, name);
        choose(request, cpu);
    }
    return STATUS_OK;
}

static bool word_has(Word word, const char *part) {
    return memmem(word.at, (size_t)word.length, part, strlen(part));
}

/* 0 if Tenon has none such. A triple that names only a machine is for this system. */
static System system_of(Word rest, Architecture architecture) {
    if (architecture == ARCHITECTURE_WASM32)
        return SYSTEM_WASM;
    if (architecture == ARCHITECTURE_ARM)
        return word_has(rest, "-none-") && !word_has(rest, "-linux") ? SYSTEM_NONE : 0;
    return !rest.length                                             ? THIS_SYSTEM
           : word_has(rest, "-android")                             ? SYSTEM_ANDROID
           : word_has(rest, "-linux")                               ? SYSTEM_LINUX
           : word_has(rest, "-windows") || word_has(rest, "-mingw") ? SYSTEM_WINDOWS
           : word_has(rest, "-darwin") || word_has(rest, "-macos")  ? SYSTEM_MACOS
                                                                    : 0;
}

static Status read_triple(Diagnostic *diagnostic, Word triple, Request *request) {
    Word machine = {triple.at, (int)strcspn(triple.at, "- \t")};
    bool is_cortex_m = word_is(machine, "arm") || word_has(machine, "thumb") || word_is(machine, "armv7em");
    request->architecture = word_is(machine, "aarch64") || word_is(machine, "arm64") ? ARCHITECTURE_AARCH64
                            : word_is(machine, "x86_64")                             ? ARCHITECTURE_X86_64
                            : word_is(machine, "wasm32")                             ? ARCHITECTURE_WASM32
                            : is_cortex_m                                            ? ARCHITECTURE_ARM
                                                                                     : 0;
    request->system =
        system_of((Word){triple.at + machine.length, triple.length - machine.length}, request->architecture);
    if (request->architecture && request->system)
        return STATUS_OK;
    diagnose(diagnostic, "unknown-target", "Tenon does not compile for '%.*s'", triple.length, triple.at);
    return diagnose_help(diagnostic, "use a triple such as aarch64-linux-gnu, x86_64-windows-gnu, arm64-apple-macos, "
                                     "aarch64-linux-android, wasm32 or arm-none-eabi");
}

static Status read_attributes(Diagnostic *diagnostic, Word list, Request *request) {
    static const struct {
        const char *name;
        uint64_t extensions;
    } known[] = {{"+neon", 0}, {"+v8a", 0}, {"+v8.2a", 0}, {"+dotprod", CPU_ARM_DOTPROD}, {"+i8mm", CPU_ARM_I8MM}};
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
    return diagnose_help(diagnostic,
                         "a target is \"native\", \"wasm\", \"llvm\" or \"llvm -mcpu=NAME\", with an optional "
                         "-mtriple=TRIPLE or -num-cores=N; for example \"llvm -mcpu=core-avx2\". For a GPU "
                         "it is \"cuda\", \"cuda -arch=sm_90\" or \"opencl\"");
}

static Status refuse_name(Diagnostic *diagnostic, Word word) {
    char name[64];
    snprintf(name, sizeof name, "%.*s", word.length, word.at);
    const char *nearest = nearest_name(name, (const char *const[]){"native", "llvm", "wasm", "cuda", "opencl"}, 5);
    refuse(diagnostic, "target named", word);
    if (nearest)
        return diagnose_help(diagnostic, "did you mean \"%s\"?", nearest);
    return nearest_cpu(word) ? diagnose_help(diagnostic, "did you mean \"llvm -mcpu=%s\"?", nearest_cpu(word))
                             : STATUS_FAILED;
}

static Status read_request(Diagnostic *diagnostic, const char *text, Request *request) {
    Word word = next_word((Word){text ? text : "native", 0}), value, attributes = {0};
    bool is_llvm = word_is(word, "llvm"), is_wasm = word_is(word, "wasm");
    *request =
        (Request){THIS_ARCHITECTURE, THIS_SYSTEM, .names = whole_word(is_llvm || is_wasm ? "generic" : "native")};
    if (is_wasm)
        TRY(read_triple(diagnostic, whole_word("wasm32"), request));
    else if (!is_llvm && !word_is(word, "native"))
        return refuse_name(diagnostic, word);
    while ((word = next_word(word)).length) {
        if (is_llvm && is_option(word, "mcpu", &value))
            request->names = value;
        else if (is_llvm && is_option(word, "mattr", &value))
            attributes = value;
        else if (is_llvm && is_option(word, "mtriple", &value))
            TRY(read_triple(diagnostic, value, request));
        else if (is_option(word, "num-cores", &value))
            TRY(read_cores(diagnostic, value, &request->cores));
        else
            return refuse(diagnostic, is_llvm || is_wasm ? "target option" : "option of the native target", word);
    }
    if (word_has(request->names, "cortex-m") && request->architecture == THIS_ARCHITECTURE)
        TRY(read_triple(diagnostic, whole_word("arm-none-eabi"), request));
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
    if (target->system != SYSTEM_LINUX)
        return diagnose(diagnostic, "unsupported-target", "the GPU targets need Linux, and this is %s",
                        system_name((int)target->system));
    target->gpu = gpu_for_opencl();
    if (is_cuda)
        TRY(gpu_for_cuda(diagnostic, *architecture ? architecture : NULL, &target->gpu));
    target->name = target->gpu->name;
    target->lanes = 1;
    return STATUS_OK;
}

static int choice_for_this_machine(const Request *request) {
    int here = 0;
    while (here + 1 < request->count && known_cpu_features(request->chosen[here]) & ~cpu_features())
        here++;
    return here;
}

Status target_parse(Diagnostic *diagnostic, const char *text, Target *target) {
    Word first = next_word((Word){text ? text : "", 0});
    if (word_is(first, "cuda") || word_is(first, "opencl"))
        return read_gpu(diagnostic, first, target);
    Request request;
    TRY(read_request(diagnostic, text, &request));
    if (request.count && !request.has_native) {
        Cpu cpu = *request.chosen[choice_for_this_machine(&request)];
        cpu.extensions |= request.extensions;
        *target = target_for_cpu(&cpu);
    } else {
        *target = target_for_this_machine();
    }
    target->system = request.system;
    if (request.cores)
        target->cores = request.cores;
    return STATUS_OK;
}

TargetTexts target_variants(Arena *arena, const char *text) {
    Diagnostic diagnostic;
    Request request;
    TargetTexts texts = {0};
    if (read_request(&diagnostic, text, &request) != STATUS_OK || request.count < 2 || request.system == SYSTEM_NONE) {
        LIST_PUSH(arena, texts, text);
        return texts;
    }
    int native = request.has_native ? choice_for_this_machine(&request) : -1;
    for (int i = 0; i < request.count; i++) /* a later option replaces an earlier one */
        LIST_PUSH(arena, texts,
                  arena_format(arena, "%s -mcpu=%s", text, i == native ? "native" : request.chosen[i]->name));
    return texts;
}
