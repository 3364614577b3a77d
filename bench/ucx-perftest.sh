#!/usr/bin/env bash
# Checks the UCX peer of compare.sh against UCX's own ucx_perftest (Debian's ucx-utils), both with
# tagged messages and default settings. ucx_perftest neither writes nor reads its messages, so it is
# expected to be faster with large ones.
RUN_SECONDS=${RUN_SECONDS:-0.25}
ROUNDS=${ROUNDS:-3}
# shellcheck source=bench/rig.sh
source "$(dirname "$0")/rig.sh"
# shellcheck source=bench/race.sh
source "$root/bench/race.sh"
# shellcheck source=bench/programs.sh
source "$root/bench/programs.sh"
# shellcheck source=bench/streams.sh
source "$root/bench/streams.sh"

is_listening() {
	[ -n "$(on "$1" ss -Hltn 'sport = 13337')" ]
}

# perftest veth|host rate|round-trip MESSAGE_SIZE COUNT. Its latency is half a round trip.
perftest() {
	local far=n1 address=10.9.0.2 transport=tcp test=tag_bw run
	[ "$1" = veth ] || far=n0 address=127.0.0.1 transport=sm
	[ "$2" = rate ] || test=tag_lat
	run=(unshare --mount "$root/bench/peers/own-sysfs.sh" timeout "$(peer_time_limit)"
		env UCX_TLS="$transport" UCX_NET_DEVICES=eth0 ucx_perftest)
	start_on $far "${run[@]}" -c "$(cpu 1)" >&2
	eventually is_listening $far
	on n0 "${run[@]}" $address -c "$(cpu 0)" -t $test -s "$3" -n "$4" -w $(($4 / 10)) -f |
		awk 'END { printf "{\"messages_per_second\": %s, \"round_trip\": {\"p50_us\": %s}}\n", $NF, 2 * $2 }'
	wait $!
}

# compare LABEL FIGURE veth|host MEASURE MESSAGE_SIZE COUNT WINDOW
compare() {
	entrant ucx-streams ucx_streams "${@:3:3}" tag "$7"
	entrant ucx_perftest perftest "${@:3:4}"
	race "$1" "$2"
}

make_veth
use_mtu 9000
for way in veth host; do
	heading "UCX, $way: millions of messages a second" first/this
	count=100000
	[ $way = veth ] || count=2000000
	compare '64 B' '.messages_per_second / 1e6' $way rate 64 $count 64
	compare '262144 B' '.messages_per_second / 1e6' $way rate 262144 3000 4
	compare '64 B round trip, us' .round_trip.p50_us $way round-trip 64 $((count / 10)) 1
done
[ $failures = 0 ]
