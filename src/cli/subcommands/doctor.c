/* tenon doctor: reports on the machine, and on the libraries that the command was built with. */
#include "cli/subcommands/subcommands.h"
#include "cli/support/console.h"
#include "tenon/codecs.h"

enum { TEXT_COLUMN = 21 };

typedef struct Visit {
    Job *job;
    bool is_broken;
} Visit;

static void print_finding(void *user, const char *topic, tenon_health health, const char *finding, const char *help) {
    static const struct {
        const char *word;
        Style style;
    } marks[] = {[TENON_HEALTH_GOOD] = {"ok     ", STYLE_GREEN},
                 [TENON_HEALTH_LACKING] = {"lacking", STYLE_YELLOW},
                 [TENON_HEALTH_BROKEN] = {"broken ", STYLE_RED}};
    Visit *visit = user;
    Job *job = visit->job;
    visit->is_broken |= health == TENON_HEALTH_BROKEN;
    printf("%s %-13s", styled(job, stdout, marks[health].style, marks[health].word), topic);
    Words lines = split_words(job, finding, '\n');
    for (int i = 0; i < lines.count; i++)
        printf("%*s%s\n", i ? TEXT_COLUMN : 0, "", printable(job, lines.at[i]));
    if (*help)
        printf("%*s%s %s\n", TEXT_COLUMN, "", styled(job, stdout, STYLE_CYAN, "help:"), printable(job, help));
}

static void examine_build(Visit *visit) {
    static const char image_packages[] = ""
#ifndef TENON_HAVE_PNG
                                         " libpng-dev"
#endif
#ifndef TENON_HAVE_JPEG
                                         " libjpeg-dev"
#endif
        ;
    const tenon_codecs *codecs = tenon_get_codecs();
    const char *absent =
        job_format(visit->job, "%s%s%s", codecs->open_zip ? "" : " libzip-dev",
                   codecs->decode_image ? "" : image_packages, codecs->parse_json ? "" : " libjansson-dev");
    if (*absent)
        print_finding(visit, "formats", TENON_HEALTH_LACKING, "built without some of .npz, PNG, JPEG and JSON",
                      job_format(visit->job, "on Debian: apt install%s; then build tenon again", absent));
    else
        print_finding(visit, "formats", TENON_HEALTH_GOOD, ".npz, PNG, JPEG and JSON", "");
}

static void release_options(void *options) {
    tenon_options_free(options);
}

tenon_status subcommand_doctor(Job *job, const Arguments *arguments) {
    tenon_options *options;
    TRY(tenon_options_create(&options, &job->error));
    job_defer(job, release_options, options);
    TRY(tenon_options_set_cc(options, arguments->cc, &job->error));
    Visit visit = {job, false};
    TRY(tenon_examine_machine(options, print_finding, &visit, &job->error));
    examine_build(&visit);
    return visit.is_broken ? TENON_FAILED : TENON_OK;
}
