/* Filling in diagnostics. */
#include "base/status.h"

#include <stdio.h>
#include <string.h>

Status diagnose(Diagnostic *diagnostic, const char *code, const char *format, ...) {
    Diagnostic fresh = {0}; /* the arguments may point into the old one */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    snprintf(fresh.code, sizeof fresh.code, "%s", code);
    *diagnostic = fresh;
    return STATUS_FAILED;
}

Status diagnose_help(Diagnostic *diagnostic, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(diagnostic->help, sizeof diagnostic->help, format, arguments);
    va_end(arguments);
    return STATUS_FAILED;
}

Status diagnose_internal(Diagnostic *diagnostic, const char *stage) {
    Diagnostic cause = *diagnostic;
    diagnose(diagnostic, "internal", "%s went wrong: %s", stage, cause.message);
    memcpy(diagnostic->layer, cause.layer, sizeof cause.layer);
    memcpy(diagnostic->op, cause.op, sizeof cause.op);
    return diagnose_help(
        diagnostic,
        "this is a bug in Tenon, not in the model; --disable-pass or a lower -O level may avoid it. To report "
        "it, make a reproducer with 'tenon ir MODEL --after import --weights' and the "
        "same --shape and --const");
}
