/* A packed weight is a Tabulation over the model's own tensors, its sources. Storing it makes loading a plain read, so
 * that is done unless the file would be much larger than the sources: for Winograd's transformed filters, for
 * low-precision types that are widened, and for a source that several layers or variants lay out differently. Such a
 * weight is computed at load time, by a map kernel. */
#include "codegen/plan/packing.h"

#include "loop/analysis.h"
#include "loop/scratch_pool.h"
#include "schedule/cpu/map/map.h"

#include <inttypes.h>

/* A smaller table is not worth a kernel. */
enum { MIN_PACKED_BYTES = 32 << 10, SHARING_VARIANTS = 3 };
#define MAX_GROWTH 1.4

/* A constant's elements. */
typedef struct Source {
    Buffer buffer;
    int64_t reader_bytes; /* of all the tables that read it */
    int64_t offset;       /* among the stored weights; -1 until it is there */
} Source;

typedef LIST(Source *) Sources;

typedef struct Packer {
    Plan *plan;
    Arena *arena;
    Map sources; /* by SourceKey */
    Map placed;  /* the storage of a kernel's buffer */
} Packer;

typedef struct SourceKey {
    const void *data;
    int64_t count, dtype;
} SourceKey;

static Source *find_source(Packer *packer, const Buffer *buffer) {
    SourceKey key = {buffer->data, buffer->count, buffer->dtype};
    Source *source = map_get(&packer->sources, &key, sizeof key);
    if (!source) {
        source = arena_copy(packer->arena, &(Source){.buffer = *buffer, .offset = -1}, sizeof(Source));
        map_put(&packer->sources, &key, sizeof key, source);
    }
    return source;
}

static int64_t source_bytes(const Source *source) {
    return dtype_bytes(source->buffer.dtype, source->buffer.count);
}

/* What a table is made from. */
typedef struct Reads {
    Sources sources;
    bool has_weights; /* it reads another of its kernel's weights, and so cannot be evaluated while compiling */
    bool can_fail;
} Reads;

static Reads survey(Packer *packer, const Tabulation *table) {
    Reads reads = {0};
    Map seen = {.arena = packer->arena};
    ExprList nodes = expr_nodes(table->element);
    for (int i = 0; i < nodes.count; i++) {
        const Buffer *buffer = nodes.at[i]->buffer;
        reads.can_fail |= nodes.at[i]->op == EXPR_CHECK;
        reads.has_weights |= buffer && !buffer->data;
        Source *source = buffer && buffer->data ? find_source(packer, buffer) : NULL;
        if (!source || map_get_pointer(&seen, source))
            continue;
        map_put_pointer(&seen, source, source);
        LIST_PUSH(packer->arena, reads.sources, source);
        source->reader_bytes += weight_bytes(table);
    }
    return reads;
}

static bool is_packed_at_load(const Target *target, const PlannedWeight *weight, const Reads *reads) {
    if (reads->has_weights)
        return true;
    if (!target_packs_at_load(target) || weight->plain || reads->can_fail || dtype_is_packed(weight->table.dtype) ||
        weight_bytes(&weight->table) < MIN_PACKED_BYTES)
        return false;
    double sources_per_byte = 0; /* a shared source is charged to its readers in proportion to their sizes */
    for (int i = 0; i < reads->sources.count; i++)
        sources_per_byte += (double)source_bytes(reads->sources.at[i]) / (double)reads->sources.at[i]->reader_bytes;
    return (target->weight_form == WEIGHTS_SHARED ? SHARING_VARIANTS : 1) > MAX_GROWTH * sources_per_byte;
}

static PackingOperand store_source(Packer *packer, const Buffer *buffer) {
    Source *source = find_source(packer, buffer);
    if (source->offset < 0)
        source->offset = weights_add_plain(packer->plan->weights, packer->plan->context->pool, buffer, true);
    return (PackingOperand){.offset = source->offset, .bytes = source_bytes(source)};
}

static PackingOperand locate_operand(Packer *packer, const Buffer *buffer) {
    const Storage *storage = map_get_pointer(&packer->placed, buffer);
    if (!storage)
        return store_source(packer, buffer);
    return (PackingOperand){storage->offset, dtype_bytes(storage->dtype, shape_static_count(storage->shape)),
                            storage->is_packed};
}

