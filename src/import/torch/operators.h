/* The table of ATen's operators. Each file in families/ has some of its rows. */
#ifndef TENON_IMPORT_TORCH_OPERATORS_H
#define TENON_IMPORT_TORCH_OPERATORS_H

#include "import/torch/importer.h"

typedef struct Call Call;

/* The type in which an operator's function gets its operands. The program states the type of every result, so the
 * functions need not apply PyTorch's promotion rules. What a function returns is cast to the result's type. */
typedef enum {
    NO_SELF,   /* the result's type; the first argument is not an operand */
    AS_GIVEN,  /* the first argument's type */
    AS_RESULT, /* the result's type */
    AS_WIDE,   /* the type that the result is computed in: float32 for a low-precision float */
} OperandType;

/* One row serves all overloads, since a function asks for arguments by name. It also serves the forms that work in
 * place (add_), and the forms of a view that copy (slice_copy). */
typedef struct TorchOperator {
    const char *name;
    OperandType operands;
    /* Returns the last result, or NULL if it has given them all to call_yield. */
    Value *(*translate)(Call *call);
    const void *detail;
} TorchOperator;

/* The prefix of the rows for nodes that read or produce a complex tensor. */
#define COMPLEX_PREFIX "complex "

/* The prefix of the operators that Tenon's frontend adds to PyTorch's. */
#define FRONTEND_PREFIX "tenon."

typedef struct TorchFamily {
    const char *prefix; /* of the names, such as "aten." */
    const TorchOperator *rows;
    int count;
} TorchFamily;

/* X(name): the family torch_NAME. */
/* clang-format off */
#define TORCH_FAMILY_LIST(X) \
    X(activations) X(arithmetic) X(assertions) X(comparisons) X(control) X(indexing) X(movement) X(normalizations) \
    X(numbers) X(matmuls) X(experts) X(quantization) X(fake_quantization) X(recurrences) X(reductions) X(resampling) \
    X(scattering) X(selections) X(slices) X(sources) X(views) X(vision) X(windows) X(complex) X(only_complex) \
    X(spectra) X(complex_spectra) X(regions) X(frontend_recurrences) X(linalg) X(special) X(order_statistics) \
    X(draws) X(losses)
/* clang-format on */

#define X(name) extern const TorchFamily torch_##name;
TORCH_FAMILY_LIST(X)
#undef X

typedef enum { FORM_PLAIN, FORM_IN_PLACE, FORM_COPYING } OperatorForm;

typedef struct FoundOperator {
    const char *name;         /* such as "aten.add_" */
    const TorchOperator *row; /* NULL if there is none */
    OperatorForm form;
} FoundOperator;

/* Fills the importer's table. It fails if the program uses operators that are not in it, with a error for each. */
MUST_CHECK Status torch_bind_operators(TorchImporter *importer);
/* custom.c: adds the user's own operators to the table, such as mylib.scale for torch.ops.mylib.scale. */
MUST_CHECK Status torch_bind_custom_operators(TorchImporter *importer);
FoundOperator torch_find_operator(const TorchImporter *importer, const json_t *node);
/* The row that stands in for `row` where a tensor is complex, or NULL. */
const TorchOperator *torch_complex_operator(const TorchImporter *importer, const TorchOperator *row);

#endif
