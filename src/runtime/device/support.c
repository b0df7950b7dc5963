/* What both drivers need: reporting problems, and finding a vendor's functions. */
#include "runtime/device/driver.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool problem_set(AbiProblem *problem, const char *code, const char *help, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem->message, sizeof problem->message, format, arguments);
    va_end(arguments);
    problem->code = code;
    problem->help = help;
    return false;
}

void *host_allocate(size_t bytes, AbiProblem *problem) {
    void *memory = calloc(1, bytes ? bytes : 1);
    if (!memory)
        problem_set(problem, "out-of-memory", NULL, "cannot allocate %zu bytes", bytes);
    return memory;
}

bool problem_too_small(AbiProblem *problem, const Driver *driver, const char *what, int64_t needed, int64_t most) {
    return problem_set(problem, "out-of-device-memory",
                       "choose another device, use smaller inputs, quantize the model, or use --precision float16",
                       "%s is too small: the model needs %" PRId64 " bytes %s, and it has %" PRId64,
                       driver_name(driver), needed, what, most);
}

bool problem_no_device_memory(AbiProblem *problem, const Driver *driver, int64_t bytes) {
    int64_t total = driver_memory_bytes(driver);
    if (bytes > total)
        return problem_too_small(problem, driver, "for one tensor or its workspace", bytes, total);
    return problem_set(problem, "out-of-device-memory",
                       "stop other programs on the device, free other models, or use smaller inputs",
                       "%s cannot allocate %" PRId64 " more bytes: too much of its %" PRId64 " is in use",
                       driver_name(driver), bytes, total);
}

bool problem_busy(AbiProblem *problem, const char *device) {
    return problem_set(problem, "busy-device", "wait for that program to end, or choose another device",
                       "%s is busy: another program has it to itself, or its use is prohibited", device);
}

bool problem_no_such_device(AbiProblem *problem, const char *kind, int number, int count) {
    if (count)
        return problem_set(problem, "no-device", "devices are numbered from 0",
                           "there is no %s device number %d: this machine has %d", kind, number, count);
    return problem_set(problem, "no-device",
                       "run it where there is a GPU and its driver, or compile it with --target native for the CPU",
                       "the model was compiled for %s, and this machine has no such device", kind);
}

bool library_bind(const char *library, const char *names, void *table, const char *help, AbiProblem *problem) {
    /* A driver leaves threads and exit handlers behind, so its code must stay. */
    void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!handle)
        return problem_set(problem, "no-driver", help, "the model needs a GPU's driver: %s", dlerror());
    for (char *entry = table; *names; names += strlen(names) + 1, entry += sizeof(void *)) {
        void *function = dlsym(handle, names);
        if (!function)
            break;
        memcpy(entry, &function, sizeof function);
    }
    dlclose(handle);
    return !*names ||
           problem_set(problem, "old-driver", "update the driver", "%s is too old: it lacks %s", library, names);
}

bool queue_launch_all(Queue *queue, const Command *first, const Command *end, AbiProblem *problem) {
    for (; first < end; first = command_next(first))
        if (!queue_launch(queue, first, NULL, problem))
            return false;
    return true;
}
