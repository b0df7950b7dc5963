/* Reads a tensor, a sequence or an optional that is a file of its own, as the inputs and outputs of ONNX's test cases
 * are. */
#include "import/onnx/tensor.h"
#include "import/protobuf.h"

Status import_onnx_tensor(Context *context, Span file, GivenConstant *tensor) {
    const OnnxTensor *stored = onnx_decode_tensor(context->arena, file);
    if (!stored || !stored->type)
        return diagnose(&context->diagnostic, "invalid-tensor", "it is truncated, or not an ONNX tensor");
    Builder builder = builder_create(context, graph_create(context)->body);
    builder.location = location_create(context->arena, "", "");
    Stored value;
    TRY(onnx_read_tensor(&builder, &(ExternalData){.files.arena = context->arena}, stored, &value));
    *tensor = (GivenConstant){.input = stored->name,
                              .dtype = value.dtype,
                              .rank = value.shape.rank,
                              .count = value.count,
                              .data = value.data};
    for (int axis = 0; axis < tensor->rank; axis++)
        tensor->dims[axis] = value.shape.dims[axis]->value;
    return STATUS_OK;
}

/* SequenceProto and OptionalProto number their fields alike. Returns false at a field that `kind` cannot have. */
static bool decode_container(Arena *arena, ProtoReader reader, Kind kind, StoredContainer *container) {
    enum { NAME = 1, ELEM_TYPE = 2, TENSOR = 3, SEQUENCE = 5 };
    container->is_present |= kind == KIND_SEQUENCE;
    while (proto_next(&reader)) {
        if (reader.number == NAME) {
            const char *name = proto_string(&reader, arena);
            container->name = container->name[0] ? container->name : name;
        } else if (reader.number == TENSOR &&
                   (kind == KIND_SEQUENCE || (kind == KIND_OPTIONAL && !container->is_present))) {
            LIST_PUSH(arena, container->tensors, proto_bytes(&reader));
            container->is_present = true;
        } else if (reader.number == SEQUENCE && kind == KIND_OPTIONAL_SEQUENCE) {
            if (!decode_container(arena, proto_message(&reader), KIND_SEQUENCE, container))
                return false;
        } else if (reader.number != ELEM_TYPE) {
            return false;
        }
    }
    return true;
}

Status import_onnx_container(Context *context, Span file, Kind kind, StoredContainer *container) {
    ProtoProblem problem = PROTO_SOUND;
    *container = (StoredContainer){.name = ""};
    if (decode_container(context->arena, (ProtoReader){.rest = file, .problem = &problem}, kind, container) && !problem)
        return STATUS_OK;
    return diagnose(&context->diagnostic, "invalid-tensor", "it is truncated, or not an ONNX %s%s",
                    kind & KIND_OPTIONAL ? "optional " : "", kind & KIND_SEQUENCE ? "sequence of tensors" : "tensor");
}
