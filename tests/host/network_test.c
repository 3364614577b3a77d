// Verified jobs over each kind of device, between namespaces.
#include "tests/support/shell.h"

#include <criterion/criterion.h>
#include <stdlib.h>

static void enter(void) {
	scratch_enter();
	need_root();
}

TestSuite(network, .init = enter, .fini = scratch_leave);

#define DONE "finished with 200000 records"
#define PACKET "device: \"net_af_packet0,iface=eth0\""
#define XDP "device: \"net_af_xdp0,iface=eth0\""

Test(network, af_packet_with_several_workers_on_a_vlan) {
	expect_exit(
		0, DONE,
		"lan a b\n"
		"two_nodes 'address: 10.0.0.1, vlan: 7, workers: 2, " PACKET "' \\\n"
		"  'address: 10.0.0.2, vlan: 7, workers: 3, " PACKET "'\n"
		// Only tagged frames get through the switch.
		"on switch nft 'table bridge only { chain forward { type filter hook forward "
		"priority 0;"
		" policy drop; vlan id 7 accept; }; }'\n"
		"run_both 2>log; says log 'steering test: frames reach other'");
}

Test(network, af_xdp_at_both_ends) {
	expect_exit(
		0, DONE,
		"new_host a; new_host b; cable a eth0 b eth0\n"
		"two_nodes 'address: 10.0.0.1, " XDP "' 'address: 10.0.0.2, workers: 2, " XDP "'\n"
		"run_both; run_both -D stages.make.record-size=3000 -D stages.make.records=2000");
}

Test(network, dpdk_and_kernel_across_a_router) {
	expect_exit(
		0, DONE "\n" DONE,
		"new_host a; new_host b; new_host router\n"
		"cable a eth0 router to-a; cable b eth0 router to-b\n"
		"on router sysctl -qw net.ipv4.ip_forward=1\n"
		"on router ip address add 10.0.1.254/24 dev to-a\n"
		"on router ip address add 10.0.2.254/24 dev to-b\n"
		"on b ip address add 10.0.2.1/24 dev eth0; on b ip route add default via "
		"10.0.2.254\n"
		"two_nodes 'address: 10.0.1.1/24, gateway: 10.0.1.254, " PACKET "' \\\n"
		"  'address: 10.0.2.1/24, device: kernel, workers: 2'\n"
		"{ run_both; run_both -D stages.make.nodes=b -D stages.check.nodes=a; } >results\n"
		"cat results");
}

// The user is made up, so that no folder of a real one is touched.
Test(network, commands_find_a_job_across_user_namespaces) {
	const struct outcome tried =
		shell("setpriv --reuid=65534 --regid=65534 --clear-groups unshare -r true");
	free(tried.output);
	if (tried.status != 0)
		cr_skip_test("needs user namespaces for ordinary users");
	expect_success(
		"uid=$((3000000 + $$)); trap 'rm -rf /tmp/weir-$uid{,+1}' EXIT\n"
		"user=\"setpriv --reuid=$uid --regid=$uid --clear-groups\"\n"
		"cp \"$(command -v weir)\" .; chmod a+rx .\n"
		"two_nodes 'device: memif' 'device: memif'; sed -i 's/records: 200000/rate: 100/' "
		"job.yaml\n"
		"runs_in() {\n"
		"  $user unshare -r ./weir run job.yaml &\n"
		"  for inside in 'unshare -r' '' 'unshare -r unshare -r' 'unshare --user'; do\n"
		"    eventually $user $inside ./weir top job.yaml --once\n"
		"  done\n"
		"  test $(stat -c %%u:%%a $1) = $uid:700; $user ./weir stop job.yaml; exits 1 wait "
		"$!\n"
		"  rm -r $1\n"
		"}\n"
		"runs_in /tmp/weir-$uid\n"
		"mkdir -m 777 /tmp/weir-$uid; runs_in /tmp/weir-$uid+1; rmdir /tmp/weir-$uid");
}

Test(network, an_ordinary_user_runs_over_memif) {
	expect_success("two_nodes 'device: memif' 'device: memif'; as_nobody weir run job.yaml");
}
