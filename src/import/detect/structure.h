/* Recognises binary formats that have no signature at a fixed offset, by how they are laid out. */
#ifndef TENON_IMPORT_DETECT_STRUCTURE_H
#define TENON_IMPORT_DETECT_STRUCTURE_H

#include "base/file.h"

/* Whether the first bytes are those of an ONNX model. The rest may be missing or damaged. */
bool starts_like_onnx(Span file);

/* Protocol Buffers messages, told apart by their fields. Only a complete message matches. */
bool is_onnx_tensor(Span file);
bool is_saved_model(Span file);
bool is_meta_graph_def(Span file);
bool is_graph_def(Span file);
bool is_core_ml(Span file);
bool is_caffe_model(Span file);
bool is_paddle_program(Span file);

bool is_checkpoint_index(Span file);
bool is_safetensors(Span file);
bool is_flax_checkpoint(Span file);
bool is_pickle(Span file);
bool is_numpy_archive(Span file);

#endif
