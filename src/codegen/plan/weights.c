/* A program's weights: where each lies in their section, and the section's bytes. */
#include "codegen/plan/weights.h"

#include "base/integer.h"

#include <stdio.h>
#include <string.h>

enum { WEIGHT_ALIGNMENT = 64, SAMPLE_BYTES = 512, COMPARED_BYTES = 256 << 10 };

struct WeightLayout {
    Arena *arena;
    Program *program;
    Map inherited; /* the better variants' weights, as a chain of Candidates for each Sample */
    char *left, *right;
};

/* Tells nearly all unequal weights apart, at little cost. */
typedef struct Sample {
    int64_t size;
    char start[SAMPLE_BYTES];
} Sample;

typedef struct Candidate {
    int index; /* among the program's weights */
    const struct Candidate *next;
} Candidate;

int64_t weight_bytes(const Tabulation *table) {
    return dtype_bytes(table->dtype, shape_static_count(&table->shape));
}

static const Failure *evaluate_bytes(const Tabulation *table, int64_t begin, int64_t end, char *out) {
    int64_t bits = dtype_bits(table->dtype);
    return tabulate(table, begin * 8 / bits, int_min(end * 8 / bits, shape_static_count(&table->shape)), out);
}

static Sample take_sample(const Tabulation *table) {
    Sample sample = {.size = weight_bytes(table)};
    /* A failure is reported when the weight is written. */
    (void)evaluate_bytes(table, 0, int_min(sample.size, SAMPLE_BYTES), sample.start);
    return sample;
}

WeightLayout *weights_begin(Arena *arena, Program *program) {
    WeightLayout *layout = ARENA_NEW(arena, WeightLayout);
    *layout = (WeightLayout){.arena = arena, .program = program, .inherited = {.arena = arena}};
    const Program *better = program->better;
    if (!better)
        return layout;
    layout->left = arena_alloc(arena, COMPARED_BYTES);
    layout->right = arena_alloc(arena, COMPARED_BYTES);
    program->weight_bytes = better->weight_bytes;
    for (int i = 0; i < better->weights.count; i++) {
        const Weight *weight = &better->weights.at[i];
        LIST_PUSH(arena, program->weights, *weight);
        Sample sample = take_sample(&weight->table);
        Candidate candidate = {i, map_get(&layout->inherited, &sample, sizeof sample)};
        map_put(&layout->inherited, &sample, sizeof sample, arena_copy(arena, &candidate, sizeof candidate));
    }
    return layout;
}

/* They have one size. */
static bool have_same_bytes(const WeightLayout *layout, const Tabulation *a, const Tabulation *b) {
    for (int64_t begin = 0, size = weight_bytes(a); begin < size; begin += COMPARED_BYTES) {
        int64_t end = int_min(begin + COMPARED_BYTES, size);
        if (evaluate_bytes(a, begin, end, layout->left) || evaluate_bytes(b, begin, end, layout->right) ||
            memcmp(layout->left, layout->right, (size_t)(end - begin)))
            return false;
    }
    return true;
}

static Weight *find_twin(const WeightLayout *layout, const Tabulation *table) {
    Sample sample = take_sample(table);
    Weight *weights = layout->program->weights.at;
    const Candidate *candidate = map_get(&layout->inherited, &sample, sizeof sample);
    while (candidate && !have_same_bytes(layout, table, &weights[candidate->index].table))
        candidate = candidate->next;
    return candidate ? &weights[candidate->index] : NULL;
}

int64_t weights_add(WeightLayout *layout, const Tabulation *table, bool is_source) {
    Program *program = layout->program;
    int64_t offset = int_round_up(program->weight_bytes, WEIGHT_ALIGNMENT), size = weight_bytes(table);
    if (!size)
        return offset;
    Weight *twin = program->better ? find_twin(layout, table) : NULL;
    if (twin) {
        twin->is_source &= is_source;
        return twin->offset;
    }
    LIST_PUSH(layout->arena, program->weights, (Weight){offset, *table, is_source});
    program->weight_bytes = offset + size;
    return offset;
}

int64_t weights_add_plain(WeightLayout *layout, Pool *pool, const Buffer *elements, bool is_source) {
    Tabulation table = {.dtype = elements->dtype, .shape = shape_from_ints(pool, &elements->count, 1)};
    table.index = index_variables(&table.shape);
    table.element = expr_load(arena_copy(layout->arena, elements, sizeof *elements), table.index.at[0]);
    return weights_add(layout, &table, is_source);
}

int64_t weights_add_packed(Program *program, const Tabulation *table) {
    int64_t offset = int_round_up(program->packed_bytes, WEIGHT_ALIGNMENT);
    program->packed_bytes = offset + weight_bytes(table);
    return offset;
}

WeightExtents weights_cut(Arena *arena, const Program *program, int64_t most) {
    WeightExtents extents = {0};
    const Weight *weights = program->weights.at;
    int count = program->weights.count;
    int64_t done = 0;
    /* The alignment gaps join the neighbouring extents. */
    for (int next = 0; done < program->weight_bytes;) {
        bool is_source = next < count && weights[next].is_source;
        for (next++; !is_source && next < count && !weights[next].is_source;)
            next++;
        for (int64_t end = next < count ? weights[next].offset : program->weight_bytes; done < end;) {
            int64_t bytes = int_min(end - done, most - done % most);
            LIST_PUSH(arena, extents, (HeaderExtent){.bytes = (uint64_t)bytes, .is_source = is_source});
            done += bytes;
        }
    }
    return extents;
}

static Status fail_in_weight(Diagnostic *diagnostic, const Failure *failure) {
    diagnose(diagnostic, failure->code, "%s", failure->message);
    if (failure->location) {
        snprintf(diagnostic->layer, sizeof diagnostic->layer, "%s", failure->location->layer);
        snprintf(diagnostic->op, sizeof diagnostic->op, "%s", failure->location->op);
    }
    return STATUS_FAILED;
}

/* A weight is aligned to its element size, so no element straddles two ranges. */
Status weights_fill(WeightReader *reader, int64_t begin, int64_t end, char *out) {
    int64_t filled = begin;
    for (; reader->next < reader->program->weights.count; reader->next++) {
        const Weight *weight = &reader->program->weights.at[reader->next];
        int64_t weight_end = weight->offset + weight_bytes(&weight->table);
        int64_t from = int_max(begin, weight->offset), to = int_min(end, weight_end);
        if (from < to) {
            memset(out + (filled - begin), 0, (size_t)(from - filled));
            const Failure *failure =
                evaluate_bytes(&weight->table, from - weight->offset, to - weight->offset, out + (from - begin));
            if (failure)
                return fail_in_weight(reader->diagnostic, failure);
            filled = to;
        }
        if (weight_end > end)
            break;
    }
    memset(out + (filled - begin), 0, (size_t)(end - filled));
    return STATUS_OK;
}
