#include "tests/support/shell.h"

#include <criterion/criterion.h>

TestSuite(doctor, .init = scratch_enter, .fini = scratch_leave);
TestSuite(topology, .init = scratch_enter, .fini = scratch_leave);

#define MACHINE "source $SOURCE/tests/host/fake_machine.sh\n"
#define READY MACHINE "fake_nic 0000:3b:00.0 0x8086 vfio-pci 7\n"

Test(doctor, passes_a_ready_host_and_changes_nothing) {
	expect_success(READY "cp -a machine before; examine 0\n"
	                     "exits 1 grep -E 'warning|failure' report.txt\n"
	                     "says report.txt 'ok +hugepages .* on NUMA node 1'\n"
	                     "diff -r --no-dereference before machine");
}

Test(doctor, gives_a_command_for_each_fault) {
	expect_success(MACHINE
	               "fake_nic 0000:3b:00.0 0x8086 ice 7 eth1\n"
	               "fake_hugepages 512 1\n"
	               "rm -r machine/sys/class/iommu machine/sys/bus/pci/drivers\n"
	               "put proc/self/limits 'Max locked memory 65536 65536 bytes'\n"
	               "put sys/devices/system/cpu/cpu5/cpufreq/scaling_governor powersave\n"
	               "put sys/bus/pci/devices/0000:3b:00.0/current_link_width 4\n"
	               "put sys/bus/pci/devices/0000:3b:00.0/device 0x1592\n"
	               "exits 1 weir doctor job.yaml --root machine --json >report.json\n"
	               "jq -r '.checks[] | select(.status != \"ok\") | \"\\(.status) \\(.check) "
	               "\\(.fix)\"' report.json >faults\n"
	               "says faults 'failure iommu .*intel_iommu=on'\n"
	               "says faults 'failure vfio sudo modprobe vfio-pci'\n"
	               "says faults 'failure driver .*eth1 down.*--bind=vfio-pci 0000:3b:00.0'\n"
	               "says faults 'failure firmware sudo apt-get'\n"
	               "says faults 'failure hugepages echo [0-9]+ . sudo tee .*/node1/hugepages'\n"
	               "says faults 'failure memlock sudo prlimit'\n"
	               "says faults 'warning governor echo performance'\n"
	               "says faults 'warning pcie sudo'\n"
	               "exits 1 grep null faults");
}

Test(doctor, never_advises_unbinding_the_default_route) {
	expect_success(
		MACHINE
		"fake_nic 0000:3b:00.0 0x8086 i40e 7 eth1\n"
		"keeps() {\n"
		"  examine 1; says report.txt \"$1\"; weir doctor --root machine >>report.txt\n"
		"  exits 1 grep -E 'devbind|link set' report.txt\n"
		"}\n"
		"fake_default_route eth1; keeps 'carries the default route'\n"
		// Under a VLAN on a bond.
		"put sys/class/net/eth1/upper_bond0 ''; put sys/class/net/bond0/upper_bond0.5 ''\n"
		"fake_default_route bond0.5; keeps 'carries the default route'\n"
		"rm machine/proc/net/route\n"
		"put proc/net/ipv6_route '0000 00 0000 00 fe80 00000400 00000001 00000000 00000003 "
		"eth1'\n"
		"keeps 'carries the default route'\n"
		// On the card's other port, in the same IOMMU group.
		"rm machine/proc/net/ipv6_route\n"
		"fake_nic 0000:3b:00.1 0x8086 i40e 7 eth2; fake_default_route eth2\n"
		"keeps 'shares group 7 with 0000:3b:00.1'");
}

Test(doctor, keeps_mlx5_on_its_kernel_driver) {
	expect_success(
		MACHINE
		"fake_nic 0000:3b:00.0 0x15b3 mlx5_core 7 eth1\n"
		"examine 1; says report.txt 'modprobe -a ib_uverbs mlx5_ib'\n"
		"exits 1 grep vfio report.txt\n"
		"put sys/bus/pci/devices/0000:3b:00.0/infiniband_verbs/uverbs0 ''; examine 0\n"
		"ln -sfn ../../drivers/vfio-pci machine/sys/bus/pci/devices/0000:3b:00.0/driver\n"
		"examine 1; says report.txt 'bind=mlx5_core'");
}

