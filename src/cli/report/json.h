/* Builds a JSON report, and prints it. */
#ifndef TENON_CLI_REPORT_JSON_H
#define TENON_CLI_REPORT_JSON_H

#include "cli/support/job.h"
#include "tenon/codecs.h"

typedef struct Report {
    Job *job;
    tenon_json_token *tokens;
    size_t count, capacity;
} Report;

/* An open object, whose first member is the format's "version". */
Report report_begin(Job *job, int version);
/* Closes that object, and prints it to standard output. */
tenon_status report_print(Report *report);

/* Each adds a member to the open object, or with a NULL key an element to the open array. Strings are borrowed. */
void report_object(Report *report, const char *key);
void report_array(Report *report, const char *key);
void report_null(Report *report, const char *key);
void report_integer(Report *report, const char *key, int64_t integer);
/* One that is not finite becomes null. */
void report_real(Report *report, const char *key, double real);
/* NULL becomes null. */
void report_string(Report *report, const char *key, const char *string);
/* Closes an object or an array. */
void report_end(Report *report);

#endif
