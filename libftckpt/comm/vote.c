#include "libftckpt/comm/vote.h"

#include <string.h>

int vote_rounds(const struct team *team)
{
    int rounds = 1;
    for (int64_t reach = VOTE_RADIX; reach < team->size; reach *= VOTE_RADIX)
        rounds++;
    return rounds;
}

static void post_round(struct vote *vote, struct team *team)
{
    size_t bytes = (size_t)vote->count * sizeof(int64_t);
    MPI_Request *request = vote->requests;
    for (vote->peers = 0; vote->peers < VOTE_RADIX - 1; vote->peers++) {
        int64_t distance = (vote->peers + 1) * vote->reach;
        if (distance >= team->size)
            break;
        int from = (int)((team->rank + team->size - distance) % team->size);
        int to = (int)((team->rank + distance) % team->size);
        *request++ = team_receive(team, vote->heard[vote->peers], bytes, from, TAG_VOTE);
        *request++ = team_send(team, vote->values, bytes, to, TAG_VOTE);
    }
}

void vote_begin(struct vote *vote, struct team *team, const int64_t *values, int count)
{
    memcpy(vote->values, values, (size_t)count * sizeof *values);
    vote->count = count;
    vote->reach = 1;
    post_round(vote, team);
}

bool vote_advance(struct vote *vote, struct team *team)
{
    team_wait(team, vote->requests, 2 * (size_t)vote->peers);
    for (int peer = 0; peer < vote->peers && !team->broken; peer++)
        for (int i = 0; i < vote->count; i++)
            if (vote->heard[peer][i] > vote->values[i])
                vote->values[i] = vote->heard[peer][i];
    vote->reach *= VOTE_RADIX;
    if (vote->reach >= team->size || team->broken)
        vote->reach = 0;
    else
        post_round(vote, team);
    return !vote_is_open(vote);
}
