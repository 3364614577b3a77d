# shellcheck shell=bash disable=SC2119
# Checkpoints with a write-postgres sink that the first release wrote, each with the rows and the
# commit markers that its database had. The build of commit 891d33e made those in format-1/:
#
#   cd "$(mktemp -d)"
#   PATH=RELEASED_BUILD:$PATH SOURCE=PROJECT \
#       bash PROJECT/tests/support/call.sh PROJECT/tests/postgres/released.sh make_fixtures

# shellcheck source=tests/postgres/functions.sh
source "$SOURCE/tests/postgres/functions.sh"

fixtures=$SOURCE/tests/postgres/format-1

# Every third note is NULL, which format 1 saved as an empty field.
notes_job() {
	rm -rf checkpoints savepoint
	sql 'DROP TABLE IF EXISTS notes, expected, weir_commits; CREATE TABLE notes (id int, note text);
		CREATE TABLE expected (LIKE notes)' 2>/dev/null
	seq 600 | mawk 'BEGIN { print "id,note" } { print $1 "," ($1 % 3 ? "\"a,\\" $1 "\"" : "") }' >in.csv
	sql '\copy expected FROM in.csv CSV HEADER'
	load_job 'path: in.csv, rate: 200' 'table: notes, parallelism: 2'
}

# keep_fixture NAME FOLDER
keep_fixture() {
	rm -rf "${fixtures:?}/$1"
	mkdir -p "$fixtures/$1"
	find "$2" -type d -empty -delete
	cp -r "$2" "$fixtures/$1"
	pg_dump "$url" -t notes -t weir_commits --no-owner --inserts --rows-per-insert 1000 |
		grep -vE '^(--|$|SET |SELECT pg_catalog|\\)' >"$fixtures/$1/tables.sql"
}

make_fixtures() {
	new_postgres
	notes_job
	kill_before_commit notes 'checkpoint > 0' -D checkpoint.interval=200ms
	keep_fixture first-pending checkpoints
	notes_job
	kill_before_commit notes 'checkpoint > 2 AND NEW.writer = 1' -D checkpoint.interval=200ms
	keep_fixture pending checkpoints
	notes_job
	start_job -D checkpoint.interval=200ms
	grows notes
	sleep 0.1
	weir stop job.yaml "${checkpoints[@]}" --savepoint savepoint
	wait "$running"
	keep_fixture stopped savepoint
	cp -r checkpoints "$fixtures/stopped"
}

# unpack NAME
unpack() {
	notes_job
	cp -r --no-preserve=mode "$fixtures/$1/." .
	sql "DROP TABLE notes; $(cat tables.sql)"
}

restores_exactly() {
	finish_job "$@"
	says log 'from (checkpoint|savepoint)'
	diff <(sql 'SELECT id, quote_nullable(note) FROM expected ORDER BY 1') \
		<(sql 'SELECT id, quote_nullable(note) FROM notes ORDER BY 1')
}

released_checkpoints_restore_exactly() {
	new_postgres
	unpack first-pending
	restores_exactly
	unpack pending
	restores_exactly -D stages.write.parallelism=1
	unpack pending
	sql 'TRUNCATE weir_commits'
	refused 2 'cannot tell whether it got the [1-9][0-9]* rows' "${checkpoints[@]}"
	unpack stopped
	restores_exactly -D stages.write.parallelism=3
	unpack stopped
	rm -r checkpoints
	sql 'TRUNCATE weir_commits'
	restores_exactly --from savepoint
}
