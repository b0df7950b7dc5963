/* A strip is as many queries as a tile has columns. Its matmuls are transposed, so the lanes lie across the queries, a
 * reduction over the keys never crosses lanes, and the keys and values are the left matrices, which tiles read in
 * place. Every array of a strip has a row of `width` floats for each channel or key. */
#ifndef TENON_SCHEDULE_CPU_ATTENTION_STRIP_H
#define TENON_SCHEDULE_CPU_ATTENTION_STRIP_H

#include "schedule/cpu/attention/attention.h"
#include "schedule/cpu/gemm/finish.h"

/* Element (row, step) of a left matrix is buffer[offset + step * stride], where `offset` uses the variable `row`. */
typedef struct InPlace {
    const Buffer *buffer;
    Sym row, offset, stride;
} InPlace;

/* What all strips of a kernel share. */
typedef struct Strips {
    const Attention *attention;
    Function *function;
    Scope *scope; /* binds the batch */
    TileShape tile;
    int lanes;
    int64_t width;
    InPlace keys, values;
} Strips;

/* Consecutive keys. */
typedef struct Keys {
    Sym first, count;
} Keys;

/* Chooses the tile, and adds any stages that the keys and values need. */
Strips strips_create(const Attention *attention);
/* Scratch for this many rows, and those that a last tile or square adds. */
Sym strip_floats(const Strips *s, Sym rows);
Sym strip_offset(const Strips *s, Sym row, int vector);
Expr strip_load(const Strips *s, const Buffer *array, Sym row, int vector);
/* A scope in which the queries from `first` on fill the lanes. */
Scope *strip_scope(const Strips *s, Sym first);

/* Transposes `element` into `array`, for the strip's queries and the part `range` of `variable`. */
void strip_gather(const Strips *s, Sym first_query, Expr element, Sym variable, Keys range, const Buffer *array);
/* scores = keys * queries */
void strip_score(const Strips *s, const Buffer *queries, Keys keys, const Buffer *scores);
/* outputs = outputs * decay + values * weights; if `decay` is NULL, the outputs had no value. */
void strip_mix(const Strips *s, const Buffer *weights, Keys keys, const Buffer *decay, const Buffer *outputs);
/* Multiplies the outputs by the one row of `factors`, unless that is NULL, applies the epilogue and stores. */
void strip_finish(const Strips *s, Sym first_query, const Buffer *outputs, const Buffer *factors);

#endif
