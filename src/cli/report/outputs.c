/* Summaries of outputs, and a classifier's best classes. */
#include "cli/report/outputs.h"

#include "cli/support/console.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { MOST_LISTED = 10, SUMMARY_DIGITS = 6 };

/* Integers are exact. `number` is the element as a double. */
static const char *element_text(Job *job, const tenon_tensor *tensor, int64_t index, double number) {
    tenon_dtype dtype = tenon_tensor_dtype(tensor);
    if (dtype == TENON_BOOL)
        return number != 0 ? "true" : "false";
    if (dtype == TENON_INT64)
        return job_format(job, "%" PRId64, ((const int64_t *)tenon_tensor_data(tensor))[index]);
    if (dtype == TENON_UINT64)
        return job_format(job, "%" PRIu64, ((const uint64_t *)tenon_tensor_data(tensor))[index]);
    if (isnan(number))
        return "nan";
    return is_float_type(dtype) ? job_format(job, "%.*g", SUMMARY_DIGITS, number) : job_format(job, "%.0f", number);
}

static void print_range(Job *job, const tenon_tensor *tensor, const double *numbers) {
    int64_t count = tenon_tensor_count(tensor), least = -1, most = -1, nans = 0;
    double sum = 0;
    for (int64_t i = 0; i < count; i++) {
        if (isnan(numbers[i])) {
            nans++;
            continue;
        }
        least = least < 0 || numbers[i] < numbers[least] ? i : least;
        most = most < 0 || numbers[i] > numbers[most] ? i : most;
        sum += numbers[i];
    }
    if (nans < count)
        printf("  min %s  max %s  mean %.*g", element_text(job, tensor, least, numbers[least]),
               element_text(job, tensor, most, numbers[most]), SUMMARY_DIGITS, sum / (double)(count - nans));
    if (nans)
        printf("  %" PRId64 " NaN", nans);
}

static void print_strings(Job *job, const char *const *strings, int64_t count) {
    for (int64_t i = 0; i < count && i < MOST_LISTED; i++)
        printf("%s\"%s\"", i ? ", " : " = ", printable(job, strings[i]));
    puts(count > MOST_LISTED ? ", ..." : "");
}

tenon_status print_summaries(Job *job, NamedArrays outputs) {
    for (const NamedArray *output = outputs.at; output < outputs.at + outputs.count; output++) {
        int64_t count = tenon_tensor_count(output->tensor);
        printf("%s: %s", styled(job, stdout, STYLE_BOLD, printable(job, output->name)),
               tenon_tensor_type_text(output->tensor));
        if (tensor_strings(output->tensor)) {
            print_strings(job, tensor_strings(output->tensor), count);
            continue;
        }
        const double *numbers;
        TRY(job_numbers(job, output->tensor, &numbers));
        if (count > MOST_LISTED)
            print_range(job, output->tensor, numbers);
        for (int64_t i = 0; i < count && count <= MOST_LISTED; i++)
            printf("%s%s", i ? ", " : " = ", element_text(job, output->tensor, i, numbers[i]));
        putchar('\n');
    }
    return TENON_OK;
}

/* Scores are [classes], or [batch, classes] with any further axes of size 1. Returns 0 for any other shape. */
static int64_t count_classes(const tenon_tensor *tensor) {
    int rank = tenon_tensor_rank(tensor);
    int64_t classes = 0;
    for (int axis = rank > 1; axis < rank; axis++) {
        int64_t size = tenon_tensor_dims(tensor)[axis];
        if (size != 1 && (classes || !size))
            return 0;
        classes = size == 1 ? classes : size;
    }
    return classes;
}

typedef struct Class {
    int64_t index;
    double score;
} Class;

/* Best first and NaN last; ties keep their order. */
static int compare_classes(const void *left, const void *right) {
    const Class *a = left, *b = right;
    if (!isnan(a->score) != !isnan(b->score))
        return isnan(a->score) ? 1 : -1;
    if (a->score > b->score || a->score < b->score)
        return a->score > b->score ? -1 : 1;
    return a->index < b->index ? -1 : 1;
}

static bool are_probabilities(const double *scores, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++) {
        if (scores[i] < 0)
            return false;
        sum += scores[i];
    }
    return fabs(sum - 1) < 0.01;
}

/* Floats that are not yet probabilities go through a softmax. Integers have an unknown scale, so they are shown raw. */
static void print_item(Job *job, const double *scores, int64_t count, bool is_float, int top, Words labels) {
    Class *classes = JOB_ARRAY(job, Class, count);
    for (int64_t i = 0; i < count; i++)
        classes[i] = (Class){i, scores[i]};
    qsort(classes, (size_t)count, sizeof *classes, compare_classes);
    bool is_final = are_probabilities(scores, count);
    double total = 0;
    for (int64_t i = 0; i < count; i++)
        total += exp(scores[i] - classes[0].score);
    for (int i = 0; i < top && i < count; i++) {
        double probability = is_final ? classes[i].score : exp(classes[i].score - classes[0].score) / total;
        const char *figure =
            is_float ? job_format(job, "%.2f%%", 100 * probability) : job_format(job, "%.0f", classes[i].score);
        printf("%3d. %7s  class %" PRId64 "%s%s\n", i + 1, figure, classes[i].index, labels.count ? "  " : "",
               labels.count ? printable(job, labels.at[classes[i].index]) : "");
    }
}

static tenon_status find_scores(Job *job, NamedArrays outputs, int label_count, const NamedArray **scores) {
    const NamedArray *first = NULL;
    for (*scores = outputs.at; *scores < outputs.at + outputs.count; ++*scores) {
        int64_t classes = tensor_strings((*scores)->tensor) ? 0 : count_classes((*scores)->tensor);
        if (classes && (!label_count || classes == label_count))
            return TENON_OK;
        first = classes && !first ? *scores : first;
    }
    if (!first)
        return job_fail(job, "no-classes", "--top needs an output shaped [classes] or [batch, classes]; there is none");
    (void)job_fail(job, "bad-labels", "there are %d labels, but output '%s' has %" PRId64 " classes", label_count,
                   first->name, count_classes(first->tensor));
    return job_help(job, "give one line for each class, in order, with no heading; a background class counts too");
}

tenon_status print_top_classes(Job *job, NamedArrays outputs, int top, Words labels) {
    const NamedArray *output;
    const double *scores;
    TRY(find_scores(job, outputs, labels.count, &output));
    TRY(job_numbers(job, output->tensor, &scores));
    int64_t classes = count_classes(output->tensor), count = tenon_tensor_count(output->tensor);
    for (int64_t item = 0, start = 0; start < count; item++, start += classes) {
        if (count > classes || outputs.count > 1)
            printf("%s[%" PRId64 "]:\n", printable(job, output->name), item);
        print_item(job, scores + start, classes, is_float_type(tenon_tensor_dtype(output->tensor)), top, labels);
    }
    return TENON_OK;
}
