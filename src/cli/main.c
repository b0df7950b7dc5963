/* The `tenon` command: picks the verb, and turns its result into an exit status. */
#include "cli/console.h"
#include "cli/spelling.h"
#include "cli/verbs/verbs.h"

#include <errno.h>
#include <string.h>

static const Verb verbs[] = {
    {"check", "MODEL", "Type-check a model and print its inputs and outputs", false, FOR_COMPILING, verb_check},
    {"ir", "MODEL", "Print a model's IR as text", false, FOR_IR | FOR_COMPILING, verb_ir},
    {"compile", "MODEL", "Compile a model to one native library", false, FOR_COMPILE | FOR_COMPILING, verb_compile},
    {"run", "MODEL", "Run a model on arrays or pictures", false, FOR_RUN | FOR_INPUTS | FOR_THREADS | FOR_COMPILING,
     verb_run},
    {"test", "DIR", "Run folders in the ONNX backend-test layout, or all those under a folder", true,
     FOR_TEST | FOR_THREADS | FOR_COMPILING, verb_test},
    {"bench", "MODEL", "Time a model on given or random inputs", false,
     FOR_BENCH | FOR_INPUTS | FOR_THREADS | FOR_COMPILING, verb_bench},
    {"tune", "MODEL", "Measure other ways to compute a model, and record those that are faster", false,
     FOR_TUNE | FOR_INPUTS | FOR_THREADS | (FOR_COMPILING & ~FOR_RECORDS), verb_tune},
};

static void print_overview(Job *job, FILE *stream) {
    fprintf(stream, "Tenon compiles a trained neural network into one native library.\n\n%s tenon VERB ...\n\n",
            styled(job, stream, STYLE_BOLD, "usage:"));
    for (int i = 0; i < COUNT_OF(verbs); i++)
        fprintf(stream, "  %-9s%s\n", verbs[i].name, verbs[i].summary);
    fputs("\nMODEL is an ONNX file or IR text; check, run and bench also take a compiled library.\n"
          "'tenon VERB --help' lists a verb's options, and 'tenon --version' prints the version.\n",
          stream);
}

static tenon_status find_verb(Job *job, const char *name, const Verb **verb) {
    Guess guess = {.word = name};
    for (*verb = verbs; *verb < verbs + COUNT_OF(verbs); ++*verb) {
        if (!strcmp(name, (*verb)->name))
            return TENON_OK;
        guess_consider(&guess, (*verb)->name);
    }
    guess_consider(&guess, "--help");
    guess_consider(&guess, "--version");
    (void)job_misuse(job, "'%s' is not a verb", name);
    return guess.best ? job_help(job, "did you mean '%s'?", guess.best) : job_help(job, "'tenon --help' lists them");
}

static tenon_status perform(Job *job, int count, char **words) {
    if (count < 1) {
        print_overview(job, stderr);
        job->misused = true;
        return TENON_FAILED;
    }
    if (!strcmp(words[0], "--version")) {
        printf("tenon %s\n", tenon_version());
        return TENON_OK;
    }
    bool wants_help = !strcmp(words[0], "--help") || !strcmp(words[0], "-h") || !strcmp(words[0], "help");
    if (wants_help && count == 1) {
        print_overview(job, stdout);
        return TENON_OK;
    }
    const Verb *verb;
    TRY(find_verb(job, words[wants_help], &verb));
    Arguments arguments = {.help = true};
    if (!wants_help)
        TRY(arguments_parse(job, verb, count - 1, words + 1, &arguments));
    if (!arguments.help)
        return verb->perform(job, &arguments);
    print_verb_help(job, verb);
    return TENON_OK;
}

int main(int count, char **words) {
    Job job = {0};
    tenon_status status = perform(&job, count - 1, words + 1);
    if ((fflush(stdout) || ferror(stdout)) && status == TENON_OK)
        status = job_fail(&job, "unwritable-file", "cannot write to standard output: %s", strerror(errno));
    if (job.error || job.code)
        print_failure(&job, stderr, "");
    int failure = job.misused ? EXIT_USAGE : EXIT_REFUSED;
    job_end(&job);
    return status == TENON_OK ? 0 : failure;
}
