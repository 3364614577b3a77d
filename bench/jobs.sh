#!/usr/bin/env bash
# The speed of jobs that read files and count or sum, and what their metrics cost. The jobs of a part
# take turns for ROUNDS rounds (3 unless set), and each figure is printed with its median and range.
#
#   bench/jobs.sh files|totals|checkpoints|rocksdb|metrics
#
# A part's input files take up to 1.3 GB. They are made in the folder DATA and kept, if that is set.
set -euo pipefail
shopt -s inherit_errexit
SOURCE=$(realpath "$(dirname "$0")/..")
PATH=$(realpath "${BUILD:-$SOURCE/build}"):$PATH

folder=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null || true; rm -r "$folder"' EXIT
data=$(realpath "${DATA:-$folder}")
cd "$folder"

# csv ROWS KEYS SKEW: prints the path of such a file, which is then on disk and in the page cache.
csv() {
	local path=$data/$1-$2-$3.csv
	if [ ! -e "$path" ]; then
		mawk -v rows="$1" -v keys="$2" -v skew="$3" 'BEGIN {
			srand(1)
			print "id,shop,amount"
			for (i = 0; i < rows; i++)
				printf "%d,shop-%d,%d.%02d\n", i, rand() < skew ? 0 : rand() * keys, rand() * 1000, rand() * 100
		}' >"$path.new"
		sync "$path.new"
		mv "$path.new" "$path"
	fi
	cat "$path" >/dev/null
	echo "$path"
}

# job local|memif|kernel FIRST_STAGE STAGE...: on two nodes, the first stage has one to itself.
job() {
	local first='' others='' stage
	{
		if [ "$1" != local ]; then
			first=', nodes: a' others=', nodes: b'
			echo "nodes: [{name: a, device: $1, address: '127.0.0.1:7410'},"
			echo "        {name: b, device: $1, address: '127.0.0.1:7420'}]"
		fi
		echo 'settings: {web.address: off, network.shared-memory: false}'
		echo stages:
		echo "- {$2$first}"
		for stage in "${@:3}"; do echo "- {$stage$others}"; done
	} >job.yaml
}

run() {
	weir run job.yaml "$@" 2>log || { cat log >&2 && false; }
}

# figure NAME EXPRESSION [FILE]: the expression is jq's.
figure() {
	jq -nc --arg name "$1" "[\$name, (${3:+input | }$2)]" "${@:3}"
}

# seconds NAME COMMAND...
seconds() {
	rm -rf out
	local start=$EPOCHREALTIME
	"${@:2}" >/dev/null
	figure "$1, seconds" "$EPOCHREALTIME - $start"
}

# rate NAME RECORDS OPTION...
rate() {
	rm -rf checkpoints
	run --summary summary.json "${@:3}"
	figure "$1, million records a second" "$2 / .seconds / 1e6" summary.json
}

through_pipes() {
	run --node b </dev/null | cat >/dev/null &
	# shellcheck disable=SC2002 # the input must be a pipe
	cat "$1" | run --node a
	wait $!
}

files() {
	local path device
	path=$(csv 42000000 5000 0)
	# shellcheck disable=SC2016
	seconds mawk mawk -F, '{c[$2]++} END {for (k in c) print k, c[k]}' "$path"
	local read="name: read, op: read-file, path: $path" write='name: write, op: write-file'
	job local "$read, key: shop" 'name: total, op: count, from: read' "$write, from: total, path: out"
	seconds count run
	seconds sum run -D stages.read.value=amount -D stages.total.op=sum
	job local "$read" "$write, from: read, path: '-'"
	seconds 'rows to stdout' run
	for device in memif kernel; do
		job $device "name: read, op: read-file, path: '-', format: bytes" "$write, from: read, path: '-'"
		seconds "bytes over $device" through_pipes "$path"
	done
}

# totals_job local|memif generate|count|sum RECORDS KEYS SKEW
totals_job() {
	local source="op: generate, records: $3, keys: $4, skew: $5" total=count
	[ "$2" = generate ] || source="op: read-file, path: $(csv "${@:3}"), key: shop"
	[ "$2" != sum ] || source+=', value: amount' total=sum
	[ "$1" = local ] || total+=', parallelism: 4'
	job "$1" "name: read, $source" "name: total, from: read, op: $total" 'name: drop, op: discard, from: total'
}

