/* Writes JSON that is safe inside an HTML script element: printable ASCII, with no angle brackets or ampersands. */
#ifndef TENON_DRIVER_EXPLAIN_JSON_H
#define TENON_DRIVER_EXPLAIN_JSON_H

#include "base/text.h"

/* Each adds a member to the open object, or with a NULL key an element to the open array. */
void json_open(Text *json, const char *key, char bracket);
void json_close(Text *json, char bracket);
void json_number(Text *json, const char *key, double number);
/* Control characters and bytes that are not UTF-8 become a visible \xNN. json_lines keeps newlines. */
void json_string(Text *json, const char *key, const char *string);
void json_lines(Text *json, const char *key, const char *string);

#endif
