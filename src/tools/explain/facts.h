/* The facts that the page shows. Each function adds members to the open JSON object; page/ has their readers. */
#ifndef TENON_TOOLS_EXPLAIN_FACTS_H
#define TENON_TOOLS_EXPLAIN_FACTS_H

#include "base/json_writer.h"
#include "codegen/program.h"

/* "layers": the context's outline. */
void facts_of_layers(Text *json, const Context *context);
/* "kernels", "steps", "sources" and "memory". */
void facts_of_program(Text *json, const Program *program);

#endif
