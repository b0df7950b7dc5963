/* The `tenon` command: picks the subcommand, and turns its result into an exit status. */
#include "cli/model/frameworks.h"
#include "cli/options/parser.h"
#include "cli/report/check.h"
#include "cli/subcommands/subcommands.h"
#include "cli/support/console.h"
#include "cli/support/spelling.h"
#include "cli/usage/usage.h"
#include "platform/environment.h"
#include "platform/terminal.h"

#include <errno.h>
#include <string.h>

static const Subcommand subcommands[] = {
    {"check", "MODEL", "Type-check a model and print its inputs and outputs", "",
     FOR_CHECK | FOR_JSON | FOR_EXAMPLES | FOR_MODEL, subcommand_check,
     "tenon check model.onnx\n"
     "tenon check model.onnx --shape input=batch,3,224,224\n"
     "tenon check model.onnx --json"},
    {"ir", "MODEL", "Print a model's IR as text", "", FOR_IR | FOR_EXAMPLES | FOR_MODEL, subcommand_ir,
     "tenon ir model.onnx --after layout\n"
     "tenon ir model.onnx --after import --weights > model.tir"},
    {"compile", "MODEL", "Compile a model to one native library", "", FOR_COMPILE | FOR_JSON | FOR_EXAMPLES | FOR_MODEL,
     subcommand_compile,
     "tenon compile model.onnx -o model.so\n"
     "tenon compile model.onnx -o model.so --shape input=1x3x224x224 --target \"llvm -mcpu=core-avx2\"\n"
     "tenon compile scripted.pt -o model.so --trust --shape batch,3,224,224"},
    {"run", "MODEL", "Run a model on arrays or images", "", FOR_RUN | FOR_INPUTS | FOR_THREADS | FOR_MODEL,
     subcommand_run,
     "tenon run model.onnx --input x.npy -o out.npz\n"
     "tenon run resnet50.so --input cat.jpg --preset imagenet --top 5"},
    {"test", "DIR", "Run the test cases in or under each folder, in the ONNX backend-test layout", "...",
     FOR_TEST | FOR_THREADS | FOR_COMPILING, subcommand_test,
     "tenon test my_case\n"
     "tenon test cases --rtol 1e-2"},
    {"bench", "MODEL", "Benchmark a model on given or random inputs", "",
     FOR_BENCH | FOR_INPUTS | FOR_THREADS | FOR_MODEL, subcommand_bench,
     "tenon bench model.onnx --threads 1\n"
     "tenon bench model.so --profile"},
    {"tune", "MODEL", "Autotune a model's kernels on this machine, and save the tuning records", "",
     FOR_TUNE | FOR_INPUTS | FOR_THREADS | (FOR_MODEL & ~FOR_RECORDS), subcommand_tune,
     "tenon tune model.onnx -o model.tuning --budget 120\n"
     "tenon compile model.onnx --tuning model.tuning -o model.so"},
    {"explain", "MODEL", "Write an HTML report of how a model is compiled, or where it fails", "",
     FOR_EXPLAIN | FOR_INPUTS | FOR_THREADS | FOR_MODEL, subcommand_explain,
     "tenon explain model.onnx -o report.html\n"
     "tenon explain model.onnx -o report.html --profile --threads 1"},
    {"compare", "MODEL", "Find the layer and the pass where a model's outputs go wrong, or where NaN starts", "",
     FOR_COMPARE | FOR_INPUTS | FOR_THREADS | FOR_MODEL, subcommand_compare,
     "tenon compare model.onnx --input x.npy\n"
     "tenon compare model.onnx --input x.npy --reference values.npz --reproducer repro"},
    {"quantize", "MODEL", "Quantize a model: static or dynamic int8, or weight-only", "", FOR_QUANTIZE | FOR_MODEL,
     subcommand_quantize,
     "tenon quantize resnet50.onnx --data photos --preset imagenet -o int8.onnx\n"
     "tenon quantize encoder.onnx --mode dynamic -o int8.onnx\n"
     "tenon quantize decoder.onnx --mode weights4 -o int4.onnx"},
    {"generate", "MODEL", "Continue a prompt, or chat, with a Hugging Face language model", " [PROMPT]",
     FOR_GENERATE | FOR_THREADS, subcommand_generate,
     "tenon generate HuggingFaceTB/SmolLM2-135M-Instruct \"Why is the sky blue?\" --chat --quantize int4\n"
     "tenon generate gpt2 \"Once upon a time\" --max-tokens 40 --temperature 0.8"},
    {"doctor", NULL, "Check that this machine has what Tenon needs, and say how to fix it", "", FOR_DOCTOR,
     subcommand_doctor,
     "tenon doctor\n"
     "tenon doctor --cc clang"},
};
static const Subcommands all_subcommands = {subcommands, COUNT_OF(subcommands)};

