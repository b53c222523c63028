/* Each limit on what users write, through the command that reads it. */
#include "tests/limits/cap.h"
#include "tests/support/process.h"
#include "tests/support/scratch.h"

#include <glib.h>
#include <unistd.h>

#define HOSTFILE "ftrun -n 1 --hostfile f true"
#define CONFIG "ftrun -n 1 --config f true"
#define SERVICE "ftckptd --config f"
#define TOPOLOGY "ftctl topology f"
#define RULES "ftctl diagnose --rules f --symptom b"
#define SIGNATURES "ftctl classify --signatures f /dev/null"

TestSuite(hosts, .init = cap_resources);
TestSuite(text, .init = cap_resources);
TestSuite(topology, .init = cap_resources);
TestSuite(rules, .init = cap_resources);
TestSuite(enclaves, .init = cap_resources);

/* An "@" in `unit` becomes the number of the repeat. */
static const char *repeat(const char *unit, int count)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = 0; i < count; i++)
        for (const char *at = unit; *at; at++)
            if (*at == '@')
                g_string_append_printf(text, "%d", i);
            else
                g_string_append_c(text, *at);
    return format_text("%s", text->str);
}

/* The file "f". */
#define write_file(...) scratch_write("f", format_text(__VA_ARGS__))

Test(hosts, one_huge_list_is_refused_wherever_it_stands)
{
    static const char *const cases[][2] = {
        {"ftrun -n 1 --host 'n[0-99999999999]' true", ""},
        {"ftrun -n 1 --host 'a[0-9999]b[0-9999]c[0-9999]d[0-9999]e[0-9999]' true", ""},
        {HOSTFILE, "n[0-99999999999] slots=2"},
        {CONFIG, "enclave = rack=n[0-99999999999]"},
        {SERVICE, "[service]\nnodes = n[0-99999999999]"},
        {TOPOLOGY, "SwitchName=s Nodes=n[0-99999999999]"},
        {TOPOLOGY, "<topology><node name='n[0-99999999999]'/></topology>"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        write_file("%s", cases[i][1]);
        assert_refused(cases[i][0], "more than 1048576 hosts");
    }
    write_file("%s", repeat("[1]", 100000));
    assert_refused(HOSTFILE, "longer than 255 bytes");
}

Test(hosts, many_lists_that_are_huge_together_are_refused)
{
    write_file("%s", repeat("r@n[1-600000]\n", 10000));
    assert_refused(HOSTFILE, "f:2: together the lists name more than 1048576 hosts");
    write_file("[service]\n%s", repeat("nodes = n[1-1000]\n", 1000000));
    assert_refused(SERVICE, "f:1050: together the lists name more than");
    write_file("%s", repeat("enclave = r@=n[1-600000]\n", 100000));
    assert_refused(CONFIG, "together the lists name more than");
}

Test(text, endless_files_and_huge_lines_are_refused)
{
    static const char *const commands[] = {HOSTFILE, CONFIG, SERVICE, RULES, SIGNATURES, TOPOLOGY};
    write_file("%s", repeat("a=b ", 1100000));
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        assert_refused(commands[i], strcmp(commands[i], TOPOLOGY) == 0
                                        ? "f:1: a is not one of"
                                        : "f:1: the line is over the limit of 4 MiB");
    cr_assert(unlink(scratch_path("f")) == 0 && symlink("/dev/zero", scratch_path("f")) == 0);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        assert_refused(commands[i], "f is over the limit of 64 MiB");
}

Test(text, a_repeated_option_has_a_limit)
{
    write_file("%s", repeat("enclave = rack@=n@\n", 400000));
    assert_refused(CONFIG, "enclave: its values are over the limit of 4 MiB");
}

Test(text, a_huge_log_line_is_cut_and_the_next_is_read)
{
    write_file("%s\nEDAC MC0: 3 CE memory read error on DIMM_A1 (channel:0)\n",
               repeat("[1.0] ", 2000000));
    struct process classify = process_run("ftctl classify f");
    assert_status(classify, 0);
    assert_contains(classify.out, "hw.memory.corrected");
}

Test(topology, xml_cannot_stand_for_more_than_it_says)
{
    g_autoptr(GString) entities = g_string_new("<!ENTITY e0 'n,'>");
    for (int level = 1; level < 12; level++)
        g_string_append_printf(entities, "<!ENTITY e%d '%s'>", level,
                               repeat(format_text("&e%d;", level - 1), 10));
    write_file("<!DOCTYPE topology [%s]><topology><node name='&e11;'/></topology>", entities->str);
    assert_refused(TOPOLOGY, "f:1: entities and other declarations");
    write_file("<!DOCTYPE topology [<!ATTLIST link from CDATA '%s' to CDATA 's'>]><topology>%s",
               repeat("n,", 500000), repeat("<link/>", 100000));
    assert_refused(TOPOLOGY, "f:1: entities and other declarations");
    write_file("<topology><frame name='%s'>%s", repeat("x", 1000000),
               repeat("<board name='@'/>", 100000));
    assert_refused(TOPOLOGY, "longer than 255 bytes");
    write_file("<topology>%s", repeat("<frame name='f'>", 1000000));
    assert_refused(TOPOLOGY, "cannot be inside");

    write_file("<!DOCTYPE topology SYSTEM 'absent.dtd'><topology><node name='n'/></topology>");
    struct process plain = process_run(TOPOLOGY);
    assert_status(plain, 0);
}

Test(topology, too_many_nodes_or_levels_are_refused)
{
    write_file("<topology>%s</topology>", repeat("<node name='r@n[1-1000000]'/>", 1000));
    assert_refused(TOPOLOGY, "more than 2097152 nodes and switches");
    g_autoptr(GString) chain = g_string_new("SwitchName=s0 Nodes=n\n");
    for (int level = 1; level <= 16; level++)
        g_string_append_printf(chain, "SwitchName=s%d Switches=s%d\n", level, level - 1);
    write_file("%s", chain->str);
    assert_refused(TOPOLOGY, "more than 16 levels");
    write_file("<topology routing='torus' shape='2x2x2x2x2x2x2x2x2'/>");
    assert_refused(TOPOLOGY, "up to 8 sizes");
}

Test(topology, too_many_links_are_refused)
{
    write_file("<topology><node name='n[1-30000]' /><switch name='s[1-30000]'/>"
               "<link from='n[1-30000]' to='s[1-30000]'/></topology>");
    assert_refused(TOPOLOGY, "more than 8388608 links");
    write_file("<topology routing='torus' shape='4'><node name='n[1-4]'/>"
               "<link from='%s' to='%s'/></topology>",
               repeat("n1,", 200000), repeat("n2,", 200000));
    assert_refused(TOPOLOGY, "more than 8388608 links");
    write_file("%s", repeat("SwitchName=s@ Nodes=n[1-10000]\n", 200000));
    assert_refused(TOPOLOGY, "f:839: there are more than 8388608 links");
}

Test(rules, too_many_arrows_names_or_files_are_refused)
{
    write_file("%s", repeat(format_text("a -> %sb\n", repeat("b,", 999)), 2001));
    assert_refused(RULES, "f:2001: over the limit of 2000000 rules");
    write_file("%s", repeat("a@ -> b@\n", 500001));
    assert_refused(RULES, "f:500001: over the limit of 1000000 names");
    write_file("a -> %s", repeat("b", 256));
    assert_refused(RULES, "over the limit of 255 bytes");
    for (int i = 0; i < 256; i++)
        scratch_write(format_text("%d", i), "a -> b");
    write_file("%s", repeat("include @\n", 256));
    assert_refused(RULES, "f:256: over the limit of 256 included files");
}

Test(rules, many_causes_that_need_one_far_symptom_are_checked_within_the_cap)
{
    write_file("s -> b\nlast -> other\n%scause last needs=b\n",
               repeat("a@ -> s\ncause a@ needs=b\n", 200000));
    assert_refused(RULES, "last needs b, but does not lead to it");
}

Test(rules, signatures_and_policy_have_limits)
{
    write_file("define X abcd\n%s", repeat("define X {{X}}{{X}}\n", 100));
    assert_refused(SIGNATURES, "over the limit of 4096 bytes");
    write_file("define X %s\n%s", repeat("x", 4000), repeat("define X@ {{X}}\n", 1000000));
    assert_refused(SIGNATURES, "f:4097: over the limit of 4096 definitions");
    write_file("%s", repeat("benign text @\n", 5000));
    assert_refused(SIGNATURES, "f:4097: over the limit of 4096 signatures");
    write_file("%s", repeat("* -> note\n", 10001));
    assert_refused("ftrun -n 1 --policy f true", "f:10001: over the limit of 10000 lines");
}

Test(enclaves, paths_and_policies_cannot_nest_without_end)
{
    write_file("[service]\nroot = r\n[enclave %s]\nnodes = n1", repeat("a/", 9));
    assert_refused(SERVICE, "enclaves nest more than 8 deep");
    write_file("[enclave %s]\nnodes = n[1-1000000]", repeat("a/", 100000));
    assert_refused(SERVICE, "f:1: an enclave's path is over the limit of 1024 bytes");
    write_file("enclave = %s=n1", repeat("a/", 100000));
    assert_refused(CONFIG, "an enclave's path is over the limit of 1024 bytes");

    write_file("[service]\nroot = r\nnodes = n1\npolicy = {\"a\":%s%s}", repeat("[", 32),
               repeat("]", 32));
    assert_refused(SERVICE, "a policy nests more than 32 deep");
    write_file("[service]\npolicy = %s", repeat("{\"a\":", 500000));
    assert_refused(SERVICE, "f:2: the policy is not JSON: maximum parsing depth");
}
