/* Keeps tuning records and the conditions they were measured under, and applies them to a compilation. */
#include "driver/tuning_records.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void put_words(Text *text, const char *words) {
    static const char blanks[] = " \t\n#";
    for (size_t length; *(words += strspn(words, blanks)); words += length) {
        length = strcspn(words, blanks);
        text_format(text, "%s%.*s", text->length ? " " : "", (int)length, words);
    }
}

/* Virtual machines give many generations of CPU one name, so the numbers count too. */
static const char *describe_cpu(Arena *arena) {
    static const char *const facts[] = {"vendor_id",  "cpu family",      "model",
                                        "model name", "CPU implementer", "CPU part"};
    char first_core[4096] = "", *rest = first_core;
    FILE *stream = fopen("/proc/cpuinfo", "re");
    if (stream) {
        first_core[fread(first_core, 1, sizeof first_core - 1, stream)] = 0;
        fclose(stream);
    }
    Text text = {.arena = arena};
    for (char *line; (line = strsep(&rest, "\n")) && *line;) {
        const char *value = strchr(line, ':');
        line[strcspn(line, "\t:")] = 0;
        for (int i = 0; value && i < COUNT_OF(facts); i++)
            if (!strcmp(line, facts[i]))
                put_words(&text, value + 1);
    }
    return text.length ? text_string(&text) : "unknown";
}

/* Everything that the cost model's choices depend on, since a record only says that its choice beat the cost model's.
 */
static const char *describe_target(Arena *arena, const Target *target, int level) {
    if (target->gpu)
        return arena_format(arena, "%s %s -O%d", target->name, precision_name(target->precision), level);
    return arena_format(arena, "%s l1=%" PRId64 " l2=%" PRId64 " cores=%d %s -O%d", target->name, target->l1_bytes,
                        target->l2_bytes, target->cores, precision_name(target->precision), level);
}

Records *records_create(Arena *arena, const char *path, const Target *target, int level, int threads) {
    Records *records = ARENA_NEW(arena, Records);
    records->path = path;
    records->conditions = (Conditions){describe_cpu(arena), describe_target(arena, target, level),
                                       threads ? arena_format(arena, "%d", threads) : NULL};
    records->by_key.arena = arena;
    return records;
}

Record *records_find(const Records *records, uint64_t key) {
    return map_get(&records->by_key, &key, sizeof key);
}

Record *records_entry(Records *records, uint64_t key) {
    Record *record = records_find(records, key);
    if (record)
        return record;
    record = ARENA_NEW(records->by_key.arena, Record);
    record->key = key;
    LIST_PUSH(records->by_key.arena, records->all, record);
    map_put(&records->by_key, &key, sizeof key, record);
    return record;
}

Tuning *records_tuning(Arena *arena, const Records *records) {
    Tuning *tuning = tuning_create(arena);
    for (int i = 0; i < records->all.count; i++)
        if (records->all.at[i]->is_tuned)
            tuning_impose(tuning, records->all.at[i]->key, &records->all.at[i]->choice);
    return tuning;
}

int records_review(Arena *arena, const tenon_options *options, const Records *records, const Tuning *tuning) {
    int known = 0;
    for (int i = 0; i < tuning->sites.count; i++) {
        const Site *site = &tuning->sites.at[i];
        Record *record = records_find(records, site->key);
        known += record != NULL;
        if (!record || !record->is_tuned || choices_find(&site->choices, &record->choice))
            continue;
        const Choice *choice = &record->choice;
        options_warn(options, "tuning-ignored",
                     arena_format(arena, "'%s': layer '%s' cannot be computed as %s %dx%d, so its record is ignored",
                                  records->path, site->layer, method_name(choice->method), choice->tile.rows,
                                  choice->tile.vectors));
        *record = (Record){.key = site->key};
    }
    return known;
}
