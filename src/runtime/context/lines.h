/* A tensor with room to grow along one axis, as a KV cache has. Each position on the earlier axes is a line of
 * contiguous bytes, and the lines lie a fixed pitch apart. */
#ifndef TENON_RUNTIME_CONTEXT_LINES_H
#define TENON_RUNTIME_CONTEXT_LINES_H

#include "runtime/model.h"

typedef struct Lines {
    char *data;
    int axis;
    int64_t count;
    int64_t row_bytes;      /* of one position on the axis */
    int64_t rows, capacity; /* the positions that are in use, and those that there is room for */
} Lines;

/* Of a dense tensor whose elements are whole bytes, and whose size does not overflow. */
Lines lines_of(const tenon_port *port, const int64_t *dims, int axis, const void *data);
/* With the room; INT64_MAX if that overflows. */
int64_t lines_bytes(const Lines *lines);
/* Copies the rows that line `source` of `from` uses. */
void lines_copy(const Lines *to, int64_t line, const Lines *from, int64_t source);
/* Moves the lines together, so that the tensor is dense. */
void lines_compact(Lines *lines);

#endif
