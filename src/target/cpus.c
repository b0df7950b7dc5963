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
    [WASM_SIMD] = {"wasm", 0, no_flags, .lanes = 4, .registers = 16},
    [CORTEX_M] = {"cortex-m", 0, no_flags, .lanes = 1},
};

enum { VNNI = CPU_AVX512_VNNI, BF16 = CPU_AVX512_BF16, DOTPROD = CPU_ARM_DOTPROD, I8MM = CPU_ARM_I8MM };

/* The first of an architecture is its default. */
const Cpu known_cpus[] = {
    {"generic", PORTABLE, 32, 256, 0, FAMILY_OTHER},
    {"x86-64", PORTABLE, 32, 256, 0, FAMILY_OTHER},
    {"x86-64-v2", PORTABLE, 32, 256, 0, FAMILY_OTHER},
    {"x86-64-v3", AVX2, 32, 256, 0, FAMILY_OTHER},
    {"x86-64-v3-vnni", AVX2, 32, 256, CPU_AVX_VNNI, FAMILY_OTHER},
    {"x86-64-v4", AVX512, 32, 1024, 0, FAMILY_OTHER},
    {"core2", PORTABLE, 32, 1024, 0, FAMILY_OTHER},
    {"corei7", PORTABLE, 32, 256, 0, FAMILY_OTHER},
    {"nehalem", PORTABLE, 32, 256, 0, FAMILY_OTHER},
    {"westmere", PORTABLE, 32, 256, 0, FAMILY_OTHER},
    {"corei7-avx", PORTABLE, 32, 256, 0, FAMILY_OTHER},
    {"sandybridge", PORTABLE, 32, 256, 0, FAMILY_OTHER},
    {"core-avx-i", PORTABLE, 32, 256, 0, FAMILY_OTHER},
    {"ivybridge", PORTABLE, 32, 256, 0, FAMILY_OTHER},
    {"core-avx2", AVX2, 32, 256, 0, FAMILY_OTHER},
    {"haswell", AVX2, 32, 256, 0, FAMILY_OTHER},
    {"broadwell", AVX2, 32, 256, 0, FAMILY_OTHER},
    {"skylake", AVX2, 32, 256, 0, FAMILY_OTHER},
    {"alderlake", AVX2, 48, 1280, CPU_AVX_VNNI, FAMILY_OTHER},
    {"raptorlake", AVX2, 48, 2048, CPU_AVX_VNNI, FAMILY_OTHER},
    {"meteorlake", AVX2, 48, 2048, CPU_AVX_VNNI, FAMILY_OTHER},
    {"arrowlake", AVX2, 48, 3072, CPU_AVX_VNNI, FAMILY_OTHER},
    {"sierraforest", AVX2, 32, 1024, CPU_AVX_VNNI, FAMILY_OTHER},
    {"skylake-avx512", AVX512, 32, 1024, 0, FAMILY_OTHER},
    {"skx", AVX512, 32, 1024, 0, FAMILY_OTHER},
    {"cascadelake", AVX512, 32, 1024, VNNI, FAMILY_OTHER},
    {"cooperlake", AVX512, 32, 1024, VNNI | BF16, FAMILY_OTHER},
    {"cannonlake", AVX512, 32, 256, 0, FAMILY_OTHER},
    {"icelake-client", AVX512, 48, 512, VNNI, FAMILY_OTHER},
    {"icelake-server", AVX512, 48, 1280, VNNI, FAMILY_OTHER},
    {"tigerlake", AVX512, 48, 1280, VNNI, FAMILY_OTHER},
    {"rocketlake", AVX512, 48, 512, VNNI, FAMILY_OTHER},
    {"sapphirerapids", AVX512, 48, 2048, VNNI | BF16, FAMILY_OTHER},
    {"emeraldrapids", AVX512, 48, 2048, VNNI | BF16, FAMILY_OTHER},
    {"graniterapids", AVX512, 48, 2048, VNNI | BF16, FAMILY_OTHER},
    {"znver1", AVX2, 32, 512, 0, FAMILY_OTHER},
    {"znver2", AVX2, 32, 512, 0, FAMILY_OTHER},
    {"znver3", AVX2, 32, 512, 0, FAMILY_ZEN_3},
    {"znver4", AVX512, 32, 1024, VNNI | BF16, FAMILY_OTHER},
    {"znver5", AVX512, 48, 1024, VNNI | BF16, FAMILY_OTHER},
    {"generic", NEON, 32, 256, 0, FAMILY_OTHER},
    {"generic-dotprod", NEON, 32, 256, DOTPROD, FAMILY_OTHER},
    {"generic-i8mm", NEON, 32, 256, DOTPROD | I8MM, FAMILY_OTHER},
    {"cortex-a53", NEON, 32, 256, 0, FAMILY_OTHER},
    {"cortex-a55", NEON, 32, 128, DOTPROD, FAMILY_OTHER},
    {"cortex-a57", NEON, 32, 512, 0, FAMILY_OTHER},
    {"cortex-a72", NEON, 32, 512, 0, FAMILY_OTHER},
    {"cortex-a73", NEON, 64, 512, 0, FAMILY_OTHER},
    {"cortex-a75", NEON, 64, 256, DOTPROD, FAMILY_OTHER},
    {"cortex-a76", NEON, 64, 512, DOTPROD, FAMILY_OTHER},
    {"cortex-a77", NEON, 64, 512, DOTPROD, FAMILY_OTHER},
    {"cortex-a78", NEON, 64, 512, DOTPROD, FAMILY_OTHER},
    {"cortex-x1", NEON, 64, 1024, DOTPROD, FAMILY_OTHER},
    {"cortex-a510", NEON, 32, 256, DOTPROD | I8MM, FAMILY_OTHER},
    {"cortex-a710", NEON, 64, 512, DOTPROD | I8MM, FAMILY_OTHER},
    {"cortex-x2", NEON, 64, 1024, DOTPROD | I8MM, FAMILY_OTHER},
    {"carmel", NEON, 64, 1024, 0, FAMILY_OTHER},
    {"neoverse-n1", NEON, 64, 1024, DOTPROD, FAMILY_OTHER},
    {"neoverse-n2", NEON, 64, 1024, DOTPROD | I8MM, FAMILY_OTHER},
    {"neoverse-v1", NEON, 64, 1024, DOTPROD | I8MM, FAMILY_OTHER},
    {"neoverse-v2", NEON, 64, 1024, DOTPROD | I8MM, FAMILY_OTHER},
    {"apple-m1", NEON, 128, 2048, DOTPROD, FAMILY_OTHER},
    {"apple-m2", NEON, 128, 2048, DOTPROD | I8MM, FAMILY_OTHER},
    {"generic", WASM_SIMD, 32, 256, 0, FAMILY_OTHER},
    {"generic", CORTEX_M, 0, 0, 0, FAMILY_OTHER},
    {"cortex-m0", CORTEX_M, 0, 0, 0, FAMILY_OTHER},
    {"cortex-m0plus", CORTEX_M, 0, 0, 0, FAMILY_OTHER},
    {"cortex-m3", CORTEX_M, 0, 0, 0, FAMILY_OTHER},
    {"cortex-m4", CORTEX_M, 0, 0, 0, FAMILY_OTHER},
    {"cortex-m7", CORTEX_M, 0, 0, 0, FAMILY_OTHER},
    {"cortex-m23", CORTEX_M, 0, 0, 0, FAMILY_OTHER},
    {"cortex-m33", CORTEX_M, 0, 0, 0, FAMILY_OTHER},
    {"cortex-m55", CORTEX_M, 0, 0, 0, FAMILY_OTHER},
    {"cortex-m85", CORTEX_M, 0, 0, 0, FAMILY_OTHER},
};
const int known_cpu_count = COUNT_OF(known_cpus);
_Static_assert(COUNT_OF(known_cpus) <= MAX_KNOWN_CPUS, "raise MAX_KNOWN_CPUS");

enum { KIB = 1024, DEFAULT_CORES = 4, ZEN_3_AND_4 = 25 };

Architecture known_cpu_architecture(const Cpu *cpu) {
    return cpu->set == NEON        ? ARCHITECTURE_AARCH64
           : cpu->set == WASM_SIMD ? ARCHITECTURE_WASM32
           : cpu->set == CORTEX_M  ? ARCHITECTURE_ARM
                                   : ARCHITECTURE_X86_64;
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
    target.costs = costs_of_family(cpu->family);
    target.system = cpu->set == WASM_SIMD ? SYSTEM_WASM : cpu->set == CORTEX_M ? SYSTEM_NONE : THIS_SYSTEM;
    target.cores = target.system == THIS_SYSTEM ? DEFAULT_CORES : 1;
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
    CpuFamily family = set == AVX2 && cpu_amd_family() == ZEN_3_AND_4 ? FAMILY_ZEN_3 : FAMILY_OTHER;
    Target target = target_for_cpu(&(Cpu){"native", set, cache_kib(1, known_cpus[0].l1_kib),
                                          cache_kib(2, known_cpus[0].l2_kib), set == PORTABLE ? 0 : features, family});
    target.cores = cpu_usable_cores();
    return target;
}
