/* The AVX-512 variant of the vector prelude. It is skipped on a CPU that lacks it. */
#ifdef __x86_64__

#define TN_LANES 16
#define TN_TARGETED

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx512f,avx512bw,avx512vl"))), apply_to = function)
#include "vector_cases.h"
#pragma clang attribute pop
#else
#pragma GCC push_options
#pragma GCC target("avx512f,avx512bw,avx512vl")
#include "vector_cases.h"
#pragma GCC pop_options
#endif

int main(void) {
    return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") ? run_vector_tests() : 0;
}

#else

int main(void) {
    return 0;
}

#endif
