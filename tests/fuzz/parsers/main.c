/* libFuzzer's entry points. $TENON_FUZZ_PARSER chooses the target; without it, their names are listed. */
#include "parsers.h"

#include "platform/file.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

/* Of the processor's time, with the sanitizers. libFuzzer's own limit goes by the clock, so a busy machine trips it. */
enum { MOST_SECONDS = 40 };

typedef struct Parser {
    const char *name;
    Fuzz *fuzz;
    Mutate *mutate; /* or NULL */
} Parser;

static const Parser parsers[] = {
    {"onnx", fuzz_model, mutate_protobuf},
    {"ir", fuzz_model, mutate_text},
    {"relay", fuzz_model, mutate_text},
    {"tflite", fuzz_model, NULL},
    {"mxnet", fuzz_mxnet, mutate_protobuf},
    {"pt2", fuzz_pt2, mutate_protobuf},
    {"tensor", fuzz_tensor, mutate_protobuf},
    {"artifact", fuzz_artifact, NULL},
    {"tuning", fuzz_tuning, mutate_text},
    {"declaration", fuzz_declaration, mutate_text},
    {"pattern", fuzz_pattern, NULL},
    {"target", fuzz_target, mutate_text},
    {"array", fuzz_array, NULL},
    {"image", fuzz_image, NULL},
    {"labels", fuzz_labels, NULL},
    {"arguments", fuzz_arguments, mutate_text},
};

static const Parser *chosen;

static void give_up(int signal_number) {
    (void)signal_number;
    static const char message[] = "this input takes too long\n";
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    abort();
}

int LLVMFuzzerInitialize(const int *count, char ***words) {
    (void)count, (void)words;
    const char *name = getenv("TENON_FUZZ_PARSER");
    for (const Parser *parser = parsers; parser < parsers + sizeof parsers / sizeof *parsers; parser++) {
        if (!name)
            puts(parser->name);
        else if (!strcmp(name, parser->name))
            chosen = parser;
    }
    if (!chosen)
        exit(name ? 2 : 0);
    signal(SIGPROF, give_up);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = MOST_SECONDS}, NULL);
    chosen->fuzz(data, size);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    return chosen->mutate && seed % 8 ? chosen->mutate(data, size, room, seed) : LLVMFuzzerMutate(data, size, room);
}

const char *as_file(const uint8_t *data, size_t size) {
    static int descriptor;
    static char path[32];
    if (!*path) {
        descriptor = memfd_create("input", MFD_CLOEXEC);
        snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    }
    if (ftruncate(descriptor, (off_t)size) || file_write_at(descriptor, data, size, 0))
        abort();
    return path;
}
