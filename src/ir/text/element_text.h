/* One element of a tensor as text. Every bit survives the round trip, whatever the process's locale. */
#ifndef TENON_IR_TEXT_ELEMENT_TEXT_H
#define TENON_IR_TEXT_ELEMENT_TEXT_H

#include "base/text.h"
#include "ir/dtype.h"

/* Appends element `index` of `data`, in as few digits as identify it. */
void element_print(Text *text, DType dtype, const void *data, int64_t index);
/* Stores `word` as element `index` of `data`. False if it is not a value of the type. */
bool element_parse(const char *word, DType dtype, void *data, int64_t index);

#endif
