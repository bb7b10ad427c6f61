#include "stopwatch.h"

#include "deferred.h"
#include "device.h"
#include "profile.h"
#include "thread_data.h"

typedef struct {
    _Alignas(KG_THREAD_DATA_UNIT) kg_site *site; /* null unless it is running */
    kg_work work;
    kg_timing timing;
    int64_t start, faults;
    bool is_spoilt;
} stopwatch;

static _Thread_local stopwatch watches[KG_PLACE_COUNT];
const size_t kg_stopwatch_thread_bytes = sizeof watches;

void kg_stopwatch_start(kg_site *site, const kg_work *work, kg_place place) {
    if (kg_settings.policy != KG_POLICY_AUTO || kg_settings.is_frozen)
        return;
    /* The members of a joined site do not wait for the device, so its time would seem short. */
    if (place == KG_ON_DEVICE && site->flags & KG_SITE_MEMBER)
        watches[KG_ON_HOST].is_spoilt = true;
    kg_timing timing = kg_speeds_note_run(site->state, work, place);
    if (timing == KG_UNTIMED || watches[place].site)
        return;
    if (place == KG_ON_HOST) {
        if (!(site->flags & KG_SITE_REPORTS_END) || kg_deferred_is_mine())
            return;
        kg_site_watch_host(site);
    } else if (place == KG_ON_DEVICE && !kg_device_wait()) {
        return;
    }
    watches[place] = (stopwatch){site, *work, timing, kg_nanoseconds(), kg_counters.host_faults, false};
}

void kg_stopwatch_stop(kg_place place, bool counts) {
    stopwatch *watch = &watches[place];
    if (!watch->site)
        return;
    counts = counts && !watch->is_spoilt && (place != KG_ON_DEVICE || kg_device_wait());
    int64_t nanoseconds = kg_nanoseconds() - watch->start;
    bool has_lock = kg_lock_is_mine();
    if (!has_lock)
        kg_lock();
    if (counts && watch->faults == kg_counters.host_faults) /* fetching has its own account */
        kg_speeds_note_time(watch->site->state, &watch->work, place, watch->timing,
                            1e-9 * (double)nanoseconds);
    if (place == KG_ON_HOST)
        kg_site_unwatch_host(watch->site);
    watch->site = NULL;
    if (!has_lock)
        kg_unlock();
}

void kg_stopwatch_stop_on_host(const int64_t *gate) {
    if (watches[KG_ON_HOST].site && watches[KG_ON_HOST].site->gate == gate)
        kg_stopwatch_stop(KG_ON_HOST, true);
}
