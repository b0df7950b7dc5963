/* Writes JSON for the page. A build may lack the JSON codec, whose text is not safe inside HTML anyway. */
#include "tools/explain/json.h"

#include "runtime/utf8.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static void begin(Text *json, const char *key) {
    if (json->length && !strchr("[{", json->data[json->length - 1]))
        text_put(json, ",");
    if (key)
        text_format(json, "\"%s\":", key);
}

void json_open(Text *json, const char *key, char bracket) {
    begin(json, key);
    text_append(json, &bracket, 1);
}

void json_close(Text *json, char bracket) {
    text_append(json, &bracket, 1);
}

/* As an integer and an exponent, because the caller's locale may have another decimal point. */
void json_put_number(Text *json, const char *key, double number) {
    enum { DIGITS = 6 };
    begin(json, key);
    if (!isfinite(number)) {
        text_put(json, "null");
    } else if (number == floor(number)) {
        text_format(json, "%.0f", number);
    } else {
        int exponent = (int)floor(log10(fabs(number))) - DIGITS;
        text_format(json, "%.0fe%d", number / pow(10, exponent), exponent);
    }
}

static void put_character(Text *json, int32_t character) {
    if (character > 0xffff) {
        uint32_t above = (uint32_t)character - 0x10000;
        text_format(json, "\\u%04" PRIx32 "\\u%04" PRIx32, 0xd800 + (above >> 10), 0xdc00 + (above & 0x3ff));
    } else if (character == '\n') {
        text_put(json, "\\n");
    } else if (character > '~' || strchr("\"\\<>&", character)) {
        text_format(json, "\\u%04" PRIx32, (uint32_t)character);
    } else {
        text_append(json, &(char){(char)character}, 1);
    }
}

static void put_string(Text *json, const char *key, const char *string, bool keeps_newlines) {
    begin(json, key);
    text_put(json, "\"");
    while (*string) {
        int32_t character = utf8_take(&string);
        bool is_control = character < ' ' || (character >= 0x7f && character < 0xa0);
        if (character < 0)
            character = (unsigned char)*string++;
        if (is_control && !(keeps_newlines && character == '\n'))
            text_format(json, "\\\\x%02" PRIx32, (uint32_t)character);
        else
            put_character(json, character);
    }
    text_put(json, "\"");
}

void json_put_string(Text *json, const char *key, const char *string) {
    put_string(json, key, string, false);
}

void json_put_lines(Text *json, const char *key, const char *string) {
    put_string(json, key, string, true);
}
