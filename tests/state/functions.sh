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
