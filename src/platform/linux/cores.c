/* How many cores this process may use, and the sizes of their caches. */
#include "platform/cpu.h"

#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

long cpu_online_cores(void) {
    return sysconf(_SC_NPROCESSORS_ONLN);
}

long cpu_cache_bytes(int level) {
#ifdef _SC_LEVEL2_CACHE_SIZE
    return sysconf(level == 1 ? _SC_LEVEL1_DCACHE_SIZE : _SC_LEVEL2_CACHE_SIZE);
#else
    (void)level;
    return 0;
#endif
}

static long affinity_cores(void) {
    cpu_set_t sets[8];
    return sched_getaffinity(0, sizeof sets, sets) ? cpu_online_cores() : CPU_COUNT_S(sizeof sets, sets);
}

/* Word `index` of a cgroup's one-line file, or 0 if it is missing or not a number. */
static long read_number(const char *root, const char *group, const char *name, int index) {
    char path[PATH_MAX], line[64];
    if (snprintf(path, sizeof path, "%s%s/%s", root, group, name) >= (int)sizeof path)
        return 0;
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    char *at = fgets(line, sizeof line, file);
    fclose(file);
    long number = 0;
    for (int i = 0; at && i <= index; i++)
        number = strtol(at, &at, 10);
    return number;
}

/* Lowers `cores` to the quota of `group` and of each group above it. Overwrites `group`. */
static long apply_quotas(long cores, char *group, bool is_version_2) {
    const char *root = is_version_2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu";
    for (;;) {
        long quota = read_number(root, group, is_version_2 ? "cpu.max" : "cpu.cfs_quota_us", 0);
        long period =
            quota > 0 ? read_number(root, group, is_version_2 ? "cpu.max" : "cpu.cfs_period_us", is_version_2) : 0;
        if (period > 0 && (quota + period - 1) / period < cores)
            cores = (quota + period - 1) / period;
        char *slash = strrchr(group, '/');
        if (!slash)
            return cores;
        *slash = '\0';
    }
}

static bool lists_cpu(char *controllers) {
    for (const char *name; (name = strsep(&controllers, ","));)
        if (!strcmp(name, "cpu"))
            return true;
    return false;
}

int cpu_usable_cores(void) {
    long cores = affinity_cores();
    FILE *file = fopen("/proc/self/cgroup", "re");
    char line[PATH_MAX];
    /* Each line is NUMBER:CONTROLLERS:GROUP, with no controllers in version 2. */
    while (file && fgets(line, sizeof line, file)) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        char *group = strsep(&rest, "\n");
        if (!group)
            continue;
        bool is_version_2 = !*controllers;
        if (is_version_2 || lists_cpu(controllers))
            cores = apply_quotas(cores, group, is_version_2);
    }
    if (file)
        fclose(file);
    return cores < 1 ? 1 : (int)cores;
}
