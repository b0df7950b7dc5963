/* Reads and checks a node's attributes, for every importer. (PyTorch calls them arguments.) A format supplies only
 * `fetch`, so the same mistake has the same code and wording in all of them:
 *
 *   invalid-attribute      missing, of the wrong type, or a value that the operator does not define
 *   unsupported-attribute  an attribute or a value that Tenon does not implement
 *   invalid-axis           an axis that is out of range or repeated
 *   rank-mismatch          a list of the wrong length
 *
 * Failure is sticky, as in the builder: a reader that fails returns a harmless value, and the caller checks
 * builder->failed before it relies on what it has read. */
#ifndef TENON_IMPORT_ATTRIBUTES_H
#define TENON_IMPORT_ATTRIBUTES_H

#include "ir/builder.h"

/* The type that a reader wants. RAW_ANY asks only whether the attribute is present. */
typedef enum { RAW_ANY, RAW_INT, RAW_FLAG, RAW_FLOAT, RAW_STRING, RAW_INTS } RawType;

/* An attribute's value before any check. Only the member for the wanted type is set. */
typedef struct RawAttribute {
    int64_t integer; /* also a flag */
    double number;
    const char *string;
    Ints integers;          /* with a count above MAX_RANK, the entries are not set */
    const char *wrong_type; /* or else what it is instead, for the message: "a string", "'two'" */
} RawAttribute;

/* The first member of a format's node type, so that `fetch` can cast back to that. */
typedef struct AttributeReader {
    Builder *builder;
    /* Returns whether the attribute is present, and marks it as read. `raw` comes in holding the default. */
    bool (*fetch)(struct AttributeReader *reader, const char *name, RawType type, RawAttribute *raw);
    bool repeats_single_entry; /* in attribute_per_axis, a list of one entry applies to every axis */
} AttributeReader;

/* Fails unless the attribute is present. */
bool attribute_require(AttributeReader *reader, const char *name);

int64_t attribute_int(AttributeReader *reader, const char *name, int64_t otherwise);
bool attribute_flag(AttributeReader *reader, const char *name, bool otherwise);
double attribute_float(AttributeReader *reader, const char *name, double otherwise);
const char *attribute_string(AttributeReader *reader, const char *name, const char *otherwise);
/* An integer from 1 to SYM_MAX_SIZE. With an `otherwise` of 0, it must be present. */
int64_t attribute_count(AttributeReader *reader, const char *name, int64_t otherwise);

/* The index of a string in `choices`, which starts with the default and ends with NULL. The second is for a list that
 * leaves out values which the operator defines but Tenon does not implement. */
int attribute_choice(AttributeReader *reader, const char *name, const char *const *choices);
int attribute_supported_choice(AttributeReader *reader, const char *name, const char *const *choices);

/* At most MAX_RANK integers; none if it is absent. */
Ints attribute_ints(AttributeReader *reader, const char *name);
/* `count` entries from `least` to SYM_MAX_SIZE. All are `least` if the list is absent or empty. */
Ints attribute_per_axis(AttributeReader *reader, const char *name, int count, int64_t least);

/* Axes of a tensor of `rank`. Negative ones count from the end. A list keeps its order, and has no repeats. */
int attribute_axis(AttributeReader *reader, const char *name, int64_t otherwise, int rank);
Ints attribute_axes(AttributeReader *reader, const char *name, int rank);

/* For features that Tenon lacks: these fail if the integer is not `supported`, or if the flag is set. */
void attribute_refuse_unless(AttributeReader *reader, const char *name, int64_t supported);
void attribute_refuse_flag(AttributeReader *reader, const char *name);

/* The checks and errors alone, for values that an importer fetches itself, such as a list that is an ONNX input. */

void attribute_refuse_missing(Builder *builder, const char *name);
/* `wanted` and `found` are phrases: "a graph", "a float". */
void attribute_refuse_type(Builder *builder, const char *name, const char *wanted, const char *found);
/* For an attribute that no reader asked for, since it might have changed the result. `reason` may be NULL. */
void attribute_refuse_unread(Builder *builder, const char *name, const char *reason);
bool attribute_check_length(Builder *builder, const char *name, int length, int wanted);
/* Returns `size` if it is from `least` to SYM_MAX_SIZE, and otherwise `least`. */
int64_t attribute_check_size(Builder *builder, const char *name, int64_t size, int64_t least);
int attribute_check_axis(Builder *builder, int64_t axis, int rank);
/* Checks `axis`, and appends it to `axes` unless it is there already, which is an error. */
void attribute_append_axis(Builder *builder, const char *name, int64_t axis, int rank, Ints *axes);

#endif
