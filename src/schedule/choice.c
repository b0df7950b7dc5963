/* Lists of choices, kept cheapest first. */
#include "schedule/choice.h"

void choices_insert(Arena *arena, Choices *choices, Choice choice) {
    LIST_PUSH(arena, *choices, choice);
    int at = choices->count - 1;
    for (; at && choices->at[at - 1].cycles > choice.cycles; at--)
        choices->at[at] = choices->at[at - 1];
    choices->at[at] = choice;
}
