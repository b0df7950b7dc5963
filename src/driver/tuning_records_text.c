/* Reads and writes the text of tuning records. Users may have opened it in an editor and saved it again. */
#include "base/encoding.h"
#include "driver/call.h"
#include "driver/tuning_records.h"
#include "platform/replacement.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MAGIC "tenon-tuning"
#define VERSION "1"
#define UNTUNED "untuned"
#define COLUMNS "key            method     tile          ms  untuned ms tried"
#define WITHDRAWN_METHOD "strassen" /* which 0.1.0 wrote; its layers take the cost model's choice */
#define DIGITS "0123456789"

enum { KEY_DIGITS = 16, MOST_DIGITS = 9, MOST_WARNINGS = 5, MOST_COMMENT_BYTES = 80 };
enum { NANOSECONDS_PER_MS = 1000000 };
enum { FIELD_KEY, FIELD_METHOD, FIELD_TILE, FIELD_TIME, FIELD_UNTUNED_TIME, FIELD_TRIED, FIELD_COUNT };

typedef struct Reader {
    Arena *arena;
    char *rest;
    int number;         /* of the last line read */
    LIST(char *) words; /* of that line */
    const char *comment;
    Text notes; /* the comments that belong to no record */
} Reader;

/* Gives lines with no control character. Only comments can hold anything but ASCII, and they keep their bytes. */
static char *plain_text(Arena *arena, Span file) {
    if (strcmp(encoding_of(file), "UTF-8") != 0)
        decode_text(arena, file, encoding_of(file), &file); /* as much as is valid */
    size_t at = (size_t)((const uint8_t *)skip_byte_order_mark((const char *)file.data, file.size) - file.data);
    char *text = arena_alloc(arena, file.size + 1), *end = text;
    for (int previous = 0, code; at < file.size; at++, previous = code) {
        code = file.data[at];
        if (code == '\r' || (code == '\n' && previous != '\r'))
            *end++ = '\n';
        else if (code == '\t')
            *end++ = ' ';
        else if (code != '\n')
            *end++ = (char)(code >= ' ' && code != 0x7f ? code : '?');
    }
    return text;
}

static void keep_note(Reader *reader) {
    if (reader->comment && strncmp(reader->comment, COLUMNS, strlen(COLUMNS)) != 0)
        text_format(&reader->notes, "#%s%s\n", *reader->comment ? " " : "", reader->comment);
}

/* Moves to the next line that has any words. */
static bool read_line(Reader *reader) {
    reader->words.count = 0;
    while (reader->rest && !reader->words.count) {
        char *comment = strsep(&reader->rest, "\n"), *line = strsep(&comment, "#");
        reader->number++;
        reader->comment = comment ? comment + strspn(comment, " ") : NULL;
        for (char *word; (word = strsep(&line, " "));)
            if (*word)
                LIST_PUSH(reader->arena, reader->words, word);
        if (!reader->words.count)
            keep_note(reader);
    }
    return reader->words.count;
}

/* What follows `name` on the next line, or NULL if that starts otherwise. */
static const char *read_heading(Reader *reader, const char *name) {
    if (!read_line(reader) || strcmp(reader->words.at[0], name) != 0)
        return NULL;
    keep_note(reader);
    Text value = {.arena = reader->arena};
    for (int i = 1; i < reader->words.count; i++)
        text_format(&value, "%s%s", i > 1 ? " " : "", reader->words.at[i]);
    return text_string(&value);
}

/* Returns why the file is unusable, or NULL. */
static const char *read_head(Reader *reader, const Conditions *wanted) {
    const char *version = read_heading(reader, MAGIC);
    if (!version)
        return "does not hold tuning records";
    if (strcmp(version, VERSION) != 0)
        return arena_format(reader->arena, "holds records of version '%.20s', not " VERSION, version);
    const struct {
        const char *name, *wanted;
    } lines[] = {{"cpu", wanted->cpu}, {"target", wanted->target}, {"threads", wanted->threads}};
    for (int i = 0; i < COUNT_OF(lines); i++) {
        const char *found = read_heading(reader, lines[i].name);
        if (!found)
            return arena_format(reader->arena, "has lost its '%s' line", lines[i].name);
        if (lines[i].wanted && strcmp(found, lines[i].wanted) != 0)
            return arena_format(reader->arena, "was measured with %s '%.200s', not '%s'", lines[i].name, found,
                                lines[i].wanted);
    }
    return NULL;
}

static bool parse_count(const char *word, int *count) {
    size_t length = word ? strspn(word, DIGITS) : 0;
    if (!length || length > MOST_DIGITS || word[length])
        return false;
    *count = (int)strtol(word, NULL, 10);
    return true;
}

