#include "scratch.h"

#include "device.h"
#include "mirror.h"

typedef struct {
    kg_buffer buffer;
    size_t bytes;
    uint64_t last_run;
} slot;

static slot *slots;
static size_t slot_count;

static void release(slot *scratch) {
    if (scratch->buffer)
        kg_device_release(scratch->buffer, scratch->bytes);
    *scratch = (slot){0};
}

kg_buffer kg_scratch_get(size_t index, size_t bytes) {
    if (index >= slot_count) {
        slots = kg_resize(slots, (index + 1) * sizeof *slots);
        while (slot_count <= index)
            slots[slot_count++] = (slot){0};
    }
    slot *scratch = &slots[index];
    if (!scratch->buffer || scratch->bytes < bytes) {
        if (bytes > kg_device_capacity())
            return 0;
        release(scratch);
        /* Headroom, so that slowly growing needs do not allocate every time. */
        bytes = kg_round_up(bytes + bytes / 8 + 1, 4 * KG_KIB);
        *scratch = (slot){.buffer = kg_mirror_allocate(bytes), .bytes = bytes};
    }
    scratch->last_run = kg_run_number;
    return scratch->buffer;
}

bool kg_scratch_release_idle(void) {
    for (slot *scratch = slots; scratch < slots + slot_count; scratch++) {
        if (scratch->buffer && scratch->last_run != kg_run_number) {
            release(scratch);
            return true;
        }
    }
    return false;
}
