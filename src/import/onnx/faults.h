/* Explains a model's first fault, and looks for more. */
#ifndef TENON_IMPORT_ONNX_FAULTS_H
#define TENON_IMPORT_ONNX_FAULTS_H

#include "import/onnx/importer.h"

/* After `walk`, which is of the whole model, has failed: completes the diagnostic, and chains to it the faults of later
 * layers that do not follow from it. The graph is of no use afterwards. */
void onnx_report_faults(Importer *importer, Walk *walk, const ImportOptions *options);

#endif
