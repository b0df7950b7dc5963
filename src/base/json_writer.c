/* Writes JSON: piece by piece for an HTML page, or as an indented document. */
#include "base/json_writer.h"

#include "runtime/utf8.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

typedef enum { PAGE_STRING, PAGE_LINES, DOCUMENT_STRING } StringStyle;

enum { PAGE_DIGITS = 7, DOCUMENT_DIGITS = 12, INDENT = 2 };

static void put_real(Text *json, double number, int digits) {
    if (!isfinite(number)) {
        text_put(json, "null");
        return;
    }
    char text[48];
    snprintf(text, sizeof text, "%.*g", digits, number);
    /* The locale's decimal point may be a comma, or several bytes. */
    size_t whole = strspn(text, "-0123456789"), point = strcspn(text + whole, "0123456789e");
    text_format(json, "%.*s%s%s", (int)whole, text, point ? "." : text[whole] ? "" : ".0", text + whole + point);
}

static void put_character(Text *json, int32_t character, StringStyle style) {
    if (character > 0xffff) {
        uint32_t above = (uint32_t)character - 0x10000;
        text_format(json, "\\u%04" PRIx32 "\\u%04" PRIx32, 0xd800 + (above >> 10), 0xdc00 + (above & 0x3ff));
    } else if (character == '\n') {
        text_put(json, "\\n");
    } else if (character < ' ' || character > '~' || (style != DOCUMENT_STRING && strchr("\"\\<>&", character))) {
        text_format(json, "\\u%04" PRIx32, (uint32_t)character);
    } else {
        text_format(json, "%s%c", character == '"' || character == '\\' ? "\\" : "", (char)character);
    }
}

static void put_string(Text *json, const char *string, StringStyle style) {
    text_put(json, "\"");
    while (*string) {
        int32_t character = utf8_take(&string);
        bool is_control = character < ' ' || (character >= 0x7f && character < 0xa0);
        bool is_kept = style == DOCUMENT_STRING || (style == PAGE_LINES && character == '\n');
        if (character < 0)
            text_format(json, "\\\\x%02x", (unsigned char)*string++);
        else if (is_control && !is_kept)
            text_format(json, "\\\\x%02" PRIx32, (uint32_t)character);
        else
            put_character(json, character, style);
    }
    text_put(json, "\"");
}

static bool is_first_item(const Text *json) {
    return !json->length || strchr("[{", json->data[json->length - 1]);
}

static void begin_item(Text *json, const char *key) {
    if (!is_first_item(json))
        text_put(json, ",");
    if (key) {
        put_string(json, key, PAGE_STRING);
        text_put(json, ":");
    }
}

void json_open(Text *json, const char *key, char bracket) {
    begin_item(json, key);
    text_append(json, &bracket, 1);
}

void json_close(Text *json, char bracket) {
    text_append(json, &bracket, 1);
}

void json_put_number(Text *json, const char *key, double number) {
    begin_item(json, key);
    if (isfinite(number) && number == floor(number))
        text_format(json, "%.0f", number);
    else
        put_real(json, number, PAGE_DIGITS);
}

void json_put_string(Text *json, const char *key, const char *string) {
    begin_item(json, key);
    put_string(json, string, PAGE_STRING);
}

void json_put_lines(Text *json, const char *key, const char *string) {
    begin_item(json, key);
    put_string(json, string, PAGE_LINES);
}

static void put_scalar(Text *json, const tenon_json_token *token) {
    if (token->kind == TENON_JSON_STRING)
        put_string(json, token->string, DOCUMENT_STRING);
    else if (token->kind == TENON_JSON_REAL)
        put_real(json, token->real, DOCUMENT_DIGITS);
    else if (token->kind == TENON_JSON_INTEGER)
        text_format(json, "%" PRId64, token->integer);
    else
        text_put(json, token->kind == TENON_JSON_NULL ? "null" : token->integer ? "true" : "false");
}

void json_put_document(Text *json, const tenon_json_token *tokens, size_t count) {
    LIST(char) closers = {0}; /* of the arrays and objects that are open */
    for (const tenon_json_token *token = tokens; token < tokens + count; token++) {
        if (token->kind == TENON_JSON_END) {
            if (!closers.count)
                return;
            closers.count--;
            if (!is_first_item(json))
                text_format(json, "\n%*s", INDENT * closers.count, "");
            json_close(json, closers.at[closers.count]);
            continue;
        }
        if (closers.count)
            text_format(json, "%s\n%*s", is_first_item(json) ? "" : ",", INDENT * closers.count, "");
        if (token->key) {
            put_string(json, token->key, DOCUMENT_STRING);
            text_put(json, ": ");
        }
        if (token->kind == TENON_JSON_ARRAY || token->kind == TENON_JSON_OBJECT) {
            text_put(json, token->kind == TENON_JSON_ARRAY ? "[" : "{");
            LIST_PUSH(json->arena, closers, token->kind == TENON_JSON_ARRAY ? ']' : '}');
        } else {
            put_scalar(json, token);
        }
    }
}
