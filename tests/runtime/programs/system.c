/* Resident arrays in system calls, threads, child processes and signal handlers. */
#include "launcher.h"

#include <aio.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { N = 1 << 18, BYTES = N * sizeof(word) };

static word *resident(size_t count, word shift) {
    word *words = new_words(count);
    CHECK(fill(words, count, shift));
    return words;
}

static ssize_t finish_aio(struct aiocb *request, int (*start)(struct aiocb *)) {
    CHECK(!start(request));
    while (aio_error(request) == EINPROGRESS)
        sched_yield();
    return aio_return(request);
}

enum { WAYS_OF_IO = 6 };

static ssize_t transfer(int way, FILE *stream, word *data, bool out) {
    int file = fileno(stream);
    struct iovec halves[] = {{data, BYTES / 2}, {data + N / 2, BYTES / 2}};
    struct aiocb request = {.aio_fildes = file, .aio_buf = data, .aio_nbytes = BYTES};
    rewind(stream);
    lseek(file, 0, SEEK_SET);
    switch (way) {
    case 0:
        return out ? write(file, data, BYTES) : read(file, data, BYTES);
    case 1:
        return out ? pwrite(file, data, BYTES, 0) : pread(file, data, BYTES, 0);
    case 2:
        return out ? writev(file, halves, 2) : readv(file, halves, 2);
    case 3:
        return 4 * (ssize_t)(out ? fwrite(data, 4, N, stream) : fread(data, 4, N, stream));
    case 4:
        return syscall(out ? SYS_write : SYS_read, file, data, BYTES);
    default:
        return finish_aio(&request, out ? aio_write : aio_read);
    }
}

SCENARIO(input_and_output) {
    word *from = new_words(N), *into = new_words(N);
    for (int way = 0; way < WAYS_OF_IO; way++) {
        FILE *stream = tmpfile();
        CHECK(fill(from, N, (word)way) && fill(into, N, 99));
        CHECK(transfer(way, stream, from, true) == BYTES);
        CHECK(transfer(way, stream, into, false) == BYTES);
        CHECK(sum(into + N - 1, 1) == N - 1 + (word)way);
        /* Pages that both sides hold are read-only. */
        CHECK(sum(into, N) == sum(from, N) && transfer(way, stream, into, false) == BYTES);
        check_filled(into, N, (word)way);
        fclose(stream);
    }
}

typedef struct {
    int socket;
    word *into;
} reception;

static void *receive(void *argument) {
    reception *r = argument;
    CHECK(recv(r->socket, r->into, 40000, MSG_WAITALL) == 40000);
    return NULL;
}

/* A blocked system call has the middle of the array, while kernels update both ends. */
SCENARIO(kernels_during_a_system_call) {
    int ends[2];
    CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    word *u = resident(N, 0), *message = resident(10000, 500);
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, receive, &(reception){ends[0], u + 5001}));
    for (word step = 0; step < 100; step++) {
        CHECK(run_loop((loop){.out = u + 5000, .in = u + 5000, .count = 2, .stride = 10001,
                              .scale = 1, .shift = 1}));
        CHECK(send(ends[1], message + 100 * step, 400, 0) == 400);
    }
    pthread_join(thread, NULL);
    CHECK(u[5000] == 5100 && u[15001] == 15201);
    check_filled(u + 5001, 10000, 500);
}

enum { THREADS = 4 };
static pthread_barrier_t barrier;
static word *shared_array;

static void in_threads(void *(*work)(void *)) {
    pthread_t threads[THREADS];
    pthread_barrier_init(&barrier, NULL, THREADS);
    for (uintptr_t index = 0; index < THREADS; index++)
        CHECK(!pthread_create(&threads[index], NULL, work, (void *)index));
    for (int index = 0; index < THREADS; index++)
        pthread_join(threads[index], NULL);
}

static void *read_together(void *number) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    for (word round = 0; round < 20; round++) {
        if ((uintptr_t)number == round % THREADS)
            CHECK(fill(shared_array, 4 * N, round));
        pthread_barrier_wait(&barrier);
        check_filled(shared_array, 4 * N, round);
        pthread_barrier_wait(&barrier);
    }
    return NULL;
}

SCENARIO(threads_read_together) {
    shared_array = new_words(4 * N);
    in_threads(read_together);
}

/* Half of the threads work on the device, and each owns every fourth word. */
static void *update_own_words(void *number) {
    word *own = shared_array + (uintptr_t)number;
    for (int round = 0; round < 100; round++) {
        if ((uintptr_t)number % 2)
            CHECK(run_loop((loop){.out = own, .in = own, .count = 5000, .stride = THREADS,
                                  .scale = 1}));
        else
            for (word index = 0; index < 5000; index++)
                own[index * THREADS] += index;
    }
    return NULL;
}

