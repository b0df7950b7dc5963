/* The files that a source model reads: listing them, checking its external data, and copying them into memory. */
#ifndef TENON_DRIVER_FILES_H
#define TENON_DRIVER_FILES_H

#include "driver/options.h"
#include "driver/source.h"

/* Every file that work on the source with these options reads, and so must not write. `source` may be NULL. */
ReadFiles files_read(Context *context, const tenon_source *source, const tenon_options *options);
/* Refuses external data that is not the model's, and warns of any that may not be. */
MUST_CHECK Status files_check_external(Context *context, const tenon_source *source, const tenon_options *options);
/* Makes a source in the options' arena that depends on no file and on no caller's memory, and has the options hold
 * their tuning records likewise. */
MUST_CHECK Status files_detach(Context *context, const tenon_source **source, tenon_options *options);

#endif
