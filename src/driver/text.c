/* The public text functions, which the command and the Python package share: spelling, encodings and JSON. */
#include "base/encoding.h"
#include "base/json_writer.h"
#include "base/spelling.h"
#include "driver/call.h"

#include <string.h>

const char *tenon_nearest_name(const char *word, const char *const *names, int count) {
    return word && names ? nearest_name(word, names, count) : NULL;
}

typedef struct Decoding {
    Span file;
    const char *encoding;
    char **text;
} Decoding;

static Status decode(Context *context, void *data) {
    const Decoding *decoding = data;
    const char *encoding = decoding->encoding ? decoding->encoding : encoding_of(decoding->file);
    Span span;
    Decoded decoded = decode_text(context->arena, decoding->file, encoding, &span);
    if (decoded == UNKNOWN_ENCODING)
        return diagnose(&context->diagnostic, "invalid-argument", "there is no encoding '%s'", encoding);
    const char *text = (const char *)span.data;
    if (decoded == DECODED_ALL && strlen(text) == span.size)
        return hand_over_text(context, &(Text){.data = (char *)text}, decoding->text);
    int line = 1;
    for (; *text; text++)
        line += *text == '\n';
    return diagnose(&context->diagnostic, "unreadable-file", "not a text file in %s: see line %d", encoding, line);
}

tenon_status tenon_text_decode(const void *bytes, size_t size, const char *encoding, char **text, tenon_error **error) {
    if (!bytes || !text)
        return error_null_argument(error, __func__);
    return call_guarded(decode, &(Decoding){{bytes, size}, encoding, text}, NULL, error);
}

typedef struct Document {
    const tenon_json_token *tokens;
    size_t count;
    char **text;
} Document;

static Status write_document(Context *context, void *data) {
    const Document *document = data;
    Text json = {.arena = context->arena};
    json_put_document(&json, document->tokens, document->count);
    return hand_over_text(context, &json, document->text);
}

tenon_status tenon_json_write(const tenon_json_token *tokens, size_t count, char **text, tenon_error **error) {
    if (!tokens || !text)
        return error_null_argument(error, __func__);
    return call_guarded(write_document, &(Document){tokens, count, text}, NULL, error);
}
