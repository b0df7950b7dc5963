/* Common mistakes in an input's shape (no batch axis, channels at the wrong end), each as the change that fixes it. */
#ifndef TENON_DRIVER_SHAPE_FIXES_H
#define TENON_DRIVER_SHAPE_FIXES_H

#include "import/import.h"

typedef enum { CHANNELS_STAY, CHANNELS_TO_LAST, CHANNELS_TO_FIRST } ChannelMove;

typedef struct ShapeFix {
    bool adds_batch;
    ChannelMove move; /* after that */
    const char *reason;
} ShapeFix;

enum { SHAPE_FIX_COUNT = 5 };
extern const ShapeFix fixes[SHAPE_FIX_COUNT]; /* the likeliest first */

/* False if the fix does not apply to a shape of this rank. */
bool fix_shape(const ShapeFix *fix, const GivenShape *shape, GivenShape *fixed);

#endif
