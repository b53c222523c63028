/* The tree is played by the three functions below. */
#include "sidecar/overlay/root/gather.h"

#include <criterion/criterion.h>
#include <math.h>

static char *const HOSTS[] = {"a", "b", "c", NULL};
static enum node_liveness liveness[] = {NODE_ALIVE, NODE_ALIVE, NODE_ALIVE};
static char sent_to[64];
static bool refusing;
static struct gather gather;

enum node_liveness tree_node_liveness(const struct tree *tree, const char *host)
{
    (void)tree;
    return liveness[*host - 'a'];
}

const char *tree_node_path(const struct tree *tree, const char *host)
{
    (void)tree;
    return host;
}

int module_send(struct module *module, const char *to, struct message *message)
{
    (void)module;
    g_strlcat(sent_to, to, sizeof sent_to);
    message_unref(message);
    return refusing ? -1 : 0;
}

static void ask(char *const *hosts)
{
    gather_start(&gather, hosts, job_discard_encode(&(struct job_discard){0}));
}

static bool answer(char *host, int64_t request, bool working)
{
    struct node_answer sent = {.request = request, .working = working}, received;
    json_auto_t *body = node_answer_to_json(&sent);
    return gather_accept(&gather, &(struct message){.host = host, .body = body}, &received);
}

Test(gather, is_over_when_each_node_has_answered_or_died)
{
    liveness[2] = NODE_DEAD;
    ask(HOSTS);
    cr_assert_str_eq(sent_to, ADDRESS_ALL);
    cr_assert(answer("a", 1, false));
    cr_assert_not(gather_is_over(&gather, INFINITY));
    liveness[1] = NODE_DEAD;
    gather_note_liveness(&gather, "b");
    cr_assert(gather_is_over(&gather, INFINITY) && gather.host_lost);
}

Test(gather, takes_no_late_repeated_or_interim_answer)
{
    ask(HOSTS);
    ask(HOSTS);
    cr_assert_not(answer("a", 1, false));
    cr_assert_not(answer("a", 2, true));
    cr_assert(answer("a", 2, false));
    cr_assert_not(answer("a", 2, false));
    cr_assert(gather_is_over(&gather, 0));
    cr_assert_eq(gather_awaited(&gather), 2);
}

Test(gather, counts_a_malformed_answer)
{
    ask(HOSTS);
    struct node_answer received;
    json_auto_t *body = json_pack("{ss}", "request", "1");
    cr_assert_not(gather_accept(&gather, &(struct message){.host = "a", .body = body}, &received));
    cr_assert_eq(codec_refused(), 1);
}

Test(gather, asks_a_restarted_daemon_again_if_it_is_awaited)
{
    ask((char *[]){"b", NULL});
    gather_note_joined(&gather, &(struct tree_joined){.host = "a", .restarted = true});
    gather_note_joined(&gather, &(struct tree_joined){.host = "b", .restarted = true});
    cr_assert_str_eq(sent_to, "bb");
}

Test(gather, a_request_that_is_refused_fails_at_once_and_blames_no_node)
{
    struct problem problem;
    refusing = true;
    ask(HOSTS);
    cr_assert(gather_is_over(&gather, INFINITY));
    cr_assert_eq(gather_awaited(&gather), 0);
    cr_assert_eq(gather_check_sent(&gather, &problem), -1);
    refusing = false;
    ask(HOSTS);
    cr_assert_eq(gather_check_sent(&gather, &problem), 0);
}
