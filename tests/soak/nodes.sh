#!/usr/bin/env bash
# nodes.sh [SECONDS]: runs one job on three nodes in network namespaces, through loss, backpressure
# and checkpoints. Fails unless the records verify, memory is flat and every mbuf comes back.
# shellcheck source=tests/support/functions.sh
source "$(dirname "$0")/../support/functions.sh"

seconds=${1:-1200}
[[ $seconds =~ ^[1-9][0-9]{1,5}$ && $seconds -ge 30 && $(id -u) = 0 ]] || {
	echo 'usage, as root: ./run soak nodes [SECONDS], with at least 30 seconds' >&2
	exit 2
}
warm_up=$((seconds / 2))
# The first node keeps ten minutes of figures, which a shorter warm-up does not fill.
growth_max_kib=$((warm_up >= 600 ? 1024 : 2560))
# A worker spins for a while after each record, so the volume comes from few and large ones.
steady_rate=500 large_rate=20 slow_rate=500
PATH=$PATH:/usr/sbin:/sbin

faults=0
fault() {
	echo "soak: $*" >&2
	faults=$((faults + 1))
}

stop_at_faults() {
	[ $faults -gt 0 ] || return 0
	echo "soak: failed; the logs and samples are in $PWD" >&2
	exit 1
}

# Two streams run at set rates, one of them with records of many frames and the other also into
# keyed state. The third is held back by its consumer all along.
write_job() {
	cluster kernel 3
	stages \
		"name: steady, op: generate, rate: $steady_rate, records: $((steady_rate * seconds)), parallelism: 1" \
		"name: large, op: generate, rate: $large_rate, records: $((large_rate * seconds)), record-size: 200000" \
		"name: eager, op: generate, records: $((slow_rate * seconds)), record-size: 1000" \
		"name: slow, op: throttle, from: eager, exchange: rebalance, parallelism: 2, delay: $((2000000 / slow_rate))us" \
		'name: check, op: verify, from: [steady, large, slow], exchange: hash' \
		'name: total, op: count, from: steady, window: 1s' \
		'name: drop, op: discard, from: total'
}

start() {
	start_on "$1" weir run job.yaml --node "$1" --verbose -D nodes.n1.workers=2 -D web.address=127.0.0.1:8081 \
		-D checkpoint.dir=checkpoints -D checkpoint.interval=100ms -D checkpoint.aligned-timeout=20ms \
		-D buffers.flush-timeout=10ms 2>>"$1.log"
	node_pid[$1]=$!
}

# Adds a row to NODE.samples: the time, KiB that are not a file's pages, and open descriptors.
sample() {
	local name kib descriptors
	for name in $(node_names); do
		descriptors=("/proc/${node_pid[$name]}/fd/"*)
		kib=$(awk '/^(RssAnon|RssShmem|HugetlbPages):/ { kib += $2 } END { print kib }' \
			"/proc/${node_pid[$name]}/status" 2>/dev/null) && [ -n "$kib" ] || return 1
		echo "$SECONDS $kib ${#descriptors[@]}" >>"$name.samples"
	done
	on n0 curl --silent --fail --max-time 2 --noproxy '*' --output metrics 127.0.0.1:8081/metrics || true
}

# Changes the weather. A paused node is a consumer that has stopped, and then has to catch up.
disturb() {
	local losses=(1 10 50 0 20) name=n$(($1 / 4 % 3))
	lose "${losses[$1 % 5]}"
	case $(($1 % 4)) in
	0) bottleneck "$name" 20mbit 64kb ;;
	1) on switch tc qdisc delete dev "to-$name" root ;;
	2) kill -STOP "${node_pid[$name]}" && sleep 0.3 && kill -CONT "${node_pid[$name]}" ;;
	esac
}

# figure NAME [LABEL]: its sum in the last metrics, rounded down.
figure() {
	awk -v name="weir_$1{" -v label="${2:-job_name}" \
		'index($0, name) == 1 && index($0, label) { sum += $NF } END { printf "%.0f\n", int(sum) }' metrics
}

# floor NODE COLUMN FROM TO: the least sample in that time. A leak raises it, and a burst does not.
floor() {
	awk -v column="$2" -v from="$3" -v to="$4" '$1 >= from && $1 <= to { print $column }' "$1.samples" |
		sort -n | sed -n 1p | grep .
}

check_node() {
	local span=$(((seconds - warm_up) / 4)) early late
	early=("$warm_up" $((warm_up + span))) late=($((seconds - span)) "$seconds")
	local before after open_before open_after
	before=$(floor "$1" 2 "${early[@]}") after=$(floor "$1" 2 "${late[@]}")
	open_before=$(floor "$1" 3 "${early[@]}") open_after=$(floor "$1" 3 "${late[@]}")
	echo "$1: $before KiB and $open_before descriptors after the warm-up, $after KiB and $open_after at the end"
	[ $((after - before)) -le $growth_max_kib ] || fault "the memory of $1 grew by $((after - before)) KiB"
	[ "$open_after" -le "$open_before" ] || fault "$1 leaks descriptors"
	grep -q 'every mbuf is back' "$1.log" || fault "$1 has not accounted for its mbufs: $(grep mbuf "$1.log")"
}

check_job() {
	local resent held checkpoints records
	resent=$(figure link_frames_resent_total)
	held=$(figure stage_credit_wait_seconds_total 'stage="eager"')
	checkpoints=$(figure job_checkpoints_completed_total)
	records=$(((steady_rate + large_rate + slow_rate) * seconds))
	echo "$records records verified, $resent frames resent, $checkpoints checkpoints," \
		"$held task-seconds of backpressure"
	((resent > 0 && held > seconds / 2 && checkpoints > seconds)) || fault 'the run was too easy'
	# A later rollback would free whatever had leaked.
	[ "$(figure job_restarts_total)" = 1 ] || fault 'the job did not roll back exactly once'
}

cd "$(mktemp -d /tmp/weir-soak-XXXXXX)" || exit
write_job
trap 'kill -KILL "${node_pid[@]}" "${host_pid[@]}" 2>/dev/null || true' EXIT
for name in $(node_names); do start "$name"; done
SECONDS=0

# One rollback, so that the count of mbufs covers it.
eventually log_has_passed .checkpoint.id 3
kill_node n2
start n2

round=0
while sample; do
	[ $SECONDS -le $((2 * seconds + 30)) ] || fault 'the job does not end'
	stop_at_faults
	[ $SECONDS -ge $((seconds - 1)) ] || [ $SECONDS -lt $((2 * round)) ] || disturb $((round++))
	sleep 0.5
done
nodes_exit 0 || fault 'a node failed'
stop_at_faults
check_job
for name in $(node_names); do check_node "$name"; done
stop_at_faults
echo 'soak: passed; every mbuf came back'
rm -r "$PWD"
