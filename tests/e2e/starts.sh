# shellcheck shell=bash
# Starts that are refused, and what a start does to the checkpoint folder.
# shellcheck source=tests/e2e/functions.sh
source "$SOURCE/tests/e2e/functions.sh"

# refused STATUS PATTERN OPTION...
refused() {
	exits "$1" weir run job.yaml "${checkpointed[@]}" "${@:3}" 2>why
	says why "$2"
}

every_refusal() {
	refused 2 'results of another run' --fresh
	refused 2 'sums-of-others already holds' --fresh -D stages.copy.path=unmade -D stages.write.path=sums-of-others
	refused 2 'sums-of-others already holds' -D stages.write.path=sums-of-others
	refused 2 'would repeat' --from early
	refused 2 'its option key has changed' --from early -D stages.shops.key=id
	refused 1 'is truncated' --from cut -D stages.copy.path=unmade
	refused 2 'no savepoint' --from absent
	test ! -e unmade
}

a_refused_start_changes_nothing() {
	start_sales none -D stages.slow.delay=1ms
	local running=$! parts
	mkdir sums-of-others
	touch sums-of-others/part-0
	eventually compgen -G 'checkpoints/*/data/*.keys'
	weir savepoint job.yaml early
	cp -r early cut
	truncate -s -1 "$(find cut/data -type f | sort | tail -1)"
	parts=$(find rows -name 'part-*' | wc -l)
	eventually sh -c "test \$(find rows -name 'part-*' | wc -l) -gt $parts"
	every_refusal
	weir stop job.yaml
	wait $running
	[ "$(logged .epoch)" = 1 ]
	cp -a checkpoints before
	every_refusal
	diff -r before checkpoints
	run_job "${checkpointed[@]}" "${full_speed[@]}"
	sales_are_exact
}

a_fresh_start_that_fails_to_open_leaves_a_running_job_alone() {
	local_job none 'name: make, op: generate, rate: 100' 'name: mine, op: relay, from: make' 'name: drop, op: discard, from: mine'
	faulty run job.yaml "${checkpointed[@]}" &
	eventually log_has_passed .checkpoint.id 0
	exits 1 faulty run job.yaml "${checkpointed[@]}" --fresh -D stages.mine.fault=open
	faulty stop job.yaml
	wait $!
}

a_finished_job_must_still_have_its_output() {
	make_sales 2000
	local_job 2 "${sales_stages[@]::6}" 'name: write, op: write-file, from: total, path: sums, nodes: [n1]'
	run_job "${checkpointed[@]}" "${full_speed[@]}"
	refused 2 'already finished, but stage write: its option path has changed' -D stages.write.path=other
	mv sums/_SUCCESS .
	refused 2 "already finished, but .*sums has the run's parts, but not its _SUCCESS; --fresh"
	mv _SUCCESS sums
	mv "$(compgen -G 'sums/part-*' | sort | tail -n 1)" kept
	refused 2 'already finished, but stage write: part of its output is gone; --fresh'
	mv sums sums-kept
	refused 2 'stage write: all its output is gone' --node n1
	test ! -e sums -a ! -e other
	rm -r rows
	run_job "${checkpointed[@]}" "${full_speed[@]}" --fresh
	sales_are_exact
	run_job "${checkpointed[@]}"
	says log 'already finished; --fresh'
}

totals_of_an_endless_source_need_a_window() {
	local stages=('name: make, op: generate' 'name: pass, op: throttle, from: make' 'name: total, op: count, from: pass')
	local_job none "${stages[@]}" 'name: write, op: write-file, from: total, path: out'
	refused 2 'stage total: count gives its results when its input ends, but make is endless.*window'
	exits 2 weir check job.yaml -D stages.write.path=-
	weir check job.yaml "${checkpointed[@]}" -D stages.total.window=1s
	weir check job.yaml "${checkpointed[@]}" -D stages.make.records=10
	local_job none "${stages[@]}" 'name: drop, op: discard, from: total'
	weir check job.yaml
}

