# shellcheck shell=bash
# Jobs with checkpoints, for the tests of the connectors to servers.

# shellcheck source=tests/files/functions.sh
source "$SOURCE/tests/files/functions.sh"

# job STAGE...
job() {
	echo stages: >job.yaml
	printf -- '- {%s}\n' "$@" >>job.yaml
}

checkpoints=(-D checkpoint.interval=30ms -D checkpoint.dir=checkpoints)

# start_job OPTION...: with checkpoints, in the background.
# shellcheck disable=SC2120
start_job() {
	weir run job.yaml "${checkpoints[@]}" "$@" 2>>log &
	running=$!
}

has_checkpoint() {
	weir checkpoints job.yaml "${checkpoints[@]}" --json | grep COMPLETED
}

stop_job() {
	weir stop job.yaml "${checkpoints[@]}"
	wait "$running" || { cat log >&2 && false; }
}

kill_job() {
	kill -KILL "$running" || { cat log >&2 && false; }
	wait "$running" 2>/dev/null || true
}

# keeps_secret PATH...
keeps_secret() {
	exits 1 grep -r hunter2 "$@"
}
