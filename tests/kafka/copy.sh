# shellcheck shell=bash
# shellcheck source=tests/kafka/functions.sh
source "$SOURCE/tests/kafka/functions.sh"

fill_topics() {
	new_topic from 4
	new_topic to 3
	messages 1 "$1" | admin send from
}

copies_are_whole_and_in_order() {
	fill_topics 9000
	for tasks in 1:1 1:3 4:2 3:3; do
		new_topic to 3
		copy_topic_job "format: bytes, bounded: true, parallelism: ${tasks%:*}" "from: read, parallelism: ${tasks#*:}"
		run_job
		is_copy from to
	done

	new_topic to 3
	copy_topic_job 'format: bytes, bounded: true, nodes: a, parallelism: 2' 'from: slow, nodes: b, parallelism: 2' \
		'name: slow, op: throttle, from: read, delay: 20us, parallelism: 3'
	two_nodes
	weir run job.yaml "${checkpoints[@]}" --node b 2>b.log &
	run_job "${checkpoints[@]}" --node a
	wait $!
	is_copy from to
}

large_messages_are_copied_whole() {
	new_topic from 4
	new_topic to 3
	for size in 70000 300 900000 8000; do
		printf '1|17%011d|key|%0*d|big=%0*d\n' $size $size 1 $((size / 10)) 2
	done | admin send from
	copy_topic_job 'format: bytes, bounded: true' 'from: read, parallelism: 2'
	run_job "${checkpoints[@]}"
	is_copy from to
}

other_stages_see_plain_keys_and_values() {
	fill_topics 3000
	local others=('name: pass, op: throttle, from: read, parallelism: 2'
		'name: rows, op: write-file, from: pass, path: rows'
		'name: count, op: count, from: read, parallelism: 3, combine: false'
		'name: counts, op: write-file, from: count, path: counts')
	job "name: read, op: read-kafka, brokers: '$brokers', topic: from, format: bytes, bounded: true" "${others[@]}"
	run_job
	rows_in rows >plain-rows
	rows_in counts >plain-counts
	says plain-rows '^6b657937,76616c756531$'
	[ "$(wc -l <plain-rows)/$(wc -l <plain-counts)" = 3000/20 ]
	rm -r rows counts
	copy_topic_job 'format: bytes, bounded: true' 'from: pass, parallelism: 3' "${others[@]}"
	run_job
	is_copy from to
	diff plain-rows <(rows_in rows)
	diff plain-counts <(rows_in counts)
}

text_formats_drop_no_key_or_tombstone_unasked() {
	new_topic from 1
	new_topic to 1
	printf '%s\n' '0|0|u1|{"id":"a"}' '0|0|u1|~' '0|0|u2|{"id":""}' | admin send from
	copy_topic_job 'format: jsonl, bounded: true' 'from: read'
	fails 2 "offset 0: .*message's key.*format 'bytes'.*values-only=true"
	fails 2 'offset 1: .*tombstone' -D stages.read.key=id
	new_topic to 1
	run_job -D stages.read.key=id -D stages.read.values-only=true
	diff <(consume to -f '%K %s\n') <(printf '%s\n' '1 {"id":"a"}' '0 {"id":""}')
}

# Counts what the broker has stored of the target, committed or not.
stored_bytes() {
	cat "$KAFKA_DIR"/data/to-?/*.log | wc -c
}

has_stored_over() {
	[ "$(stored_bytes)" -gt "$1" ]
}

# Each life gets new input, and is killed soon after it has begun to write. A producer that sends
# few messages at a time keeps its transactions open for long enough to be hit.
a_copy_survives_kills_and_a_broker_restart() {
	RANDOM=1
	local kills=${KILLS:-100} each=200 sent=200 before
	fill_topics $sent
	copy_topic_job 'format: bytes' 'from: slow, properties: {linger.ms: 10, queue.buffering.max.messages: 20}' \
		'name: slow, op: throttle, from: read, delay: 200us'
	for life in $(seq "$kills"); do
		messages $((sent + 1)) $((sent + each)) | admin send from
		sent=$((sent + each))
		before=$(stored_bytes)
		start_job -D checkpoint.mode=aligned -D stages.read.parallelism=$((RANDOM % 4 + 1)) \
			-D stages.slow.parallelism=$((RANDOM % 3 + 1)) -D stages.write.parallelism=$((RANDOM % 3 + 1))
		until has_stored_over $((before + 1000)); do
			kill -0 "$running" || { cat log >&2 && false; }
			sleep 0.01
		done
		if [ "$life" = $((kills / 2)) ]; then
			restart_broker KILL
			messages $((sent + 1)) $((sent + each)) | admin send from
			sent=$((sent + each))
			await_copy $sent
		fi
		sleep "0.$((RANDOM % 2))$((RANDOM % 10))"
		kill_job
	done
	start_job -D checkpoint.mode=aligned
	await_copy $sent
	stop_job
	is_copy from to
	# Only an aborted transaction leaves a message that a read_committed consumer does not get.
	local stored
	stored=$(consume to -X isolation.level=read_uncommitted -f '\n' | wc -l)
	echo "$sent messages committed, $((stored - sent)) aborted"
	[ "$stored" -gt $sent ]
}

# await_copy COUNT: for as long as the job runs.
await_copy() {
	until has_more_than to $(($1 - 1)); do
		kill -0 "$running" || { cat log >&2 && false; }
		sleep 0.1
	done
}

# Records in flight keep their trailers.
a_copy_survives_kills_with_unaligned_checkpoints() {
	fill_topics 20000
	copy_topic_job 'format: bytes, bounded: true, parallelism: 2' 'from: slow, parallelism: 2' \
		'name: slow, op: throttle, from: read, parallelism: 3'
	for _ in 1 2 3; do
		start_job -D checkpoint.mode=unaligned -D stages.slow.delay=20ms
		eventually log_has_passed .checkpoint.id $(($(logged .checkpoint.id) + 3))
		kill_job
	done
	log_has_passed .checkpoint.in_flight_bytes 0
	run_job "${checkpoints[@]}"
	is_copy from to
}