static tenon_status find_subcommand(Job *job, const char *name, const Subcommand **subcommand) {
    Guess guess = {.word = name};
    for (*subcommand = subcommands; *subcommand < subcommands + COUNT_OF(subcommands); ++*subcommand) {
        if (!strcmp(name, (*subcommand)->name))
            return TENON_OK;
        guess_consider(&guess, (*subcommand)->name);
    }
    guess_consider(&guess, "--help");
    guess_consider(&guess, "--version");
    guess_consider(&guess, "--completion");
    (void)job_misuse(job, "'%s' is not a subcommand", name);
    return guess.best ? job_help(job, "did you mean '%s'?", guess.best) : job_help(job, "'tenon --help' lists them");
}

static tenon_status perform(Job *job, int count, char **words, const Frameworks *frameworks) {
    if (count < 1) {
        print_overview(job, all_subcommands, stderr);
        job->misused = true;
        return TENON_FAILED;
    }
    if (!strcmp(words[0], "--version")) {
        printf("tenon %s\n", tenon_version());
        return TENON_OK;
    }
    if (!strcmp(words[0], "--man")) {
        print_man_page(all_subcommands);
        return TENON_OK;
    }
    if (!strcmp(words[0], "--completion"))
        return print_completion(job, all_subcommands, count == 2 ? words[1] : "");
    bool wants_help = !strcmp(words[0], "--help") || !strcmp(words[0], "-h") || !strcmp(words[0], "help");
    if (wants_help && count == 1) {
        print_overview(job, all_subcommands, stdout);
        return TENON_OK;
    }
    const Subcommand *subcommand;
    TRY(find_subcommand(job, words[wants_help], &subcommand));
    Arguments arguments = {.help = true};
    if (!wants_help)
        TRY(arguments_parse(job, subcommand, count - 1, words + 1, &arguments));
    arguments.frameworks = frameworks;
    if (!arguments.help)
        return subcommand->perform(job, &arguments);
    print_subcommand_help(job, subcommand);
    return TENON_OK;
}

/* Read from the words themselves, since parsing them may be what failed. */
static bool wants_json(int count, char **words) {
    for (int i = 0; i < count && strcmp(words[i], "--") != 0; i++)
        if (!strcmp(words[i], "--json"))
            return true;
    return false;
}

/* The Python package calls this in libtenon_command, which exports nothing else. `frameworks` may be NULL. */
TENON_API int tenon_main(int count, char **words, const Frameworks *frameworks);

int tenon_main(int count, char **words, const Frameworks *frameworks) {
    Job job = {0};
    terminal_prepare();
    tenon_status status = perform(&job, count - 1, words + 1, frameworks);
    if ((fflush(stdout) || ferror(stdout)) && status == TENON_OK)
        status = job_fail(&job, "unwritable-file", "cannot write to standard output: %s", strerror(errno));
    if ((job.error || job.code) && !(wants_json(count, words) && print_failure_json(&job)))
        print_failure(&job, stderr, "");
    int failure = job.misused ? EXIT_USAGE : EXIT_REFUSED;
    job_end(&job);
    return status == TENON_OK ? 0 : failure;
}

int main(int count, char **words) {
    words = environment_arguments(&count, words);
    return tenon_main(count, words, NULL);
}
