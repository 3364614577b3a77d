# shellcheck shell=bash
# Programs built on the library, and jobs that strain the workers.

# job STAGE...
job() {
	echo "name: ${JOB_NAME:-programs-$$}"
	echo 'settings: {web.address: off}'
	echo stages:
	printf -- '- {%s}\n' "$@"
} >job.yaml

the_library_loads_at_run_time() {
	job 'name: make, op: generate, records: 1000' 'name: check, op: verify, from: make'
	loader "$(dirname "$(command -v weir)")/libweir.so.0" run job.yaml 2>log
	says log 'finished: 1,000 records'
}

# ---- State under other keys than the records' (see derived.c) ----

# tally_job OPTIONS: 1,000 keys with 6 records each. The last 100 start with "z".
tally_job() {
	rm -rf checkpoints out
	for _ in 1 2 3 4 5 6; do seq -f 'k%g' 900 && seq -f 'z%g' 100; done >in.txt
	JOB_NAME=tally job 'name: read, op: read-file, path: in.txt, parallelism: 1' \
		"name: tally, op: tally, from: read, $1" 'name: write, op: write-file, from: tally, path: out, parallelism: 1'
}

saved=(-D checkpoint.dir=checkpoints -D state.dir=state)

# run_for RECORDS PARALLELISM OPTION...: stops the job once it has processed that many more.
run_for() {
	derived run job.yaml "${saved[@]}" -D stages.read.rate=4000 -D stages.tally.stop-after="$1" \
		-D stages.tally.parallelism="$2" "${@:3}" 2>log
	says log 'stopped'
}

# finish PARALLELISM OPTION...
finish() {
	derived run job.yaml "${saved[@]}" -D stages.tally.parallelism="$1" "${@:2}" 2>log
}

# counts_are SED: each key has one row and all its records, under the name that SED gives it.
counts_are() {
	diff <(tail -qn +2 out/part-* | sort) <(sort -u in.txt | sed "$1; s/\$/,6/" | sort)
}

state_follows_its_records() {
	tally_job "style: $1"
	run_for 1100 4 -D state.backend="$2"
	run_for 300 4 -D state.backend="$2"
	run_for 300 3 -D state.backend="$2"
	finish 7
	counts_are "$3"
}

state_under_other_keys_follows_its_records() {
	state_follows_its_records suffix "$1" 's/$/:x/'
	state_follows_its_records explicit "$1" 's/$/:x/'
}

state_under_other_keys_follows_its_records_in_memory() {
	state_under_other_keys_follows_its_records memory
}

state_under_other_keys_follows_its_records_in_rocksdb() {
	state_under_other_keys_follows_its_records rocksdb
}

other_keys_that_come_late_are_tracked() {
	tally_job 'style: late'
	{ seq -f 'k%g' 1500 && cat in.txt; } >longer.txt
	mv longer.txt in.txt
	run_for 2600 1
	finish 5
	diff <(tail -qn +2 out/part-* | sort) \
		<(sed '/^z/s/$/:x/' in.txt | sort | uniq -c | mawk '{ print $2 "," $1 }' | sort)
}

# refused_only_at_another_parallelism CAUSE BACKEND
refused_only_at_another_parallelism() {
	run_for 1100 2 -D state.backend="$2"
	rm -rf before
	cp -a checkpoints before
	exits 2 finish 1 -D state.backend="$2"
	says log "stage tally cannot change its parallelism from 2 to 1, because $1"
	exits 2 finish 1 -D state.backend="$2" --from "$(printf '%s\n' before/tally/log/* | tail -1)"
	says log "because $1"
	diff -r before checkpoints # a claim of the log would have ended a job that was running
	finish 2 -D state.backend="$2"
	[ "$(tail -qn +2 out/part-* | mawk -F, '{ sum += $2 } END { print sum }')" = "$(wc -l <in.txt)" ]
}

