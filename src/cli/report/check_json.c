/* Prints errors and signatures as JSON, through Jansson. Keys may be added; changing one needs a new "version". */
#include "cli/report/check.h"

#include "cli/report/json.h"

enum { FORMAT_VERSION = 1 };

static bool print_report(json_t *report) {
    progress_erase();
    bool printed = report && !json_dumpf(report, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII) && putchar('\n') != EOF;
    json_decref(report);
    return printed && !fflush(stdout);
}

static json_t *shape_json(Job *job, const tenon_port *port) {
    json_t *shape = tenon_port_rank(port) < 0 ? json_null() : json_array();
    for (int axis = 0; axis < tenon_port_rank(port); axis++) {
        const char *symbol = tenon_port_dim_symbol(port, axis);
        json_array_append_new(shape, symbol ? text_json(job, symbol) : json_integer(tenon_port_dim(port, axis)));
    }
    return shape;
}

static json_t *ports_json(Job *job, const Ports *ports) {
    json_t *list = ports ? json_array() : NULL;
    for (int i = 0; ports && i < ports->count; i++) {
        const tenon_port *port = ports->at[i];
        json_array_append_new(list,
                              json_pack("{so so ss so}", "name", text_json(job, tenon_port_name(port)), "type",
                                        text_json(job, tenon_port_type_text(port)), "dtype",
                                        tenon_dtype_name(tenon_port_dtype(port)), "shape", shape_json(job, port)));
    }
    return list;
}

tenon_status print_success_json(Job *job, const Ports *inputs, const Ports *outputs) {
    json_t *report = json_pack("{si s[] so* so*}", "version", FORMAT_VERSION, "errors", "inputs",
                               ports_json(job, inputs), "outputs", ports_json(job, outputs));
    return print_report(report) ? TENON_OK : job_fail(job, "unwritable-file", "cannot write the JSON report");
}

static json_t *notes_json(Job *job, const tenon_error *error) {
    json_t *list = json_array();
    for (int i = 0; error && i < tenon_error_note_count(error); i++)
        json_array_append_new(list, text_json(job, tenon_error_note(error, i)));
    return list;
}

static json_t *path_json(Job *job, const tenon_error *error) {
    json_t *list = json_array();
    for (int i = 0; error && i < tenon_error_path_count(error); i++)
        json_array_append_new(list, json_pack("{so so so}", "layer", text_json(job, tenon_error_path_layer(error, i)),
                                              "op", text_json(job, tenon_error_path_op(error, i)), "type",
                                              text_json(job, tenon_error_path_type(error, i))));
    return list;
}

/* `error` is NULL for a failure of the command's own. */
static json_t *error_json(Job *job, const tenon_error *error) {
    const char *message = error ? tenon_error_message(error) : job->message;
    const char *help = job->help ? job->help : error ? tenon_error_help(error) : "";
    return json_pack("{so so so so so so so}", "code", text_json(job, error ? tenon_error_code(error) : job->code),
                     "layer", text_json(job, error ? tenon_error_layer(error) : ""), "op",
                     text_json(job, error ? tenon_error_op(error) : ""), "message",
                     text_json(job, job->subject ? job_format(job, "%s: %s", job->subject, message) : message), "notes",
                     notes_json(job, error), "help", text_json(job, help), "path", path_json(job, error));
}

bool print_failure_json(Job *job) {
    json_t *errors = json_array();
    const tenon_error *error = job->error;
    do
        json_array_append_new(errors, error_json(job, error));
    while (error && (error = tenon_error_next(error)));
    return print_report(json_pack("{si so}", "version", FORMAT_VERSION, "errors", errors));
}
