/* The importers. What they accept goes on through the passes and the code generator, where it may not fail.
 *
 * A model of several files is a protobuf, which seeds.py writes. Each field is a part: a name and its bytes. */
#include "parsers.h"

#include "driver/call.h"
#include "driver/pipeline.h"
#include "import/protobuf.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zip.h>

enum { PART_NAME = 1, PART_BYTES = 2 };

typedef struct Part {
    const char *name;
    Span bytes;
} Part;

typedef LIST(Part) Parts;

static Parts read_parts(Arena *arena, Span bundle) {
    Parts parts = {0};
    ProtoProblem problem = PROTO_SOUND;
    for (ProtoReader reader = {.rest = bundle, .problem = &problem}; proto_next(&reader);) {
        Part part = {"", {bundle.data, 0}};
        for (ProtoReader inner = proto_message(&reader); proto_next(&inner);) {
            if (inner.number == PART_NAME)
                part.name = proto_string(&inner, arena);
            else if (inner.number == PART_BYTES) /* a copy, so that reading past its end is seen */
                part.bytes = (Span){arena_copy(arena, proto_bytes(&inner).data, proto_bytes(&inner).size),
                                    proto_bytes(&inner).size};
        }
        LIST_PUSH(arena, parts, part);
    }
    return parts;
}

typedef struct Attempt {
    tenon_source *source;
    tenon_options *options;
} Attempt;

static Status generate(Context *context, void *data) {
    const Attempt *attempt = data;
    return pipeline_generate(context, attempt->source, attempt->options, NULL, &(ImportNeeds){0}, &(Program){0});
}

static Attempt attempt_open(Span file) {
    static const char *const targets[] = {"llvm", "llvm -mcpu=core-avx2", "llvm -mcpu=znver4"};
    Attempt attempt;
    if (tenon_source_from_memory(file.data, file.size, NULL, NULL, &attempt.source, NULL) ||
        tenon_options_create(&attempt.options, NULL) ||
        tenon_options_set_target(attempt.options, targets[file.size % COUNT_OF(targets)], NULL) ||
        tenon_options_set_opt_level(attempt.options, file.size % 4 ? 3 : 0, NULL))
        abort();
    return attempt;
}

static void attempt_finish(Attempt attempt) {
    tenon_error *error = NULL;
    if (call_guarded(generate, &attempt, NULL, &error) != TENON_OK && !strcmp(tenon_error_code(error), "internal")) {
        fprintf(stderr, "%s\n", tenon_error_text(error));
        abort();
    }
    tenon_error_free(error);
    tenon_options_free(attempt.options);
    tenon_source_free(attempt.source);
}

void fuzz_model(const uint8_t *data, size_t size) {
    attempt_finish(attempt_open((Span){data, size}));
}

/* The graph, the weights, and then for each input its sizes as 64-bit integers. */
void fuzz_mxnet(const uint8_t *data, size_t size) {
    Arena arena = {0};
    Parts parts = read_parts(&arena, (Span){data, size});
    if (parts.count >= 2) {
        Attempt attempt = attempt_open(parts.at[0].bytes);
        if (parts.at[1].bytes.size)
            tenon_source_set_params_from_memory(attempt.source, parts.at[1].bytes.data, parts.at[1].bytes.size, NULL);
        for (const Part *part = parts.at + 2; part < parts.at + parts.count; part++)
            tenon_options_set_shape(attempt.options, part->name, (int)(part->bytes.size / sizeof(int64_t)),
                                    (const void *)part->bytes.data, NULL, NULL);
        attempt_finish(attempt);
    }
    arena_free(&arena);
}

static Span zip_parts(Arena *arena, Parts parts) {
    zip_source_t *memory = zip_source_buffer_create(NULL, 0, 0, NULL);
    zip_source_keep(memory);
    zip_t *archive = zip_open_from_source(memory, ZIP_TRUNCATE, NULL);
    for (const Part *part = parts.at; part < parts.at + parts.count; part++) {
        zip_source_t *member = zip_source_buffer(archive, part->bytes.data, part->bytes.size, 0);
        zip_int64_t index = zip_file_add(archive, part->name, member, 0);
        if (index < 0)
            zip_source_free(member);
        else
            zip_set_file_compression(archive, (zip_uint64_t)index, ZIP_CM_STORE, 0);
    }
    zip_stat_t facts = {0};
    if (zip_close(archive))
        zip_discard(archive);
    bool is_open = !zip_source_stat(memory, &facts) && !zip_source_open(memory);
    uint8_t *bytes = arena_alloc(arena, facts.size);
    bool is_read = is_open && zip_source_read(memory, bytes, facts.size) == (zip_int64_t)facts.size;
    zip_source_free(memory);
    return (Span){bytes, is_read ? facts.size : 0};
}

/* The members of an archive, which gets the right checksums here; or else an archive as it is. */
void fuzz_pt2(const uint8_t *data, size_t size) {
    Arena arena = {0};
    Parts parts = read_parts(&arena, (Span){data, size});
    attempt_finish(attempt_open(parts.count ? zip_parts(&arena, parts) : (Span){data, size}));
    arena_free(&arena);
}
