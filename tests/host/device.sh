# shellcheck shell=bash
# Hosts and ports by themselves, through support/port_probe.c.

memif_nodes() {
	two_nodes 'device: memif' 'device: memif'
}

# veth_nodes DEVICE DEVICE: the nodes a and b, on two hosts that a veth pair joins.
veth_nodes() {
	new_host a
	new_host b
	cable a eth0 b eth0
	two_nodes "address: 10.0.0.1, device: '$1'" "address: 10.0.0.2, device: '$2'"
}

# Set KILLS for a longer trial.
memif_outlives_its_peer_at_either_end() {
	memif_nodes
	for survivor in 0 1; do
		port-probe job.yaml $survivor -1000000000 nodes.{a,b}.workers=2 &
		keep=$!
		for _ in $(seq "${KILLS:-4}"); do
			: >peer
			port-probe job.yaml $((1 - survivor)) -500 nodes.{a,b}.workers=2 >peer &
			eventually grep echoed peer
			kill -9 $!
			wait $! || true
		done
		kill $keep
		wait $keep
	done
	echo_between 100
}

memif_serves_the_driver_of_dpdk() {
	memif_nodes
	port-probe job.yaml 0 -1000000000 nodes.a.address=10.0.0.1 nodes.b.address=10.0.0.2 >first &
	server=$!
	eventually grep '^worker' first
	claim=$(find /proc/$server/fd -lname '*.server' -printf %l)
	driver="'net_memif0,role=client,socket-abstract=no,socket=${claim%.server}'"
	two_nodes 'address: 10.0.0.1' "address: 10.0.0.2, device: $driver"
	timeout 20 port-probe job.yaml 1 2000 | grep echoed
	kill $server
	wait $server
}

net_memif_takes_jumbo_frames_and_waits_for_its_server() {
	wire=net_memif0,socket=$PWD/wire,socket-abstract=no
	two_nodes "address: 10.0.0.1, device: '$wire', workers: 2" \
		"address: 10.0.0.2, device: '$wire,role=server,mac=02:00:00:00:00:02', workers: 2"
	exits 2 port-probe job.yaml 0 0 network.mtu=9000 nodes.a.device="$wire",bsize=4096 2>why
	says why 'bsize of 9018 or more'
	port-probe job.yaml 0 -1000000000 network.mtu=9000 >client &
	client=$!
	eventually grep '^worker' client
	timeout 20 port-probe job.yaml 1 1000 network.mtu=9000 | grep echoed
	kill $client
	wait $client
}

memif_keeps_the_last_frames_of_a_departed_peer() {
	memif_nodes
	for reader in 0 1; do
		: >heard
		port-probe job.yaml $reader -500 >heard &
		stays=$!
		port-probe job.yaml $((1 - reader)) -1 &
		leaves=$!
		eventually grep echoed heard
		kill -STOP $leaves $stays
		kill $leaves
		kill -CONT $leaves
		wait $leaves
		sleep 0.3
		kill -CONT $stays
		eventually grep last_frame heard
		kill $stays
		wait $stays
	done
}

