# shellcheck shell=bash
# Stops and savepoints.
# shellcheck source=tests/e2e/functions.sh
source "$SOURCE/tests/e2e/functions.sh"

a_stop_without_checkpoints_leaves_nothing() {
	sales 10000 >in.csv
	local_job 2 'name: read, op: read-file, path: in.csv, rate: 100' 'name: write, op: write-file, from: read, path: out'
	weir run job.yaml 2>log &
	eventually weir checkpoints job.yaml
	exits 1 weir savepoint job.yaml saved 2>why
	says why 'needs a job that runs with checkpoint.dir'
	kill $!
	exits 1 wait $!
	test -z "$(ls -A out)"
}

sleeps_and_catches_sigterm() {
	grep -q '^State:.S' "/proc/$1/status" && grep -q '^SigCgt:.*[4-7c-f]...$' "/proc/$1/status"
}

# A pipe without a reader or writer holds weir up: at its job file, and then at its summary.
a_stop_before_the_start_has_the_status_of_any_stop() {
	stopped() {
		weir run "${@:2}" 2>log &
		eventually cmp "/proc/$!/exe" "$(command -v weir)"
		eventually sleeps_and_catches_sigterm $!
		kill $!
		exits "$1" wait $!
		says log stopped
	}
	mkfifo held.yaml held.json
	stopped 1 held.yaml
	for nodes in none 2; do
		local_job $nodes 'name: make, op: generate' 'name: drop, op: discard, from: make'
		stopped 1 job.yaml --summary held.json
		stopped 0 job.yaml --summary held.json -D checkpoint.dir=checkpoints
	done
}

a_stop_does_not_break_off_the_last_commit() {
	seq 2000 >in.txt
	local_job 2 'name: read, op: read-file, path: in.txt' 'name: total, op: count, from: read' \
		'name: write, op: write-file, from: total, path: out'
	weir run job.yaml --node n0 &
	local first=$!
	weir run job.yaml --node n1 &
	until compgen -G 'out/part-*' >/dev/null; do kill -0 $! || compgen -G 'out/part-*'; done
	kill $! || true
	wait $first
	test -e out/_SUCCESS
	test "$(rows_in out | wc -l)" = 2000
}

a_savepoint_moves_to_more_nodes_and_tasks() {
	start_sales 2
	weir savepoint job.yaml early
	exits 1 weir savepoint job.yaml early 2>why
	says why 'already holds a savepoint'
	sleep 0.1
	weir stop job.yaml --savepoint saved
	wait $!
	test ! -e rows/_SUCCESS -a -z "$(compgen -G 'sums/*')"
	local_job 3 "${sales_stages[@]}"
	local options=("${checkpointed[@]}" "${full_speed[@]}" -D stages.total.parallelism=7)
	exits 2 run_job "${options[@]}" --from early
	rm -r checkpoints
	run_job "${options[@]}" --from saved
	says log 'records in all, having gone on from checkpoint'
	sales_are_exact
	run_job "${options[@]}" --from saved
	says log 'already finished'
}

a_plain_stop_lets_the_job_be_rescaled() {
	start_sales 2 -D checkpoint.mode=unaligned
	kill $!
	wait $!
	says log 'stopped at checkpoint [0-9]+$'
	run_job "${checkpointed[@]}" "${full_speed[@]}" -D stages.total.parallelism=5
	sales_are_exact
}

a_savepoint_that_a_failure_overtakes_says_so() {
	local_job 2 'name: make, op: generate' 'name: stall, op: throttle, from: make, delay: 1h' \
		'name: drop, op: discard, from: stall'
	local options=(-D checkpoint.dir=checkpoints -D network.failure-timeout=300ms)
	weir run job.yaml --node n1 "${options[@]}" &
	local victim=$!
	weir run job.yaml --node n0 "${options[@]}" &
	eventually weir checkpoints job.yaml
	(eventually sh -c 'weir checkpoints job.yaml | grep IN_PROGRESS' && kill -9 $victim) &
	exits 1 weir savepoint job.yaml saved 2>why
	says why 'rolling back: node n1 is dead'
	eventually sh -c 'weir diagnose job.yaml 2>&1 | grep "waiting for node n1: no answer"'
	weir stop job.yaml
}

# start_held_up DELAY [OPTION]...: a running job whose aligned checkpoints wait for slow records.
start_held_up() {
	local_job none 'name: make, op: generate, record-size: 4000' "name: stall, op: throttle, from: make, delay: $1" \
		'name: drop, op: discard, from: stall'
	weir run job.yaml -D checkpoint.dir=checkpoints -D checkpoint.mode=aligned "${@:2}" &
	eventually weir diagnose job.yaml
}

a_stop_whose_checkpoint_fails_says_so() {
	start_held_up 1h -D checkpoint.timeout=100ms -D checkpoint.tolerable-failures=0
	exits 1 weir stop job.yaml 2>why
	says why 'checkpoint 1 failed'
	exits 1 wait $!
}

a_savepoint_behind_a_stop_says_so() {
	start_held_up 700ms
	weir stop job.yaml --savepoint first &
	eventually sh -c 'weir checkpoints job.yaml | grep IN_PROGRESS'
	exits 1 weir savepoint job.yaml second 2>why
	says why 'ended before the savepoint'
	wait $!
}

a_second_signal_reaches_local_nodes() {
	local_job 2 'name: make, op: generate' 'name: stall, op: throttle, from: make, delay: 1h' \
		'name: drop, op: discard, from: stall'
	weir run job.yaml -D checkpoint.dir=checkpoints -D checkpoint.mode=aligned 2>log &
	eventually weir diagnose job.yaml
	kill $!
	eventually sh -c 'weir checkpoints job.yaml | grep IN_PROGRESS'
	sleep 1
	kill $!
	exits 1 wait $!
	says log 'stopped without a last checkpoint'
}

# start_blocking FAULT OPTION...: a short job, whose operator then blocks until "release" exists.
start_blocking() {
	rm -f entered release
	local_job none 'name: make, op: generate, records: 10' "name: mine, op: relay, from: make, fault: $1" \
		'name: drop, op: discard, from: mine'
	faulty run job.yaml "${@:2}" 2>log &
	eventually test -e entered
}

commands_are_served_while_conclude_blocks() {
	start_blocking slow-conclude -D checkpoint.dir=checkpoints
	timeout 20 faulty savepoint job.yaml saved
	[ "$(logged '(.finished | select(.) | 1)')" = 0 ]
	touch release
	wait $!
}

a_signal_ends_a_job_whose_close_blocks() {
	start_blocking slow-close
	exits 1 timeout 20 faulty savepoint job.yaml saved
	kill $!
	eventually sh -c "! grep -q '^State:.[RSD]' /proc/$!/status"
	wait $!
}
