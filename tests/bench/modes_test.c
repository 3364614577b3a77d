#include "tests/support/shell.h"

TestSuite(bench, .init = scratch_enter, .fini = scratch_leave);

SHELL_TEST(bench, incast_and_all_to_all_send_and_receive_where_they_say)
SHELL_TEST(bench, runs_without_a_job_file_do_not_meet)
SHELL_TEST(bench, latency_counts_a_stall_against_every_probe_that_it_held_up)
SHELL_TEST(bench, latency_under_load_runs_at_that_share_of_the_full_load)
SHELL_TEST(bench, an_interrupted_run_keeps_its_results)
SHELL_TEST(bench, mistakes_are_named)
SHELL_TEST(bench, raw_accounts_for_every_frame_on_several_queues)
SHELL_TEST(bench, raw_fails_if_the_link_goes_down)
SHELL_TEST(bench, raw_reports_exactly_what_the_switch_dropped_each_way, need_root())
SHELL_TEST(bench, raw_finds_a_bottleneck, need_root())
SHELL_TEST(bench, raw_on_kernel_counts_packets_and_blames_the_network, need_root())
SHELL_TEST(bench, raw_times_frames_with_and_without_a_common_clock, need_root())
SHELL_TEST(bench, every_mode_shows_intervals)
SHELL_TEST(bench, rfc2544_finds_a_shaper_and_reports_it, need_root())
SHELL_TEST(bench, raw_agrees_with_testpmd_as_a_mirror, need_root(), need_program("dpdk-testpmd"))
SHELL_TEST(bench, streams_reports_every_figure_on_each_device)
SHELL_TEST(bench, a_dry_run_plans_for_the_derived_mtu)
SHELL_TEST(bench, streams_carries_empty_and_large_messages)
SHELL_TEST(bench, streams_between_hosts_takes_its_flags_from_the_first_node, need_root())
SHELL_TEST(bench, streams_ends_when_either_node_is_interrupted)
