/* tenon test: runs cases, each a folder with model.onnx and test_data_set_N/{input,output}_N.pb. */
#include "cli/formats/arrays.h"
#include "cli/model/assignment.h"
#include "cli/model/runner.h"
#include "cli/subcommands/subcommands.h"
#include "cli/support/console.h"
#include "platform/file.h"
#include "platform/folder.h"
#include "platform/path.h"

#include <stdlib.h>
#include <string.h>

#define DATA_SET "test_data_set_"

typedef struct Tally {
    const Arguments *arguments;
    int passed, failed;
} Tally;

/* The folders being searched, innermost first, so that a link back to one of them is not followed for ever. */
typedef struct Ancestor {
    FileInfo info;
    const struct Ancestor *parent;
} Ancestor;

static const char *join_path(Job *job, const char *folder, const char *name) {
    size_t length = strlen(folder);
    return job_format(job, "%s%s%s", folder, length && folder[length - 1] == '/' ? "" : "/", name);
}

/* The names of the folders in `folder`, with numbers in their natural order. Hidden ones are left out. */
static tenon_status list_folders(Job *job, const char *folder, Words *names) {
    FolderListing *listing = JOB_ARRAY(job, FolderListing, 1);
    int problem = folder_list(folder, FOLDER_NATURAL, listing);
    if (problem)
        return job_fail(job, "unreadable-file", "cannot read the folder '%s': %s", folder, strerror(problem));
    job_defer(job, folder_listing_free, listing);
    *names = (Words){JOB_ARRAY(job, const char *, listing->count), 0};
    for (int i = 0; i < listing->count; i++) {
        const char *name = listing->names[i];
        if (name[0] != '.' && file_has_kind(join_path(job, folder, name), FILE_KIND_FOLDER))
            names->at[names->count++] = name;
    }
    return TENON_OK;
}

static bool is_data_set(const char *name) {
    return !strncmp(name, DATA_SET, strlen(DATA_SET));
}

/* Whether each file has the name of a different port. */
static bool names_match(Ports ports, const Datum *files) {
    for (int i = 0; i < ports.count; i++) {
        if (find_port(ports, files[i].name) < 0)
            return false;
        for (int j = 0; j < i; j++)
            if (!strcmp(files[i].name, files[j].name))
                return false;
    }
    return true;
}

/* Reads ROLE_0.pb, ROLE_1.pb... and gives one for each port: by name if they all have one, and otherwise in order.
 * A file does not say whether it holds a tensor, a sequence or an optional, so the port in its position decides. */
static tenon_status read_data(Job *job, const char *folder, const char *role, Ports ports, Datum **data) {
    Datum *files = JOB_ARRAY(job, Datum, ports.count);
    for (int i = 0; i < ports.count; i++) {
        Contents file;
        TRY(read_file(job, job_format(job, "%s/%s_%d.pb", folder, role, i), &file));
        TRY(decode_datum(job, &file, ports.at[i], &files[i]));
    }
    const char *extra = job_format(job, "%s/%s_%d.pb", folder, role, ports.count);
    if (file_exists(extra))
        return job_fail(job, "bad-case", "the model has no %s for '%s'", role, extra);
    bool by_name = names_match(ports, files);
    *data = JOB_ARRAY(job, Datum, ports.count);
    for (int i = 0; i < ports.count; i++)
        (*data)[by_name ? find_port(ports, files[i].name) : i] = files[i];
    return TENON_OK;
}

static tenon_status check_output(Job *job, const Arguments *arguments, const char *subject, const tenon_port *port,
                                 Datum actual, Datum expected) {
    if (actual.count != expected.count) {
        (void)job_fail(job, "wrong-output", "it is %s, but should be %s", datum_count_text(job, actual),
                       datum_count_text(job, expected));
        return job_blame(job, "%s, output '%s'", subject, tenon_port_name(port));
    }
    NamedArrays tensors = name_arrays(job, &port, &actual, 1);
    for (int i = 0; i < tensors.count; i++)
        if (tenon_tensor_compare(actual.at[i], expected.at[i], arguments->rtol, arguments->atol,
                                 arguments->integer_tolerance, &job->error) != TENON_OK)
            return job_blame(job, "%s, output '%s'", subject, tensors.at[i].name);
    return TENON_OK;
}

