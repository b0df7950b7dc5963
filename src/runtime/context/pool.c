/* The process-wide thread pool. All models share it, and each run borrows a whole team from it. */
#include "runtime/context/pool.h"

#include "platform/cpu.h"
#include "platform/thread.h"

#include <stdatomic.h>
#include <stdlib.h>

/* Idle teams of other sizes are dropped once the pool would hold more than this. */
enum { KEPT_THREADS_PER_CORE = 4 };

typedef struct Loan {
    struct Loan *next;
    Team *team;
    int size;
    bool is_out;
} Loan;

/* Threads belong to the process, so this is the runtime's one global. */
static struct {
    Once once;
    Mutex lock;
    Loan *loans;
    int cores, threads;
    atomic_int threads_out;
} pool;

static void lock(void) {
    mutex_lock(&pool.lock);
}

static void unlock(void) {
    mutex_unlock(&pool.lock);
}

static void drop(Loan **link, void (*release)(Team *)) {
    Loan *loan = *link;
    *link = loan->next;
    pool.threads -= loan->size;
    release(loan->team);
    free(loan);
}

static void drop_idle_teams(void) {
    for (Loan **link = &pool.loans; *link;) {
        if ((*link)->is_out)
            link = &(*link)->next;
        else
            drop(link, team_destroy);
    }
}

static void restart_in_child(void) {
    while (pool.loans)
        drop(&pool.loans, team_forget);
    pool.threads_out = 0;
    unlock();
}

static void start(void) {
    pool.cores = cpu_usable_cores();
    thread_on_fork(lock, unlock, restart_in_child);
}

/* At dlclose, no thread may be left in code that is about to go. At exit, other threads may still be running models;
 * their teams end with the process. Windows ends all threads first, and never unloads a runtime that has any. */
#if !defined(_WIN32) && !defined(__wasm__)
__attribute__((destructor)) static void stop(void) {
    lock();
    drop_idle_teams();
    unlock();
}
#endif

static Loan *find_or_create(int size) {
    for (Loan *loan = pool.loans; loan; loan = loan->next)
        if (!loan->is_out && loan->size == size)
            return loan;
    if (pool.threads + size > KEPT_THREADS_PER_CORE * pool.cores)
        drop_idle_teams();
    Loan *loan = malloc(sizeof *loan);
    Team *team = loan ? team_create(size) : NULL;
    if (!team) {
        free(loan);
        return NULL;
    }
    *loan = (Loan){.next = pool.loans, .team = team, .size = size};
    pool.loans = loan;
    pool.threads += size;
    return loan;
}

static bool has_room(int size) {
    int out = pool.threads_out;
    return !out || out + size <= pool.cores;
}

Team *pool_borrow(int size) {
    thread_once(&pool.once, start);
    /* A caller that is refused asks again at each launch, so a refusal takes no lock. */
    if (!has_room(size))
        return NULL;
    lock();
    Loan *loan = has_room(size) ? find_or_create(size) : NULL;
    if (loan) {
        loan->is_out = true;
        pool.threads_out += size;
        team_set_engaged(loan->team, true);
    }
    unlock();
    return loan ? loan->team : NULL;
}

void pool_return(Team *team) {
    team_set_engaged(team, false);
    lock();
    for (Loan *loan = pool.loans; loan; loan = loan->next) {
        if (loan->team == team) {
            loan->is_out = false;
            pool.threads_out -= loan->size;
        }
    }
    unlock();
}
