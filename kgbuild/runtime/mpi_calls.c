/* The MPI calls that take buffers: one table, and the code that reads it. */
#include "mpi_hooks.h"

/* Positions count from 1, so that 0 means none. */
typedef uint8_t position;

typedef enum {
    PLAIN = 1,     /* count elements */
    FOR_EACH_PEER, /* that many for each process */
    VARYING,       /* counts and displacements for each process */
    MIXED,         /* and types, with displacements in bytes */
    RAW,           /* count bytes */
    WHOLE_ARRAY    /* rare enough to take the whole allocation */
} shape;

enum { IN = 1, OUT = 2, AT_ROOT = 4, OFF_ROOT = 8, STAGED = 16, ADDRESS_SIZED = 32 };

typedef struct {
    uint8_t use, shape;
    position address, count, type, displacements, peer;
} buffer_form;

typedef struct {
    buffer_form buffers[3];
    position communicator, root, status;
    bool among_neighbours, takes_images;
    kg_mpi_ending ending; /* with `handle`, for what a request does not complete */
    position handle, detail;
    bool creates_handle;
} call_form;

typedef struct {
    const call_form *form;
    bool large_counts;
    position request;
    bool persistent;
} variant;

static uintptr_t *argument(kg_mpi_call *call, position at) { return &call->arguments[at - 1]; }

static int64_t count_in(uintptr_t array, size_t index, bool large) {
    return large ? ((const int64_t *)array)[index] : ((const int *)array)[index];
}

static int count_peers(kg_mpi_handle communicator, bool neighbours, bool receiving) {
    int count = 0, kind = 0, other, weighted;
    if (!neighbours)
        kg_mpi.Comm_size(communicator, &count);
    else if (kg_mpi.Topo_test(communicator, &kind) || kind < 0)
        return 0;
    else if (kind == kg_mpi.cartesian)
        return kg_mpi.Cartdim_get(communicator, &count) ? 0 : 2 * count;
    else if (kind != kg_mpi.graph)
        kg_mpi.Dist_graph_neighbors_count(communicator, receiving ? &count : &other,
                                          receiving ? &other : &count, &weighted);
    else if (!kg_mpi.Comm_rank(communicator, &other))
        kg_mpi.Graph_neighbors_count(communicator, other, &count);
    return count;
}

static kg_extent whole_array_at(uintptr_t address) {
    kg_extent near = {address, address + kg_settings.page_size + 1}, whole = {0, 0};
    kg_lock();
    KG_FOR_BLOCKS_IN(block, near)
        if (kg_has(block->data, address))
            whole = block->data;
    kg_unlock();
    return whole;
}

typedef struct {
    kg_layout *layout;
    bool is_too_intricate;
} exact_bytes;

static kg_extent measure(kg_mpi_data data, exact_bytes *exact) {
    kg_extent bytes = kg_mpi_extent_of(data);
    if (exact && !exact->is_too_intricate && !kg_is_empty(bytes))
        exact->is_too_intricate = !kg_mpi_layout_of(data, exact->layout);
    return bytes;
}

static kg_extent extent_over_peers(kg_mpi_call *call, variant how, const buffer_form *form,
                                   int peers, exact_bytes *exact) {
    kg_extent all = {0, 0};
    for (size_t peer = 0; peer < (size_t)peers; peer++) {
        uintptr_t types = *argument(call, form->type);
        kg_mpi_data data = {
            *argument(call, form->address),
            count_in(*argument(call, form->count), peer, how.large_counts),
            form->shape == MIXED ? kg_mpi_handle_at(types, peer) : kg_mpi_handle_from(types)};
        if (data.count <= 0)
            continue;
        int64_t displacement = count_in(*argument(call, form->displacements), peer,
                                        how.large_counts || form->use & ADDRESS_SIZED);
        data.address +=
            (uintptr_t)(displacement * (form->shape == MIXED ? 1 : kg_mpi_spacing_of(data.type)));
        kg_extent part = measure(data, exact);
        all = kg_is_empty(all) ? part : kg_is_empty(part) ? all : kg_hull(all, part);
    }
    return all;
}

