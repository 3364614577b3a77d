// Hosts and ports by themselves, through port-probe.
#include "drivers/host/pages.h"
#include "tests/support/shell.h"

#include <criterion/criterion.h>

TestSuite(device, .init = scratch_enter, .fini = scratch_leave);

#define MEMIF "two_nodes 'device: memif' 'device: memif'\n"
#define VETH(a, b) \
	"new_host a; new_host b; cable a eth0 b eth0\n" \
	"two_nodes 'address: 10.0.0.1, device: \"" a "\"' 'address: 10.0.0.2, device: \"" b \
	"\"'\n"
#define PACKET "net_af_packet0,iface=eth0"
#define XDP "net_af_xdp0,iface=eth0"

Test(device, memif_outlives_its_peer_at_either_end) {
	// Set KILLS for a longer trial.
	expect_success(
		MEMIF
		"for survivor in 0 1; do\n"
		"  port-probe job.yaml $survivor -1000000000 nodes.{a,b}.workers=2 & keep=$!\n"
		"  for _ in $(seq ${KILLS:-4}); do\n"
		"    : >peer\n"
		"    port-probe job.yaml $((1 - survivor)) -500 nodes.{a,b}.workers=2 >peer &\n"
		"    eventually grep echoed peer; kill -9 $!; wait $! || true\n"
		"  done\n"
		"  kill $keep; wait $keep\n"
		"done; echo_between 100");
}

Test(device, memif_serves_the_driver_of_dpdk) {
	expect_success(
		MEMIF
		"port-probe job.yaml 0 -1000000000 nodes.a.address=10.0.0.1 "
		"nodes.b.address=10.0.0.2 >first &\n"
		"server=$!; eventually grep '^worker' first\n"
		"claim=$(find /proc/$server/fd -lname '*.server' -printf %%l)\n"
		"driver=\"'net_memif0,role=client,socket-abstract=no,socket=${claim%%.server}'\"\n"
		"two_nodes 'address: 10.0.0.1' \"address: 10.0.0.2, device: $driver\"\n"
		"timeout 20 port-probe job.yaml 1 2000 | grep echoed; kill $server; wait $server");
}

Test(device, net_memif_takes_jumbo_frames_and_waits_for_its_server) {
	expect_success("wire=net_memif0,socket=$PWD/wire,socket-abstract=no\n"
	               "two_nodes \"address: 10.0.0.1, device: '$wire', workers: 2\" \\\n"
	               "  \"address: 10.0.0.2, device: '$wire,role=server,mac=02:00:00:00:00:02', "
	               "workers: 2\"\n"
	               "exits 2 port-probe job.yaml 0 0 network.mtu=9000 "
	               "nodes.a.device=$wire,bsize=4096 2>why\n"
	               "says why 'bsize of 9018 or more'\n"
	               "port-probe job.yaml 0 -1000000000 network.mtu=9000 >client & client=$!\n"
	               "eventually grep '^worker' client\n"
	               "timeout 20 port-probe job.yaml 1 1000 network.mtu=9000 | grep echoed\n"
	               "kill $client; wait $client");
}

Test(device, memif_keeps_the_last_frames_of_a_departed_peer) {
	expect_success(
		MEMIF
		"for reader in 0 1; do\n"
		"  : >heard; port-probe job.yaml $reader -500 >heard & stays=$!\n"
		"  port-probe job.yaml $((1 - reader)) -1 & leaves=$!\n"
		"  eventually grep echoed heard\n"
		"  kill -STOP $leaves $stays; kill $leaves; kill -CONT $leaves; wait $leaves\n"
		"  sleep 0.3; kill -CONT $stays; eventually grep farewell heard; kill $stays; wait "
		"$stays\n"
		"done");
}

Test(device, memif_refuses_a_second_copy_and_leaves_no_file) {
	expect_success(MEMIF
	               "port-probe job.yaml 0 -1 >first 2>&1 & eventually grep '^worker' first\n"
	               "claim=$(find /proc/$!/fd -lname '*.server' -printf %%l)\n"
	               "test -S ${claim%%.server}; test $(stat -c %%a ${claim%%/*}) = 700\n"
	               "exits 1 port-probe job.yaml 0 0 2>second; says second 'already running'\n"
	               "test -S ${claim%%.server}; kill $!; wait $!; says first 'nothing is at the "
	               "other end'\n"
	               "test ! -e $claim; test ! -e ${claim%%.server}");
}

Test(device, kernel_carries_every_size_on_loopback) {
	expect_success("two_nodes 'address: 127.0.7.1' 'address: 127.0.7.2, workers: 2'\n"
	               "echo_between 5000; echo_between 1000 network.mtu=9000");
}

Test(device, runs_for_an_ordinary_user_on_small_pages) {
	need_root();
	expect_exit(
		0, "page 4096", MEMIF "as_nobody port-probe job.yaml 0 0 placement.page-size=4kb");
}

