/* TfIdfVectorizer, which counts n-grams.
 *
 * The pool's n-grams form a trie. Every start and skip walks it at once, one depth at a time: the pair of its node and
 * its next token is looked up among the edges at that depth. Nodes and tokens are numbered from 1, and 0 is none. */
#include "import/onnx/layer.h"
#include "layers/addressing.h"
#include "layers/rearrange.h"
#include "layers/strings.h"

#include <string.h>

typedef struct Ngram {
    const int64_t *tokens;
    int length;
    int64_t column; /* of the result */
    int64_t node;   /* the trie node that its tokens so far lead to */
} Ngram;

typedef struct Ngrams {
    LIST(Ngram) list;
    int64_t words; /* how many distinct tokens the pool has */
    int64_t columns;
    int longest;
} Ngrams;

/* The id of `key`. A new key gets the next unused id. */
static int64_t number_of(Map *numbers, const void *key, size_t bytes, int64_t next) {
    if (!map_get(numbers, key, bytes))
        map_put(numbers, key, bytes, arena_copy(numbers->arena, &next, sizeof next));
    return *(const int64_t *)map_get(numbers, key, bytes);
}

/* The same for an integer. A new one joins `keys`. */
static int64_t number_integer(Map *numbers, OnnxInts *keys, int64_t key) {
    int64_t number = number_of(numbers, &key, sizeof key, keys->count + 1);
    if (number > keys->count)
        LIST_PUSH(numbers->arena, *keys, key);
    return number;
}

static Value *numbers_of(Builder *builder, Value *x, Value *keys) {
    return broadcast_with_number(builder, &op_add, strings_look_up(builder, x, keys), 1);
}

/* Gives the pool as the numbers of its tokens, and returns the distinct tokens. */
static Value *read_pool(Layer *layer, OnnxInts *pool) {
    Builder *builder = layer->builder;
    Map numbers = {.arena = builder->context->arena};
    if (layer->inputs[0]->dtype != DTYPE_STRING) {
        OnnxInts given = layer_integers(layer, "pool_int64s"), words = {0};
        for (int i = 0; i < given.count; i++)
            LIST_PUSH(numbers.arena, *pool, number_integer(&numbers, &words, given.at[i]));
        return make_list(builder, DTYPE_I64, words.count, words.at);
    }
    const OnnxAttribute *given = attribute_require(&layer->attributes, "pool_strings")
                                     ? layer_attribute(layer, "pool_strings", ONNX_STRINGS)
                                     : NULL;
    OnnxNames words = {0};
    for (int i = 0; given && i < given->strings.count; i++) {
        const char *text = given->strings.at[i];
        LIST_PUSH(numbers.arena, *pool, number_of(&numbers, text, strlen(text) + 1, words.count + 1));
        if (pool->at[i] > words.count)
            LIST_PUSH(numbers.arena, words, text);
    }
    return strings_from_texts(builder, &(Shape){1, {sym_const(builder->pool, words.count)}}, words.at);
}

/* Lists the n-grams of the lengths that are counted. */
static Ngrams read_ngrams(Layer *layer, OnnxInts pool) {
    Builder *builder = layer->builder;
    OnnxInts starts = layer_integers(layer, "ngram_counts"), columns = layer_integers(layer, "ngram_indexes");
    int64_t least = attribute_int(&layer->attributes, "min_gram_length", 0),
            most = attribute_int(&layer->attributes, "max_gram_length", 0);
    bool sound = least >= 1 && least <= most;
    Ngrams ngrams = {0};
    for (int i = 0; i < columns.count && (sound &= columns.at[i] >= 0 && columns.at[i] < SYM_MAX_SIZE); i++)
        ngrams.columns = columns.at[i] < ngrams.columns ? ngrams.columns : columns.at[i] + 1;
    for (int length = 1, seen = 0; length <= starts.count && sound; length++) {
        int64_t begin = starts.at[length - 1], end = length < starts.count ? starts.at[length] : pool.count;
        sound = begin >= 0 && begin <= end && end <= pool.count && (end - begin) % length == 0 &&
                (end - begin) / length <= columns.count - seen;
        for (int64_t at = begin; at < end && sound; at += length, seen++) {
            if (length < least || length > most)
                continue;
            LIST_PUSH(builder->context->arena, ngrams.list, (Ngram){pool.at + at, length, columns.at[seen], 0});
            ngrams.longest = length;
        }
    }
    if (!sound)
        refuse(builder, "invalid-attribute",
               "the lengths, 'ngram_counts' and 'ngram_indexes' do not describe the pool");
    return ngrams;
}

/* Moves `*nodes` down from `depth` by `tokens`. Returns the column of the n-gram that each has reached, or else the one
 * past the last. */