memif_refuses_a_second_copy_and_leaves_no_file() {
	memif_nodes
	port-probe job.yaml 0 -1 >first 2>&1 &
	eventually grep '^worker' first
	claim=$(find /proc/$!/fd -lname '*.server' -printf %l)
	test -S "${claim%.server}"
	test "$(stat -c %a "${claim%/*}")" = 700
	exits 1 port-probe job.yaml 0 0 2>second
	says second 'already running'
	test -S "${claim%.server}"
	kill $!
	wait $!
	says first 'nothing is at the other end'
	test ! -e "$claim"
	test ! -e "${claim%.server}"
}

kernel_carries_every_size_on_loopback() {
	two_nodes 'address: 127.0.7.1' 'address: 127.0.7.2, workers: 2'
	echo_between 5000
	echo_between 1000 network.mtu=9000
}

runs_for_an_ordinary_user_on_small_pages() {
	memif_nodes
	as_nobody port-probe job.yaml 0 0 placement.page-size=4kb >said
	says said 'page 4096'
}

# refused STATUS PATTERN KEY=VALUE...
refused() {
	exits "$1" port-probe job.yaml 0 0 "${@:3}" 2>why
	says why "$2"
}

names_what_it_cannot_have() {
	memif_nodes
	refused 2 'pages are 4 KiB, 2 MiB or 1 GiB' placement.page-size=8kb
	refused 2 'no NUMA node 63' placement.state=63
	two_nodes 'address: 192.0.2.77' 'address: 192.0.2.78'
	refused 2 '192.0.2.77 is not an address of this machine'
	refused 2 'no PCI device 7fff:ff:1f.7' nodes.a.device=7fff:FF:1f.7
	refused 2 'no interface absent0' nodes.a.device=net_af_packet0,iface=absent0
	refused 1 'cannot make the device net_absent0: .+' nodes.a.device=net_absent0
	refused 1 'DPDK did not start: .*channel' nodes.a.device=net_null0 'nodes.a.eal=-n 0'
}

takes_the_eal_options_of_other_dpdk_programs() {
	memif_nodes
	port-probe job.yaml 0 0 'nodes.a.eal=--no-pci --no-huge -m64 --no-shconf' 2>log
	says log 'EAL arguments: .*\) --no-telemetry --no-pci --no-huge -m64 --no-shconf$'
	for lcores in '-l 0-1' -c3 --lcores=0 '-n 4 --main-lcore 1'; do
		exits 2 port-probe job.yaml 0 0 "nodes.a.eal=$lcores" 2>log
		says log cpus
	done
	if port-probe job.yaml 0 0 nodes.a.eal=--bogus >log 2>&1; then false; fi
	says log 'DPDK did not start'
	says log '(unknown|unrecognized).*--bogus'
}

chooses_rss_where_the_device_has_it() {
	two_nodes 'address: 10.0.0.1, device: net_null0, workers: 3' 'address: 10.0.0.2'
	exits_saying 0 '3 workers on 3 queues, steered by RSS' port-probe job.yaml 0 0
}

vhost_meets_virtio_user() {
	two_nodes 'address: 10.0.0.1, device: "net_vhost0,iface=wire"' \
		'address: 10.0.0.2, device: "net_virtio_user0,path=wire"'
	port-probe job.yaml 0 -1 &
	eventually test -S wire
	timeout 60 port-probe job.yaml 1 1000 | grep echoed
	kill $!
	wait $!
}

af_packet_shares_queues_tags_and_takes_jumbo_frames() {
	veth_nodes net_af_packet0,iface=eth0,qpairs=1 net_af_packet0,iface=eth0
	echo_between 1000 nodes.{a,b}.workers=3 nodes.{a,b}.vlan=7 2>&1 | tee said
	says said '3 workers on 1 queue, steered by software hand-off'
	exits 2 on a port-probe job.yaml 0 0 network.mtu=9000 2>why
	says why 'the MTU of eth0 is 1500'
	on a ip link set eth0 mtu 9000
	on b ip link set eth0 mtu 9000
	echo_between 1000 network.mtu=9000
}

af_xdp_talks_to_the_kernel_and_restarts_after_a_kill() {
	veth_nodes net_af_xdp0,iface=eth0 kernel
	on b ip address add 10.0.0.2/24 dev eth0
	start_on a port-probe job.yaml 0 -1 >first
	eventually grep '^worker' first
	kill -9 $!
	wait $! || true
	echo_between 1000 nodes.a.workers=2
	on a ip link set eth0 mtu 9000
	exits 2 on a port-probe job.yaml 0 0 network.mtu=9000 2>why
	says why 'must fit a page'
	on a ip route add default dev eth0
	exits 2 on a port-probe job.yaml 0 0 2>why
	says why 'default route'
}

answers_ping_and_reports_a_silent_neighbour() {
	veth_nodes net_af_packet0,iface=eth0 kernel
	on b ip address add 10.0.0.9/24 dev eth0
	start_on a port-probe job.yaml 0 -1 >log 2>&1
	eventually on b ping -c 1 -W 0.1 10.0.0.1
	for size in 0 57 1472; do
		on b ping -c 3 -i 0.02 -s $size -p a5 10.0.0.1 >said
		says said ' 3 received'
		exits 1 grep -iE 'wrong|bad' said
	done
	kill $!
	wait $!
	says log 'trouble: 10.0.0.2 does not answer ARP'
}

kernel_reports_a_narrow_route() {
	veth_nodes kernel kernel
	on a ip address add 10.0.0.1/24 dev eth0
	on a ip route add 10.0.0.2 dev eth0 mtu 1200
	start_on a port-probe job.yaml 0 -1 >said 2>&1
	eventually grep '^worker' said
	sleep 0.2
	kill $!
	wait $!
	says said "the path's MTU is below network.mtu"
}
