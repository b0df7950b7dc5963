/* How many cores this process may use, the sizes of their caches, and an Arm CPU's features. */
#include "platform/cpu.h"
#include "platform/windows/win32.h"

enum { MOST_RECORDS = 512 };

long cpu_online_cores(void) {
    return (long)GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
}

/* The mask is empty if the process spans several groups of processors. */
int cpu_usable_cores(void) {
    DWORD_PTR usable = 0, all;
    GetProcessAffinityMask(GetCurrentProcess(), &usable, &all);
    long cores = usable ? __builtin_popcountll(usable) : cpu_online_cores();
    return cores < 1 ? 1 : (int)cores;
}

long cpu_cache_bytes(int level) {
    SYSTEM_LOGICAL_PROCESSOR_INFORMATION records[MOST_RECORDS];
    DWORD bytes = sizeof records;
    if (!GetLogicalProcessorInformation(records, &bytes))
        return 0;
    for (size_t i = 0; i < bytes / sizeof *records; i++)
        if (records[i].Relationship == RelationCache && records[i].Cache.Level == level &&
            records[i].Cache.Type != CacheInstruction)
            return (long)records[i].Cache.Size;
    return 0;
}

#if defined(__aarch64__)
uint64_t cpu_features(void) {
    return IsProcessorFeaturePresent(PF_ARM_V82_DP_INSTRUCTIONS_AVAILABLE) ? CPU_ARM_DOTPROD : 0;
}
#endif
