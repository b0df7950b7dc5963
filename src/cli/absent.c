/* Stands in for each file that the build left out because its library was absent. */
#include "cli/formats/arrays.h"
#include "cli/picture/picture.h"
#include "cli/report/check.h"
#include "cli/report/timing.h"

/* The stand-ins keep the real functions' parameters, and need none but the job. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

__attribute__((unused)) static tenon_status refuse(Job *job, const char *feature, const char *library,
                                                   const char *package) {
    (void)job_fail(job, "missing-library", "%s needs %s, which this tenon was built without", feature, library);
    return job_help(job, "install it (on Debian: apt install %s), then build tenon again", package);
}

#ifndef TENON_HAVE_ZIP
tenon_status decode_npz(Job *job, const Contents *file, NamedArrays *arrays) {
    return refuse(job, "reading .npz", "libzip", "libzip-dev");
}

tenon_status write_npz(Job *job, const char *path, NamedArrays arrays) {
    return refuse(job, "writing .npz", "libzip", "libzip-dev");
}
#endif

#ifndef TENON_HAVE_PNG
tenon_status decode_png(Job *job, const Contents *file, Picture *picture, Contents *exif) {
    return refuse(job, "reading PNG", "libpng", "libpng-dev");
}
#endif

#ifndef TENON_HAVE_JPEG
tenon_status decode_jpeg(Job *job, const Contents *file, Picture *picture, Contents *exif) {
    return refuse(job, "reading JPEG", "libjpeg", "libjpeg-dev");
}
#endif

#ifndef TENON_HAVE_JANSSON
tenon_status print_success_json(Job *job, const Ports *inputs, const Ports *outputs) {
    return refuse(job, "--json", "Jansson", "libjansson-dev");
}

bool print_failure_json(Job *job) {
    return false;
}

tenon_status print_timing_json(Job *job, const Timing *timing) {
    return refuse(job, "--json", "Jansson", "libjansson-dev");
}
#endif