static void pack_at_load(Packer *packer, const PlannedWeight *weight) {
    Plan *plan = packer->plan;
    Program *program = plan->program;
    Pool *pool = plan->context->pool;
    const Tabulation *table = &weight->table;
    weight->storage->is_packed = true;
    weight->storage->offset = weights_add_packed(program, table);
    Buffer *destination = arena_copy(packer->arena, &(Buffer){.dtype = table->dtype}, sizeof(Buffer));
    map_put_pointer(&packer->placed, destination, weight->storage);

    ScratchPool scratch = scratch_pool_open(pool, plan->scratch);
    Kernel kernel = {.pool = pool, .target = program->target, .level = plan->level};
    schedule_map(&kernel, table, destination, index_flatten(pool, &table->index, &table->shape), "pack");
    const Function *function = kernel.stages.at[0].function;
    PrintedFunction printed = print_function(plan->scratch, function);
    scratch_pool_close(&scratch);
    PackingStep packing = {.task = tasks_add(plan->tasks, printed.text, printed.needs),
                           .count = function->task->extent->value};
    for (int i = 0; i < printed.buffers.count; i++)
        LIST_PUSH(packer->arena, packing.operands, locate_operand(packer, printed.buffers.at[i]));
    LIST_PUSH(packer->arena, program->packings, packing);
    arena_free(plan->scratch);
}

static void store(Packer *packer, const PlannedWeight *weight) {
    weight->storage->offset = weights_add(packer->plan->weights, &weight->table, false);
    if (!weight->plain)
        return;
    Buffer elements = {
        .dtype = weight->table.dtype, .data = weight->plain, .count = shape_static_count(&weight->table.shape)};
    find_source(packer, &elements)->offset = weight->storage->offset;
}

void packing_place_weights(Plan *plan) {
    Arena *arena = plan->context->arena;
    Packer packer = {plan, arena, {.arena = arena}, {.arena = arena}};
    const PlannedWeight *weights = plan->planned_weights.at;
    int count = plan->planned_weights.count;
    Reads *reads = ARENA_ARRAY(arena, Reads, count);
    for (int i = 0; i < count; i++) {
        reads[i] = survey(&packer, &weights[i].table);
        if (weights[i].buffer)
            map_put_pointer(&packer.placed, weights[i].buffer, weights[i].storage);
    }
    /* Stored weights go first, since one that is plain also serves as a source. */
    for (int i = 0; i < count; i++)
        if (!is_packed_at_load(plan->program->target, &weights[i], &reads[i]))
            store(&packer, &weights[i]);
    for (int i = 0; i < count; i++)
        if (is_packed_at_load(plan->program->target, &weights[i], &reads[i]))
            pack_at_load(&packer, &weights[i]);
}

const char *packing_table(Arena *arena, const Program *program) {
    if (!program->packings.count)
        return "";
    Map last_readers = {.arena = arena}; /* by the offset of a stored weight */
    for (int i = 0; i < program->packings.count; i++) {
        const PackingStep *packing = &program->packings.at[i];
        for (const PackingOperand *at = packing->operands.at; at < packing->operands.at + packing->operands.count; at++)
            if (!at->is_packed)
                map_put(&last_readers, &at->offset, sizeof at->offset, packing);
    }
    Text text = {.arena = arena};
    text_put(&text, "\n__attribute__((visibility(\"default\"))) const AbiPacking " PROGRAM_PACKINGS "[] = {\n");
    for (int i = 0; i < program->packings.count; i++) {
        const PackingStep *packing = &program->packings.at[i];
        text_format(&text, "  {task_%d, %" PRId64 ", %d, (const AbiWeight[]){", packing->task, packing->count,
                    packing->operands.count);
        for (const PackingOperand *at = packing->operands.at; at < packing->operands.at + packing->operands.count; at++)
            text_format(&text, "{%" PRId64 ", %" PRId64 ", %d, %d}, ", at->offset, at->bytes, at->is_packed,
                        !at->is_packed && map_get(&last_readers, &at->offset, sizeof at->offset) == packing);
        text_put(&text, "}},\n");
    }
    text_put(&text, "  {0}};\n");
    return text_string(&text);
}
