/* An Arm CPU's instruction-set features, as the kernel reports them. */
#include "platform/cpu.h"

#if defined(__aarch64__)

#include <sys/auxv.h>

/* Linux's bits, which older C libraries do not name. */
enum { FIRST_WORD_DOTPROD = 1 << 20, SECOND_WORD_I8MM = 1 << 13 };

uint64_t cpu_features(void) {
    return (getauxval(AT_HWCAP) & FIRST_WORD_DOTPROD ? CPU_ARM_DOTPROD : 0) |
           (getauxval(AT_HWCAP2) & SECOND_WORD_I8MM ? CPU_ARM_I8MM : 0);
}

#endif