SCENARIO(threads_share_pages) {
    word frame[5000 * THREADS] = {0};
    shared_array = argument ? frame : calloc(5000 * THREADS, sizeof(word));
    in_threads(update_own_words);
    for (word index = 0; index < 5000 * THREADS; index++)
        CHECK(shared_array[index] == 100 * (index / THREADS));
}

static int status_of(pid_t child) {
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    return status;
}

SCENARIO(child_processes) {
    word *u = resident(4 * N, 1);
    CHECK(system("exit 3") == 3 << 8);
    pid_t child = fork();
    if (!child) {
        check_filled(u, 4 * N, 1);
        CHECK(!fill(u, 4 * N, 2));
        free(u);
        exit(0);
    }
    CHECK(affine(u, u, 4 * N, 1, 0) && status_of(child) == 0 && u[5] == 11);
}

SCENARIO(exit_with_kernels_queued) {
    word *u = resident(16 * N, 0);
    for (int step = 0; step < 20; step++)
        CHECK(affine(u, u, 16 * N, 1, 0));
    if (argument)
        exit((int)argument);
}

static void check_at_exit(void) {
    check_filled(shared_array, N, 8);
    puts("checked");
}

SCENARIO(exit_handler) {
    atexit(check_at_exit);
    shared_array = resident(N, 8);
}

static atomic_int checkpoints;

/* Each kernel is all or nothing, so the array is always some `shift + i`. */
static void write_checkpoint(int number) {
    (void)number;
    word last;
    int ends[2];
    CHECK(!pipe(ends) && write(ends[1], shared_array + N - 1, 4) == 4);
    CHECK(read(ends[0], &last, 4) == 4 && !close(ends[0]) && !close(ends[1]));
    check_filled(shared_array, N, last - (N - 1));
    checkpoints++;
}

static void arm_timer(void) {
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 500}}, NULL);
}

SCENARIO(checkpoint_from_a_signal_handler) {
    struct sigaction seen, action = {.sa_handler = write_checkpoint};
    sigfillset(&action.sa_mask);
    if (argument)
        sigaction(SIGALRM, &action, NULL);
    shared_array = resident(N, 0);
    if (!argument)
        sigaction(SIGALRM, &action, NULL);
    CHECK(!sigaction(SIGALRM, NULL, &seen) && seen.sa_handler == write_checkpoint);
    for (int taken = 0; taken < 30; taken++) {
        arm_timer();
        for (word step = 0; checkpoints == taken; step++)
            CHECK(fill(shared_array, N, step) && sum(shared_array, 1) == step);
    }
}

static void report_crash(int number) {
    check_filled(shared_array, N, 4);
    _exit(100 + number);
}

/* 0: no handler; 1: one from before the device; 2: a later one, on a small stack of its own. */
SCENARIO(real_crash) {
    static char stack[1 << 15];
    if (argument == 1)
        signal(SIGSEGV, report_crash);
    shared_array = resident(N, 3);
    if (argument == 2) {
        sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
        sigaction(SIGSEGV, &(struct sigaction){.sa_handler = report_crash, .sa_flags = SA_ONSTACK},
                  NULL);
    }
    check_filled(shared_array, N, 3);
    CHECK(fill(shared_array, N, 4));
    *(volatile word *)argument = 0;
}

SCENARIO(integer_division_by_zero) {
    resident(N, 0);
    printf("%ld\n", 7 / argument);
}

SCENARIO(terminated) {
    CHECK(resident(N, 0)[0] == 0);
    raise(SIGTERM);
}

SCENARIO(program_state_is_kept) {
    sigset_t blocked;
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(FE_INVALID | FE_OVERFLOW);
    fesetround(FE_UPWARD);
    word *u = new_words(N);
    errno = EDOM;
    CHECK(fill(u, N, 0) && *(volatile word *)u == 0 && errno == EDOM);
    CHECK(!fetestexcept(FE_ALL_EXCEPT) && fegetround() == FE_UPWARD);
    CHECK(fegetexcept() == (FE_INVALID | FE_OVERFLOW));
    CHECK(!sigprocmask(SIG_BLOCK, NULL, &blocked) && sigisemptyset(&blocked));
}

SCENARIO(clocks_wait) {
    int (*queued)(void) = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "fake_cuda_queued");
    word *u = resident(N, 0);
    CHECK(queued() && !gettimeofday(&(struct timeval){0}, NULL) && !queued());
    CHECK(fill(u, N, 1) && queued());
    CHECK(!clock_gettime(CLOCK_MONOTONIC, &(struct timespec){0}) && !queued());
    CHECK(fill(u, N, 2) && queued() && clock() >= 0 && !queued());
}
