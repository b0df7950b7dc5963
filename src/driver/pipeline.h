/* The way from a source model to a loaded one. */
#ifndef TENON_DRIVER_PIPELINE_H
#define TENON_DRIVER_PIPELINE_H

#include "driver/options.h"
#include "driver/source.h"

MUST_CHECK Status pipeline_load(Context *context, const tenon_source *source, const tenon_options *options,
                                ImportNeeds *needs, tenon_model **model);

#endif
