/* A radix sort, a byte at a time from the least significant. */
#include "runtime/routines/order.h"

enum { FEW_ITEMS = 48, DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

static void insertion_sort(Ranked *items, int64_t count) {
    for (int64_t i = 1; i < count; i++) {
        Ranked item = items[i];
        int64_t at = i;
        for (; at > 0 && items[at - 1].key > item.key; at--)
            items[at] = items[at - 1];
        items[at] = item;
    }
}

static void distribute(const Ranked *from, Ranked *to, int64_t count, int shift) {
    int64_t places[DIGITS] = {0};
    for (int64_t i = 0; i < count; i++)
        places[(from[i].key >> shift) % DIGITS]++;
    for (int64_t digit = 0, start = 0; digit < DIGITS; digit++) {
        int64_t size = places[digit];
        places[digit] = start;
        start += size;
    }
    for (int64_t i = 0; i < count; i++)
        to[places[(from[i].key >> shift) % DIGITS]++] = from[i];
}

void order_sort(Ranked *items, Ranked *spare, int64_t count) {
    if (count <= FEW_ITEMS) {
        insertion_sort(items, count);
        return;
    }
    uint64_t varying = 0;
    for (int64_t i = 1; i < count; i++)
        varying |= items[i].key ^ items[0].key;
    Ranked *from = items, *to = spare;
    for (int shift = 0; shift < 64; shift += DIGIT_BITS) {
        if ((varying >> shift) % DIGITS == 0)
            continue;
        distribute(from, to, count, shift);
        Ranked *filled = to;
        to = from;
        from = filled;
    }
    if (from != items)
        memcpy(items, from, (size_t)count * sizeof *items);
}
