#include "mpi_operations.h"

#include <stdlib.h>

#define LARGEST_STAGED (64 * KG_MIB)
enum { PIECES_ALWAYS_STAGED = 1024, BUCKETS = 256 };

/* Allocation is under the lock, so that our own malloc gives no block. */
kg_mpi_operation *kg_mpi_operation_create(void) {
    kg_lock();
    kg_mpi_operation *operation = kg_new(sizeof *operation);
    kg_unlock();
    return operation;
}

#define FOR_BUFFERS(buffer, operation)                                                             \
    for (__auto_type buffer = (operation)->buffers;                                                \
         buffer < (operation)->buffers + (operation)->buffer_count; buffer++)

void kg_mpi_operation_destroy(kg_mpi_operation *operation) {
    FOR_BUFFERS(buffer, operation) {
        free(buffer->staged);
        free(buffer->layout.pieces);
    }
    free(operation);
}

void kg_mpi_buffer_stage(kg_mpi_buffer *buffer, kg_mpi_data *data) {
    kg_layout *layout = &buffer->layout;
    /* Each piece is a transfer of its own: with more than one a page, pages are cheaper. */
    if (!kg_mpi_layout_of(*data, layout) ||
        layout->count > kg_max(PIECES_ALWAYS_STAGED, kg_size(buffer->bytes) / (4 * KG_KIB)))
        return;
    for (size_t index = 0; index < layout->count; index++)
        buffer->staged_bytes += layout->pieces[index].width * layout->pieces[index].count;
    if (!buffer->staged_bytes || buffer->staged_bytes > LARGEST_STAGED)
        return;
    kg_lock();
    buffer->staged = malloc(buffer->staged_bytes);
    kg_unlock();
    if (!buffer->staged)
        return;
    /* Where it can, the call keeps its own count and type, which a profiler may record. */
    const kg_rows *first = &layout->pieces[0];
    if (layout->count > 1 || first->count > 1 || first->offset != data->address) {
        data->count = (int64_t)buffer->staged_bytes;
        data->type = kg_mpi.packed;
    }
    data->address = (uintptr_t)buffer->staged;
}

bool kg_mpi_operation_needs_status(const kg_mpi_operation *operation) {
    FOR_BUFFERS(buffer, operation)
        if (buffer->staged && buffer->is_written)
            return true;
    return false;
}

void kg_mpi_operation_start(kg_mpi_operation *operation) {
    if (operation->is_active)
        return;
    operation->is_active = true;
    FOR_BUFFERS(buffer, operation) {
        if (!buffer->staged)
            kg_hold_add(&operation->holds, buffer->bytes, buffer->is_written ? KG_WRITE : KG_READ);
        else if (buffer->is_read)
            kg_message_pack(&buffer->layout, buffer->staged);
    }
}

static size_t bytes_received(const void *status) {
    int cancelled, bytes;
    if (!status || kg_mpi.Test_cancelled(status, &cancelled) || cancelled ||
        kg_mpi.Get_count(status, kg_mpi.packed, &bytes) || bytes < 0)
        return 0;
    return (size_t)bytes;
}

void kg_mpi_operation_complete(kg_mpi_operation *operation, const void *status) {
    if (!operation->is_active)
        return;
    operation->is_active = false;
    kg_hold_release(operation->holds);
    operation->holds = NULL;
    FOR_BUFFERS(buffer, operation)
        if (buffer->staged && buffer->is_written)
            kg_message_unpack(&buffer->layout, buffer->staged,
                              kg_min(bytes_received(status), buffer->staged_bytes));
}

static kg_mpi_operation *pending[BUCKETS];
static atomic_size_t pending_count;

bool kg_mpi_any_pending(void) { return pending_count > 0; }

static kg_mpi_operation **bucket_of(kg_mpi_key key) {
    return &pending[((key.handle * 0x9e3779b97f4a7c15u >> 32) + key.ending) % BUCKETS];
}

void kg_mpi_pending_add(kg_mpi_operation *operation) {
    kg_lock();
    operation->next = *bucket_of(operation->key);
    *bucket_of(operation->key) = operation;
    pending_count++;
    kg_unlock();
}

static bool matches(kg_mpi_key key, kg_mpi_key wanted) {
    return key.ending == wanted.ending && key.handle == wanted.handle &&
           (wanted.detail == KG_ANY_DETAIL || key.detail == wanted.detail);
}

kg_mpi_operation *kg_mpi_pending_take(kg_mpi_key key) {
    kg_lock();
    kg_mpi_operation **link = bucket_of(key);
    while (*link && !matches((*link)->key, key))
        link = &(*link)->next;
    kg_mpi_operation *operation = *link;
    if (operation) {
        *link = operation->next;
        pending_count--;
    }
    kg_unlock();
    return operation;
}