Test(doctor, only_warns_of_what_the_job_can_do_without) {
	expect_success(MACHINE
	               "fake_hugepages 0 0; two_nodes 'device: memif' 'device: memif'\n"
	               "examine 0; says report.txt 'warning +hugepages +[0-9]+ bytes short'\n"
	               "exits 1 weir doctor job.yaml --root machine -D placement.page-size=2mb");
}

Test(doctor, reads_this_machine) {
	expect_success(
		"weir doctor --json | jq -e '.ok and any(.checks[]; .check == \"hugepages\")'\n"
		"weir topology --json | jq -e '.placements[-1].workers | length == 1'");
	expect_exit(2, "holds no sys", "weir doctor --root .");
}

Test(topology, describes_the_machine) {
	expect_success(READY "weir topology --root machine >report.txt\n"
	                     "says report.txt 'NUMA node 1: CPUs 4-7,12-15, 64 GiB'\n"
	                     "says report.txt 'distances: 21 10'\n"
	                     "says report.txt '512 of 512 free at 2 MiB'\n"
	                     "says report.txt 'L3 group 0: CPUs 0-3,8-11, 32 MiB'\n"
	                     "says report.txt '.0,8. .1,9.'\n"
	                     "says report.txt 'NIC 0000:3b:00.0 .8086:1572.: driver vfio-pci, NUMA "
	                     "node 1, x8 at 8'");
}

Test(topology, takes_whole_cores_near_the_nic_first) {
	expect_exit(
		0, "[4,5]\n[4,5,6,7,0,1]\n[4,5,6,7,0,1,2,3,12]\n[9,15]\n",
		READY
		"places cpu; places cpu -D nodes.a.workers=6; places cpu -D nodes.a.workers=9\n"
		"places cpu -D nodes.a.cpus=9,15");
}

Test(topology, gives_nodes_on_one_machine_different_cores) {
	expect_exit(
		0, "[[0,1,2],[3,4,5]]",
		MACHINE "two_nodes 'device: memif, workers: 3' 'device: memif, workers: 3'\n"
			"weir topology job.yaml --root machine --json | jq -c '[.placements[] | "
			"[.workers[].cpu]]'");
}

Test(topology, places_each_part_by_itself_and_notes_the_cost) {
	expect_exit(
		0, "[0,1]\n[1,1]\n[0,0]\n[1,1]\n",
		READY
		"set -- -D placement.workers=far -D placement.tx-pool=far -D placement.state=1\n"
		"for field in cpu rx_pool tx_pool state; do places $field \"$@\"; done\n"
		"weir topology job.yaml --root machine \"$@\" >report.txt\n"
		"says report.txt \"2 of 2 workers are away from the NIC's NUMA node, 1\"\n"
		"says report.txt 'a pool is on another NUMA node'");
}

Test(topology, refuses_the_impossible) {
	expect_success(
		READY
		"refused() { exits 2 weir topology job.yaml --root machine \"${@:2}\" 2>why; says "
		"why \"$1\"; }\n"
		"refused 'placement.rx-pool: this process has no NUMA node 2' -D "
		"placement.rx-pool=2\n"
		"refused 'not within this process.s CPUs, 0-15' -D nodes.a.cpus=15-16\n"
		"refused 'CPU 4 is not on NUMA node 0' -D nodes.a.cpus=3-4 -D placement.workers=0\n"
		"put sys/bus/pci/devices/0000:3b:00.0/numa_node -1\n"
		"refused 'NUMA node is unknown' -D placement.workers=far");
}

Test(topology, stays_within_the_cpuset) {
	expect_success("last=$(weir topology --json | jq -r .allowed_cpus | grep -oE '[0-9]+$')\n"
	               "taskset -c $last weir topology --workers 2 --json >report.json\n"
	               "jq -e \"[.placements[-1].workers[].cpu] == [$last, $last]\" report.json\n"
	               "says report.json '2 workers take turns on 1 CPU'");
}
