/* Our SIGSEGV handler stays first, and the program's handlers never interrupt the runtime. */
#ifndef KG_SIGNALS_H
#define KG_SIGNALS_H

#include "base.h"

/* Before the first page is protected. False if faults do not reach our handler. */
bool kg_signals_start(void);
/* Takes over handlers that a new library installed before it was patched. */
void kg_signals_reclaim(void);
void kg_signals_reset_in_child(void);

/* Runs `work` with signals blocked, and abandons it at a segmentation fault. For the lock's holder
 * and the sampled thread only. */
void kg_signals_attempt(void (*work)(void *), void *data);

/* Raises again the signals that came while this thread held the lock. */
void kg_signals_deliver_deferred(void);

/* Around calls in which a driver may install handlers, which are undone, or start threads, which
 * then take no signals meant for the program. */
void kg_signals_before_driver(void);
void kg_signals_after_driver(void);

#endif
