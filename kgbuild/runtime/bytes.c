#include "bytes.h"

#include <sys/mman.h>

kg_bytes kg_bytes_new(size_t count) {
    void *start = mmap(NULL, count, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return start == MAP_FAILED ? (kg_bytes){0} : (kg_bytes){start, count};
}

void kg_bytes_free(kg_bytes bytes) {
    if (bytes.start)
        munmap(bytes.start, bytes.count);
}
