#include "compare.h"

#include "allocations.h"
#include "differences.h"
#include "pages.h"
#include "thread_data.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct kept {
    struct kept *next;
    kg_extent bytes;
    char contents[];
} kept;

typedef struct {
    uintptr_t address; /* null where the variable is absent or unused */
    kg_dimension dimensions[KG_MOST_DIMENSIONS];
    char host[16], device[16]; /* of a scalar */
} description;

static _Thread_local struct {
    _Alignas(KG_THREAD_DATA_UNIT) kg_site *site; /* once the host has taken over */
    double operations;
    kept *results, *old;
    description *variables;
} current;
const size_t kg_compare_thread_bytes = sizeof current;

bool kg_compare_is_under_way(void) { return kg_settings.compare.runs && current.site; }

bool kg_compare_is_due(const kg_site *site) {
    const kg_site_record *record = site->state;
    return record->compared < kg_settings.compare.runs && site->flags & KG_SITE_COMPARABLE;
}

extern int omp_in_parallel(void) __attribute__((weak));

bool kg_compare_wants_old_contents(void) { return omp_in_parallel && omp_in_parallel(); }

static void *keep(kept **list, kg_extent bytes) {
    kept *copy = malloc(sizeof *copy + kg_size(bytes));
    if (!copy)
        return NULL;
    *copy = (kept){*list, bytes};
    *list = copy;
    return copy->contents;
}

void *kg_compare_keep_old(kg_extent bytes) { return keep(&current.old, bytes); }
void *kg_compare_keep_result(kg_extent bytes) { return keep(&current.results, bytes); }

static void release(kept *list) {
    for (kept *next; list; list = next) {
        next = list->next;
        free(list);
    }
}

void kg_compare_cancel(void) {
    release(current.results);
    release(current.old);
    free(current.variables);
    memset(&current, 0, sizeof current);
}

void kg_compare_await_host(kg_site *site, double operations) {
    kg_site_record *record = site->state;
    current.site = site;
    current.operations = operations;
    current.variables = kg_new((size_t)site->variable_count * sizeof(description));
    record->compared++;
    kg_site_watch_host(site);
}

static size_t bytes_of(const kg_variable *scalar) {
    return (size_t)scalar->size * (scalar->type == 'c' ? 2 : 1);
}

void kg_compare_describe(const int64_t *words) {
    for (int64_t index = 0; index < current.site->variable_count; index++) {
        const kg_variable *variable = &current.site->variables[index];
        description *into = &current.variables[index];
        into->address = (uintptr_t)*words++;
        memcpy(into->dimensions, words, (size_t)variable->rank * sizeof(kg_dimension));
        words += 3 * variable->rank;
        for (size_t at = 0; !variable->rank && at < bytes_of(variable); at += (size_t)variable->size)
            memcpy(into->device + at, words++, (size_t)variable->size);
    }
}

static int64_t index_of_scalar(int64_t number) {
    for (int64_t index = 0; index < current.site->variable_count; index++)
        if (current.site->variables[index].number == number && current.variables[index].address)
            return index;
    return -1;
}

int64_t kg_compare_is_wanted(const int64_t *gate, const int64_t *number) {
    return current.site && current.site->gate == gate && index_of_scalar(*number) >= 0;
}

void kg_compare_take_value(const int64_t *number, const void *value) {
    int64_t index = index_of_scalar(*number);
    memcpy(current.variables[index].host, value, bytes_of(&current.site->variables[index]));
}

/* Of several that hold the address, as for two names of one array, the one that reaches furthest. */
static const kept *holding(const kept *list, uintptr_t address) {
    const kept *best = NULL;
    for (; list; list = list->next)
        if (kg_has(list->bytes, address) && (!best || list->bytes.end > best->bytes.end))
            best = list;
    return best;
}

static const char *copy_of(const kept *list, kg_extent bytes) {
    for (; list; list = list->next)
        if (kg_covers(list->bytes, bytes))
            return list->contents + (bytes.begin - list->bytes.begin);
    return NULL;
}

static kg_extent span_of(const kg_variable *variable, const description *place) {
    kg_extent span = kg_extent_at((void *)place->address, bytes_of(variable));
    for (int64_t dim = 0; dim < variable->rank; dim++) {
        const kg_dimension *along = &place->dimensions[dim];
        if (along->high == KG_NO_UPPER_BOUND)
            return (kg_extent){span.begin, UINTPTR_MAX};
        int64_t reach = (along->high - along->low) * along->stride;
        *(reach < 0 ? &span.begin : &span.end) += (uintptr_t)reach;
    }
    return span;
}

static bool is_compared(const kg_variable *variable) {
    return variable->number >= KG_VARIABLE_IN_MEMORY;
}

/* False where there are none. Faults cannot be served under the lock, so their pages come home. */
static bool find_elements(int64_t index, kg_elements *elements) {
    const kg_variable *variable = &current.site->variables[index];
    description *place = &current.variables[index];
    if (!place->address)
        return false;
    if (variable->number >= 0)
        place->address = (uintptr_t)place->host;
    *elements = (kg_elements){variable, place->address, place->dimensions,
                              span_of(variable, place), .device = place->device};
    if (!is_compared(variable) && elements->bytes.end == UINTPTR_MAX)
        elements->bytes.end = kg_allocation_at(place->address).end;
    if (variable->rank && is_compared(variable)) {
        const kept *result = holding(current.results, place->address);
        if (!result)
            return false;
        elements->bytes = kg_common(elements->bytes, result->bytes);
        elements->device = copy_of(current.results, elements->bytes);
        elements->before = copy_of(current.old, elements->bytes);
    }
    KG_FOR_BLOCKS_IN(block, elements->bytes)
        kg_pages_give_to_host(block, elements->bytes, KG_READ);
    return true;
}