static kg_mpi_data data_of(kg_mpi_call *call, variant how, const buffer_form *form) {
    uintptr_t count = *argument(call, form->count);
    return (kg_mpi_data){*argument(call, form->address),
                         how.large_counts ? (int64_t)count : (int)count,
                         kg_mpi_handle_from(*argument(call, form->type))};
}

/* Arguments that do not count for this process may hold anything, and must not be looked at.
 * `exact` may be null, and stays empty where the bytes are only estimated. */
static kg_extent extent_of(kg_mpi_call *call, variant how, const buffer_form *form,
                           exact_bytes *exact) {
    const call_form *whole = how.form;
    uintptr_t address = *argument(call, form->address);
    kg_mpi_handle communicator =
        whole->communicator ? kg_mpi_handle_from(*argument(call, whole->communicator)) : 0;
    int between_groups = 0, rank = 0;
    if (address == kg_mpi.in_place ||
        (form->peer && (int)*argument(call, form->peer) == kg_mpi.null_process) ||
        (communicator && (kg_mpi.Comm_test_inter(communicator, &between_groups) ||
                          kg_mpi.Comm_rank(communicator, &rank))))
        return (kg_extent){0, 0};
    if (form->shape == WHOLE_ARRAY || between_groups)
        return whole_array_at(address);
    if (whole->root && form->use & ((int)*argument(call, whole->root) == rank ? OFF_ROOT : AT_ROOT))
        return (kg_extent){0, 0};
    if (form->shape == RAW) {
        uintptr_t bytes = *argument(call, form->count);
        bool is_long = how.large_counts || form->use & ADDRESS_SIZED;
        return kg_extent_at((void *)address, is_long ? bytes : (unsigned)bytes);
    }
    int peers = form->shape == PLAIN
                    ? 1
                    : count_peers(communicator, whole->among_neighbours, form->use & OUT);
    if (form->shape == VARYING || form->shape == MIXED)
        return extent_over_peers(call, how, form, peers, exact);
    kg_mpi_data data = data_of(call, how, form);
    data.count *= peers;
    return measure(data, exact);
}

static void stage(kg_mpi_call *call, variant how, const buffer_form *form, kg_mpi_buffer *buffer) {
    kg_mpi_data data = data_of(call, how, form);
    kg_mpi_buffer_stage(buffer, &data);
    *argument(call, form->address) = data.address;
    *argument(call, form->count) = (uintptr_t)data.count;
    *argument(call, form->type) = data.type;
}

static bool has_one_thread_in_mpi(void) {
    enum { THREAD_MULTIPLE = 3 };
    int level;
    return !kg_mpi.Query_thread(&level) && level < THREAD_MULTIPLE;
}

/* An image comes back in the call that we know to complete it, so nobody may look sooner. */
static bool suits_an_image(variant how, const kg_mpi_buffer *buffer) {
    if (!how.form->takes_images || !kg_message_is_mirrored(buffer->bytes) ||
        kg_message_is_held(buffer->bytes)) /* perhaps in a window, which other ranks see */
        return false;
    if (!buffer->is_written)
        return true;
    if (how.form->ending == KG_BY_WINDOW_SYNC) /* any thread's flush completes even a request */
        return !how.request && has_one_thread_in_mpi();
    /* The place of a missing neighbour may be filled by the program meanwhile. */
    return !(how.form->among_neighbours && how.request);
}

/* Reductions need their datatypes, and collectives choose algorithms by them on every rank. */
static void stage_image(kg_mpi_call *call, variant how, const buffer_form *form,
                        kg_mpi_buffer *buffer) {
    uintptr_t *address = argument(call, form->address);
    exact_bytes exact = {&buffer->layout, false};
    extent_of(call, how, form, &exact);
    if (*address && !exact.is_too_intricate) /* MPI_BOTTOM cannot be moved */
        kg_mpi_buffer_stage_image(buffer, *address);
    *address += buffer->shift;
}

