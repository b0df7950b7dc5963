/* Finds keys in a list, through a hash table. */
#include "runtime/routines/order.h"

/* A power of two, of which the keys fill at most half. */
static int slot_bits(int64_t keys) {
    return 65 - __builtin_clzll((uint64_t)keys + 1);
}

/* One task, since each would have to build the table. */
static RoutinePlan plan_look_up(const AbiOperand *tensors, const int64_t *parameters) {
    (void)parameters;
    int64_t count = tensors[0].dims[0];
    return (RoutinePlan){count, count + 1, (int64_t)sizeof(Ranked) << slot_bits(tensors[1].dims[0])};
}

/* The slot that holds `key`, or else the free one where it belongs. */
static Ranked *find_slot(Ranked *slots, int bits, uint64_t key) {
    uint64_t at = (key ^ key >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
    while (slots[at].index >= 0 && slots[at].key != key)
        at = (at + 1) & ((UINT64_C(1) << bits) - 1);
    return &slots[at];
}

static void run_look_up(RoutineJob *job, int64_t begin, int64_t end, void *scratch) {
    const AbiOperand *wanted = &job->tensors[0], *keys = &job->tensors[1];
    Ranked *slots = memset(scratch, -1, (size_t)job->plan.scratch_bytes);
    int bits = slot_bits(keys->dims[0]);
    for (int64_t i = 0; i < keys->dims[0]; i++) {
        uint64_t key = order_key(keys->dtype, keys->data, i);
        *find_slot(slots, bits, key) = (Ranked){key, i};
    }
    for (int64_t i = begin; i < end; i++)
        ((int64_t *)job->tensors[2].data)[i] = find_slot(slots, bits, order_key(keys->dtype, wanted->data, i))->index;
}

const Routine routine_look_up = {plan_look_up, run_look_up};
