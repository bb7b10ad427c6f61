/* Defines `write` in the executable itself, where no hook can come between it and its callers. */
#include <sys/syscall.h>
#include <unistd.h>

ssize_t write(int file, const void *data, size_t bytes) {
    return syscall(SYS_write, file, data, bytes);
}
