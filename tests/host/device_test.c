// Hosts and ports by themselves, through port-probe.
#include "drivers/host/pages.h"
#include "tests/support/shell.h"

static void need_hugepages(void) {
	if (pages_free(-1, PAGE_HUGE) < 64 * MIB)
		cr_skip_test("needs 64 MiB of hugepages");
}

TestSuite(device, .init = scratch_enter, .fini = scratch_leave);

SHELL_TEST(device, memif_outlives_its_peer_at_either_end)
SHELL_TEST(device, memif_serves_the_driver_of_dpdk)
SHELL_TEST(device, net_memif_takes_jumbo_frames_and_waits_for_its_server)
SHELL_TEST(device, memif_keeps_the_last_frames_of_a_departed_peer)
SHELL_TEST(device, memif_refuses_a_second_copy_and_leaves_no_file)
SHELL_TEST(device, kernel_carries_every_size_on_loopback)
SHELL_TEST(device, runs_for_an_ordinary_user_on_small_pages, need_root())
SHELL_TEST(device, names_what_it_cannot_have)
SHELL_TEST(device, takes_the_eal_options_of_other_dpdk_programs)
SHELL_TEST(device, chooses_rss_where_the_device_has_it)
SHELL_TEST(device, vhost_meets_virtio_user, need_hugepages())
SHELL_TEST(device, af_packet_shares_queues_tags_and_takes_jumbo_frames, need_root())
SHELL_TEST(device, af_xdp_talks_to_the_kernel_and_restarts_after_a_kill, need_root())
SHELL_TEST(device, answers_ping_and_reports_a_silent_neighbour, need_root(), need_program("ping"))
SHELL_TEST(device, kernel_reports_a_narrow_route, need_root())
