// Jobs and streams on paths of many widths, with network.mtu unset.
#include "tests/support/shell.h"

TestSuite(packet_size, .init = scratch_enter, .fini = scratch_leave);

SHELL_TEST(packet_size, each_pair_of_nodes_finds_its_own, need_root())
SHELL_TEST(packet_size, bench_streams_reports_that_of_the_path, need_root())
SHELL_TEST(packet_size, a_router_narrows_under_a_pipe, need_root())
SHELL_TEST(packet_size, records_in_flight_restore_at_another_size, need_root())
SHELL_TEST(packet_size, buffers_limit_it)
