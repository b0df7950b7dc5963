/* The call that stands for what has no name in Relay. Its attribute is IR text, whose inputs are its operands. */
#include "import/relay/layer.h"
#include "ir/text/text.h"

#include <string.h>

static Value *opaque(RelayLayer *layer) {
    const char *text = attribute_string(&layer->attributes, "text", "");
    ValueList operands = {layer->inputs, .count = layer->input_count}, results = {0};
    if (!graph_parse_call(layer->builder, (Span){(const uint8_t *)text, strlen(text)}, &operands, &results))
        return NULL;
    for (int i = 1; i < results.count; i++)
        relay_yield(layer, results.at[i]);
    return results.at[0];
}

static const RelayOperator rows[] = {{"tenon.ir", "text", RELAY_VARIADIC, opaque, NULL}};

const RelayFamily relay_opaque = {rows, COUNT_OF(rows)};
