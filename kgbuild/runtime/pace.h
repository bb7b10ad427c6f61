/* Threads leave their results in other processors' caches. The host's later code pays for that, and
 * no timing of a site shows it. So the whole program's pace is compared, with short runs on the
 * threads and without. All of it needs the lock. */
#ifndef KG_PACE_H
#define KG_PACE_H

#include "speeds.h"

/* Notes a run that stays off the device. Says whether it should keep off the threads. */
bool kg_pace_bars_threads(const kg_site *site, const kg_work *work, const kg_forecast *forecast);

#endif
