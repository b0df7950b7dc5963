/* Reads a tensor that is a file of its own, as the inputs and outputs of ONNX's test cases are. */
#include "import/onnx/tensor.h"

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
