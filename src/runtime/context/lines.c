/* Tensors with room to grow along one axis. */
#include "runtime/context/lines.h"

#include <string.h>

static int64_t product(int64_t a, int64_t b) {
    int64_t result;
    return __builtin_mul_overflow(a, b, &result) ? INT64_MAX : result;
}

Lines lines_of(const tenon_port *port, const int64_t *dims, int axis, const void *data) {
    Lines lines = {(char *)data, axis, 1, tenon_dtype_bits(port->dtype) / 8, dims[axis], dims[axis]};
    for (int i = 0; i < axis; i++)
        lines.count = product(lines.count, dims[i]);
    for (int i = axis + 1; i < port->rank; i++)
        lines.row_bytes = product(lines.row_bytes, dims[i]);
    return lines;
}

int64_t lines_bytes(const Lines *lines) {
    return product(product(lines->count, lines->capacity), lines->row_bytes);
}

void lines_copy(const Lines *to, int64_t line, const Lines *from, int64_t source) {
    memmove(to->data + line * to->capacity * to->row_bytes, from->data + source * from->capacity * from->row_bytes,
            (size_t)(from->rows * from->row_bytes));
}

void lines_compact(Lines *lines) {
    Lines spread = *lines;
    lines->capacity = lines->rows;
    for (int64_t i = 1; spread.capacity > spread.rows && lines_bytes(lines) && i < lines->count; i++)
        lines_copy(lines, i, &spread, i);
}