/* Null where no buffer lies in a block. */
static kg_mpi_operation *describe(kg_mpi_call *call, variant how) {
    kg_mpi_operation *operation = NULL;
    const buffer_form *forms = how.form->buffers;
    for (size_t index = 0; index < KG_COUNT(how.form->buffers) && forms[index].shape; index++) {
        const buffer_form *form = &forms[index];
        kg_extent bytes = extent_of(call, how, form, NULL);
        if (!kg_block_first_in(bytes))
            continue;
        if (!operation)
            operation = kg_mpi_operation_create();
        kg_mpi_buffer *buffer = &operation->buffers[operation->buffer_count++];
        *buffer = (kg_mpi_buffer){
            .bytes = bytes, .is_read = form->use & IN, .is_written = form->use & OUT};
        /* A persistent request keeps its buffer, though the array may reach the device later. */
        if (form->use & STAGED && (how.persistent || kg_message_is_mirrored(bytes)))
            stage(call, how, form, buffer);
        else if (suits_an_image(how, buffer))
            stage_image(call, how, form, buffer);
    }
    return operation;
}

static kg_mpi_key key_of(kg_mpi_call *call, variant how) {
    const call_form *form = how.form;
    if (how.request)
        return (kg_mpi_key){KG_BY_REQUEST, kg_mpi_handle_at(*argument(call, how.request), 0), 0};
    uintptr_t handle = form->handle ? *argument(call, form->handle) : 0;
    uintptr_t detail = form->detail ? *argument(call, form->detail) : 0;
    handle = form->creates_handle ? kg_mpi_handle_at(handle, 0) : kg_mpi_handle_from(handle);
    return (kg_mpi_key){form->ending, handle,
                        form->ending == KG_BY_WINDOW_SYNC ? (unsigned)detail : detail};
}

static int complete_in_call(kg_mpi_call *call, position status_at, kg_mpi_operation *operation) {
    kg_mpi_status own_status = {0};
    uintptr_t *status = kg_mpi_operation_needs_status(operation) ? argument(call, status_at) : NULL;
    if (status && *status == kg_mpi.ignored_status)
        *status = (uintptr_t)&own_status;
    int error = kg_mpi_proceed(call);
    kg_mpi_operation_complete(operation, status && !error ? (void *)*status : NULL);
    kg_mpi_operation_destroy(operation);
    return error;
}

static int perform(kg_mpi_call *call, variant how) {
    kg_mpi_operation *operation = kg_mpi_is_known() ? describe(call, how) : NULL;
    if (!operation)
        return kg_mpi_proceed(call);
    operation->is_persistent = how.persistent;
    if (!how.persistent)
        kg_mpi_operation_start(operation);
    if (!how.request && how.form->ending == KG_BY_REQUEST)
        return complete_in_call(call, how.form->status, operation);
    int error = kg_mpi_proceed(call);
    if (error) {
        kg_mpi_operation_complete(operation, NULL);
        kg_mpi_operation_destroy(operation);
    } else {
        operation->key = key_of(call, how);
        kg_mpi_pending_add(operation);
    }
    return error;
}

static __attribute__((noinline)) int intercept(kg_mpi_call *call, const call_form *form,
                                               bool large_counts, position request,
                                               bool persistent) {
    int error = perform(call, (variant){form, large_counts, request, persistent});
    kg_mpi_poll_abandoned();
    return error;
}

