/* Threads, on pthreads and futexes. In glibc and musl, PTHREAD_MUTEX_INITIALIZER and PTHREAD_ONCE_INIT are all zero. */
#include "platform/thread.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

_Static_assert(sizeof(pthread_t) == sizeof(uintptr_t), "a Thread holds a pthread_t");
_Static_assert(sizeof(pthread_mutex_t) <= sizeof(Mutex), "a Mutex holds a pthread_mutex_t");
_Static_assert(sizeof(pthread_once_t) <= sizeof(Once), "a Once holds a pthread_once_t");

static void block_signals(sigset_t *previous) {
    static const int kept[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGPROF};
    sigset_t blocked;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof kept / sizeof kept[0]; i++)
        sigdelset(&blocked, kept[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, previous);
}

bool thread_start(Thread *thread, void *(*run)(void *), void *argument, ThreadOptions options) {
    sigset_t previous;
    if (options.blocks_signals) /* the new thread inherits this one's mask */
        block_signals(&previous);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (options.stack_bytes)
        pthread_attr_setstacksize(&attributes, options.stack_bytes);
    pthread_t id;
    bool is_started = !pthread_create(&id, &attributes, run, argument);
    if (is_started)
        memcpy(&thread->handle, &id, sizeof id);
    pthread_attr_destroy(&attributes);
    if (options.blocks_signals)
        pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return is_started;
}

void thread_join(Thread thread) {
    pthread_t id;
    memcpy(&id, &thread.handle, sizeof id);
    pthread_join(id, NULL);
}

void thread_set_name(const char *name) {
    pthread_setname_np(pthread_self(), name);
}

void thread_yield(void) {
    sched_yield();
}

void thread_wait_on(_Atomic uint32_t *word, uint32_t expected) {
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, expected, NULL, NULL, 0);
}

void thread_wake_all(_Atomic uint32_t *word) {
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

void mutex_lock(Mutex *mutex) {
    pthread_mutex_lock((pthread_mutex_t *)mutex);
}

void mutex_unlock(Mutex *mutex) {
    pthread_mutex_unlock((pthread_mutex_t *)mutex);
}

void thread_once(Once *once, void (*run)(void)) {
    pthread_once((pthread_once_t *)once, run);
}

void thread_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    pthread_atfork(before, in_parent, in_child);
}
