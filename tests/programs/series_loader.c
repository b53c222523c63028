/* series_loader PLUG-IN WAY: `series`, with HDF5 loaded late and for one object, as Python does. */
#include <dlfcn.h>
#include <ftckpt.h>

int main(int argc, char **argv)
{
    int64_t first = 0;
    MPI_Init(&argc, &argv);
    ftckpt_init(MPI_COMM_WORLD);
    FTCKPT_VALUES(argc);
    ftckpt_restore(&first);
    void *plug_in = argc == 3 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    if (!plug_in)
        return 2;
    ((void (*)(const char *, int64_t))dlsym(plug_in, "run_series"))(argv[2], first);
    ftckpt_finalize();
    return MPI_Finalize();
}
