# shellcheck shell=bash disable=SC2119
# Stops, crashes and restores, against one server.
# shellcheck source=tests/postgres/functions.sh
source "$SOURCE/tests/postgres/functions.sh"

restores_neither_repeat_nor_drop() {
	sql 'CREATE TABLE t (id int); CREATE TABLE u (id int)'
	{ echo id && seq 30000; } >in.csv
	load_job 'path: in.csv, rate: 500' 'table: t, parallelism: 3'
	start_job
	eventually answers 'SELECT count(*) > 0 FROM t' t
	weir savepoint job.yaml early
	local seen
	seen=$(sql 'SELECT count(*) FROM t')
	eventually answers "SELECT count(*) > $seen FROM t" t
	# Neither of these may disturb the running job.
	for start in --fresh --from=early; do
		exits 2 weir run job.yaml "${checkpoints[@]}" $start 2>refusal
		says refusal 'would repeat'
	done
	grows t
	stop_job

	local fast=(-D stages.read.rate= -D checkpoint.dir=second)
	refused 2 'a restore would repeat' --from early "${fast[@]}"
	run_job --from early "${fast[@]}" -D stages.write.table=u
	answers "SELECT count(*) = 30001 - min(id), min(id) <= $seen + 1, max(id) FROM u" t,t,30000

	sql "CREATE TABLE kept AS TABLE weir_commits; UPDATE weir_commits SET checkpoint = 1"
	refused 1 'output is missing' "${checkpoints[@]}"
	sql 'TRUNCATE weir_commits; INSERT INTO weir_commits TABLE kept'
	run_job "${checkpoints[@]}" -D stages.read.rate= -D stages.write.parallelism=2 \
		-D "stages.write.url=$url&application_name=changed"
	answers 'SELECT count(*), count(DISTINCT id) FROM t' 30000,30000
}

resident_kib() {
	mawk '/^VmRSS/ {print $2}' "/proc/$running/status"
}

an_outage_holds_the_source_back() {
	sql 'CREATE TABLE endless (key text, value text)'
	job 'name: make, op: generate' \
		"name: write, op: write-postgres, from: make, url: '$url', table: endless, spool-size: 1mb"
	rm -rf checkpoints
	start_job
	eventually answers 'SELECT EXISTS (TABLE endless)' t
	crash_postgres
	eventually grep 'trying again' log
	sleep 0.3
	local before
	before=$(resident_kib)
	sleep 1
	memory_within $(($(resident_kib) - before)) 4096
	start_postgres
	before=$(sql 'SELECT count(*) FROM endless')
	eventually answers "SELECT count(*) > $before FROM endless" t
	stop_job
	answers 'SELECT count(*) = count(DISTINCT value) FROM endless' t
}

# forget TABLE
forget() {
	sql "DELETE FROM weir_commits WHERE target = '$1'"
}

a_stop_needs_no_marker() {
	ids_job stopped 5000 'parallelism: 2'
	start_job
	grows stopped
	stop_job
	sql 'DROP TABLE weir_commits'
	finish_job
	has_ids stopped 5000
}

a_first_commit_survives_a_crash() {
	ids_job first 5000
	kill_before_commit first 'checkpoint > 0'
	has_ids first 0
	finish_job
	has_ids first 5000
}

a_missing_marker_needs_a_choice() {
	ids_job unsure 5000
	kill_before_commit unsure 'checkpoint > 0'
	cp -r checkpoints crashed
	forget unsure
	refused 2 'cannot tell whether it got the [0-9]+ rows of task 0.*on-missing-marker=resend' "${checkpoints[@]}"
	local pending
	pending=$(grep -oP 'got the \K\d+' log)
	finish_job -D stages.write.on-missing-marker=resend
	has_ids unsure 5000

	forget unsure
	sql 'TRUNCATE unsure'
	cp -r crashed renamed
	finish_job -D stages.write.on-missing-marker=skip -D checkpoint.dir=crashed
	has_ids unsure $((5000 - pending))

	sql 'TRUNCATE unsure; ALTER TABLE unsure RENAME TO renamed'
	local renamed=(-D checkpoint.dir=renamed -D stages.write.table=renamed)
	refused 2 'table unsure no longer exists, so weir cannot tell' "${renamed[@]}"
	finish_job "${renamed[@]}" -D stages.write.on-missing-marker=resend
	has_ids renamed 5000
}

