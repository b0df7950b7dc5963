/* Hands lists of tensors to the caller. */
#ifndef TENON_DRIVER_WEIGHTS_H
#define TENON_DRIVER_WEIGHTS_H

#include "driver/options.h"
#include "driver/source.h"

typedef struct Listing {
    const tenon_source *source;
    const tenon_options *options;
    char **text; /* for anything else that it makes */
    /* The context lasts as long as the list. */
    Status (*list)(Context *context, const struct Listing *listing, NamedWeights *named);
    tenon_weights *weights;
} Listing;

tenon_status weights_serve(Listing listing, tenon_weights **weights, tenon_error **error);

#endif
