/*
 * Preloaded into ranks. While the file "spoil" exists and holds a tag and an action, the first rank
 * to send cells with that tag takes the file away and acts:
 *   flip    changes one bit of the message
 *   always  the same, but leaves the file
 */
#include <dlfcn.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    SMALLEST_CELLS = 512,
    LARGEST_CELLS = 4 << 20
};

static bool take_order(int tag, char action[8])
{
    char line[16] = "";
    FILE *file = fopen("spoil", "re");
    if (!file)
        return false;
    char *rest = fgets(line, sizeof line, file);
    fclose(file);
    if (!rest || strtol(line, &rest, 10) != tag || sscanf(rest, "%7s", action) != 1)
        return false;
    return strcmp(action, "always") == 0 || unlink("spoil") == 0;
}

int PMPI_Isend(const void *buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
               MPI_Request *request)
{
    static char spoiled[LARGEST_CELLS];
    __typeof__(PMPI_Isend) *send;
    *(void **)&send = dlsym(RTLD_NEXT, "PMPI_Isend");
    char action[8];
    if (count >= SMALLEST_CELLS && count <= LARGEST_CELLS && take_order(tag, action)) {
        memcpy(spoiled, buffer, (size_t)count);
        spoiled[count / 3] ^= 0x20;
        buffer = spoiled;
    }
    return send(buffer, count, type, peer, tag, comm, request);
}