static tenon_status check_outputs(Job *job, const Arguments *arguments, const Runner *runner, const char *folder) {
    Ports ports = runner_outputs(job, runner);
    Datum *actual, *expected;
    TRY(read_data(job, folder, "output", ports, &expected));
    if (runner_run(job, runner, &actual) != TENON_OK)
        return job_blame(job, "%s", path_name(folder));
    for (int i = 0; i < ports.count; i++)
        TRY(check_output(job, arguments, path_name(folder), ports.at[i], actual[i], expected[i]));
    return TENON_OK;
}

static tenon_status run_data_set(Job *job, const Arguments *arguments, Model *model, const char *folder) {
    Datum *given, *inputs = JOB_ARRAY(job, Datum, model->inputs.count);
    TRY(read_data(job, folder, "input", model->declared, &given));
    for (int i = 0; i < model->inputs.count; i++)
        inputs[i] = given[find_port(model->declared, tenon_port_name(model->inputs.at[i]))];
    Runner runner;
    TRY(runner_create(job, model, inputs, arguments, &runner));
    return check_outputs(job, arguments, &runner, folder);
}

static tenon_status run_case(Job *job, const Arguments *arguments, const char *folder, Words children) {
    Model *model;
    TRY(model_open(job, arguments, join_path(job, folder, "model.onnx"), ACCEPT_SOURCE, &model));
    bool has_data = false;
    for (int i = 0; i < children.count; i++) {
        if (!is_data_set(children.at[i]))
            continue;
        has_data = true;
        TRY(run_data_set(job, arguments, model, join_path(job, folder, children.at[i])));
    }
    return has_data ? TENON_OK : job_fail(job, "bad-case", "there is no folder " DATA_SET "0 beside the model");
}

static void record(Job *job, Tally *tally, const char *folder, tenon_status status) {
    progress_erase();
    bool passed = status == TENON_OK;
    printf("%s %s\n", styled(job, stdout, passed ? STYLE_GREEN : STYLE_RED, passed ? "ok  " : "FAIL"),
           printable(job, folder));
    if (!passed)
        print_failure(job, stdout, "     ");
    fflush(stdout);
    tally->passed += passed;
    tally->failed += !passed;
}

static bool is_case(Job *job, const char *folder, Words children) {
    for (int i = 0; i < children.count; i++)
        if (is_data_set(children.at[i]))
            return true;
    return file_exists(join_path(job, folder, "model.onnx"));
}

static bool is_own_ancestor(const Ancestor *folder) {
    for (const Ancestor *other = folder->parent; other; other = other->parent)
        if (file_is_same(&other->info, &folder->info))
            return true;
    return false;
}

/* Each folder has a job of its own, so that a case's memory goes when it is done. Only wrong usage stops the search,
 * and is then handed to `outer`. */
static tenon_status visit(Job *outer, Tally *tally, const char *folder, const Ancestor *parent) {
    Ancestor self = {.parent = parent};
    if (!file_info(folder, &self.info) && is_own_ancestor(&self))
        return TENON_OK;
    Job job = {0};
    Words children = {0};
    int before = tally->passed + tally->failed;
    tenon_status status = list_folders(&job, folder, &children);
    bool is_leaf = status != TENON_OK || is_case(&job, folder, children);
    if (is_leaf && status == TENON_OK)
        status = run_case(&job, tally->arguments, folder, children);
    for (int i = 0; i < children.count && !is_leaf && status == TENON_OK; i++)
        status = visit(&job, tally, join_path(&job, folder, children.at[i]), &self);
    if (job.misused) {
        job_adopt(outer, &job);
        return TENON_FAILED;
    }
    if (is_leaf)
        record(&job, tally, folder, status);
    else if (!parent && tally->passed + tally->failed == before)
        record(&job, tally, folder, job_fail(&job, "bad-case", "there is no model.onnx in or under this folder"));
    job_end(&job);
    return TENON_OK;
}

tenon_status subcommand_test(Job *job, const Arguments *arguments) {
    Tally tally = {.arguments = arguments};
    for (int i = 0; i < arguments->operands.count; i++)
        TRY(visit(job, &tally, arguments->operands.at[i], NULL));
    printf("%d passed, %d failed\n", tally.passed, tally.failed);
    return tally.failed ? TENON_FAILED : TENON_OK;
}
