#!/usr/bin/env bash
# Runs weir over memif in turn with kernel TCP and the bare loop on the same work, and prints the
# ratios. The machine's speed drifts, so each ratio is taken within a round, and the median is shown.
#
#   bench/compare.sh [OPTION]...     options go to `weir bench exchange`
#   SIZES, MTU, ROUNDS and RUN_SECONDS in the environment change the defaults.
# shellcheck source=bench/rig.sh
source "$(dirname "$0")/rig.sh"
mtu=${MTU:-9000}

new_host n0
new_host n1
cable n0 eth0 n1 eth0
for i in 0 1; do
	on n$i ip address add 10.9.0.$((i + 1))/24 dev eth0
	on n$i ip link set eth0 mtu "$mtu"
done

tcp_loopback() {
	tcp-exchange "$1" "$seconds" "$2"
}

# TCP gets whichever buffer size suits it best in this round.
best() {
	for buffer in 62000 262000; do rate "$@" "$buffer"; done | jq -s max
}

round() {
	local veth weir bare
	veth=$(best tcp_across "$1")
	weir=$(rate weir bench exchange --json --record-size "$1" --mtu "$mtu" --seconds "$seconds" "${@:2}")
	bare=$(rate bare-exchange "$1" "$seconds" "$mtu")
	echo "[$weir, $veth, $(best tcp_loopback "$1"), $bare]"
}

echo "Millions of records a second into 8 channels, MTU $mtu: median (least-most), and weir's ratios"
{
	printf 'record\tweir\tTCP, veth\tTCP, loopback\tbare loop\t/veth\t/loopback\t/bare\n'
	for size in ${SIZES:-16 100 1024}; do
		repeat round "$size" "$@" |
			statistics "[\"$size B\", (column(range(4)) | spread), ratio(0; range(1; 4))] | @tsv"
	done
} | table
