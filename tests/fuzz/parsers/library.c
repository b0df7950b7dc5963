/* The library's smaller parsers. */
#include "parsers.h"

#include "driver/call.h"
#include "driver/tuning_records.h"
#include "layers/regex.h"
#include "ops/custom/custom.h"
#include "runtime/header.h"
#include "runtime/load/elf_image.h"
#include "runtime/model.h"
#include "runtime/routines/routine.h"

#include <string.h>

void fuzz_tensor(const uint8_t *data, size_t size) {
    tenon_tensor *tensor = NULL, *converted = NULL;
    if (tenon_tensor_from_onnx(data, size, &tensor, NULL) == TENON_OK)
        tenon_tensor_convert_input(tensor, (tenon_dtype)(size % 32), &converted, NULL);
    tenon_tensor_free(converted);
    tenon_tensor_free(tensor);
    for (tenon_kind kind = TENON_KIND_SEQUENCE; kind <= TENON_KIND_OPTIONAL_SEQUENCE; kind++) {
        tenon_sequence *sequence = NULL;
        tenon_sequence_from_onnx(data, size, kind, &sequence, NULL);
        tenon_sequence_free(sequence);
    }
}

static void read_manifest(const char *header, size_t bytes) {
    Manifest manifest = {0};
    Arena arena = {0};
    if (manifest_read(&manifest, header, bytes) == MANIFEST_OK && manifest_choose_variant(&manifest, &(uint64_t){0})) {
        for (int i = 0; i < manifest.input_count; i++)
            arena_format(&arena, "%s %s", manifest.inputs[i].name, manifest.inputs[i].type_text);
        for (int i = 0; i < manifest.step_count; i++)
            arena_format(&arena, "%s %s", manifest.steps[i].layers, manifest.steps[i].algorithm);
    }
    manifest_free(&manifest);
    arena_free(&arena);
}

/* All that loading reads, whatever the checksum, but the code is never loaded. A header may also come alone. */
void fuzz_artifact(const uint8_t *data, size_t size) {
    ElfImage image;
    Elf64_Shdr header = {.sh_size = size};
    ElfImageStatus status = elf_image_open(&image, data, size);
    bool has_header =
        status == ELF_IMAGE_OK ? elf_image_find_section(&image, HEADER_SECTION, &header) : status == ELF_IMAGE_FOREIGN;
    if (!has_header || header.sh_size < sizeof(HeaderStart))
        return;
    if (status == ELF_IMAGE_OK)
        elf_image_checksum(&image, (const char *)data + header.sh_offset, header.sh_size);
    read_manifest((const char *)data + header.sh_offset, header.sh_size);
}

static const char *as_text(Context *context, const Span *input) {
    return arena_string(context->arena, (const char *)input->data, input->size);
}

static Status read_records(Context *context, void *data) {
    const Span *input = data;
    Records records = {.path = as_file(input->data, input->size), .by_key.arena = context->arena};
    const char *objection;
    TRY(records_read(context, options_or_default(NULL), &records, &objection));
    records_tuning(context->arena, &records);
    return STATUS_OK;
}

void fuzz_tuning(const uint8_t *data, size_t size) {
    call_guarded(read_records, &(Span){data, size}, NULL, NULL);
}

static Status read_declaration(Context *context, void *data) {
    return declaration_parse(context, as_text(context, data), &(Declaration){0});
}

void fuzz_declaration(const uint8_t *data, size_t size) {
    call_guarded(read_declaration, &(Span){data, size}, NULL, NULL);
}

/* A pattern, a NUL, and a text to match. */
static Status match_pattern(Context *context, void *data) {
    const Span *input = data;
    const char *pattern = as_text(context, input), *text = pattern + strlen(pattern) + (strlen(pattern) < input->size);
    Builder builder = builder_create(context, graph_create(context)->body);
    const Value *states = regex_compile(&builder, pattern);
    if (!states)
        return STATUS_FAILED;
    const int64_t one = 1, dims[] = {states->shape.dims[0]->value, 3};
    const AbiOperand tensors[] = {{(void *)&text, &one, TENON_STRING, 1},
                                  {(void *)states->data, dims, TENON_INT32, 2},
                                  {&(uint8_t){0}, &one, TENON_BOOL, 1}};
    RoutineJob job;
    job = routine_prepare(&routine_match, tensors, NULL);
    routine_task(&job.launch, 0, arena_alloc(context->arena, (size_t)job.plan.scratch_bytes));
    return STATUS_OK;
}

void fuzz_pattern(const uint8_t *data, size_t size) {
    call_guarded(match_pattern, &(Span){data, size}, NULL, NULL);
}

void fuzz_target(const uint8_t *data, size_t size) {
    Arena arena = {0};
    tenon_options *options = NULL;
    if (tenon_options_create(&options, NULL) == TENON_OK)
        tenon_options_set_target(options, arena_string(&arena, (const char *)data, size), NULL);
    tenon_options_free(options);
    arena_free(&arena);
}
