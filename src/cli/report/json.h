/* What the JSON reports share. Only files that are left out without Jansson include this. */
#ifndef TENON_CLI_REPORT_JSON_H
#define TENON_CLI_REPORT_JSON_H

#include "cli/console.h"

#include <jansson.h>

/* JSON can only hold Unicode, and names may be any bytes. */
static inline json_t *text_json(Job *job, const char *text) {
    json_t *string = json_string(text);
    return string ? string : json_string(printable(job, text));
}

#endif
