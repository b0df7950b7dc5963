/* Sequences and optionals in the host program. This text is embedded in generated code.
 *
 * Each is an AbiTable in a pooled buffer. The tensors that it lists never change or move during a run, so tables share
 * them, and taking one out copies nothing. */
#ifndef TENON_CODEGEN_PRELUDE_TABLES_H
#define TENON_CODEGEN_PRELUDE_TABLES_H

#include "codegen/prelude/host.h"

enum { TN_FIRST_CHUNK_BYTES = 4096 };

static inline void *tn_allocate(Frame *frame, int64_t bytes) {
    TnHeap *heap = &frame->heap;
    bytes = (bytes + 63) / 64 * 64;
    if (!heap->next || bytes > heap->left) {
        heap->left = heap->chunk_bytes = tn_max(tn_max(bytes, heap->chunk_bytes * 3 / 2), TN_FIRST_CHUNK_BYTES);
        heap->next = frame->run->services->reserve(frame->run, (int32_t)heap->next_slot++, heap->left, 0);
        if (!heap->next)
            return 0;
    }
    heap->left -= bytes;
    heap->next += bytes;
    return heap->next - bytes;
}

static inline int64_t tn_table_bytes(int64_t count) {
    return (int64_t)sizeof(AbiTable) + tn_max(count, 0) * (int64_t)sizeof(AbiElement);
}

/* `count` is 0 or ABI_ABSENT. */
static inline int32_t tn_start_table(const Frame *frame, int32_t number, int64_t count) {
    TN_TRY(tn_reserve(frame, number, tn_table_bytes(0), 0));
    ((AbiTable *)frame->pooled[number].data)->count = count;
    return 0;
}

static inline int32_t tn_copy_table(const Frame *frame, int32_t number, const AbiTable *from) {
    TN_TRY(tn_reserve(frame, number, tn_table_bytes(from->count), 0));
    tn_copy(frame->pooled[number].data, from, tn_table_bytes(from->count));
    return 0;
}

static inline int32_t tn_output_table(const Frame *frame, int32_t number, const AbiTable *table) {
    return frame->run->services->output_table(frame->run, number, table);
}

/* `past` is 1 if the position may be one past the last element. */
static inline int32_t tn_check_position(const Frame *frame, const AbiTable *table, int64_t position, int64_t past,
                                        const AbiFailure *failure) {
    if (position >= -table->count && position < table->count + past)
        return 0;
    return tn_stop(frame, failure, 2, (const char *[]){"position", "length"}, (int64_t[]){position, table->count});
}

static inline int64_t tn_position(const AbiTable *table, int64_t position) {
    return position < 0 ? position + table->count : position;
}

/* Copies the tensor's sizes and `bytes` of its data. If `bytes` is 0, its data lasts for the run, and is borrowed. */
static inline int32_t tn_insert(Frame *frame, int32_t number, int64_t position, AbiElement tensor, int64_t bytes) {
    int64_t count = ((AbiTable *)frame->pooled[number].data)->count, padded = (bytes + 7) / 8 * 8;
    char *kept = tn_allocate(frame, padded + tensor.rank * 8);
    TN_TRY(!kept || tn_reserve(frame, number, tn_table_bytes(count + 1), 1));
    tn_copy(kept, tensor.data, bytes);
    tn_copy(kept + padded, tensor.dims, tensor.rank * 8);
    AbiTable *table = frame->pooled[number].data;
    AbiElement *place = table->at + tn_position(table, position);
    tn_copy(place + 1, place, (table->at + count - place) * (int64_t)sizeof *place);
    *place = (AbiElement){bytes ? kept : tensor.data, (int64_t *)(kept + padded), tensor.rank};
    table->count++;
    return 0;
}

static inline void tn_erase(AbiTable *table, int64_t position) {
    AbiElement *place = table->at + tn_position(table, position);
    table->count--;
    tn_copy(place, place + 1, (table->at + table->count - place) * (int64_t)sizeof *place);
}

/* The size of the joined axis, or -1 if the tensors do not fit together. They have equal ranks, and there is at least
 * one. */
static inline int64_t tn_joined_size(const AbiTable *table, int64_t axis, int stacks) {
    int64_t size = 0;
    for (const AbiElement *tensor = table->at; tensor < table->at + table->count; tensor++) {
        for (int64_t i = 0; i < tensor->rank; i++)
            if ((stacks || i != axis) && tensor->dims[i] != table->at->dims[i])
                return -1;
        size += stacks ? 1 : tensor->dims[axis];
    }
    return size;
}

static inline int64_t tn_count(const AbiElement *tensor, int64_t begin, int64_t end) {
    int64_t count = 1;
    for (int64_t axis = begin; axis < end; axis++)
        count = tn_size(count, tensor->dims[axis]);
    return count;
}

/* Serves both stacking and concatenation: for each index before `axis`, each tensor in turn gives its remaining
 * axes. */
static inline void tn_join(char *to, int64_t total_bytes, const AbiTable *table, int64_t axis, int64_t element_bytes) {
    int64_t rows = total_bytes ? tn_count(table->at, 0, axis) : 0;
    for (int64_t i = 0; rows && i < table->count; i++) {
        const AbiElement *tensor = &table->at[i];
        int64_t bytes = tn_count(tensor, axis, tensor->rank) * element_bytes;
        for (int64_t row = 0; row < rows; row++)
            tn_copy(to + row * (total_bytes / rows), (const char *)tensor->data + row * bytes, bytes);
        to += bytes;
    }
}

#endif
