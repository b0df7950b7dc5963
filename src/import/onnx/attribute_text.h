/* A node's attributes and module, as text for the outline. */
#ifndef TENON_IMPORT_ONNX_ATTRIBUTE_TEXT_H
#define TENON_IMPORT_ONNX_ATTRIBUTE_TEXT_H

#include "ir/outline.h"

/* `source` is an OnnxNode. A tensor is shown by its type alone, since it may be a weight. */
SourceAttributes onnx_list_attributes(Arena *arena, const void *source);
/* The module that torch.onnx.export has recorded in the node's metadata, or NULL. */
const char *onnx_find_module(Arena *arena, const void *source);

#endif
