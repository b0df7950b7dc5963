/* Threads, and the ways in which they wait for each other. */
#ifndef TENON_PLATFORM_THREAD_H
#define TENON_PLATFORM_THREAD_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct Thread {
    uintptr_t handle;
} Thread;

/* Zeroed options give the system's defaults. */
typedef struct ThreadOptions {
    size_t stack_bytes;
    bool blocks_signals; /* all but crashes and profiling, so that the program's own threads receive its signals */
} ThreadOptions;

/* Returns false if the thread could not be started. */
bool thread_start(Thread *thread, void *(*run)(void *), void *argument, ThreadOptions options);
void thread_join(Thread thread);
/* Names the calling thread for debuggers and profilers, in up to 15 characters. */
void thread_set_name(const char *name);
void thread_yield(void);

/* Sleeps unless `*word` differs from `expected`, like a futex. It may return without having been woken. */
void thread_wait_on(_Atomic uint32_t *word, uint32_t expected);
void thread_wake_all(_Atomic uint32_t *word);

/* A zeroed mutex is unlocked and ready, and none needs to be destroyed. */
typedef struct Mutex {
    uint64_t storage[8];
} Mutex;

void mutex_lock(Mutex *mutex);
void mutex_unlock(Mutex *mutex);

/* Starts zeroed. */
typedef struct Once {
    uint64_t storage[2];
} Once;

/* The first call with this `once` runs the function, and the others wait for it to finish. */
void thread_once(Once *once, void (*run)(void));
/* Registers functions to be called around each fork, on systems that have one. */
void thread_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));

#endif
