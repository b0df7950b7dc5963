/* Building artifacts: their bytes, the cache's part in it, and each way to fail. */
#include "helpers/sample_program.h"

#include "runtime/header.h"
#include "runtime/load/elf_image.h"

#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

static const char *write_script(Scratch *scratch, const char *name, const char *body) {
    const char *text = arena_format(&scratch->arena, "#!/bin/sh\n%s\n", body);
    const char *path = write_file(scratch, name, text, strlen(text));
    assert_int_equal(chmod(path, S_IRWXU), 0);
    return path;
}

static Span weights_of(Scratch *scratch, const char *path) {
    Span file = read_file(scratch, path);
    ElfImage image;
    Elf64_Shdr section;
    assert_int_equal(elf_image_open(&image, file.data, file.size), ELF_IMAGE_OK);
    assert_true(elf_image_find_section(&image, WEIGHTS_SECTION, &section));
    assert_int_equal(section.sh_offset % WEIGHTS_ALIGNMENT, 0);
    return (Span){file.data + section.sh_offset, section.sh_size};
}

/* Also checks that the old output survives and that nothing else is left. */
static void assert_build_fails(Scratch *scratch, Sample *sample, const char *code, const char *part) {
    const char *path = write_file(scratch, "tmp/old.so", "old", 3);
    assert_int_equal(sample_try_build(sample, path), STATUS_FAILED);
    assert_contains(sample->context->diagnostic.message, part);
    assert_string_equal(sample->context->diagnostic.code, code);
    assert_int_equal(read_file(scratch, path).size, 3);
    assert_int_equal(count_entries(scratch_path(scratch, "tmp")), 1);
}

static void same_program_gives_same_bytes(void **state) {
    Scratch *scratch = *state;
    const char *cold = sample_build(scratch, sample_create(scratch, 1, 10), "cold.so");
    assert_same_files(scratch, cold, sample_build(scratch, sample_create(scratch, 1, 10), "warm.so"));
    setenv("TENON_CACHE_DIR", arena_format(&scratch->arena, "%s/cannot-exist", cold), 1);
    assert_same_files(scratch, cold, sample_build(scratch, sample_create(scratch, 1, 10), "uncached.so"));
    assert_int_equal(count_entries(scratch_path(scratch, "tmp")), 0);
}

static void cache_spares_the_compiler(void **state) {
    Scratch *scratch = *state;
    const char *log = scratch_path(scratch, "cc.log");
    const char *cc = write_script(scratch, "cc", "printf x >> \"$0.log\"; exec cc \"$@\"");
    const struct {
        int bias;
        const char *flags;
        size_t calls_so_far;
    } builds[] = {{1, "", 3}, {1, "", 3}, {2, "", 5}, {2, " -DA  -DB ", 8}};
    for (int i = 0; i < COUNT_OF(builds); i++) {
        Sample *sample = sample_create(scratch, builds[i].bias, 10);
        sample->options.cc = cc;
        setenv("TENON_CFLAGS", builds[i].flags, 1);
        assert_artifact_runs_right(sample, sample_build(scratch, sample, "model.so"));
        assert_int_equal(read_file(scratch, log).size, builds[i].calls_so_far);
    }
}

/* The first size is moved to make room for the code, over several chunks; the second is not. */
static void weights_cross_chunks_and_gaps_are_zero(void **state) {
    Scratch *scratch = *state;
    const int counts[] = {600000, 1200000};
    for (int i = 0; i < COUNT_OF(counts); i++) {
        Sample *sample = sample_create(scratch, 0, counts[i]);
        Program *program = &sample->program;
        int64_t second = program->weight_bytes + 640;
        LIST_PUSH(&scratch->arena, program->weights, counting_weight(sample->context->pool, second, counts[i]));
        program->weight_bytes = second + counts[i] * INT64_C(4) + 128;
        float *expected = arena_alloc(&scratch->arena, (size_t)program->weight_bytes);
        for (int k = 0; k < counts[i]; k++)
            expected[TABLE_OFFSET / 4 + k] = expected[second / 4 + k] = (float)k;
        const char *path = sample_build(scratch, sample, "model.so");
        Span weights = weights_of(scratch, path);
        assert_int_equal(weights.size, program->weight_bytes);
        assert_true(!memcmp(weights.data, expected, weights.size));
        assert_artifact_runs_right(sample, path);
    }
}

static void program_may_have_no_weights(void **state) {
    Sample *sample = sample_create(*state, 0, 10);
    sample->program.weights.count = 0;
    sample->program.weight_bytes = 0;
    tenon_model *model = load(sample_build(*state, sample, "model.so"));
    assert_int_equal(tenon_model_weight_bytes(model), 0);
    tenon_model_free(model);
}

static void record_progress(void *user, const char *stage, int64_t done, int64_t total) {
    text_format(user, "%s %lld/%lld;", stage, (long long)done, (long long)total);
}

