/* The parts of platform/cpu.h that depend on the architecture but not on the operating system. */
#include "platform/cpu.h"

#include <stdbool.h>
#include <stddef.h>

const char *architecture_name(int machine) {
    return machine == ARCHITECTURE_X86_64    ? "x86-64"
           : machine == ARCHITECTURE_AARCH64 ? "AArch64"
           : machine == ARCHITECTURE_ARM     ? "Cortex-M"
           : machine == ARCHITECTURE_WASM32  ? "WebAssembly"
                                             : "another architecture";
}

const char *cpu_feature_name(uint64_t feature) {
    switch (feature) {
    case CPU_AVX2:
        return "AVX2";
    case CPU_AVX512:
        return "AVX-512";
    case CPU_AVX512_VNNI:
        return "AVX-512 VNNI";
    case CPU_AVX512_BF16:
        return "AVX-512 BF16";
    case CPU_AVX_VNNI:
        return "AVX-VNNI";
    case CPU_ARM_DOTPROD:
        return "the dot-product extension";
    case CPU_ARM_I8MM:
        return "the int8 matrix extension";
    default:
        return NULL;
    }
}

#if defined(__x86_64__)

#include <cpuid.h>
#include <xmmintrin.h>

typedef struct Leaf {
    unsigned a, b, c, d;
} Leaf;

/* The bits of XCR0 that say which registers the operating system saves. */
enum { SAVES_YMM = 0x06, SAVES_ZMM = 0xe6 };
enum { MXCSR_NO_TRAPS = 0x1f80 };
enum { LEAF_7_1_AVX_VNNI = 1 << 4, LEAF_7_1_AVX512_BF16 = 1 << 5 };

/* All zero if the CPU lacks the leaf. */
static Leaf read_leaf(unsigned number, unsigned part) {
    Leaf leaf = {0};
    __get_cpuid_count(number, part, &leaf.a, &leaf.b, &leaf.c, &leaf.d);
    return leaf;
}

static bool has_all(unsigned bits, unsigned wanted) {
    return (bits & wanted) == wanted;
}

uint64_t cpu_features(void) {
    if (!has_all(read_leaf(1, 0).c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C))
        return 0;
    unsigned saved, high;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(high) : "c"(0));
    Leaf extended = read_leaf(7, 0);
    if (!has_all(saved, SAVES_YMM) || !has_all(extended.b, bit_AVX2))
        return 0;
    unsigned further = extended.a >= 1 ? read_leaf(7, 1).a : 0;
    uint64_t features = CPU_AVX2 | (has_all(further, LEAF_7_1_AVX_VNNI) ? CPU_AVX_VNNI : 0);
    if (!has_all(saved, SAVES_ZMM) ||
        !has_all(extended.b, bit_AVX512F | bit_AVX512CD | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL))
        return features;
    features |= CPU_AVX512;
    if (has_all(extended.c, bit_AVX512VNNI))
        features |= CPU_AVX512_VNNI;
    if (has_all(further, LEAF_7_1_AVX512_BF16))
        features |= CPU_AVX512_BF16;
    return features;
}

int cpu_amd_family(void) {
    unsigned signature = read_leaf(1, 0).a;
    return read_leaf(0, 0).b == signature_AMD_ebx ? (int)((signature >> 8 & 0xf) + (signature >> 20 & 0xff)) : 0;
}

uint64_t cpu_enter_kernel_mode(void) {
    unsigned mode = _mm_getcsr();
    cpu_restore_mode(MXCSR_NO_TRAPS);
    return mode;
}

void cpu_restore_mode(uint64_t mode) {
    _mm_setcsr((unsigned)mode);
}

#elif defined(__aarch64__)

/* Only the operating system can report an Arm CPU's features, so each system's folder has cpu_features. */

int cpu_amd_family(void) {
    return 0;
}

uint64_t cpu_enter_kernel_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    cpu_restore_mode(0);
    return mode;
}

void cpu_restore_mode(uint64_t mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"(mode));
}

#elif defined(__arm__) && defined(__ARM_FP)

uint64_t cpu_features(void) {
    return 0;
}

uint64_t cpu_enter_kernel_mode(void) {
    uint32_t mode;
    __asm__ volatile("vmrs %0, fpscr" : "=r"(mode));
    cpu_restore_mode(0);
    return mode;
}

void cpu_restore_mode(uint64_t mode) {
    __asm__ volatile("vmsr fpscr, %0" : : "r"((uint32_t)mode) : "cc", "memory");
}

#elif defined(__arm__) || defined(__wasm32__)

/* WebAssembly, and floats in software, have only the mode that kernels assume. */

uint64_t cpu_features(void) {
    return 0;
}

uint64_t cpu_enter_kernel_mode(void) {
    return 0;
}

void cpu_restore_mode(uint64_t mode) {
    (void)mode;
}

#else
#error "Tenon runs on x86-64, Arm and WebAssembly"
#endif
