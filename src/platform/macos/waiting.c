/* How threads wait for each other. Older systems have no public futex, so all sleepers share one condition. */
#include "platform/thread.h"

#include <pthread.h>

enum { UNLOCKED, LOCKED, CONTENDED };
enum { NOT_RUN, RUNNING, DONE };

static pthread_mutex_t sleep_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t sleepers = PTHREAD_COND_INITIALIZER;

static void forget_sleepers(void) {
    pthread_mutex_init(&sleep_lock, NULL);
    pthread_cond_init(&sleepers, NULL);
}

__attribute__((constructor)) static void prepare_for_forks(void) {
    pthread_atfork(NULL, NULL, forget_sleepers);
}

void thread_set_name(const char *name) {
    pthread_setname_np(name);
}

void thread_wait_on(_Atomic uint32_t *word, uint32_t expected) {
    pthread_mutex_lock(&sleep_lock);
    if (atomic_load(word) == expected)
        pthread_cond_wait(&sleepers, &sleep_lock);
    pthread_mutex_unlock(&sleep_lock);
}

void thread_wake_all(_Atomic uint32_t *word) {
    (void)word;
    pthread_mutex_lock(&sleep_lock);
    pthread_cond_broadcast(&sleepers);
    pthread_mutex_unlock(&sleep_lock);
}

/* The system's own mutexes do not start as zeros, or cannot be unlocked in the child of a fork. */
void mutex_lock(Mutex *mutex) {
    _Atomic uint32_t *state = (void *)mutex;
    uint32_t seen = UNLOCKED;
    if (atomic_compare_exchange_strong(state, &seen, LOCKED))
        return;
    while (atomic_exchange(state, CONTENDED) != UNLOCKED)
        thread_wait_on(state, CONTENDED);
}

void mutex_unlock(Mutex *mutex) {
    _Atomic uint32_t *state = (void *)mutex;
    if (atomic_exchange(state, UNLOCKED) == CONTENDED)
        thread_wake_all(state);
}

void thread_once(Once *once, void (*run)(void)) {
    _Atomic uint32_t *state = (void *)once;
    uint32_t seen = NOT_RUN;
    if (atomic_compare_exchange_strong(state, &seen, RUNNING)) {
        run();
        atomic_store(state, DONE);
        thread_wake_all(state);
    }
    while (atomic_load(state) != DONE)
        thread_wait_on(state, RUNNING);
}
