#include "mpi_operations.h"

#include <stdlib.h>

#define LARGEST_STAGED (64 * KG_MIB)
#define LARGEST_IMAGE (1024 * KG_MIB) /* its gaps are never touched */
enum { IMAGE_ALIGNMENT = 64, PIECES_ALWAYS_STAGED = 1024, BUCKETS = 256 };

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
        free(buffer->image);
        free(buffer->layout.pieces);
    }
    free(operation);
}

static char *allocate(size_t bytes) {
    kg_lock();
    char *memory = malloc(bytes);
    kg_unlock();
    return memory;
}

static bool allocate_packed(kg_mpi_buffer *buffer) {
    const kg_layout *layout = &buffer->layout;
    /* Each piece is a transfer of its own: with more than one a page, pages are cheaper. */
    if (layout->count > kg_max(PIECES_ALWAYS_STAGED, kg_size(buffer->bytes) / (4 * KG_KIB)))
        return false;
    for (size_t index = 0; index < layout->count; index++)
        buffer->staged_bytes += layout->pieces[index].width * layout->pieces[index].count;
    return buffer->staged_bytes && buffer->staged_bytes <= LARGEST_STAGED &&
           (buffer->staged = allocate(buffer->staged_bytes));
}

static bool is_one_row_at(const kg_layout *layout, uintptr_t address) {
    return layout->count == 1 && layout->pieces->count == 1 && layout->pieces->offset == address;
}

void kg_mpi_buffer_stage(kg_mpi_buffer *buffer, kg_mpi_data *data) {
    if (!kg_mpi_layout_of(*data, &buffer->layout) || !allocate_packed(buffer))
        return;
    /* Where it can, the call keeps its own count and type, which a profiler may record. */
    if (!is_one_row_at(&buffer->layout, data->address)) {
        data->count = (int64_t)buffer->staged_bytes;
        data->type = kg_mpi.packed;
    }
    data->address = (uintptr_t)buffer->staged;
}

void kg_mpi_buffer_stage_image(kg_mpi_buffer *buffer, uintptr_t address) {
    kg_extent lines = kg_widen(buffer->bytes, IMAGE_ALIGNMENT);
    if (kg_size(lines) > LARGEST_IMAGE || !allocate_packed(buffer))
        return;
    if (is_one_row_at(&buffer->layout, address)) {
        buffer->shift = (uintptr_t)buffer->staged - address;
    } else if ((buffer->image = allocate(kg_size(lines) + IMAGE_ALIGNMENT))) {
        buffer->shift = kg_round_up((uintptr_t)buffer->image, IMAGE_ALIGNMENT) - lines.begin;
    } else {
        free(buffer->staged);
        buffer->staged = NULL;
    }
}

bool kg_mpi_operation_needs_status(const kg_mpi_operation *operation) {
    FOR_BUFFERS(buffer, operation)
        if (buffer->staged && buffer->is_written && !buffer->shift)
            return true;
    return false;
}

void kg_mpi_operation_start(kg_mpi_operation *operation) {
    if (operation->is_active)
        return;
    operation->is_active = true;
    /* No status tells what was left unwritten in an image, so it starts with the old contents. */
    FOR_BUFFERS(buffer, operation) {
        if (!buffer->staged)
            kg_hold_add(&operation->holds, buffer->bytes, buffer->is_written ? KG_WRITE : KG_READ);
        else if (buffer->is_read || buffer->shift)
            kg_message_pack(&buffer->layout, buffer->staged);
        if (buffer->image)
            kg_message_spread(&buffer->layout, buffer->staged, buffer->shift);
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
    FOR_BUFFERS(buffer, operation) {
        if (!buffer->staged || !buffer->is_written)
            continue;
        if (buffer->image)
            kg_message_collect(&buffer->layout, buffer->staged, buffer->shift);
        size_t received = buffer->shift ? buffer->staged_bytes : bytes_received(status);
        kg_message_unpack(&buffer->layout, buffer->staged, kg_min(received, buffer->staged_bytes));
    }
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
