/* A case is a kernel that is launched on one and the same grid again and again. It can get blocks
 * of another shape, and a variant of its code. Neither changes a result. All need the lock. */
#ifndef KG_CASES_H
#define KG_CASES_H

#include "grids.h"
#include "kernel_text.h"
#include "sites.h"

typedef struct kg_case {
    struct kg_case *next;
    const kg_kernel *kernel; /* null once it is unloaded */
    char *name, *signature;
    size_t slot_count;
    kg_grid own, chosen; /* the launcher's, and the one to use */
    int64_t launches;
    bool may_specialise;
    kg_edits seen; /* the integers that have been the same in every launch */
    kg_edits edits;
    void *variant; /* the kernel with those edits, or null */
    bool is_tuned, is_tried; /* no trial may change its code, or its shape */
    struct kg_trial *trial;
} kg_case;

kg_case *kg_case_find(const kg_site_record *record, const kg_kernel *kernel, const kg_grid *grid);
/* Null where the site has too many. */
kg_case *kg_case_add(kg_site_record *record, const kg_kernel *kernel, const kg_grid *grid);
void kg_case_note_launch(kg_case *each, const uint64_t *arguments);
/* Whether the arguments have the values that the edits assume. */
bool kg_case_fits(const kg_case *each, const uint64_t *arguments);
/* With `handle` null, the kernel as it was built. */
bool kg_case_launch(const kg_case *each, const kg_grid *grid, void *handle,
                    const uint64_t *arguments);
void kg_cases_unload(kg_site_record *record);

#endif
