/* How threads wait for each other. In Linux's C libraries, a mutex and a pthread_once_t start as zeros. */
#include "platform/thread.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

_Static_assert(sizeof(pthread_mutex_t) <= sizeof(Mutex), "a Mutex holds a pthread_mutex_t");
_Static_assert(sizeof(pthread_once_t) <= sizeof(Once), "a Once holds a pthread_once_t");

void thread_set_name(const char *name) {
    pthread_setname_np(pthread_self(), name);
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
