# shellcheck shell=bash
# Real jobs with their state in RocksDB.
# shellcheck source=tests/state/functions.sh
source "$SOURCE/tests/state/functions.sh"

# peak KEYS FILE: counts that many keys, and writes the job's greatest resident memory to the file.
peak() {
	counting_job "$1" 400
	rm -rf out
	command time -f %M -o "$2" weir run job.yaml --fresh -D state.backend=rocksdb \
		-D state.memory=16MiB -D stages.total.parallelism=1 -D checkpoint.interval=300ms
	counts_are_right
	leaves_no_working_folder
}

# 70 MB of keys. The baseline is the same job with next to no state; 8 MiB are for compactions.
state_of_four_times_the_limit_stays_within_it() {
	peak 2000 baseline
	peak 170000 full
	cat baseline full
	memory_within $(($(cat full) - $(cat baseline))) $((24 * 1024))
}

kills_rescales_and_changes_of_backend_keep_counts_exact() {
	counting_job 100000 20
	edit job.yaml 's/web.address/checkpoint.mode: aligned, &/'
	for life in rocksdb:2 rocksdb:2 rocksdb:3 memory:3 rocksdb:2 memory:1 rocksdb:1; do
		run_for_a_while -D state.backend=${life%:*} -D stages.total.parallelism=${life#*:}
		[ "$(find work -mindepth 1 -maxdepth 1 ! -name '.*' | wc -l)" = 1 ]
	done
	mkdir work/weir-state-mine
	touch work/weir-state-mine/file
	run_job -D state.backend=rocksdb -D stages.total.parallelism=1
	counts_are_right
	rm work/weir-state-mine/file
	rmdir work/weir-state-mine
	leaves_no_working_folder
}

checkpoints_share_files_even_across_a_restart_and_prune_the_rest() {
	counting_job 100000 20
	set -- -D state.backend=rocksdb
	weir run job.yaml "$@" -D stages.read.rate=50000 -D checkpoint.interval=1h 2>log &
	sleep 1
	eventually weir stop job.yaml --savepoint saved
	wait $!
	ls checkpoints/*/data/*.sst >before
	weir run job.yaml "$@" -D stages.read.rate=10 -D checkpoint.interval=500ms \
		--summary summary 2>log &
	eventually has_passed 2
	weir stop job.yaml
	wait $!
	jq -e '.checkpoints[] | select(.id == 2) | .written_bytes * 10 < .state_bytes' summary
	xargs ls <before
	run_job "$@"
	counts_are_right
	exits 2 ls checkpoints/*/data/*.sst
	rm -r out checkpoints
	run_job "$@" --from saved
	counts_are_right
	rm -r out checkpoints
	largest=$(stat -c '%s %n' saved/data/* | sort -n | tail -n 1 | cut -d ' ' -f 2-)
	printf x | dd of="$largest" conv=notrunc
	exits 1 run_job "$@" --from saved
	says log 'is altered'
	leaves_no_working_folder
}

windows_add_up_through_kills() {
	counting_job 15000 20
	run_with_kills -D state.backend=rocksdb -D stages.total.window=100ms -D stages.read.rate=20000
	rows_in out | mawk -F, '$3 < 1 { exit 1 } { n[$2] += $3 } END { for (k in n) print k, n[k] }' |
		LC_ALL=C sort | cmp - <(sed 's/$/ 2/' keys)
	leaves_no_working_folder
}

# A window has more keys than the tables hold, so its totals come back from the database.
windowed_sums_outgrow_memory_and_survive_kills_and_rescales() {
	counting_job 40000 400
	cat <(echo key,amount) <(sed 's/$/,1.25/' keys) <(sed 's/$/,-0.5/' keys) >in.csv
	edit job.yaml 's/key: key/&, value: amount/' 's/op: count/op: sum, window: 1s/'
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

# The disk is full at the start, at a flush, or at a compaction.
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

bad_settings_are_named() {
	counting_job 10 5
	set -- job.yaml -D state.backend=rocksdb
	exits 2 weir check "$@" -D state.memory=1MiB 2>log
	says log 'at least 32 MiB'
	exits 2 weir check "$@" -D state.dir=s3://bucket 2>log
	says log 'a local folder'
	exits 2 weir run "$@" -D state.dir=keys/work 2>log
	says log 'Not a directory; set state.dir'
	weir check "$SOURCE/conf/rocksdb.yaml"
}
