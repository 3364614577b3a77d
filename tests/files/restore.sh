# shellcheck shell=bash
# Exactly once for files, with support/connector_probe.c in the place of the runtime.
# shellcheck source=tests/files/functions.sh
source "$SOURCE/tests/files/functions.sh"

rows_appear_only_once_committed() {
	writer 0 1 0 row:a barrier:1 barrier:2 row:b barrier:9 row:c barrier:10 commit:9 row:d
	holds out ab 1
	writer 0 2 10 row:d barrier:11 commit:11 barrier:12 commit:12 succeed
	holds out abcd 0
	[ "$(find out -mindepth 1 | wc -l)" = 5 ]
	writer 0 3 12 succeed
	holds out abcd 0
}

a_restore_commits_its_checkpoint_and_drops_what_came_after() {
	writer 0 1 0 row:a barrier:1 row:b barrier:2 crash
	holds out '' 2
	writer 0 2 1 open-only
	holds out a 1
	writer 0 3 1 row:b barrier:2 commit:2
	holds out ab 0
}

after_a_rescale_one_task_commits_for_several() {
	writer 0 1 0 row:a barrier:1 crash
	writer 1 1 0 row:b barrier:1 crash
	writer 0 2 1
	holds out ab 0
}

a_restore_that_would_repeat_or_lose_output_is_refused() {
	writer 0 1 0 row:a barrier:1 row:b barrier:2 commit:2
	exits 2 writer 0 2 1 2>log
	says log 'would repeat'
	holds out ab 0
	rm out/part-*2-1-*
	exits 1 writer 0 2 2 2>log
	says log 'output is missing'
}

a_savepoint_goes_on_in_another_folder() {
	writer 0 1 0 row:a barrier:1 crash
	edit job.yaml 's/"out"/new/'
	writer 0 2 1 row:b barrier:2 commit:2 succeed
	holds out a 0
	holds new b 0
}

reading_resumes_exactly_while_the_parallelism_changes() {
	mkdir in
	awkward 30000 >in/1.csv
	{
		echo id,a,b
		seq -f %.0f,, 30000 59999
	} | gzip >in/2.csv.gz
	for life in 0 1 2 3 4 5; do
		tasks=$((life % 3 + 1))
		checkpointed_job "path: in, value: id, split-size: 90kb, parallelism: $tasks"
		for task in $(seq 0 $((tasks - 1))); do
			probe 0 "$task" $((life + 1)) $life stop:$((life < 5 ? 2 : 0)) >>got
		done
		[ $life = 5 ] || [ "$(wc -l <got)" -lt 60000 ]
	done
	sort -n got | cmp - <(seq 0 59999)
}
