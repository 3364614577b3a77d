#!/usr/bin/env bash
# Checks `weir bench --to` through a token bucket shaper: against iperf3, and against the shaper's known
# rate and queue and a delay line's known delay.
# Usage: bench/shaper.sh [iperf3|rfc2544]... [-- OPTION...], where the options are for rfc2544.
# MBITS is the rate, QUEUE and BUCKET are bytes, DELAY is microseconds one way, and REPORT is where to
# keep the HTML report.
# shellcheck source=bench/rig.sh
source "$(dirname "$0")/rig.sh"
mbits=${MBITS:-20}
queue=${QUEUE:-60000}
bucket=${BUCKET:-6000}
delay=${DELAY:-5000}
seconds=${RUN_SECONDS:-1}

lan a b
on a ip address add 10.0.0.1/24 dev eth0

# serve HOST: shapes the switch's port toward the host, and starts a server there.
serve() {
	on switch tc qdisc add dev "to-$1" root tbf rate "${mbits}mbit" burst "$bucket" limit "$queue"
	on "$1" ip address add "$address/24" dev eth0
	start_on "$1" weir bench server 2>"$1.log"
	server=$!
	eventually grep -q WEIR_KEY "$1.log"
	WEIR_KEY=$(grep -o 'WEIR_KEY=[0-9a-f]*' "$1.log" | cut -d= -f2)
	export WEIR_KEY
}

client() {
	on a weir bench "$@" --to "$address" --json 2>>client.log
}

# Each rate is turned into what the shaper counts: whole frames, less the FCS. A packet of weir's has
# 106 bytes of headers and tag, and a stream's message has 4 more. Control packets are not counted.
compare_with_iperf3() {
	local long=$((seconds * 3)) address=10.0.0.2
	serve b
	start_on b iperf3 --server --one-off --forceflush >iperf3.log
	eventually grep -q listening iperf3.log
	{
		printf 'program\tpayload, Mb/s\twith headers, Mb/s\n'
		on a iperf3 --client $address --time $long --omit 1 --json |
			jq -r '(.end.sum_received.bits_per_second / 1e6) as $rate |
				["iperf3", $rate, $rate * 1514 / .start.tcp_mss_default] | @tsv'
		client raw --frame-size 1518 --rate "$((mbits * 2))Mbps" --seconds $long |
			jq -r '["raw", .payload_gbps * 1e3, .frames_per_second * 1514 * 8 / 1e6] | @tsv'
		client exchange --record-size 1000 --seconds $long --warm-up 1 |
			jq -r '["exchange", .payload_gbps * 1e3, .payload_gbps * 1e3 + .frames_per_second * 106 * 8 / 1e6] | @tsv'
		client streams --seconds $long --warm-up 1 |
			jq -r '(.payload_gbps * 1e3) as $rate | ["streams", $rate, $rate * (1 + 4 / .message_size) * 1514 / 1408] | @tsv'
	} | table
	kill $server
	wait $server
}

check_rfc2544() {
	local address=10.0.0.3
	new_host c
	delay_line switch to-c c eth0 "$delay" 0
	on switch ip link set to-c master br0
	serve c
	client rfc2544 --seconds "$seconds" --out "${REPORT:-report.html}" \
		--dut "A Linux bridge with tbf: $mbits Mb/s, a queue of $queue bytes, a bucket of $bucket; then a delay of $delay us" "$@" >r.json
	jq -r --argjson rate "${mbits}e6" --argjson held $((queue + bucket)) --argjson delay "$delay" '
		def off(known): (. / known - 1) * 1e4 | round / 100;
		["size", "rate, % off", "delay, % off", "buffer, % off", "trials"],
		(.sizes[] | (.frame_size - 4) as $bytes | [
			.name, (.frames_per_second * $bytes * 8 | off($rate)), (.latency_us // 0 | off($delay)),
			(.back_to_back.buffer_frames // 0 | off($held / $bytes)), (.trials | length)
		]) | @tsv' r.json | table
	kill $server
	wait $server
	kill "$line"
}

parts=()
while [ $# -gt 0 ] && [ "$1" != -- ]; do
	parts+=("$1")
	shift
done
for part in "${parts[@]:-iperf3 rfc2544}"; do
	[[ $part != *iperf3* ]] || compare_with_iperf3
	[[ $part != *rfc2544* ]] || check_rfc2544 "${@:2}"
done
