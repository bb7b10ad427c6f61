#include "cases.h"

#include "device.h"

#include <string.h>

enum { MOST_CASES_OF_SITE = 32 };

kg_case *kg_case_find(const kg_site_record *record, const kg_kernel *kernel, const kg_grid *grid) {
    kg_case *each = record->cases;
    while (each && (each->kernel != kernel || memcmp(&each->own, grid, sizeof *grid)))
        each = each->next;
    return each;
}

static kg_edits no_edits(size_t slot_count) {
    return (kg_edits){kg_new(slot_count + 1), kg_new((slot_count + 1) * sizeof(uint64_t)), 0};
}

kg_case *kg_case_add(kg_site_record *record, const kg_kernel *kernel, const kg_grid *grid) {
    kg_case **place = &record->cases;
    for (int count = 1; *place; place = &(*place)->next)
        if (count++ == MOST_CASES_OF_SITE)
            return NULL;
    size_t slots = strlen(kernel->signature);
    *place = kg_new(sizeof **place);
    **place = (kg_case){.kernel = kernel,
                        .name = kg_copy_text(kernel->name),
                        .signature = kg_copy_text(kernel->signature),
                        .slot_count = slots,
                        .own = *grid,
                        .chosen = *grid,
                        .seen = no_edits(slots),
                        .edits = no_edits(slots)};
    return *place;
}

void kg_case_note_launch(kg_case *each, const uint64_t *arguments) {
    bool is_first = each->launches++ == 0;
    if (!each->may_specialise && !kg_settings.capture.file)
        return; /* nothing else asks which arguments are constant */
    if (is_first)
        memcpy(each->seen.values, arguments, each->slot_count * sizeof *arguments);
    for (size_t slot = 0; slot < each->slot_count; slot++)
        each->seen.is_constant[slot] =
            is_first ? kg_is_plain_integer(each->signature[slot])
                     : each->seen.is_constant[slot] && each->seen.values[slot] == arguments[slot];
}

bool kg_case_fits(const kg_case *each, const uint64_t *arguments) {
    for (size_t slot = 0; slot < each->slot_count; slot++)
        if (each->edits.is_constant[slot] && each->edits.values[slot] != arguments[slot])
            return false;
    return true;
}

bool kg_case_launch(const kg_case *each, const kg_grid *grid, void *handle,
                    const uint64_t *arguments) {
    kg_kernel kernel = *each->kernel;
    kernel.state = handle ? handle : kernel.state;
    if (!memcmp(grid, &each->own, sizeof *grid))
        return kg_device_launch(&kernel, grid->blocks, arguments);
    uint64_t changed[each->slot_count + 1];
    for (size_t slot = 0; slot < each->slot_count; slot++) {
        char kind = each->signature[slot];
        changed[slot] = kg_is_shift(kind) ? (uint64_t)grid->shifts[kind - 'x'] : arguments[slot];
    }
    int64_t sizes[3];
    kg_grid_sizes(grid, sizes);
    return kg_device_launch(&kernel, sizes, changed);
}

void kg_cases_unload(kg_site_record *record) {
    for (kg_case *each = record->cases; each; each = each->next)
        each->kernel = NULL;
}
