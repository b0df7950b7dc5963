/* The table of CPUs, and the Target for each of them and for this machine's own. */
#include "target/cpus.h"

/* Feature flags rather than -march, so that a compiler need not know the CPU. */
#define AVX2_FLAGS "-mavx2", "-mfma", "-mf16c"
#define AVX512_FLAGS \
    AVX2_FLAGS, "-mavx512f", "-mavx512cd", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-mprefer-vector-width=512"

static const char *const avx512_flags[] = {AVX512_FLAGS, NULL};
static const char *const avx2_flags[] = {AVX2_FLAGS, NULL};
static const char *const no_flags[] = {NULL};

/* A target asks for no feature that its code does not use, so that it loads on as many CPUs as it can. */
static const Target instruction_sets[] = {
    [AVX512] = {"avx512", CPU_AVX2 | CPU_AVX512, avx512_flags, .lanes = 16, .registers = 32, .has_fma = true,
                .has_byte_pairs = true},
    [AVX2] = {"avx2", CPU_AVX2, avx2_flags, .lanes = 8, .registers = 16, .has_fma = true, .has_byte_pairs = true},
    [PORTABLE] = {"portable", 0, no_flags, .lanes = 4, .registers = 16},
    [NEON] = {"neon", 0, no_flags, .lanes = 4, .registers = 32, .has_fma = true},
};

enum { VNNI = CPU_AVX512_VNNI, BF16 = CPU_AVX512_BF16, DOTPROD = CPU_ARM_DOTPROD, I8MM = CPU_ARM_I8MM };

/* The first of an architecture is its default. */
const Cpu known_cpus[] = {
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
const int known_cpu_count = COUNT_OF(known_cpus);
_Static_assert(COUNT_OF(known_cpus) <= MAX_KNOWN_CPUS, "raise MAX_KNOWN_CPUS");

enum { KIB = 1024, DEFAULT_CORES = 4 };

Architecture known_cpu_architecture(const Cpu *cpu) {
    return cpu->set == NEON ? ARCHITECTURE_AARCH64 : ARCHITECTURE_X86_64;
}

uint64_t known_cpu_features(const Cpu *cpu) {
    return instruction_sets[cpu->set].features | cpu->extensions;
}

Target target_for_cpu(const Cpu *cpu) {
    Target target = instruction_sets[cpu->set];
    target.l1_bytes = (int64_t)cpu->l1_kib * KIB;
    target.l2_bytes = (int64_t)cpu->l2_kib * KIB;
    target.has_bfloat16 = cpu->extensions & BF16;
    uint64_t dots = cpu->set == AVX2 ? CPU_AVX_VNNI : VNNI | DOTPROD;
    target.dot_features = cpu->extensions & I8MM ? I8MM : cpu->extensions & dots;
    target.has_vnni = target.dot_features & ~(uint64_t)DOTPROD;
    target.architecture = known_cpu_architecture(cpu);
    target.cores = DEFAULT_CORES;
    return target;
}

/* Virtual machines and some C libraries report nothing, or nonsense. */
static int cache_kib(int level, int otherwise) {
    long bytes = cpu_cache_bytes(level);
    long least = level == 1 ? 16 : 128, most = level == 1 ? 256 : 4096;
    return bytes / KIB >= least && bytes / KIB <= most ? (int)(bytes / KIB) : otherwise;
}

Target target_for_this_machine(void) {
    uint64_t features = cpu_features();
    Architecture here = THIS_ARCHITECTURE;
    InstructionSet set = here == ARCHITECTURE_X86_64 ? AVX512 : NEON;
    while (instruction_sets[set].features & ~features)
        set++;
    Target target = target_for_cpu(&(Cpu){"native", set, cache_kib(1, known_cpus[0].l1_kib),
                                          cache_kib(2, known_cpus[0].l2_kib), set == PORTABLE ? 0 : features});
    target.cores = cpu_usable_cores();
    return target;
}