static kg_rounding rounding_of_run(void) {
    kg_rounding rounding = {.operations = current.operations};
    kg_elements elements;
    for (int64_t index = 0; index < current.site->variable_count; index++)
        if (current.site->variables[index].number == KG_VARIABLE_OF_TERMS &&
            find_elements(index, &elements))
            rounding.terms += kg_differences_total_magnitude(&elements);
    /* Terms that come from no array are taken to be about 1. */
    if (rounding.terms == 0 && current.site->flags & KG_SITE_MAY_CANCEL)
        rounding.terms = rounding.operations;
    return rounding;
}

static double size_of_addends(int64_t index) {
    double largest = 0;
    kg_elements elements;
    while (++index < current.site->variable_count &&
           current.site->variables[index].number == KG_VARIABLE_ADDED) {
        double size = find_elements(index, &elements) ? kg_differences_typical_size(&elements) : 0;
        largest = size > largest ? size : largest;
    }
    return largest;
}

static kg_differences *differences_of(const kg_site *site) {
    kg_site_record *record = site->state;
    if (record->difference_count != site->variable_count) {
        kg_differences *all = kg_new((size_t)site->variable_count * sizeof *all);
        for (int64_t index = 0; index < site->variable_count; index++) {
            const char *name = site->variables[index].name;
            all[index].name = kg_copy_text(name);
            all[index].rank = site->variables[index].rank;
        }
        record->difference_count = 0;
        record->differences = all;
        record->difference_count = site->variable_count;
    }
    return record->differences;
}

static void report_mismatch(kg_site_record *record, const kg_differences *found) {
    char place[256];
    record->mismatches++;
    if (record->joined)
        record->joined->switched_off = true;
    if (atomic_exchange(&record->switched_off, true))
        return;
    kg_fall_back("%s:%" PRId64 ": mismatch: %s is %.17g on the host but %.17g on the device "
                 "(%" PRId64 " of its values differ too much); %s",
                 record->file, record->line,
                 kg_differences_place(found, &found->worst, place, sizeof place), found->worst.host,
                 found->worst.device, found->mismatches,
                 record->first_member ? "this loop is no longer joined with its neighbours"
                                      : "this loop now stays on the host");
}

void kg_compare_conclude(const int64_t *gate) {
    kg_site *site = current.site;
    if (!site || site->gate != gate)
        return;
    kg_lock();
    kg_site_record *record = site->state;
    kg_differences *all = differences_of(site), *wrong = NULL;
    kg_rounding rounding = rounding_of_run();
    kg_elements elements;
    for (int64_t index = 0; index < site->variable_count; index++) {
        if (!is_compared(&site->variables[index]) || !find_elements(index, &elements))
            continue;
        rounding.addends = size_of_addends(index);
        if (kg_differences_add(&all[index], &elements, rounding) && !wrong)
            wrong = &all[index];
    }
    if (wrong)
        report_mismatch(record, wrong);
    kg_site_unwatch_host(site);
    kg_compare_cancel();
    kg_unlock();
}

static void summarise_variable(const kg_site_record *record, const kg_differences *found) {
    char places[KG_MEASURE_COUNT][256];
    const kg_largest *largest = found->largest;
    if (largest[KG_ULPS].amount == 0)
        return;
    for (int measure = 0; measure < KG_MEASURE_COUNT; measure++)
        kg_differences_place(found, &largest[measure], places[measure], sizeof *places);
    kg_say("%s:%" PRId64 ": %s: absolute %.3g at %s, relative %.3g at %s, %.3g ulps at %s",
           record->file, record->line, found->mismatches ? "MISMATCH" : "within tolerance",
           largest[KG_ABSOLUTE].amount, places[KG_ABSOLUTE], largest[KG_RELATIVE].amount,
           places[KG_RELATIVE], largest[KG_ULPS].amount, places[KG_ULPS]);
}

static pid_t comparing_process;

static void summarise(void) {
    int64_t runs = 0, sites = 0, wrong = 0;
    if (comparing_process != getpid() || kg_lock_is_mine())
        return;
    kg_lock();
    for (const kg_site_record *record = kg_sites_first(); record; record = record->next) {
        runs += record->compared;
        sites += record->compared > 0;
        wrong += record->mismatches > 0;
        for (int64_t index = 0; index < record->difference_count; index++)
            summarise_variable(record, &record->differences[index]);
    }
    kg_say("compared %" PRId64 " run%s of %" PRId64 " site%s: %" PRId64 " site%s did not match",
           runs, runs == 1 ? "" : "s", sites, sites == 1 ? "" : "s", wrong, wrong == 1 ? "" : "s");
    kg_unlock();
}

void kg_compare_start(void) {
    comparing_process = getpid();
    if (kg_settings.compare.runs)
        atexit(summarise);
}
