# shellcheck shell=bash
# Real Flink: a JobManager and two TaskManagers, of which one sends and one receives. A cluster lives
# in a folder of its name. A job is warmed up once, and then frozen between its turns.
flink_sources=$(cd "${BASH_SOURCE[0]%/*}" && pwd)
# shellcheck source=tests/support/flink.sh
source "$flink_sources/../../../tests/support/flink.sh"

flink_warm_up=${FLINK_WARM_UP:-20}
# All share two CPUs, which suits Flink better than one each.
! declare -F cpu >/dev/null || flink_launcher=(taskset -c "$(cpu 0),$(cpu 1)")
flink_jvm=(-Xms2g -Xmx2g -Xmn1600m -XX:+UseParallelGC -XX:+UseTransparentHugePages)
# Jobs without state allocate so little that they would still be faulting that heap in at their turns.
# shellcheck disable=SC2034
flink_stateless_jvm=(-Xms512m -Xmx512m -Xmn256m -XX:+AlwaysPreTouch -XX:+UseParallelGC -XX:+UseTransparentHugePages)
declare -A flink_pids

# flink_cluster NAME SENDER'S_HOST RECEIVER'S_HOST [OPTION]...: the JobManager is on the sender's
# host. Two hosts have the addresses 10.9.0.1 and 10.9.0.2. Without a receiver's host, the sender's
# TaskManager runs the whole job, so no record crosses a network.
flink_cluster() {
	local memory=-Dtaskmanager.memory ips=(127.0.0.1 127.0.0.1) port=$((20000 + RANDOM % 10000))
	[ "$2" = "${3:-$2}" ] || ips=(10.9.0.1 10.9.0.2)
	local managed=0
	[ -n "$3" ] || managed=8mb
	local options=(--configDir "$flink_sources" -Djobmanager.rpc.port="$port"
		-Djobmanager.{rpc.address,bind-host}"=${ips[0]}" "${@:4}")
	[ -e jobs.jar ] || flink_compile jobs.jar "$flink_sources"/*.java
	rm -rf "$1"
	mkdir "$1"
	mkfifo "$1"/{job,done,ask,answer}
	flink_process "$2" "$1" master "$flink_master" "${options[@]}" \
		-Dexecution.checkpointing.dir="file://$PWD/$1/checkpoints" --job-classname Job
	flink_pids[$1]=$!
	flink_process "$2" "$1" sender "$flink_task_manager" "${options[@]}" \
		-Dtaskmanager.{host,bind-host}="${ips[0]}" $memory.task.off-heap.size=8mb $memory.managed.size=$managed
	flink_pids[$1]+=" $!"
	[ -n "$3" ] || return 0
	flink_process "$3" "$1" receiver "$flink_task_manager" "${options[@]}" \
		-Dtaskmanager.{host,bind-host}="${ips[1]}" $memory.task.off-heap.size=0 $memory.managed.size=8mb
	flink_pids[$1]+=" $!"
}

# flink_ask NAME PIPE TEXT PIPE: thaws the cluster, writes to one of its pipes, and prints the other.
flink_ask() {
	local status=0 pids
	read -ra pids <<<"${flink_pids[$1]}"
	kill -CONT "${pids[@]}" && timeout 90 tee "$1/$2" <<<"$3" >/dev/null &&
		timeout $((flink_warm_up + 120)) cat "$1/$4" || status=$?
	kill -STOP "${pids[@]}"
	[ $status = 0 ] || tail "$1"/*.log >&2
	return $status
}

# flink_turn NAME SECONDS: prints the rate as JSON.
flink_turn() {
	flink_ask "$1" ask "$2" answer
}

# flink_checkpoint NAME: takes a checkpoint, and prints its milliseconds as JSON.
flink_checkpoint() {
	flink_ask "$1" job checkpoint 'done'
}

# flink_job NAME RECORD_SIZE|sum|slow [WARM_UP]: in place of the cluster's last job.
flink_job() {
	flink_ask "$1" job "$2" 'done' >/dev/null
	flink_turn "$1" "${3:-$flink_warm_up}" >/dev/null
}

# flink_stop NAME...
flink_stop() {
	local name
	# shellcheck disable=SC2086
	for name in "$@"; do flink_kill ${flink_pids[$name]}; done
}

# flink_start RECORD_SIZE|sum: the cluster "flink", on Netty with the buffers that suit the job best.
flink_start() {
	local buffer=256kb
	[ "$1" = sum ] || [ "$1" -lt 1024 ] || buffer=1mb
	[ -n "${host_pid[flink]:-}" ] || new_host flink
	flink_cluster flink flink flink -Dtaskmanager.memory.segment-size=$buffer
	flink_job flink "$1"
}
