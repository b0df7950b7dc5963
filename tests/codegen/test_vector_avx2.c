/* The AVX2 variant of the vector prelude. It is skipped on a CPU that lacks it. */
#ifdef __x86_64__

#define TN_LANES 8
#define TN_TARGETED

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#include "vector_cases.h"
#pragma clang attribute pop
#else
#pragma GCC push_options
#pragma GCC target("avx2,fma")
#include "vector_cases.h"
#pragma GCC pop_options
#endif

int main(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? run_vector_tests() : 0;
}

#else

int main(void) {
    return 0;
}

#endif