Test(device, names_what_it_cannot_have) {
	expect_success(
		MEMIF
		"refused() { exits $1 port-probe job.yaml 0 0 \"${@:3}\" 2>why; says why \"$2\"; "
		"}\n"
		"refused 2 'pages are 4 KiB, 2 MiB or 1 GiB' placement.page-size=8kb\n"
		"refused 2 'no NUMA node 63' placement.state=63\n"
		"two_nodes 'address: 192.0.2.77' 'address: 192.0.2.78'\n"
		"refused 2 '192.0.2.77 is not an address of this machine'\n"
		"refused 2 'no PCI device 7fff:ff:1f.7' nodes.a.device=7fff:FF:1f.7\n"
		"refused 2 'no interface absent0' nodes.a.device=net_af_packet0,iface=absent0\n"
		"refused 1 'cannot make the device net_absent0: .+' nodes.a.device=net_absent0\n"
		"refused 1 'DPDK did not start: .*channel' nodes.a.device=net_null0 "
		"'nodes.a.eal=-n 0'");
}

Test(device, takes_the_eal_options_of_other_dpdk_programs) {
	expect_success(
		MEMIF
		"port-probe job.yaml 0 0 'nodes.a.eal=--no-pci --no-huge -m64 --no-shconf' 2>log\n"
		"says log 'EAL arguments: .*\\) --no-telemetry --no-pci --no-huge -m64 "
		"--no-shconf$'\n"
		"for lcores in '-l 0-1' -c3 --lcores=0 '-n 4 --main-lcore 1'; do\n"
		"  exits 2 port-probe job.yaml 0 0 \"nodes.a.eal=$lcores\" 2>log; says log cpus\n"
		"done\n"
		"if port-probe job.yaml 0 0 nodes.a.eal=--bogus >log 2>&1; then exit 1; fi\n"
		"says log 'DPDK did not start'; says log '(unknown|unrecognized).*--bogus'");
}

Test(device, chooses_rss_where_the_device_has_it) {
	expect_exit(
		0, "3 workers on 3 queues, steered by RSS",
		"two_nodes 'address: 10.0.0.1, device: net_null0, workers: 3' 'address: 10.0.0.2'\n"
		"port-probe job.yaml 0 0");
}

Test(device, vhost_meets_virtio_user) {
	if (pages_free(-1, PAGE_HUGE) < 64 * MIB)
		cr_skip_test("needs 64 MiB of hugepages");
	expect_success("two_nodes 'address: 10.0.0.1, device: \"net_vhost0,iface=wire\"' \\\n"
	               "  'address: 10.0.0.2, device: \"net_virtio_user0,path=wire\"'\n"
	               "port-probe job.yaml 0 -1 & eventually test -S wire\n"
	               "timeout 60 port-probe job.yaml 1 1000 | grep echoed; kill $!; wait $!");
}

Test(device, af_packet_shares_queues_tags_and_takes_jumbo_frames) {
	need_root();
	expect_exit(
		0, "3 workers on 1 queue, steered by software hand-off",
		VETH(PACKET ",qpairs=1",
	             PACKET) "echo_between 1000 nodes.{a,b}.workers=3 nodes.{a,b}.vlan=7\n"
			     "exits 2 on a port-probe job.yaml 0 0 network.mtu=9000 2>why\n"
			     "says why 'the MTU of eth0 is 1500'\n"
			     "on a ip link set eth0 mtu 9000; on b ip link set eth0 mtu 9000\n"
			     "echo_between 1000 network.mtu=9000");
}

Test(device, af_xdp_talks_to_the_kernel_and_restarts_after_a_kill) {
	need_root();
	expect_success(VETH(
		XDP,
		"kernel") "on b ip address add 10.0.0.2/24 dev eth0\n"
	                  "start_on a port-probe job.yaml 0 -1 >first; eventually grep '^worker' "
	                  "first\n"
	                  "kill -9 $!; wait $! || true\n"
	                  "echo_between 1000 nodes.a.workers=2\n"
	                  "on a ip link set eth0 mtu 9000\n"
	                  "exits 2 on a port-probe job.yaml 0 0 network.mtu=9000 2>why; says why "
	                  "'must fit a page'\n"
	                  "on a ip route add default dev eth0\n"
	                  "exits 2 on a port-probe job.yaml 0 0 2>why; says why 'default route'");
}

Test(device, answers_ping_and_reports_a_silent_neighbour) {
	need_root();
	need_program("ping");
	expect_exit(
		0, "trouble: 10.0.0.2 does not answer ARP",
		VETH(PACKET, "kernel") "on b ip address add 10.0.0.9/24 dev eth0\n"
				       "start_on a port-probe job.yaml 0 -1; eventually on b ping "
				       "-c 1 -W 0.1 10.0.0.1\n"
				       "for size in 0 57 1472; do on b ping -c 3 -i 0.02 -s $size "
				       "-p a5 10.0.0.1 >said\n"
				       "  says said ' 3 received'; exits 1 grep -iE 'wrong|bad' "
				       "said; done\n"
				       "kill $!; wait $!");
}

Test(device, kernel_reports_a_narrow_route) {
	need_root();
	expect_exit(
		0, "the path's MTU is below network.mtu",
		VETH("kernel", "kernel") "on a ip address add 10.0.0.1/24 dev eth0\n"
					 "on a ip route add 10.0.0.2 dev eth0 mtu 1200\n"
					 "start_on a port-probe job.yaml 0 -1 >said; eventually "
					 "grep '^worker' said\n"
					 "sleep 0.2; kill $!; wait $!; cat said");
}
