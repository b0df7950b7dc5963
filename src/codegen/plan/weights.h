/* A program's weights: where each lies in their section, and the section's bytes. */
#ifndef TENON_CODEGEN_PLAN_WEIGHTS_H
#define TENON_CODEGEN_PLAN_WEIGHTS_H

#include "codegen/program.h"
#include "runtime/header.h"

typedef struct WeightLayout WeightLayout;

/* Starts the layout. The program inherits the weights of its `better` variants. */
WeightLayout *weights_begin(Arena *arena, Program *program);
int64_t weight_bytes(const Tabulation *table);
/* Returns the tensor's offset. It is stored once if a better variant has the same bytes. */
int64_t weights_add(WeightLayout *layout, const Tabulation *table, bool is_source);
/* The same for a buffer that has data. */
int64_t weights_add_plain(WeightLayout *layout, Pool *pool, const Buffer *elements, bool is_source);
/* Returns its offset among the weights that are packed at load. */
int64_t weights_add_packed(Program *program, const Tabulation *table);

typedef LIST(HeaderExtent) WeightExtents;

/* Cuts the section at each multiple of `most` bytes, and around each source. The checksums are left zero. */
WeightExtents weights_cut(Arena *arena, const Program *program, int64_t most);

typedef struct WeightReader {
    const Program *program;
    Diagnostic *diagnostic;
    int next; /* the first weight that is not wholly read */
} WeightReader;

/* Evaluates bytes [begin, end) of the section. Each range follows the last, and starts at a multiple of 8. */
MUST_CHECK Status weights_fill(WeightReader *reader, int64_t begin, int64_t end, char *out);

#endif
