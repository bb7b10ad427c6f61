/* The kernel reports EFAULT where a program would have faulted, so buffers are held while it has
 * them. stdio is here because the C library's own system calls cannot be hooked. */
#include "holds.h"
#include "patch.h"

#include <aio.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* Every function here takes at most six integers or pointers and returns one, so a single
 * signature can pass them all on. */
#define PARAMETERS                                                                                 \
    uintptr_t a0, uintptr_t a1, uintptr_t a2, uintptr_t a3, uintptr_t a4, uintptr_t a5
typedef intptr_t io_function(PARAMETERS);

static kg_hold *bytes(kg_access access, uintptr_t address, size_t count) {
    kg_hold *chain = NULL;
    kg_hold_add(&chain, kg_extent_at((void *)address, count), access);
    return chain;
}

static kg_hold *vectors(kg_access access, uintptr_t address, size_t count) {
    const struct iovec *parts = (void *)address;
    kg_hold *chain = NULL;
    for (size_t index = 0; parts && count <= IOV_MAX && index < count; index++)
        kg_hold_add(&chain, kg_extent_at(parts[index].iov_base, parts[index].iov_len), access);
    return chain;
}

static kg_hold *message(kg_access access, uintptr_t address) {
    const struct msghdr *header = (void *)address;
    return header ? vectors(access, (uintptr_t)header->msg_iov, header->msg_iovlen) : NULL;
}

static atomic_bool write_was_seen;

static kg_hold *written_bytes(int file, uintptr_t address, size_t count) {
    if (file < 0)
        write_was_seen = true;
    return bytes(KG_READ, address, count);
}

bool kg_io_hooks_work(void) {
    int saved_errno = errno;
    bool work = write(-1, "", 0) < 0 && write_was_seen;
    errno = saved_errno;
    return work;
}

/* A stream's buffer goes to the kernel at any time, so the hold lasts until it is freed. */
static kg_hold *stream_buffer(uintptr_t address, size_t count) {
    if (address)
        bytes(KG_WRITE, address, count);
    return NULL;
}

#define HELD_DURING_CALL(F)                                                                        \
    F(read, bytes(KG_WRITE, a1, a2))                                                               \
    F(__read_chk, bytes(KG_WRITE, a1, a2))                                                         \
    F(pread, bytes(KG_WRITE, a1, a2))                                                              \
    F(pread64, bytes(KG_WRITE, a1, a2))                                                            \
    F(__pread_chk, bytes(KG_WRITE, a1, a2))                                                        \
    F(__pread64_chk, bytes(KG_WRITE, a1, a2))                                                      \
    F(recv, bytes(KG_WRITE, a1, a2))                                                               \
    F(__recv_chk, bytes(KG_WRITE, a1, a2))                                                         \
    F(recvfrom, bytes(KG_WRITE, a1, a2))                                                           \
    F(__recvfrom_chk, bytes(KG_WRITE, a1, a2))                                                     \
    F(getcwd, bytes(KG_WRITE, a0, a1))                                                             \
    F(readlink, bytes(KG_WRITE, a1, a2))                                                           \
    F(getrandom, bytes(KG_WRITE, a0, a1))                                                          \
    F(write, written_bytes((int)a0, a1, a2))                                                       \
    F(pwrite, bytes(KG_READ, a1, a2))                                                              \
    F(pwrite64, bytes(KG_READ, a1, a2))                                                            \
    F(send, bytes(KG_READ, a1, a2))                                                                \
    F(sendto, bytes(KG_READ, a1, a2))                                                              \
    F(readv, vectors(KG_WRITE, a1, (unsigned)a2))                                                  \
    F(preadv, vectors(KG_WRITE, a1, (unsigned)a2))                                                 \
    F(preadv2, vectors(KG_WRITE, a1, (unsigned)a2))                                                \
    F(preadv64, vectors(KG_WRITE, a1, (unsigned)a2))                                               \
    F(preadv64v2, vectors(KG_WRITE, a1, (unsigned)a2))                                             \
    F(process_vm_readv, vectors(KG_WRITE, a1, a2))                                                 \
    F(writev, vectors(KG_READ, a1, (unsigned)a2))                                                  \
    F(pwritev, vectors(KG_READ, a1, (unsigned)a2))                                                 \
    F(pwritev2, vectors(KG_READ, a1, (unsigned)a2))                                                \
    F(pwritev64, vectors(KG_READ, a1, (unsigned)a2))                                               \
    F(pwritev64v2, vectors(KG_READ, a1, (unsigned)a2))                                             \
    F(process_vm_writev, vectors(KG_READ, a1, a2))                                                 \
    F(vmsplice, vectors(KG_WRITE, a1, a2))                                                         \
    F(recvmsg, message(KG_WRITE, a1))                                                              \
    F(sendmsg, message(KG_READ, a1))                                                               \
    F(fread, bytes(KG_WRITE, a0, a1 * a2))                                                         \
    F(fread_unlocked, bytes(KG_WRITE, a0, a1 * a2))                                                \
    F(__fread_chk, bytes(KG_WRITE, a0, a2 * a3))                                                   \
    F(__fread_unlocked_chk, bytes(KG_WRITE, a0, a2 * a3))                                          \
    F(fwrite, bytes(KG_READ, a0, a1 * a2))                                                         \
    F(fwrite_unlocked, bytes(KG_READ, a0, a1 * a2))                                                \
    F(setvbuf, stream_buffer(a1, a3))                                                              \
    F(setbuffer, stream_buffer(a1, a2))

