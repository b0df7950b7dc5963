/* Formats a node's arguments for the outline. */
#ifndef TENON_IMPORT_TORCH_ARGUMENT_TEXT_H
#define TENON_IMPORT_TORCH_ARGUMENT_TEXT_H

#include "ir/outline.h"

/* `source` is a node's JSON. Tensors are left out: the outline lists them as inputs. */
SourceAttributes torch_list_arguments(Arena *arena, const void *source);

#endif