checkpoints_are_closed_to_other_users() {
	umask 0
	start_sales none
	eventually compgen -G 'checkpoints/*/data/*.keys'
	weir stop job.yaml --savepoint saved
	wait $!
	[ -z "$(find checkpoints saved -perm /077)" ]
	[ -z "$(find rows ! -perm -066)" ]
	chmod -R a+rX checkpoints/*
	run_job "${checkpointed[@]}" "${full_speed[@]}"
	[ -z "$(find checkpoints -perm /077)" ]
	umask 077
	rm -r checkpoints/*
	chmod 2770 checkpoints
	run_job "${checkpointed[@]}" "${full_speed[@]}" --from saved -D stages.copy.path=more -D stages.write.path=later
	[ -z "$(find checkpoints -perm /007 -o ! -perm -060)" ]
}

bad_records_are_closed_to_other_users() {
	umask 0
	printf 'a,b\n1,2\n3\n' >in.csv
	local_job none 'name: read, op: read-file, path: in.csv, on-error: skip, bad-records: bad' 'name: drop, op: discard, from: read'
	run_job
	compgen -G 'bad/part-*'
	[ -z "$(find bad -perm /077)" ]
}

# Like NFS, n1's view of the folder remembers the names that were missing.
a_node_that_looked_too_early_finds_the_log() {
	mkdir shared view
	bindfs -f -o negative_timeout=600 shared view &
	eventually mountpoint view
	verified_pair 2
	weir run job.yaml --node n1 -D checkpoint.dir=view/checkpoints 2>second &
	eventually grep 'waiting for node n0' second
	weir run job.yaml --node n0 -D checkpoint.dir=shared/checkpoints
	wait $!
	umount view
}

runs_with_a_read_only_tmp() {
	local writable
	writable=$PWD/$(printf 'long[name]%.0s' {1..12})
	mkdir "$writable"
	mount --bind . .
	cd "$PWD" || return
	for folder in /tmp /var/tmp /dev/shm /run; do
		mount --rbind $folder $folder
		mount -o remount,bind,ro $folder
	done
	unset TMPDIR XDG_RUNTIME_DIR
	local_job memif 'name: make, op: generate, rate: 1000' 'name: total, op: count, from: make' 'name: drop, op: discard, from: total'
	exits 1 weir run job.yaml 2>why
	says why 'Read-only file system; set TMPDIR'
	for variable in TMPDIR XDG_RUNTIME_DIR; do
		env "$variable=$writable" weir run job.yaml -D state.backend=rocksdb -D checkpoint.dir=checkpoints &
		eventually env "$variable=$writable" weir savepoint job.yaml "saved-$variable"
		env "$variable=$writable" weir stop job.yaml
		wait $!
	done
}

check_finds_inputs_whose_columns_differ() {
	sales 10 >in.csv
	printf 'a,b\n1,2\n' >other.csv
	differ() {
		local_job none 'name: read, op: read-file, path: in.csv, key: shop, value: amount' "${@:2}"
		exits 2 weir check job.yaml 2>why
		says why "stage out: its inputs differ: it cannot mix $1"
	}
	local totals=('name: n, op: count, from: read' 'name: s, op: sum, from: read' 'name: both, op: throttle, from: [n, s]')
	for sink in 'write-kafka, brokers: "127.0.0.1:1", topic: t' 'write-postgres, url: "host=/absent", table: t' \
		'write-mysql, url: "mysql://127.0.0.1:1/d", table: t' 'write-elasticsearch, url: "http://127.0.0.1:1", index: t' \
		'write-file, path: out'; do
		differ "'shop,count' with 'shop,sum'" "${totals[@]}" "name: out, from: both, op: $sink"
	done
	weir check job.yaml -D stages.n.as=sum
	differ "'shop,amount' with rows of 'a,b'" 'name: more, op: read-file, path: other.csv' \
		'name: out, op: write-file, from: [read, more], path: out'
	differ 'text keys with binary keys' 'name: make, op: generate, records: 1' 'name: out, op: count, from: [read, make]' \
		'name: drop, op: discard, from: out'
}
