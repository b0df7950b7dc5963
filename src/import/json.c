/* Parses JSON into a tree that lives in the compilation's arena. */
#include "import/json.h"

#include "base/encoding.h"
#include "base/text.h"

enum { MOST_DEPTH = 2048, MOST_KEYS_TO_SCAN = 16 };

static Status explain(Diagnostic *diagnostic, const char *name, tenon_reply_status status, const char *reason) {
    if (status == TENON_REPLY_OUT_OF_MEMORY)
        return diagnose(diagnostic, "out-of-memory", "there is not enough memory to read '%s'", name);
    if (status == TENON_REPLY_TRUNCATED)
        diagnose(diagnostic, "truncated-file", "'%s' is truncated: its JSON breaks off in %s", name, reason);
    else
        diagnose(diagnostic, "invalid-model", "'%s' is not valid JSON: %s", name, reason);
    return diagnose_help(diagnostic, "download or export it again");
}

static void index_keys(Arena *arena, json_t *object) {
    object->by_key = arena_copy(arena, &(Map){.arena = arena}, sizeof(Map));
    for (int i = 0; i < object->parts.count; i++)
        map_put_string(object->by_key, json_key(object->parts.at[i]), object->parts.at[i]);
}

/* Consumes the tokens of one value. Returns NULL if it is nested too deeply. */
static json_t *take_value(Arena *arena, const tenon_json_token **next, int depth) {
    json_t *value = ARENA_NEW(arena, json_t);
    value->token = (*next)++;
    if (!json_is_array(value) && !json_is_object(value))
        return value;
    while ((*next)->kind != TENON_JSON_END) {
        json_t *part = depth < MOST_DEPTH ? take_value(arena, next, depth + 1) : NULL;
        if (!part)
            return NULL;
        LIST_PUSH(arena, value->parts, part);
    }
    ++*next;
    if (json_object_size(value) > MOST_KEYS_TO_SCAN)
        index_keys(arena, value);
    return value;
}

Status import_json(Context *context, Span text, const char *name, json_t **root) {
    const uint8_t *start = (const uint8_t *)skip_byte_order_mark((const char *)text.data, text.size);
    tenon_reply reply = {0};
    tenon_get_codecs()->parse_json(start, text.size - (size_t)(start - text.data), &reply);
    if (reply.release)
        arena_defer(context->arena, reply.release, reply.owner);
    if (reply.status != TENON_REPLY_OK)
        return explain(&context->diagnostic, name, reply.status, reply.reason);
    const tenon_json_token *tokens = reply.items;
    *root = take_value(context->arena, &tokens, 0);
    return *root ? STATUS_OK : explain(&context->diagnostic, name, TENON_REPLY_FAILED, "it is nested too deeply");
}
