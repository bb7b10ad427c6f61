/* MPI straight from resident arrays, on two ranks. Messages are large, so that MPI reaches into
 * the other process. */
#include "ranks.h"

static void post(void) {
    MPI_Irecv(v + 3, 2 * M, WORD, other, TAG, WORLD, &requests[0]);
    MPI_Isend(u + 5, M, WORD, other, TAG, WORLD, &requests[1]);
    affine(v + 4 * M, u, M, 1, 0);
}

static void complete(int way) {
    int flag = 0, index, count, indices[2];
    while (requests[0] != MPI_REQUEST_NULL || requests[1] != MPI_REQUEST_NULL) {
        if (way == 0)
            MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
        else if (way == 1)
            MPI_Testany(2, requests, &index, &flag, statuses);
        else if (way == 2)
            MPI_Waitsome(2, requests, &count, indices, statuses);
        else if (way == 3)
            MPI_Testsome(2, requests, &count, indices, statuses);
        else if (way == 4)
            MPI_Testall(2, requests, &flag, statuses);
        else
            MPI_Test(&requests[requests[0] == MPI_REQUEST_NULL], &flag, MPI_STATUS_IGNORE);
    }
}

static void persistent(void) {
    MPI_Recv_init(v + 1, M, WORD, other, TAG, WORLD, &requests[0]);
    MPI_Send_init(u, M, WORD, other, TAG, WORLD, &requests[1]);
    for (int step = 0; step < 3; step++) {
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, statuses);
        affine(u, v, N, 5, 0);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void matched(void) {
    MPI_Message message;
    MPI_Issend(u, M, WORD, other, TAG, WORLD, requests);
    MPI_Request_free(requests);
    MPI_Mprobe(other, TAG, WORLD, &message, statuses);
    MPI_Mrecv(v, M, WORD, &message, statuses);
    MPI_Barrier(WORLD);
}

static void polled(void) {
    post();
    for (int flag = 0; !flag;)
        MPI_Request_get_status(requests[0], &flag, MPI_STATUS_IGNORE);
    v[4]++;
    MPI_Waitall(2, requests, statuses);
}

SCENARIO(point_to_point) {
    begin();
    CASE(rank ? MPI_Recv(v, M, WORD, 0, TAG, WORLD, MPI_STATUS_IGNORE)
              : MPI_Send(u, M, WORD, 1, TAG, WORLD));
    CASE(MPI_Sendrecv(u, M, WORD, other, TAG, v, N, WORD, MPI_ANY_SOURCE, TAG, WORLD, statuses));
    CASE(MPI_Sendrecv(u, M, WORD, MPI_PROC_NULL, TAG, v, M, WORD, MPI_PROC_NULL, TAG, WORLD,
                      statuses));
    CASE(MPI_Sendrecv_replace(v + 9, M, WORD, other, TAG, other, TAG, WORLD, statuses));
    for (int way = 0; way < 6; way++)
        CASE(post(), complete(way));
    CASE(MPI_Irecv(v, M, WORD, other, 99, WORLD, requests), MPI_Cancel(requests),
         MPI_Wait(requests, MPI_STATUS_IGNORE));
    CASE(persistent());
    CASE(matched());
    CASE(polled());
    MPI_Finalize();
}

static MPI_Datatype type;

static void exchange_typed(int count) {
    int size, received;
    MPI_Type_commit(&type);
    MPI_Type_size(type, &size);
    MPI_Sendrecv(u + PLANE, count, type, other, TAG, v, N, WORD, other, TAG, WORLD, statuses);
    MPI_Sendrecv(u, count * size / 4 - 3, WORD, other, TAG, v + N / 2, count, type, other, TAG,
                 WORLD, statuses);
    MPI_Get_elements(statuses, type, &received);
    CHECK(received == count * size / 4 - 3);
    MPI_Type_free(&type);
}

static void face(int axis, int order) {
    int sizes[] = {SIDE, SIDE, SIDE}, lengths[] = {SIDE - 2, SIDE - 2, SIDE - 2};
    lengths[axis] = 1;
    MPI_Type_create_subarray(3, sizes, lengths, (int[]){1, 1, 1}, order, WORD, &type);
}

static void absolute_addresses(void) {
    MPI_Aint addresses[2];
    MPI_Get_address(v + 100, &addresses[0]);
    MPI_Get_address(u + M, &addresses[1]);
    MPI_Type_create_struct(2, (int[]){M, M}, addresses, (MPI_Datatype[]){WORD, WORD}, &type);
    MPI_Type_commit(&type);
    MPI_Sendrecv_replace(MPI_BOTTOM, 1, type, other, TAG, other, TAG, WORLD, statuses);
    MPI_Type_free(&type);
}

SCENARIO(datatypes) {
    MPI_Datatype column;
    int lengths[] = {5, 1, 2000}, places[] = {9000, 3, 20000};
    MPI_Aint bytes[] = {36000, 12, 80000};
    begin();
    MPI_Type_vector(50, 2, SIDE, WORD, &column);
    for (int axis = 0; axis < 3; axis++) {
        CASE(face(axis, MPI_ORDER_FORTRAN), exchange_typed(1));
        CASE(face(axis, MPI_ORDER_C), exchange_typed(1));
    }
    CASE(MPI_Type_dup(column, &type), exchange_typed(3));
    CASE(MPI_Type_contiguous(4, column, &type), exchange_typed(2));
    CASE(MPI_Type_create_resized(column, 0, 8, &type), exchange_typed(9));
    CASE(MPI_Type_vector(9, 3, -7, WORD, &type), exchange_typed(2));
    CASE(MPI_Type_create_hvector(9, 1, 4 * PLANE, column, &type), exchange_typed(1));
    CASE(MPI_Type_indexed(3, lengths, places, WORD, &type), exchange_typed(2));
    CASE(MPI_Type_create_hindexed(3, lengths, bytes, WORD, &type), exchange_typed(2));
    CASE(MPI_Type_create_indexed_block(3, 4, places, WORD, &type), exchange_typed(2));
    CASE(MPI_Type_create_hindexed_block(3, 1, bytes, column, &type), exchange_typed(1));
    CASE(MPI_Type_create_darray(2, rank, 1, (int[]){M}, (int[]){MPI_DISTRIBUTE_CYCLIC}, (int[]){4},
                                (int[]){2}, MPI_ORDER_C, WORD, &type),
         exchange_typed(1));
    CASE(absolute_addresses());
    MPI_Finalize();
}

/* Each collective both ways, the second with a kernel on the same array meanwhile. */
#define COLLECTIVE(blocking, immediate, ...)                                                       \
    CASE(blocking(__VA_ARGS__));                                                                   \
    CASE(immediate(__VA_ARGS__, requests), affine(v + 7 * M, u, M, 1, 0),                          \
         MPI_Wait(requests, statuses))

SCENARIO(collectives) {
    int counts[] = {M, M}, places[] = {3 * M, 1}, bytes[] = {12 * M, 4};
    MPI_Aint long_bytes[] = {12 * M, 4};
    MPI_Datatype types[] = {WORD, WORD};
    MPI_Comm line, graph, alone, between;
    begin();
    MPI_Datatype at_root = rank == 1 ? WORD : MPI_DATATYPE_NULL;
    MPI_Cart_create(WORLD, 1, (int[]){2}, (int[]){0}, 0, &line);
    MPI_Dist_graph_create_adjacent(WORLD, 1, &other, &other, 1, &other, &other, MPI_INFO_NULL, 0,
                                   &graph);
    MPI_Comm_split(WORLD, rank, 0, &alone);
    MPI_Intercomm_create(alone, 0, WORLD, other, TAG, &between);
    COLLECTIVE(MPI_Bcast, MPI_Ibcast, v, M, WORD, 1, WORLD);
    COLLECTIVE(MPI_Bcast, MPI_Ibcast, v, M, WORD, rank ? 0 : MPI_ROOT, between);
    COLLECTIVE(MPI_Gather, MPI_Igather, u, M, WORD, v, M, at_root, 1, WORLD);
    COLLECTIVE(MPI_Gatherv, MPI_Igatherv, u, M, WORD, v, rank ? counts : NULL, places, at_root, 1,
               WORLD);
    COLLECTIVE(MPI_Scatter, MPI_Iscatter, u, M, at_root, v, M, WORD, 1, WORLD);
    COLLECTIVE(MPI_Scatterv, MPI_Iscatterv, u, counts, places, at_root, v, M, WORD, 1, WORLD);
    COLLECTIVE(MPI_Allgather, MPI_Iallgather, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, v, M, WORD,
               WORLD);
    COLLECTIVE(MPI_Allgatherv, MPI_Iallgatherv, u, M, WORD, v, counts, places, WORD, WORLD);
    COLLECTIVE(MPI_Alltoall, MPI_Ialltoall, u, M, WORD, v, M, WORD, WORLD);
    COLLECTIVE(MPI_Alltoallv, MPI_Ialltoallv, u, counts, places, WORD, v, counts, places, WORD,
               WORLD);
    COLLECTIVE(MPI_Alltoallw, MPI_Ialltoallw, u, counts, bytes, types, v, counts, bytes, types,
               WORLD);
    COLLECTIVE(MPI_Reduce, MPI_Ireduce, u, v, M, WORD, MPI_SUM, 0, WORLD);
    COLLECTIVE(MPI_Allreduce, MPI_Iallreduce, MPI_IN_PLACE, v, M, WORD, MPI_SUM, WORLD);
    COLLECTIVE(MPI_Scan, MPI_Iscan, u, v, M, WORD, MPI_SUM, WORLD);
    COLLECTIVE(MPI_Reduce_scatter, MPI_Ireduce_scatter, u, v, counts, WORD, MPI_SUM, WORLD);
    COLLECTIVE(MPI_Neighbor_allgather, MPI_Ineighbor_allgather, u, M, WORD, v, M, WORD, graph);
    COLLECTIVE(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, u, M, WORD, v, M, WORD, line);
    COLLECTIVE(MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, u, counts, long_bytes, types, v,
               counts, long_bytes, types, line);
    MPI_Finalize();
}

static void add_columns(void *in, void *inout, int *count, MPI_Datatype *column) {
    (void)column;
    for (int index = 0; index < *count; index++)
        for (int row = 0; row < 50; row++)
            ((word *)inout)[index * (49 * SIDE + 1) + row * SIDE] +=
                ((word *)in)[index * (49 * SIDE + 1) + row * SIDE];
}

/* Gaps, and whatever else a call leaves unwritten, must keep their values. */
SCENARIO(sparse_collectives) {
    int counts[] = {2, 1}, places[] = {5, 1};
    MPI_Op add;
    MPI_Win window;
    begin();
    MPI_Type_vector(50, 1, SIDE, WORD, &type);
    MPI_Type_commit(&type);
    MPI_Op_create(add_columns, 1, &add);
    COLLECTIVE(MPI_Bcast, MPI_Ibcast, v + 1, 3, type, 1, WORLD);
    COLLECTIVE(MPI_Allgatherv, MPI_Iallgatherv, u, 50 * counts[rank], WORD, v, counts, places, type,
               WORLD);
    COLLECTIVE(MPI_Gather, MPI_Igather, rank ? u : MPI_IN_PLACE, 2, type, v, 2, type, 0, WORLD);
    COLLECTIVE(MPI_Allreduce, MPI_Iallreduce, u + 3, v + 1, 2, type, add, WORLD);
    MPI_Win_create(u, 4 * M, 4, MPI_INFO_NULL, WORLD, &window);
    CASE(MPI_Win_fence(0, window), MPI_Get(v + 1, 2, type, other, 7, 100, WORD, window),
         MPI_Get(v + 2, 2, type, MPI_PROC_NULL, 7, 100, WORD, window),
         MPI_Put(v + M, 1, type, other, 500, 50, WORD, window), MPI_Win_fence(0, window));
    MPI_Win_free(&window);
    MPI_Finalize();
}

/* Each call covers one face of each array that it is given, on rank 0. */
SCENARIO(collective_steps) {
    enum { FACE = (SIDE - 2) * (SIDE - 2) };
    MPI_Win window;
    word *exposed;
    begin();
    face(0, MPI_ORDER_FORTRAN);
    MPI_Type_commit(&type);
    MPI_Win_allocate(8 * FACE, 4, MPI_INFO_NULL, WORLD, &exposed, &window);
    MPI_Win_fence(0, window);
    for (long step = 0; step < argument; step++) {
        MPI_Bcast(u, 1, type, 0, WORLD);
        MPI_Iallreduce(u + 1, v + 1, FACE, WORD, MPI_SUM, WORLD, requests);
        MPI_Wait(requests, statuses);
        MPI_Alltoall(u, FACE / 2, WORD, v + M, FACE / 2, WORD, WORLD);
        MPI_Put(u, 1, type, other, 0, FACE, WORD, window);
        MPI_Get(v, 1, type, other, FACE, FACE, WORD, window);
        MPI_Win_fence(0, window);
        affine(u, v, N, 1, 0);
    }
    MPI_Win_free(&window);
    MPI_Finalize();
}

SCENARIO(one_sided) {
    MPI_Win window;
    begin();
    MPI_Win_create(v + 1, 4 * M, 4, MPI_INFO_NULL, WORLD, &window);
#define FENCED(...) CASE(MPI_Win_fence(0, window), __VA_ARGS__, MPI_Win_fence(0, window))
    FENCED(MPI_Put(u, M, WORD, other, 0, M, WORD, window), affine(v + 2 * M, u, M, 1, 0));
    FENCED(MPI_Get(u, M, WORD, other, 0, M, WORD, window));
    FENCED(MPI_Accumulate(u, M, WORD, other, 0, M, WORD, MPI_SUM, window));
    CASE(MPI_Barrier(WORLD), MPI_Win_lock(MPI_LOCK_SHARED, other, 0, window),
         MPI_Rget(u, M, WORD, other, 0, M, WORD, window, requests), MPI_Wait(requests, statuses),
         MPI_Get(u + M, M, WORD, other, 0, M, WORD, window), MPI_Win_unlock(other, window),
         MPI_Barrier(WORLD));
    MPI_Win_free(&window);
    for (long step = 0; step < argument; step++)
        affine(v, u, N, 1, 0);
    MPI_Finalize();
}

SCENARIO(files) {
    MPI_File file;
    begin();
    MPI_Offset own = rank * 4 * M, others = other * 4 * M;
    MPI_File_open(WORLD, "state", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                  MPI_INFO_NULL, &file);
#define SYNCHRONISE MPI_File_sync(file), MPI_Barrier(WORLD), MPI_File_sync(file)
    /* The first case ends together, or the second could overwrite what a slow rank still reads. */
    CASE(MPI_File_write_at_all(file, own, u, M, WORD, statuses), SYNCHRONISE,
         MPI_File_read_at(file, others, v, M, WORD, statuses), SYNCHRONISE);
    CASE(MPI_File_iwrite_at(file, own, u, M, WORD, requests), MPI_Wait(requests, statuses),
         SYNCHRONISE, MPI_File_read_at_all_begin(file, others, v, M, WORD),
         affine(v + 2 * M, u, M, 1, 0), MPI_File_read_at_all_end(file, v, statuses));
    MPI_File_close(&file);
    MPI_Finalize();
}

/* Each step sends and receives one face along each axis, with a kernel meanwhile. */
SCENARIO(halo_steps) {
    begin();
    for (long step = 0; step < argument; step++) {
        for (int axis = 0; axis < 3; axis++) {
            face(axis, MPI_ORDER_FORTRAN);
            MPI_Type_commit(&type);
            MPI_Irecv(v, 1, type, other, TAG, WORLD, &requests[0]);
            MPI_Isend(u, 1, type, other, TAG, WORLD, &requests[1]);
            MPI_Type_free(&type);
            affine(v + N / 2, u, N / 2, 1, 0);
            MPI_Waitall(2, requests, statuses);
        }
        affine(u, v, N, 1, 0);
    }
    MPI_Finalize();
}

SCENARIO(aborted) {
    begin();
    if (rank == 0)
        MPI_Abort(WORLD, 9);
    MPI_Barrier(WORLD);
}
