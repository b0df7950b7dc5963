/* Loading artifacts: what is refused, what survives, and that a path never stands for old code. */
#include "helpers/sample_program.h"

#include "platform/cpu.h"
#include "platform/process.h"
#include "runtime/header.h"
#include "runtime/load/elf_image.h"

#include <unistd.h>

typedef struct Artifact {
    Sample *sample;
    const char *path;
    uint8_t *bytes; /* a copy to damage */
    ElfImage image;
    Elf64_Shdr header;
} Artifact;

static Artifact build_artifact(Scratch *scratch) {
    Artifact artifact = {.sample = sample_create(scratch, 0, 10)};
    artifact.path = sample_build(scratch, artifact.sample, "model.so");
    Span file = read_file(scratch, artifact.path);
    artifact.bytes = (uint8_t *)file.data;
    assert_int_equal(elf_image_open(&artifact.image, file.data, file.size), ELF_IMAGE_OK);
    assert_true(elf_image_find_section(&artifact.image, HEADER_SECTION, &artifact.header));
    return artifact;
}

static const char *write_changed(Scratch *scratch, const Artifact *artifact) {
    return write_file(scratch, "changed.so", artifact->bytes, artifact->image.size);
}

static void reseal(const Artifact *artifact) {
    char *header = (char *)artifact->bytes + artifact->header.sh_offset;
    uint64_t checksum = elf_image_checksum(&artifact->image, header, artifact->header.sh_size);
    memcpy(header + offsetof(HeaderStart, checksum), &checksum, sizeof checksum);
}

static void assert_refused(const char *path, const char *code, const char *part) {
    tenon_model *model;
    tenon_error *error;
    assert_error(tenon_model_load(path, &model, &error), &error, code, part);
    assert_null(model);
}

static void run_tool(const char *const *arguments) {
    Process process = {0};
    assert_int_equal(process_start(&process, arguments, NULL, NULL), 0);
    process_finish(&process);
    assert_string_equal(process.output, "");
    assert_int_equal(process.exit_status, 0);
    assert_int_equal(process.signal, 0);
}

static void header_describes_the_model(void **state) {
    Artifact artifact = build_artifact(*state);
    assert_true(tenon_is_artifact(artifact.path));
    tenon_model *model = load(artifact.path);
    assert_string_equal(tenon_model_target(model), artifact.sample->target.name);
    assert_int_equal(tenon_model_input_count(model), 2);
    assert_int_equal(tenon_model_output_count(model), 1);
    assert_int_equal(tenon_model_find_input(model, "y"), 1);
    assert_int_equal(tenon_model_find_output(model, "y"), -1);
    assert_null(tenon_model_input(model, 2));
    const tenon_port *out = tenon_model_output(model, 0);
    assert_string_equal(tenon_port_name(out), "out");
    assert_string_equal(tenon_port_type_text(out), "float32[n,4]");
    assert_int_equal(tenon_port_kind(out), TENON_KIND_TENSOR);
    assert_int_equal(tenon_port_dim(out, 0), -1);
    assert_string_equal(tenon_port_dim_symbol(out, 0), "n");
    assert_int_equal(tenon_port_dim(out, 1), COLUMNS);
    assert_null(tenon_port_dim_symbol(out, 1));
    const tenon_step *step = tenon_model_step(model, 0);
    assert_string_equal(tenon_step_layers(step), "scale, shift");
    assert_string_equal(tenon_step_algorithm(step), "rows");
    assert_int_equal(tenon_step_flops(step), 12);
    assert_int_equal(tenon_step_bytes(step), 34);
    tenon_model_free(model);
}

static void element_types_agree_with_the_compiler(void **state) {
    (void)state;
    for (int number = -1; number < 64; number++) {
        bool is_valid = dtype_is_valid(number);
        assert_int_equal(tenon_dtype_bits((tenon_dtype)number), is_valid ? dtype_bits((DType)number) : 0);
        if (is_valid)
            assert_string_equal(tenon_dtype_name((tenon_dtype)number), dtype_name((DType)number));
    }
}

static void foreign_files_are_refused(void **state) {
    Scratch *scratch = *state;
    const char *text = write_file(scratch, "text", "some text", 9), *pipe = scratch_path(scratch, "pipe");
    assert_int_equal(mkfifo(pipe, S_IRWXU), 0);
    assert_false(tenon_is_artifact(text) || tenon_is_artifact(pipe) || tenon_is_artifact(scratch->folder));
    assert_refused(text, "not-an-artifact", "is not a compiled model");
    assert_refused("/proc/self/exe", "not-an-artifact", "is not a compiled model");
    assert_refused(pipe, "unreadable-file", "not a regular file");
    assert_refused(scratch->folder, "unreadable-file", "it is a folder");
    assert_refused(scratch_path(scratch, "missing"), "unreadable-file", "No such file");
    assert_refused(write_file(scratch, "empty", "", 0), "unreadable-file", "it is empty");
}