#define DATA(use, at) {use, PLAIN, at, at + 1, at + 2, 0, 0}
#define MESSAGE(use, at, peer) {use | STAGED, PLAIN, at, at + 1, at + 2, 0, peer}
#define ORIGIN(use, at, peer) {use, PLAIN, at, at + 1, at + 2, 0, peer}
#define PER_PEER(use, at) {use, FOR_EACH_PEER, at, at + 1, at + 2, 0, 0}
#define BY_PEER(use, shape, at) {use, shape, at, at + 1, at + 3, at + 2, 0}
#define REDUCED(use, at) {use, PLAIN, at, 3, 4, 0, 0}
#define ALL_OF(use, at) {use, WHOLE_ARRAY, at, 0, 0, 0, 0}
#define BYTES(use, at) {use, RAW, at, at + 1, 0, 0, 0}
#define UNTIL_SYNC(rank, window) .ending = KG_BY_WINDOW_SYNC, .handle = window, .detail = rank
#define FORM(name, ...) static const call_form name##_form = {.buffers = __VA_ARGS__};
#define IMAGED(name, ...) FORM(name, __VA_ARGS__, .takes_images = true)

FORM(send, {MESSAGE(IN, 1, 4)})
FORM(receive, {MESSAGE(OUT, 1, 4)}, .status = 7)
FORM(matched_receive, {MESSAGE(OUT, 1, 0)}, .status = 5)
FORM(exchange, {MESSAGE(IN, 1, 4), MESSAGE(OUT, 6, 9)}, .status = 12)
FORM(replace, {MESSAGE(IN | OUT, 1, 0)}, .status = 9)
FORM(held_exchange, {DATA(IN, 1), DATA(OUT, 6)})
FORM(held_replace, {DATA(OUT, 1)})
FORM(partitioned, {ALL_OF(OUT, 1)})
FORM(attach_buffer, {BYTES(OUT, 1)}, .ending = KG_BY_BUFFER_DETACH)

