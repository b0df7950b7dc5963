/* Recurrent layers: RNN, GRU and LSTM, one direction at a time. */
#ifndef TENON_LAYERS_SEQUENCE_RECURRENT_H
#define TENON_LAYERS_SEQUENCE_RECURRENT_H

#include "layers/broadcasting.h"

/* The gates of a cell, in the order of its weights: an RNN has one; a GRU has update, reset and candidate; an LSTM has
 * input, output, forget and candidate. Each kind's number is its count of gates. */
typedef enum { CELL_RNN = 1, CELL_GRU = 3, CELL_LSTM = 4 } CellKind;

typedef struct CellActivation {
    Value *(*apply)(Builder *builder, Value *x, double alpha, double beta);
    double alpha, beta;
} CellActivation;

/* What an LSTM does to its hidden state at the end of a step, which may shorten it. */
typedef struct Projection {
    Value *weights; /* [shorter, hidden]; NULL for no projection */
    Value *bias;    /* or NULL */
    double limit;   /* if positive, it bounds the result */
} Projection;

/* The importer has checked the shapes. Those that say "or NULL" then count as zeros. */
typedef struct Recurrence {
    CellKind kind;
    bool backwards;
    Value *input;                          /* [steps, batch, features] */
    Value *input_weights, *hidden_weights; /* [gates * hidden, features] and [gates * hidden, hidden] */
    Value *input_bias, *hidden_bias;       /* [gates * hidden]; both or neither */
    Value *peepholes;                      /* [3 * hidden] for an LSTM's first three gates, or NULL */
    Value *hidden, *cell;                  /* the first states: [batch, hidden], or NULL */
    Value *lengths; /* [batch] integers up to steps, or NULL for all steps. What lies beyond a length is zero. */
    CellActivation activations[3]; /* for the gates, the candidate, and an LSTM's output; an RNN has only the first */
    bool clips;
    double clip;       /* bounds what goes into the activations of the gates and the candidate */
    double cell_limit; /* if positive, it bounds an LSTM's cell */
    Projection projection;
    bool couples_gates; /* an LSTM's forget gate is one minus its input gate */
    /* A GRU's reset gate is applied after the matmul with the hidden weights, not before it. */
    bool linear_before_reset;
    bool quantizes; /* an LSTM's input and hidden state are dynamically quantized for their matmuls */
    bool wants_outputs;
} Recurrence;

typedef struct RecurrenceResults {
    Value *outputs;       /* [steps, batch, hidden], if wanted */
    Value *hidden, *cell; /* the last states */
} RecurrenceResults;

RecurrenceResults recurrent_build(Builder *builder, const Recurrence *layer);

#endif
