/* Shares memory among tensors that are never live together, by best fit in the order in which they are defined. */
#include "codegen/plan/memory.h"

#include "base/integer.h"
#include "loop/analysis.h"

#include <string.h>

enum { ALIGNMENT = 64 };

/* A buffer whose size is symbolic. It holds one tensor at a time, and is as large as the largest. */
typedef struct Slot {
    int64_t typical_bytes;
    int busy_until;
} Slot;

typedef LIST(Slot) SlotList;

static int64_t typical_bytes(Pool *pool, const Storage *storage) {
    return int_round_up(dtype_bytes(storage->dtype, sym_typical(shape_count(pool, storage->shape))), ALIGNMENT);
}

/* `live` is ordered by offset. Takes the smallest gap that fits, or else the end. */
static void place_fixed(Plan *plan, StorageList *live, Storage *storage) {
    Pool *pool = plan->context->pool;
    int64_t bytes = typical_bytes(pool, storage), end = 0, best_gap = INT64_MAX;
    int kept = 0, position = -1;
    for (int i = 0; i < live->count; i++) {
        Storage *other = live->at[i];
        if (other->last < storage->first)
            continue;
        int64_t gap = other->offset - end;
        if (gap >= bytes && gap < best_gap) {
            best_gap = gap;
            storage->offset = end;
            position = kept;
        }
        end = other->offset + typical_bytes(pool, other);
        live->at[kept++] = other;
    }
    if (position < 0) {
        storage->offset = end;
        position = kept;
    }
    live->count = kept;
    LIST_PUSH(pool->arena, *live, NULL);
    memmove((void *)(live->at + position + 1), (const void *)(live->at + position),
            (size_t)(kept - position) * sizeof(Storage *));
    live->at[position] = storage;
    plan->fixed_bytes = int_max(plan->fixed_bytes, storage->offset + bytes);
}

/* Takes the free slot that is nearest in size. */
static void place_in_slot(Pool *pool, SlotList *slots, Storage *storage) {
    int64_t bytes = typical_bytes(pool, storage), best_distance = INT64_MAX;
    storage->number = slots->count;
    for (int i = 0; i < slots->count; i++) {
        int64_t distance = int_max(slots->at[i].typical_bytes, bytes) - int_min(slots->at[i].typical_bytes, bytes);
        if (slots->at[i].busy_until < storage->first && distance < best_distance) {
            best_distance = distance;
            storage->number = i;
        }
    }
    if (storage->number == slots->count)
        LIST_PUSH(pool->arena, *slots, (Slot){0});
    Slot *slot = &slots->at[storage->number];
    *slot = (Slot){int_max(slot->typical_bytes, bytes), storage->last};
}

void plan_memory(Plan *plan) {
    StorageList live = {0};
    SlotList input_sized = {0}, pooled = {0};
    for (int i = 0; i < plan->transient.count; i++) {
        Storage *storage = plan->transient.at[i];
        if (storage->kind == STORAGE_FIXED)
            place_fixed(plan, &live, storage);
        else
            place_in_slot(plan->context->pool, storage->kind == STORAGE_INPUT_SIZED ? &input_sized : &pooled, storage);
    }
    plan->input_sized_count = input_sized.count;
    plan->pooled_count = pooled.count;
}
