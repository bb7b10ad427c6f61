/* Opens a device and compiles its kernels on a thread of its own, while the program goes on. That
 * thread touches nothing of the runtime's but the back end and the code cache. Meanwhile no other
 * launches kernels, as any call may block on the driver's locks; data that is on the device can
 * still be fetched. */
#ifndef KG_WARM_UP_H
#define KG_WARM_UP_H

#include "backend.h"

/* With the lock held, until it has started. Compiles the units whose sites have run so far. Does
 * nothing if the back end is unsuitable, or on another thread than the main one. */
void kg_warm_up_start(const kg_backend *backend);
bool kg_warm_up_has_started(void);
bool kg_warm_up_is_under_way(void);
/* Likewise starts to compile one unit for the open device, if it is large and still needs that. */
void kg_warm_up_compile(const kg_backend *opened, const kg_unit *unit);
/* With the lock held. Cuts it short and waits; but for a large unit only as long as the driver's
 * cache would take, and `seconds` more. If it returns false, the work is overdue until it ends. */
bool kg_warm_up_await(double seconds);
bool kg_warm_up_is_overdue(void);
/* Cuts it short and waits, as the process must before it forks or exits. Needs no lock. */
void kg_warm_up_end(void);

/* Code made at run time, which goes through the code cache on a further thread while launches go
 * on. */
typedef struct {
    char *code;
    void *module; /* null if the code was rejected */
    atomic_bool is_finished;
} kg_side_job;
/* Whether the calling thread could start one. */
bool kg_warm_up_is_possible(const kg_backend *backend);
/* With the lock held, and no other such job. False where it cannot be done in the background. */
bool kg_warm_up_start_side_job(const kg_backend *opened, kg_side_job *job);
bool kg_warm_up_has_side_job(void);

/* Afterwards: what need not be done again. */
bool kg_warm_up_has_opened(const kg_backend *backend, kg_device_facts *facts);
void *kg_warm_up_module(const char *code);

#endif
