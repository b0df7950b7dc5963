/* Explains a folder that was given where a model's file is needed. */
#include "import/detect/folder.h"

#include "base/text.h"
#include "import/detect/foreign.h"
#include "import/detect/table.h"
#include "platform/file.h"
#include "platform/folder.h"

#include <string.h>

/* How many models an error lists, and how many entries are looked into. */
enum { MOST_LISTED = 3, MOST_OPENED = 64 };

typedef struct Folder {
    const char *prefix; /* its path, with a final slash */
    FolderListing entries;
} Folder;

typedef LIST(const char *) Paths;

/* One that cannot be listed counts as empty. */
static const Folder *list_folder(Arena *arena, const char *path) {
    Folder *folder = ARENA_NEW(arena, Folder);
    folder->prefix = arena_format(arena, "%s%s", path, path[strlen(path) - 1] == '/' ? "" : "/");
    arena_defer(arena, folder_listing_free, &folder->entries);
    (void)folder_list(path, FOLDER_ALPHABETICAL, &folder->entries);
    return folder;
}

static const char *entry_path(Arena *arena, const Folder *folder, int index) {
    return arena_format(arena, "%s%s", folder->prefix, folder->entries.names[index]);
}

static void find_files(Arena *arena, const Folder *folder, const char *patterns, Paths *found) {
    for (int i = 0; i < folder->entries.count; i++)
        if (name_matches(folder->entries.names[i], patterns) &&
            file_has_kind(entry_path(arena, folder, i), FILE_KIND_REGULAR))
            LIST_PUSH(arena, *found, entry_path(arena, folder, i));
}

/* Hugging Face repositories keep their ONNX exports in a subfolder, onnx/. */
static Paths find_readable_models(Arena *arena, const Folder *folder) {
    static const char patterns[] = "*.onnx *.pt2 *-symbol.json";
    Paths found = {0};
    find_files(arena, folder, patterns, &found);
    find_files(arena, list_folder(arena, arena_format(arena, "%sonnx", folder->prefix)), patterns, &found);
    return found;
}

static Status suggest_files(Arena *arena, Diagnostic *diagnostic, const char *path, Paths models) {
    diagnose(diagnostic, "unreadable-file", "'%s' is a folder, not a model's file", path);
    if (!models.count)
        return diagnose_help(diagnostic, "pass an .onnx, .pt2 or -symbol.json file; there is none directly inside it");
    Text list = {.arena = arena};
    for (int i = 0; i < models.count && i < MOST_LISTED; i++)
        text_format(&list, "%s'%s'", i ? ", " : "", models.at[i]);
    if (models.count > MOST_LISTED)
        text_format(&list, " and %d more", models.count - MOST_LISTED);
    return diagnose_help(diagnostic, "pass %s inside it: %s", models.count > 1 ? "one of the models" : "the model",
                         text_string(&list));
}

static bool has_entry(const Folder *folder, const char *patterns) {
    for (int i = 0; i < folder->entries.count; i++)
        if (name_matches(folder->entries.names[i], patterns))
            return true;
    return false;
}

static const ForeignFormat *folder_format(const Folder *folder) {
    for (const FolderRule *rule = folder_rules; rule->format.name; rule++)
        if (has_entry(folder, rule->entries[0]) && (!rule->entries[1] || has_entry(folder, rule->entries[1])))
            return &rule->format;
    return NULL;
}

/* Finds a file of a foreign model, preferring one that its contents identify: that is usually the graph. */
static const ForeignFormat *find_foreign_model(Arena *arena, const Folder *folder, const char **path) {
    const ForeignFormat *found = NULL;
    Diagnostic *ignored = ARENA_NEW(arena, Diagnostic);
    for (int i = 0; i < folder->entries.count && i < MOST_OPENED; i++) {
        const char *entry = entry_path(arena, folder, i);
        Span file;
        if (!file_has_kind(entry, FILE_KIND_REGULAR) || file_map(arena, ignored, entry, &file) != STATUS_OK)
            continue;
        const ForeignFormat *by_contents = foreign_model_format(arena, file, NULL);
        if (by_contents) {
            *path = entry;
            return by_contents;
        }
        if (!found) {
            found = foreign_model_format(arena, file, entry);
            *path = entry;
        }
    }
    return found;
}

Status refuse_model_folder(Arena *arena, Diagnostic *diagnostic, const char *path) {
    if (!file_has_kind(path, FILE_KIND_FOLDER))
        return STATUS_OK;
    const Folder *folder = list_folder(arena, path);
    Paths models = find_readable_models(arena, folder);
    if (models.count)
        return suggest_files(arena, diagnostic, path, models);
    const ForeignFormat *format = folder_format(folder);
    if (format) {
        diagnose(diagnostic, "foreign-file", "'%s' is not an ONNX model: it is the folder of %s", path, format->name);
        return diagnose_help(diagnostic, "%s", foreign_help(arena, format, folder->prefix));
    }
    const char *inner = NULL;
    format = find_foreign_model(arena, folder, &inner);
    if (format) {
        diagnose(diagnostic, "foreign-file", "'%s' is a folder with no ONNX model: '%s' is %s", path, inner,
                 format->name);
        return diagnose_help(diagnostic, "%s", foreign_help(arena, format, inner));
    }
    /* Given one of PyTorch's own archives, its importer says what that is. */
    find_files(arena, folder, "*.pt *.pth", &models);
    return suggest_files(arena, diagnostic, path, models);
}
