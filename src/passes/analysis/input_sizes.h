/* Which sizes follow from the shapes of the inputs, and so are known as soon as a run starts. */
#ifndef TENON_PASSES_ANALYSIS_INPUT_SIZES_H
#define TENON_PASSES_ANALYSIS_INPUT_SIZES_H

#include "ir/graph.h"

/* The symbols in the shapes of the graph's inputs. */
SymSet input_symbols(Arena *arena, const Graph *graph);
/* Whether `value` has no symbols but those. */
bool is_known_at_start(SymSet inputs, Sym value);
/* Gives a typical value to each input symbol that has none, from its place in the shape. A first axis is a batch of
 * one, where latency matters most. */
void input_sizes_guess(const Graph *graph);
/* The one value of an input's symbol that the graph's guards accept, or 0 if they name none. */
int64_t input_size_required(const Graph *graph, Sym symbol);

#endif
