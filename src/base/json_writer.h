/* Writes JSON as printable ASCII, whatever the locale. */
#ifndef TENON_BASE_JSON_WRITER_H
#define TENON_BASE_JSON_WRITER_H

#include "base/text.h"
#include "tenon/codecs.h"

/* Compact JSON that is safe inside an HTML script element: it has no angle brackets or ampersands.
 *
 * Each function adds a member to the open object, or with a NULL key an element to the open array. None may share a
 * name with a function of Jansson, which is linked beside them. */
void json_open(Text *json, const char *key, char bracket);
void json_close(Text *json, char bracket);
/* Whole numbers are exact, and others have 7 digits. NaN and infinities become null. */
void json_put_number(Text *json, const char *key, double number);
/* Control characters and bytes that are not UTF-8 become a visible \xNN. json_put_lines keeps newlines. */
void json_put_string(Text *json, const char *key, const char *string);
void json_put_lines(Text *json, const char *key, const char *string);

/* A whole document, indented, for tools to read. Reals have 12 digits, and strings keep their control characters. */
void json_put_document(Text *json, const tenon_json_token *tokens, size_t count);

#endif
