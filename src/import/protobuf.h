/* Reads the Protocol Buffers wire format in place. Nothing is read outside the given bytes, whatever they hold. */
#ifndef TENON_IMPORT_PROTOBUF_H
#define TENON_IMPORT_PROTOBUF_H

#include "base/file.h"

typedef enum { PROTO_VARINT = 0, PROTO_FIXED64 = 1, PROTO_BYTES = 2, PROTO_FIXED32 = 5 } ProtoWire;
typedef enum { PROTO_SOUND, PROTO_CUT_SHORT, PROTO_MALFORMED, PROTO_TOO_DEEP } ProtoProblem;

/* A cursor over a message's fields. The first problem is kept in `*problem`, and ends every reader that shares it. */
typedef struct ProtoReader {
    Span rest;
    ProtoProblem *problem;
    int depth;
    /* The current field. */
    uint64_t number;
    ProtoWire wire;
    uint64_t value; /* of any but PROTO_BYTES */
    Span bytes;
} ProtoReader;

bool proto_next(ProtoReader *reader);

/* The current field, as one type. A field of another wire type is a problem, and reads as 0 or as empty. */
int64_t proto_int(const ProtoReader *reader);
float proto_float(const ProtoReader *reader);
Span proto_bytes(const ProtoReader *reader);
const char *proto_string(const ProtoReader *reader, Arena *arena);
ProtoReader proto_message(const ProtoReader *reader);

/* Steps through the current field of a repeated number, whether it is packed or single, and uses it up. */
bool proto_next_element(ProtoReader *reader, ProtoWire wire, uint64_t *bits);
float proto_float_of(uint64_t bits);

#endif
