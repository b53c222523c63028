// C++ containers and classes as state. After a fault, an exception unwinds the body.
#include <ftckpt.hpp>

#include <iostream>
#include <map>

struct Walker {
    uint64_t position;
    std::string path;

    void checkpoint(ftckpt::stream &s)
    {
        s(position, path);
    }
};

static int body(MPI_Comm comm)
{
    const int64_t steps = 100;
    int rank;
    MPI_Comm_rank(comm, &rank);

    Walker walker{static_cast<uint64_t>(rank), ""};
    std::vector<uint64_t> totals;
    std::map<uint64_t, int> visits;
    FTCKPT_PROTECT(walker, totals, visits);
    int64_t step = 0;
    if (ftckpt_restore(&step) == FTCKPT_OK && rank == 0)
        std::cout << "resuming at step " << step << std::endl;

    for (; step < steps && ftckpt_step(step) == FTCKPT_OK; step++) {
        uint64_t total;
        MPI_Allreduce(&walker.position, &total, 1, MPI_UINT64_T, MPI_SUM, comm);
        totals.push_back(total);
        walker.position += totals[totals.size() / 2] * 7 + visits.size();
        walker.path += static_cast<char>('a' + ++visits[walker.position % 61] % 26);
    }
    if (step == steps && rank == 0)
        std::cout << "result: " << walker.position << ' ' << walker.path << std::endl;
    return 0;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int status = ftckpt::run(MPI_COMM_WORLD, body);
    MPI_Finalize();
    return status != 0;
}
