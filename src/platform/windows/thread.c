/* Threads. A slim lock and an INIT_ONCE start as zeros, and there is no fork. */
#include "platform/thread.h"

#include "platform/windows/win32.h"

#include <stdlib.h>

_Static_assert(sizeof(SRWLOCK) <= sizeof(Mutex) && sizeof(INIT_ONCE) <= sizeof(Once), "they hold the system's types");

typedef struct Start {
    void *(*run)(void *);
    void *argument;
} Start;

static DWORD WINAPI begin(void *data) {
    Start start = *(Start *)data;
    free(data);
    start.run(start.argument);
    return 0;
}

/* The module is pinned: unloading holds a lock that a thread needs in order to end, so it could not wait for one. */
bool thread_start(Thread *thread, void *(*run)(void *), void *argument, ThreadOptions options) {
    static const wchar_t within_module;
    HMODULE module;
    Start *start = malloc(sizeof *start);
    if (!start)
        return false;
    *start = (Start){run, argument};
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, &within_module, &module);
    thread->handle =
        (uintptr_t)CreateThread(NULL, options.stack_bytes, begin, start, STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    if (!thread->handle)
        free(start);
    return thread->handle;
}

void thread_join(Thread thread) {
    WaitForSingleObject((HANDLE)thread.handle, INFINITE);
    CloseHandle((HANDLE)thread.handle);
}

/* The function that names a thread is missing from older systems, where linking to it would stop the program. */
void thread_set_name(const char *name) {
    (void)name;
}

void thread_yield(void) {
    SwitchToThread();
}

/* WaitOnAddress would need a library beyond those that compilers link by default, so sleepers share a condition. */
static SRWLOCK sleep_lock;
static CONDITION_VARIABLE sleepers;

void thread_wait_on(_Atomic uint32_t *word, uint32_t expected) {
    AcquireSRWLockShared(&sleep_lock);
    if (atomic_load(word) == expected)
        SleepConditionVariableSRW(&sleepers, &sleep_lock, INFINITE, CONDITION_VARIABLE_LOCKMODE_SHARED);
    ReleaseSRWLockShared(&sleep_lock);
}

void thread_wake_all(_Atomic uint32_t *word) {
    (void)word;
    AcquireSRWLockExclusive(&sleep_lock);
    ReleaseSRWLockExclusive(&sleep_lock);
    WakeAllConditionVariable(&sleepers);
}

void mutex_lock(Mutex *mutex) {
    AcquireSRWLockExclusive((SRWLOCK *)mutex);
}

void mutex_unlock(Mutex *mutex) {
    ReleaseSRWLockExclusive((SRWLOCK *)mutex);
}

void thread_once(Once *once, void (*run)(void)) {
    BOOL is_first;
    if (InitOnceBeginInitialize((INIT_ONCE *)once, 0, &is_first, NULL) && is_first) {
        run();
        InitOnceComplete((INIT_ONCE *)once, 0, NULL);
    }
}

void thread_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    (void)before, (void)in_parent, (void)in_child;
}
