/* Reports a codec's failure, or a codec that this build lacks, as the job's error. */
#include "cli/formats/codec.h"

tenon_status take_reply(Job *job, const tenon_reply *reply, const char *code, const char *problem) {
    if (reply->release)
        job_defer(job, reply->release, reply->owner);
    switch (reply->status) {
    case TENON_REPLY_OK:
        return TENON_OK;
    case TENON_REPLY_OUT_OF_MEMORY:
        return job_fail(job, "out-of-memory", "there is not enough memory");
    case TENON_REPLY_MISSING_LIBRARY:
        (void)job_fail(job, "missing-library", "a package that tenon depends on is not installed");
        return job_help(job, "%s", reply->reason);
    default:
        return job_fail(job, code, "%s: %s", problem, reply->reason);
    }
}

tenon_status refuse_absent(Job *job, const char *feature, const char *library, const char *package) {
    (void)job_fail(job, "missing-library", "%s needs %s, which this tenon was built without", feature, library);
    return job_help(job, "install it (on Debian: apt install %s), then build tenon again", package);
}
