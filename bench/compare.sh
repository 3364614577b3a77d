#!/usr/bin/env bash
# Runs weir in turn with kernel TCP and the bare loop on the same work, and prints the ratios.
# The machine's speed drifts, so each ratio is taken within a round, and the median is shown.
#
#   bench/compare.sh [OPTION]...     options go to `weir bench exchange`
#   SIZES, MTU, ROUNDS and RUN_SECONDS in the environment change the defaults.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
build=${BUILD:-$root/build}
mtu=${MTU:-9000}
seconds=${RUN_SECONDS:-0.4}
# shellcheck source=tests/support/network.sh
source "$root/tests/support/network.sh"

# Two hosts for TCP. Anyone may make them inside a user namespace.
if [ "$(id -u)" != 0 ]; then
	exec unshare --map-root-user --net sh -c 'ip link set lo up && exec "$0" "$@"' "$0" "$@"
fi
new_host a
new_host b
cable a eth0 b eth0
for host in a:1 b:2; do
	on "${host%:*}" ip address add "10.9.0.${host#*:}/24" dev eth0
	on "${host%:*}" ip link set eth0 mtu "$mtu"
done

rate() {
	"$@" | jq -e .records_per_second
}

tcp_loopback() {
	"$build/bench/peers/tcp-exchange" "$1" "$seconds" "$2"
}

tcp_veth() {
	start_on a "$build/bench/peers/tcp-exchange" "$1" "$seconds" "$2" send 10.9.0.2
	on b "$build/bench/peers/tcp-exchange" "$1" "$seconds" "$2" receive 10.9.0.2
	wait $!
}

# TCP gets whichever buffer size suits it best in this round.
best() {
	for buffer in 62000 262000; do rate "$@" "$buffer"; done | jq -s max
}

row() {
	printf '%7s %20s %20s %20s %20s %6s %9s %6s\n' "$@"
}

echo "Millions of records a second into 8 channels, MTU $mtu: median (least-most), then weir's ratios"
row record weir "TCP, veth" "TCP, loopback" "bare loop" /veth /loopback /bare
for size in ${SIZES:-16 100 1024}; do
	for _ in $(seq "${ROUNDS:-7}"); do
		veth=$(best tcp_veth "$size")
		weir=$(rate "$build/weir" bench exchange --json --record-size "$size" --mtu "$mtu" \
			--seconds "$seconds" "$@")
		bare=$(rate "$build/bench/peers/bare-exchange" "$size" "$seconds" "$mtu")
		loopback=$(best tcp_loopback "$size")
		echo "[$weir, $veth, $loopback, $bare]"
	done | jq -rs '
		def median: sort | (.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2;
		def millions: . / 1e5 | round / 10;
		def spread($i): map(.[$i]) | "\(median | millions) (\(min | millions)-\(max | millions))";
		def ratio($i): map(.[0] / .[$i]) | median * 100 | round / 100;
		[spread(range(4)), ratio(range(1; 4))] | @tsv
	' | while IFS=$'\t' read -ra cells; do row "$size B" "${cells[@]}"; done
done
