/* tenon compare: finds the layer and the pass at which a model's outputs go wrong, and can write a reproducer. */
#include "cli/formats/arrays.h"
#include "cli/model/examples.h"
#include "cli/subcommands/subcommands.h"
#include "cli/support/console.h"
#include "platform/file.h"
#include "platform/folder.h"

#include <string.h>

static void release_comparison(void *comparison) {
    tenon_comparison_free(comparison);
}

/* Without NAME=, a file is for the value whose name it stores, or else for the first output. */
static tenon_status read_references(Job *job, const char *argument, NamedArrays *arrays) {
    const char *sign = !file_exists(argument) ? strrchr(argument, '=') : NULL;
    const char *name = sign ? job_string(job, argument, (size_t)(sign - argument)) : NULL;
    Contents *file = JOB_ARRAY(job, Contents, 1);
    TRY(read_file(job, sign ? sign + 1 : argument, file));
    if (!name && is_npz(file))
        return decode_npz(job, file, arrays);
    *arrays = (NamedArrays){JOB_ARRAY(job, NamedArray, 1), 1};
    TRY(decode_array(job, file, name ? name : "", &arrays->at->tensor));
    const char *own = tenon_tensor_name(arrays->at->tensor);
    arrays->at->name = name || !*own ? name : own;
    return TENON_OK;
}

static tenon_status create_comparison(Job *job, const Arguments *arguments, const Model *model,
                                      tenon_comparison **comparison) {
    NamedArrays *references = JOB_ARRAY(job, NamedArrays, arguments->references.count);
    for (int i = 0; i < arguments->references.count; i++)
        TRY(read_references(job, arguments->references.at[i], &references[i]));
    TRY(tenon_comparison_create(model->source, model->options, comparison, &job->error));
    job_defer(job, release_comparison, *comparison);
    tenon_comparison_set_tolerance(*comparison, arguments->rtol, arguments->atol, arguments->integer_tolerance);
    for (int i = 0; i < arguments->references.count; i++) {
        NamedArrays arrays = references[i];
        for (int j = 0; j < arrays.count; j++)
            TRY(tenon_comparison_add_reference(*comparison, arrays.at[j].name, arrays.at[j].tensor, &job->error));
    }
    return TENON_OK;
}

static tenon_status write_inputs(Job *job, const tenon_comparison *comparison, const char *path) {
    NamedArrays inputs = {0};
    while (tenon_comparison_reproducer_input(comparison, inputs.count))
        inputs.count++;
    inputs.at = JOB_ARRAY(job, NamedArray, inputs.count);
    for (int i = 0; i < inputs.count; i++) {
        const tenon_tensor *tensor = tenon_comparison_reproducer_input(comparison, i);
        inputs.at[i] = (NamedArray){tenon_tensor_name(tensor), tensor};
    }
    return write_arrays(job, path, inputs);
}

static tenon_status write_reproducer(Job *job, tenon_comparison *comparison, const char *folder) {
    char *text;
    TRY(tenon_comparison_reproducer(comparison, &text, &job->error));
    job_own_text(job, text);
    int problem = folder_create_one(folder, false);
    if (problem)
        return job_fail(job, "unwritable-file", "cannot create the folder '%s': %s", folder, strerror(problem));
    Contents contents = {.data = (const uint8_t *)text, .size = strlen(text)};
    TRY(write_file(job, job_format(job, "%s/model.tir", folder), &contents, 1));
    TRY(write_inputs(job, comparison, job_format(job, "%s/inputs.npz", folder)));
    const tenon_tensor *expected = tenon_comparison_expected(comparison);
    if (expected)
        TRY(write_arrays(job, job_format(job, "%s/expected.npz", folder),
                         (NamedArrays){&(NamedArray){tenon_tensor_name(expected), expected}, 1}));
    printf("wrote a reproducer to %s\n", printable(job, folder));
    return TENON_OK;
}

tenon_status subcommand_compare(Job *job, const Arguments *arguments) {
    if (arguments->reproducer && file_exists(arguments->reproducer)) {
        (void)job_fail(job, "unwritable-file", "'%s' exists already", arguments->reproducer);
        return job_help(job, "give --reproducer the name of a new folder");
    }
    Model *model;
    const tenon_tensor **inputs;
    tenon_comparison *comparison;
    TRY(model_open(job, arguments, arguments->operands.at[0], ACCEPT_SOURCE, &model));
    TRY(example_inputs(job, arguments, model, &inputs));
    TRY(create_comparison(job, arguments, model, &comparison));
    TRY(tenon_comparison_run(comparison, inputs, arguments->threads < 0 ? 0 : arguments->threads, &job->error));
    progress_erase();
    const tenon_error *finding = tenon_comparison_finding(comparison);
    if (!finding) {
        printf("the outputs agree with %s, and hold no NaN or infinity\n",
               arguments->references.count ? "the reference" : "-O0");
        return TENON_OK;
    }
    puts(tenon_error_text(finding));
    if (arguments->reproducer)
        TRY(write_reproducer(job, comparison, arguments->reproducer));
    return TENON_FAILED;
}