state_without_one_owner_keeps_its_parallelism() {
	tally_job 'style: prefix'
	refused_only_at_another_parallelism 'records of different keys share' "$1"
	tally_job 'keyed: false, exchange: rebalance'
	refused_only_at_another_parallelism 'its operator has keyed state but is not WEIR_KEYED' "$1"
	tally_job 'style: constant'
	for _ in {1..1500}; do printf 'a\nb\n'; done >in.txt # one key for each task
	refused_only_at_another_parallelism 'two of its tasks have state under the same key' "$1"
}

state_without_one_owner_keeps_its_parallelism_in_memory() {
	state_without_one_owner_keeps_its_parallelism memory
}

state_without_one_owner_keeps_its_parallelism_in_rocksdb() {
	state_without_one_owner_keeps_its_parallelism rocksdb
}

# The fixtures come from `run_for 1100 TASKS` after `tally_job 'style: suffix'`, with derived.c
# built against the library of commit 891d33e.
released_state_under_other_keys_comes_back() {
	tally_job 'style: suffix'
	cp -r --no-preserve=mode "$SOURCE/tests/released/format-1/other_keys_4" checkpoints
	exits 2 finish 3
	says log 'does not say which records'
	finish 4
	counts_are 's/$/:x/'

	# One task held every key group, so only the operator's first lookup can tell.
	tally_job 'style: suffix'
	cp -r --no-preserve=mode "$SOURCE/tests/released/format-1/other_keys_1" checkpoints
	exits 2 finish 4
	says log 'does not say which records'
	finish 1 -D state.backend="$1"
	counts_are 's/$/:x/'
}

released_state_under_other_keys_comes_back_in_memory() {
	released_state_under_other_keys_comes_back memory
}

released_state_under_other_keys_comes_back_in_rocksdb() {
	released_state_under_other_keys_comes_back rocksdb
}

# ---- Nodes and workers ----

# three_nodes NAME: a job on three ports that every job of this test uses.
three_nodes() {
	local port=$((21000 + $$ % 1000 * 8)) node
	JOB_NAME=$1 job 'name: make, op: generate, records: 3000' 'name: check, op: verify, from: make, exchange: hash'
	echo nodes: >>job.yaml
	for node in a b c; do echo "- {name: $node, device: kernel, address: '127.0.0.1:$((port += 2))'}" >>job.yaml; done
	mv job.yaml "$1.yaml"
}

# Node c is still waiting for the first job's nodes when those of the second start.
jobs_of_other_names_do_not_fail_each_other() {
	three_nodes first
	three_nodes second
	weir run first.yaml --node c 2>first.log &
	local first=$! node pids=()
	for node in a b; do
		weir run second.yaml --node $node 2>"$node.log" &
		pids+=($!)
	done
	eventually says a.log 'waiting for node c: a different job answers'
	kill -0 $first
	kill $first
	exits 1 wait $first
	weir run second.yaml --node c
	for node in "${pids[@]}"; do wait "$node"; done
}

jobs_follow_each_other_on_the_same_ports() {
	local number node pids=()
	for number in {1..8}; do three_nodes "job$number"; done
	for node in a b c; do
		for number in {1..8}; do weir run "job$number.yaml" --node $node; done &
		pids+=($!)
	done
	while pkill -STOP -P "${pids[2]}" || kill -0 "${pids[2]}" 2>/dev/null; do
		sleep 0.03
		pkill -CONT -P "${pids[2]}" || true
		sleep 0.02
	done
	for node in "${pids[@]}"; do wait "$node"; done
}

many_workers_share_one_cpu() {
	job 'name: make, op: generate, records: 300000' 'name: check, op: verify, from: make, exchange: hash'
	for _ in 1 2 3; do taskset -c 0 weir run job.yaml -D worker.count=16; done
}

a_wide_exchange_takes_the_memory_that_it_uses() {
	job 'name: make, op: generate, records: 100000, parallelism: 316' \
		'name: check, op: verify, from: make, exchange: hash, parallelism: 316'
	command time -o peak -f %M weir run job.yaml -D 'placement.page-size=4 KiB' --verbose 2>log
	says log 'every mbuf is back'
	memory_within "$(cat peak)" 500000
}
