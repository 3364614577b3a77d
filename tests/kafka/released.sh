# shellcheck shell=bash
# Restores what a released weir left of a topic copy. make_released.sh makes the fixtures.
# shellcheck source=tests/kafka/functions.sh
source "$SOURCE/tests/kafka/functions.sh"

released_input() {
	seq 1500 | mawk '{ printf "%d|0|k%d|%d\n", $1 % 2, $1 % 10, $1 }'
}

# The released build rebalances into `slow`, where today's hashes.
released_job() {
	new_topic from 2
	new_topic to 2
	released_input | admin send from
	copy_topic_job 'format: bytes, bounded: true, parallelism: 1' 'from: slow, parallelism: 2' \
		'name: slow, op: throttle, from: read, parallelism: 2'
}

# unpack FIXTURE: with the messages that the broker had then.
unpack() {
	cp -r --no-preserve=mode "$SOURCE/tests/kafka/format-1/$1/." .
	released_job
	produce to -K: <written
	exits 1 has_more_than to 1499
}

restore_markers() {
	while read -r group offset; do
		admin offset to "$group" "$offset" >/dev/null
	done <markers
}

finishes_the_copy() {
	run_job "${checkpoints[@]}" "$@"
	says log 'from (checkpoint|savepoint)'
	diff <(consume to -K: | sort) <(consume from -K: | sort) | head
}

a_released_checkpoint_with_pending_output_restores() {
	unpack pending
	log_has_passed .checkpoint.in_flight_bytes 0
	restore_markers
	finishes_the_copy
}

a_released_checkpoint_from_before_any_commit_restores() {
	unpack first
	finishes_the_copy
}

a_released_savepoint_restores_at_another_parallelism() {
	unpack savepoint
	restore_markers
	finishes_the_copy --from savepoint -D stages.read.parallelism=2 -D stages.write.parallelism=1
}

a_released_savepoint_restores_after_its_markers_have_expired() {
	unpack savepoint
	finishes_the_copy --from savepoint
}
