/* Model files that only their framework can read: Keras, TorchScript and Hugging Face's folders.
 *
 * The `tenon` command that pip installs runs inside Python, and passes a Frameworks to tenon_main. Its functions export
 * such a file, in memory, to a format that the library reads. python/tenon/_command/hook.py mirrors these structures.
 */
#ifndef TENON_CLI_MODEL_FRAMEWORKS_H
#define TENON_CLI_MODEL_FRAMEWORKS_H

#include "cli/options/arguments.h"

/* What the command line says of one of the model's inputs. */
typedef struct FrameworkInput {
    const tenon_tensor *example; /* from --input, or NULL */
    const char *constant;        /* the text of its --const, or NULL */
    int rank;                    /* of its --shape, or -1 */
    const int64_t *dims;         /* -1 for a dynamic axis */
    const char *const *symbols;  /* the names of dynamic axes; NULL for the others */
} FrameworkInput;

/* Each step fills in its part. What they point to lasts until the command ends. */
typedef struct FrameworkFile {
    const char *path;
    const char *format; /* from `identify`: "Keras", "TorchScript", or NULL if the library reads the file itself */
    const char *const *input_names; /* from `load` */
    int input_count;
    bool needs_examples;
    const void *bytes; /* from `export` */
    size_t size;
    const char *code, *message, *help; /* `code` is set if a step failed */
} FrameworkFile;

/* The arguments of `tenon generate`. A text that was not given is NULL, and a number is -1. */
typedef struct Generation {
    const char *prompt, *system, *quantize, *output;
    int threads, max_tokens, seed;
    double temperature;
    bool chat, trust;
} Generation;

typedef struct Frameworks {
    /* Imports no framework, and runs nothing from the file. */
    void (*identify)(FrameworkFile *file);
    /* Can run code from the file. */
    void (*load)(FrameworkFile *file);
    /* `inputs` has an entry for each of the file's input names. */
    void (*export)(FrameworkFile *file, const FrameworkInput *inputs);
    /* Prints what a Hugging Face model generates. Of `file`, only the path and the failure are used. */
    void (*generate)(FrameworkFile *file, const Generation *generation);
} Frameworks;

/* Takes over any failure of the last step. */
tenon_status framework_status(Job *job, const FrameworkFile *file);

typedef struct Export {
    tenon_source *source; /* the job owns it; NULL if the file needs no framework, or the command has none */
    bool took_examples;
    Words constants; /* the --const arguments that are still to be applied */
} Export;

/* Refuses a file that needs a framework, before it is loaded, unless --trust was given. */
tenon_status export_with_framework(Job *job, const Arguments *arguments, const char *path, Export *export);

#endif
