/* Matches a file against the table of foreign formats. */
#include "import/detect/foreign.h"

#include "base/encoding.h"
#include "base/text.h"
#include "import/detect/structure.h"
#include "import/detect/table.h"
#include "platform/file.h"
#include "platform/path.h"

#include <ctype.h>
#include <string.h>

/* How many bytes are checked for being text, and how many are searched for a word. */
enum { TEXT_BYTES = 256, WORD_BYTES = 1 << 16 };

static bool pattern_matches(const char *name, const char *pattern) {
    if (*pattern == '*')
        return pattern_matches(name, pattern + 1) || (*name && pattern_matches(name + 1, pattern));
    if (!*pattern || *pattern == ' ')
        return !*name;
    return tolower((unsigned char)*name) == tolower((unsigned char)*pattern) && pattern_matches(name + 1, pattern + 1);
}

bool name_matches(const char *name, const char *patterns) {
    for (const char *pattern = patterns; *pattern; pattern++)
        if ((pattern == patterns || pattern[-1] == ' ') && pattern_matches(name, pattern))
            return true;
    return false;
}

static const char *without_extension(Arena *arena, const char *path) {
    const char *dot = strrchr(path_name(path), '.');
    return dot ? arena_string(arena, path, (size_t)(dot - path)) : path;
}

static bool has_bytes(Span file, size_t offset, const char *bytes) {
    size_t length = strlen(bytes);
    return file.size >= offset + length && !memcmp(file.data + offset, bytes, length);
}

static bool is_text_that_opens(Span file, const char *opening) {
    for (size_t i = 0; i < file.size && i < TEXT_BYTES; i++)
        if (file.data[i] < ' ' && !isspace(file.data[i]))
            return false;
    const char *text = (const char *)file.data;
    size_t start = (size_t)(skip_byte_order_mark(text, file.size) - text);
    while (start < file.size && isspace(file.data[start]))
        start++;
    return file.size && has_bytes(file, start, opening);
}

static bool clue_holds(const Clue *clue, Span file) {
    /* A cut or damaged ONNX model could hold another format's bytes by chance, but not its whole structure. */
    if (!clue->test && (starts_like_onnx(file) || !(clue->magic || clue->opening)))
        return false;
    size_t searched = file.size < WORD_BYTES ? file.size : WORD_BYTES;
    return (!clue->magic || has_bytes(file, clue->offset, clue->magic)) &&
           (!clue->opening || is_text_that_opens(file, clue->opening)) && (!clue->test || clue->test(file)) &&
           (!clue->word || memmem(file.data, searched, clue->word, strlen(clue->word)));
}

static const ForeignFormat *match_contents(const FileRule *rules, Span file) {
    for (const FileRule *rule = rules; rule->format.name; rule++)
        for (int i = 0; i < MOST_CLUES; i++)
            if (clue_holds(&rule->clues[i], file))
                return &rule->format;
    return NULL;
}

static bool has_companion(Arena *arena, const char *path, const char *extension) {
    return file_exists(arena_format(arena, "%s%s", without_extension(arena, path), extension));
}

static const ForeignFormat *match_name(Arena *arena, const char *path) {
    for (const FileRule *rule = model_file_rules; rule->format.name; rule++)
        if (rule->names && name_matches(path_name(path), rule->names) &&
            (!rule->companion || has_companion(arena, path, rule->companion)))
            return &rule->format;
    return NULL;
}

const ForeignFormat *foreign_model_format(Arena *arena, Span file, const char *path) {
    const ForeignFormat *format = match_contents(model_file_rules, file);
    if (format || !path || starts_like_onnx(file) || failed_download(file.data, file.size))
        return format;
    return match_name(arena, path);
}

const ForeignFormat *foreign_format(Arena *arena, Span file, const char *path) {
    /* A web page may quote any model's text. But an XML declaration also opens OpenVINO's and PMML's files. */
    const ForeignFormat *download = failed_download(file.data, file.size);
    if (download && !is_text_that_opens(file, "<?xml"))
        return download;
    const ForeignFormat *format = foreign_model_format(arena, file, path);
    format = format ? format : match_contents(other_file_rules, file);
    return format ? format : download;
}

const char *foreign_help(Arena *arena, const ForeignFormat *format, const char *path) {
    enum { LONGEST_PATH = 96 }; /* a diagnostic's help has a fixed size, and may hold the path three times */
    if (!path || strlen(path) > LONGEST_PATH)
        path = "FOLDER/MODEL";
    const char *name = path_name(path);
    const char *folder = name == path ? "." : arena_string(arena, path, (size_t)(name - path) - (name > path + 1));
    const struct {
        const char *mark, *text;
    } fillings[] = {{"$FILE", path},
                    {"$FOLDER", folder},
                    {"$STEM", without_extension(arena, path)},
                    {"$NAME", without_extension(arena, name)}};
    Text help = {.arena = arena};
    for (const char *at = format->help; *at;) {
        int i = 0;
        while (i < COUNT_OF(fillings) && strncmp(at, fillings[i].mark, strlen(fillings[i].mark)) != 0)
            i++;
        if (i == COUNT_OF(fillings)) {
            text_append(&help, at++, 1);
        } else {
            text_put(&help, fillings[i].text);
            at += strlen(fillings[i].mark);
        }
    }
    return text_string(&help);
}
