/* Child processes. Each is in a job object with its descendants, which all end if this process does. */
#include "platform/process.h"

#include "platform/windows/win32.h"

#include <stdlib.h>

enum { COMMAND_LENGTH = 32767, POLL_MILLISECONDS = 5 };

/* As the C runtime parses it: backslashes are literal, except before a quote. */
static char *put_quoted(char *out, const char *word) {
    *out++ = '"';
    for (size_t slashes = 0;; word++) {
        size_t escapes = *word == '"' ? slashes + 1 : *word ? 0 : slashes;
        out = (char *)memset(out, '\\', escapes) + escapes;
        if (!*word)
            return stpcpy(out, "\" ");
        slashes = *word == '\\' ? slashes + 1 : 0;
        *out++ = *word;
    }
}

static int join_arguments(const char *const *arguments, wchar_t line[COMMAND_LENGTH]) {
    size_t bytes = 1;
    for (int i = 0; arguments[i]; i++)
        bytes += 2 * strlen(arguments[i]) + 3;
    char *text = calloc(bytes, 1), *end = text;
    if (!text)
        return ENOMEM;
    for (int i = 0; arguments[i]; i++)
        end = put_quoted(end, arguments[i]);
    int problem = MultiByteToWideChar(CP_UTF8, 0, text, -1, line, COMMAND_LENGTH) ? 0 : E2BIG;
    free(text);
    return problem;
}

/* A block of settings, of which the first of each name wins. NULL if memory has run out. */
static wchar_t *environment_with(const char *setting) {
    wchar_t *own = GetEnvironmentStringsW();
    size_t length = 0, room = setting ? strlen(setting) + 1 : 0;
    while (own && own[length])
        length += wcslen(own + length) + 1;
    wchar_t *all = own ? calloc(room + length + 2, sizeof *all) : NULL;
    if (all)
        memcpy(all + (setting ? MultiByteToWideChar(CP_UTF8, 0, setting, -1, all, (int)room) : 0), own,
               length * sizeof *own);
    if (own)
        FreeEnvironmentStringsW(own);
    return all;
}

/* The child inherits these two handles and no other. It starts suspended. */
static int spawn(const char *const *arguments, wchar_t *environment, HANDLE streams[2], PROCESS_INFORMATION *child) {
    WidePath program;
    wchar_t line[COMMAND_LENGTH];
    uint64_t storage[32];
    SIZE_T bytes = sizeof storage;
    STARTUPINFOEXW startup = {.StartupInfo = {.cb = sizeof startup,
                                              .dwFlags = STARTF_USESTDHANDLES,
                                              .hStdInput = streams[0],
                                              .hStdOutput = streams[1],
                                              .hStdError = streams[1]},
                              .lpAttributeList = (void *)storage};
    int problem = path_widen(arguments[0], &program);
    problem = problem ? problem : join_arguments(arguments, line);
    if (problem)
        return problem;
    if (!InitializeProcThreadAttributeList(startup.lpAttributeList, 1, 0, &bytes))
        return last_problem();
    for (int i = 0; i < 2; i++)
        SetHandleInformation(streams[i], HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
    if (!UpdateProcThreadAttribute(startup.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST, (void *)streams,
                                   2 * sizeof *streams, NULL, NULL) ||
        !CreateProcessW(program.text, line, NULL, NULL, TRUE,
                        EXTENDED_STARTUPINFO_PRESENT | CREATE_SUSPENDED | CREATE_NO_WINDOW | CREATE_UNICODE_ENVIRONMENT,
                        environment, NULL, &startup.StartupInfo, child))
        problem = last_problem();
    DeleteProcThreadAttributeList(startup.lpAttributeList);
    return problem;
}

static HANDLE make_group(HANDLE process) {
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {.BasicLimitInformation.LimitFlags =
                                                       JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE};
    HANDLE job = CreateJobObjectW(NULL, NULL);
    SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits);
    AssignProcessToJobObject(job, process);
    return job;
}

int process_start(Process *process, const char *const *arguments, const char *input, const char *setting) {
    HANDLE streams[2], reader;
    PROCESS_INFORMATION child = {0};
    int problem = open_path(input ? input : "NUL", GENERIC_READ, SHARE_ALL, OPEN_EXISTING, 0, &streams[0]);
    if (problem)
        return problem;
    if (CreatePipe(&reader, &streams[1], NULL, 0)) {
        wchar_t *environment = environment_with(setting);
        problem = environment ? spawn(arguments, environment, streams, &child) : ENOMEM;
        free(environment);
        CloseHandle(streams[1]);
        if (problem)
            CloseHandle(reader);
    } else {
        problem = last_problem();
    }
    CloseHandle(streams[0]);
    if (problem)
        return problem;
    *process = (Process){(intptr_t)child.hProcess, (intptr_t)make_group(child.hProcess), .pipe = (FileHandle)reader};
    ResumeThread(child.hThread);
    CloseHandle(child.hThread);
    return 0;
}

/* An anonymous pipe cannot be waited for, only looked at. */
int process_poll(Process *const *processes, int count, int milliseconds) {
    for (int waited = 0;; waited += POLL_MILLISECONDS) {
        bool is_any_ready = false;
        for (int i = 0; i < count; i++) {
            DWORD bytes;
            processes[i]->is_ready = !PeekNamedPipe((HANDLE)processes[i]->pipe, NULL, 0, NULL, &bytes, NULL) || bytes;
            is_any_ready |= processes[i]->is_ready;
        }
        if (is_any_ready || !count || (milliseconds >= 0 && waited >= milliseconds))
            return 0;
        Sleep(POLL_MILLISECONDS);
    }
}

bool process_advance(Process *process) {
    char bytes[4096];
    DWORD count, status = 0;
    if (ReadFile((HANDLE)process->pipe, bytes, sizeof bytes, &count, NULL)) {
        process_keep_output(process, bytes, count);
        return false;
    }
    file_close(process->pipe);
    WaitForSingleObject((HANDLE)process->id, INFINITE);
    GetExitCodeProcess((HANDLE)process->id, &status);
    CloseHandle((HANDLE)process->id);
    CloseHandle((HANDLE)process->group);
    process->exit_status = (int)status;
    process->id = 0;
    return true;
}

void process_terminate(const Process *process) {
    if (process->id)
        TerminateJobObject((HANDLE)process->group, 1);
}

bool process_was_interrupted(const Process *process) {
    return (DWORD)process->exit_status == STATUS_CONTROL_C_EXIT;
}
