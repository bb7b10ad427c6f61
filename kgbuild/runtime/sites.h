/* What the runtime remembers of each site, and the gates that keep hot sites from calling it. */
#ifndef KG_SITES_H
#define KG_SITES_H

#include "kernelgen_abi.h"
#include "settings.h"

/* Outlives the image that holds the site, for the profile's sake. */
typedef struct kg_site_record {
    struct kg_site_record *_Atomic next;
    char *file;
    int64_t line;
    kg_site *site; /* null once its image is unloaded */
    /* Of a member, its joined site; and of that, the member under whose name it is reported. */
    struct kg_site_record *joined, *first_member;
    _Atomic int64_t runs[KG_TARGET_COUNT];
    _Atomic int64_t refusals, launches, abandoned;
    struct kg_usage *_Atomic usage;
    double excess;    /* batches.h: by what factor the last run was too large, or 0 */
    size_t log_words; /* 0 until a log has overflowed */
    /* compare.c */
    _Atomic int64_t compared, mismatches, difference_count, turns;
    struct kg_differences *differences;
    atomic_bool loaded;
    atomic_bool switched_off, is_linked_for_cpu, may_leave_results;
    double forgone_seconds; /* the policy's: what staying on the host has cost */
    int retreats;
    int64_t hopeless_runs;  /* in a row */
    _Atomic int64_t refusals_timed_at;
    struct kg_speeds *speeds;
    struct kg_choices *choices;
    struct kg_case *cases;
    uint64_t build, offset; /* learnt.c: which site this is */
    _Atomic int64_t gate;   /* what it is to be when nobody watches the host */
    int64_t watchers;
    int64_t abandon_penalty, runs_to_sit_out;
    struct kg_site_record *next_gated;
    bool gated;
} kg_site_record;

/* Safe without the lock, even from a signal handler. */
const kg_site_record *kg_sites_first(void);

void kg_sites_add(kg_unit *unit);
void kg_sites_remove(kg_unit *unit);
void kg_sites_close_gates(kg_unit *unit);

/* Counts a host run of a site that will never use a device. Needs no lock. */
void kg_site_stay_on_host(kg_site *site);
/* Closes the gate of a joined site that is hardly ever legal. Needs no lock. */
void kg_site_note_refused_join(kg_site *site);
/* Notes a run too small for the device however often it recurs; enough of them raise the gate,
 * and then it returns true. */
bool kg_site_note_hopeless(kg_site_record *record, int64_t size);
/* For a site whose runs are too small, and of unknown size. Needs the lock. */
void kg_site_raise_gate(kg_site_record *record);
/* Data has moved, so that small runs may now have something to follow. */
void kg_sites_reopen_gates(void);
/* A followed site is about to run on the device, so the next one must call kg_settle. */
void kg_site_expect_leftovers(kg_site *site);
/* A gate that is never reopened. */
void kg_site_fix_gate(kg_site *site, int64_t size);

/* In between, host code reports the end of the site's original code. Both need the lock. */
void kg_site_watch_host(kg_site *site);
void kg_site_unwatch_host(kg_site *site);

#endif
