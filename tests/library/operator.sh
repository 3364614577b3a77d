# shellcheck shell=bash
# Jobs with the operators of faulty.c, which fail, misuse the library or block.
# shellcheck disable=SC2016 # the messages quote names in backticks

# faulty_job OP FAULT
faulty_job() {
	rm -rf saved
	cat >job.yaml <<-JOB
		name: faulty-$$
		settings: {records.max-size: 1kb, worker.block-timeout: 300ms, checkpoint.dir: saved}
		stages:
		- {name: make, op: generate, records: 100}
		- {name: mine, op: $1, from: make, fault: $2}
	JOB
	[ "$1" != relay ] || echo '- {name: end, op: discard, from: mine}' >>job.yaml
}

# fails OP FAULT TEXT
fails() {
	faulty_job "$1" "$2"
	exits_saying 1 "$3" faulty run job.yaml
}

every_failure_and_misuse_is_named() {
	local silent='stage mine, task 0: the operator failed and gave no reason'
	fails relay prepare '`prepare` of operator relay failed'
	fails relay inspect '`inspect` of operator relay failed'
	fails relay conclude 'stage mine: `conclude` of operator relay failed'
	fails relay succeed 'stage mine: `succeed` of operator relay failed'
	fails relay open "$silent"
	fails relay process "$silent"
	fails relay produce "$silent"
	fails relay snapshot "$silent"
	fails relay commit "$silent"
	fails thread run "$silent"
	fails relay no-step 'task 0: `produce` returned 7'
	fails relay greedy 'task 0: the operator took more records'
	fails relay too-large 'task 0: a record of 2048 bytes is larger than records.max'
	fails relay shapeless 'task 0: a batch needs'
	fails relay save 'task 0: weir_save belongs in'
	fails relay state 'task 0: the operator has no state_size'
	fails relay emit-in-open 'task 0: weir_emit cannot be called in'
	fails relay emit-in-snapshot 'task 0: weir_emit cannot be called in'
	fails sink none 'task 0: weir_emit was called by a task that has no output'
	fails thread emit 'task 0: weir_emit is for the worker'
	fails thread send "task 0: this is a sink's endpoint"
	fails thread early 'task 0: the sink stopped receiving'
}

a_thread_that_never_returns_is_left_behind() {
	faulty_job thread none
	exits_saying 0 "stage mine, task 0: the operator's thread has not returned" faulty run job.yaml
}

a_programs_stage_needs_a_program() {
	echo 'stages: [{name: a, op: from-program}, {name: b, op: discard, from: a}]' >job.yaml
	exits_saying 2 'needs a program that calls weir_job_start' weir run job.yaml
}

# three_nodes WORKERS: node b has that many workers, and its last one blocks. Node c has no link to
# that worker.
three_nodes() {
	local port=$((20000 + $$ % 1000 * 10))
	cat >job.yaml <<-JOB
		name: blocked-$$
		settings: {network.failure-timeout: 600ms}
		nodes:
		- {name: a, device: kernel, address: '127.0.0.1:$port'}
		- {name: b, device: kernel, address: '127.0.0.1:$((port + 2))', workers: $1}
		- {name: c, device: kernel, address: '127.0.0.1:$((port + 6))'}
		stages:
		- {name: make, op: generate, nodes: [a], records: 200000}
		- {name: mine, op: relay, nodes: [b], from: make, parallelism: 2}
		- {name: end, op: discard, nodes: [a], from: mine}
	JOB
}

one_that_blocks_for_longer_than_the_failure_timeout_is_named_and_waited_for() {
	three_nodes 2
	weir keygen key
	faulty run job.yaml -D stages.mine.block=1500ms -D security.key-file=key \
		-D stages.mine.fault=emit-while-blocked 2>&1 | tee log
	for node in a b c; do
		says log "$node]: warning: stage mine, task 1: the operator is blocking its worker on node b"
	done
	exits 1 grep dead log
}

one_that_never_returns_fails_the_job_on_every_node() {
	local node pid pids=()
	three_nodes 1
	for node in a b c; do
		exits 1 timeout 20 faulty run job.yaml --node $node -D stages.mine.block=1h \
			-D worker.block-timeout=1s -D checkpoint.dir=saved 2>$node.log &
		pids+=($!)
	done
	for pid in "${pids[@]}"; do wait "$pid"; done
	for node in a b c; do
		says $node.log 'error: stage mine, task 1: the operator has blocked its worker'
	done
	exits 1 grep dead {a,b,c}.log
}

a_stop_does_not_wait_for_one_that_blocks() {
	cat >job.yaml <<-JOB
		name: blocked-$$
		settings: {worker.block-timeout: 1h}
		stages:
		- {name: make, op: generate}
		- {name: mine, op: sink, from: make, block: 1h}
	JOB
	faulty run job.yaml 2>log &
	eventually grep blocking log
	kill $!
	exits 1 wait $!
}
