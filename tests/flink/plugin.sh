# shellcheck shell=bash
# bindings/flink, in real TaskManagers. FLINK_KILLS and FLINK_SUBMISSIONS make two of the tests longer.

# shellcheck source=tests/kafka/functions.sh
source "$SOURCE/tests/kafka/functions.sh"
# shellcheck source=tests/flink/cluster.sh
source "$SOURCE/tests/flink/cluster.sh"

# The sum of the numbers that most of the jobs in jobs/Queries.java add up.
total=$((200000 * 200001 / 2))
restarts=restart-strategy.fixed-delay.attempts=1000000

# The hosts reach the broker at its own loopback address, by way of a Unix socket.
forward_kafka() {
	socat UNIX-LISTEN:kafka.socket,fork,backlog=64 "TCP:$brokers" &
	for host in master a b; do
		start_on $host socat "TCP-LISTEN:$KAFKA_PORT,bind=127.0.0.1,fork,backlog=64" UNIX:kafka.socket
	done
}

# run_queries FOLDER
run_queries() {
	mkdir "$1"
	new_topic to 2
	touch fail
	order kafka test.brokers="$brokers" execution.checkpointing.interval=500ms $restarts
	[ ! -e fail ]
	consume to | sort -n >"$1/kafka"
	for job in window join salted batch broadcast task-events; do order $job >"$1/$job"; done
}

# The cluster has a user's own configuration file, if that is at hand.
jobs_give_the_same_results_as_on_netty() {
	[ ! -e "$DATA/flink-conf.yaml" ] || cp "$DATA/flink-conf.yaml" config.yaml
	start_master
	forward_kafka
	new_topic from 4
	seq 50000 | produce from
	weir keygen key
	for host in a b; do start_task_manager $host $host "$flink_weir" -Dweir.security.key-file=key; done
	run_queries weir
	patiently metric_holds .bytesIn 'add > 1e6'
	metric_holds .sharedMemory 'add == 0'
	stop_task_managers

	for host in a b; do start_task_manager $host $host; done
	run_queries netty
	diff -r netty weir
	for job in window salted batch; do sums_to $total weir/$job; done
	[ "$(wc -l <weir/join)" = 10000 ]
	[ "$(grep -c greeted weir/task-events)" = 16 ]
	seq 50000 | cmp - weir/kafka
}

a_dpdk_device_and_the_kernel_carry_a_hybrid_shuffle() {
	local options=("$flink_weir" -Dexecution.batch-shuffle-mode=ALL_EXCHANGES_HYBRID_FULL)
	start_master "${options[@]}"
	options+=(-Dweir.security.trusted-network=true)
	start_task_manager a a "${options[@]}" -Dweir.{device='net_af_packet0,iface=eth0',address=10.9.0.12/24:7400}
	start_task_manager b b "${options[@]}"
	patiently rest_says /overview '.taskmanagers == 2'
	order batch jobmanager.scheduler=Default >rows
	sums_to $total rows
	patiently metric_holds '10_9_0_12_7400.bytesIn' 'add > 100e3'
}

# logged_since LINE PATTERN...: the JobManager's log has these in turn. It is cheaper to read than REST.
logged_since() {
	mawk -v first="$1" -v patterns="$(printf '%s\t' "${@:2}")" '
		BEGIN { count = split(patterns, wanted, "\t"); at = 1 }
		NR > first && at < count && $0 ~ wanted[at] { at++ }
		END { exit at < count }' master.log
}

# takes_checkpoint JOB
takes_checkpoint() {
	patiently logged_since "$(wc -l <master.log)" "Completed checkpoint .* for job $1"
}

# last_checkpoint JOB: its folder. The REST API's answer is cached, and may name one that is gone.
last_checkpoint() {
	echo "file://$PWD/checkpoints/$1/chk-$(sed -n "s/.*Completed checkpoint \([0-9]*\) for job $1.*/\1/p" master.log | tail -n 1)"
}

