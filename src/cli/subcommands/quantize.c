/* tenon quantize: writes a model with int8 matmuls and convolutions, or with weight-only quantization. */
#include "cli/formats/file.h"
#include "cli/image/image.h"
#include "cli/model/inputs.h"
#include "cli/model/model.h"
#include "cli/subcommands/subcommands.h"
#include "cli/support/console.h"
#include "platform/file.h"
#include "platform/folder.h"
#include "platform/path.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { SHOWN_LAYERS = 5 };

static const char *const modes[] = {"static", "static", "dynamic", "weights8", "weights4"};
static const char *const calibrations[] = {NULL, "minmax", "percentile", "mse"};

typedef struct Quantizing {
    const Arguments *arguments;
    const Model *model;
    tenon_quantizer *quantizer;
    int samples;
} Quantizing;

static void release_quantizer(void *work) {
    tenon_quantizer_free(((Quantizing *)work)->quantizer);
}

static tenon_status read_sample(Job *job, Quantizing *work, const char *path) {
    Arguments arguments = *work->arguments;
    arguments.inputs = (Words){&path, 1};
    Ports ports = work->model->inputs;
    Datum *given;
    if (read_inputs(job, &arguments, ports, &given) != TENON_OK)
        return job->subject ? TENON_FAILED : job_blame(job, "'%s'", path);
    const tenon_tensor **inputs = JOB_ARRAY(job, const tenon_tensor *, ports.count);
    for (int i = 0; i < ports.count; i++)
        inputs[i] = datum_first(given[i]);
    work->samples++;
    return tenon_quantizer_add_sample(work->quantizer, path, inputs, &job->error);
}

/* A decoded image is far larger than the sample made from it, so each is freed at once. */
static tenon_status add_sample(Job *job, Quantizing *work, const char *path) {
    Job inner = {0};
    if (read_sample(&inner, work, path) != TENON_OK) {
        job_adopt(job, &inner);
        return TENON_FAILED;
    }
    job_end(&inner);
    return TENON_OK;
}

/* A file with no extension is recognised by its first bytes. */
static bool is_sample(const char *path) {
    static const char *const extensions[] = {".npz", ".npy", ".pb", ".png", ".jpg", ".jpeg"};
    for (int i = 0; i < COUNT_OF(extensions); i++)
        if (has_extension(path, extensions[i]))
            return true;
    uint8_t start[8];
    bool is_bare = !strchr(path_name(path), '.') && file_has_kind(path, FILE_KIND_REGULAR);
    FILE *stream = is_bare ? file_open_stream(path) : NULL;
    if (!stream)
        return false;
    Contents file = {path, start, fread(start, 1, sizeof start, stream)};
    fclose(stream);
    return is_npy(&file) || is_npz(&file) || is_image(&file);
}

typedef tenon_status (*SampleVisitor)(Job *job, Quantizing *work, const char *path);

static tenon_status protect_sample(Job *job, Quantizing *work, const char *path) {
    (void)work;
    return protect_file(job, path);
}

static tenon_status visit_data(Job *job, Quantizing *work, const char *path, SampleVisitor visit) {
    FolderListing *listing = JOB_ARRAY(job, FolderListing, 1);
    if (folder_list(path, FOLDER_ALPHABETICAL, listing))
        return visit(job, work, path);
    job_defer(job, folder_listing_free, listing);
    int added = 0;
    for (int i = 0; i < listing->count; i++) {
        const char *file = job_format(job, "%s/%s", path, listing->names[i]);
        if (listing->names[i][0] != '.' && is_sample(file)) {
            TRY(visit(job, work, file));
            added++;
        }
    }
    return added ? TENON_OK : job_fail(job, "missing-input", "'%s' holds no .npz, .npy, .pb, PNG or JPEG file", path);
}

static void print_report(Job *job, const Quantizing *work) {
    int count = tenon_quantizer_layer_count(work->quantizer), in_float = 0;
    bool stays_float = false;
    while (tenon_quantizer_layer(work->quantizer, in_float, NULL, &stays_float) && stays_float)
        in_float++;
    printf("%s: %d of %d layers quantized\n", printable(job, work->arguments->output), count - in_float, count);
    const char *worst = tenon_quantizer_worst_sample(work->quantizer);
    if (work->samples)
        printf("output error %.3g (relative L2, the worst on %d sample%s%s%s)\n",
               tenon_quantizer_error(work->quantizer), work->samples, work->samples == 1 ? "" : "s", worst ? ": " : "",
               worst ? printable(job, worst) : "");
    else
        puts("output error not measured: give samples with --data");
    puts("the layers with the largest quantization error:");
    for (int i = 0; i < count && i < in_float + SHOWN_LAYERS; i++) {
        double noise = NAN;
        const char *name = tenon_quantizer_layer(work->quantizer, i, &noise, &stays_float);
        printf("  %.4f  %s%s\n", noise, printable(job, name), stays_float ? " (left in float)" : "");
    }
}

tenon_status subcommand_quantize(Job *job, const Arguments *arguments) {
    if (!arguments->output) {
        (void)job_misuse(job, "'tenon quantize' needs to know where to write the model");
        return job_help(job, "add -o quantized.onnx");
    }
    Model *model;
    TRY(model_open(job, arguments, arguments->operands.at[0], ACCEPT_SOURCE, &model));
    Quantizing *work = JOB_ARRAY(job, Quantizing, 1);
    *work = (Quantizing){.arguments = arguments, .model = model};
    job_defer(job, release_quantizer, work);
    /* The quantizer copies the options, before any sample is read. */
    for (int i = 0; i < arguments->data.count; i++)
        TRY(visit_data(job, work, arguments->data.at[i], protect_sample));
    TRY(tenon_quantizer_create(model->source, model->options, modes[arguments->mode], &work->quantizer, &job->error));
    if (arguments->calibration)
        TRY(tenon_quantizer_set_calibration(work->quantizer, calibrations[arguments->calibration], &job->error));
    if (arguments->max_error >= 0)
        TRY(tenon_quantizer_set_max_error(work->quantizer, arguments->max_error, &job->error));
    for (int i = 0; i < arguments->data.count; i++)
        TRY(visit_data(job, work, arguments->data.at[i], add_sample));
    TRY(tenon_quantizer_write(work->quantizer, arguments->output, &job->error));
    progress_erase();
    print_report(job, work);
    return TENON_OK;
}
