/* The formats that Tenon does not read: how to recognise each, and how to convert it. */
#ifndef TENON_IMPORT_DETECT_TABLE_H
#define TENON_IMPORT_DETECT_TABLE_H

#include "base/file.h"
#include "runtime/download.h"

/* A test of a file's contents. Every member that is set must hold. */
typedef struct Clue {
    const char *magic; /* these bytes are at `offset` */
    size_t offset;
    const char *opening; /* it is text that starts with this, after any white space; "" for any text */
    const char *word;    /* this occurs near the start */
    bool (*test)(Span file);
} Clue;

enum { MOST_CLUES = 4 };

/* In a format's help, $FILE stands for the path, $STEM for the path without its extension, $FOLDER for the folder that
 * holds the file, and $NAME for the stem without that folder. For a folder, $FOLDER is the folder itself. */
typedef struct FileRule {
    ForeignFormat format;
    Clue clues[MOST_CLUES]; /* any one is enough */
    const char *names;      /* used only if no rule's clues match; see name_matches */
    const char *companion;  /* if set, `names` counts only where $STEM with this extension exists too */
} FileRule;

typedef struct FolderRule {
    ForeignFormat format;
    const char *entries[2]; /* for each that is set, the folder has an entry that matches; see name_matches */
} FolderRule;

/* Each table ends with a row that has no name, and its first match wins. */
extern const FileRule model_file_rules[];
/* Containers and files that are not models. These are tried after the names of the first table. */
extern const FileRule other_file_rules[];
extern const FolderRule folder_rules[];

#endif
