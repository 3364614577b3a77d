#!/usr/bin/env bash
# What checkpoints take, over memif. Arguments choose among the parts below.
# shellcheck source=bench/rig.sh
source "$(dirname "$0")/rig.sh"
stored=(-D checkpoint.dir=checkpoints)
periodic='[.[0].checkpoints[] | select(.purpose == "periodic" and .status == "COMPLETED")]'

backpressure() {
	memif_job 'name: make, op: generate, record-size: 16, nodes: [a]' \
		'name: slow, op: throttle, from: make, exchange: hash, delay: 50us, nodes: [b]' \
		'name: drop, op: discard, from: slow, nodes: [b]'
	for mode in aligned unaligned auto; do
		run_for 4 "${stored[@]}" -D checkpoint.interval=200ms -D checkpoint.mode=$mode | statistics "
			(.[0] | .stages[1].records_in * 50e-4 / .seconds | places(1)) as \$busy | $periodic |
			\"$mode behind a consumer of 50 us, \(\$busy)% busy: \(length) checkpoints, median \" +
			\"\(map(.duration_ms) | median | places(1)) ms, longest \(map(.duration_ms) | max | places(1)) ms, \" +
			\"at most \(map(.in_flight_bytes) | max) bytes in flight\""
	done
}

large_state() {
	memif_job 'name: all, op: generate, record-size: 16, keys: 10M, records: 10M, nodes: [a]' \
		"name: some, op: generate, record-size: 16, keys: $1, rate: $2, nodes: [a]" \
		'name: count, op: count, from: [all, some], nodes: [b]' \
		'name: drop, op: discard, from: count, nodes: [b]'
	run_for 7 "${stored[@]}" -D checkpoint.interval=1500ms | statistics "$periodic |
		\"10M keys, $1 of them changing: \(.[-1].state_bytes) bytes of state, \(.[-1].written_bytes) written; \" +
		\"the longest snapshot held its worker for \(map(.tasks[].sync_ms) | max) ms\""
}

state() {
	large_state 100000 1000000
	large_state 10000000 10000000
}

# From starting the killed node again to a complete checkpoint, which has passed every channel.
recovery() {
	local options=("${stored[@]}" -D checkpoint.interval=10ms) victim survivor start
	memif_job 'name: make, op: generate, rate: 1000000' 'name: check, op: verify, from: make, exchange: hash'
	for names in 'a b' 'b a'; do
		rm -rf checkpoints
		weir run job.yaml --node "${names% *}" "${options[@]}" 2>/dev/null &
		survivor=$!
		weir run job.yaml --node "${names#* }" "${options[@]}" 2>/dev/null &
		victim=$!
		for _ in $(seq "$rounds"); do
			eventually log_has_passed .checkpoint.id 0
			kill -9 $victim
			wait $victim 2>/dev/null || true
			sleep 0.2
			local before
			before=$(logged .checkpoint.id) start=$EPOCHREALTIME
			weir run job.yaml --node "${names#* }" "${options[@]}" 2>/dev/null &
			victim=$!
			eventually log_has_passed .checkpoint.id "$before"
			echo "[$start, $EPOCHREALTIME]"
		done >spans
		kill $survivor
		wait $survivor $victim
		statistics "map((.[1] - .[0]) * 1000 | round) |
			\"node ${names#* } killed: flowing again after \(median) ms, at most \(max) ms\"" <spans
	done
}

[ $# -gt 0 ] || set -- backpressure state recovery
for part in "$@"; do "$part"; done
