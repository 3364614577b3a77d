# shellcheck shell=bash
# Jobs across test hosts (see network.sh), for the tests and the benchmarks. Needs root.

declare -A node_pid

# cluster DEVICE COUNT: hosts n0, n1... on a switch, and a job.yaml that has them as its nodes.
# DEVICE is kernel or af_packet. Offloads are off, so the switch sees each frame as a wire would.
cluster() {
	local device=$1 hosts host number=0
	mapfile -t hosts < <(seq -f 'n%g' 0 $(($2 - 1)))
	lan "${hosts[@]}"
	[ "$device" = kernel ] || device="'net_$device""0,iface=eth0'"
	printf 'name: cluster-%s\nnodes:\n' $$ >job.yaml
	for host in "${hosts[@]}"; do
		number=$((number + 1))
		on "$host" ethtool -K eth0 tso off gso off tx-udp-segmentation off >/dev/null
		[ "$1" != kernel ] || on "$host" ip address add "10.9.0.$number/24" dev eth0
		echo "- {name: $host, address: 10.9.0.$number/24, device: $device}" >>job.yaml
	done
}

# stages STAGE...: ends job.yaml with these stages, each the inside of a mapping.
stages() {
	echo 'settings: {security.trusted-network: true, web.address: off}'
	echo 'stages:'
	printf -- '- {%s}\n' "$@"
} >>job.yaml

node_names() {
	sed -n 's/^- {name: \(n[0-9]*\), address.*/\1/p' job.yaml
}

# start_node NAME [OPTION]...: its messages go to NAME.log.
start_node() {
	start_on "$1" weir run job.yaml --node "$@" --summary summary.json 2>>"$1.log"
	node_pid[$1]=$!
}

start_nodes() {
	for name in $(node_names); do start_node "$name" "$@"; done
}

# nodes_exit STATUS
nodes_exit() {
	local name status
	for name in $(node_names); do
		status=0
		wait "${node_pid[$name]}" || status=$?
		[ $status = "$1" ] || {
			echo "node $name ended with $status, not $1" >&2
			tail n*.log >&2
			return 1
		}
	done
}

run_nodes() {
	start_nodes "$@"
	nodes_exit 0
}

# kill_node NAME: fails if it had ended by itself.
kill_node() {
	local status=0
	kill -9 "${node_pid[$1]}" || true
	wait "${node_pid[$1]}" 2>/dev/null || status=$?
	[ $status = 137 ] || tail "$1.log" >&2
	[ $status = 137 ]
}

# bottleneck HOST RATE QUEUE: limits the switch's port toward the host, in tc's units.
bottleneck() {
	on switch tc qdisc replace dev "to-$1" root tbf rate "$2" burst 16kb limit "$3"
}

# logged FILTER: the highest such number in the records under checkpoints/, or 0.
logged() {
	{ awk 'FNR > 1' checkpoints/*/log/???????????? || true; } 2>/dev/null |
		jq -s "map($1 // 0) | max // 0"
}

# log_has_passed FILTER NUMBER
log_has_passed() {
	[ "$(logged "$1")" -gt "$2" ]
}
