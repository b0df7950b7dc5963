#include "layers/notes.h"

int note_operand_count(const LayerNote *note) {
    int count = 0;
    while (count < NOTE_OPERANDS && note->operands[count])
        count++;
    return count;
}

Value *note_layer(Builder *builder, Value *result, const LayerNote *note) {
    bool is_new = result && builder->context->notes;
    for (int i = 0; i < note_operand_count(note) && is_new; i++)
        is_new = note->operands[i]->id < result->id;
    if (is_new)
        map_put_pointer(builder->context->notes, result, arena_copy(builder->context->arena, note, sizeof *note));
    return result;
}
