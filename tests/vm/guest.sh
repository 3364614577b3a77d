# shellcheck shell=bash
# What only a machine with PCI NICs, an IOMMU and two NUMA nodes can show. Run by boot.sh.
# shellcheck source=tests/support/functions.sh
source "$SOURCE/tests/support/functions.sh"
cd /tmp

near=0000:00:04.0 # has no NUMA node
far=0000:81:00.0  # is on node 1
two_nodes "address: 10.0.0.1, device: '$near'" "address: 10.0.0.2, device: '$far'"

step() {
	echo "== $*"
}

# reserve NODE PAGES
reserve() {
	echo "$2" >"/sys/devices/system/node/node$1/hugepages/hugepages-2048kB/nr_hugepages"
}

step "doctor and run name what a fresh machine lacks"
exits 1 weir doctor job.yaml --node b >doctor.txt
says doctor.txt "failure +driver +e1000e"
says doctor.txt "dpdk-devbind.py --bind=vfio-pci $far"
exits 1 port-probe job.yaml 1 0 2>error.txt
says error.txt "has the driver e1000e"

for nic in $near $far; do
	echo "$nic" >"/sys/bus/pci/devices/$nic/driver/unbind"
	echo vfio-pci >"/sys/bus/pci/devices/$nic/driver_override"
	echo "$nic" >/sys/bus/pci/drivers_probe
done
reserve 0 150
exits 1 port-probe job.yaml 1 0 2>error.txt
says error.txt "[0-9]+ bytes short of 2 MiB hugepages on NUMA node 1"

step "without hugepages, other devices still get the placement asked for"
port-probe job.yaml 0 0 nodes.a.device=net_null0 placement.workers=0 placement.rx-pool=1 \
	placement.tx-pool=1 >places.txt 2>&1
says places.txt "using ordinary pages"
says places.txt "node 0 rx 1 tx 1 state 0 nic -1 page 4096"

step "nodes that start together and race for too few hugepages all run"
reserve 0 12
racers=()
for _ in 1 2 3 4; do
	port-probe job.yaml 0 0 nodes.a.device=net_null0 >>race.txt 2>&1 &
	racers+=($!)
done
for racer in "${racers[@]}"; do wait "$racer"; done
says race.txt "page 2097152"
reserve 0 150

step "the doctor's command supplies the pages"
{ weir doctor job.yaml --node b --json || true; } |
	jq -r '.checks[] | select(.check == "hugepages") | .fix | sub("sudo "; "")' | bash
weir doctor job.yaml --node b
port-probe job.yaml 1 0 >places.txt 2>&1 || { cat places.txt && false; }
says places.txt "cpu [23] node 1 rx 1 tx 1 state 1 nic 1 page 2097152"
reserve 1 150

step "topology"
weir topology
weir topology --json | jq -Me '[.numa_nodes[].distances] == [[10, 20], [20, 10]] and
	[.nics[].node] == [null, 1] and .placements[1].workers[0].node == 1'

step "the kernel confirms a placement that is bad in every way"
port-probe job.yaml 1 0 placement.workers=far placement.rx-pool=near placement.tx-pool=far \
	placement.state=1 >places.txt 2>&1
says places.txt "cpu [01] node 0 rx 1 tx 0 state 1 nic 1"
says places.txt "away from the NIC's NUMA node"

step "an ordinary user is told of the memlock limit, and then can run"
chmod a+rw /dev/vfio/*
exits 1 as_nobody port-probe job.yaml 1 0 2>error.txt
says error.txt "memlock limit is [0-9]+ bytes short"
(ulimit -l unlimited && as_nobody port-probe job.yaml 1 0)

step "datagrams of every size cross, with jumbo frames, a VLAN and two workers"
echo_between 300 network.mtu=9000 nodes.{a,b}.vlan=7 nodes.{a,b}.workers=2

step "a verified job runs from one NUMA node's NIC to the other's"
run_both | grep "finished with 200000 records"

step "and with jumbo frames, two workers a node and far pools"
run_both -D network.mtu=9000 -D nodes.a.workers=2 -D nodes.b.workers=2 -D placement.rx-pool=far |
	grep "finished with 200000 records"

step "the kernel confirms every placement of a sweep over local and remote pools"
cat >pools.yaml <<SWEEP
job: job.yaml
repeats: 1
fixed: {--seconds: 0.2}
matrix: {placement.rx-pool: [near, far], placement.tx-pool: [0, 1]}
SWEEP
weir bench sweep pools.yaml --node a,b
holds pools.results/results.json '[.cells[].rig[].workers[0] | [.cpu_node, .rx_pool_node, .tx_pool_node]] ==
	[[0,0,0], [1,1,0], [0,0,1], [1,1,1], [0,1,0], [1,0,0], [0,1,1], [1,0,1]]
	and all(.cells[]; .median > 0) and (.caveats | length == 1 and (.[0] | test("emulated.*no NUMA or DMA")))'

step "raw frames at a share of the link's speed"
raw_between --rate 1% --frame-size 1518 --both-ways --seconds 0.5
holds result.json '.link_gbps == 1 and .frames_received > 0 and .rig[1].device.driver == "net_e1000_em"
	and (.link.frames_per_second / .asked_frames_per_second | round) == 100'

step "a DPDK node and a kernel node share a VLAN"
echo >"/sys/bus/pci/devices/$near/driver_override"
echo $near >"/sys/bus/pci/devices/$near/driver/unbind"
echo $near >/sys/bus/pci/drivers_probe
ip link set eth0 up
ip link add link eth0 name tagged up type vlan id 7
ip address add 10.0.0.1/24 dev tagged
run_both -D nodes.a.device=kernel -D nodes.b.vlan=7 | grep "finished with 200000 records"
