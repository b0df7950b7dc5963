/* The errors of the public API, and the single place that formats them as text. */
#include "runtime/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Its lists, and then its strings, follow it in the same allocation. */
struct tenon_error {
    ErrorParts parts;
    const char *text;
    tenon_error *next;
};

static const tenon_error out_of_memory = {
    .parts = {.code = "out-of-memory", .layer = "", .op = "", .message = "out of memory", .help = ""},
    .text = "error[out-of-memory]: out of memory"};

/* With no `data` it only measures. */
typedef struct Writer {
    char *data;
    size_t length;
} Writer;

static void put_bytes(Writer *writer, const char *bytes, size_t length) {
    if (writer->data)
        memcpy(writer->data + writer->length, bytes, length);
    writer->length += length;
}

static void put(Writer *writer, const char *string) {
    put_bytes(writer, string, strlen(string));
}

/* The length of the printable UTF-8 character at `at`, or 0 for a control character or a stray byte. */
static size_t printable_length(const unsigned char *at) {
    if (at[0] < 0x80)
        return at[0] >= 0x20 && at[0] != 0x7f;
    if (at[0] < 0xc2 || at[0] > 0xf4)
        return 0;
    size_t length = at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : 4;
    uint32_t point = at[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (at[i] & 0x3fU);
    }
    static const uint32_t lowest[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
    bool is_surrogate = point >= 0xd800 && point < 0xe000;
    return point >= lowest[length] && point <= 0x10ffff && !is_surrogate ? length : 0;
}

/* Each line break becomes `newline`, whose indent stops a line from looking like a new error; NULL escapes it. */
static void put_escaped(Writer *writer, const char *string, const char *newline) {
    while (*string) {
        size_t length = printable_length((const unsigned char *)string);
        if (length) {
            put_bytes(writer, string, length);
        } else if (*string == '\n' && newline) {
            put(writer, newline);
        } else {
            char escape[5];
            snprintf(escape, sizeof escape, "\\x%02x", (unsigned char)*string);
            put(writer, escape);
        }
        string += length ? length : 1;
    }
}

static void render(Writer *writer, const ErrorParts *parts, const tenon_error *next) {
    put(writer, "error[");
    put_escaped(writer, parts->code, NULL);
    put(writer, "]: ");
    put_escaped(writer, parts->op, NULL);
    if (*parts->layer) {
        put(writer, *parts->op ? " '" : "'");
        put_escaped(writer, parts->layer, NULL);
        put(writer, "'");
    }
    if (*parts->op || *parts->layer)
        put(writer, ": ");
    /* A C compiler's output keeps its lines. In any other message, a line break is part of a name. */
    put_escaped(writer, parts->message, strcmp(parts->code, "compiler-failed") ? NULL : "\n    ");
    for (int i = 0; i < parts->trace.note_count; i++) {
        put(writer, "\n  note: ");
        put_escaped(writer, parts->trace.notes[i], NULL);
    }
    if (*parts->help) {
        put(writer, "\n  help: ");
        put_escaped(writer, parts->help, NULL);
    }
    if (next) {
        put(writer, "\n");
        put(writer, next->text);
    }
    put_bytes(writer, "", 1);
}

static const char *keep(Writer *writer, const char *string) {
    const char *copy = writer->data ? writer->data + writer->length : NULL;
    put_bytes(writer, string, strlen(string) + 1);
    return copy;
}

static ErrorTrace keep_trace(Writer *writer, const ErrorTrace *trace) {
    const char **notes = (const char **)writer->data;
    writer->length += (size_t)trace->note_count * sizeof *notes;
    PathStep *path = notes ? (PathStep *)(notes + trace->note_count) : NULL;
    writer->length += (size_t)trace->path_count * sizeof *path;
    for (int i = 0; i < trace->note_count; i++) {
        const char *note = keep(writer, trace->notes[i]);
        if (notes)
            notes[i] = note;
    }
    for (int i = 0; i < trace->path_count; i++) {
        PathStep step = trace->path[i];
        step.layer = keep(writer, step.layer);
        step.op = keep(writer, step.op);
        step.type = keep(writer, step.type);
        if (path)
            path[i] = step;
    }
    return (ErrorTrace){notes, path, trace->note_count, trace->path_count};
}

static tenon_error lay_out(Writer *writer, const ErrorParts *parts, tenon_error *next) {
    tenon_error error = {.parts.trace = keep_trace(writer, &parts->trace), .next = next};
    error.text = writer->data ? writer->data + writer->length : NULL;
    render(writer, parts, next);
    error.parts.code = keep(writer, parts->code);
    error.parts.layer = keep(writer, parts->layer);
    error.parts.op = keep(writer, parts->op);
    error.parts.message = keep(writer, parts->message);
    error.parts.help = keep(writer, parts->help);
    return error;
}

static const char *or_empty(const char *string) {
    return string ? string : "";
}

/* NULL if memory has run out. */
static tenon_error *create_error(const ErrorParts *parts) {
    tenon_error *next = parts->next ? create_error(parts->next) : NULL;
    ErrorParts whole = {.code = or_empty(parts->code),
                        .layer = or_empty(parts->layer),
                        .op = or_empty(parts->op),
                        .message = or_empty(parts->message),
                        .help = or_empty(parts->help),
                        .trace = parts->trace};
    Writer measure = {0};
    lay_out(&measure, &whole, next);
    tenon_error *made = malloc(sizeof *made + measure.length);
    if (made)
        *made = lay_out(&(Writer){(char *)(made + 1), 0}, &whole, next);
    else
        tenon_error_free(next);
    return made;
}

tenon_status error_raise(tenon_error **error, const ErrorParts *parts) {
    if (!error)
        return TENON_FAILED;
    *error = create_error(parts);
    return *error ? TENON_FAILED : error_out_of_memory(error);
}

tenon_status error_format(tenon_error **error, const char *code, const char *help, const char *format, ...) {
    char *message;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&message, format, arguments);
    va_end(arguments);
    if (length < 0)
        return error_out_of_memory(error);
    error_raise(error, &(ErrorParts){.code = code, .message = message, .help = help});
    free(message);
    return TENON_FAILED;
}

