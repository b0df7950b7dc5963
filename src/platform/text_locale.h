/* Case mapping and number formats that do not depend on the program's locale. */
#ifndef TENON_PLATFORM_TEXT_LOCALE_H
#define TENON_PLATFORM_TEXT_LOCALE_H

#include <stdbool.h>
#include <stdint.h>

/* Starts zeroed, and is opened by its first use. */
typedef struct CaseMapping {
    void *handle;
} CaseMapping;

/* The upper or lower case of a Unicode character. Negative if the system has no Unicode tables. */
int32_t case_mapping_apply(CaseMapping *mapping, int32_t character, bool upper);
void case_mapping_close(CaseMapping *mapping);

typedef struct PlainLocale {
    void *plain, *previous;
} PlainLocale;

/* Puts this thread in the "C" locale, whose decimal point is '.'. After a success, call plain_locale_leave. */
bool plain_locale_enter(PlainLocale *locale);
void plain_locale_leave(PlainLocale *locale);

#endif