# The last checkpoint is a stop's, after which a missing marker would otherwise be no cause for alarm.
a_marker_that_vanishes_is_not_forgotten() {
	ids_job vanishing 5000
	start_job
	grows vanishing
	stop_job
	start_job -D checkpoint.interval=1h -D stages.write.interval=1ms
	eventually is_copying
	forget vanishing
	disconnect
	job_fails
	says log "output is missing, unless.*: $(count vanishing) rows that task 0 committed"
	refused 2 'on-missing-marker' "${checkpoints[@]}"
	finish_job -D stages.write.on-missing-marker=skip
	has_ids vanishing 5000
}

# The connection stays up, as behind a proxy, and the marker is of a task that a rescale has removed.
a_stop_checks_the_markers() {
	ids_job checked 5000 'parallelism: 2'
	start_job
	grows checked
	grows checked
	stop_job
	start_job -D checkpoint.interval=1h -D stages.write.interval=1ms -D stages.write.parallelism=1
	eventually is_copying
	sql "UPDATE weir_commits SET checkpoint = 0 WHERE target = 'checked' AND writer = 1"
	exits 1 weir stop job.yaml "${checkpoints[@]}" 2>/dev/null
	job_fails
	says log 'output is missing: [0-9]+ rows that task 1 committed'
}

starting_over_does_not_repeat_rows() {
	ids_job again 100
	sql 'INSERT INTO again VALUES (0)'
	finish_job --fresh
	refused 2 "has rows from this job's earlier run.*append=true" "${checkpoints[@]}" --fresh
	finish_job
	says log 'already finished'
	has_ids again 101
	finish_job --fresh -D stages.write.append=true
	answers 'SELECT count(*) FROM again' 201
	sql 'TRUNCATE again'
	refused 2 'already finished, but.*its output is gone' "${checkpoints[@]}"
	finish_job --fresh
	has_ids again 100
}

# With a trigger and two tasks, the server first sees the rows when their checkpoint is complete.
a_bad_row_in_a_checkpoint_can_be_skipped() {
	ids_job picky 3000 'parallelism: 2'
	sql "ALTER TABLE picky ADD CHECK (id NOT IN (7, 8, 2999));
		CREATE FUNCTION veto() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''not this one''; END';
		CREATE TRIGGER veto AFTER INSERT ON picky FOR EACH ROW WHEN (NEW.id = 1500) EXECUTE FUNCTION veto()"
	refused 1 "row '[78]'.*on-error=skip" "${checkpoints[@]}"
	refused 1 'going on from checkpoint' "${checkpoints[@]}"
	finish_job -D stages.write.on-error=skip
	says log "skips a row: table public.picky, row '1500'.*not this one"
	has_ids picky 2996
}

a_deferred_constraint_fails_before_the_checkpoint() {
	ids_job deferred 100
	sql 'ALTER TABLE deferred ADD UNIQUE (id) INITIALLY DEFERRED; INSERT INTO deferred VALUES (1)'
	refused 1 'duplicate key' -D checkpoint.dir=checkpoints -D stages.read.rate=
	exits 1 has_checkpoint
	finish_job -D stages.write.on-error=skip
	says log 'skipped 1 bad row'
	has_ids deferred 100
}

# ---- The tests. A new server takes a second or two, so the cases above share them. ----

restores_and_outages_neither_repeat_nor_drop_rows() {
	new_postgres
	restores_neither_repeat_nor_drop
	an_outage_holds_the_source_back
	a_first_commit_survives_a_crash
	starting_over_does_not_repeat_rows
}

a_missing_marker_never_repeats_rows() {
	new_postgres
	a_stop_needs_no_marker
	a_stop_checks_the_markers
	a_missing_marker_needs_a_choice
	a_marker_that_vanishes_is_not_forgotten
}

a_bad_row_does_not_cost_the_state() {
	new_postgres
	a_bad_row_in_a_checkpoint_can_be_skipped
	a_deferred_constraint_fails_before_the_checkpoint
}
