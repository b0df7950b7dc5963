/* Starting and joining threads, with pthreads. */
#include "platform/thread.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>

_Static_assert(sizeof(pthread_t) == sizeof(uintptr_t), "a Thread holds a pthread_t");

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

void thread_yield(void) {
    sched_yield();
}

void thread_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    pthread_atfork(before, in_parent, in_child);
}
