/* Each launcher's command line, whichever MPI this is built with. */
#include "sidecar/site/launcher.h"

#include "tests/ftrun/jobs.h"

#include <unistd.h>

static char **environment;

/* Three workers on two hosts of one core each. Returns the arguments that follow the program. */
static const char *prepare(const struct mpi_launcher *launcher, bool in_job)
{
    struct problem problem;
    struct hosts hosts;
    struct host_placement placement;
    struct mpirun_args args = {.words = g_ptr_array_new()};
    hosts_init(&hosts);
    cr_assert_eq(hosts_read_list(&hosts, "a:2,b:2", &problem), 0);
    hosts_at(&hosts, 0)->cores = hosts_at(&hosts, 1)->cores = 1;
    placement_init(&placement, 3, 0, 0);
    cr_assert_eq(placement_update(&placement, &hosts, &args.mapping, &problem), 0);
    cr_assert_eq(chdir(scratch_dir()), 0);
    struct mpirun_plan plan = {.scheduler = &slurm_scheduler,
                               .hosts = &hosts,
                               .placement = &placement,
                               .args = &args,
                               .in_job = in_job,
                               .scratch = ".",
                               .command = (char *[]){"app", NULL}};
    environment = g_strsplit("FTCKPT_JOB=j OMPI_MCA_coll=mine", " ", 0);
    char **words = launcher_prepare(launcher, &plan, &environment, &problem);
    cr_assert_not_null(words, "%s", problem.text);
    return g_strjoinv(" ", words + 1);
}

static const char *host_file(void)
{
    char *text;
    cr_assert(g_file_get_contents("hosts", &text, NULL, NULL));
    return text;
}

Test(launcher, open_mpi_5_enables_ulfm_and_keeps_what_the_user_has_set)
{
    cr_assert_str_eq(
        prepare(&open_mpi_5_launcher, true),
        "-n 3 --hostfile ./hosts --with-ft ulfm --map-by seq --bind-to none -x FTCKPT_JOB app");
    cr_assert_str_eq(host_file(), "a\na\nb\n");
    cr_assert_str_eq(g_environ_getenv(environment, "OMPI_MCA_coll"), "mine");
    cr_assert_str_eq(g_environ_getenv(environment, "PRTE_MCA_prte_tmpdir_base"), ".");
    cr_assert_str_eq(g_environ_getenv(environment, "SLURM_OVERLAP"), "1");
}

Test(launcher, open_mpi_4_has_other_names)
{
    cr_assert_str_eq(prepare(&open_mpi_4_launcher, false),
                     "-n 3 --hostfile ./hosts --mca rmaps seq --bind-to none -x FTCKPT_JOB app");
    cr_assert_str_eq(g_environ_getenv(environment, "OMPI_MCA_orte_tmpdir_base"), ".");
}

Test(launcher, hydra_needs_only_a_host_file)
{
    cr_assert_str_eq(prepare(&hydra_launcher, false), "-n 3 -f ./hosts app");
    cr_assert_str_eq(host_file(), "a:1\na:1\nb:1\n");
    cr_assert_str_eq(g_environ_getenv(environment, "MPIR_CVAR_POLLS_BEFORE_YIELD"), "1");
}
