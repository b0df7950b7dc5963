/* A team of threads that run one parallel loop at a time.
 *
 * Each thread has a share: a range of tasks in one atomic word, on a cache line that the thread spins on. A launch
 * fills the shares. A thread claims tasks from the front of its own, then from the back of the others'. The caller
 * does the same and then waits for claimed tasks only, so a thread that is asleep or descheduled delays nobody.
 *
 * A thread reads the job only after its compare-and-swap has claimed tasks. The launch cannot end until those tasks are
 * reported done, so the job always matches the claim, even if the thread loaded the old word during an earlier launch.
 * ABA is therefore harmless, and launches need no generation counter. */
#include "runtime/context/team.h"

#include "platform/clock.h"
#include "platform/cpu.h"
#include "platform/memory.h"
#include "platform/thread.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>

enum {
    LINE_BYTES = 128,    /* two cache lines, which many CPUs fetch together */
    CLAIM_FRACTION = 16, /* of what is left in a share, so that tiny tasks do not each pay for a claim */
    SPINS_PER_CLOCK_READ = 32,
    /* In nanoseconds of waiting. */
    YIELD_AFTER = 20 * 1000,
    SLEEP_AFTER = 200 * 1000,
    SLEEP_AFTER_WHEN_ENGAGED = 10 * 1000 * 1000,
    STACK_BYTES = 8 << 20,
};

typedef struct Member {
    alignas(LINE_BYTES) _Atomic uint64_t share; /* end << 32 | begin */
    Job job;
    int64_t first_task; /* that the share counts from */
    alignas(LINE_BYTES) Team *team;
    Thread thread;
    bool is_started;
} Member;

struct Team {
    int size;
    atomic_bool is_engaged, is_stopping, has_sleepers;
    _Atomic uint32_t wakeups;                      /* the word that sleeping threads wait on */
    alignas(LINE_BYTES) _Atomic uint64_t finished; /* tasks ever done by threads other than the caller */
    alignas(LINE_BYTES) uint64_t expected;         /* what `finished` is once a launch has ended */
    Member members[];
};

static uint64_t share_of(uint64_t begin, uint64_t end) {
    return end << 32 | begin;
}

static uint32_t share_size(uint64_t share) {
    return (uint32_t)(share >> 32) - (uint32_t)share;
}

static bool has_share(Member *member) {
    return share_size(atomic_load(&member->share));
}

/* Runs tasks from the share of `owner` until it is empty. Returns how many. */
static uint64_t drain(Member *owner, int self, bool is_own) {
    uint64_t done = 0, share = atomic_load_explicit(&owner->share, memory_order_relaxed);
    while (share_size(share)) {
        uint64_t count = 1 + share_size(share) / CLAIM_FRACTION;
        uint64_t rest = is_own ? share + count : share - share_of(0, count);
        if (!atomic_compare_exchange_weak_explicit(&owner->share, &share, rest, memory_order_acquire,
                                                   memory_order_relaxed))
            continue;
        Job job = owner->job;
        int64_t first = owner->first_task + (uint32_t)(is_own ? share : rest >> 32);
        for (int64_t task = first; task < first + (int64_t)count; task++)
            job.task(job.launch, task, job.scratch + (size_t)self * job.scratch_stride);
        done += count;
        share = rest;
    }
    return done;
}

/* Drains share `self + turn`, wrapping around. Turn 0 is the thread's own share, and the others steal work. */
static uint64_t take_turn(Team *team, int self, int turn) {
    int owner = self + turn < team->size ? self + turn : self + turn - team->size;
    return drain(&team->members[owner], self, turn == 0);
}

typedef struct Wait {
    unsigned spins;
    int64_t start, elapsed;
} Wait;

/* One step of a busy wait. A long wait yields, because the awaited thread may be queued behind this one. */
static void spin(Wait *wait) {
    cpu_relax();
    if (++wait->spins % SPINS_PER_CLOCK_READ)
        return;
    int64_t now = clock_nanoseconds();
    if (!wait->start)
        wait->start = now;
    wait->elapsed = now - wait->start;
    if (wait->elapsed > YIELD_AFTER)
        thread_yield();
}

