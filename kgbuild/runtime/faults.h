/* Serving the host's faults on protected pages, and reading memory that may not be there. */
#ifndef KG_FAULTS_H
#define KG_FAULTS_H

#include "base.h"

#include <signal.h>

/* For the SIGSEGV handler. False if the fault is a real crash. */
bool kg_faults_serve(const siginfo_t *info, void *context);

/* Once the handler is installed. False if faults do not reach it. */
bool kg_faults_start(void);

/* memcpy that returns false where the source cannot be read. Needs the lock. */
bool kg_probe_copy(void *destination, uintptr_t source, size_t bytes);

#endif
