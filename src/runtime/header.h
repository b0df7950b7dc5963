/* The layout of an artifact's header, for its writer and its reader. docs/internals/artifact.md describes the format.
 *
 * The header is a HeaderStart and then records, all little-endian. A record is a HeaderRecord and a table of items,
 * padded to 8 bytes. Released artifacts rely on this file: items only grow at their ends, and no tag is reused. */
#ifndef TENON_RUNTIME_HEADER_H
#define TENON_RUNTIME_HEADER_H

#include <stdint.h>

#define HEADER_SECTION ".tenon.header"
#define WEIGHTS_SECTION ".tenon.weights"
#define HEADER_MAGIC "\x89TENON\r\n"

enum { HEADER_VERSION = 2, HEADER_ALIGNMENT = 8, WEIGHTS_ALIGNMENT = 4096 };

typedef struct HeaderStart {
    char magic[8];
    uint32_t version;
    uint32_t reserved;
    uint64_t checksum; /* see elf_image_checksum and container_checksum */
} HeaderStart;

/* A reader skips a record whose tag it does not know, unless the record is required. */
typedef struct HeaderRecord {
    uint32_t tag;
    uint32_t is_required;
    uint32_t count;
    uint32_t item_bytes;
} HeaderRecord;

/* X(NAME, tag, the type of its items) */
#define HEADER_TAG_LIST(X)          \
    X(STRINGS, 1, char)             \
    X(SUMMARY, 2, HeaderSummary)    \
    X(VARIANTS, 3, HeaderVariant)   \
    X(SYMBOLS, 4, HeaderSymbol)     \
    X(DIMS, 5, HeaderDim)           \
    X(INPUTS, 6, HeaderPort)        \
    X(OUTPUTS, 7, HeaderPort)       \
    X(STEPS, 8, HeaderStep)         \
    X(DEVICE, 9, HeaderDevice)      \
    X(EXTENTS, 10, HeaderExtent)    \
    X(METADATA, 12, HeaderMetadata) \
    X(STATES, 13, HeaderState)

typedef enum {
    TAG_NONE,
#define X(NAME, tag, Item) TAG_##NAME = (tag),
    HEADER_TAG_LIST(X)
#undef X
        TAG_END
} HeaderTag;

/* Initializes an array of item sizes, indexed by tag. A tag that is not in use has 0. */
#define HEADER_ITEM_BYTES_OF(NAME, tag, Item) [TAG_##NAME] = sizeof(Item),
#define HEADER_ITEM_BYTES \
    { HEADER_TAG_LIST(HEADER_ITEM_BYTES_OF) }

/* The offset of a NUL-terminated string in the STRINGS table. */
typedef uint64_t HeaderString;

/* Its table has one item. */
typedef struct HeaderSummary {
    uint64_t weight_bytes;
    HeaderString producer; /* such as "tenon 0.1.0" */
} HeaderSummary;

/* Variants are listed best first. */
typedef struct HeaderVariant {
    HeaderString name, entry;
    uint64_t features;               /* the CpuFeatures that it needs */
    uint64_t service_bytes;          /* the size of the AbiServices that it was compiled against */
    uint32_t first_step, step_count; /* a range of the STEPS table. An older item without these has the whole table. */
    HeaderString packings;           /* the symbol of its array of AbiPacking, if `packed_bytes` is not 0 */
    uint64_t packed_bytes;
} HeaderVariant;

/* A symbolic size, whose value comes from the inputs. Names need not be unique. */
typedef struct HeaderSymbol {
    HeaderString name;
    int64_t low, high; /* inclusive */
    int64_t required;  /* the only value that the model's guards accept, or 0; older items lack it */
} HeaderSymbol;

typedef struct HeaderDim {
    int64_t size;      /* -1 if it is known only at run time */
    int64_t symbol;    /* in the SYMBOLS table, for such an axis of an input; otherwise -1 */
    HeaderString text; /* for display */
} HeaderDim;

#define HEADER_ANY_RANK UINT32_MAX

typedef struct HeaderPort {
    HeaderString name;
    uint32_t kind, dtype;
    uint32_t first_dim, rank; /* a range of the DIMS table; a sequence or an optional may have HEADER_ANY_RANK */
} HeaderPort;

typedef struct HeaderStep {
    HeaderString layers, algorithm;
    int64_t flops, bytes;
} HeaderStep;

/* Only a GPU's artifact has this record, with one item. */
typedef struct HeaderDevice {
    uint64_t kind;      /* a tenon_device */
    HeaderString table; /* the symbol of its AbiDevice */
} HeaderDevice;

/* From version 2 on, these cover the weights' section, in order. */
typedef struct HeaderExtent {
    uint64_t bytes;
    uint64_t checksum;  /* see weights_checksum */
    uint64_t is_source; /* 1 if only packing reads it */
} HeaderExtent;

/* Only a model with state of its own has this record. With n items, its last n inputs and outputs are those states. */
typedef struct HeaderState {
    int64_t initial; /* the offset of its first value among the weights, or -1 for zeros */
} HeaderState;

/* The user's own text. The record is never required, and its keys are unique. */
typedef struct HeaderMetadata {
    HeaderString key, value;
} HeaderMetadata;

#endif
