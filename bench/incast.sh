#!/usr/bin/env bash
# Seven senders into one receiver, through a token bucket with a shallow queue.
# DEVICES, MEGABITS, QUEUE, ROUNDS and RUN_SECONDS change the defaults.
RUN_SECONDS=${RUN_SECONDS:-2} ROUNDS=${ROUNDS:-3}
# shellcheck source=bench/rig.sh
source "$(dirname "$0")/rig.sh"
megabits=${MEGABITS:-500}
frame=1494 # holds one record of 1400 bytes, as the token bucket counts it

sent_by_each() {
	on switch ip -json -stats link show |
		jq -c '[.[] | select(.ifname | test("to-n[1-7]")) | .stats64.rx.bytes]'
}

round() {
	local before
	before=$(sent_by_each)
	start_nodes
	sleep "$seconds"
	kill "${node_pid[n0]}"
	nodes_exit 1
	jq -c --argjson before "$before" --argjson after "$(sent_by_each)" "
		[range(7) | \$after[.] - \$before[.]] as \$sent |
		[.stages[1].records_in * $frame * 8 / .seconds / ${megabits}e6,
		 .network.frames_resent / .network.frames_sent,
		 pow(\$sent | add; 2) / 7 / (\$sent | map(. * .) | add)]" summary.json
}

printf "%s Mb/s, queue %s\tfilled\tresent\tJain's index\n" "$megabits" "${QUEUE:=32kb}" >results
for device in ${DEVICES:-af_packet kernel}; do
	(
		cluster "$device" 8
		stages 'name: make, op: generate, record-size: 1400, nodes: [n1, n2, n3, n4, n5, n6, n7]' \
			'name: check, op: verify, from: make, nodes: [n0]'
		bottleneck n0 "${megabits}mbit" "$QUEUE"
		repeat round | statistics "[\"$device\", (column(0, 1) | median * 100 | \"\(places(2))%\"),
			(column(2) | median | places(4))] | @tsv"
	) >>results
done
table <results
