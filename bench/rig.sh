# shellcheck shell=bash
# What the benchmark scripts share: the build on PATH, an empty folder, test hosts and statistics.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$(cd "${BUILD:-$root/build}" && pwd)
PATH=$build:$build/bench/peers:$PATH:/usr/sbin:/sbin
seconds=${RUN_SECONDS:-0.4}
rounds=${ROUNDS:-7}

# The script runs again in a folder that is removed after it. Anyone may make test hosts inside a
# user namespace.
if [ -z "${RIG_FOLDER:-}" ]; then
	RIG_FOLDER=$(mktemp -d)
	trap 'rm -rf "$RIG_FOLDER"' EXIT
	export RIG_FOLDER BUILD=$build
	[ "$(id -u)" = 0 ] || as_root=(unshare --map-root-user --net)
	"${as_root[@]}" bash "$0" "$@"
	exit
fi
[ -n "$(ip link show lo up)" ] || ip link set lo up
cd "$RIG_FOLDER" || exit
# shellcheck source=tests/support/functions.sh
source "$root/tests/support/functions.sh"

# statistics FILTER: runs jq over an array of all the values on stdin, with these functions.
statistics() {
	jq -rs '
		def median: sort | (.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2;
		def places($n): . * pow(10; $n) | round / pow(10; $n);
		def millions: . / 1e6 | if . < 10 then places(2) else places(1) end;
		def spread: "\(median | millions) (\(min | millions)-\(max | millions))";
		def column($i): map(.[$i]);
		def ratio($i; $j): map(.[$i] / .[$j]) | median | places(2);
	'"$1"
}

rate() {
	"$@" | jq -e .records_per_second
}

# weir_across [OPTION]...: `weir bench exchange` on the hosts of job.yaml, as JSON.
weir_across() {
	local name others=()
	for name in $(node_names | tail -n +2); do
		start_on "$name" weir bench exchange job.yaml --node "$name" --seconds "$seconds" "$@"
		others+=($!)
	done
	on n0 weir bench exchange job.yaml --node n0 --seconds "$seconds" --json "$@"
	wait "${others[@]}"
}

# tcp_across RECORD_SIZE BUFFER_SIZE: from the host n0 to n1, as JSON.
tcp_across() {
	start_on n0 tcp-exchange "$1" "$seconds" "$2" send 10.9.0.2
	on n1 tcp-exchange "$1" "$seconds" "$2" receive 10.9.0.2
	kill $! 2>/dev/null || true
	wait $! || true
}

repeat() {
	for _ in $(seq "$rounds"); do "$@"; done
}

# Lines up tab-separated columns.
table() {
	column -t -s $'\t'
}

# memif_job STAGE...: a job.yaml with the nodes a and b.
memif_job() {
	printf 'name: bench-%s\nnodes: [{name: a, device: memif}, {name: b, device: memif}]\n' $$ >job.yaml
	stages "$@"
}

# run_for SECONDS [OPTION]...: runs job.yaml, stops it, and prints its summary.
run_for() {
	rm -rf checkpoints
	timeout --foreground "$1" weir run job.yaml --summary summary.json "${@:2}" 2>log || true
	jq -e 'select(.status == "stopped" or (.error | startswith("stopped")))' summary.json || cat log >&2
}

rate_pair() {
	for options in "$@"; do
		rm -rf checkpoints
		# shellcheck disable=SC2086
		rate weir bench exchange --json --seconds "$seconds" $options
	done | jq -sc .
}

# cost OPTIONS OPTIONS: the rate of the exchange with the second options, over that with the first.
cost() {
	repeat rate_pair "$1" "$2" | statistics 'map(.[1] / .[0]) | median | places(3)'
}
