/*
 * indexed WAY: writes the file "data" through the calls that parallel HDF5 uses. Three cells hold
 * the step, and each flush changes them one at a time. The first launch dies in the flush of
 * step 7. With "edited" in WAY, the file is changed before it is opened again. With "early", it is
 * opened before ftckpt_init. With "part", rank 2 stays out of the session, and with "wide" it
 * opens the file all the same.
 */
#include <ftckpt.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    CELLS = 3,
    CELL_BYTES = sizeof(int64_t),
    FIRST_CELL = 8,
    STEPS = 10
};

static int rank;
static MPI_Comm writers;

static void write_cell(MPI_File file, int cell, int64_t value)
{
    MPI_File_write_at(file, FIRST_CELL + cell * CELL_BYTES, &value, CELL_BYTES, MPI_BYTE,
                      MPI_STATUS_IGNORE);
}

/* As with H5Pset_coll_metadata_write. */
static void write_cell_through_view(MPI_File file, int64_t value)
{
    MPI_Datatype pattern;
    MPI_Type_create_hindexed(2, (int[]){4, 4}, (MPI_Aint[]){FIRST_CELL, FIRST_CELL + 4}, MPI_BYTE,
                             &pattern);
    MPI_Type_commit(&pattern);
    MPI_File_set_view(file, 0, MPI_BYTE, pattern, "native", MPI_INFO_NULL);
    MPI_File_write_at_all(file, 0, &value, rank == 0 ? CELL_BYTES : 0, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL);
    MPI_Type_free(&pattern);
}

static void flush(MPI_File file, int64_t step)
{
    write_cell_through_view(file, step + 1);
    if (rank == 1) {
        write_cell(file, 1, -1);
        write_cell(file, 1, step + 1);
        if (step == 7 && !ftckpt_resuming())
            raise(SIGKILL);
        write_cell(file, 2, step + 1);
    }
    MPI_File_sync(file);
}

static void edit(void)
{
    FILE *stream = rank == 0 ? fopen("data", "r+") : NULL;
    if (!stream)
        return;
    fseek(stream, FIRST_CELL, SEEK_SET);
    fputs("edited", stream);
    fclose(stream);
}

static MPI_File open_data(const char *way)
{
    int exists = access("data", F_OK) == 0;
    MPI_Bcast(&exists, 1, MPI_INT, 0, writers);
    if (exists && strstr(way, "edited"))
        edit();
    MPI_File file = MPI_FILE_NULL;
    MPI_File_open(writers, "data", MPI_MODE_RDWR | (exists ? 0 : MPI_MODE_CREATE), MPI_INFO_NULL,
                  &file);
    return file;
}

static int stay_out(const char *way)
{
    MPI_File file = strstr(way, "wide") ? open_data(way) : MPI_FILE_NULL;
    for (int64_t step = 0; file != MPI_FILE_NULL && step < STEPS; step++)
        flush(file, step);
    if (file != MPI_FILE_NULL)
        MPI_File_close(&file);
    return MPI_Finalize();
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int64_t step = 0, cells[CELLS] = {0};
    const char *way = argc > 1 ? argv[1] : "";
    MPI_Comm members = MPI_COMM_WORLD;
    if (strstr(way, "part"))
        MPI_Comm_split(MPI_COMM_WORLD, rank < 2, rank, &members);
    writers = strstr(way, "wide") ? MPI_COMM_WORLD : members;
    if (rank == 2)
        return stay_out(way);
    MPI_File file = strstr(way, "early") ? open_data(way) : MPI_FILE_NULL;
    ftckpt_init(members);
    FTCKPT_VALUES(cells);
    ftckpt_restore(&step);
    if (file == MPI_FILE_NULL && (file = open_data(way)) == MPI_FILE_NULL) {
        MPI_Finalize();
        return 3;
    }
    MPI_File_read_at(file, FIRST_CELL, cells, sizeof cells, MPI_BYTE, MPI_STATUS_IGNORE);
    if (rank == 0 && step > 0)
        printf("cells %d %d %d\n", (int)cells[0], (int)cells[1], (int)cells[2]);
    if (rank == 0 && step == 0)
        MPI_File_write_at(file, 0, "\211HDF\r\n\032\n", FIRST_CELL, MPI_BYTE, MPI_STATUS_IGNORE);
    for (; step < STEPS && ftckpt_step(step) == FTCKPT_OK; step++)
        flush(file, step);
    MPI_File_close(&file);
    ftckpt_finalize();
    MPI_Finalize();
    return 0;
}
