/* The memory planner: tensors that are live together never share bytes, and the others do. */
#include "helpers/ops_fixture.h"

#include "base/integer.h"
#include "codegen/plan/memory.h"

enum { TENSORS = 200, ROUNDS = 50, ALIGNMENT = 64 };

static Storage *add(Plan *plan, StorageKind kind, const Shape *shape, int first, int last) {
    Storage fields = {.kind = kind, .dtype = DTYPE_F32, .shape = shape, .first = first, .last = last};
    Storage *storage = arena_copy(plan->context->arena, &fields, sizeof fields);
    LIST_PUSH(plan->context->arena, plan->transient, storage);
    return storage;
}

static int64_t end_of(const Storage *storage) {
    return storage->offset + dtype_bytes(storage->dtype, shape_static_count(storage->shape));
}

static bool share_memory(const Storage *a, const Storage *b) {
    if (a->kind != b->kind)
        return false;
    if (a->kind != STORAGE_FIXED)
        return a->number == b->number;
    return int_max(a->offset, b->offset) < int_min(end_of(a), end_of(b));
}

static void assert_sound(const Plan *plan) {
    for (int i = 0; i < plan->transient.count; i++) {
        const Storage *storage = plan->transient.at[i];
        if (storage->kind == STORAGE_FIXED) {
            assert_int_equal(storage->offset % ALIGNMENT, 0);
            assert_true(storage->offset >= 0 && end_of(storage) <= plan->fixed_bytes);
        } else {
            assert_true(storage->number <
                        (storage->kind == STORAGE_INPUT_SIZED ? plan->input_sized_count : plan->pooled_count));
        }
        for (int j = 0; j < i; j++)
            assert_false(plan->transient.at[j]->last >= storage->first && share_memory(plan->transient.at[j], storage));
    }
}

static int draw(uint64_t *state, int end) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (int)((*state >> 33) % (uint64_t)end);
}

static void test_live_tensors_never_overlap(void **state) {
    Builder *b = *state;
    static const DType dtypes[] = {DTYPE_F32, DTYPE_U8, DTYPE_I64, DTYPE_F16};
    Sym n = SIZE("n");
    uint64_t seed = 0;
    for (int round = 0; round < ROUNDS; round++) {
        Plan plan = {.context = b->context};
        for (int i = 0, time = 0; i < TENSORS; i++, time += draw(&seed, 2)) {
            StorageKind kind = draw(&seed, 3) ? STORAGE_FIXED : draw(&seed, 2) ? STORAGE_INPUT_SIZED : STORAGE_POOLED;
            Shape shape = {2, {NUMBER(draw(&seed, 2 << draw(&seed, 12))), kind == STORAGE_FIXED ? NUMBER(1) : n}};
            Storage *storage = add(&plan, kind, arena_copy(b->context->arena, &shape, sizeof shape), time,
                                   time + draw(&seed, 2 + round));
            storage->dtype = dtypes[draw(&seed, COUNT_OF(dtypes))];
        }
        plan_memory(&plan);
        assert_sound(&plan);
    }
}

static void test_a_chain_needs_two_tensors(void **state) {
    Builder *b = *state;
    const Shape *symbolic = SYMS(SIZE("n"));
    Plan plan = {.context = b->context};
    for (int time = 0; time < TENSORS; time++) {
        add(&plan, STORAGE_FIXED, SHAPE(1024), time, time + 1);
        add(&plan, STORAGE_INPUT_SIZED, symbolic, time, time + 1);
    }
    plan_memory(&plan);
    assert_sound(&plan);
    assert_int_equal(plan.fixed_bytes, 2 * 4096);
    assert_int_equal(plan.input_sized_count, 2);
}

static void test_small_tensors_leave_the_large_gap(void **state) {
    Builder *b = *state;
    Plan plan = {.context = b->context};
    add(&plan, STORAGE_FIXED, SHAPE(1024), 0, 0);
    add(&plan, STORAGE_FIXED, SHAPE(16), 0, 1);
    add(&plan, STORAGE_FIXED, SHAPE(32), 0, 0);
    add(&plan, STORAGE_FIXED, SHAPE(16), 0, 1);
    add(&plan, STORAGE_FIXED, SHAPE(32), 1, 1);
    add(&plan, STORAGE_FIXED, SHAPE(1024), 1, 1);
    plan_memory(&plan);
    assert_sound(&plan);
    assert_int_equal(plan.fixed_bytes, 4 * (1024 + 16 + 32 + 16));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        BUILDER_TEST(test_live_tensors_never_overlap),
        BUILDER_TEST(test_a_chain_needs_two_tensors),
        BUILDER_TEST(test_small_tensors_leave_the_large_gap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