cancel() {
	rest "/jobs/$1?mode=cancel" -X PATCH >/dev/null
	patiently logged_since 0 "Job $1 reached terminal state CANCELED"
}

# endless aligned|unaligned PARALLELISM [SETTING=VALUE]...: prints the job's id.
endless() {
	order endless test.totals="$1" parallelism.default="$2" $restarts \
		execution.checkpointing.{interval=300ms,externalized-checkpoint-retention=RETAIN_ON_CANCELLATION} \
		execution.checkpointing.unaligned.enabled="$([ "$1" = aligned ] && echo false || echo true)" "${@:3}"
}

# ends_exactly JOB FILE: each number up to the highest has been counted once, with its text whole.
ends_exactly() {
	rest "/jobs/$1/stop" -d "{\"drain\": true, \"targetDirectory\": \"file://$PWD/savepoints\"}" >/dev/null
	patiently logged_since 0 "Job $1 reached terminal state FINISHED"
	exits 1 grep damaged "$2"
	mawk '{ count += $1; sum += $2; if ($3 > last) last = $3 }
		END { print NR, "keys:", count, "numbers up to", last
		      exit !(NR == 101 && count == last + 1 && sum == last * count / 2) }' "$2"
}

# An aligned and an unaligned job run side by side, so that each kill hits both.
jobs_stay_exact_through_kills_loss_and_a_rescale() {
	local options=("$flink_weir" -Dweir.security.trusted-network=true) hosts=(a b) mode
	local -A job
	slots=3
	start_master "$flink_weir"
	# The first to go, a, is stopped gently. It leaves its classes, with which the others start faster.
	JDK_JAVA_OPTIONS=-XX:ArchiveClassesAtExit=classes start_task_manager a a "${options[@]}"
	start_task_manager b b "${options[@]}"
	patiently rest_says /overview '.taskmanagers == 2'
	lose 10
	for mode in aligned unaligned; do job[$mode]=$(endless $mode 3); done

	for mode in aligned unaligned; do takes_checkpoint "${job[$mode]}"; done
	patiently metric_holds .framesResent 'add > 0'
	for kill in $(seq 0 "${FLINK_KILLS:-2}"); do
		sleep "0.$((RANDOM % 4))"
		host=${hosts[kill % 2]}
		line=$(wc -l <master.log)
		kill "-$([ "$kill" = 0 ] && echo TERM || echo KILL)" "${task_manager_pid[$host]}"
		patiently test ! -e "/proc/${task_manager_pid[$host]}"
		JDK_JAVA_OPTIONS=-XX:SharedArchiveFile=classes start_task_manager "$host" "$host" "${options[@]}"
		for id in "${job[@]}"; do
			patiently logged_since "$line" "Restoring job $id" "Completed checkpoint .* for job $id"
		done
	done

	rest_says "/jobs/${job[unaligned]}/checkpoints" '.summary.persisted_data.max > 0'
	for parallelism in 2 3; do
		for mode in aligned unaligned; do
			cancel "${job[$mode]}"
			job[$mode]=$(endless $mode $parallelism execution.state-recovery.path="$(last_checkpoint "${job[$mode]}")")
		done
		for mode in aligned unaligned; do takes_checkpoint "${job[$mode]}"; done
	done
	for mode in aligned unaligned; do ends_exactly "${job[$mode]}" $mode; done
	# A restart would hide these.
	exits 1 grep -E 'BufferReordering|without credit|Corrupt|next record' ./*.log
}

# Prints the numbers of each TaskManager's threads, descriptors and shared regions. The threads of
# the JVM's and Flink's pools come and go by themselves, and are left out.
resources() {
	for pid in "${task_manager_pid[@]}"; do
		cat /proc/"$pid"/task/*/comm | grep -cvE '^(flink-|C1 |jobmanager_|pool-|taskmanager-)'
		find "/proc/$pid/fd" -mindepth 1 | wc -l
		grep -c weir-link "/proc/$pid/maps"
	done
}

has_no_more_resources_than() {
	resources | paste "$1" - | tee /dev/stderr | mawk '$2 > $1 { exit 1 }'
}

