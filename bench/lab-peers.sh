#!/usr/bin/env bash
# lab-peers.sh null|memif|latency [ROUNDS]: runs weir and its peer in turns on CPUs 0 and 1, and
# prints each round and the medians. The peers are testpmd's txonly at 64 bytes, and busy-polled
# kernel TCP. Needs jq, a build and, for testpmd, dpdk-testpmd and hugepages.
set -euo pipefail
build=$(dirname "$0")/../build
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
memif=net_memif0,socket=$work/socket,socket-abstract=no

# testpmd CPU DEVICE MODE: takes its commands from stdin. It counts a frame without the FCS.
testpmd() {
	dpdk-testpmd --in-memory --no-pci --no-telemetry --lcores "0@(0,1),1@$1" --vdev "$2" -- -i \
		--forward-mode="$3" --txpkts=60 --total-num-mbufs=8192 --disable-link-check 2>&1
}

txonly() {
	{
		sleep 0.6 && echo start
		sleep 0.1 && echo show port stats 0
		sleep 0.4 && echo show port stats 0
		echo quit
	} | testpmd 0 "$1" txonly | awk '/Tx-pps/ { rate = $2 } END { print rate / 1e6 }'
}

raw() {
	echo "{nodes: [{name: a, address: 198.18.0.1, cpus: 0, device: '$1'}],
		settings: {security.trusted-network: true}}" | tr '\t' ' ' >"$work/job.yaml"
	"$build/weir" bench raw "$work/job.yaml" --far-end none --warm-up 0.1 --seconds 0.4 --json |
		jq '.frames_per_second / 1e6'
}

# into_sink SENDER: a testpmd that only receives is at the other end of memif.
into_sink() {
	{
		echo start
		until [ -e "$work/done" ]; do sleep 0.2; done
		echo quit
	} | testpmd 1 "$memif,role=server" rxonly >/dev/null &
	until [ -S "$work/socket" ]; do sleep 0.05; done
	"$1" "$memif,role=client" || true
	touch "$work/done"
	wait
	rm -f "$work/done" "$work/socket"
}

percentiles() {
	taskset -c 0,1 "$@" | jq -r '[., .alone // .levels[1]] | map("\(.p50_us) \(.p99_us)") | join(" ")'
}

round() {
	case $1 in
	null) echo "$(raw net_null0) $(txonly net_null0)" ;;
	memif) echo "$(into_sink raw) $(into_sink txonly)" ;;
	latency)
		echo "$(percentiles "$build/weir" bench latency --load idle,alone --seconds 0.2 --json)" \
			"$(percentiles "$build/bench/tcp-round-trip" 0.2)"
		;;
	esac
}

case ${1:-} in
null | memif) echo "millions of frames a second: weir, testpmd" ;;
latency) echo "microseconds: p50 and p99 of weir idle, weir alone, TCP idle, TCP alone" ;;
*) echo "usage: $0 null|memif|latency [ROUNDS]" >&2 && exit 2 ;;
esac
for _ in $(seq "${2:-7}"); do round "$1"; done | tee "$work/rounds"
jq -Rrn '[inputs | split(" ") | map(tonumber)] | transpose | map(sort | .[length / 2 | floor]) |
	"medians: \(map(tostring) | join(" "))"' "$work/rounds"
