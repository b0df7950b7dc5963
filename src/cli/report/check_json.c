/* Prints errors and signatures as JSON. Keys may be added; changing one needs a new "version". */
#include "cli/report/check.h"

#include "cli/report/json.h"

enum { FORMAT_VERSION = 1 };

static void add_shape(Report *report, const tenon_port *port) {
    if (tenon_port_rank(port) < 0) {
        report_null(report, "shape");
        return;
    }
    report_array(report, "shape");
    for (int axis = 0; axis < tenon_port_rank(port); axis++) {
        if (tenon_port_dim_symbol(port, axis))
            report_string(report, NULL, tenon_port_dim_symbol(port, axis));
        else
            report_integer(report, NULL, tenon_port_dim(port, axis));
    }
    report_end(report);
}

static void add_ports(Report *report, const char *key, const Ports *ports) {
    if (!ports)
        return;
    report_array(report, key);
    for (int i = 0; i < ports->count; i++) {
        const tenon_port *port = ports->at[i];
        report_object(report, NULL);
        report_string(report, "name", tenon_port_name(port));
        report_string(report, "type", tenon_port_type_text(port));
        report_string(report, "dtype", tenon_dtype_name(tenon_port_dtype(port)));
        add_shape(report, port);
        report_end(report);
    }
    report_end(report);
}

static void add_requirements(Report *report, const tenon_signature *signature) {
    if (!signature || !tenon_signature_requirement_count(signature))
        return;
    report_array(report, "requirements");
    for (int i = 0; i < tenon_signature_requirement_count(signature); i++)
        report_string(report, NULL, tenon_signature_requirement(signature, i));
    report_end(report);
}

tenon_status print_success_json(Job *job, const Ports *inputs, const Ports *outputs, const tenon_signature *signature) {
    Report report = report_begin(job, FORMAT_VERSION);
    report_array(&report, "errors");
    report_end(&report);
    add_ports(&report, "inputs", inputs);
    add_ports(&report, "outputs", outputs);
    add_requirements(&report, signature);
    return report_print(&report);
}

static void add_path(Report *report, const tenon_error *error) {
    report_array(report, "path");
    for (int i = 0; error && i < tenon_error_path_count(error); i++) {
        report_object(report, NULL);
        report_string(report, "layer", tenon_error_path_layer(error, i));
        report_string(report, "op", tenon_error_path_op(error, i));
        report_string(report, "type", tenon_error_path_type(error, i));
        report_end(report);
    }
    report_end(report);
}

/* `error` is NULL for a failure of the command's own. */
static void add_error(Report *report, const Job *failed, const tenon_error *error) {
    const char *message = error ? tenon_error_message(error) : failed->message;
    report_object(report, NULL);
    report_string(report, "code", error ? tenon_error_code(error) : failed->code);
    report_string(report, "layer", error ? tenon_error_layer(error) : "");
    report_string(report, "op", error ? tenon_error_op(error) : "");
    report_string(report, "message",
                  failed->subject ? job_format(report->job, "%s: %s", failed->subject, message) : message);
    report_array(report, "notes");
    for (int i = 0; error && i < tenon_error_note_count(error); i++)
        report_string(report, NULL, tenon_error_note(error, i));
    report_end(report);
    report_string(report, "help", failed->help ? failed->help : error ? tenon_error_help(error) : "");
    add_path(report, error);
    report_end(report);
}

/* Printing has a job of its own, so that an error in it cannot replace the one being reported. */
bool print_failure_json(Job *job) {
    Job printing = {0};
    Report report = report_begin(&printing, FORMAT_VERSION);
    report_array(&report, "errors");
    const tenon_error *error = job->error;
    do
        add_error(&report, job, error);
    while (error && (error = tenon_error_next(error)));
    report_end(&report);
    bool is_printed = report_print(&report) == TENON_OK;
    job_end(&printing);
    return is_printed;
}
