/* JSON, through Jansson. It bounds the depth of what it parses, and so the recursion here. */
#include "codecs/native.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

typedef struct Document {
    json_t *root;
    tenon_json_token tokens[];
} Document;

static void release_document(void *owner) {
    json_decref(((Document *)owner)->root);
    free(owner);
}

static tenon_json_kind kind_of(const json_t *value) {
    static const tenon_json_kind kinds[] = {
        [JSON_OBJECT] = TENON_JSON_OBJECT,   [JSON_ARRAY] = TENON_JSON_ARRAY, [JSON_STRING] = TENON_JSON_STRING,
        [JSON_INTEGER] = TENON_JSON_INTEGER, [JSON_REAL] = TENON_JSON_REAL,   [JSON_TRUE] = TENON_JSON_BOOLEAN,
        [JSON_FALSE] = TENON_JSON_BOOLEAN,   [JSON_NULL] = TENON_JSON_NULL};
    return kinds[json_typeof(value)];
}

/* Appends to the `count` tokens that there are, and returns the new count. With no `tokens` it only counts. */
static size_t list_tokens(json_t *value, const char *key, tenon_json_token *tokens, size_t count) {
    if (tokens)
        tokens[count] = (tenon_json_token){kind_of(value), key, json_string_value(value),
                                           json_is_true(value) ? 1 : json_integer_value(value), json_real_value(value)};
    count++;
    if (!json_is_array(value) && !json_is_object(value))
        return count;
    for (size_t i = 0; i < json_array_size(value); i++)
        count = list_tokens(json_array_get(value, i), NULL, tokens, count);
    for (void *entry = json_object_iter(value); entry; entry = json_object_iter_next(value, entry))
        count = list_tokens(json_object_iter_value(entry), json_object_iter_key(entry), tokens, count);
    if (tokens)
        tokens[count] = (tenon_json_token){.kind = TENON_JSON_END};
    return count + 1;
}

static void explain(const json_error_t *error, size_t size, tenon_reply *reply) {
    if (json_error_code(error) == json_error_out_of_memory) {
        reply->status = TENON_REPLY_OUT_OF_MEMORY;
    } else if (json_error_code(error) == json_error_premature_end_of_input || (size_t)error->position == size) {
        reply->status = TENON_REPLY_TRUNCATED;
        snprintf(reply->reason, sizeof reply->reason, "line %d", error->line);
    } else {
        snprintf(reply->reason, sizeof reply->reason, "line %d, column %d: %s", error->line, error->column,
                 error->text);
    }
}

void jansson_parse(const void *text, size_t size, tenon_reply *reply) {
    json_error_t error;
    json_t *root = json_loadb(size ? text : "", size, JSON_DECODE_ANY, &error);
    if (!root) {
        explain(&error, size, reply);
        return;
    }
    size_t count = list_tokens(root, NULL, NULL, 0);
    Document *document = malloc(sizeof *document + count * sizeof *document->tokens);
    if (!document) {
        json_decref(root);
        reply->status = TENON_REPLY_OUT_OF_MEMORY;
        return;
    }
    document->root = root;
    list_tokens(root, NULL, document->tokens, 0);
    *reply = (tenon_reply){TENON_REPLY_OK, document->tokens, count, document, release_document, ""};
}
