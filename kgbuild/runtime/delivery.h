/* Has a kernel write a few words to the host, which watches for them. That is several microseconds
 * sooner than a copy and a wait, and the kernel can be part of a graph. */
#ifndef KG_DELIVERY_H
#define KG_DELIVERY_H

#include "sequences.h"

#define KG_DELIVERY_NAME "kg_deliver"
extern const char kg_delivery_ptx[];

enum { KG_MOST_DELIVERED_BYTES = 128 };

/* Each slot gets four bytes and a flag in one store, so the order of stores does not matter. */
typedef struct {
    _Atomic uint64_t slots[KG_MOST_DELIVERED_BYTES / 4];
} kg_mailbox;

typedef struct {
    void *function;
    kg_mailbox *mailbox; /* in pinned memory */
    kg_buffer mailbox_on_device;
    int late_in_a_row, reads_to_sit_out;
} kg_courier;

/* Whether this read is to be delivered, rather than copied. */
bool kg_delivery_takes(kg_courier *courier, kg_rows rows);
/* Starts the kernel, and all that is held. */
kg_error kg_delivery_send(const kg_courier *courier, const kg_queue *queue, kg_buffer source,
                          size_t bytes, const kg_short_run *run);
/* Gives up after a moment, as only the driver can tell of a fault. If the bytes have come, all
 * earlier work is done. */
bool kg_delivery_receive(kg_courier *courier, size_t bytes, void *destination);
/* The same without waiting. */
bool kg_delivery_collect(const kg_courier *courier, size_t bytes, void *destination);

#endif
