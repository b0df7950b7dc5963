/* Notes of which layer a value is the result of, for printing a model in a language that has such layers. They are
 * taken only if the context has a table for them. */
#ifndef TENON_LAYERS_NOTES_H
#define TENON_LAYERS_NOTES_H

#include "ops/ops.h"

typedef enum {
    NOTE_CONV,           /* x, weights, any bias; `integer` counts the groups */
    NOTE_CONV_TRANSPOSE, /* the same; `list` lengthens the result */
    NOTE_MAX_POOL,
    NOTE_AVERAGE_POOL, /* `integer` says whether padding counts */
    NOTE_BATCH_NORM,   /* x, scale, bias, mean, variance; `integer` is the axis and `number` is epsilon */
    NOTE_SOFTMAX,      /* `integer` is the axis */
    NOTE_LOG_SOFTMAX,
    NOTE_MEAN, /* `list` has the axes */
    NOTE_RELU,
    NOTE_PRELU, /* x, slope */
} NoteKind;

enum { NOTE_OPERANDS = 5 };

typedef struct LayerNote {
    NoteKind kind;
    Value *operands[NOTE_OPERANDS];
    Window window;
    Ints list;
    int64_t integer;
    double number;
} LayerNote;

int note_operand_count(const LayerNote *note);
/* Returns `result`. One that folding has found among older values is not this layer's alone, and gets no note. */
Value *note_layer(Builder *builder, Value *result, const LayerNote *note);

#endif
