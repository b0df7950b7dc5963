/* Limits how many values one import may build. It is checked between layers, where importers already handle
 * failure. */
#ifndef TENON_LAYERS_BUDGET_H
#define TENON_LAYERS_BUDGET_H

#include "ir/builder.h"

MUST_CHECK static inline Status budget_check(Builder *builder) {
    Context *context = builder->context;
    if (builder->failed || !context->value_limit || context->value_count < context->value_limit)
        return builder_status(builder);
    builder_fail(builder, "unsupported-model", "importing the model takes more than %d operations, which is the limit",
                 MAX_IMPORTED_VALUES);
    return diagnose_help(&context->diagnostic, "export repeated steps as a loop, with few loops inside one another");
}

#endif
