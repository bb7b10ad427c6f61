#include "signals.h"

#include "faults.h"
#include "patch.h"
#include "samples.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

KG_ORIGINAL(sigaction);
KG_ORIGINAL(signal);
KG_ORIGINAL(sigprocmask);
KG_ORIGINAL(pthread_sigmask);
static __typeof__(signal) *original___sysv_signal;

/* What the program believes to be installed, wherever one of our handlers really is. */
static struct sigaction wanted[NSIG];
/* 0 until we take over. A child of vfork shares our memory, but not our handlers. */
static _Atomic pid_t managed_process;

static _Atomic uint64_t deferred;
static siginfo_t deferred_info[NSIG];

static int real_sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    return original_sigaction ? original_sigaction(number, action, old)
                              : sigaction(number, action, old);
}

static void real_set_mask(int how, const sigset_t *set, sigset_t *old) {
    syscall(SYS_rt_sigprocmask, how, set, old, sizeof(uint64_t));
}

/* Those that an instruction raises, which can be neither put off nor blocked. */
static const int synchronous[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT};

static bool is_synchronous(int number) {
    for (size_t index = 0; index < KG_COUNT(synchronous); index++)
        if (synchronous[index] == number)
            return true;
    return false;
}

static bool has_handler(const struct sigaction *action) {
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static int install(int number);

/* SIGSEGV stays open, since the handler may well write a checkpoint from resident arrays. */
static void call_program(int number, siginfo_t *info, void *context) {
    struct sigaction action = wanted[number];
    if (action.sa_flags & SA_RESETHAND) {
        wanted[number] = (struct sigaction){.sa_handler = SIG_DFL};
        install(number);
    }
    sigset_t mask;
    sigorset(&mask, &((ucontext_t *)context)->uc_sigmask, &action.sa_mask);
    if (!(action.sa_flags & SA_NODEFER))
        sigaddset(&mask, number);
    sigdelset(&mask, SIGSEGV);
    real_set_mask(SIG_SETMASK, &mask, NULL);
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(number, info, context);
    else
        action.sa_handler(number);
}

static void on_signal(int number, siginfo_t *info, void *context) {
    if (kg_lock_is_mine() && !is_synchronous(number)) {
        deferred_info[number] = *info;
        deferred |= (uint64_t)1 << (number - 1);
    } else if (has_handler(&wanted[number])) {
        call_program(number, info, context);
    }
}

void kg_signals_deliver_deferred(void) {
    if (!atomic_load_explicit(&deferred, memory_order_relaxed))
        return;
    uint64_t pending = atomic_exchange(&deferred, 0);
    for (int number = 1; pending; number++, pending >>= 1)
        if (pending & 1 && syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), number,
                                   &deferred_info[number]))
            raise(number);
}

/* One for the lock's holder, and one for the sampled thread. */
static struct {
    _Atomic pthread_t thread;
    sigjmp_buf escape;
} attempts[2];
static atomic_bool is_handler_borrowed;

/* Another thread's fault just comes again, until the program has its handler back. */
static void leave_attempt(int number) {
    (void)number;
    for (size_t index = 0; index < KG_COUNT(attempts); index++)
        if (attempts[index].thread == pthread_self())
            siglongjmp(attempts[index].escape, 1);
}

static void attempt_under_handler(void (*work)(void *), void *data) {
    volatile size_t index = kg_lock_is_mine();
    if (!sigsetjmp(attempts[index].escape, 0)) {
        attempts[index].thread = pthread_self();
        work(data);
    }
    attempts[index].thread = 0;
}

void kg_signals_attempt(void (*work)(void *), void *data) {
    sigset_t only_faults, mask;
    sigfillset(&only_faults);
    sigdelset(&only_faults, SIGSEGV);
    real_set_mask(SIG_SETMASK, &only_faults, &mask);
    bool may_borrow = !atomic_exchange(&is_handler_borrowed, true);
    struct sigaction programs, meanwhile, own = {.sa_handler = leave_attempt};
    if (managed_process) {
        attempt_under_handler(work, data);
    } else if (may_borrow && !real_sigaction(SIGSEGV, &own, &programs)) {
        attempt_under_handler(work, data);
        if (!real_sigaction(SIGSEGV, &programs, &meanwhile) && meanwhile.sa_handler != leave_attempt)
            real_sigaction(SIGSEGV, &meanwhile, NULL);
    }
    if (may_borrow)
        is_handler_borrowed = false;
    real_set_mask(SIG_SETMASK, &mask, NULL);
}

static void on_segmentation_fault(int number, siginfo_t *info, void *context) {
    if (info->si_code > 0)
        leave_attempt(number);
    if (kg_faults_serve(info, context))
        return;
    bool was_sent = info->si_code <= 0;
    if (has_handler(&wanted[number])) {
        call_program(number, info, context);
    } else if (!(was_sent && wanted[number].sa_handler == SIG_IGN)) {
        /* A real fault comes again on return, and so leaves its own core dump. */
        real_sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        if (was_sent)
            raise(number);
    }
}

