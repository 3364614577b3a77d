# shellcheck shell=bash
# shellcheck source=tests/files/functions.sh
source "$SOURCE/tests/files/functions.sh"

# counting_job KEYS WIDTH: a job that counts in.csv, which has each key twice, into "out".
counting_job() {
	seq -f "%0$2.0f" "$1" >keys
	cat <(echo key) keys keys >in.csv
	cat >job.yaml <<-JOB
		name: counting-$$
		stages:
		- {name: read, op: read-file, path: in.csv, key: key}
		- {name: total, op: count, from: read, parallelism: 2}
		- {name: write, op: write-file, from: total, path: out}
		settings: {checkpoint.interval: 50ms, checkpoint.dir: checkpoints, state.dir: work, web.address: off}
	JOB
}

counts_are_right() {
	rows_in out | cmp - <(sed 's/$/,2/' keys)
}

# has_saved BYTES [OPTION...]
has_saved() {
	weir checkpoints job.yaml --json "${@:2}" | jq -e "any(.checkpoints[]; .state_bytes >= $1)"
}

# run_for_a_while OPTION...: runs the job slowly, and kills it after a few more checkpoints.
run_for_a_while() {
	local last
	last=$(last_checkpoint)
	weir run job.yaml -D stages.read.rate=20000 "$@" 2>>log &
	eventually has_passed $((last + 3)) || { cat log && false; }
	kill -KILL $!
	wait $! || true
}

last_checkpoint() {
	weir checkpoints job.yaml --json | jq '[0, (.checkpoints[] | select(.status == "COMPLETED").id)] | max'
}

has_passed() {
	[ "$(last_checkpoint)" -ge "$1" ]
}

leaves_no_working_folder() {
	[ -z "$(ls -A work)" ]
}

windowed_sums_are_exact() {
	counting_job 40000 400
	cat <(echo key,amount) <(sed 's/$/,1.25/' keys) <(sed 's/$/,-0.5/' keys) >in.csv
	sed -i 's/key: key/&, value: amount/; s/op: count/op: sum, window: 1s/' job.yaml
	set -- -D state.backend=rocksdb -D state.memory=32MiB -D checkpoint.mode=aligned
	run_for_a_while "$@" -D stages.read.rate=40000
	run_for_a_while "$@" -D stages.read.rate=40000 -D stages.total.parallelism=1
	run_job "$@" -D stages.read.rate=40000
	says log 'from checkpoint'
	rows_in out | cut -d, -f1,2 | uniq -d | cmp - /dev/null
	rows_in out | mawk -F, '{ sum[$2] += $3 } END { for (key in sum) print key, sum[key] }' |
		LC_ALL=C sort | cmp - <(sed 's/$/ 0.75/' keys)
	leaves_no_working_folder
}

# Runs in a mount namespace of its own. The disk is full at the start, at a flush, or at a compaction.
a_full_disk_is_named() {
	cat >job.yaml <<-JOB
		stages:
		- {name: make, op: generate, records: 9M, keys: 9M, record-size: 16}
		- {name: total, op: count, from: make, parallelism: 2}
		- {name: drop, op: discard, from: total}
		settings: {state.backend: rocksdb, state.memory: 32MiB, state.dir: disk, web.address: off}
	JOB
	mkdir disk
	for megabytes in 0 3 16; do
		mount -t tmpfs -o size=$((megabytes * 1024 + 4))k tmpfs disk
		echo taken >disk/page
		exits 1 weir run job.yaml 2>log
		says log 'disk/weir-state-.* is full .*state.dir'
		[ "$(ls disk)" = page ]
		umount disk
	done
}
