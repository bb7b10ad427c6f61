#include "sites.h"

#include "cases.h"

#include <string.h>

/* A gated run is not counted, so gates close later when there is a profile to fill. */
enum { DECLINES_BEFORE_GATING = 16, DECLINES_COUNTED_IN_PROFILE = 1000 };

static kg_site_record *_Atomic first, *_Atomic *tail = &first;
static kg_site_record *gated;

const kg_site_record *kg_sites_first(void) { return first; }

static void update_twin_gate(kg_site *site) {
    int64_t distance = KG_TO_TWIN_GATE(site->flags);
    if (!distance)
        return;
    int64_t gate = __atomic_load_n(site->gate, __ATOMIC_RELAXED);
    __atomic_store_n(site->gate + distance, gate > 0 && gate & KG_GATE_QUIET ? gate : 0,
                     __ATOMIC_RELAXED);
}

/* While the host is watched the gate stays negative. */
static void store_gate(kg_site *site, int64_t size) {
    if (site->state)
        ((kg_site_record *)site->state)->gate = size;
    int64_t old = site->gate ? __atomic_load_n(site->gate, __ATOMIC_RELAXED) : KG_GATE_COMPARING;
    if (old != KG_GATE_COMPARING)
        __atomic_compare_exchange_n(site->gate, &old, size, false, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED);
    update_twin_gate(site);
}

/* A twin may round differently from the ported text, so only free choices switch between them. */
static void set_gate(kg_site *site, int64_t size) {
    const kg_site_record *record = site->state;
    bool is_quiet = kg_settings.policy == KG_POLICY_AUTO && !kg_settings.is_frozen &&
                    !record->may_leave_results;
    store_gate(site, size <= 0 ? 0 : is_quiet ? size | KG_GATE_QUIET : size & ~KG_GATE_QUIET);
}

void kg_site_expect_leftovers(kg_site *site) {
    kg_site_record *record = site->state;
    if (!atomic_exchange(&record->may_leave_results, true))
        set_gate(site, record->gate);
}

void kg_site_fix_gate(kg_site *site, int64_t size) { set_gate(site, size); }

void kg_site_watch_host(kg_site *site) {
    kg_site_record *record = site->state;
    if (record->watchers++ == 0)
        __atomic_store_n(site->gate, KG_GATE_COMPARING, __ATOMIC_RELAXED);
    update_twin_gate(site);
}

void kg_site_unwatch_host(kg_site *site) {
    kg_site_record *record = site->state;
    if (--record->watchers == 0)
        __atomic_store_n(site->gate, record->gate, __ATOMIC_RELAXED);
    update_twin_gate(site);
}

static size_t unloaded_count;

/* A library that is loaded again goes on with its old counts. */
static kg_site_record *unloaded_record_of(const kg_site *site) {
    for (kg_site_record *record = first; record && unloaded_count; record = record->next) {
        if (!record->site && record->line == site->line && !strcmp(record->file, site->file)) {
            unloaded_count--;
            return record;
        }
    }
    return NULL;
}

static kg_site_record *new_record(const kg_site *site) {
    kg_site_record *record = kg_new(sizeof *record);
    record->file = kg_copy_text(site->file);
    record->line = site->line;
    *tail = record;
    tail = &record->next;
    return record;
}

void kg_sites_add(kg_unit *unit) {
    kg_site_record *joined = NULL;
    for (kg_site *site = unit->sites; site < unit->sites + unit->site_count; site++) {
        kg_site_record *record = unloaded_record_of(site);
        if (!record)
            record = new_record(site);
        record->site = site;
        record->loaded = record->switched_off = record->is_linked_for_cpu = false;
        record->gate = record->watchers = 0;
        site->state = record;
        if (site->flags & KG_SITE_JOINED) {
            joined = record;
            record->switched_off = !kg_settings.joins;
        }
        record->joined = site->flags & KG_SITE_MEMBER ? joined : NULL;
        if (record->joined && !joined->first_member)
            joined->first_member = record;
    }
}

void kg_sites_remove(kg_unit *unit) {
    kg_sites_reopen_gates();
    for (kg_site *site = unit->sites; site < unit->sites + unit->site_count; site++) {
        kg_site_record *record = site->state;
        kg_cases_unload(record);
        record->site = NULL;
        record->switched_off = true;
        unloaded_count++;
    }
}

void kg_sites_close_gates(kg_unit *unit) {
    for (int64_t index = 0; index < unit->site_count; index++)
        store_gate(&unit->sites[index], INT64_MAX);
}

void kg_site_stay_on_host(kg_site *site) {
    kg_site_record *record = site->state;
    if (++record->runs[KG_TARGET_HOST] >= DECLINES_COUNTED_IN_PROFILE || !kg_settings.profile_path)
        set_gate(site, INT64_MAX);
}

void kg_site_note_refused_join(kg_site *site) {
    kg_site_record *record = site->state;
    int64_t runs = 0;
    for (int target = 0; target < KG_TARGET_COUNT; target++)
        runs += target == KG_TARGET_HOST ? 0 : record->runs[target];
    if (record->refusals >= DECLINES_BEFORE_GATING * (runs + 1))
        set_gate(site, INT64_MAX);
}

static void gate_above(kg_site_record *record, int64_t size) {
    set_gate(record->site, size < INT64_MAX / 2 ? size + size / 4 + 1 : INT64_MAX);
    if (!record->gated) {
        record->gated = true;
        record->next_gated = gated;
        gated = record;
    }
}

bool kg_site_note_hopeless(kg_site_record *record, int64_t size) {
    if (++record->hopeless_runs < DECLINES_BEFORE_GATING ||
        (kg_settings.profile_path && record->runs[KG_TARGET_HOST] < DECLINES_COUNTED_IN_PROFILE))
        return false;
    gate_above(record, size);
    return true;
}

/* Only runs that reach the gate get here, so it ends up just above their size. */
void kg_site_raise_gate(kg_site_record *record) {
    int64_t gate = record->gate;
    gate_above(record, gate < INT64_MAX ? gate + 1 : gate);
}

void kg_sites_reopen_gates(void) {
    for (; gated; gated = gated->next_gated) {
        gated->gated = false;
        gated->hopeless_runs = 0;
        set_gate(gated->site, 0);
    }
}
