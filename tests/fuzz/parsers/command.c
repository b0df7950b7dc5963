/* The parsers of the `tenon` command. */
#include "parsers.h"

#include "cli/formats/arrays.h"
#include "cli/formats/labels.h"
#include "cli/image/image.h"
#include "cli/model/assignment.h"
#include "cli/options/parser.h"
#include "cli/support/console.h"

#include <stdlib.h>
#include <string.h>

static Ports sample_ports(void) {
    static const char text[] = "tenon-ir 2\ninput %x: float32[1, 3, 8, 8]\ninput %y: uint8[h, w, 4]\n"
                               "input %axes: int64[n]\noutput z = %x\n";
    static Job lasting;
    static Ports ports;
    static tenon_source *source;
    static tenon_signature *signature;
    if (!source) {
        if (tenon_source_from_memory(text, strlen(text), NULL, NULL, &source, NULL) ||
            tenon_source_inputs(source, NULL, &signature, NULL))
            abort();
        ports = signature_inputs(&lasting, signature);
    }
    return ports;
}

/* What a failure quotes from the input is made printable too. */
static void finish(Job *job) {
    if (job->message)
        printable(job, job->message);
    job_end(job);
}

void fuzz_array(const uint8_t *data, size_t size) {
    Job job = {0};
    const tenon_tensor *tensor;
    Contents parts[2];
    if (decode_array(&job, &(Contents){"input", data, size}, "x", &tensor) == TENON_OK)
        (void)encode_npy(&job, tensor, parts);
    finish(&job);
}

/* A large image is sound, but would take all the time.
 * NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker chooses these names. */
__typeof__(image_create) __real_image_create, __wrap_image_create;

tenon_status __wrap_image_create(Job *job, int64_t height, int64_t width, int channels, int bits, Image *image) {
    if ((double)height * (double)width > 1e5)
        return job_fail(job, "bad-picture", "too large to fuzz");
    return __real_image_create(job, height, width, channels, bits, image);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

void fuzz_image(const uint8_t *data, size_t size) {
    Job job = {0};
    Contents file = {"input", data, size};
    ImageOptions options = {.preset = size % 3 ? 0 : PRESET_IMAGENET, .filter = size % 5 ? 0 : FILTER_BICUBIC};
    Image image;
    const tenon_tensor *tensor;
    if (is_image(&file) && decode_image(&job, &file, &image) == TENON_OK)
        (void)image_to_tensor(&job, image, &options, sample_ports().at[size % 2], &tensor);
    finish(&job);
}

void fuzz_labels(const uint8_t *data, size_t size) {
    Job job = {0};
    Words labels;
    if (read_labels(&job, as_file(data, size), NULL, &labels) == TENON_OK)
        printable(&job, labels.at[labels.count - 1]);
    finish(&job);
}

static tenon_status read_arguments(Job *job, Words words) {
    static const Subcommand every_option = {.name = "any", .operand = "MODEL", .more = "...", .options = ~0U};
    Arguments arguments = {0};
    TRY(arguments_parse(job, &every_option, words.count, (char **)words.at, &arguments));
    for (int i = 0; i < arguments.shapes.count; i++)
        TRY(parse_shape_assignment(job, sample_ports(), arguments.shapes.at[i], &(ShapeAssignment){0}));
    for (int i = 0; i < arguments.constants.count; i++) {
        const tenon_tensor *value;
        if (!strchr(arguments.constants.at[i], '/')) /* a value may name a file, which must be in the scratch folder */
            TRY(parse_constant_assignment(job, sample_ports(), arguments.constants.at[i], &(int){0}, &value));
    }
    return TENON_OK;
}

/* A word a line. No subcommand is performed. */
void fuzz_arguments(const uint8_t *data, size_t size) {
    Job job = {0};
    (void)read_arguments(&job, split_words(&job, job_string(&job, (const char *)data, size), '\n'));
    finish(&job);
}