/* Parses without strtod, whose decimal point depends on the locale. put_ms avoids printf's for the same reason. */
static bool parse_ms(char *word, double *ms) {
    int whole, fraction = 0;
    if (!parse_count(strsep(&word, "."), &whole) || (word && !parse_count(word, &fraction)))
        return false;
    *ms = whole + (word ? fraction / pow(10, (double)strlen(word)) : 0);
    return true;
}

static bool parse_choice(const char *method, char *tile, Record *record) {
    Choice *choice = &record->choice;
    if (!strcmp(method, WITHDRAWN_METHOD))
        return true;
    record->is_tuned = strcmp(method, UNTUNED) != 0;
    if (!record->is_tuned)
        return !strcmp(tile, "-");
    return method_from_name(method, &choice->method) && parse_count(strsep(&tile, "x"), &choice->tile.rows) &&
           parse_count(tile, &choice->tile.vectors);
}

/* The measurements may be left out, for a record written by hand. */
static bool parse_record(char *const *words, int count, Record *record) {
    const char *key = words[FIELD_KEY];
    if ((count != FIELD_TIME && count != FIELD_COUNT) || strspn(key, DIGITS "abcdefABCDEF") != KEY_DIGITS ||
        key[KEY_DIGITS] || !parse_choice(words[FIELD_METHOD], words[FIELD_TILE], record))
        return false;
    record->key = strtoull(key, NULL, 16);
    return count == FIELD_TIME ||
           (parse_ms(words[FIELD_TIME], &record->ms) && parse_ms(words[FIELD_UNTUNED_TIME], &record->untuned_ms) &&
            parse_count(words[FIELD_TRIED], &record->tried));
}

static void read_body(Reader *reader, const tenon_options *options, Records *records) {
    int damaged = 0;
    while (read_line(reader)) {
        Record record = {.comment = copy_string(records->by_key.arena, reader->comment)};
        if (parse_record(reader->words.at, reader->words.count, &record))
            *records_entry(records, record.key) = record;
        else if (++damaged <= MOST_WARNINGS)
            options_warn(options, "tuning-ignored",
                         arena_format(reader->arena,
                                      "'%s': line %d is not a record that this version can read, and is ignored",
                                      records->path, reader->number));
    }
    if (damaged > MOST_WARNINGS)
        options_warn(options, "tuning-ignored",
                     arena_format(reader->arena, "'%s': %d such lines are ignored in all", records->path, damaged));
}

Status records_read(Context *context, const tenon_options *options, Records *records, const char **objection) {
    Span file = options->tuning_text;
    if (!file.data)
        TRY(file_map(context->arena, &context->diagnostic, records->path, &file));
    Reader reader = {.arena = context->arena, .rest = plain_text(context->arena, file), .notes.arena = context->arena};
    *objection = read_head(&reader, &records->conditions);
    if (*objection)
        return STATUS_OK;
    read_body(&reader, options, records);
    records->notes = copy_string(records->by_key.arena, text_string(&reader.notes));
    return STATUS_OK;
}

static void put_ms(Text *text, double ms) {
    long long nanoseconds = llround(ms * NANOSECONDS_PER_MS);
    text_format(text, " %4lld.%06lld", nanoseconds / NANOSECONDS_PER_MS, nanoseconds % NANOSECONDS_PER_MS);
}

const char *records_comment(Arena *arena, const char *layer) {
    char *comment = arena_format(arena, "%.*s", MOST_COMMENT_BYTES, layer);
    for (char *at = comment; *at; at++)
        if (*at < ' ' || *at > '~')
            *at = '?';
    return comment;
}

static void put_record(Text *text, const Record *record) {
    const Choice *choice = &record->choice;
    text_format(text, "%016" PRIx64 " %-10s %4s", record->key, record->is_tuned ? method_name(choice->method) : UNTUNED,
                record->is_tuned ? arena_format(text->arena, "%dx%d", choice->tile.rows, choice->tile.vectors) : "-");
    put_ms(text, record->ms);
    put_ms(text, record->untuned_ms);
    text_format(text, " %5d", record->tried);
    if (record->comment && *record->comment)
        text_format(text, "  # %s", record->comment);
    text_put(text, "\n");
}

Status records_write(Context *context, const Records *records) {
    Text text = {.arena = context->arena};
    const Conditions *conditions = &records->conditions;
    text_format(&text, MAGIC " " VERSION "\ncpu %s\ntarget %s\nthreads %s\n\n", conditions->cpu, conditions->target,
                conditions->threads);
    text_format(&text, "%s# " COLUMNS "\n", records->notes ? records->notes : "");
    for (int i = 0; i < records->all.count; i++)
        put_record(&text, records->all.at[i]);
    return output_diagnose(&context->diagnostic, records->path, file_replace(records->path, text.data, text.length));
}
