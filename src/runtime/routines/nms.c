/* Greedy non-maximum suppression (NMS). Each candidate, best score first, is compared with the boxes kept so far. */
#include "runtime/routines/order.h"

#include <math.h>

enum { BOXES, SCORES, OVERLAP_LIMIT, SCORE_LIMIT, KEPT };
enum { LANES = 4 };

typedef float Floats __attribute__((vector_size(LANES * sizeof(float))));
typedef int32_t Mask __attribute__((vector_size(LANES * sizeof(float))));

/* A box in each lane. A lane of zeros overlaps nothing. */
typedef struct Boxes {
    Floats low[2], high[2], area;
} Boxes;

static int64_t vectors_for(int64_t boxes) {
    return boxes / LANES + 1;
}

static RoutinePlan plan(const AbiOperand *tensors, const int64_t *parameters) {
    const int64_t *dims = tensors[SCORES].dims;
    int64_t most = parameters[0];
    return (RoutinePlan){most ? dims[0] * dims[1] : 0, routine_grain(32 * dims[2]),
                         vectors_for(most) * (int64_t)sizeof(Boxes) + 2 * dims[2] * (int64_t)sizeof(Ranked)};
}

static Floats choose(Mask mask, Floats then, Floats otherwise) {
    return (Floats)((mask & (Mask)then) | (~mask & (Mask)otherwise));
}

static Floats shared_length(const Boxes *a, const Boxes *b, int axis) {
    return choose(a->high[axis] < b->high[axis], a->high[axis], b->high[axis]) -
           choose(a->low[axis] > b->low[axis], a->low[axis], b->low[axis]);
}

static bool is_suppressed(const Boxes *box, const Boxes *kept, int64_t count, float limit) {
    for (int64_t i = 0; i * LANES < count; i++) {
        Floats height = shared_length(box, &kept[i], 0), width = shared_length(box, &kept[i], 1);
        Floats shared = height * width;
        Mask hit = (height > 0) & (width > 0) & (shared / (box->area + kept[i].area - shared) > limit);
        uint64_t halves[2];
        memcpy(halves, &hit, sizeof halves);
        if (halves[0] | halves[1])
            return true;
    }
    return false;
}

static void set_lane(Boxes *boxes, int lane, const float *corners) {
    for (int axis = 0; axis < 2; axis++) {
        boxes->low[axis][lane] = corners[axis];
        boxes->high[axis][lane] = corners[2 + axis];
    }
    boxes->area[lane] = (corners[2] - corners[0]) * (corners[3] - corners[1]);
}

static int64_t rank_candidates(const float *scores, int64_t count, float limit, Ranked *candidates) {
    int64_t found = 0;
    for (int64_t i = 0; i < count; i++)
        if (scores[i] > limit || isnan(limit))
            candidates[found++] = (Ranked){~order_key(TENON_FLOAT32, scores, i), i};
    order_sort(candidates, candidates + found, found);
    return found;
}

static void suppress_class(const RoutineJob *job, int64_t item, Boxes *kept) {
    const AbiOperand *tensors = job->tensors;
    int64_t length = tensors[SCORES].dims[2], most = job->parameters[0], count = 0;
    const float *boxes = (const float *)tensors[BOXES].data + item / tensors[SCORES].dims[1] * length * 4;
    int32_t *chosen = (int32_t *)tensors[KEPT].data + item * most;
    Ranked *candidates = (Ranked *)(kept + vectors_for(most));
    int64_t found = rank_candidates((const float *)tensors[SCORES].data + item * length, length,
                                    *(const float *)tensors[SCORE_LIMIT].data, candidates);
    for (int64_t i = 0; i < found && count < most; i++) {
        const float *corners = boxes + 4 * candidates[i].index;
        Boxes box = {0};
        for (int lane = 0; lane < LANES; lane++)
            set_lane(&box, lane, corners);
        if (is_suppressed(&box, kept, count, *(const float *)tensors[OVERLAP_LIMIT].data))
            continue;
        if (count % LANES == 0)
            kept[count / LANES] = (Boxes){0};
        set_lane(&kept[count / LANES], (int)(count % LANES), corners);
        chosen[count++] = (int32_t)candidates[i].index;
    }
    memset(chosen + count, -1, (size_t)(most - count) * sizeof *chosen);
}

static void run(RoutineJob *job, int64_t begin, int64_t end, void *scratch) {
    for (int64_t item = begin; item < end; item++)
        suppress_class(job, item, scratch);
}

const Routine routine_nms = {plan, run};