static bool is_ours(const struct sigaction *action) {
    return action->sa_sigaction == on_signal || action->sa_sigaction == on_segmentation_fault ||
           action->sa_sigaction == kg_samples_on_tick;
}

static int install(int number) {
    struct sigaction action = wanted[number];
    if (number == SIGSEGV) {
        action.sa_sigaction = on_segmentation_fault;
        action.sa_flags = SA_SIGINFO | SA_RESTART | (action.sa_flags & SA_ONSTACK);
        sigfillset(&action.sa_mask);
    } else if (has_handler(&action)) {
        action.sa_sigaction = on_signal;
        action.sa_flags = (action.sa_flags | SA_SIGINFO) & ~(int)SA_RESETHAND;
    }
    return real_sigaction(number, &action, NULL);
}

void kg_signals_reclaim(void) {
    if (managed_process != getpid())
        return;
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (!real_sigaction(number, NULL, &action) && !is_ours(&action) &&
            (number == SIGSEGV || has_handler(&action))) {
            wanted[number] = action;
            install(number);
        }
    }
}

bool kg_signals_start(void) {
    sigset_t faults;
    sigemptyset(&faults);
    sigaddset(&faults, SIGSEGV);
    real_set_mask(SIG_UNBLOCK, &faults, NULL);
    managed_process = getpid();
    while (is_handler_borrowed)
        sched_yield();
    kg_signals_reclaim();
    struct sigaction action;
    return !real_sigaction(SIGSEGV, NULL, &action) && is_ours(&action) && kg_faults_start();
}

void kg_signals_reset_in_child(void) {
    deferred = 0;
    is_handler_borrowed = false;
    if (managed_process)
        managed_process = getpid();
}

static struct sigaction before_driver[NSIG];
static sigset_t mask_before_driver;

void kg_signals_before_driver(void) {
    sigset_t programs;
    sigfillset(&programs);
    for (size_t index = 0; index < KG_COUNT(synchronous); index++)
        sigdelset(&programs, synchronous[index]);
    real_set_mask(SIG_BLOCK, &programs, &mask_before_driver);
    for (int number = 1; number < NSIG; number++)
        real_sigaction(number, NULL, &before_driver[number]);
}

void kg_signals_after_driver(void) {
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (!real_sigaction(number, NULL, &action) && !is_ours(&action) &&
            action.sa_handler != before_driver[number].sa_handler)
            real_sigaction(number, &before_driver[number], NULL);
    }
    real_set_mask(SIG_SETMASK, &mask_before_driver, NULL);
}

static int hook_sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    struct sigaction previous;
    if (real_sigaction(number, NULL, &previous))
        return -1;
    if (is_ours(&previous))
        previous = wanted[number];
    if (action && managed_process == getpid()) {
        wanted[number] = *action;
        if (install(number))
            return -1;
    } else if (action && real_sigaction(number, action, NULL)) {
        return -1;
    }
    if (old)
        *old = previous;
    return 0;
}

static sighandler_t set_handler(int number, sighandler_t handler, int flags) {
    struct sigaction old, action = {.sa_handler = handler, .sa_flags = flags};
    return hook_sigaction(number, &action, &old) ? SIG_ERR : old.sa_handler;
}

static sighandler_t hook_signal(int number, sighandler_t handler) {
    return managed_process ? set_handler(number, handler, SA_RESTART)
                           : original_signal(number, handler);
}

static sighandler_t hook___sysv_signal(int number, sighandler_t handler) {
    return set_handler(number, handler, (int)(SA_RESETHAND | SA_NODEFER));
}

/* LLVM, inside OpenCL drivers, would claim SIGINT, SIGUSR1 and more at its first compilation. */
static int sigaction_of_driver(int number, const struct sigaction *action, struct sigaction *old) {
    (void)action;
    return hook_sigaction(number, NULL, old);
}

/* A fault in a thread that blocks SIGSEGV would kill the process. */
static const sigset_t *without_faults(int how, const sigset_t *set, sigset_t *copy) {
    if (!set || how == SIG_UNBLOCK)
        return set;
    *copy = *set;
    sigdelset(copy, SIGSEGV);
    return copy;
}

static int hook_sigprocmask(int how, const sigset_t *set, sigset_t *old) {
    sigset_t copy;
    return original_sigprocmask(how, without_faults(how, set, &copy), old);
}

static int hook_pthread_sigmask(int how, const sigset_t *set, sigset_t *old) {
    sigset_t copy;
    return original_pthread_sigmask(how, without_faults(how, set, &copy), old);
}

const kg_hook kg_signal_hooks[] = {
    KG_HOOK(sigaction, KG_IN_ALL),
    {"sigaction", KG_IN_DRIVERS, (kg_function)sigaction_of_driver,
     (kg_function *)&original_sigaction},
    KG_HOOK(signal, KG_IN_ALL),
    KG_HOOK(__sysv_signal, KG_IN_ALL),
    KG_HOOK(sigprocmask, KG_IN_ALL),
    KG_HOOK(pthread_sigmask, KG_IN_ALL),
    {0}};
