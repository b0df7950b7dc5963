/* Binds input files to ports: first all that have a name, then the rest in order. */
#include "cli/model/inputs.h"

#include "cli/formats/arrays.h"
#include "cli/image/image.h"
#include "cli/model/assignment.h"
#include "platform/file.h"
#include "platform/path.h"

#include <string.h>

/* A file, or a member of an archive, that waits for a free input. */
typedef struct Unnamed {
    const Contents *file;
    const tenon_tensor *member;
    int input; /* the one that its position gives it */
    struct Unnamed *next;
} Unnamed;

typedef struct Binder {
    Job *job;
    const Arguments *arguments;
    Ports ports;
    Datum *inputs;
    Unnamed *unnamed, **end;
    bool saw_image;
} Binder;

static tenon_status bind_file(Binder *binder, int index, const Contents *file, const tenon_tensor *member) {
    Job *job = binder->job;
    const tenon_port *port = binder->ports.at[index];
    Datum *input = &binder->inputs[index];
    if (input->at)
        return job_fail(job, "duplicate-input", "input '%s' is given twice", tenon_port_name(port));
    if (!member && !is_image(file))
        return decode_datum(job, file, port, input);
    if (!member) {
        binder->saw_image = true;
        Image image;
        TRY(decode_image(job, file, &image));
        TRY(image_to_tensor(job, image, &binder->arguments->image, port, &member));
    }
    *input = datum_of_tensor(job, member);
    return TENON_OK;
}

static void postpone(Binder *binder, const Contents *file, const tenon_tensor *member) {
    Unnamed *unnamed = JOB_ARRAY(binder->job, Unnamed, 1);
    *unnamed = (Unnamed){.file = file, .member = member};
    *binder->end = unnamed;
    binder->end = &unnamed->next;
}

/* Members bind by name. If none has an input's, a lone member or numpy.savez's arr_0, arr_1... bind in order. */
static tenon_status bind_archive(Binder *binder, const Contents *file) {
    Job *job = binder->job;
    NamedArrays members;
    TRY(decode_npz(job, file, &members));
    bool any_named = false;
    for (int i = 0; i < members.count; i++) {
        int index = find_port(binder->ports, members.at[i].name);
        if (index >= 0)
            TRY(bind_file(binder, index, file, members.at[i].tensor));
        any_named |= index >= 0;
    }
    for (int i = 0; i < members.count && !any_named; i++) {
        if (members.count > 1 && strcmp(members.at[i].name, job_format(job, "arr_%d", i)) != 0) {
            (void)refuse_input_name(job, binder->ports, members.at[i].name);
            return job_blame(job, "'%s'", file->path);
        }
        postpone(binder, file, members.at[i].tensor);
    }
    return TENON_OK;
}

static tenon_status bind_argument(Binder *binder, const char *argument) {
    Job *job = binder->job;
    const char *path, *sign = strrchr(argument, '=');
    int index = match_assignment(binder->ports, argument, &path);
    if (index < 0 && sign && !file_exists(argument))
        return refuse_input_name(job, binder->ports, job_string(job, argument, (size_t)(sign - argument)));
    Contents *file = JOB_ARRAY(job, Contents, 1);
    TRY(read_file(job, path, file));
    if (index >= 0)
        return bind_file(binder, index, file, NULL);
    if (is_npz(file))
        return bind_archive(binder, file);
    postpone(binder, file, NULL);
    return TENON_OK;
}

/* Whether the file has the input's name, as data/x.npy has for the input 'x'. */
static bool is_named_for(const Binder *binder, const Unnamed *unnamed, int input) {
    const char *base = path_name(unnamed->file->path);
    const char *dot = strrchr(base, '.'), *name = tenon_port_name(binder->ports.at[input]);
    size_t length = dot ? (size_t)(dot - base) : strlen(base);
    /* A TensorProto has a name of its own. */
    const char *own = binder->inputs[unnamed->input].name;
    if (*own && !strcmp(own, name))
        return true;
    return !unnamed->member && strlen(name) == length && !strncasecmp(base, name, length);
}

/* Rejects files whose names contradict their order, since either could be the mistake. */
static tenon_status refuse_swapped(const Binder *binder) {
    for (const Unnamed *file = binder->unnamed; file; file = file->next) {
        if (is_named_for(binder, file, file->input))
            continue;
        for (const Unnamed *other = binder->unnamed; other; other = other->next) {
            if (!is_named_for(binder, file, other->input) || is_named_for(binder, other, other->input))
                continue;
            const char *meant = tenon_port_name(binder->ports.at[other->input]), *path = file->file->path;
            (void)job_fail(binder->job, "ambiguous-input",
                           "'%s' is named for input '%s', but its position is that of '%s'", path, meant,
                           tenon_port_name(binder->ports.at[file->input]));
            return job_help(binder->job, "give each file its input, as in --input %s=%s", meant, path);
        }
    }
    return TENON_OK;
}

static bool has_image_option(const ImageOptions *options) {
    return options->resize.height || options->crop.height || options->filter || options->layout || options->preset ||
           options->scale.count || options->mean.count || options->std.count || options->bgr || options->eight_bits;
}

tenon_status read_inputs(Job *job, const Arguments *arguments, Ports ports, Datum **inputs) {
    *inputs = JOB_ARRAY(job, Datum, ports.count);
    Binder binder = {.job = job, .arguments = arguments, .ports = ports, .inputs = *inputs};
    binder.end = &binder.unnamed;
    for (int i = 0; i < arguments->inputs.count; i++)
        TRY(bind_argument(&binder, arguments->inputs.at[i]));
    int index = 0;
    for (Unnamed *unnamed = binder.unnamed; unnamed; unnamed = unnamed->next) {
        while (index < ports.count && binder.inputs[index].at)
            index++;
        if (index == ports.count)
            return job_fail(job, "extra-input", "the model takes %d input%s, and none is left for '%s'", ports.count,
                            ports.count == 1 ? "" : "s", unnamed->file->path);
        TRY(bind_file(&binder, index, unnamed->file, unnamed->member));
        unnamed->input = index;
    }
    TRY(refuse_swapped(&binder));
    for (int i = 0; i < ports.count; i++)
        if (!binder.inputs[i].at && port_is_optional(ports.at[i]))
            binder.inputs[i] = datum_create(job, TENON_ABSENT);
    if (has_image_option(&arguments->image) && !binder.saw_image)
        return job_misuse(job, "an option for images was given, but no input is a PNG or JPEG file");
    return TENON_OK;
}
