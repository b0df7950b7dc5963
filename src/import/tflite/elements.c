/* The elements of a TFLite constant, which may be stored sparsely. */
#include "import/tflite/model.h"
#include "ops/bools.h"

#include <string.h>

/* A sparse tensor is a tree with a level for each axis, and then one for each axis of its blocks. A level is dense, or
 * lists its children as CSR does. */
typedef struct Level {
    int64_t size, stride; /* the stride is in the dense tensor */
    FlatVector segments, indices;
    bool is_sparse;
} Level;

typedef struct Densifier {
    const TfliteTensor *tensor;
    Level levels[2 * MAX_RANK];
    int depth;
    size_t width; /* of an element */
    uint8_t *dense;
    int64_t visits; /* that are left; repeated indices could otherwise take long */
} Densifier;

static FlatVector read_list(FlatTable level, int slot) {
    static const DType dtypes[] = {DTYPE_I32, DTYPE_I32, DTYPE_U16, DTYPE_U8};
    int64_t type = flat_int(level, slot, DTYPE_U8, 0);
    return flat_vector(flat_table(level, slot + 1), 0, dtypes[type < COUNT_OF(dtypes) ? type : 0]);
}

static bool read_levels(Densifier *densifier) {
    enum { TRAVERSAL_ORDER, BLOCK_MAP, DIM_METADATA };
    enum { FORMAT, DENSE_SIZE, SEGMENTS, INDICES = 4 };
    const TfliteTensor *tensor = densifier->tensor;
    FlatVector order = flat_vector(tensor->sparsity, TRAVERSAL_ORDER, DTYPE_I32);
    FlatVector blocked = flat_vector(tensor->sparsity, BLOCK_MAP, DTYPE_I32),
               tables = flat_tables(tensor->sparsity, DIM_METADATA);
    int rank = tensor->shape.count;
    if (blocked.count > rank || order.count != rank + blocked.count || tables.count != order.count)
        return false;
    Level axes[2 * MAX_RANK] = {0};
    for (int64_t axis = rank - 1, stride = 1; axis >= 0; stride *= tensor->shape.at[axis--])
        axes[axis] = (Level){.size = tensor->shape.at[axis], .stride = stride};
    bool is_used[2 * MAX_RANK] = {0};
    for (int i = order.count - 1; i >= 0; i--) { /* the blocks first, since they shorten the other axes */
        int64_t axis = flat_at(order, i).i;
        if (axis < 0 || axis >= order.count || is_used[axis] || (axis >= rank) != (i >= rank))
            return false;
        is_used[axis] = true;
        FlatTable table = flat_table_at(tables, i);
        if (axis >= rank) {
            int64_t whole = flat_at(blocked, axis - rank).i, size = flat_int(table, DENSE_SIZE, DTYPE_I32, 0);
            if (whole < 0 || whole >= rank || size < 1 || axes[whole].size % size)
                return false;
            axes[axis] = (Level){.size = size, .stride = axes[whole].stride};
            axes[whole] = (Level){.size = axes[whole].size / size, .stride = axes[whole].stride * size};
        }
        densifier->levels[i] = (Level){axes[axis].size, axes[axis].stride, read_list(table, SEGMENTS),
                                       read_list(table, INDICES), flat_int(table, FORMAT, DTYPE_I8, 0) != 0};
    }
    densifier->depth = order.count;
    return true;
}

/* `place` counts the nodes of the level above. */
static bool fill(Densifier *densifier, int depth, int64_t place, int64_t offset) {
    size_t width = densifier->width;
    if (--densifier->visits < 0)
        return false;
    if (depth == densifier->depth) {
        if ((size_t)place >= densifier->tensor->data.size / width)
            return false;
        memcpy(densifier->dense + (size_t)offset * width, densifier->tensor->data.data + (size_t)place * width, width);
        return true;
    }
    const Level *level = &densifier->levels[depth];
    int64_t first = level->is_sparse ? flat_at(level->segments, place).i : place * level->size;
    int64_t end = level->is_sparse ? flat_at(level->segments, place + 1).i : first + level->size;
    for (int64_t child = first; child < end; child++) {
        int64_t index = level->is_sparse ? flat_at(level->indices, child).i : child - first;
        if (level->indices.file->is_damaged || index < 0 || index >= level->size || child > MAX_IMPLIED_ELEMENTS ||
            !fill(densifier, depth + 1, child, offset + index * level->stride))
            return false;
    }
    return true;
}

static const void *densify(Arena *arena, const TfliteTensor *tensor, int64_t count) {
    Densifier densifier = {tensor, .width = (size_t)dtype_bytes(tensor->dtype, 1),
                           .visits = (count + 1) * 2 * MAX_RANK};
    if (count > MAX_IMPLIED_ELEMENTS || dtype_is_packed(tensor->dtype) || !read_levels(&densifier))
        return NULL;
    densifier.dense = arena_array(arena, (size_t)count, densifier.width);
    return fill(&densifier, 0, 0, 0) && !tensor->sparsity.file->is_damaged ? densifier.dense : NULL;
}

bool tflite_is_constant(const TfliteTensor *tensor) {
    return !tensor->is_variable && (tensor->data.size || tensor->sparsity.at);
}

const void *tflite_elements(Arena *arena, TfliteTensor *tensor) {
    if (tensor->dense || tensor->refusal)
        return tensor->dense;
    int64_t count = tensor->dtype ? 1 : -1;
    for (int axis = 0; axis < tensor->shape.count; axis++)
        count = count < 0 || tensor->shape.at[axis] < 0 ? -1 : count * tensor->shape.at[axis];
    if (!count)
        tensor->dense = "";
    else if (count > 0 && tensor->sparsity.at)
        tensor->dense = densify(arena, tensor, count);
    else if (count > 0 && (size_t)dtype_bytes(tensor->dtype, count) <= tensor->data.size)
        tensor->dense = tensor->data.data;
    if (!tensor->dense)
        tensor->refusal = "has data that does not fit its shape";
    else if (tensor->dtype == DTYPE_BOOL)
        tensor->dense = normalized_bools(arena, tensor->dense, count);
    return tensor->dense;
}
