/* Reads the Protocol Buffers wire format in place. */
#include "import/protobuf.h"

#include "ir/bounds.h"

#include <string.h>

/* A graph inside a node's attribute is three messages deep, and the sizes of its inputs are some more. */
enum { MAX_DEPTH = 3 * MAX_GRAPH_NESTING + 8 };

static bool fail(const ProtoReader *reader, ProtoProblem problem) {
    if (!*reader->problem)
        *reader->problem = problem;
    return false;
}

static bool take(const ProtoReader *reader, Span *from, uint64_t size, Span *taken) {
    if (size > from->size)
        return fail(reader, reader->depth ? PROTO_MALFORMED : PROTO_CUT_SHORT);
    *taken = (Span){from->data, size};
    *from = (Span){from->data + size, from->size - size};
    return true;
}

static bool take_number(const ProtoReader *reader, Span *from, ProtoWire wire, uint64_t *value) {
    int step = wire == PROTO_VARINT ? 7 : 8, bits = wire == PROTO_FIXED32 ? 32 : 64;
    *value = 0;
    for (int shift = 0; shift < bits; shift += step) {
        Span byte;
        if (!take(reader, from, 1, &byte))
            return false;
        *value |= (uint64_t)(*byte.data & ((1 << step) - 1)) << shift;
        if (wire == PROTO_VARINT && *byte.data < 0x80)
            return true;
    }
    return wire != PROTO_VARINT || fail(reader, PROTO_MALFORMED);
}

bool proto_next(ProtoReader *reader) {
    uint64_t tag;
    if (*reader->problem || !reader->rest.size || !take_number(reader, &reader->rest, PROTO_VARINT, &tag))
        return false;
    uint64_t wire = tag & 7;
    reader->number = tag >> 3;
    if (!reader->number || (wire > PROTO_BYTES && wire != PROTO_FIXED32))
        return fail(reader, PROTO_MALFORMED);
    reader->wire = (ProtoWire)wire;
    if (reader->wire != PROTO_BYTES)
        return take_number(reader, &reader->rest, reader->wire, &reader->value);
    return take_number(reader, &reader->rest, PROTO_VARINT, &reader->value) &&
           take(reader, &reader->rest, reader->value, &reader->bytes);
}

static bool expect(const ProtoReader *reader, ProtoWire wire) {
    return reader->wire == wire || fail(reader, PROTO_MALFORMED);
}

int64_t proto_int(const ProtoReader *reader) {
    return expect(reader, PROTO_VARINT) ? (int64_t)reader->value : 0;
}

float proto_float_of(uint64_t bits) {
    uint32_t low_bits = (uint32_t)bits;
    float value;
    memcpy(&value, &low_bits, sizeof value);
    return value;
}

float proto_float(const ProtoReader *reader) {
    return expect(reader, PROTO_FIXED32) ? proto_float_of(reader->value) : 0;
}

Span proto_bytes(const ProtoReader *reader) {
    return expect(reader, PROTO_BYTES) ? reader->bytes : (Span){(const uint8_t *)"", 0};
}

const char *proto_string(const ProtoReader *reader, Arena *arena) {
    Span bytes = proto_bytes(reader);
    char *string = arena_string(arena, (const char *)bytes.data, bytes.size);
    /* A NUL would end the string early and make two names one. 0xff occurs in no UTF-8 text. */
    for (size_t i = 0; i < bytes.size; i++)
        if (!string[i])
            string[i] = '\xff';
    return string;
}

ProtoReader proto_message(const ProtoReader *reader) {
    if (reader->depth >= MAX_DEPTH)
        fail(reader, PROTO_TOO_DEEP);
    return (ProtoReader){.rest = proto_bytes(reader), .problem = reader->problem, .depth = reader->depth + 1};
}

bool proto_next_element(ProtoReader *reader, ProtoWire wire, uint64_t *bits) {
    if (reader->wire == PROTO_BYTES)
        return reader->bytes.size && take_number(reader, &reader->bytes, wire, bits);
    bool sound = expect(reader, wire);
    *bits = reader->value;
    reader->wire = PROTO_BYTES;
    reader->bytes.size = 0;
    return sound;
}
