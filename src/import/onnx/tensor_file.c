/* Reads a tensor that is a file of its own, as the inputs and outputs of ONNX's test cases are. */
#include "import/onnx/tensor.h"

Status import_onnx_tensor(Context *context, Span file, GivenConstant *tensor) {
    const OnnxTensor *stored = onnx_decode_tensor(context->arena, file);
    if (!stored || !stored->type)
        return diagnose(&context->diagnostic, "invalid-tensor", "it is truncated, or not an ONNX tensor");
    Builder builder = builder_create(context, graph_create(context)->body);
    builder.location = location_create(context->arena, "", "");
    const Value *value = onnx_constant(&builder, &(ExternalData){.files.arena = context->arena}, stored);
    TRY(builder_status(&builder));
    *tensor = (GivenConstant){.input = stored->name,
                              .dtype = value->dtype,
                              .rank = value->shape.rank,
                              .count = shape_static_count(&value->shape),
                              .data = value->data};
    for (int axis = 0; axis < tensor->rank; axis++)
        tensor->dims[axis] = value->shape.dims[axis]->value;
    return STATUS_OK;
}
