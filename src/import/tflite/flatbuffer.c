/* Reads FlatBuffers and FlexBuffers. */
#include "import/tflite/flatbuffer.h"

#include <limits.h>
#include <string.h>

enum { OFFSET_BYTES = 4, ENTRY_BYTES = 2 };

static bool holds(FlatFile *file, size_t at, size_t bytes) {
    file->is_damaged |= at > file->contents.size || bytes > file->contents.size - at;
    return !file->is_damaged;
}

static Scalar load(FlatFile *file, size_t at, DType dtype) {
    return holds(file, at, (size_t)dtype_bytes(dtype, 1)) ? scalar_load(dtype, file->contents.data + at, 0)
                                                          : (Scalar){0};
}

/* Where the offset at `at` leads. */
static size_t follow(FlatFile *file, size_t at) {
    return at + load(file, at, DTYPE_U32).u;
}

/* Where a field lies, or 0. A table starts with the distance back to its vtable, which has its own size, the table's
 * size, and the offset of each field. */
static size_t find_field(FlatTable table, int slot) {
    if (!table.at)
        return 0;
    size_t vtable = table.at - (size_t)load(table.file, table.at, DTYPE_I32).i,
           entry = ENTRY_BYTES * (size_t)(2 + slot);
    if (entry + ENTRY_BYTES > load(table.file, vtable, DTYPE_U16).u)
        return 0;
    size_t offset = load(table.file, vtable + entry, DTYPE_U16).u;
    return offset ? table.at + offset : 0;
}

FlatTable flat_root(FlatFile *file) {
    return (FlatTable){file, follow(file, 0)};
}

int64_t flat_int(FlatTable table, int slot, DType dtype, int64_t otherwise) {
    size_t at = find_field(table, slot);
    return at ? load(table.file, at, dtype).i : otherwise;
}

float flat_float(FlatTable table, int slot) {
    size_t at = find_field(table, slot);
    return at ? (float)load(table.file, at, DTYPE_F32).f : 0;
}

FlatTable flat_table(FlatTable table, int slot) {
    size_t at = find_field(table, slot);
    return (FlatTable){table.file, at ? follow(table.file, at) : 0};
}

FlatVector flat_vector(FlatTable table, int slot, DType dtype) {
    size_t at = flat_table(table, slot).at;
    uint64_t count = at ? load(table.file, at, DTYPE_U32).u : 0;
    table.file->is_damaged |= count > INT_MAX;
    if (!at || !holds(table.file, at + OFFSET_BYTES, (size_t)dtype_bytes(dtype, (int64_t)count)))
        return (FlatVector){table.file, .dtype = dtype};
    return (FlatVector){table.file, at + OFFSET_BYTES, (int)count, dtype};
}

FlatVector flat_tables(FlatTable table, int slot) {
    return flat_vector(table, slot, DTYPE_U32);
}

const char *flat_string(FlatTable table, int slot) {
    FlatVector text = flat_vector(table, slot, DTYPE_U8);
    if (!text.count)
        return "";
    bool is_unended = load(table.file, text.at + (size_t)text.count, DTYPE_U8).u != 0;
    table.file->is_damaged |= is_unended;
    return table.file->is_damaged ? "" : (const char *)flat_bytes(text).data;
}

Scalar flat_at(FlatVector vector, int64_t index) {
    vector.file->is_damaged |= index < 0 || index >= vector.count;
    return vector.file->is_damaged ? (Scalar){0} : scalar_load(vector.dtype, flat_bytes(vector).data, index);
}

FlatTable flat_table_at(FlatVector vector, int64_t index) {
    size_t offset = flat_at(vector, index).u;
    return (FlatTable){vector.file, vector.file->is_damaged ? 0 : vector.at + OFFSET_BYTES * (size_t)index + offset};
}

Span flat_bytes(FlatVector vector) {
    return (Span){vector.file->contents.data + vector.at, (size_t)dtype_bytes(vector.dtype, vector.count)};
}

/* FlexBuffers. Offsets lead backwards, and a type's low two bits are the logarithm of the width of what it leads to. */

enum { FLEX_INT = 1, FLEX_UINT, FLEX_FLOAT, FLEX_INDIRECT_INT = 6, FLEX_INDIRECT_FLOAT = 8, FLEX_MAP, FLEX_BOOL = 26 };

static double flex_scalar(FlatFile *file, size_t at, size_t width, unsigned kind) {
    static const DType dtypes[][9] = {
        [FLEX_INT] = {[1] = DTYPE_I8, [2] = DTYPE_I16, [4] = DTYPE_I32, [8] = DTYPE_I64},
        [FLEX_UINT] = {[1] = DTYPE_U8, [2] = DTYPE_U16, [4] = DTYPE_U32, [8] = DTYPE_U64},
        [FLEX_FLOAT] = {[4] = DTYPE_F32, [8] = DTYPE_F64},
    };
    DType dtype = kind < COUNT_OF(dtypes) && width < COUNT_OF(dtypes[0]) ? dtypes[kind][width] : DTYPE_NONE;
    file->is_damaged |= !dtype;
    return dtype ? scalar_cast(load(file, at, dtype), dtype, DTYPE_F64).f : 0;
}

static size_t flex_size(FlatFile *file, size_t at, size_t width) {
    double size = flex_scalar(file, at, width, FLEX_UINT);
    file->is_damaged |= size > (double)file->contents.size;
    return file->is_damaged ? 0 : (size_t)size;
}

static size_t flex_follow(FlatFile *file, size_t at, size_t width) {
    return at - flex_size(file, at, width);
}

/* Before a map's values are the offset of its keys, their width, and the count. After them are their types. */
double flex_number(FlatFile *file, const char *key, double otherwise) {
    size_t end = file->contents.size, root_width = load(file, end - 1, DTYPE_U8).u, length = strlen(key) + 1;
    unsigned type = (unsigned)load(file, end - 2, DTYPE_U8).u;
    file->is_damaged |= type >> 2 != FLEX_MAP;
    size_t map = flex_follow(file, end - 2 - root_width, root_width), width = 1U << (type & 3);
    size_t count = flex_size(file, map - width, width), key_width = load(file, map - 2 * width, DTYPE_U8).u;
    size_t keys = flex_follow(file, map - 3 * width, width);
    for (size_t i = 0; i < count && !file->is_damaged; i++) {
        size_t name = flex_follow(file, keys + i * key_width, key_width), at = map + i * width;
        if (!holds(file, name, 1) || length > end - name || memcmp(file->contents.data + name, key, length) != 0)
            continue;
        type = (unsigned)load(file, map + count * width + i, DTYPE_U8).u;
        unsigned kind = type >> 2;
        if (kind >= FLEX_INDIRECT_INT && kind <= FLEX_INDIRECT_FLOAT)
            return flex_scalar(file, flex_follow(file, at, width), 1U << (type & 3),
                               kind - FLEX_INDIRECT_INT + FLEX_INT);
        return flex_scalar(file, at, width, kind == FLEX_BOOL ? FLEX_UINT : kind);
    }
    return otherwise;
}
