# shellcheck shell=bash
# The tests that need no Kafka broker.

# shellcheck source=tests/matrix/jobs.sh
source "$SOURCE/tests/matrix/jobs.sh"

# pairs TURN: each source with each operator. The sinks take turns, so that each of them also meets
# every source and every operator. The turns 0 to 3 together give every combination of the three.
pairs() {
	local s o
	for s in "${!sources[@]}"; do
		for o in "${!operators[@]}"; do
			echo "${sources[s]}.${operators[o]}.${sinks[(s + o + $1) % ${#sinks[@]}]}"
		done
	done
}

# cross MODE TURN...
cross() {
	local turn pipelines
	set_mode "$1"
	make_inputs
	new_postgres
	for turn in "${@:2}"; do
		mapfile -t pipelines < <(pairs "$turn")
		run_accepted "${pipelines[@]}" generate.{none,throttle}.verify
	done
}

without_checkpoints_on_one_node() {
	cross plain 0 1
}

without_checkpoints_on_two_nodes() {
	cross two_nodes 2
}

without_checkpoints_in_rocksdb() {
	cross rocksdb 3
}

through_a_kill_and_a_rescale() {
	cross kill_and_rescale 0
}

through_a_stop_and_a_rescale() {
	cross stop_and_rescale 1
}

through_a_rollback_to_an_unaligned_checkpoint() {
	cross unaligned_rollback 2
}

through_a_kill_and_a_rescale_in_rocksdb() {
	cross rocksdb_kill_and_rescale 3
}

# A job has one stdin and one stdout, so each run tries one pipeline with either.
with_pipes() {
	local i from to mode=(plain two_nodes)
	make_inputs
	new_postgres
	for i in "${!sources[@]}"; do
		set_mode "${mode[i % 2]}"
		from=stdin.${operators[i % ${#operators[@]}]}.${sinks[i % ${#sinks[@]}]}
		to=${sources[i]}.${operators[(i + 5) % ${#operators[@]}]}.stdout
		! is_refused "$to" || to=${sources[i]}.none.stdout
		run_pipelines "$from" "$to"
	done
	run_pipelines stdin.sum.stdout
}

# check_refuses TEXT PIPELINE
check_refuses() {
	write_job 111 "$2"
	exits_saying 2 "$1" matrix-program check job.yaml
}

check_refuses_what_cannot_run() {
	local name
	make_inputs
	set_mode plain
	for name in sum{,_apart,_windows}; do
		check_refuses 'makes no numbers' "generate.$name.file"
		check_refuses "needs a 'value'" "bytes.$name.file"
	done
	for name in count{,_apart,_windows}; do check_refuses 'no rows to total' "bytes.$name.file"; done
	for name in none throttle; do check_refuses 'no rows to put in a table' "bytes.$name.postgres"; done
	for name in "${sources[@]:1}" stdin; do check_refuses 'verify needs' "$name.none.verify"; done
	for name in count{,_windows} number; do check_refuses 'verify needs' "generate.$name.verify"; done
	set_mode checkpoints
	check_refuses checkpoints stdin.none.file
	check_refuses checkpoints csv.none.stdout
}

# A race between the program's thread and the worker takes millions of records to show.
many_records_from_a_program_are_counted_exactly() {
	local row_count=20000000
	set_mode plain
	touch in.csv
	write_job 111 packed.count.file
	start_all
	all_exit 0
	rows_in packed.count.file | diff - <(seq -f k%02g,200000 0 99)
}
