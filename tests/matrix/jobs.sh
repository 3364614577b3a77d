# shellcheck shell=bash
# Runs many pipelines as one job: plainly, with checkpoints, or interrupted in the middle.

# shellcheck source=tests/matrix/pipelines.sh
source "$SOURCE/tests/matrix/pipelines.sh"

# A mode gives the number of nodes, the state backend, the checkpoint mode, the interruption, and the
# tasks before and after it: one digit each for a pipeline's source, operator and sink.
declare -A modes=(
	[plain]='1 memory none none 111'
	[two_nodes]='2 memory none none 232'
	[rocksdb]='2 rocksdb none none 232'
	[checkpoints]='1 memory auto none 222'
	[kill_and_rescale]='1 memory aligned kill 232 321'
	[stop_and_rescale]='2 memory aligned stop 121 232'
	[unaligned_rollback]='2 memory unaligned kill_one 222 222'
	[rocksdb_kill_and_rescale]='1 rocksdb aligned kill 121 212'
)

export PGPASSWORD=$password

# set_mode MODE
set_mode() {
	read -r nodes backend checkpoint_mode interruption tasks tasks_after <<<"${modes[$1]}"
}

# stage NAME KIND TASKS NODES [FROM]: a line of the job file, for the parsed pipeline.
stage() {
	local text=${stage_of[$2]//STYLE/$style} target=$1
	[ "$2" != postgres ] || target=${1//./_}
	text=${text//@/$target}
	text=${text//URL/postgresql://weir@/postgres?host=$PWD/pg}
	[[ $style == bytes || $2 == std@(in|out) ]] || text+=", parallelism: $3"
	[ "$nodes" = 1 ] || text+=", nodes: [$4]"
	[[ ! -e hold || $text != @(generate|read-)* ]] || text+=', rate: 2000'
	echo "- {name: $1, op: ${text//$'\n'/}${5:+, from: $5}}"
}

# write_job TASKS PIPELINE...: also lists the stages that the program serves in `served`.
write_job() {
	local pipeline last port=$((20000 + $$ % 2500 * 4))
	served=()
	echo "name: matrix-$$"
	[ "$nodes" = 1 ] ||
		echo "nodes: [{name: a, address: 127.0.0.1:$port}, {name: b, address: 127.0.0.1:$((port + 2))}]"
	echo "settings: {web.address: off, state.backend: $backend, state.dir: ., state.memory: 8 GiB"
	[ "$checkpoint_mode" = none ] ||
		echo "  , checkpoint.dir: checkpoints, checkpoint.interval: 50ms, checkpoint.mode: $checkpoint_mode"
	echo '  }'
	echo stages:
	# Only the program's sources can be held back for ever, so every interrupted job has one.
	[ "$interruption" = none ] ||
		printf -- '- {%s}\n' 'name: held, op: produce-rows' 'name: dropped, op: discard, from: held'
	for pipeline in "${@:2}"; do
		parse "$pipeline"
		last=$pipeline.source
		stage "$last" "$source_kind" "${1:0:1}" a
		[ "${stage_of[$source_kind]}" != from-program ] || served+=("$last=$source_kind")
		if [ "$operator" != none ]; then
			stage "$pipeline.operator" "$operator" "${1:1:1}" 'b, a' "$last"
			last=$pipeline.operator
		fi
		[[ $operator != number* ]] || style=text
		stage "$pipeline" "$sink" "${1:2:1}" 'b, a' "$last"
		[ "$sink" != program ] || served+=("$pipeline=$style")
	done
} >job.yaml

# start NODE: "a" is also the only process of a job without nodes.
start() {
	local node=$1
	[ "$nodes" = 2 ] || node=
	matrix-program serve job.yaml "$node" $row_count "${served[@]}" <in.csv >>stdout 2>>log &
	node_pid[$1]=$!
}

start_all() {
	node_pid=()
	start a
	[ "$nodes" = 1 ] || start b
}

all_exit() {
	local pid
	for pid in "${node_pid[@]}"; do exits "$1" wait "$pid" 2>/dev/null || { cat log >&2 && false; }; done
}

# Whether the job has run for a few checkpoints. It cannot end while the file "hold" exists.
is_under_way() {
	matrix-program checkpoints job.yaml --json | jq -e 'any(.checkpoints[]; .status == "COMPLETED" and .id > 3)'
}

# interrupt PIPELINE...: starts the job, interrupts it in the middle, and lets it go on.
interrupt() {
	touch hold
	write_job "$tasks" "$@"
	start_all
	eventually is_under_way || { cat log >&2 && false; }
	rm hold
	case $interruption in
	kill_one)
		kill -KILL "${node_pid[b]}"
		exits 137 wait "${node_pid[b]}" 2>/dev/null
		start b
		return
		;;
	kill) kill -KILL "${node_pid[@]}" && all_exit 137 ;;
	stop) matrix-program stop job.yaml >>log && all_exit 0 ;;
	esac
	rm -f ./*.program/* ./*.collect/*
	write_job "$tasks_after" "$@"
	start_all
}

# run_pipelines PIPELINE...: as one job in the mode that is set. Names each one that is wrong.
run_pipelines() {
	local pipeline wrong=0
	rm -rf checkpoints stdout log ./*.file ./*.program ./*.collect
	make_outputs "$@"
	if [ "$interruption" = none ]; then
		write_job "$tasks" "$@"
		start_all
	else
		interrupt "$@"
	fi
	all_exit 0
	[ "$interruption" = none ] || says log 'from checkpoint'
	for pipeline; do
		is_right "$pipeline" || { echo "$pipeline is wrong" >&2 && wrong=1; }
	done
	return $wrong
}

# run_accepted PIPELINE...: those that weir accepts, in as many jobs as its limit on stages needs.
run_accepted() {
	local pipeline accepted=() first
	for pipeline; do is_refused "$pipeline" || accepted+=("$pipeline"); done
	for ((first = 0; first < ${#accepted[@]}; first += 56)); do
		run_pipelines "${accepted[@]:first:56}"
	done
}
