# shellcheck shell=bash
# Jobs and streams on paths of many widths, with network.mtu unset.

# set_mtu HOST MTU [FAR-HOST]: at both ends of its cable.
set_mtu() {
	on "$1" ip link set eth0 mtu "$2"
	on "${3:-switch}" ip link set "to-$1" mtu "$2"
}

# n0 and n1 have jumbo frames, n2 is on an overlay, and packets for n3 above 4321 bytes vanish.
each_pair_of_nodes_finds_its_own() {
	cluster kernel 4
	stages 'name: make, op: generate, records: 8000, record-size: 3000' \
		'name: check, op: verify, from: make, exchange: hash'
	for host in n0 n1 n3; do set_mtu $host 9000; done
	set_mtu n2 1450
	on n1 ip address flush dev eth0
	edit job.yaml '/name: n1/s/kernel/"net_af_packet0,iface=eth0"/'
	on switch nft 'table bridge narrow { chain forward { type filter hook forward priority 0;
		oifname to-n3 ip length gt 4321 drop; }; }'
	run_nodes -D network.shared-memory=false
	jq -e '.stages[1].records_in == 8000' summary.json
	for host in n1 n2 n3; do start_on $host weir ping job.yaml --node $host --json >$host.json; done
	on n0 weir ping job.yaml --node n0 --json | jq -se 'map(.largest_packet) == [9000, 1450, 4321]'
	wait
	jq -se 'map(.largest_packet) == [9000, 9000, 1450]' n3.json
}

bench_streams_reports_that_of_the_path() {
	cluster kernel 2
	stages 'name: make, op: generate' 'name: drop, op: discard, from: make'
	set_mtu n0 9000
	set_mtu n1 1450
	start_on n1 weir bench streams job.yaml --node n1
	on n0 weir bench streams job.yaml --node n0 --seconds 0.05 --json >r.json
	wait $!
	holds r.json '.mtu == 1450'
}

has_arrived() {
	[ "$(stat -c %s out)" -ge "$1" ]
}

# The router answers with ICMP at first, and later drops without a word.
a_router_narrows_under_a_pipe() {
	router_between a b
	for host in a b; do set_mtu $host 9000 router; done
	behind_router a 1
	behind_router b 2
	on a ethtool -K eth0 tx-udp-segmentation off
	on router ip route replace fd00:2::1 dev to-b mtu lock 3000
	head -c 3000000 /dev/urandom >part
	start_on b weir pipe --listen '[::]' --trusted-network >out
	{
		cat part
		eventually has_arrived 3000000
		on router nft 'table ip6 narrow { chain forward { type filter hook forward priority 0;
			ip6 length gt 1300 drop; }; }'
		cat part
	} | on a weir pipe --to fd00:2::1 --trusted-network
	wait $!
	cat part part | cmp - out
}

records_in_flight_restore_at_another_size() {
	cluster kernel 2
	stages 'name: make, op: generate, nodes: [n0], records: 6000, record-size: 2000' \
		'name: slow, op: throttle, nodes: [n1], from: make, exchange: hash, delay: 1ms' \
		'name: check, op: verify, nodes: [n1], from: slow'
	local options=(-D checkpoint.dir=checkpoints -D checkpoint.interval=50ms -D checkpoint.mode=unaligned) seen=0
	for mtu in 9000 1300; do
		for host in n0 n1; do set_mtu $host $mtu; done
		start_nodes "${options[@]}"
		eventually log_has_passed .checkpoint.id $((seen + 2))
		kill_node n0
		kill_node n1
		seen=$(logged .checkpoint.id)
		log_has_passed "select(.checkpoint.id == $seen).checkpoint.in_flight_bytes" 0
	done
	for host in n0 n1; do set_mtu $host 4000; done
	run_nodes "${options[@]}" -D stages.slow.delay=1us
	jq -e '.stages[2].records_in == 6000' summary.json
}

# planned_mtu [OPTION]...
planned_mtu() {
	weir check job.yaml --json "$@" | jq '.settings["network.mtu"]'
}

buffers_limit_it() {
	two_nodes 'address: 127.0.0.1' 'address: 127.0.0.2'
	[ "$(planned_mtu)" = 9000 ]
	[ "$(planned_mtu -D buffers.memory=600KiB)" = 1500 ]
	local wide=(-D stages.make.parallelism=60 -D stages.check.parallelism=40) mtu
	mtu=$(planned_mtu "${wide[@]}")
	[ "$mtu" -gt 1500 ]
	[ "$mtu" -lt 4000 ]
	[ "$(planned_mtu "${wide[@]}" -D network.mtu=9000)" = 9000 ]
}