submit_and_cancel() {
	local job
	job=$(endless "$1" 4)
	takes_checkpoint "$job"
	"${@:2}"
	cancel "$job"
}

holds_no_buffer() {
	patiently metric_holds .UsedMemorySegments 'add == 0'
	patiently metric_holds .bytesReadInPlace 'add == 0'
}

# The slow stage's subtasks read under 1 MB a second, so its buffers stay far below 256 KiB.
is_debloated() {
	local vertex name=0.Shuffle.Netty.Input.0.debloatedBufferSize
	vertex=$(rest "/jobs/$job" | jq -r '.vertices[-1].id')
	patiently rest_says "/jobs/$job/vertices/$vertex/metrics?get=$name" \
		'.[0].value | tonumber | . != 1024 and . < 32768'
}

one_host_shares_memory_and_cancelled_jobs_leak_nothing() {
	local modes=(aligned unaligned)
	start_master "$flink_weir"
	for name in a b; do
		start_task_manager $name master "$flink_weir" -Dweir.security.trusted-network=true \
			-Dtaskmanager.memory.segment-size=256kb -Dtaskmanager.network.sort-shuffle.min-buffers=16 \
			-Dtaskmanager.network.memory.read-buffer.required-per-gate.max=4
	done
	for job in window batch; do
		order $job >rows
		sums_to $total rows
	done
	submit_and_cancel aligned is_debloated
	patiently metric_holds .sharedMemory 'min == 1'
	holds_no_buffer
	resources >before
	for i in $(seq "${FLINK_SUBMISSIONS:-4}"); do submit_and_cancel "${modes[i % 2]}"; done
	holds_no_buffer
	patiently has_no_more_resources_than before
	metric_holds Weir.streams 'max == 4'
	job=$(endless unaligned 4)
	takes_checkpoint "$job"
	ends_exactly "$job" unaligned
}

# The consumer has asked for buffers of 1 KiB.
overfilled_buffers_shorten_the_backlog() {
	start_master
	[ "$(order backlog test.size=1024)" = '10 0' ]
	[ "$(order backlog test.size=2048)" = '6 0' ]
	[ "$(order backlog test.size=65536)" = '3 0' ]
}

# refuses TEXT SETTING=VALUE...
refuses() {
	exits_saying 1 "$1" order start-shuffle "${@:2}"
}

what_is_unsafe_or_unsupported_is_refused_by_name() {
	start_master
	weir keygen key
	order start-shuffle
	[ "$(order start-shuffle taskmanager.data.bind-port=6123-6124)" = 6124 ]
	refuses 'cannot listen on the data port 6123' taskmanager.data.port=6123
	refuses 'set weir.security.key-file' taskmanager.bind-host=0.0.0.0
	order start-shuffle taskmanager.bind-host=0.0.0.0 weir.security.key-file=key
	refuses 'in the clear' security.ssl.internal.enabled=true weir.security.trusted-network=true
	order start-shuffle security.ssl.internal.enabled=true weir.security.key-file=key
	refuses 'weir.security.key is not supported' weir.security.key="$(cat key)"
	refuses no-such-key weir.security.key-file=no-such-key
	refuses 'memif is not supported' weir.device=memif
	refuses 'needs weir.address' weir.device=0000:3b:00.0
	refuses 'network.mtu' weir.network.mut=1500
	refuses 'weir.debloat.target' weir.debloat.target=0
	refuses 'is not a size' weir.buffers.memory=plenty
	refuses 'weir.buffers.memory must be at least' weir.buffers.memory=1mb
	refuses 'off-heap.size from 128 to 448 MiB' 'weir.buffers.memory=256 MiB'
	order start-shuffle 'weir.buffers.memory=256 MiB' taskmanager.memory.framework.off-heap.size=448mb

	start_task_manager a a "$flink_weir" -Dweir.security.key-file=key
	start_task_manager b b "$flink_weir" -Dweir.security.trusted-network=true
	exits_saying 1 'only one of the two nodes has a key' order window
}
