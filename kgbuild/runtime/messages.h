/* Copies between packed messages and the program's arrays, wherever those are now. Only the
 * message's bytes move, and no page is brought home for it. */
#ifndef KG_MESSAGES_H
#define KG_MESSAGES_H

#include "backend.h"

/* The bytes of a message, in its order. The pieces' offsets are addresses, or relative to one. */
typedef struct {
    kg_rows *pieces;
    size_t count, capacity;
} kg_layout;

static inline kg_extent kg_rows_extent(kg_rows rows) {
    return (kg_extent){rows.offset, rows.offset + (rows.count - 1) * rows.stride + rows.width};
}

/* These take the lock. */
bool kg_message_is_mirrored(kg_extent bytes);
bool kg_message_is_held(kg_extent bytes);
void kg_message_pack(const kg_layout *layout, char *packed);
/* `bytes` is less than the layout holds where a short message came. */
void kg_message_unpack(const kg_layout *layout, const char *packed, size_t bytes);

/* Copies between a packed message and an image of the arrays, `shift` bytes away from them. */
void kg_message_spread(const kg_layout *layout, const char *packed, uintptr_t shift);
void kg_message_collect(const kg_layout *layout, char *packed, uintptr_t shift);

#endif
