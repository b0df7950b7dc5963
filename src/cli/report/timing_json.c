/* Prints a benchmark as JSON. Keys may be added; changing one needs a new "version". */
#include "cli/report/timing.h"

#include "cli/report/json.h"

enum { FORMAT_VERSION = 1 };

static void add_inputs(Report *report, NamedArrays inputs) {
    report_array(report, "inputs");
    for (const NamedArray *input = inputs.at; input < inputs.at + inputs.count; input++) {
        report_object(report, NULL);
        report_string(report, "name", input->name);
        report_array(report, "shape");
        for (int axis = 0; axis < tenon_tensor_rank(input->tensor); axis++)
            report_integer(report, NULL, tenon_tensor_dims(input->tensor)[axis]);
        report_end(report);
        report_end(report);
    }
    report_end(report);
}

static void add_roofline(Report *report, const Timing *timing) {
    if (!timing->steps || timing->device) {
        report_null(report, "limits");
        return;
    }
    report_object(report, "limits");
    report_real(report, "flops", timing->roofline.flops);
    report_real(report, "bfloat16_flops", timing->roofline.bfloat16_flops);
    report_real(report, "bytes", timing->roofline.bytes);
    report_end(report);
}

static void add_steps(Report *report, const Timing *timing) {
    if (!timing->steps) {
        report_null(report, "steps");
        return;
    }
    report_array(report, "steps");
    for (const StepTiming *step = timing->steps; step < timing->steps + timing->step_count; step++) {
        report_object(report, NULL);
        report_string(report, "layers", tenon_step_layers(step->step));
        report_string(report, "algorithm", tenon_step_algorithm(step->step));
        report_real(report, "ms", step->seconds * 1e3);
        report_real(report, "calls", step->calls);
        report_real(report, "tasks", step->tasks);
        report_real(report, "flops", step->flops);
        report_real(report, "bytes", step->bytes);
        report_real(report, "limit_ms", step->roofline_seconds * 1e3);
        report_string(report, "bound", step->bound);
        report_end(report);
    }
    report_end(report);
}

tenon_status print_timing_json(Job *job, const Timing *timing) {
    Report report = report_begin(job, FORMAT_VERSION);
    report_string(&report, "model", timing->path);
    report_string(&report, "target", tenon_model_target(timing->model));
    report_string(&report, "device", timing->device);
    report_integer(&report, "threads", timing->threads);
    add_inputs(&report, timing->inputs);
    report_integer(&report, "weight_bytes", tenon_model_weight_bytes(timing->model));
    report_integer(&report, "memory_bytes", (int64_t)timing->memory_bytes);
    report_integer(&report, "runs", timing->runs);
    report_real(&report, "min_ms", timing->least * 1e3);
    report_real(&report, "median_ms", timing->median * 1e3);
    report_real(&report, "mean_ms", timing->mean * 1e3);
    report_real(&report, "max_ms", timing->most * 1e3);
    add_roofline(&report, timing);
    add_steps(&report, timing);
    return report_print(&report);
}
