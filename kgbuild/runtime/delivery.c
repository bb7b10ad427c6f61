#include "delivery.h"

#include "stopwatch.h"

#include <string.h>

enum { PATIENCE_NANOSECONDS = 500000, LATE_BEFORE_PAUSE = 8, READS_OF_PAUSE = 4096 };

const char kg_delivery_ptx[] =
    ".version 7.0\n.target sm_70\n.address_size 64\n"
    ".visible .entry " KG_DELIVERY_NAME "(.param .u64 mailbox, .param .u64 source) {\n"
    ".reg .b64 %to, %from, %slot;\n"
    ".reg .b32 %thread, %value;\n"
    "ld.param.u64 %to, [mailbox];\n"
    "ld.param.u64 %from, [source];\n"
    "mov.u32 %thread, %tid.x;\n"
    "mad.wide.u32 %to, %thread, 8, %to;\n"
    "mad.wide.u32 %from, %thread, 4, %from;\n"
    "ld.global.u32 %value, [%from];\n"
    "mov.b64 %slot, {%value, 1};\n"
    "st.relaxed.sys.global.u64 [%to], %slot;\n"
    "ret;\n}\n";

bool kg_delivery_takes(kg_courier *courier, kg_rows rows) {
    if (courier->reads_to_sit_out) {
        courier->reads_to_sit_out--;
        return false;
    }
    return courier->function && rows.count == 1 && rows.width &&
           rows.width <= KG_MOST_DELIVERED_BYTES && (rows.offset | rows.width) % 4 == 0;
}

kg_error kg_delivery_send(const kg_courier *courier, const kg_queue *queue, kg_buffer source,
                          size_t bytes, const kg_short_run *run) {
    for (size_t slot = 0; slot < bytes / 4; slot++)
        courier->mailbox->slots[slot] = 0;
    const kg_kernel kernel = {KG_DELIVERY_NAME, "pp", courier->function, NULL};
    const uint64_t arguments[] = {courier->mailbox_on_device, source};
    kg_launch_facts launch = {kernel.state, {1, 1, 1}, {(unsigned)bytes / 4, 1, 1}, 2, arguments};
    kg_error error = kg_sequences_launch(queue, &launch, &kernel, run);
    return error ? error : kg_sequences_flush(queue);
}

bool kg_delivery_collect(const kg_courier *courier, size_t bytes, void *destination) {
    for (size_t slot = 0; slot < bytes / 4; slot++) {
        uint64_t contents = courier->mailbox->slots[slot];
        if (!contents)
            return false;
        memcpy((char *)destination + 4 * slot, &(uint32_t){(uint32_t)contents}, 4);
    }
    return true;
}

/* Behind long kernels watching gains nothing, and a driver may start none until it is waited for. */
bool kg_delivery_receive(kg_courier *courier, size_t bytes, void *destination) {
    int64_t deadline = kg_nanoseconds() + PATIENCE_NANOSECONDS;
    while (!kg_delivery_collect(courier, bytes, destination)) {
        if (kg_nanoseconds() > deadline) {
            if (++courier->late_in_a_row % LATE_BEFORE_PAUSE == 0)
                courier->reads_to_sit_out = READS_OF_PAUSE;
            return false;
        }
    }
    courier->late_in_a_row = 0;
    return true;
}