static Value *descend(Builder *builder, Ngrams *ngrams, int depth, Value *tokens, Value **nodes) {
    Map numbers = {.arena = builder->context->arena};
    OnnxInts edges = {0}, columns = {0};
    LIST_PUSH(numbers.arena, columns, ngrams->columns);
    for (Ngram *ngram = ngrams->list.at; ngram && ngram < ngrams->list.at + ngrams->list.count; ngram++) {
        if (ngram->length <= depth)
            continue;
        ngram->node = number_integer(&numbers, &edges, ngram->node * (ngrams->words + 1) + ngram->tokens[depth]);
        if (ngram->node == columns.count)
            LIST_PUSH(numbers.arena, columns, ngrams->columns);
        if (ngram->length == depth + 1)
            columns.at[ngram->node] = ngram->column;
    }
    if (depth)
        tokens =
            broadcast_add(builder, broadcast_with_number(builder, &op_mul, *nodes, (double)ngrams->words + 1), tokens);
    *nodes = numbers_of(builder, tokens, make_list(builder, DTYPE_I64, edges.count, edges.at));
    return build_gather(builder, &op_gather, make_list(builder, DTYPE_I64, columns.count, columns.at), *nodes, 0);
}

/* From token ids [rows, length], the counts [rows, columns]. The walks through the trie are [rows, skips,
 * starts]. */
static Value *count_ngrams(Builder *builder, Ngrams *ngrams, Value *tokens, int64_t most_skipped) {
    Pool *pool = builder->pool;
    Sym zero = sym_const(pool, 0), length = tokens->shape.dims[1];
    Sym skips = sym_plus(sym_min(sym_const(pool, most_skipped), length), 1);
    Shape shape = {2, {tokens->shape.dims[0], sym_const(pool, ngrams->columns + 1)}};
    Value *one = make_size(builder, sym_const(pool, 1), DTYPE_F32), *nodes = NULL;
    Value *counts = address_merge_leading(builder, broadcast_expand(builder, build_number(builder, one, 0), &shape), 2);
    PadAttributes one_more = rearrange_no_pads(pool, 2);
    one_more.after.dims[1] = sym_const(pool, 1);
    tokens = rearrange_pad(builder, tokens, NULL, &one_more);
    for (int depth = 0; depth < ngrams->longest && !builder->failed; depth++) {
        Value *strides =
            broadcast_with_number(builder, &op_add, make_arange(builder, depth ? skips : sym_plus(zero, 1), 0, 2), 1);
        Value *places = broadcast_add(builder, broadcast_with_number(builder, &op_mul, strides, depth),
                                      make_arange(builder, length, 1, 2));
        places = broadcast_binary(builder, &op_min, places, make_size(builder, length, DTYPE_I64));
        Value *columns = descend(builder, ngrams, depth, build_gather(builder, &op_gather, tokens, places, 1), &nodes);
        Value *offsets = address_along(builder, rearrange_flatten(builder, columns, 1), 1, &shape);
        if (offsets)
            counts = build_scatter(builder, counts, offsets, broadcast_expand(builder, one, &offsets->shape),
                                   SCATTER_SUM, 0);
    }
    return build_slice_axis(builder, build_reshape(builder, counts, &shape), 1, zero, sym_const(pool, ngrams->columns));
}

static Value *weigh(Layer *layer, Value *counts, int64_t columns) {
    enum { TF, IDF };
    Builder *builder = layer->builder;
    int mode = attribute_choice(&layer->attributes, "mode", (const char *const[]){"TF", "IDF", "TFIDF", NULL});
    const OnnxAttribute *weights = layer_attribute(layer, "weights", ONNX_FLOATS);
    if (mode == IDF)
        counts = broadcast_with_number(builder, &op_min, counts, 1);
    if (mode == TF || !weights || !weights->numbers.count)
        return counts;
    if (weights->numbers.count < columns)
        return refuse(builder, "invalid-attribute", "'weights' must have an entry for each column of the output");
    return broadcast_mul(builder, counts, make_list(builder, DTYPE_F32, columns, weights->numbers.at));
}

static Value *tf_idf(Layer *layer) {
    Builder *builder = layer->builder;
    Value *x = layer->inputs[0];
    int64_t most_skipped = attribute_int(&layer->attributes, "max_skip_count", 0);
    if ((x->dtype != DTYPE_STRING && !ensure_integer(builder, x, "the input")) ||
        !ensure_rank_at_least(builder, x, 1, "the input"))
        return NULL;
    if (most_skipped < 0)
        return refuse(builder, "invalid-attribute", "the attribute 'max_skip_count' cannot be negative");
    OnnxInts pool = {0};
    Value *words = read_pool(layer, &pool);
    Ngrams ngrams = read_ngrams(layer, pool);
    if (!attribute_require(&layer->attributes, "mode"))
        return NULL;
    ngrams.words = words->shape.dims[0]->value;
    Value *tokens = broadcast_with_rank(builder, numbers_of(builder, build_cast(builder, x, words->dtype), words), 2);
    if (!tokens)
        return NULL;
    Value *result = weigh(layer, count_ngrams(builder, &ngrams, tokens, most_skipped), ngrams.columns);
    return x->shape.rank == 1 ? address_merge_leading(builder, result, 2) : result;
}

static const Operator rows[] = {
    {"TfIdfVectorizer", 9, 1, 1, 1, 0, tf_idf, NULL},
};

const OperatorFamily onnx_ngrams = {"", rows, COUNT_OF(rows)};
