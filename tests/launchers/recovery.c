/* What mpirun would do still holds with spares, and after a fault. */
#include "tests/launchers/bare.h"

#include <glib.h>

#define ON_HOSTS "ftrun --events events --interval 5steps "

/* These tests are not about the networks, which are slow to start. */
#define QUICK "OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,sm,vader,tcp "

static void boot(int hosts)
{
    if (g_get_num_processors() < 2)
        cr_skip_test("mpirun needs two cores for this");
    bare_boot(hosts);
}

static const char *places_under_mpirun(const char *options)
{
    struct process plain =
        cluster_run("%s " MPIRUN_PATH " %s ./where", bare_environment(), options);
    assert_status(plain, 0);
    return list_places(plain.out);
}

static void assert_among(const char *places, const struct process *job)
{
    g_auto(GStrv) each = g_strsplit(places, " ", 0);
    for (char **place = each; *place; place++)
        assert_contains(job->out, format_text("place %s\n", *place));
}

Test(recovery, spares_leave_the_workers_where_mpirun_maps_and_binds_them)
{
    skip_without_ulfm();
    boot(3);
    const char *options =
        "-n 4 --host n1.example.org:2,root@n2:2,n3:2 --map-by core --rank-by node";
    struct process job =
        cluster_run("%s " QUICK ON_HOSTS "%s --spares 1 --inject kill:rank=1,step=7 ./where --then "
                    "workload --steps 10",
                    bare_environment(), options);
    assert_status(job, 0);
    assert_among(places_under_mpirun(options), &job);
    cr_assert_str_eq(event_field("recovery", 0, "rung"), "in-job");
    cr_assert_str_eq(event_field("launch", -1, "hosts"), "n1.example.org,n2");
}

Test(recovery, a_spare_node_takes_the_ranks_and_the_binding_of_a_lost_one)
{
    boot(4);
#ifdef HAVE_OPEN_MPI
    const char *mapping = "-n 3 --map-by slot:PE=2";
#else
    const char *mapping = "-n 3 -ppn 1 -bind-to core";
#endif
    struct process job =
        cluster_start("%s " QUICK ON_HOSTS "%s --host n[1-4]:2 ./where --then " GATED,
                      bare_environment(), mapping);
    await_gate(&job, 10, 1);
    cluster_do("kill n2");
    assert_same_result(&job, 3);
    assert_among(places_under_mpirun(format_text("%s --host n1:2,n4:2,n3:2", mapping)), &job);
    cr_assert_str_eq(event_field("recovery", 0, "rebuilt"), "1");
}

Test(recovery, a_rank_that_moves_to_a_free_slot_is_bound_there_and_keeps_its_program)
{
    boot(3);
    struct process job =
        cluster_start("%s " QUICK ON_HOSTS "--bind-to core -n 1 --host n1:2 ./where --then " GATED
                      " : -n 2 --host n2,n3 ./where --then sh -c 'echo second; exec " GATED "'",
                      bare_environment());
    await_gate(&job, 10, 1);
    cluster_do("kill n3");
    assert_same_result(&job, 3);
    cr_assert_eq(count_occurrences(job.out, "second"), 4, "%s", job.out);
    assert_contains(job.out, "place 2:n1:");
#ifdef HAVE_OPEN_MPI /* an older Hydra begins again at the first core */
    char cpus[64];
    cr_assert_eq(
        sscanf(places_under_mpirun("--bind-to core -n 2 --host n1:2"), "%*s 1:n1:%63s", cpus), 1);
    assert_among(format_text("2:n1:%s", cpus), &job);
#endif
    cr_assert_eq(count_occurrences(job.out, "place 1:n2:"), 2, "%s", job.out);
}

Test(recovery, spares_work_at_a_site_that_has_chosen_ucx_and_it_is_told)
{
    skip_without_ulfm();
    boot(2);
    scratch_write(".openmpi/mca-params.conf", "btl = ^tcp,ofi,uct,openib\ncoll = ^hcoll\n"
                                              "btl_tcp_if_include = 10.77.0.0/24\n");
    struct process job = cluster_run("%s OMPI_MCA_pml=ucx " ON_HOSTS
                                     "-n 2 --host n1,n2 --spares 1 --service-net svc "
                                     "--inject kill:rank=1,step=7 workload --steps 10",
                                     bare_environment());
    assert_status(job, 0);
    cr_assert_str_eq(event_field("recovery", 0, "rung"), "in-job");
    assert_contains(job.err, "in place of the \"ucx\"");
}

Test(recovery, the_user_is_told_when_ulfm_leaves_a_fast_network)
{
    skip_without_ulfm();
    boot(2);
    cluster_do(
        "ssh n2 'mount -t tmpfs none /sys/class && cd /sys/class && "
        "mkdir -p infiniband/mlx5_1/ports/1 && echo 4: ACTIVE >infiniband/mlx5_1/ports/1/state'");
    const char *command = "env -u OMPI_MCA_pml " ON_HOSTS "-n 2 --host n1,n2";
    assert_contains(cluster_run("%s --spares 1 true", command).err, "on mlx5_1 of n2");
    cr_assert_null(strstr(cluster_run("%s true", command).err, "mlx5_1"));
}

Test(recovery, a_store_in_other_memory_needs_no_dev_shm)
{
    boot(2);
    for (int host = 1; host <= 2; host++)
        cluster_do("ssh n%d mount -o remount,ro /dev/shm", host);
    struct process job = cluster_run(ON_HOSTS "-n 2 --host n1,n2 --store /var/tmp/store ./where");
    assert_status(job, 0);
    await_condition(cluster_is_idle());
    cr_assert_str_empty(cluster_run("nscluster ssh n1 ls -A /var/tmp/store").out);
}

Test(recovery, mpiruns_timeout_ends_the_job_and_is_no_fault)
{
    struct process job = process_run(FTRUN "-n 1 --timeout 1 sleep 1000");
    assert_status(job, 110);
    cr_assert_eq(count_events("fault"), 0);
}

/* As in a job too large to set up all its peers. Most ranks have never used the ones that die. */
Test(recovery, repairs_work_where_peers_are_set_up_on_demand)
{
    skip_without_ulfm();
    boot(4);
    struct process job = cluster_run(
        "env OMPI_MCA_mpi_add_procs_cutoff=0 " ON_HOSTS "-n 20 --host n[1-4]:6 --spares 4 "
        "--inject kill:rank=5,step=7 --inject lose:rank=12,step=13 --inject kill:rank=3,step=17 "
        "--inject kill:rank=9,step=22 "
        "sh -c 'echo cutoff $OMPI_MCA_mpi_add_procs_cutoff; exec workload --steps 25'");
    assert_status(job, 0);
    assert_contains(job.out, "cutoff 0\n");
    cr_assert_eq(count_events("launch"), 1, "%s", job.err);
    cr_assert_eq(count_events("recovery"), 4, "%s", job.err);
}