totals() {
	local kind keys records nodes combine
	for kind in generate count sum; do
		records=15000000
		[ $kind != generate ] || records=30000000
		for keys in '5000 0' '1000000 0' '1000000 0.9'; do
			for nodes in local memif; do
				totals_job $nodes $kind $records "${keys% *}" "${keys#* }"
				for combine in false auto; do
					rate "$kind, ${keys% *} keys, skew ${keys#* }, $nodes, combine $combine" $records \
						-D stages.total.combine=$combine
				done
			done
		done
	done
}

checkpoints() {
	local kind records
	for kind in generate count sum; do
		records=45000000
		[ $kind != generate ] || records=200000000
		totals_job local $kind $records 1000000 0
		rate "$kind" $records
		rate "$kind with checkpoints" $records -D checkpoint.dir=checkpoints -D checkpoint.interval=1s
	done
}

rocksdb() {
	local keys
	cp "$SOURCE/conf/rocksdb.yaml" job.yaml
	for keys in 4500000 1000; do
		rm -rf checkpoints
		command time -f '{"wall": %e, "user": %U, "system": %S, "kib": %M}' -o usage.json \
			weir run job.yaml -D stages.make.keys=$keys --summary summary.json 2>log
		figure "$keys keys, seconds" .wall usage.json
		figure "$keys keys, busy cores" '(.user + .system) / .wall' usage.json
		figure "$keys keys, most MiB resident" '.kib / 1024' usage.json
		figure "$keys keys, MiB in the largest checkpoint" '[.checkpoints[].state_bytes] | max / 1048576' summary.json
	done
}

# cpu_nanoseconds PID THREAD_NAME
cpu_nanoseconds() {
	local comm
	comm=$(grep -lx "$2" "/proc/$1"/task/*/comm)
	cut -d ' ' -f 1 "${comm%comm}schedstat"
}

# thread_cost NAME THREAD_NAME COMMAND...: runs job.yaml, and measures that thread during the command.
thread_cost() {
	weir run job.yaml -D web.address="$web" 2>log &
	local running=$! before start
	sleep 2
	# The server's thread takes its name at the first request.
	[ "$2" != weir-web ] || scrape 1 0 >/dev/null
	before=$(cpu_nanoseconds $running "$2") start=$EPOCHREALTIME
	"${@:3}" >output
	figure "$1, % of a core" "($(cpu_nanoseconds $running "$2") - $before) / ($EPOCHREALTIME - $start) / 1e7"
	kill $running
	wait $running || true
}

# idle_job SOURCE_TASKS SINK_TASKS EXCHANGE
idle_job() {
	job local "name: make, op: generate, rate: 0.001, parallelism: $1" \
		"name: drop, op: discard, from: make, parallelism: $2, exchange: $3"
}

# scrape TIMES PAUSE
scrape() {
	for _ in $(seq "$1"); do
		sleep "$2" &
		curl -fsS --noproxy '*' "$web/metrics"
		wait $!
	done
}

metrics() {
	local web=127.0.0.1:7430
	idle_job 64 64 hash
	thread_cost 'control thread, 4096 channels' weir sleep 4
	idle_job 2048 2048 forward
	thread_cost 'control thread, 4096 tasks' weir sleep 4
	thread_cost 'server, 4096 tasks, a scrape a second' weir-web scrape 4 1
	figure '/metrics, bytes for each task' "$(wc -c <output) / 4 / 4096"
	idle_job 4 5 hash
	thread_cost 'server, 9 tasks, 10 scrapes a second' weir-web scrape 40 0.1
}

[[ ${1:-} = @(files|totals|checkpoints|rocksdb|metrics) ]] ||
	{ echo 'usage: bench/jobs.sh files|totals|checkpoints|rocksdb|metrics' >&2 && exit 2; }
for ((round = 0; round < ${ROUNDS:-3}; round++)); do "$1"; done >figures
jq -rs -L "$SOURCE/bench" --argjson rounds "$round" 'include "statistics";
	.[:length / $rounds][][0] as $name | map(select(.[0] == $name)[1]) |
	"\($name): \(median | three_digits) (\(min | three_digits) to \(max | three_digits))"' figures
