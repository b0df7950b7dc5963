/* What kernels and the host program both use, beside the operators. This text is embedded in generated code. */
#ifndef TENON_CODEGEN_PRELUDE_TASK_H
#define TENON_CODEGEN_PRELUDE_TASK_H

#include "runtime/abi.h"

#define TN_TASK(name) void name(AbiLaunch *launch, int64_t task, void *scratch)

/* For a >= 0 and b > 0. */
#define tn_natural_div(a, b) ((int64_t)((uint64_t)(a) / (uint64_t)(b)))
#define tn_natural_mod(a, b) ((int64_t)((uint64_t)(a) % (uint64_t)(b)))

#define tn_fail(launch, number) __atomic_store_n(&(launch)->failure, number, __ATOMIC_RELAXED)

#endif
