/* Lists a report's tokens, for the JSON codec to print. */
#include "cli/report/json.h"

#include "cli/console.h"

#include <math.h>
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
    static const char problem[] = "cannot write the JSON report";
    Job *job = report->job;
    if (!tenon_get_codecs()->print_json)
        return refuse_absent(job, "--json", "Jansson", "libjansson-dev");
    report_end(report);
    tenon_reply text = {0};
    tenon_get_codecs()->print_json(report->tokens, report->count, &text);
    TRY(take_reply(job, &text, "unwritable-file", problem));
    progress_erase();
    if (fwrite(text.items, 1, text.count, stdout) != text.count || putchar('\n') == EOF || fflush(stdout))
        return job_fail(job, "unwritable-file", "%s", problem);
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
    add(report,
        (tenon_json_token){.kind = isfinite(real) ? TENON_JSON_REAL : TENON_JSON_NULL, .key = key, .real = real});
}

/* JSON can only hold Unicode, and names may be any bytes. */
void report_string(Report *report, const char *key, const char *string) {
    if (string && !is_utf8(string))
        string = printable(report->job, string);
    add(report, (tenon_json_token){.kind = string ? TENON_JSON_STRING : TENON_JSON_NULL, .key = key, .string = string});
}

void report_end(Report *report) {
    add(report, (tenon_json_token){.kind = TENON_JSON_END});
}