IMAGED(bcast, {DATA(IN | AT_ROOT, 1), DATA(OUT | OFF_ROOT, 1)}, .root = 4, .communicator = 5)
IMAGED(gather, {DATA(IN, 1), PER_PEER(OUT | AT_ROOT, 4)}, .root = 7, .communicator = 8)
IMAGED(gatherv, {DATA(IN, 1), BY_PEER(OUT | AT_ROOT, VARYING, 4)}, .root = 8, .communicator = 9)
IMAGED(scatter, {PER_PEER(IN | AT_ROOT, 1), DATA(OUT, 4)}, .root = 7, .communicator = 8)
IMAGED(scatterv, {BY_PEER(IN | AT_ROOT, VARYING, 1), DATA(OUT, 5)}, .root = 8, .communicator = 9)
IMAGED(reduce, {REDUCED(IN, 1), REDUCED(OUT | AT_ROOT, 2)}, .root = 6, .communicator = 7)
IMAGED(allreduce, {REDUCED(IN, 1), REDUCED(OUT, 2)})
FORM(reduce_scatter, {ALL_OF(IN, 1), ALL_OF(OUT, 2)})
#define AMONG_ALL_OR_NEIGHBOURS(name, ...)                                                         \
    IMAGED(name, __VA_ARGS__) IMAGED(near_##name, __VA_ARGS__, .among_neighbours = true)
AMONG_ALL_OR_NEIGHBOURS(allgather, {DATA(IN, 1), PER_PEER(OUT, 4)}, .communicator = 7)
AMONG_ALL_OR_NEIGHBOURS(allgatherv, {DATA(IN, 1), BY_PEER(OUT, VARYING, 4)}, .communicator = 8)
AMONG_ALL_OR_NEIGHBOURS(alltoall, {PER_PEER(IN, 1), PER_PEER(OUT, 4)}, .communicator = 7)
AMONG_ALL_OR_NEIGHBOURS(alltoallv, {BY_PEER(IN, VARYING, 1), BY_PEER(OUT, VARYING, 5)},
                        .communicator = 9)
IMAGED(alltoallw, {BY_PEER(IN, MIXED, 1), BY_PEER(OUT, MIXED, 5)}, .communicator = 9)
IMAGED(near_alltoallw,
       {BY_PEER(IN | ADDRESS_SIZED, MIXED, 1), BY_PEER(OUT | ADDRESS_SIZED, MIXED, 5)},
       .communicator = 9, .among_neighbours = true)

FORM(create_window, {BYTES(OUT | ADDRESS_SIZED, 1)}, .ending = KG_BY_WINDOW_FREE, .handle = 6,
     .creates_handle = true)
FORM(attach_window, {BYTES(OUT | ADDRESS_SIZED, 2)}, .ending = KG_BY_WINDOW_FREE, .handle = 1,
     .detail = 2)
IMAGED(put, {ORIGIN(IN, 1, 4)}, UNTIL_SYNC(4, 8))
IMAGED(get, {ORIGIN(OUT, 1, 4)}, UNTIL_SYNC(4, 8))
IMAGED(accumulate, {ORIGIN(IN, 1, 4)}, UNTIL_SYNC(4, 9))
IMAGED(get_accumulate, {ALL_OF(IN, 1), ORIGIN(OUT, 4, 7)}, UNTIL_SYNC(7, 12))
FORM(fetch_and_op, {ALL_OF(IN, 1), ALL_OF(OUT, 2)}, UNTIL_SYNC(4, 7))
FORM(compare_and_swap, {ALL_OF(IN, 1), ALL_OF(IN, 2), ALL_OF(OUT, 3)}, UNTIL_SYNC(5, 7))

#define FILE_FORMS(name, use)                                                                      \
    FORM(name, {DATA(use, 2)})                                                                     \
    FORM(name##_at, {DATA(use, 3)})                                                                \
    FORM(name##_begin, {DATA(use, 2)}, .ending = KG_BY_FILE_END, .handle = 1)                      \
    FORM(name##_at_begin, {DATA(use, 3)}, .ending = KG_BY_FILE_END, .handle = 1)
FILE_FORMS(read, OUT)
FILE_FORMS(write, IN)
static const call_form no_buffers_form;

/* F(name, form, the position of its request, whether that is persistent) */
#define THREE_WAYS(F, blocking, immediate, form, request)                                          \
    F(blocking, form, 0, false) F(immediate, form, request, false)                                 \
    F(blocking##_init, form, request, true)
#define COLLECTIVE(F, blocking, immediate, form, request)                                          \
    F(blocking, form, 0, false) F(immediate, form, request, false)                                 \
    F(blocking##_init, form, request + 1, true)
#define FILE_CALLS(F, verb)                                                                        \
    F(File_##verb, verb, 0, false) F(File_i##verb, verb, 5, false)                                 \
    F(File_##verb##_all, verb, 0, false) F(File_i##verb##_all, verb, 5, false)                     \
    F(File_##verb##_shared, verb, 0, false) F(File_i##verb##_shared, verb, 5, false)               \
    F(File_##verb##_at, verb##_at, 0, false) F(File_i##verb##_at, verb##_at, 6, false)             \
    F(File_##verb##_at_all, verb##_at, 0, false) F(File_i##verb##_at_all, verb##_at, 6, false)     \
    F(File_##verb##_ordered, verb, 0, false)                                                       \
    F(File_##verb##_ordered_begin, verb##_begin, 0, false)                                         \
    F(File_##verb##_all_begin, verb##_begin, 0, false)                                             \
    F(File_##verb##_at_all_begin, verb##_at_begin, 0, false)

#define CALLS(F)                                                                                   \
    THREE_WAYS(F, Send, Isend, send, 7)                                                            \
    THREE_WAYS(F, Ssend, Issend, send, 7)                                                          \
    THREE_WAYS(F, Rsend, Irsend, send, 7)                                                          \
    THREE_WAYS(F, Bsend, Ibsend, send, 7)                                                          \
    THREE_WAYS(F, Recv, Irecv, receive, 7)                                                         \
    F(Mrecv, matched_receive, 0, false) F(Imrecv, matched_receive, 5, false)                       \
    F(Sendrecv, exchange, 0, false) F(Isendrecv, held_exchange, 12, false)                         \
    F(Sendrecv_replace, replace, 0, false) F(Isendrecv_replace, held_replace, 9, false)            \
    F(Psend_init, partitioned, 9, true) F(Precv_init, partitioned, 9, true)                        \
    F(Buffer_attach, attach_buffer, 0, false) F(Barrier, no_buffers, 0, false)                     \
    COLLECTIVE(F, Bcast, Ibcast, bcast, 6)                                                         \
    COLLECTIVE(F, Gather, Igather, gather, 9)                                                      \
    COLLECTIVE(F, Gatherv, Igatherv, gatherv, 10)                                                  \
    COLLECTIVE(F, Scatter, Iscatter, scatter, 9)                                                   \
    COLLECTIVE(F, Scatterv, Iscatterv, scatterv, 10)                                               \
    COLLECTIVE(F, Reduce, Ireduce, reduce, 8)                                                      \
    COLLECTIVE(F, Allreduce, Iallreduce, allreduce, 7)                                             \
    COLLECTIVE(F, Scan, Iscan, allreduce, 7)                                                       \
    COLLECTIVE(F, Exscan, Iexscan, allreduce, 7)                                                   \
    COLLECTIVE(F, Reduce_scatter, Ireduce_scatter, reduce_scatter, 7)                              \
    COLLECTIVE(F, Reduce_scatter_block, Ireduce_scatter_block, reduce_scatter, 7)                  \
    COLLECTIVE(F, Allgather, Iallgather, allgather, 8)                                             \
    COLLECTIVE(F, Allgatherv, Iallgatherv, allgatherv, 9)                                          \
    COLLECTIVE(F, Alltoall, Ialltoall, alltoall, 8)                                                \
    COLLECTIVE(F, Alltoallv, Ialltoallv, alltoallv, 10)                                            \
    COLLECTIVE(F, Alltoallw, Ialltoallw, alltoallw, 10)                                            \
    COLLECTIVE(F, Neighbor_allgather, Ineighbor_allgather, near_allgather, 8)                      \
    COLLECTIVE(F, Neighbor_allgatherv, Ineighbor_allgatherv, near_allgatherv, 9)                   \
    COLLECTIVE(F, Neighbor_alltoall, Ineighbor_alltoall, near_alltoall, 8)                         \
    COLLECTIVE(F, Neighbor_alltoallv, Ineighbor_alltoallv, near_alltoallv, 10)                     \
    COLLECTIVE(F, Neighbor_alltoallw, Ineighbor_alltoallw, near_alltoallw, 10)                     \
    F(Win_create, create_window, 0, false) F(Win_attach, attach_window, 0, false)                  \
    F(Put, put, 0, false) F(Rput, put, 9, false) F(Get, get, 0, false) F(Rget, get, 9, false)      \
    F(Accumulate, accumulate, 0, false) F(Raccumulate, accumulate, 10, false)                      \
    F(Get_accumulate, get_accumulate, 0, false) F(Rget_accumulate, get_accumulate, 13, false)      \
    F(Fetch_and_op, fetch_and_op, 0, false) F(Compare_and_swap, compare_and_swap, 0, false)        \
    FILE_CALLS(F, read)                                                                            \
    FILE_CALLS(F, write)

/* Each also has a twin for large counts. */
#define DEFINE_TWINS(name, form, request, persistent)                                              \
    KG_MPI_DEFINE(name, intercept, &form##_form, false, request, persistent)                       \
    KG_MPI_DEFINE(name##_c, intercept, &form##_form, true, request, persistent)
#define LIST_TWINS(name, ...) KG_MPI_LIST(name, ) KG_MPI_LIST(name##_c, )

CALLS(DEFINE_TWINS)
const kg_hook kg_mpi_call_hooks[] = {CALLS(LIST_TWINS){0}};
