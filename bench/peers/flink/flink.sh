# shellcheck shell=bash
# Real Flink as a peer: a JobManager and two TaskManagers on the loopback of a test host. A job is
# warmed up once, and then frozen between its turns.
flink_sources=$(cd "${BASH_SOURCE[0]%/*}" && pwd)
flink_warm_up=${FLINK_WARM_UP:-20}
flink_pids=()

have_flink() {
	compgen -G "${FLINK_HOME:-}/lib/flink-dist-2.*.jar" >/dev/null && command -v javac >/dev/null
}

# start_jvm NAME CLASS [OPTION]...: it dies with this shell, even while frozen. All share the two
# CPUs, which suits Flink better than one each.
start_jvm() {
	start_on flink setpriv --pdeathsig KILL taskset -c "$(cpu 0),$(cpu 1)" env -C flink \
		java -cp "classes:$FLINK_HOME/lib/*" -Xms2g -Xmx2g -Xmn1600m -XX:+UseParallelGC \
		-XX:+UseTransparentHugePages -XX:-UsePerfData -Djava.io.tmpdir="$PWD/flink" \
		--add-opens=java.base/java.{lang,nio,util}=ALL-UNNAMED \
		--add-opens=java.base/sun.nio.ch=ALL-UNNAMED \
		"org.apache.flink.$2" --configDir "$flink_sources" "${@:3}" >"flink/$1.log" 2>&1
	flink_pids+=($!)
	disown
}

# flink_start RECORD_SIZE|sum
flink_start() {
	local memory=-Dtaskmanager.memory buffer=256kb
	[ "$1" = sum ] || [ "$1" -lt 1024 ] || buffer=1mb
	local manager=(runtime.taskexecutor.TaskManagerRunner "$memory.segment-size=$buffer")
	if [ ! -d flink ]; then
		new_host flink
		mkdir flink
		mkfifo flink/{ask,answer}
		javac -Xlint:all,-path -Werror -proc:none -cp "$FLINK_HOME/lib/*" -d flink/classes "$flink_sources"/*.java
	fi
	start_jvm master container.entrypoint.StandaloneApplicationClusterEntryPoint \
		-Dexecution.checkpointing.dir="file://$PWD/flink/checkpoints" --job-classname Job "$1"
	start_jvm sender "${manager[@]}" $memory.task.off-heap.size=8mb $memory.managed.size=0
	start_jvm receiver "${manager[@]}" $memory.task.off-heap.size=0 $memory.managed.size=8mb
	flink_turn "$flink_warm_up" >/dev/null
}

# flink_turn SECONDS: prints the rate as JSON.
flink_turn() {
	local status=0
	kill -CONT "${flink_pids[@]}" &&
		timeout 25 tee flink/ask <<<"$1" >/dev/null &&
		timeout $((${1%.*} + 60)) cat flink/answer || status=$?
	kill -STOP "${flink_pids[@]}"
	[ $status = 0 ] || tail flink/*.log >&2
	return $status
}

flink_stop() {
	kill -KILL "${flink_pids[@]}"
	for pid in "${flink_pids[@]}"; do eventually test ! -e "/proc/$pid"; done
	flink_pids=()
}
