/* A target's triple and precision. The CPUs are in cpus.c, and parse.c reads target strings. */
#include "target/target.h"

const char *target_triple(const Target *target) {
    static const char *const triples[][2] = {
        [SYSTEM_LINUX] = {"x86_64-linux-gnu", "aarch64-linux-gnu"},
        [SYSTEM_ANDROID] = {"x86_64-linux-android30", "aarch64-linux-android30"},
        [SYSTEM_WINDOWS] = {"x86_64-w64-windows-gnu", "aarch64-w64-windows-gnu"},
        [SYSTEM_MACOS] = {"x86_64-apple-macos11", "aarch64-apple-macos11"},
        [SYSTEM_WASM] = {"wasm32-wasi"},
        [SYSTEM_NONE] = {"arm-none-eabi"},
    };
    return triples[target->system][target->architecture == ARCHITECTURE_AARCH64];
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
