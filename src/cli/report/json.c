/* Lists a report's tokens, for the library to write as JSON. */
#include "cli/report/json.h"

#include "cli/support/console.h"

#include <string.h>

static void add(Report *report, tenon_json_token token) {
    if (report->count == report->capacity) {
        report->capacity = 2 * report->capacity + 64;
        tenon_json_token *grown = JOB_ARRAY(report->job, tenon_json_token, report->capacity);
        report->tokens = report->count ? memcpy(grown, report->tokens, report->count * sizeof token) : grown;
    }
    report->tokens[report->count++] = token;
}

Report report_begin(Job *job, int version) {
    Report report = {.job = job};
    report_object(&report, NULL);
    report_integer(&report, "version", version);
    return report;
}

tenon_status report_print(Report *report) {
    Job *job = report->job;
    report_end(report);
    char *text;
    TRY(tenon_json_write(report->tokens, report->count, &text, &job->error));
    job_own_text(job, text);
    progress_erase();
    if (puts(text) == EOF || fflush(stdout))
        return job_fail(job, "unwritable-file", "cannot write the JSON report");
    return TENON_OK;
}

void report_object(Report *report, const char *key) {
    add(report, (tenon_json_token){.kind = TENON_JSON_OBJECT, .key = key});
}

void report_array(Report *report, const char *key) {
    add(report, (tenon_json_token){.kind = TENON_JSON_ARRAY, .key = key});
}

void report_null(Report *report, const char *key) {
    add(report, (tenon_json_token){.kind = TENON_JSON_NULL, .key = key});
}

void report_integer(Report *report, const char *key, int64_t integer) {
    add(report, (tenon_json_token){.kind = TENON_JSON_INTEGER, .key = key, .integer = integer});
}

void report_real(Report *report, const char *key, double real) {
    add(report, (tenon_json_token){.kind = TENON_JSON_REAL, .key = key, .real = real});
}

void report_string(Report *report, const char *key, const char *string) {
    add(report, (tenon_json_token){.kind = string ? TENON_JSON_STRING : TENON_JSON_NULL, .key = key, .string = string});
}

void report_end(Report *report) {
    add(report, (tenon_json_token){.kind = TENON_JSON_END});
}
