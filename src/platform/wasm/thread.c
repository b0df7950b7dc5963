/* Threads, as workers that share the module's memory. Only one thread calls the runtime, so nothing contends for a
 * mutex. A page's own thread may not sleep, and does not: only workers call thread_wait_on. */
#include "platform/thread.h"

#include "platform/memory.h"
#include "platform/wasm/host.h"

/* At the top of the thread's stack. */
typedef struct Start {
    _Alignas(16) void *(*run)(void *);
    void *argument;
    char *stack;
    size_t stack_bytes;
    atomic_bool has_ended;
} Start;

void tenon_wasm_thread(void *start) {
    Start *own = start;
    own->run(own->argument);
    atomic_store(&own->has_ended, true);
}

bool thread_start(Thread *thread, void *(*run)(void *), void *argument, ThreadOptions options) {
    size_t bytes = options.stack_bytes ? options.stack_bytes : HUGE_PAGE_BYTES;
    char *stack;
    if (memory_map(bytes, &stack))
        return false;
    Start *start = (Start *)(stack + bytes) - 1;
    *start = (Start){run, argument, stack, bytes, false};
    thread->handle = (uintptr_t)start;
    if (host_spawn(start, start))
        return true;
    memory_unmap(stack, bytes);
    return false;
}

void thread_join(Thread thread) {
    Start *start = (Start *)thread.handle; /* NOLINT(performance-no-int-to-ptr) */
    while (!atomic_load(&start->has_ended))
        continue;
    memory_unmap(start->stack, start->stack_bytes);
}

void thread_set_name(const char *name) {
    (void)name;
}

void thread_yield(void) {
}

void thread_wait_on(_Atomic uint32_t *word, uint32_t expected) {
    __builtin_wasm_memory_atomic_wait32((int *)word, (int)expected, -1);
}

void thread_wake_all(_Atomic uint32_t *word) {
    __builtin_wasm_memory_atomic_notify((int *)word, UINT32_MAX);
}

void mutex_lock(Mutex *mutex) {
    (void)mutex;
}

void mutex_unlock(Mutex *mutex) {
    (void)mutex;
}

void thread_once(Once *once, void (*run)(void)) {
    if (!once->storage[0])
        run();
    once->storage[0] = 1;
}

void thread_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    (void)before, (void)in_parent, (void)in_child;
}
