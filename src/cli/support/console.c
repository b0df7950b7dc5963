/* Errors, colour, progress and escaping. */
#include "cli/support/console.h"

#include "platform/clock.h"
#include "platform/environment.h"
#include "platform/terminal.h"

#include <stdlib.h>
#include <string.h>

#define ERASE_LINE "\r\033[K"

/* The length of the UTF-8 sequence at `text`, or 0 if it is not one. */
static int decode_utf8(const unsigned char *text, uint32_t *point) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    *point = text[0];
    if (text[0] < 0x80)
        return 1;
    if (text[0] < 0xc0 || text[0] >= 0xf8)
        return 0;
    int length = 2 + (text[0] >= 0xe0) + (text[0] >= 0xf0);
    *point &= 0xffu >> (length + 1);
    for (int i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        *point = *point << 6 | (text[i] & 0x3fu);
    }
    bool is_surrogate = *point >= 0xd800 && *point < 0xe000;
    return *point >= least[length] && *point <= 0x10ffff && !is_surrogate ? length : 0;
}

const char *printable(Job *job, const char *text) {
    char *result = job_alloc(job, strlen(text) + 1, 4), *next = result;
    while (*text) {
        uint32_t point;
        int length = decode_utf8((const unsigned char *)text, &point);
        if (!length || point < 0x20 || (point >= 0x7f && point < 0xa0)) {
            next += snprintf(next, 5, "\\x%02x", (unsigned char)*text++);
        } else {
            next = (char *)memcpy(next, text, (size_t)length) + length;
            text += length;
        }
    }
    return result;
}

const char *styled(Job *job, FILE *stream, Style style, const char *text) {
    static const char *const codes[] = {
        [STYLE_BOLD] = "1", [STYLE_RED] = "1;31", [STYLE_GREEN] = "32", [STYLE_YELLOW] = "1;33", [STYLE_CYAN] = "1;36"};
    const char *refused = environment_get("NO_COLOR");
    if (!terminal_is_attached(stream) || (refused && *refused))
        return text;
    return job_format(job, "\033[%sm%s\033[0m", codes[style], text);
}

/* Styles the label that starts a line of an error's text. The lines of a C compiler's output have none. */
static void print_error_line(Job *job, FILE *stream, const char *line, const char *subject) {
    bool is_error = !strncmp(line, "error[", strlen("error[")), is_help = !strncmp(line, "  help:", strlen("  help:"));
    bool has_label = is_error || is_help || !strncmp(line, "  note:", strlen("  note:"));
    size_t length = has_label ? strcspn(line, ":") + 1 : 0;
    Style style = is_error ? STYLE_RED : is_help ? STYLE_CYAN : STYLE_BOLD;
    if (has_label)
        fputs(styled(job, stream, style, job_string(job, line, length)), stream);
    const char *rest =
        is_error && subject ? job_format(job, " %s:%s", printable(job, subject), line + length) : line + length;
    fprintf(stream, "%s\n", is_error ? styled(job, stream, STYLE_BOLD, rest) : rest);
}

static const char *failure_text(Job *job) {
    const char *text = job->error ? tenon_error_text(job->error)
                                  : job_format(job, "error[%s]: %s", job->code, printable(job, job->message));
    return job->help ? job_format(job, "%s\n  help: %s", text, printable(job, job->help)) : text;
}

void print_failure(Job *job, FILE *stream, const char *indent) {
    const char *text = failure_text(job);
    progress_erase();
    for (char *rest = job_string(job, text, strlen(text)); rest;) {
        fputs(indent, stream);
        print_error_line(job, stream, strsep(&rest, "\n"), job->subject);
    }
}

void print_warning(void *user, const char *code, const char *message) {
    (void)user;
    Job job = {0};
    progress_erase();
    fprintf(stderr, "%s %s\n", styled(&job, stderr, STYLE_YELLOW, job_format(&job, "warning[%s]:", code)),
            printable(&job, message));
    job_end(&job);
}

static void show_progress(void *user, const char *stage, int64_t done, int64_t total) {
    const double *quiet_until = user;
    if (clock_now() < *quiet_until)
        return;
    if (total > 0)
        fprintf(stderr, ERASE_LINE "%s: %.0f%%", stage, 100.0 * (double)done / (double)total);
    else
        fprintf(stderr, ERASE_LINE "%s...", stage);
}

void progress_attach(Job *job, tenon_options *options) {
    if (!terminal_is_attached(stderr))
        return;
    double *quiet_until = JOB_ARRAY(job, double, 1);
    *quiet_until = clock_now() + 0.1; /* a quick compilation should not flicker */
    tenon_options_set_progress(options, show_progress, quiet_until);
}

void progress_bar(double done, const char *stage) {
    static const char full[] = "##############################";
    int width = (int)strlen(full);
    if (terminal_is_attached(stderr))
        fprintf(stderr, ERASE_LINE "[%-*.*s] %3.0f%% %s", width, (int)(done * width), full, 100 * done, stage);
}

void progress_erase(void) {
    if (terminal_is_attached(stderr))
        fputs(ERASE_LINE, stderr);
}
