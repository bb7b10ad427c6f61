/* A number's first digit names a shelf, which is a folder, and the others the file. Each shelf has
 * an equal share of the limits, so that a new file needs a look at few others. */
#include "cache_folder.h"

#include "files.h"
#include "identity.h"
#include "settings.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define SUFFIX ".code"
#define DIGITS "0123456789abcdef"
enum { SHELVES = 16, MOST_FILES_OF_SHELF = 64 };
enum { NAME_DIGITS = 15, TEMPORARY_DIGITS = 16, NAME_BYTES = 64 };
enum { ABANDONED_SECONDS = 3600 }; /* far more than writing takes, or than hosts' clocks differ */

static size_t share(void) { return kg_settings.code_cache.limit / SHELVES; }

static bool fail(int error) {
    errno = error;
    return false;
}

static bool is_ours(const struct stat *facts) { return facts->st_uid == geteuid(); }

static void name_file(uint64_t number, char name[NAME_BYTES]) {
    sprintf(name, "%0*" PRIx64 SUFFIX, NAME_DIGITS, number & UINT64_MAX >> 4);
}

/* Ranks in containers may have the same host name and process number. */
static void name_temporary(uint64_t number, char name[NAME_BYTES]) {
    struct {
        char host[256];
        struct timespec now;
        int64_t process, random;
    } unique = {.process = getpid()};
    gethostname(unique.host, sizeof unique.host);
    clock_gettime(CLOCK_REALTIME, &unique.now);
    if (getrandom(&unique.random, sizeof unique.random, GRND_NONBLOCK) < 0)
        unique.random = (intptr_t)&unique;
    name_file(number, name);
    sprintf(name + strlen(name), ".%0*" PRIx64, TEMPORARY_DIGITS, kg_hash(0, &unique, sizeof unique));
}

typedef enum { FOREIGN, FINISHED, TEMPORARY } file_kind;

static file_kind kind_of(const char *name) {
    if (strspn(name, DIGITS) != NAME_DIGITS || strncmp(name + NAME_DIGITS, SUFFIX, strlen(SUFFIX)))
        return FOREIGN;
    const char *rest = name + NAME_DIGITS + strlen(SUFFIX);
    if (!*rest)
        return FINISHED;
    bool has_digits = *rest++ == '.' && strspn(rest, DIGITS) == TEMPORARY_DIGITS;
    return has_digits && !rest[TEMPORARY_DIGITS] ? TEMPORARY : FOREIGN;
}

static int open_shelf(uint64_t number, bool makes_it) {
    char *folder = kg_settings.code_cache.folder, path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%c", folder, DIGITS[number >> 60]) >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return -1;
    }
    if (makes_it) {
        char above[PATH_MAX]; /* shared with the build cache, and so not private */
        kg_file_make_folders(strcpy(above, folder));
        if ((mkdir(folder, 0700) && errno != EEXIST) || (mkdir(path, 0700) && errno != EEXIST))
            return -1;
    }
    return open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static kg_bytes read_trusted(int file) {
    struct stat facts;
    if (fstat(file, &facts) || !S_ISREG(facts.st_mode) || (size_t)facts.st_size > share())
        return (kg_bytes){0};
    if (!is_ours(&facts) || facts.st_mode & (S_IWGRP | S_IWOTH)) {
        kg_note("ignoring an entry of the code cache: another user could have written it");
        return (kg_bytes){0};
    }
    /* Not mapped: that faults where another host replaces the file. A short read leaves zeros. */
    kg_bytes contents = kg_bytes_new((size_t)facts.st_size);
    ssize_t got = 1;
    for (size_t done = 0; done < contents.count && got > 0; done += (size_t)got)
        got = read(file, contents.start + done, contents.count - done);
    futimens(file, NULL); /* so that what is in use goes last */
    return contents;
}

kg_bytes kg_cache_folder_read(uint64_t number) {
    char name[NAME_BYTES];
    name_file(number, name);
    int shelf = open_shelf(number, false);
    if (shelf < 0)
        return (kg_bytes){0};
    int file = openat(shelf, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    close(shelf);
    if (file < 0)
        return (kg_bytes){0};
    kg_bytes contents = read_trusted(file);
    close(file);
    return contents;
}

bool kg_cache_folder_prepare(uint64_t number) {
    struct stat facts;
    int shelf = open_shelf(number, true);
    if (shelf < 0)
        return false;
    int error = fstat(shelf, &facts) || faccessat(shelf, ".", W_OK, 0) ? errno
                : is_ours(&facts) && facts.st_mode & S_IWUSR           ? 0
                                                                       : EACCES;
    close(shelf);
    return !error || fail(error);
}

typedef struct {
    char name[NAME_BYTES];
    time_t used;
    size_t bytes;
} listed_file;

typedef struct {
    listed_file files[MOST_FILES_OF_SHELF]; /* the most recently used first */
    size_t count, bytes;
} listing;

static void add_in_order(listing *kept, const char *name, const struct stat *facts) {
    listed_file *place = &kept->files[kept->count++];
    for (; place > kept->files && place[-1].used < facts->st_mtime; place--)
        *place = place[-1];
    *place = (listed_file){.used = facts->st_mtime, .bytes = (size_t)facts->st_size};
    strcpy(place->name, name);
    kept->bytes += place->bytes;
}

/* Leaves room for the file that was just written. Another process may have deleted any first. */
static void trim(DIR *shelf, const char *newest, size_t newest_bytes) {
    listing kept = {.bytes = newest_bytes};
    for (const struct dirent *each; (each = readdir(shelf));) {
        struct stat facts;
        file_kind kind = kind_of(each->d_name);
        if (kind == FOREIGN || !strcmp(each->d_name, newest) ||
            fstatat(dirfd(shelf), each->d_name, &facts, AT_SYMLINK_NOFOLLOW) ||
            !S_ISREG(facts.st_mode) || !is_ours(&facts))
            continue;
        if (kind == FINISHED)
            add_in_order(&kept, each->d_name, &facts);
        else if (time(NULL) - facts.st_mtime > ABANDONED_SECONDS)
            unlinkat(dirfd(shelf), each->d_name, 0);
        while (kept.count == MOST_FILES_OF_SHELF || kept.bytes > share()) {
            const listed_file *oldest = &kept.files[--kept.count];
            unlinkat(dirfd(shelf), oldest->name, 0);
            kept.bytes -= oldest->bytes;
        }
    }
}

static bool replace(int shelf, const char *name, const char *temporary, kg_bytes contents) {
    int file = openat(shelf, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return false;
    bool is_written = kg_file_write_all(file, contents.start, contents.count);
    if (!close(file) && is_written && !renameat(shelf, temporary, shelf, name))
        return true;
    int error = errno;
    unlinkat(shelf, temporary, 0);
    return fail(error);
}

/* To write beyond `ulimit -f` would raise a signal. */
static size_t largest_file(void) {
    struct rlimit most;
    return getrlimit(RLIMIT_FSIZE, &most) ? share() : kg_min(share(), most.rlim_cur);
}

bool kg_cache_folder_write(uint64_t number, kg_bytes contents) {
    char name[NAME_BYTES], temporary[NAME_BYTES];
    if (contents.count > largest_file())
        return fail(EFBIG);
    int shelf = open_shelf(number, false);
    if (shelf < 0)
        return false;
    name_file(number, name);
    name_temporary(number, temporary);
    int error = replace(shelf, name, temporary, contents) ? 0 : errno;
    DIR *files = fdopendir(shelf);
    if (files) {
        trim(files, name, contents.count);
        closedir(files);
    } else {
        close(shelf);
    }
    return !error || fail(error);
}
