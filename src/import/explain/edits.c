/* Proposes casts for a wrong element type, and transposes for weights that another framework laid out. */
#include "import/explain/edits.h"

#include "ops/ops.h"

#include <string.h>

enum { MOST_INPUTS = 4 };

typedef struct Proposer {
    Arena *arena;
    const char *layer;
    const NamedValue *inputs;
    int count;
    ImportNeeds *needs;
} Proposer;

static void propose_cast(const Proposer *proposer, const NamedValue *input, DType dtype) {
    ImportNeeds *needs = proposer->needs;
    for (int i = 0; i < needs->edits.count; i++)
        if (needs->edits.at[i].tensor == input->name && needs->edits.at[i].dtype == dtype)
            return;
    if (input->value && input->value->dtype != dtype)
        LIST_PUSH(proposer->arena, needs->edits,
                  (TrialEdit){.layer = proposer->layer, .tensor = input->name, .dtype = dtype});
}

static void propose_casts_to(const Proposer *proposer, DType dtype) {
    for (int i = 0; i < proposer->count; i++)
        propose_cast(proposer, &proposer->inputs[i], dtype);
}

/* Proposes casting an input to the type of another input. Casts to float32 come first, since most models mean that
 * type. */
static void propose_casts(const Proposer *proposer) {
    static const DType usual[] = {DTYPE_F32, DTYPE_I64, DTYPE_BOOL};
    for (int wants_float32 = 1; wants_float32 >= 0; wants_float32--) {
        for (int i = 0; i < proposer->count; i++) {
            const Value *value = proposer->inputs[i].value;
            if (value && (value->dtype == DTYPE_F32) == wants_float32)
                propose_casts_to(proposer, value->dtype);
        }
    }
    for (int i = 0; i < COUNT_OF(usual); i++)
        propose_casts_to(proposer, usual[i]);
}

static void propose_transposes(const Proposer *proposer, const NamedValue *input) {
    /* The permutations to try: a matrix transpose; TensorFlow's and TensorFlow Lite's kernel layouts; input and
     * output channels swapped. */
    static const Ints usual[] = {{2, {1, 0}}, {4, {3, 2, 0, 1}}, {4, {0, 3, 1, 2}}, {4, {1, 0, 2, 3}}};
    if (!input->value || !input->value->constant_depth)
        return;
    const Shape *shape = &input->value->shape;
    /* The last permutation would misread depthwise kernels whose only mistake is a missing group count. */
    int count = COUNT_OF(usual) - (shape->rank == 4 && sym_is(shape->dims[1], 1));
    for (int i = 0; i < count; i++)
        if (shape->rank == usual[i].count)
            LIST_PUSH(proposer->arena, proposer->needs->edits,
                      (TrialEdit){.layer = proposer->layer, .tensor = input->name, .permutation = usual[i]});
}

void edits_propose(const Builder *builder, const OutlineLayer *failed, ImportNeeds *needs) {
    Proposer proposer = {builder->context->arena, failed->location->layer, failed->inputs.at,
                         failed->inputs.count < MOST_INPUTS ? failed->inputs.count : MOST_INPUTS, needs};
    const char *code = builder->context->diagnostic.code;
    if (!strcmp(code, "type-mismatch"))
        propose_casts(&proposer);
    for (int i = 0; i < proposer.count && !strcmp(code, "shape-mismatch"); i++)
        propose_transposes(&proposer, &proposer.inputs[i]);
}

Value *edits_apply(Builder *builder, const TrialEdit *edit, const char *layer, const char *name, Value *value) {
    if (!value || !edit || strcmp(edit->tensor, name) != 0 || (edit->layer && strcmp(edit->layer, layer) != 0))
        return value;
    return edit->permutation.count ? build_transpose(builder, value, &edit->permutation)
                                   : build_cast(builder, value, edit->dtype);
}
