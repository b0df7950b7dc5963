/* Public sequences: the tensors in a serialised sequence or optional. */
#include "driver/call.h"
#include "import/import.h"
#include "tenon/compiler.h"

#include <stdlib.h>

struct tenon_sequence {
    Arena arena;
    const char *name;
    int64_t count;
    tenon_tensor **tensors;
};

typedef struct Decoding {
    Span message;
    Kind kind;
    tenon_sequence *sequence;
    const Span *tensors; /* within the message */
} Decoding;

static Status find_tensors(Context *context, void *data) {
    Decoding *decoding = data;
    tenon_sequence *sequence = decoding->sequence;
    StoredContainer stored;
    TRY(import_onnx_container(context, decoding->message, decoding->kind, &stored));
    sequence->name = copy_string(&sequence->arena, stored.name);
    sequence->tensors = ARENA_ARRAY(&sequence->arena, tenon_tensor *, stored.tensors.count);
    sequence->count = stored.is_present ? stored.tensors.count : TENON_ABSENT;
    decoding->tensors = arena_copy(&sequence->arena, stored.tensors.at, (size_t)stored.tensors.count * sizeof(Span));
    return STATUS_OK;
}

tenon_status tenon_sequence_from_onnx(const void *bytes, size_t size, tenon_kind kind, tenon_sequence **sequence,
                                      tenon_error **error) {
    if ((size && !bytes) || !sequence)
        return error_null_argument(error, __func__);
    if (kind <= TENON_KIND_TENSOR || kind > TENON_KIND_OPTIONAL_SEQUENCE)
        return error_format(error, "invalid-argument", NULL, "kind %d is not a sequence or an optional", (int)kind);
    tenon_sequence *made = calloc(1, sizeof *made);
    if (!made)
        return error_out_of_memory(error);
    Decoding decoding = {{bytes, size}, (Kind)(kind - TENON_KIND_TENSOR), made, NULL};
    tenon_status status = call_guarded(find_tensors, &decoding, &made->arena, error);
    for (int64_t i = 0; status == TENON_OK && i < made->count; i++)
        status = tenon_tensor_from_onnx(decoding.tensors[i].data, decoding.tensors[i].size, &made->tensors[i], error);
    if (status == TENON_OK)
        *sequence = made;
    else
        tenon_sequence_free(made);
    return status;
}

void tenon_sequence_free(tenon_sequence *sequence) {
    if (!sequence)
        return;
    for (int64_t i = 0; i < sequence->count; i++)
        tenon_tensor_free(sequence->tensors[i]);
    arena_free(&sequence->arena);
    free(sequence);
}

const char *tenon_sequence_name(const tenon_sequence *sequence) {
    return sequence->name;
}

int64_t tenon_sequence_count(const tenon_sequence *sequence) {
    return sequence->count;
}

const tenon_tensor *tenon_sequence_tensor(const tenon_sequence *sequence, int64_t index) {
    return index >= 0 && index < sequence->count ? sequence->tensors[index] : NULL;
}
