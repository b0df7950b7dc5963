/* The command's side of tenon/codecs.h. */
#ifndef TENON_CLI_FORMATS_CODEC_H
#define TENON_CLI_FORMATS_CODEC_H

#include "cli/support/job.h"
#include "tenon/codecs.h"

/* Keeps a codec's reply until job_end. If it is a failure, fails with `code`, and `problem` before the reason. */
tenon_status take_reply(Job *job, const tenon_reply *reply, const char *code, const char *problem);
/* Fails because the build went without a library, which is in Debian's `package`. */
tenon_status refuse_absent(Job *job, const char *feature, const char *library, const char *package);

#endif