static void truncated_files_are_refused(void **state) {
    Artifact artifact = build_artifact(*state);
    for (size_t size = SELFMAG; size < artifact.image.size; size += 211)
        assert_refused(write_file(*state, "short.so", artifact.bytes, size), "damaged-artifact", "is truncated");
    assert_refused(write_file(*state, "short.so", artifact.bytes, artifact.image.size - 1), "damaged-artifact",
                   "truncated");
}

/* Padding and symbols are not checked, so damage to them must be harmless. */
static void damage_is_refused_or_harmless(void **state) {
    Artifact artifact = build_artifact(*state);
    size_t end = artifact.image.header.e_shoff + artifact.image.header.e_shnum * sizeof(Elf64_Shdr);
    Elf64_Shdr code;
    assert_true(elf_image_find_section(&artifact.image, ".text", &code));
    for (size_t at = 0; at < end; at += at < 1024 ? 1 : 13) {
        artifact.bytes[at] ^= 0x10;
        const char *path = write_changed(*state, &artifact);
        artifact.bytes[at] ^= 0x10;
        tenon_model *model;
        if (tenon_model_load(path, &model, NULL) == TENON_OK) {
            assert_false(at - code.sh_offset < code.sh_size ||
                         at - artifact.header.sh_offset < artifact.header.sh_size);
            assert_artifact_runs_right(artifact.sample, path);
            tenon_model_free(model);
        }
        unlink(path);
    }
}

static void inconsistent_header_is_refused(void **state) {
    Artifact artifact = build_artifact(*state);
    int refused = 0;
    for (size_t at = sizeof(HeaderStart); at < artifact.header.sh_size; at++) {
        artifact.bytes[artifact.header.sh_offset + at] ^= 0x80;
        reseal(&artifact);
        const char *path = write_changed(*state, &artifact);
        tenon_model *model;
        refused += tenon_model_load(path, &model, NULL) != TENON_OK;
        tenon_model_free(model);
        unlink(path);
        artifact.bytes[artifact.header.sh_offset + at] ^= 0x80;
    }
    assert_true(refused > (int)artifact.header.sh_size / 3);
}

static void newer_version_is_refused(void **state) {
    Artifact artifact = build_artifact(*state);
    artifact.bytes[artifact.header.sh_offset + offsetof(HeaderStart, version)]++;
    assert_refused(write_changed(*state, &artifact), "newer-artifact", "newer version of Tenon");
}

/* The table of steps, which a model can do without, is given a tag from the future. */
static void unknown_record_is_skipped_unless_required(void **state) {
    Artifact artifact = build_artifact(*state);
    size_t end = artifact.header.sh_offset + artifact.header.sh_size - sizeof(HeaderExtent) - sizeof(HeaderRecord);
    HeaderRecord *record = (HeaderRecord *)(artifact.bytes + end - sizeof(HeaderStep) - sizeof(HeaderRecord));
    assert_int_equal(record->tag, TAG_STEPS);
    record->tag = 1000;
    record->is_required = true;
    reseal(&artifact);
    assert_refused(write_changed(*state, &artifact), "newer-artifact", "newer version of Tenon");
    record->is_required = false;
    reseal(&artifact);
    assert_artifact_runs_right(artifact.sample, write_changed(*state, &artifact));
}

static void other_cpu_is_refused(void **state) {
    Artifact artifact = build_artifact(*state);
    artifact.bytes[offsetof(Elf64_Ehdr, e_machine)] = 243 /* RISC-V */;
    assert_refused(write_changed(*state, &artifact), "unsupported-cpu", "compiled for another architecture");
    /* The first feature that this CPU lacks, which may be one that has no name yet. */
    uint64_t lacking = ~cpu_features() & (cpu_features() + 1);
    artifact.sample->target.features |= lacking;
    const char *name = cpu_feature_name(lacking);
    assert_refused(sample_build(*state, artifact.sample, "model.so"), name ? "unsupported-cpu" : "newer-artifact",
                   name ? name : "newer version");
}

static void stripped_artifact_still_runs(void **state) {
    Artifact artifact = build_artifact(*state);
    run_tool((const char *[]){"/usr/bin/env", "strip", artifact.path, NULL});
    assert_true(read_file(*state, artifact.path).size != artifact.image.size ||
                memcmp(read_file(*state, artifact.path).data, artifact.bytes, artifact.image.size));
    assert_artifact_runs_right(artifact.sample, artifact.path);
}

