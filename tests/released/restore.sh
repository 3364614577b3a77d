# shellcheck shell=bash
# Today's weir goes on from checkpoints that a released one wrote. awk gives the right results.
# shellcheck source=tests/files/functions.sh
source "$SOURCE/tests/files/functions.sh"
# shellcheck source=tests/released/jobs.sh
source "$SOURCE/tests/released/jobs.sh"

scratch=$PWD

# unpack NAME: enters a new folder with that fixture, its job and its inputs.
unpack() {
	local folder
	folder=$(mktemp -d -p "$scratch")/$1
	"$SOURCE/tests/released/unpack.sh" "$folder"
	cd "$folder" || return
}

# resume OPTION...: a job that started over would give the same totals, hence the look at its log.
resume() {
	run_job "$@"
	says log 'from (checkpoint|savepoint)'
	test -z "$(find . -name '.part-*')"
}

# Adds up lines of KEY,AMOUNT in cents.
add_up() {
	mawk -F, '{ sub(/\./, "", $2); cents[$1] += $2 }
		END { for (key in cents) printf "%s,%d.%02d\n", key, cents[key] / 100, cents[key] % 100 }' |
		LC_ALL=C sort
}

sums_of_sales() {
	sales 1 "$1" | tail -n +2 | cut -d, -f2,3 | add_up
}

totals_are_right() {
	diff <(rows_in sums) <(sums_of_sales 4000)
	diff <(rows_in counts) <(cut -d'"' -f6 visits.jsonl | LC_ALL=C sort | uniq -c |
		mawk '{ print $2 "," $1 }' | LC_ALL=C sort)
	diff <(head -qn1 sums/part-* counts/part-* | uniq) <(printf 'shop,sum\npage,count\n')
	test -e sums/_SUCCESS -a -e counts/_SUCCESS
}

# restores_totals FIXTURE OPTION...
restores_totals() {
	unpack "$1"
	resume "${@:2}"
	totals_are_right
}

rescaled=(-D stages.sales.parallelism=3 -D stages.sum.parallelism=5 -D stages.count.parallelism=1)

a_chain_of_changes_restores() {
	restores_totals memory
	restores_totals memory "${rescaled[@]}"
}

the_history_of_an_old_checkpoint_is_kept() {
	unpack memory
	local restored
	restored=$(logged .checkpoint.id)
	resume -D checkpoint.interval=1h
	[ "$(logged "[.history[] | select(.id == $restored) | .status][0]" | tr -d '"')" = COMPLETED ]
}

# The next checkpoints are written by today's weir, and may refer to the released one's files.
goes_on_through_a_stop() {
	unpack "$1"
	local restored
	restored=$(logged .checkpoint.id)
	weir run job.yaml -D checkpoint.interval=20ms -D stages.sales.rate=50 -D stages.visits.rate=50 2>log &
	eventually log_has_passed .checkpoint.id $((restored + 1))
	weir stop job.yaml
	wait $!
	resume
	totals_are_right
}

new_checkpoints_follow_an_old_one() {
	goes_on_through_a_stop memory
}

rocksdb_restores() {
	restores_totals rocksdb
	restores_totals rocksdb "${rescaled[@]}"
	restores_totals rocksdb -D state.backend=memory
	restores_totals memory -D state.backend=rocksdb
	goes_on_through_a_stop rocksdb
}

a_savepoint_restores_at_another_parallelism() {
	restores_totals savepoint --from savepoint "${rescaled[@]}"
}

a_finished_job_stays_finished() {
	unpack finished
	run_job
	says log finished
	diff -r sums "$SOURCE/tests/released/format-1/finished/sums"
	totals_are_right
}

# Rows that are read after the restore count in the window of that day, which may be another.
an_open_window_keeps_its_totals() {
	for tasks in 2 3; do
		unpack window
		resume -D stages.sum.parallelism=$tasks
		rows_in sums >rows
		says rows "^$(cat open-window),s37,"
		test -z "$(cut -d, -f1,2 rows | uniq -d)"
		diff <(cut -d, -f2,3 rows | add_up) <(sums_of_sales 1000)
	done
}

records_in_flight_are_replayed() {
	unpack in_flight
	resume
	diff <(rows_in rows) <(tail -n +2 sales.csv | LC_ALL=C sort)
	diff <(rows_in sums) <(sums_of_sales 2000)
}

pending_drafts_are_committed() {
	unpack drafts
	resume
	diff <(tail -qn +2 csv/part-*) <(tail -n +2 notes.csv)
	cat jsonl/part-* | diff - visits.jsonl
	cat lines/part-* | diff - <(zcat words.txt.gz)
}

# `verify` fails the job if a record is missing or repeated.
generated_records_go_on() {
	unpack generated
	resume
	diff <(rows_in counts) <(seq 0 99 | mawk '{ printf "%02x00000000000000,200\n", $1 }')
}

# The second restore is from a savepoint of today's weir, which must pass the rules on.
a_run_keeps_its_input_rules() {
	unpack input_rules
	local restored
	restored=$(logged .checkpoint.id)
	weir run job.yaml -D checkpoint.interval=20ms -D stages.unproven.rate=5 -D stages.marks.rate=5 2>log &
	eventually log_has_passed .checkpoint.id $((restored + 1))
	weir stop job.yaml --savepoint savepoint
	wait $!
	resume --from savepoint
	diff <(rows_in sums) <(printf '"5""",370.200\na,1110.600\nb,2.5\n')
	diff <(rows_in rows) <(sales 1 900 | tail -n +2 | LC_ALL=C sort)
	diff <(rows_in copy) <(tail -n +2 marks/1.csv)
}

starting_over_takes_the_current_input_rules() {
	unpack input_rules
	rm -r rows copy
	exits 2 run_job --fresh
	says log "'decimal' is for values that are summed"
}