tenon_status error_out_of_memory(tenon_error **error) {
    if (error)
        *error = (tenon_error *)&out_of_memory;
    return TENON_FAILED;
}

tenon_status error_null_argument(tenon_error **error, const char *function) {
    return error_format(error, "invalid-argument", NULL, "a required argument of %s is NULL", function);
}

const char *tenon_error_code(const tenon_error *error) {
    return error->parts.code;
}

const char *tenon_error_layer(const tenon_error *error) {
    return error->parts.layer;
}

const char *tenon_error_op(const tenon_error *error) {
    return error->parts.op;
}

const char *tenon_error_message(const tenon_error *error) {
    return error->parts.message;
}

const char *tenon_error_help(const tenon_error *error) {
    return error->parts.help;
}

int tenon_error_note_count(const tenon_error *error) {
    return error->parts.trace.note_count;
}

const char *tenon_error_note(const tenon_error *error, int index) {
    return index >= 0 && index < error->parts.trace.note_count ? error->parts.trace.notes[index] : NULL;
}

int tenon_error_path_count(const tenon_error *error) {
    return error->parts.trace.path_count;
}

static PathStep path_step(const tenon_error *error, int index) {
    return index >= 0 && index < error->parts.trace.path_count ? error->parts.trace.path[index] : (PathStep){0};
}

const char *tenon_error_path_layer(const tenon_error *error, int index) {
    return path_step(error, index).layer;
}

const char *tenon_error_path_op(const tenon_error *error, int index) {
    return path_step(error, index).op;
}

const char *tenon_error_path_type(const tenon_error *error, int index) {
    return path_step(error, index).type;
}

const tenon_error *tenon_error_next(const tenon_error *error) {
    return error->next;
}

const char *tenon_error_text(const tenon_error *error) {
    return error->text;
}

void tenon_error_free(tenon_error *error) {
    while (error && error != &out_of_memory) {
        tenon_error *next = error->next;
        free(error);
        error = next;
    }
}
