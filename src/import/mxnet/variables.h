/* Separates a graph's inputs from its weights; the file stores both as variables. */
#ifndef TENON_IMPORT_MXNET_VARIABLES_H
#define TENON_IMPORT_MXNET_VARIABLES_H

#include "import/mxnet/symbol.h"

/* Gives each needed variable its weight, or else lists it as an input. The operators are bound already. */
MUST_CHECK Status mxnet_bind_variables(Context *context, const MxnetSymbol *symbol, const ImportOptions *options,
                                       DeclaredInputs *inputs);

#endif
