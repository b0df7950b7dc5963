/* Has a Keras or TorchScript file exported, with the shapes and example inputs from the command line. */
#include "cli/model/frameworks.h"

#include "cli/model/assignment.h"
#include "cli/model/inputs.h"

#include <inttypes.h>
#include <string.h>

tenon_status framework_status(Job *job, const FrameworkFile *file) {
    if (!file->code)
        return TENON_OK;
    (void)job_fail(job, file->code, "%s", file->message);
    return *file->help ? job_help(job, "%s", file->help) : TENON_FAILED;
}

/* With no --shape, the input is taken for an RGB image of any size. That matters only if an image is given for it. */
static const char *shape_text(Job *job, const FrameworkInput *input, int index) {
    if (input->rank < 0)
        return job_format(job, "1, 3, h%d, w%d", index, index);
    const char *text = "";
    for (int axis = 0; axis < input->rank; axis++)
        text = input->dims[axis] < 0 ? job_format(job, "%s%sd%d_%d", text, axis ? ", " : "", index, axis)
                                     : job_format(job, "%s%s%" PRId64, text, axis ? ", " : "", input->dims[axis]);
    return text;
}

/* As the contents of a string in IR text. */
static const char *escaped(Job *job, const char *name) {
    const char *text = "";
    for (; *name; name++)
        text = job_format(job, "%s\\%03o", text, (unsigned char)*name);
    return text;
}

/* The model has no ports until it is exported. Those of a model that has only its inputs stand in for them, so that
 * arguments are matched to inputs by the same rules before the export and after it. */
static tenon_status stand_in_ports(Job *job, const FrameworkFile *file, const FrameworkInput *inputs, Ports *ports) {
    *ports = (Ports){0};
    if (!file->input_count)
        return TENON_OK;
    const char *text = "tenon-ir 2\n";
    for (int i = 0; i < file->input_count; i++)
        text = job_format(job, "%sinput %%%d \"%s\": float32[%s]\n", text, i, escaped(job, file->input_names[i]),
                          shape_text(job, &inputs[i], i));
    text = job_format(job, "%soutput y = %%0\n", text);
    tenon_source *source;
    TRY(tenon_source_from_memory(text, strlen(text), file->path, NULL, &source, &job->error));
    job_own_source(job, source);
    return source_inputs(job, source, NULL, ports);
}

static tenon_status gather_shapes(Job *job, Words shapes, Ports ports, FrameworkInput *inputs) {
    for (int i = 0; i < shapes.count; i++) {
        ShapeAssignment *shape = JOB_ARRAY(job, ShapeAssignment, 1);
        TRY(parse_shape_assignment(job, ports, shapes.at[i], shape));
        inputs[shape->input] = (FrameworkInput){.rank = shape->rank, .dims = shape->dims, .symbols = shape->symbols};
    }
    return TENON_OK;
}

static tenon_status gather_inputs(Job *job, const Arguments *arguments, const FrameworkFile *file,
                                  FrameworkInput *inputs, Ports *ports) {
    for (int i = 0; i < file->input_count; i++)
        inputs[i].rank = -1;
    TRY(stand_in_ports(job, file, inputs, ports));
    TRY(gather_shapes(job, arguments->shapes, *ports, inputs));
    if (!file->needs_examples)
        return TENON_OK;
    TRY(stand_in_ports(job, file, inputs, ports)); /* now with the shapes, which decide how an image is laid out */
    for (int i = 0; i < arguments->constants.count; i++) {
        const char *value;
        int input = match_assignment(*ports, arguments->constants.at[i], &value);
        if (input >= 0)
            inputs[input].constant = value;
    }
    if (!arguments->inputs.count)
        return TENON_OK;
    Datum *given;
    TRY(read_inputs(job, arguments, *ports, &given));
    for (int i = 0; i < file->input_count; i++)
        inputs[i].example = datum_first(given[i]);
    return TENON_OK;
}

/* An argument that is not a tensor is fixed by the export, and so is not among the exported model's inputs. */
static tenon_status drop_fixed_constants(Job *job, Ports parameters, Export *export) {
    Ports ports;
    TRY(source_inputs(job, export->source, NULL, &ports));
    Words rest = {JOB_ARRAY(job, const char *, export->constants.count), 0};
    for (int i = 0; i < export->constants.count; i++) {
        const char *text = export->constants.at[i], *value;
        if (match_assignment(parameters, text, &value) < 0 || match_assignment(ports, text, &value) >= 0)
            rest.at[rest.count++] = text;
    }
    export->constants = rest;
    return TENON_OK;
}

tenon_status export_with_framework(Job *job, const Arguments *arguments, const char *path, Export *export) {
    *export = (Export){.constants = arguments->constants};
    const Frameworks *frameworks = arguments->frameworks;
    if (!frameworks)
        return TENON_OK;
    FrameworkFile file = {.path = path};
    frameworks->identify(&file);
    if (!file.format)
        return framework_status(job, &file);
    if (!arguments->trust) {
        (void)job_fail(job, "untrusted-model", "'%s' is a %s file, and loading one can run code that it contains", path,
                       file.format);
        return job_help(job,
                        "if you trust it as you would a program, add --trust; an ONNX or .pt2 file needs no trust");
    }
    TRY(protect_file(job, path));
    frameworks->load(&file);
    TRY(framework_status(job, &file));
    FrameworkInput *inputs = JOB_ARRAY(job, FrameworkInput, file.input_count);
    Ports parameters;
    TRY(gather_inputs(job, arguments, &file, inputs, &parameters));
    frameworks->export(&file, inputs);
    TRY(framework_status(job, &file));
    TRY(tenon_source_from_memory(file.bytes, file.size, path, NULL, &export->source, &job->error));
    job_own_source(job, export->source);
    export->took_examples = file.needs_examples;
    return file.needs_examples ? drop_fixed_constants(job, parameters, export) : TENON_OK;
}