static void sources_and_progress_are_offered(void **state) {
    Scratch *scratch = *state;
    Sample *sample = sample_create(scratch, 0, 10);
    Text log = {.arena = &scratch->arena};
    sample->options =
        (BuildOptions){.source_dir = scratch_path(scratch, "a/b"), .progress = record_progress, .progress_user = &log};
    sample_build(scratch, sample, "model.so");
    Span host = read_file(scratch, scratch_path(scratch, "a/b/host_1.c"));
    assert_memory_equal(host.data, sample->program.units.at[1].text, host.size);
    assert_int_equal(count_entries(scratch_path(scratch, "a/b")), 2);
    assert_contains(text_string(&log), "packing weights 232/232;");
    assert_contains(text_string(&log), "compiling 3/3;");
}

static void compiler_trouble_is_reported(void **state) {
    Scratch *scratch = *state;
    Sample *sample = sample_create(scratch, 0, 10);
    const char *search_path = arena_format(&scratch->arena, "%s", getenv("PATH"));
    unsetenv("TENON_CC");
    setenv("PATH", scratch->folder, 1);
    assert_build_fails(scratch, sample, "missing-compiler", "no C compiler was found");
    setenv("PATH", search_path, 1);
    sample->options.cc = "no-such-compiler";
    assert_build_fails(scratch, sample, "missing-compiler", "'no-such-compiler' was not found");
    sample->options.cc = write_script(scratch, "silent", "exit 0");
    assert_build_fails(scratch, sample, "compiler-failed", "it wrote nothing");
    sample->options.cc = write_script(scratch, "killed", "kill -KILL $$");
    assert_build_fails(scratch, sample, "compiler-failed", "signal 9");
    sample->options.cc = write_script(scratch, "wordy", "seq 100000; exit 3");
    assert_build_fails(scratch, sample, "compiler-failed", "(exit status 3):\n1\n2\n");
    assert_null(strstr(sample->context->diagnostic.message, "\n11"));
    sample->options.cc = write_script(scratch, "foreign", "for last; do :; done; echo text > \"$last\"");
    assert_build_fails(scratch, sample, "compiler-failed", "did not make a library for");
}

static void bad_source_is_reported(void **state) {
    Sample *sample = sample_create(*state, 0, 10);
    sample->program.units.at[0].text = "#error on purpose\n";
    assert_build_fails(*state, sample, "compiler-failed", "on purpose");
    assert_contains(sample->context->diagnostic.message, "kernels_0.c");
    sample->program.units.at[0].text = "int row_is_missing;\n";
    assert_build_fails(*state, sample, "compiler-failed", "failed to link");
}

static void failed_check_in_a_weight_names_its_layer(void **state) {
    Scratch *scratch = *state;
    Sample *sample = sample_create(scratch, 0, 10);
    Tabulation *table = &sample->program.weights.at[0].table;
    Failure failure = {location_create(&scratch->arena, "embed", "Gather"), "index-out-of-range", "bad index"};
    Expr is_small = expr_binary(EXPR_LT, table->element, expr_number(sample->context->pool, DTYPE_F32, 5));
    table->element = expr_check(is_small, table->element, &failure);
    assert_build_fails(scratch, sample, "index-out-of-range", "bad index");
    assert_string_equal(sample->context->diagnostic.layer, "embed");
}

/* A limit on file size stands in for a full disk. */
static void failed_write_keeps_the_old_file(void **state) {
    Sample *sample = sample_create(*state, 0, 600000);
    struct rlimit old;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &old), 0);
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 20, old.rlim_max}), 0);
    assert_build_fails(*state, sample, "unwritable-file", "old.so");
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &old), 0);
}

static void only_a_regular_file_is_replaced(void **state) {
    Scratch *scratch = *state;
    Sample *sample = sample_create(scratch, 0, 10);
    assert_int_equal(mkfifo(scratch_path(scratch, "pipe"), S_IRWXU), 0);
    const char *const cases[][2] = {
        {"tmp", "it is a folder"}, {"pipe", "not a regular file"}, {"none/a.so", "No such"}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(sample_try_build(sample, scratch_path(scratch, cases[i][0])), STATUS_FAILED);
        assert_contains(sample->context->diagnostic.message, cases[i][1]);
    }
    const char *target = write_file(scratch, "target.so", "old", 3);
    assert_int_equal(symlink("target.so", scratch_path(scratch, "link.so")), 0);
    sample_build(scratch, sample, "link.so");
    assert_artifact_runs_right(sample, target);
}

static void program_may_ignore_its_children(void **state) {
    Sample *sample = sample_create(*state, 0, 10);
    signal(SIGCHLD, SIG_IGN);
    Status status = sample_try_build(sample, scratch_path(*state, "model.so"));
    signal(SIGCHLD, SIG_DFL);
    assert_int_equal(status, STATUS_OK);
    assert_artifact_runs_right(sample, scratch_path(*state, "model.so"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(same_program_gives_same_bytes),
        SCRATCH_TEST(cache_spares_the_compiler),
        SCRATCH_TEST(weights_cross_chunks_and_gaps_are_zero),
        SCRATCH_TEST(program_may_have_no_weights),
        SCRATCH_TEST(sources_and_progress_are_offered),
        SCRATCH_TEST(compiler_trouble_is_reported),
        SCRATCH_TEST(bad_source_is_reported),
        SCRATCH_TEST(failed_check_in_a_weight_names_its_layer),
        SCRATCH_TEST(failed_write_keeps_the_old_file),
        SCRATCH_TEST(only_a_regular_file_is_replaced),
        SCRATCH_TEST(program_may_ignore_its_children),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