static void sleep_until_woken(Member *member) {
    Team *team = member->team;
    uint32_t wakeups = atomic_load(&team->wakeups);
    atomic_store(&team->has_sleepers, true);
    if (!has_share(member) && !atomic_load(&team->is_stopping))
        thread_wait_on(&team->wakeups, wakeups);
}

static void wake_all(Team *team) {
    atomic_store(&team->has_sleepers, false);
    atomic_fetch_add(&team->wakeups, 1);
    thread_wake_all(&team->wakeups);
}

/* Returns false when the team is stopping. */
static bool await_share(Member *member) {
    Team *team = member->team;
    Wait wait = {0};
    while (!has_share(member)) {
        if (atomic_load_explicit(&team->is_stopping, memory_order_relaxed))
            return false;
        spin(&wait);
        if (wait.elapsed > SLEEP_AFTER && (wait.elapsed > SLEEP_AFTER_WHEN_ENGAGED ||
                                           !atomic_load_explicit(&team->is_engaged, memory_order_relaxed))) {
            sleep_until_woken(member);
            wait = (Wait){0};
        }
    }
    return true;
}

static void *work(void *argument) {
    Member *member = argument;
    Team *team = member->team;
    int self = (int)(member - team->members);
    thread_set_name("tenon-worker");
    cpu_enter_kernel_mode();
    while (await_share(member)) {
        for (int turn = 0; turn < team->size; turn++) {
            uint64_t done = take_turn(team, self, turn);
            if (done)
                atomic_fetch_add_explicit(&team->finished, done, memory_order_release);
            /* If the next launch has begun, go back to this thread's own share, whose data is in its cache. */
            if (has_share(member))
                break;
        }
    }
    return NULL;
}

static void launch_range(Team *team, const Job *job, int64_t first_task, uint32_t count) {
    uint32_t size = (uint32_t)team->size, each = count / size, extra = count % size, begin = 0;
    for (uint32_t i = 0; i < size && begin < count; i++) {
        Member *member = &team->members[i];
        uint32_t end = begin + each + (i < extra);
        member->job = *job;
        member->first_task = first_task;
        atomic_store_explicit(&member->share, share_of(begin, end), memory_order_release);
        begin = end;
    }
    /* A thread that is falling asleep either sees its share, or is seen here. */
    atomic_thread_fence(memory_order_seq_cst);
    if (atomic_load_explicit(&team->has_sleepers, memory_order_relaxed))
        wake_all(team);

    team->expected += count;
    for (int turn = 0; turn < team->size; turn++)
        team->expected -= take_turn(team, 0, turn);
    Wait wait = {0};
    while (atomic_load_explicit(&team->finished, memory_order_acquire) != team->expected)
        spin(&wait);
}

void team_launch(Team *team, const Job *job, int64_t count) {
    for (int64_t first = 0; first < count; first += UINT32_MAX)
        launch_range(team, job, first, count - first < UINT32_MAX ? (uint32_t)(count - first) : UINT32_MAX);
}

void team_set_engaged(Team *team, bool engaged) {
    atomic_store_explicit(&team->is_engaged, engaged, memory_order_relaxed);
}

static void start_threads(Team *team) {
    ThreadOptions options = {.stack_bytes = STACK_BYTES, .blocks_signals = true};
    for (int i = 1; i < team->size; i++) {
        Member *member = &team->members[i];
        member->team = team;
        member->is_started = thread_start(&member->thread, work, member, options);
    }
}

Team *team_create(int size) {
    size_t bytes = sizeof(Team) + (size_t)size * sizeof(Member);
    Team *team = memory_allocate_aligned(alignof(Team), bytes);
    if (!team)
        return NULL;
    memset(team, 0, bytes);
    team->size = size;
    start_threads(team);
    return team;
}

void team_destroy(Team *team) {
    atomic_store(&team->is_stopping, true);
    wake_all(team);
    for (int i = 1; i < team->size; i++)
        if (team->members[i].is_started)
            thread_join(team->members[i].thread);
    team_forget(team);
}

void team_forget(Team *team) {
    memory_free_aligned(team);
}