#define DEFINE_HELD(name, hold)                                                                    \
    static io_function *original_##name;                                                           \
    static intptr_t hook_##name(PARAMETERS) {                                                      \
        kg_hold *chain = hold;                                                                     \
        intptr_t result = original_##name(a0, a1, a2, a3, a4, a5);                                 \
        kg_hold_release(chain);                                                                    \
        return result;                                                                             \
    }
HELD_DURING_CALL(DEFINE_HELD)

static long (*original_syscall)(long, PARAMETERS);

static long hook_syscall(long number, PARAMETERS) {
    kg_hold *chain = NULL;
    if (number == SYS_read || number == SYS_pread64)
        chain = bytes(KG_WRITE, a1, a2);
    else if (number == SYS_write || number == SYS_pwrite64)
        chain = bytes(KG_READ, a1, a2);
    long result = original_syscall(number, a0, a1, a2, a3, a4, a5);
    kg_hold_release(chain);
    return result;
}

/* POSIX asynchronous I/O holds its buffer until the result is collected. */
typedef struct aio_request {
    uintptr_t control;
    kg_hold *chain;
    struct aio_request *next;
} aio_request;
static aio_request *_Atomic aio_requests;

static kg_hold *take_aio_hold(uintptr_t control) {
    kg_hold *chain = NULL;
    if (!aio_requests)
        return NULL;
    kg_lock();
    for (aio_request *request = aio_requests, *previous = NULL; request;
         previous = request, request = request->next) {
        if (request->control == control) {
            if (previous)
                previous->next = request->next;
            else
                aio_requests = request->next;
            chain = request->chain;
            free(request);
            break;
        }
    }
    kg_unlock();
    return chain;
}

static kg_hold *start_aio(kg_access access, uintptr_t address) {
    const struct aiocb *control = (void *)address;
    kg_hold_release(take_aio_hold(address));
    kg_hold *chain = bytes(access, (uintptr_t)control->aio_buf, control->aio_nbytes);
    if (chain) {
        kg_lock();
        aio_request *request = kg_new(sizeof *request);
        *request = (aio_request){address, chain, aio_requests};
        aio_requests = request;
        kg_unlock();
    }
    return NULL;
}

static kg_hold *start_aio_list(uintptr_t address, int count) {
    const struct aiocb *const *list = (void *)address;
    for (int index = 0; index < count; index++)
        if (list[index] && list[index]->aio_lio_opcode != LIO_NOP)
            start_aio(list[index]->aio_lio_opcode == LIO_READ ? KG_WRITE : KG_READ,
                      (uintptr_t)list[index]);
    return NULL;
}

#define ASYNCHRONOUS(F)                                                                            \
    F(aio_read, start_aio(KG_WRITE, a0))                                                           \
    F(aio_read64, start_aio(KG_WRITE, a0))                                                         \
    F(aio_write, start_aio(KG_READ, a0))                                                           \
    F(aio_write64, start_aio(KG_READ, a0))                                                         \
    F(lio_listio, start_aio_list(a1, (int)a2))                                                     \
    F(lio_listio64, start_aio_list(a1, (int)a2))                                                   \
    F(aio_return, take_aio_hold(a0))                                                               \
    F(aio_return64, take_aio_hold(a0))
ASYNCHRONOUS(DEFINE_HELD)

#define LIST_HOOK(name, hold) KG_HOOK(name, KG_IN_ALL),
const kg_hook kg_io_hooks[] = {HELD_DURING_CALL(LIST_HOOK) ASYNCHRONOUS(LIST_HOOK)
                                   KG_HOOK(syscall, KG_IN_ALL),
                               {0}};
