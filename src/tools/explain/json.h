/* Writes JSON that is safe inside an HTML script element: printable ASCII, with no angle brackets or ampersands. */
#ifndef TENON_TOOLS_EXPLAIN_JSON_H
#define TENON_TOOLS_EXPLAIN_JSON_H

#include "base/text.h"

/* Each adds a member to the open object, or with a NULL key an element to the open array. None may share a name with
 * a function of Jansson, which the command links beside them. */
void json_open(Text *json, const char *key, char bracket);
void json_close(Text *json, char bracket);
void json_put_number(Text *json, const char *key, double number);
/* Control characters and bytes that are not UTF-8 become a visible \xNN. json_put_lines keeps newlines. */
void json_put_string(Text *json, const char *key, const char *string);
void json_put_lines(Text *json, const char *key, const char *string);

#endif
