#include "deferred.h"

#include "pages.h"

#include <pthread.h>

typedef struct {
    kg_window *window;
    kg_extent bytes;
    const kg_site_record *writer;
} result;

static result results[64]; /* disjoint */
static size_t result_count;
static atomic_uintptr_t owner; /* 0 only once everything has been stored */

#define FOR_RESULTS(each) for (result *each = results; each < results + result_count; each++)

bool kg_deferred_is_mine(void) {
    uintptr_t thread = atomic_load_explicit(&owner, memory_order_acquire);
    return thread && thread == (uintptr_t)pthread_self();
}

void kg_deferred_add(kg_window *window, kg_extent bytes, const kg_site_record *writer) {
    for (size_t index = 0; index < result_count;) {
        if (results[index].window == window && kg_overlap(results[index].bytes, bytes)) {
            bytes = kg_hull(bytes, results[index].bytes);
            results[index] = results[--result_count];
        } else {
            index++;
        }
    }
    if (result_count == KG_COUNT(results))
        kg_deferred_settle();
    results[result_count++] = (result){window, bytes, writer};
    atomic_store_explicit(&owner, (uintptr_t)pthread_self(), memory_order_release);
}

void kg_deferred_settle(void) {
    bool changed;
    FOR_RESULTS(each)
        if (!kg_window_store(each->window, each->bytes, &changed))
            kg_pages_report_loss(each->writer);
    result_count = 0;
    atomic_store_explicit(&owner, 0, memory_order_release);
}

kg_extent kg_deferred_first_stretch(kg_extent bytes, bool *deferred) {
    kg_extent before = bytes;
    FOR_RESULTS(each) {
        if (kg_has(each->bytes, bytes.begin)) {
            *deferred = true;
            return kg_common(bytes, each->bytes);
        }
        if (each->bytes.begin > bytes.begin)
            before.end = kg_min(before.end, each->bytes.begin);
    }
    *deferred = false;
    return before;
}

bool kg_deferred_touch(kg_extent bytes, const kg_window *except) {
    FOR_RESULTS(each)
        if (each->window != except && kg_overlap(each->bytes, bytes))
            return true;
    return false;
}

bool kg_deferred_in(const kg_window *window) {
    FOR_RESULTS(each)
        if (each->window == window)
            return true;
    return false;
}
