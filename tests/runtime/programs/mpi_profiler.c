/* A PMPI profiler: says at the end how many messages it saw. */
#include <mpi.h>
#include <stdio.h>

static int sends, waits;

int MPI_Isend(const void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm among,
              MPI_Request *request) {
    sends++;
    return PMPI_Isend(data, count, type, peer, tag, among, request);
}

int MPI_Waitall(int count, MPI_Request requests[], MPI_Status statuses[]) {
    waits++;
    return PMPI_Waitall(count, requests, statuses);
}

int MPI_Finalize(void) {
    int rank;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0)
        printf("profiled %d sends and %d waits\n", sends, waits);
    return PMPI_Finalize();
}
