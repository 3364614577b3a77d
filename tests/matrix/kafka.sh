# shellcheck shell=bash
# The tests that need the Kafka broker.

# shellcheck source=tests/matrix/jobs.sh
source "$SOURCE/tests/matrix/jobs.sh"

# cross MODE TURN: every source and every operator into Kafka, and Kafka into every operator and every
# sink. A topic is slow to make, so the turn chooses which source meets which operator.
cross() {
	local i turn=$2 pipelines=(bytes.{none,throttle}.kafka {topic,messages}.{none,count}.kafka)
	set_mode "$1"
	make_inputs
	make_topics
	new_postgres
	for i in "${!sources[@]}"; do
		[ "${sources[i]}" != bytes ] || continue
		pipelines+=("${sources[i]}.${operators[turn++ % ${#operators[@]}]}.kafka")
	done
	for i in "${!operators[@]}"; do
		pipelines+=({topic,messages}."${operators[i]}.${sinks[(i + $2) % ${#sinks[@]}]}")
	done
	run_accepted "${pipelines[@]}"
}

without_checkpoints() {
	cross two_nodes 0
}

through_a_kill_and_a_rescale() {
	cross kill_and_rescale 1
}

through_a_rollback_to_an_unaligned_checkpoint() {
	cross unaligned_rollback 2
}

through_a_kill_and_a_rescale_in_rocksdb() {
	cross rocksdb_kill_and_rescale 3
}
