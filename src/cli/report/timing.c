/* Prints a benchmark's times, and its profile as a table. */
#include "cli/report/timing.h"

#include "cli/support/console.h"

#include <string.h>

static const char *giga_rate(Job *job, double amount, double seconds) {
    return amount > 0 && seconds > 0 ? job_format(job, "%.1f", amount / seconds * 1e-9) : "-";
}

static void print_figures(Job *job, const char *label, const StepTiming *step, double total_seconds) {
    printf("%5s %9.3f %5.1f%% %8s %7s", label, step->seconds * 1e3,
           total_seconds > 0 ? 100 * step->seconds / total_seconds : 0, giga_rate(job, step->flops, step->seconds),
           giga_rate(job, step->bytes, step->seconds));
    bool is_known = step->roofline_seconds > 0 && step->seconds > 0;
    printf(" %8s", is_known ? job_format(job, "%.0f%%", 100 * step->roofline_seconds / step->seconds) : "-");
}

static void print_roofline(const Roofline *roofline) {
    printf("roofline: %.1f GFLOP/s", roofline->flops * 1e-9);
    if (roofline->bfloat16_flops > 0)
        printf(" (%.1f in bfloat16)", roofline->bfloat16_flops * 1e-9);
    printf(", %.1f GB/s\n", roofline->bytes * 1e-9);
}

static void print_profile(Job *job, const Timing *timing) {
    StepTiming total = {0};
    int width = (int)strlen("algorithm");
    for (const StepTiming *step = timing->steps; step < timing->steps + timing->step_count; step++) {
        total.seconds += step->seconds;
        total.flops += step->flops;
        total.bytes += step->bytes;
        total.roofline_seconds += step->roofline_seconds;
        int length = (int)strlen(tenon_step_algorithm(step->step));
        width = length > width ? length : width;
    }
    if (!timing->device)
        print_roofline(&timing->roofline);
    const char *heading = job_format(job, "%5s %9s %6s %8s %7s %8s %-7s  %-*s  layers", "step", "ms", "share",
                                     "GFLOP/s", "GB/s", "roofline", "bound", width, "algorithm");
    printf("\n%s\n", styled(job, stdout, STYLE_BOLD, heading));
    for (int i = 0; i < timing->step_count; i++) {
        const StepTiming *step = &timing->steps[i];
        if (step->calls == 0)
            continue;
        print_figures(job, job_format(job, "%d", i), step, total.seconds);
        printf(" %-7s  %-*s  %s\n", step->bound ? step->bound : "-", width,
               printable(job, tenon_step_algorithm(step->step)), printable(job, tenon_step_layers(step->step)));
    }
    print_figures(job, "all", &total, total.seconds);
    putchar('\n');
}

void print_timing(Job *job, const Timing *timing) {
    const char *where = timing->device
                            ? job_format(job, "on %s", printable(job, timing->device))
                            : job_format(job, "%d thread%s", timing->threads, timing->threads == 1 ? "" : "s");
    printf("%s: %s, %s, %.1f MB of weights, %.1f MB of working memory\n", printable(job, timing->path),
           printable(job, tenon_model_target(timing->model)), where,
           (double)tenon_model_weight_bytes(timing->model) * 1e-6, (double)timing->memory_bytes * 1e-6);
    for (int i = 0; i < timing->inputs.count; i++)
        printf("input %s: %s\n", printable(job, timing->inputs.at[i].name),
               tenon_tensor_type_text(timing->inputs.at[i].tensor));
    printf("%d run%s: min %.3f ms, median %.3f ms, mean %.3f ms, max %.3f ms\n", timing->runs,
           timing->runs == 1 ? "" : "s", timing->least * 1e3, timing->median * 1e3, timing->mean * 1e3,
           timing->most * 1e3);
    if (timing->steps)
        print_profile(job, timing);
}
