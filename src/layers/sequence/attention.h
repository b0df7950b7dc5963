/* Attention and its accessories. Queries, keys and values are [batch, heads, length, size]; scores and their masks
 * broadcast to [batch, heads, queries, keys]. Keys and values may have fewer heads, each shared by a run of the
 * query's.
 */
#ifndef TENON_LAYERS_SEQUENCE_ATTENTION_H
#define TENON_LAYERS_SEQUENCE_ATTENTION_H

#include "layers/broadcasting.h"

/* From [batch, length, heads * size], and back. */
Value *attention_split_heads(Builder *builder, Value *x, int64_t heads, const char *what);
Value *attention_merge_heads(Builder *builder, Value *x);
/* Appends `x` to the KV cache `past`, which may be NULL. */
Value *attention_append(Builder *builder, Value *past, Value *x);
/* x * scale, or x / sqrt(size) if the scale is 0. */
Value *attention_scale(Builder *builder, Value *x, double scale, Sym size);

typedef struct Attention {
    Value *query, *key, *value;
    double scale;   /* of the scores; 0 means 1 / sqrt(size) */
    double softcap; /* the soft cap: unless it is 0, scores become cap * tanh(score / cap) */
    Value *bias;    /* added to the scores after that, or NULL */
    Value *sink;    /* an attention sink: the score of an extra key whose value is zero; or NULL */
    /* A query whose bias is -infinity for every key gives zeros, not NaN. */
    bool zeroes_blind_queries;
    /* Unless NULL, it returns a replacement for the scores, and then one for the weights. */
    Value *(*edit)(void *user, Value *x, bool is_weights);
    void *user;
} Attention;

typedef enum { STAGE_SCALED, STAGE_CAPPED, STAGE_BIASED, STAGE_WEIGHTS, STAGE_COUNT } AttentionStage;

/* `stages`, unless NULL, receives the scores as they are after each AttentionStage. */
Value *attention_apply(Builder *builder, const Attention *given, Value **stages);

/* Whether the shapes of the query, the key and the value agree. */
bool attention_check_operands(Builder *builder, const Attention *attention);
Shape attention_score_shape(const Attention *attention);
/* Each of these adds to the bias. */
void attention_add_bias(Builder *builder, Attention *attention, Value *bias, const char *what);
/* Adds `fill` where the bool `allowed` is false. */
void attention_add_mask(Builder *builder, Attention *attention, Value *allowed, double fill);
/* Query i is at position first + i, and sees the keys from `left` before that to `right` after it; -1 is no bound.
 * `first` is an integer tensor that broadcasts to the scores. */
void attention_add_band(Builder *builder, Attention *attention, Value *first, int64_t left, int64_t right);

/* Integers [batch] as int32 [batch, 1, 1, 1], for comparing with positions. Those beyond any length are clamped. */
Value *attention_per_sequence(Builder *builder, Value *lengths, Sym batch, const char *what);
/* 0, 1, ... as int32 along one of the scores' axes. */
Value *attention_positions(Builder *builder, Sym count, int axis);

typedef struct Rotation {
    /* Of each pair's angle: [batch, length, pairs], or tables [positions, pairs] if there are `positions`. Elements
     * after the pairs are not turned. */
    Value *cosines, *sines;
    Value *positions; /* integers [batch, length], or NULL */
    bool interleaved; /* a pair is two neighbours, not an element of each half */
} Rotation;

/* Rotary position embedding. */
Value *attention_rotate(Builder *builder, Value *x, const Rotation *rotation);

#endif
