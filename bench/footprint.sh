#!/usr/bin/env bash
# What a default two-node job over memif takes to start and to idle, and what a stalled consumer
# costs its neighbour on the same link.
# shellcheck source=bench/rig.sh
source "$(dirname "$0")/rig.sh"

memory_mib() {
	awk '/^(VmRSS|HugetlbPages):/ { kib += $2 } END { printf "%.1f", kib / 1024 }' "/proc/$1/status"
}

cpu_nanoseconds() {
	cat "/proc/$1"/task/*/schedstat | awk '{ sum += $1 } END { printf "%.0f", sum }'
}

whole_run() {
	local start=$EPOCHREALTIME
	weir run job.yaml -D stages.make.records=1 2>/dev/null
	echo "[$start, $EPOCHREALTIME]"
}

one_flow=('name: make, op: generate, nodes: [a]' 'name: drop, op: discard, from: make, nodes: [b]')
memif_job "${one_flow[@]}"
repeat whole_run | statistics '"a job of one record, start to exit: \(map(.[1] - .[0]) | median * 1000 | round) ms"'

declare -A pid before
for node in a b; do
	weir run job.yaml --node $node -D stages.make.rate=0.001 2>/dev/null &
	pid[$node]=$!
done
sleep 1
for node in a b; do before[$node]=$(cpu_nanoseconds "${pid[$node]}"); done
sleep 4
for node in a b; do
	echo "idle node $node: $(jq -n "($(cpu_nanoseconds "${pid[$node]}") - ${before[$node]}) / 4e5 | round / 100")%" \
		"of a core, $(memory_mib "${pid[$node]}") MiB"
done
kill "${pid[a]}"
wait "${pid[@]}" || true

stalled_flow=('name: more, op: generate, nodes: [a]'
	'name: stall, op: throttle, from: more, delay: 1h, nodes: [b]'
	'name: end, op: discard, from: stall, nodes: [b]')
flow_rate() {
	memif_job "$@"
	run_for 0.9 | jq '(.stages[] | select(.name == "drop").records_in) / .seconds'
}
both() {
	echo "[$(flow_rate "${one_flow[@]}"), $(flow_rate "${one_flow[@]}" "${stalled_flow[@]}")]"
}
repeat both | statistics '"a flow beside a stalled one keeps \(ratio(1; 0) * 100 | round)% of its rate"'

weir run job.yaml --node a 2>/dev/null &
pid[a]=$!
weir run job.yaml --node b 2>/dev/null &
pid[b]=$!
for at in 1 4; do
	sleep $((at == 1 ? 1 : 3))
	echo "stalled for $at s: a holds $(memory_mib "${pid[a]}") MiB, b $(memory_mib "${pid[b]}") MiB"
done
kill "${pid[a]}"
wait "${pid[@]}" || true
