/* Private temporary folders, which are removed even if the process is interrupted.
 *
 * While one exists, each signal that would end the process has a handler that removes the folders first. A signal
 * that the program handles or ignores is left to it. Nothing can handle SIGKILL, so a folder is locked while it is in
 * use, and one that is not locked can be swept up. */
#include "platform/scratch_folder.h"

#include "platform/entropy.h"
#include "platform/posix/extensions.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef O_PATH
#define O_PATH O_RDONLY
#endif

enum { RANDOM_DIGITS = 16, SLOTS = 64, MOST_TRIES = 16, MOST_DEPTH = 8, MOST_HOST_BYTES = 64 };
enum { FOLDER_FLAGS = O_RDONLY | O_DIRECTORY | O_CLOEXEC };

/* The signal handler's record of a folder. It names its owner, because a forked child inherits the parent's slots. */
typedef struct ScratchSlot {
    atomic_bool is_taken;
    _Atomic pid_t owner; /* 0 while the place is not valid */
    ScratchPlace place;
} ScratchSlot;

/* A signal handler can reach nothing but globals. */
static ScratchSlot slots[SLOTS];
static atomic_int folder_count;
static const int ending_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};

static void remove_folder(int parent, const char *name, int depth);

/* Unlinking a folder fails with EISDIR on Linux, and EPERM elsewhere. */
static void remove_entry(int folder, const char *name, int depth) {
    if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0 && unlinkat(folder, name, 0) &&
        (errno == EISDIR || errno == EPERM) && depth < MOST_DEPTH)
        remove_folder(folder, name, depth + 1);
}

/* Async-signal-safe, which is why it avoids readdir. A compiler that is still running may add a file meanwhile. */
static void remove_folder(int parent, const char *name, int depth) {
    for (int tries = depth ? 1 : MOST_TRIES; tries > 0; tries--) {
        int folder = openat(parent, name, FOLDER_FLAGS | O_NOFOLLOW);
        if (folder >= 0) {
            visit_entries(folder, remove_entry, depth);
            close(folder);
        }
        if (!unlinkat(parent, name, AT_REMOVEDIR) || errno != ENOTEMPTY)
            return;
    }
}

static void on_ending_signal(int number) {
    for (int i = 0; i < SLOTS; i++)
        if (atomic_load(&slots[i].owner) == getpid())
            remove_folder(slots[i].place.parent, slots[i].place.name, 0);
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    raise(number);
}

static void swap_handlers(void (*from)(int), void (*to)(int)) {
    struct sigaction current, next = {.sa_handler = to};
    sigfillset(&next.sa_mask);
    for (size_t i = 0; i < sizeof ending_signals / sizeof *ending_signals; i++)
        if (!sigaction(ending_signals[i], NULL, &current) && current.sa_handler == from)
            sigaction(ending_signals[i], &next, NULL);
}

/* The name includes the host's, because other machines that share the parent folder do not see this one's locks. */
static int write_prefix(char name[SCRATCH_NAME_BYTES]) {
    char host[MOST_HOST_BYTES + 1] = {0};
    gethostname(host, sizeof host - 1);
    return snprintf(name, SCRATCH_NAME_BYTES, "tenon-scratch-%.*s-", (int)strcspn(host, "/"), host);
}

static void choose_name(ScratchFolder *scratch) {
    uint64_t number = entropy_seed(scratch);
    int length = write_prefix(scratch->place.name);
    snprintf(scratch->place.name + length, (size_t)(SCRATCH_NAME_BYTES - length), "%0*" PRIx64, RANDOM_DIGITS, number);
    if (!scratch->slot)
        return;
    atomic_store(&scratch->slot->owner, 0);
    scratch->slot->place = scratch->place;
    atomic_store(&scratch->slot->owner, scratch->owner);
}

/* Returns 0 or an errno value, which is ENOENT or EWOULDBLOCK if a sweep found the folder before it was locked. */
static int make_locked(ScratchFolder *scratch, const char *parent) {
    const ScratchPlace *place = &scratch->place;
    choose_name(scratch);
    if (snprintf(scratch->path, PATH_BYTES, "%s/%s", parent, place->name) >= PATH_BYTES)
        return ENAMETOOLONG;
    if (mkdir(scratch->path, S_IRWXU))
        return errno;
    if (scratch->lock >= 0)
        close(scratch->lock);
    scratch->lock = openat(place->parent, place->name, FOLDER_FLAGS | O_NOFOLLOW);
    /* Where a folder cannot be locked at all, it cannot be swept either. */
    if (scratch->lock < 0 || (flock(scratch->lock, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK))
        return errno;
    return faccessat(place->parent, place->name, F_OK, 0) ? errno : 0;
}

int scratch_folder_create(ScratchFolder *scratch, const char *parent) {
    scratch->place.parent = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (scratch->place.parent < 0)
        return errno;
    scratch->lock = -1;
    scratch->owner = getpid();
    for (int i = 0; i < SLOTS && !scratch->slot; i++)
        if (!atomic_exchange(&slots[i].is_taken, true))
            scratch->slot = &slots[i];
    atomic_fetch_add(&folder_count, 1);
    if (scratch->owner != 1) /* these signals do not end the first process of a container */
        swap_handlers(SIG_DFL, on_ending_signal);
    int problem = ENOENT;
    for (int tries = 0; tries < MOST_TRIES && (problem == ENOENT || problem == EWOULDBLOCK); tries++)
        problem = make_locked(scratch, parent);
    return problem;
}

void scratch_folder_remove(ScratchFolder *scratch) {
    if (!scratch->owner)
        return;
    if (scratch->owner == getpid())
        remove_folder(scratch->place.parent, scratch->place.name, 0);
    scratch->owner = 0;
    if (scratch->slot) {
        atomic_store(&scratch->slot->owner, 0);
        atomic_store(&scratch->slot->is_taken, false);
    }
    if (scratch->lock >= 0)
        close(scratch->lock);
    close(scratch->place.parent);
    /* No handler may stay behind, since the library can be unloaded. */
    if (atomic_fetch_sub(&folder_count, 1) == 1)
        swap_handlers(on_ending_signal, SIG_DFL);
}

static void remove_if_abandoned(int parent, const char *name) {
    int folder = openat(parent, name, FOLDER_FLAGS | O_NOFOLLOW);
    if (folder < 0)
        return;
    struct stat status;
    if (!fstat(folder, &status) && status.st_uid == geteuid() && !flock(folder, LOCK_EX | LOCK_NB))
        remove_folder(parent, name, 0);
    close(folder);
}

void scratch_folder_sweep(void) {
    DIR *parent = opendir(file_temporary_folder());
    if (!parent)
        return;
    char prefix[SCRATCH_NAME_BYTES];
    size_t length = (size_t)write_prefix(prefix);
    for (const struct dirent *entry; (entry = readdir(parent));)
        if (!strncmp(entry->d_name, prefix, length) && strlen(entry->d_name) == length + RANDOM_DIGITS &&
            strspn(entry->d_name + length, "0123456789abcdef") == RANDOM_DIGITS)
            remove_if_abandoned(dirfd(parent), entry->d_name);
    closedir(parent);
}
