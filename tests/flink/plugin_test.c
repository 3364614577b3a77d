// The plug-in for Flink, in real TaskManagers.
#include "tests/support/shell.h"

TestSuite(flink_plugin, .init = scratch_enter, .fini = scratch_leave);

static void need_flink(void) {
	need_root();
	if (!shell_succeeds("have_flink"))
		cr_skip_test("needs Flink 2.2: set FLINK_HOME, or install micromamba");
}

SHELL_TEST(flink_plugin, jobs_give_the_same_results_as_on_netty, need_flink())
SHELL_TEST(flink_plugin, a_dpdk_device_and_the_kernel_carry_a_hybrid_shuffle, need_flink())
SHELL_TEST(flink_plugin, jobs_stay_exact_through_kills_loss_and_a_rescale, need_flink())
SHELL_TEST(flink_plugin, one_host_shares_memory_and_cancelled_jobs_leak_nothing, need_flink())
SHELL_TEST(flink_plugin, what_is_unsafe_or_unsupported_is_refused_by_name, need_flink())
SHELL_TEST(flink_plugin, overfilled_buffers_shorten_the_backlog, need_flink())