/* Newer versions of strip do this. */
static void weights_may_lose_their_alignment(void **state) {
    Artifact artifact = build_artifact(*state);
    Elf64_Shdr *weights =
        (Elf64_Shdr *)(artifact.bytes + artifact.image.header.e_shoff) + artifact.image.header.e_shnum - 1;
    uint8_t *moved = arena_alloc(&((Scratch *)*state)->arena, artifact.image.size + 8);
    weights->sh_offset += 8;
    memcpy(moved, artifact.bytes, weights->sh_offset - 8);
    memcpy(moved + weights->sh_offset, artifact.bytes + weights->sh_offset - 8, weights->sh_size);
    assert_artifact_runs_right(artifact.sample, write_file(*state, "moved.so", moved, artifact.image.size + 8));
}

static void rewritten_path_gives_new_code(void **state) {
    Sample *samples[3];
    tenon_context *contexts[3];
    int descriptors = count_entries("/proc/self/fd");
    for (int i = 0; i < 3; i++) {
        if (i == 2)
            tenon_context_free(contexts[0]);
        samples[i] = sample_create(*state, i, 10 + i);
        contexts[i] = open_context(sample_build(*state, samples[i], "model.so"), 1);
        for (int alive = i == 2; alive <= i; alive++)
            assert_true(sample_runs_right(samples[alive], contexts[alive], 5));
    }
    tenon_context_free(contexts[1]);
    tenon_context_free(contexts[2]);
    assert_int_equal(count_entries("/proc/self/fd"), descriptors);
}

/* As a daemon does when it starts. The second model cannot take the first's name, so it loads from a temporary file. */
static void closed_descriptor_does_not_give_old_code(void **state) {
    Sample *first = sample_create(*state, 1, 10), *second = sample_create(*state, 2, 10);
    const char *first_path = sample_build(*state, first, "1.so"), *second_path = sample_build(*state, second, "2.so");
    int lowest = dup(STDERR_FILENO);
    close(lowest);
    tenon_model *model = load(first_path);
    assert_int_equal(close(lowest), 0);
    assert_artifact_runs_right(second, second_path);
    assert_int_equal(count_entries(scratch_path(*state, "tmp")), 0);
    tenon_model_free(model);
}

static void model_saves_after_its_file_is_gone(void **state) {
    Artifact artifact = build_artifact(*state);
    tenon_model *model = load(artifact.path);
    assert_int_equal(unlink(artifact.path), 0);
    for (int i = 0; i < 2; i++)
        assert_int_equal(tenon_model_save(model, artifact.path, NULL), TENON_OK);
    assert_same_files(*state, artifact.path, write_changed(*state, &artifact));
    tenon_error *error;
    assert_error(tenon_model_save(model, scratch_path(*state, "none/a.so"), &error), &error, "unwritable-file",
                 "No such");
    tenon_model_free(model);
}

static void example_prints_signature_and_result(void **state) {
    Process process = {0};
    const char *arguments[] = {TENON_BINARY_DIR "/run_model", build_artifact(*state).path, NULL};
    assert_int_equal(process_start(&process, arguments, NULL, NULL), 0);
    process_finish(&process);
    assert_string_equal(process.output, "input x: float32[n,4]\ninput y: float32[n]\noutput out: float32[n,4]\n"
                                        "out [1, 4] 9 10 11 12\n");
    assert_int_equal(process.exit_status, 0);
    assert_int_equal(process.signal, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(header_describes_the_model),
        cmocka_unit_test(element_types_agree_with_the_compiler),
        SCRATCH_TEST(foreign_files_are_refused),
        SCRATCH_TEST(truncated_files_are_refused),
        SCRATCH_TEST(damage_is_refused_or_harmless),
        SCRATCH_TEST(inconsistent_header_is_refused),
        SCRATCH_TEST(newer_version_is_refused),
        SCRATCH_TEST(unknown_record_is_skipped_unless_required),
        SCRATCH_TEST(other_cpu_is_refused),
        SCRATCH_TEST(stripped_artifact_still_runs),
        SCRATCH_TEST(weights_may_lose_their_alignment),
        SCRATCH_TEST(rewritten_path_gives_new_code),
        SCRATCH_TEST(closed_descriptor_does_not_give_old_code),
        SCRATCH_TEST(model_saves_after_its_file_is_gone),
        SCRATCH_TEST(example_prints_signature_and_result),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
