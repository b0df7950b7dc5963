/* The cores, their caches and an Arm CPU's features, from sysctl. */
#include "platform/cpu.h"

#include <sys/sysctl.h>
#include <sys/types.h>

/* 0 if the system lacks it. A narrower value fills the low bytes. */
static long read_number(const char *name) {
    int64_t number = 0;
    size_t bytes = sizeof number;
    return sysctlbyname(name, &number, &bytes, NULL, 0) ? 0 : (long)number;
}

long cpu_online_cores(void) {
    return read_number("hw.activecpu");
}

/* Level 0 is the performance cores. A launch would wait for the efficiency cores, which are several times slower. */
int cpu_usable_cores(void) {
    long cores = read_number("hw.perflevel0.logicalcpu");
    cores = cores ? cores : cpu_online_cores();
    return cores < 1 ? 1 : (int)cores;
}

long cpu_cache_bytes(int level) {
    long sharing = read_number("hw.perflevel0.cpusperl2");
    if (!sharing)
        return read_number(level == 1 ? "hw.l1dcachesize" : "hw.l2cachesize");
    return level == 1 ? read_number("hw.perflevel0.l1dcachesize") : read_number("hw.perflevel0.l2cachesize") / sharing;
}

#if defined(__aarch64__)
uint64_t cpu_features(void) {
    return (read_number("hw.optional.arm.FEAT_DotProd") ? CPU_ARM_DOTPROD : 0) |
           (read_number("hw.optional.arm.FEAT_I8MM") ? CPU_ARM_I8MM : 0);
}
#endif
