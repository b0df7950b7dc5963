/* The usual slips in an input's shape, each as the change that mends it. */
#ifndef TENON_DRIVER_MEND_H
#define TENON_DRIVER_MEND_H

#include "import/import.h"

typedef enum { CHANNELS_STAY, CHANNELS_TO_LAST, CHANNELS_TO_FIRST } ChannelMove;

typedef struct Mend {
    bool adds_batch;
    ChannelMove move; /* after that */
    const char *reason;
} Mend;

enum { MEND_COUNT = 5 };
extern const Mend mends[MEND_COUNT]; /* the likeliest first */

/* False if the mend does not apply to a shape of this rank. */
bool mend_shape(const Mend *mend, const GivenShape *shape, GivenShape *mended);

#endif
