/* A tree of parsed JSON. Its readers take NULL and values of the wrong kind, and give NULL, false or 0. */
#ifndef TENON_IMPORT_JSON_H
#define TENON_IMPORT_JSON_H

#include "base/file.h"
#include "base/map.h"
#include "ir/graph.h"
#include "tenon/codecs.h"

#include <string.h>

typedef struct json_t {
    const tenon_json_token *token;
    LIST(struct json_t *) parts; /* of an array or an object */
    Map *by_key;                 /* of a large object */
} json_t;

/* Parses a document, after any byte-order mark. The tree and its strings last as long as the context's arena, no string
 * holds a NUL, and the depth is bounded. `name` is the file's, for messages. */
MUST_CHECK Status import_json(Context *context, Span text, const char *name, json_t **root);

/* The readers have the names and meanings of Jansson's, which may be linked beside them, so they must stay static. */

static inline bool json_is(const json_t *json, tenon_json_kind kind) {
    return json && json->token->kind == kind;
}

#define json_is_boolean(json) json_is(json, TENON_JSON_BOOLEAN)
#define json_is_integer(json) json_is(json, TENON_JSON_INTEGER)
#define json_is_string(json) json_is(json, TENON_JSON_STRING)
#define json_is_array(json) json_is(json, TENON_JSON_ARRAY)
#define json_is_object(json) json_is(json, TENON_JSON_OBJECT)

static inline bool json_is_number(const json_t *json) {
    return json_is_integer(json) || json_is(json, TENON_JSON_REAL);
}

static inline bool json_is_true(const json_t *json) {
    return json_is_boolean(json) && json->token->integer;
}

static inline int64_t json_integer_value(const json_t *json) {
    return json_is_integer(json) ? json->token->integer : 0;
}

static inline double json_number_value(const json_t *json) {
    return json_is(json, TENON_JSON_REAL) ? json->token->real : (double)json_integer_value(json);
}

static inline const char *json_string_value(const json_t *json) {
    return json_is_string(json) ? json->token->string : NULL;
}

static inline size_t json_string_length(const json_t *json) {
    return json_is_string(json) ? strlen(json->token->string) : 0;
}

static inline size_t json_array_size(const json_t *json) {
    return json_is_array(json) ? (size_t)json->parts.count : 0;
}

static inline json_t *json_array_get(const json_t *json, size_t index) {
    return index < json_array_size(json) ? json->parts.at[index] : NULL;
}

static inline size_t json_object_size(const json_t *json) {
    return json_is_object(json) ? (size_t)json->parts.count : 0;
}

/* An object's values in order, each of which knows its key. */
static inline json_t *json_object_at(const json_t *json, size_t index) {
    return index < json_object_size(json) ? json->parts.at[index] : NULL;
}

static inline const char *json_key(const json_t *json) {
    return json ? json->token->key : NULL;
}

static inline json_t *json_object_get(const json_t *json, const char *key) {
    if (!key || !json_is_object(json))
        return NULL;
    if (json->by_key)
        return map_get_string(json->by_key, key);
    for (int i = 0; i < json->parts.count; i++)
        if (!strcmp(json_key(json->parts.at[i]), key))
            return json->parts.at[i];
    return NULL;
}

#endif
