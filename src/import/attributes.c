/* Reads and checks a node's attributes, for every importer. */
#include "import/attributes.h"

#include "layers/checks.h"

#include <inttypes.h>
#include <string.h>

void attribute_refuse_missing(Builder *builder, const char *name) {
    refuse(builder, "invalid-attribute", "the attribute '%s' is missing", name);
}

void attribute_refuse_type(Builder *builder, const char *name, const char *wanted, const char *found) {
    refuse(builder, "invalid-attribute", "the attribute '%s' must be %s, not %s", name, wanted, found);
}

void attribute_refuse_unread(Builder *builder, const char *name, const char *reason) {
    refuse(builder, "unsupported-attribute", "the attribute '%s' is not supported%s%s", name, reason ? ": " : "",
           reason ? reason : "");
}

bool attribute_check_length(Builder *builder, const char *name, int length, int wanted) {
    if (length != wanted)
        refuse(builder, "rank-mismatch", "'%s' has %d %s, but needs %d", name, length,
               length == 1 ? "entry" : "entries", wanted);
    return !builder->failed;
}

int64_t attribute_check_size(Builder *builder, const char *name, int64_t size, int64_t least) {
    if (size >= least && size <= SYM_MAX_SIZE)
        return size;
    refuse(builder, "invalid-attribute", "'%s' must be %s %" PRId64 ", not %" PRId64, name,
           size < least ? "at least" : "at most", size < least ? least : SYM_MAX_SIZE, size);
    return least;
}

int attribute_check_axis(Builder *builder, int64_t axis, int rank) {
    if (axis >= -rank && axis < rank)
        return (int)(axis < 0 ? axis + rank : axis);
    refuse(builder, "invalid-axis", "axis %" PRId64 " is out of range for a tensor of rank %d", axis, rank);
    return 0;
}

void attribute_append_axis(Builder *builder, const char *name, int64_t axis, int rank, Ints *axes) {
    int checked = attribute_check_axis(builder, axis, rank);
    if (ints_contain(axes, checked))
        refuse(builder, "invalid-axis", "'%s' names axis %d twice", name, checked);
    else
        axes->at[axes->count++] = checked;
}

/* The attribute's value, or `otherwise` if it is absent or has the wrong type. */
static RawAttribute fetch(AttributeReader *reader, const char *name, RawType type, RawAttribute otherwise) {
    static const char *const wanted[] = {[RAW_INT] = "an integer",
                                         [RAW_FLAG] = "a boolean",
                                         [RAW_FLOAT] = "a float",
                                         [RAW_STRING] = "a string",
                                         [RAW_INTS] = "a list of integers"};
    RawAttribute raw = otherwise;
    reader->fetch(reader, name, type, &raw);
    if (!raw.wrong_type)
        return raw;
    attribute_refuse_type(reader->builder, name, wanted[type], raw.wrong_type);
    return otherwise;
}

bool attribute_require(AttributeReader *reader, const char *name) {
    if (!reader->fetch(reader, name, RAW_ANY, &(RawAttribute){0}))
        attribute_refuse_missing(reader->builder, name);
    return !reader->builder->failed;
}

int64_t attribute_int(AttributeReader *reader, const char *name, int64_t otherwise) {
    return fetch(reader, name, RAW_INT, (RawAttribute){.integer = otherwise}).integer;
}

bool attribute_flag(AttributeReader *reader, const char *name, bool otherwise) {
    return fetch(reader, name, RAW_FLAG, (RawAttribute){.integer = otherwise}).integer != 0;
}

double attribute_float(AttributeReader *reader, const char *name, double otherwise) {
    return fetch(reader, name, RAW_FLOAT, (RawAttribute){.number = otherwise}).number;
}

const char *attribute_string(AttributeReader *reader, const char *name, const char *otherwise) {
    return fetch(reader, name, RAW_STRING, (RawAttribute){.string = otherwise}).string;
}

int64_t attribute_count(AttributeReader *reader, const char *name, int64_t otherwise) {
    if (!otherwise && !attribute_require(reader, name))
        return 1;
    return attribute_check_size(reader->builder, name, attribute_int(reader, name, otherwise), 1);
}

static int choose(AttributeReader *reader, const char *name, const char *const *choices, bool is_complete) {
    const char *given = attribute_string(reader, name, choices[0]);
    for (int i = 0; choices[i]; i++)
        if (!strcmp(given, choices[i]))
            return i;
    Text known = {.arena = reader->builder->context->arena};
    for (int i = 0; choices[i]; i++)
        text_format(&known, "%s%s", known.length ? ", " : "", choices[i]);
    refuse(reader->builder, is_complete ? "invalid-attribute" : "unsupported-attribute",
           "the attribute '%s' is '%s', but %s %s", name, given, is_complete ? "must be one of" : "Tenon supports only",
           text_string(&known));
    return 0;
}

int attribute_choice(AttributeReader *reader, const char *name, const char *const *choices) {
    return choose(reader, name, choices, true);
}

int attribute_supported_choice(AttributeReader *reader, const char *name, const char *const *choices) {
    return choose(reader, name, choices, false);
}

Ints attribute_ints(AttributeReader *reader, const char *name) {
    Ints ints = fetch(reader, name, RAW_INTS, (RawAttribute){0}).integers;
    return ensure_rank_fits(reader->builder, ints.count) ? ints : (Ints){0};
}

Ints attribute_per_axis(AttributeReader *reader, const char *name, int count, int64_t least) {
    Ints given = attribute_ints(reader, name), sizes = {.count = count};
    bool repeats = given.count == 1 && reader->repeats_single_entry;
    bool is_given = repeats || (given.count && attribute_check_length(reader->builder, name, given.count, count));
    for (int axis = 0; axis < count; axis++)
        sizes.at[axis] =
            attribute_check_size(reader->builder, name, is_given ? given.at[repeats ? 0 : axis] : least, least);
    return sizes;
}

int attribute_axis(AttributeReader *reader, const char *name, int64_t otherwise, int rank) {
    return attribute_check_axis(reader->builder, attribute_int(reader, name, otherwise), rank);
}

Ints attribute_axes(AttributeReader *reader, const char *name, int rank) {
    Ints given = attribute_ints(reader, name), axes = {0};
    for (int i = 0; i < given.count; i++)
        attribute_append_axis(reader->builder, name, given.at[i], rank, &axes);
    return reader->builder->failed ? (Ints){0} : axes;
}

static void refuse_setting(Builder *builder, const char *name, int64_t given, int64_t supported) {
    if (given != supported)
        refuse(builder, "unsupported-attribute", "the attribute '%s' is %" PRId64 ", but Tenon supports only %" PRId64,
               name, given, supported);
}

void attribute_refuse_unless(AttributeReader *reader, const char *name, int64_t supported) {
    refuse_setting(reader->builder, name, attribute_int(reader, name, supported), supported);
}

void attribute_refuse_flag(AttributeReader *reader, const char *name) {
    refuse_setting(reader->builder, name, attribute_flag(reader, name, false), false);
}
