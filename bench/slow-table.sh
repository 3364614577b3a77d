#!/usr/bin/env bash
# write-postgres behind a table whose trigger sleeps for each row, with a checkpoint every second.
# The table takes 1 ms a row at first, and then 100 ms. Prints a line of JSON for each phase.
#
#   bench/slow-table.sh [OPTION...]    the options go to `weir run`
set -euo pipefail
SOURCE=$(realpath "$(dirname "$0")/..")
PATH=$(realpath "${BUILD:-$SOURCE/build}"):$PATH
# shellcheck source=tests/postgres/functions.sh
source "$SOURCE/tests/postgres/functions.sh"
options=(-D checkpoint.interval=1s -D checkpoint.dir=checkpoints "$@")

now() { date +%s.%N; }
since() { jq -n "$(now) - $1"; }

# table_rate ROWS: the rows a second that one INSERT gets into the table.
table_rate() {
	local start
	start=$(now)
	sql "BEGIN; INSERT INTO slow SELECT generate_series(1, $1); ROLLBACK"
	jq -n "$1 / $(since "$start")"
}

# The time of the latest commit, and the rows up to it.
progress() {
	sql 'SELECT json_build_array(extract(epoch FROM max(committed_at)), (SELECT count(*) FROM slow))
		FROM weir_commits'
}

last_checkpoint() { weir checkpoints job.yaml "${options[@]}" --json | jq '.checkpoints[-1].id'; }

# measure PHASE TABLE_RATE FIRST_CHECKPOINT FIGURES: watches the running job, and then stops it.
measure() {
	local before after finding checkpoints start
	before=$(progress)
	sleep 12
	after=$(progress)
	finding=$(weir diagnose job.yaml "${options[@]}" --json | jq '.findings[0]')
	checkpoints=$(weir checkpoints job.yaml "${options[@]}" --json | jq "[.checkpoints[] | select(.id >= $3)]")
	start=$(now)
	weir stop job.yaml "${options[@]}" >/dev/null
	wait "$running"
	jq -nc "{phase: \"$1\"} + $4 + {table_rate: $2,
		share_of_table: ([$before, $after] | (.[1][1] - .[0][1]) / (.[1][0] - .[0][0]) / $2),
		longest_checkpoints_ms: ($checkpoints | map(.duration_ms // empty) | sort | reverse[:3]),
		stop_seconds: $(since "$start"), finding: ($finding | [.stage, .waits_for, .evidence])}"
}

folder=$(mktemp -d)
cd "$folder"
new_postgres
trap 'kill "${running:-}" 2>/dev/null || true; end_postgres; rm -r "$folder"' EXIT
slow_table slow 0.1
slowest=$(table_rate 20)
set_delay 0.0009 # pg_sleep rounds up to whole milliseconds
rate=$(table_rate 2000)
{ echo id && seq 200000; } >in.csv
load_job 'path: in.csv' 'table: slow'

start=$(now)
weir run job.yaml "${options[@]}" 2>log &
running=$!
until answers 'SELECT count(*) > 0 FROM slow' t >/dev/null; do sleep 0.05; done
measure 1ms "$rate" 0 "{first_rows_seconds: $(since "$start")}"

weir run job.yaml "${options[@]}" 2>log &
running=$!
sleep 3.4
first=$(last_checkpoint)
set_delay 0.1
start=$(now)
until (($(last_checkpoint) > first + 3)); do sleep 0.2; done
measure 100ms "$slowest" "$first" "{three_checkpoints_seconds: $(since "$start")}"
