/* Mutations that keep a protobuf's lengths and a text's tokens whole. Most changes to single bytes do not, and then
 * never get past the first stage of a reader. */
#include "parsers.h"

#include "import/onnx/encode.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { GROWTH_BYTES = 32 };

typedef struct Mutator {
    Arena *arena;
    Span whole;
    unsigned seed;
} Mutator;

static size_t below(Mutator *mutator, size_t count) {
    return (size_t)rand_r(&mutator->seed) % (count ? count : 1);
}

static int64_t edge_number(Mutator *mutator) {
    static const int powers[] = {7, 8, 15, 16, 20, 30, 31, 32, 40, 47, 48, 62, 63, 63};
    if (below(mutator, 3))
        return (int64_t)below(mutator, below(mutator, 4) ? 8 : 30) - 2;
    uint64_t magnitude = (UINT64_C(1) << powers[below(mutator, COUNT_OF(powers))]) - below(mutator, 2);
    return (int64_t)(below(mutator, 4) ? magnitude : -magnitude);
}

static bool is_word(uint8_t byte) {
    return isalnum(byte) || byte == '_' || byte == '%';
}

static Span random_word(Mutator *mutator, Span text) {
    size_t begin = below(mutator, text.size);
    while (begin < text.size && !is_word(text.data[begin]))
        begin++;
    size_t end = begin;
    while (begin && is_word(text.data[begin - 1]))
        begin--;
    while (end < text.size && is_word(text.data[end]))
        end++;
    return (Span){text.data + begin, end - begin};
}

static Span splice(Mutator *mutator, Span text, Span old, Span new) {
    Text result = {.arena = mutator->arena};
    size_t before = (size_t)(old.data - text.data);
    text_append(&result, (const char *)text.data, before);
    text_append(&result, (const char *)new.data, new.size);
    text_append(&result, (const char *)old.data + old.size, text.size - before - old.size);
    return (Span){(const uint8_t *)result.data, result.length};
}

/* Half the time a number is looked for, and becomes one at an edge. Any other word becomes another from the input. */
static Span change_word(Mutator *mutator, Span text) {
    Span old = random_word(mutator, text);
    for (size_t tries = below(mutator, 2) * 16; tries && !(old.size && isdigit(*old.data)); tries--)
        old = random_word(mutator, text);
    if (!old.size || !isdigit(*old.data))
        return splice(mutator, text, old, random_word(mutator, mutator->whole));
    const char *number = arena_format(mutator->arena, "%" PRId64, edge_number(mutator));
    return splice(mutator, text, old, (Span){(const uint8_t *)number, strlen(number)});
}

static Span change_bytes(Mutator *mutator, Span bytes) {
    uint8_t *copy = memcpy(arena_alloc(mutator->arena, bytes.size + GROWTH_BYTES), bytes.data, bytes.size);
    if (!below(mutator, 4))
        return (Span){copy, LLVMFuzzerMutate(copy, bytes.size, bytes.size + GROWTH_BYTES)};
    if (bytes.size < sizeof(int64_t) || !memchr(bytes.data, 0, bytes.size))
        return change_word(mutator, bytes);
    int64_t number = edge_number(mutator);
    size_t width = below(mutator, 4) ? sizeof(int64_t) : sizeof(int32_t);
    memcpy(copy + below(mutator, bytes.size / width) * width, &number, width);
    return (Span){copy, bytes.size};
}

/* A field at random, and more often a long one, with `*extent` all its bytes. False if `message` is not one. */
static bool pick_field(Mutator *mutator, Span message, ProtoReader *field, Span *extent) {
    ProtoProblem problem = PROTO_SOUND;
    ProtoReader reader = {.rest = message, .problem = &problem};
    size_t total = 0;
    for (const uint8_t *start = message.data; proto_next(&reader) && reader.number < 100; start = reader.rest.data) {
        size_t size = (size_t)(reader.rest.data - start), weight = (size_t)sqrt((double)size);
        total += weight;
        if (below(mutator, total) < weight) {
            *field = reader;
            field->problem = NULL;
            *extent = (Span){start, size};
        }
    }
    return total && !problem && !reader.rest.size;
}

static Span change_message(Mutator *mutator, Span message) {
    ProtoReader field = {0};
    Span extent = {message.data, 0};
    if (!pick_field(mutator, message, &field, &extent))
        return change_bytes(mutator, message);
    Text changed = {.arena = mutator->arena};
    size_t choice = below(mutator, 24);
    if (choice == 0) {
        text_put(&changed, "");
    } else if (choice == 1) {
        for (int copy = 0; copy < 2; copy++)
            text_append(&changed, (const char *)extent.data, extent.size);
    } else if (field.wire == PROTO_VARINT) {
        encode_int(&changed, (int)field.number, edge_number(mutator));
    } else if (field.wire == PROTO_BYTES) {
        encode_bytes(&changed, (int)field.number, change_message(mutator, field.bytes));
    } else { /* the high half of a float */
        text_append(&changed, (const char *)extent.data, extent.size);
        for (size_t i = 1; i <= 2; i++)
            changed.data[extent.size - i] = (char)edge_number(mutator);
    }
    return splice(mutator, message, extent, (Span){(const uint8_t *)changed.data, changed.length});
}

static size_t apply(Span (*change)(Mutator *, Span), uint8_t *data, size_t size, size_t room, unsigned seed) {
    Arena arena = {0};
    Mutator mutator = {&arena, {data, size}, seed};
    Span changed = change(&mutator, mutator.whole);
    if (changed.size <= room)
        memmove(data, changed.data, size = changed.size);
    arena_free(&arena);
    return size;
}

size_t mutate_protobuf(uint8_t *data, size_t size, size_t room, unsigned seed) {
    return apply(change_message, data, size, room, seed);
}

size_t mutate_text(uint8_t *data, size_t size, size_t room, unsigned seed) {
    return seed % 3 ? apply(change_word, data, size, room, seed) : LLVMFuzzerMutate(data, size, room);
}
