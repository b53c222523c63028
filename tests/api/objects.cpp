// objects STATUS [until-halted | one-quits]
// A main for ftckpt-main whose containers are a known function of rank and step.
#include <ftckpt.hpp>

#include <cstdlib>
#include <deque>
#include <list>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <valarray>

namespace
{

struct Cell {
    std::string label;
    std::vector<bool> flags;

    void checkpoint(ftckpt::stream &s)
    {
        s(label, flags);
    }

    bool operator==(const Cell &other) const
    {
        return label == other.label && flags == other.flags;
    }
};

struct State {
    int number = 0;
    std::array<double, 2> pair{{0, 0}};
    std::string text;
    std::vector<double> grown, shrunk = std::vector<double>(50, 1.5), none;
    std::vector<std::vector<int>> nested;
    std::array<std::string, 2> names;
    std::list<Cell> cells;
    std::deque<std::pair<int, std::string>> queue;
    std::multimap<int, std::string> ordered;
    std::unordered_map<std::string, std::set<int>> hashed;
    std::unordered_set<int> seen{-1};

    void advance(int seed)
    {
        std::string word = std::to_string(seed);
        pair[seed % 2] += number += seed;
        text += word;
        names[seed % 2] = word;
        std::vector<double> next = grown;
        next.push_back(seed);
        grown.swap(next);
        shrunk.pop_back();
        nested.emplace_back(seed % 5, seed);
        cells.push_front({word, {seed % 2 == 0, seed % 3 == 0}});
        queue.emplace_back(seed, word);
        ordered.emplace(seed % 3, word);
        hashed[word.substr(word.size() - 1)].insert(seed);
        seen.erase(-1);
        seen.insert(seed);
    }

    auto all() const
    {
        return std::tie(number, pair, text, grown, shrunk, none, nested, names, cells, queue,
                        ordered, hashed, seen);
    }
};

struct Guard {
    static int alive;
    Guard()
    {
        alive++;
    }
    ~Guard()
    {
        alive--;
    }
};
int Guard::alive, entries;

void compute(int rank)
{
    State s, expected;
    std::valarray<int> sevens(7, 3);
    FTCKPT_PROTECT(sevens);
    FTCKPT_PROTECT(s.number, s.pair, s.text, s.grown, s.shrunk, s.none, s.nested, s.names);
    ftckpt::protect("cells", s.cells, std::string("queue"), s.queue, "ordered", s.ordered, "hashed",
                    s.hashed, "seen", s.seen);
    int64_t step = 0;
    ftckpt_restore(&step);
    for (int past = 0; past < step; past++)
        expected.advance(rank * 100 + past);
    if (s.all() != expected.all() || sevens.sum() != 21)
        MPI_Abort(MPI_COMM_WORLD, 3);
    if (rank == 0)
        std::printf("entry %d at step %d with %d guard\n", entries, int(step), Guard::alive);

    for (; step < 30 && ftckpt_step(step) == FTCKPT_OK; step++) {
        try {
            MPI_Barrier(MPI_COMM_WORLD);
        } catch (const std::exception &) {
            MPI_Abort(MPI_COMM_WORLD, 4);
        }
        s.advance(rank * 100 + int(step));
    }
}

} // namespace

int main(int argc, char **argv)
{
    Guard guard;
    int rank, provided, found, *tag_limit;
    entries++;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &tag_limit, &found);
    if (!found || provided < MPI_THREAD_FUNNELED || argc < 2 || argv[1][0] == '\0')
        MPI_Abort(MPI_COMM_WORLD, 2);
    int status = std::atoi(argv[1]);
    argv[1][0] = '\0';
    std::string mode = argc > 2 ? argv[2] : "";
    if (mode == "one-quits" && rank == 1)
        return status;
    for (int64_t step = 0; mode == "until-halted"; step++) {
        if (ftckpt_step(step) != FTCKPT_OK)
            std::exit(0);
        if (step == 0)
            std::puts("running"), std::fflush(stdout);
    }

    compute(rank);
    MPI_Finalize();
    std::exit(status);
}
