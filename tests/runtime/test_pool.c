/* Teams of threads and the pool that lends them. */
#include "helpers/sample_program.h"

#include "platform/cpu.h"
#include "runtime/context/pool.h"

#include <dlfcn.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_TASKS = 600, MAX_TEAM = 8, STRIDE = 64 };

static void tally(AbiLaunch *launch, int64_t task, void *scratch) {
    ((int *)launch->buffers[0])[task]++;
    ++*(int *)scratch;
}

/* Counts are kept with plain increments, so two threads in one task, or in one scratch, would lose some. */
static bool runs_each_task_once(Team *team, int count) {
    int tasks[MAX_TASKS] = {0}, scratch[MAX_TEAM][STRIDE] = {{0}}, total = 0;
    AbiLaunch launch = {.buffers = (void *[]){tasks}};
    team_launch(team, &(Job){tally, &launch, (char *)scratch, sizeof scratch[0]}, count);
    for (int i = 0; i < MAX_TASKS; i++)
        if (tasks[i] != (i < count))
            return false;
    for (int i = 0; i < MAX_TEAM; i++)
        total += scratch[i][0];
    return total == count;
}

static void every_task_runs_once(void **state) {
    (void)state;
    for (int size = 1; size <= MAX_TEAM; size++) {
        Team *team = team_create(size);
        for (int launch = 0; launch < 5000; launch++)
            assert_true(runs_each_task_once(team, launch % 2 ? launch % 11 : launch % MAX_TASKS));
        team_destroy(team);
    }
}

/* Each task waits for all to have begun, so the launch ends only if every thread takes one. */
static void meet(AbiLaunch *launch, int64_t task, void *scratch) {
    (void)task, (void)scratch;
    atomic_int *arrived = launch->buffers[0];
    for (++*arrived; *arrived < launch->sizes[0];)
        sched_yield();
}

static bool all_threads_meet(Team *team, int64_t size) {
    atomic_int arrived = 0;
    char scratch;
    AbiLaunch launch = {.buffers = (void *[]){&arrived}, .sizes = &size};
    team_launch(team, &(Job){meet, &launch, &scratch, 0}, size);
    return arrived == size;
}

static void sleeping_threads_are_woken(void **state) {
    (void)state;
    Team *team = team_create(4);
    for (int pause = 0; pause < 400; pause++) {
        usleep(pause);
        assert_true(all_threads_meet(team, 4));
    }
    team_destroy(team);
}

/* The second thread's first task lasts until all others are done, so the rest of its share has to be stolen. */
static void block_in_the_middle(AbiLaunch *launch, int64_t task, void *scratch) {
    (void)scratch;
    atomic_int *done = launch->buffers[0];
    while (task == launch->sizes[0] / 2 && *done < launch->sizes[0] - 1)
        sched_yield();
    ++*done;
}

static void stuck_threads_share_is_stolen(void **state) {
    (void)state;
    Team *team = team_create(2);
    const int64_t count = 20;
    for (int i = 0; i < 100; i++) {
        atomic_int done = 0;
        char scratch;
        AbiLaunch launch = {.buffers = (void *[]){&done}, .sizes = &count};
        team_launch(team, &(Job){block_in_the_middle, &launch, &scratch, 0}, count);
        assert_int_equal(done, count);
    }
    team_destroy(team);
}

static void pool_reuses_teams_and_does_not_oversubscribe(void **state) {
    (void)state;
    int size = cpu_usable_cores() + 1;
    Team *team = pool_borrow(size);
    assert_non_null(team);
    assert_null(pool_borrow(2));
    pool_return(team);
    assert_ptr_equal(pool_borrow(size), team);
    pool_return(team);
}

static void child_of_a_fork_gets_its_own_threads(void **state) {
    (void)state;
    Team *team = pool_borrow(3);
    assert_true(all_threads_meet(team, 3));
    pool_return(team);
    pid_t child = fork();
    if (!child)
        _exit(!all_threads_meet(pool_borrow(3), 3));
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

/* A joined thread stays listed for a moment. */
static void await_thread_count(int count) {
    while (count_entries("/proc/self/task") > count)
        sched_yield();
}

#define LOOK_UP(library, function) (__extension__(__typeof__(&(function))) dlsym(library, #function))

static void unloading_the_runtime_ends_its_threads(void **state) {
    const char *path = sample_build(*state, sample_create(*state, 0, COLUMNS), "model.so");
    int before = count_entries("/proc/self/task");
    void *library = dlopen(TENON_BINARY_DIR "/libtenon_runtime.so", RTLD_NOW);
    assert_non_null(library);
    tenon_model *model;
    tenon_context *context;
    const float zeros[2 * COLUMNS] = {0};
    assert_int_equal(LOOK_UP(library, tenon_model_load)(path, &model, NULL), TENON_OK);
    assert_int_equal(LOOK_UP(library, tenon_context_create)(model, 3, &context, NULL), TENON_OK);
    assert_true(sample_bind(context, 2, zeros, zeros));
    assert_int_equal(LOOK_UP(library, tenon_context_run)(context, NULL), TENON_OK);
    assert_true(count_entries("/proc/self/task") > before);
    LOOK_UP(library, tenon_context_free)(context);
    LOOK_UP(library, tenon_model_free)(model);
    assert_int_equal(dlclose(library), 0);
    await_thread_count(before);
}

static void usable_cores_follow_affinity(void **state) {
    (void)state;
    cpu_set_t all, one;
    assert_int_equal(sched_getaffinity(0, sizeof all, &all), 0);
    assert_in_range(cpu_usable_cores(), 1, CPU_COUNT(&all));
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    assert_int_equal(cpu_usable_cores(), 1);
    assert_int_equal(sched_setaffinity(0, sizeof all, &all), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(unloading_the_runtime_ends_its_threads),
        cmocka_unit_test(every_task_runs_once),
        cmocka_unit_test(sleeping_threads_are_woken),
        cmocka_unit_test(stuck_threads_share_is_stolen),
        cmocka_unit_test(pool_reuses_teams_and_does_not_oversubscribe),
        cmocka_unit_test(child_of_a_fork_gets_its_own_threads),
        cmocka_unit_test(usable_cores_follow_affinity),
    };
    alarm(600); /* a bug here shows as a hang */
    return cmocka_run_group_tests(tests, NULL, NULL);
}
