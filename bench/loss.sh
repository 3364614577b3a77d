#!/usr/bin/env bash
# Goodput under random loss in both directions, across a bridge that sees single frames of MTU 1500:
# weir on two ports, and kernel TCP. DEVICES, ROUNDS and RUN_SECONDS change the defaults.
# shellcheck source=bench/rig.sh
source "$(dirname "$0")/rig.sh"

round() {
	for per_mille in 0 10 50 200; do
		lose $per_mille
		if [ "$1" = tcp ]; then
			peer_across tcp 1024 62000
		else
			weir_across --record-size 1024 -D worker.idle=sleep
		fi | jq .payload_gbps
	done | jq -sc .
}

printf 'Gb/s\tno loss\t1%%\t5%%\t20%%\n' >results
for device in ${DEVICES:-af_packet kernel tcp}; do
	(
		cluster "${device/tcp/kernel}" 2
		stages
		repeat round "$device" | statistics "[\"$device\", (column(0) | median | places(2)),
			(range(1; 4) as \$i | \"\(column(\$i) | median | places(3)) (\(ratio(\$i; 0) * 100 | round)%)\")] | @tsv"
	) >>results
done
table <results
