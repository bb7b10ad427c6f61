#include "sequences.h"

#include "merging.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A graph takes about as long to make as a few replays save. */
enum { SIGHTINGS_TO_HOLD = 8, SIGHTINGS_TO_RECORD = 8, SHORTEST_SEQUENCE = 3 };
enum { REPLAYS_TO_MERGE = 256 }; /* and between two tries, while its kernels are not ready */
/* A sequence this long ends before a wide launch, so that thin ones stay together. */
enum { LONG_SEQUENCE = 10 };
/* Nothing that is kept is ever dropped, so these bound the memory. */
enum { SLOTS = 4096, SLOTS_TRIED = 4, MOST_GRAPHS = 512, MOST_ARGUMENTS = 128 };

typedef struct {
    uint64_t hash;
    int sightings;
    void *kept;
} slot;

typedef struct {
    kg_launch_facts facts;
    const kg_mergeable *description;
    uint64_t arguments[];
} kept_launch;

typedef struct {
    size_t count;
    const kg_launch_facts *launches[KG_LONGEST_SEQUENCE];
    void *graph;
    int replays_to_merge; /* 0 once that is settled */
} sequence;

static slot launches[SLOTS], sequences[SLOTS];
static sequence held, to_record, *to_merge;
static size_t graph_count;
static bool has_given_up;
static char loss[256];

static uint64_t mixed(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

/* The hash's own slot, or the least seen of those that keep nothing. Null if there is none. */
static slot *slot_for(slot *table, uint64_t hash) {
    slot *spare = NULL;
    for (size_t tries = 0; tries < SLOTS_TRIED; tries++) {
        slot *each = &table[(hash + tries) % SLOTS];
        if (each->hash == hash)
            return each;
        if (!each->kept && (!spare || each->sightings < spare->sightings))
            spare = each;
    }
    if (spare)
        *spare = (slot){.hash = hash};
    return spare;
}

static bool is_same_launch(const kg_launch_facts *a, const kg_launch_facts *b) {
    return a->function == b->function && a->count == b->count &&
           !memcmp(a->blocks, b->blocks, sizeof a->blocks) &&
           !memcmp(a->threads, b->threads, sizeof a->threads) &&
           !memcmp(a->arguments, b->arguments, a->count * sizeof *a->arguments);
}

/* A lasting copy, once the launch has come often enough. */
static const kg_launch_facts *familiar(const kg_launch_facts *launch, const kg_kernel *kernel,
                                       const kg_short_run *run) {
    uint64_t hash = (uintptr_t)launch->function;
    for (int along = 0; along < 3; along++)
        hash = mixed(hash, (uint64_t)launch->blocks[along] << 32 | launch->threads[along]);
    for (size_t index = 0; index < launch->count; index++)
        hash = mixed(hash, launch->arguments[index]);
    slot *found = slot_for(launches, hash);
    if (found && !found->kept && ++found->sightings >= SIGHTINGS_TO_HOLD) {
        size_t bytes = launch->count * sizeof *launch->arguments;
        kept_launch *copy = found->kept = kg_new(sizeof *copy + bytes);
        copy->facts = *launch;
        copy->facts.arguments = memcpy(copy->arguments, launch->arguments, bytes);
        copy->description = kg_merging_describe(&copy->facts, kernel, run);
    }
    const kept_launch *kept = found ? found->kept : NULL;
    return kept && is_same_launch(&kept->facts, launch) ? &kept->facts : NULL;
}

static slot *slot_of_sequence(const sequence *run) {
    uint64_t hash = 0;
    for (size_t index = 0; index < run->count; index++)
        hash = mixed(hash, (uintptr_t)run->launches[index]);
    return slot_for(sequences, hash);
}

static void note_loss(kg_error error) {
    if (error)
        snprintf(loss, sizeof loss, "%s", error);
}

static void record(const kg_queue *queue) {
    slot *found = slot_of_sequence(&to_record);
    if (found && !found->kept) {
        kg_error error = queue->record(to_record.launches, to_record.count, &to_record.graph);
        if (error) {
            has_given_up = true;
            kg_note("not using graphs: %s", error);
        } else {
            to_record.replays_to_merge = kg_settings.trials == KG_TRY_ALL ? 1 : REPLAYS_TO_MERGE;
            found->kept = memcpy(kg_new(sizeof to_record), &to_record, sizeof to_record);
            if (graph_count++ == 0)
                kg_note("short launches that recur are queued as graphs");
        }
    }
    to_record.count = 0;
}

/* The old graph is left as it is, as it may be running. */
static void merge(const kg_queue *queue) {
    const kg_mergeable *descriptions[KG_LONGEST_SEQUENCE];
    for (size_t index = 0; index < to_merge->count; index++)
        descriptions[index] = ((const kept_launch *)to_merge->launches[index])->description;
    kg_merged *merged = kg_new(sizeof *merged);
    bool is_settled = kg_merge(to_merge->launches, descriptions, to_merge->count, merged);
    void *graph;
    if (is_settled && merged->count < to_merge->count &&
        !queue->record(merged->launches, merged->count, &graph)) {
        to_merge->graph = graph;
        kg_note("merged a graph's %zu launches into %zu", to_merge->count, merged->count);
    }
    free(merged);
    to_merge->replays_to_merge = is_settled ? 0 : REPLAYS_TO_MERGE;
    to_merge = NULL;
}

static bool replayed(const kg_queue *queue) {
    slot *found = held.count < SHORTEST_SEQUENCE || has_given_up ? NULL : slot_of_sequence(&held);
    if (!found)
        return false;
    sequence *kept = found->kept;
    if (!kept) {
        if (found->sightings < SIGHTINGS_TO_RECORD)
            found->sightings++;
        else if (graph_count < MOST_GRAPHS)
            to_record = held; /* at a later launch, as this may be a fault's handler */
        return false;
    }
    if (kept->count != held.count ||
        memcmp(kept->launches, held.launches, held.count * sizeof *held.launches))
        return false;
    if (kept->replays_to_merge > 1)
        kept->replays_to_merge--;
    else if (kept->replays_to_merge)
        to_merge = kept;
    note_loss(queue->replay(kept->graph)); /* some of it may have run, so it is not tried again */
    return true;
}

kg_error kg_sequences_flush(const kg_queue *queue) {
    if (held.count && !replayed(queue))
        for (size_t index = 0; index < held.count && !*loss; index++)
            note_loss(queue->launch(held.launches[index]));
    held.count = 0;
    return *loss ? loss : NULL;
}

kg_error kg_sequences_launch(const kg_queue *queue, const kg_launch_facts *launch,
                             const kg_kernel *kernel, const kg_short_run *run) {
    /* Not in the first launches after a flush, which may be those of a run that is being timed. */
    if (held.count == SHORTEST_SEQUENCE - 1 && !has_given_up) {
        if (to_record.count)
            record(queue);
        else if (to_merge)
            merge(queue);
    }
    bool may_hold = run && !has_given_up && !*loss && launch->count <= MOST_ARGUMENTS;
    const kg_launch_facts *kept = may_hold ? familiar(launch, kernel, run) : NULL;
    if (!kept || (held.count >= LONG_SEQUENCE && !kg_launch_is_thin(kept))) {
        kg_error error = kg_sequences_flush(queue);
        if (error || !kept)
            return error ? error : queue->launch(launch);
    }
    held.launches[held.count++] = kept;
    return held.count == KG_LONGEST_SEQUENCE ? kg_sequences_flush(queue) : NULL;
}
