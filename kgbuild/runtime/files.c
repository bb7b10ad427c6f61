#include "files.h"

#include "stopwatch.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LARGEST_FILE (256 * KG_MIB)
#define START_OF_HUGE_FILE (4 * KG_KIB)

void *kg_file_read(const char *path, size_t padding, size_t *bytes) {
    struct stat facts;
    char *contents = NULL;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return NULL;
    errno = EINVAL;
    if (!fstat(descriptor, &facts) && S_ISREG(facts.st_mode)) {
        size_t size = (size_t)facts.st_size, wanted = size <= LARGEST_FILE ? size : START_OF_HUGE_FILE;
        contents = kg_new(wanted + padding + 1);
        ssize_t got;
        for (*bytes = 0; (got = read(descriptor, contents + *bytes, wanted - *bytes)) > 0;)
            *bytes += (size_t)got;
    }
    close(descriptor);
    return contents;
}

bool kg_file_write_all(int descriptor, const void *contents, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
        ssize_t written = write(descriptor, (const char *)contents + done, bytes - done);
        if (written <= 0 && !(written < 0 && errno == EINTR))
            return false;
        done += written > 0 ? (size_t)written : 0;
    }
    return true;
}

void kg_file_make_folders(char *file) {
    for (char *slash = file; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(file, 0777);
        *slash = '/';
    }
}

bool kg_file_replace(const char *path, const void *contents, size_t bytes, bool makes_folders) {
    char temporary[strlen(path) + 64];
    sprintf(temporary, "%s.%d.%" PRIx64, path, (int)getpid(), (uint64_t)kg_nanoseconds());
    if (makes_folders)
        kg_file_make_folders(temporary);
    int descriptor = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return false;
    bool is_written = kg_file_write_all(descriptor, contents, bytes);
    if (!close(descriptor) && is_written && !rename(temporary, path))
        return true;
    int error = errno;
    unlink(temporary);
    errno = error;
    return false;
}
