#include "tests/support/shell.h"

TestSuite(stream_hosts, .init = scratch_enter, .fini = scratch_leave);

SHELL_TEST(stream_hosts, kernel_with_either_polling)
SHELL_TEST(stream_hosts, memif_with_either_polling)
SHELL_TEST(stream_hosts, af_packet_with_itself_and_with_the_kernel, need_root())
SHELL_TEST(stream_hosts, a_wildcard_answers_at_each_address_of_its_host, need_root())
SHELL_TEST(stream_hosts, needs_no_root, need_root())
SHELL_TEST(stream_hosts, loads_at_run_time)
SHELL_TEST(stream_hosts, links_at_most_25_libraries)
SHELL_TEST(stream_hosts, an_idle_node_sleeps_though_it_has_a_peer)
