#include "holds.h"

#include "mirror.h"

#include <stdlib.h>

struct kg_hold {
    kg_extent pages; /* empty once dropped */
    LIST_ENTRY(kg_hold) in_block;
    kg_hold *next_in_chain;
};

void kg_hold_add(kg_hold **chain, kg_extent bytes, kg_access access) {
    if (!kg_block_first_in(bytes) || kg_lock_is_mine())
        return;
    kg_lock();
    KG_FOR_BLOCKS_IN(block, bytes) {
        kg_pages_give_to_host(block, bytes, access);
        kg_hold *hold = kg_new(sizeof *hold);
        hold->pages = kg_block_pages_of(block, bytes);
        hold->next_in_chain = *chain;
        LIST_INSERT_HEAD(&block->holds, hold, in_block);
        *chain = hold;
    }
    kg_mirror_recover();
    kg_unlock();
}

static void drop(kg_hold *hold) {
    if (!kg_is_empty(hold->pages))
        LIST_REMOVE(hold, in_block);
    hold->pages = (kg_extent){0, 0};
}

void kg_hold_release(kg_hold *chain) {
    if (!chain)
        return;
    kg_lock();
    for (kg_hold *next; chain; chain = next) {
        next = chain->next_in_chain;
        drop(chain);
        free(chain);
    }
    kg_unlock();
}

void kg_holds_drop(kg_block *block) {
    while (!LIST_EMPTY(&block->holds))
        drop(LIST_FIRST(&block->holds));
}

kg_extent kg_holds_first_stretch(const kg_block *block, kg_extent bytes, bool *held) {
    kg_extent unheld = bytes;
    const kg_hold *hold;
    LIST_FOREACH(hold, &block->holds, in_block) {
        if (kg_has(hold->pages, bytes.begin)) {
            *held = true;
            return kg_common(bytes, hold->pages);
        }
        if (hold->pages.begin > bytes.begin)
            unheld.end = kg_min(unheld.end, hold->pages.begin);
    }
    *held = false;
    return unheld;
}

bool kg_holds_touch(const kg_block *block, kg_extent bytes) {
    bool held;
    return kg_holds_first_stretch(block, bytes, &held).end != bytes.end || held;
}
