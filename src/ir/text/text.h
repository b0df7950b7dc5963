/* The text form of the graph IR. docs/reference/ir.md describes it. */
#ifndef TENON_IR_TEXT_TEXT_H
#define TENON_IR_TEXT_TEXT_H

#include "base/file.h"
#include "ir/builder.h"

/* The first line of the text is this word and the version. */
#define IR_TEXT_MAGIC "tenon-ir"
enum { IR_TEXT_VERSION = 2 };

typedef enum {
    PRINT_BRIEF,    /* leaves out the elements of large constants; such text is for people, and cannot be parsed */
    PRINT_COMPLETE, /* parses back to the same graph */
} PrintDetail;

/* Appends `graph` to `text`, as printable ASCII and newlines. */
void graph_print(Text *text, const Graph *graph, PrintDetail detail);

/* Whether `contents` starts as IR text of any version does. */
bool is_ir_text(Span contents);
/* Builds and type-checks the graph in `contents`, which it does not borrow. An error gives its line and column. */
MUST_CHECK Status graph_parse(Context *context, Span contents, Graph **graph);
/* Builds the graph in `contents` where the builder is, with `arguments` for its inputs, whose sizes its symbols take.
 * Appends its outputs to `results`. A failure is the builder's. */
bool graph_parse_call(Builder *builder, Span contents, const ValueList *arguments, ValueList *results);

#endif
