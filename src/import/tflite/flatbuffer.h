/* Reads FlatBuffers, and the maps of numbers that FlexBuffers hold, checking every offset.
 *
 * Failure is sticky: a read outside the file marks it as damaged, and gives zero or nothing. */
#ifndef TENON_IMPORT_TFLITE_FLATBUFFER_H
#define TENON_IMPORT_TFLITE_FLATBUFFER_H

#include "base/file.h"
#include "ir/dtype.h"

typedef struct FlatFile {
    Span contents;
    bool is_damaged;
} FlatFile;

/* A field is named by its slot, which is its place in the schema. In an absent table, all are absent. */
typedef struct FlatTable {
    FlatFile *file;
    size_t at; /* 0 if it is absent */
} FlatTable;

typedef struct FlatVector {
    FlatFile *file;
    size_t at;
    int count;
    DType dtype; /* of its elements; uint32 for the offsets of tables */
} FlatVector;

FlatTable flat_root(FlatFile *file);
int64_t flat_int(FlatTable table, int slot, DType dtype, int64_t otherwise);
float flat_float(FlatTable table, int slot);
FlatTable flat_table(FlatTable table, int slot);
/* It points into the file, and is "" if it is absent. */
const char *flat_string(FlatTable table, int slot);
FlatVector flat_vector(FlatTable table, int slot, DType dtype);
FlatVector flat_tables(FlatTable table, int slot);

/* An index beyond the vector is damage too. */
Scalar flat_at(FlatVector vector, int64_t index);
FlatTable flat_table_at(FlatVector vector, int64_t index);
Span flat_bytes(FlatVector vector);

/* The number or bool under `key` in a FlexBuffer whose root is a map. */
double flex_number(FlatFile *file, const char *key, double otherwise);

#endif
