#!/usr/bin/env bash
# Runs weir in turn with kernel TCP and the bare loop on the same work, and prints the ratios.
# The machine's speed drifts, so each ratio is taken within a round, and the median is shown.
#
#   bench/compare.sh [OPTION]...     options go to `weir bench exchange`
#   SIZES, MTU, ROUNDS, RUN_SECONDS and TCP_BUFFERS in the environment change the defaults.
set -euo pipefail
build=${BUILD:-$(dirname "$0")/../build}
mtu=${MTU:-9000}
seconds=${RUN_SECONDS:-0.4}

rate() {
	"$@" | jq -e .records_per_second
}

# TCP gets whichever buffer size suits it best in this round.
tcp_rate() {
	for buffer in ${TCP_BUFFERS:-65400 262000}; do
		rate "$build/bench/peers/tcp-exchange" "$1" "$seconds" "$buffer"
	done | jq -s max
}

echo "Millions of records a second, hashed into 8 channels; MTU $mtu; median (least-most)"
printf '%8s %22s %22s %22s %9s %9s\n' record weir "kernel TCP" "bare loop" weir/TCP weir/bare
for size in ${SIZES:-16 100 1024}; do
	for _ in $(seq "${ROUNDS:-7}"); do
		weir=$(rate "$build/weir" bench exchange --json --record-size "$size" --mtu "$mtu" \
			--seconds "$seconds" "$@")
		tcp=$(tcp_rate "$size")
		bare=$(rate "$build/bench/peers/bare-exchange" "$size" "$seconds" "$mtu")
		echo "[$weir, $tcp, $bare]"
	done | jq -rs '
		def median: sort | (.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2;
		def millions: . / 1e5 | round / 10;
		def spread(f): map(f) | "\(median | millions) (\(min | millions)-\(max | millions))";
		def ratio(f): map(f) | median * 100 | round / 100;
		[spread(.[0]), spread(.[1]), spread(.[2]), ratio(.[0] / .[1]), ratio(.[0] / .[2])] | @tsv
	' | while IFS=$'\t' read -ra cells; do
		printf '%6s B %22s %22s %22s %9s %9s\n' "$size" "${cells[@]}"
	done
done
