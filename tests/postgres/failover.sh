# shellcheck shell=bash disable=SC2119
# A running job and a streaming standby that takes over. Each function leaves a new primary.
# shellcheck source=tests/postgres/functions.sh
source "$SOURCE/tests/postgres/functions.sh"

generation=0
primary=pg

# Starts the next standby, and has `url` list the primary and then the standby.
add_standby() {
	standby=standby-$((++generation))
	new_standby "$standby"
	url=$(url_of "$primary" "$standby")
}

standby_has() {
	[ "$(psql -XAt "$(url_of "$standby")" -c "SELECT pg_last_wal_replay_lsn() >= '$1'")" = t ]
}

# From here on, the primary's commits do not reach the standby.
cut_standby_off() {
	eventually standby_has "$(sql 'SELECT pg_current_wal_flush_lsn()')"
	crash_postgres "$standby"
}

# The job meets the standby while that is still read-only, and behind.
fail_over() {
	crash_postgres "$primary"
	start_postgres "$standby"
	promote "$standby"
	primary=$standby
}

# The rows that the log says are missing, each task counted once.
rows_named_missing() {
	grep -oP "$1 \K\d+ rows that task \d+" log | sort -u | mawk '{ rows += $1 } END { print rows }'
}

a_failover_that_loses_nothing_is_ridden_through() {
	add_standby
	ids_job whole 20000 'parallelism: 2'
	start_job
	grows whole
	# A clean shutdown sends the standby everything.
	as_owner pg_ctl -D "$servers/$primary/data" -s -m fast stop
	promote "$standby"
	primary=$standby
	grows whole
	stop_job
	finish_job
	has_ids whole 20000
}

a_busy_job_names_what_a_failover_lost() {
	add_standby
	ids_job busy 20000 'parallelism: 3'
	start_job -D checkpoint.interval=100ms
	grows busy
	cut_standby_off
	local newest
	newest=$(sql "SELECT max(checkpoint) FROM weir_commits WHERE target = 'busy'")
	eventually answers "SELECT min(checkpoint) > $newest + 3 FROM weir_commits WHERE target = 'busy'" t
	fail_over
	job_fails
	says log 'output is missing: [0-9]+ rows that task [0-2] committed to table busy at checkpoints [0-9]+ to'
	local markers
	markers=$(sql 'TABLE weir_commits ORDER BY 1, 4')
	refused 1 'output is missing.*on-missing-output=continue' "${checkpoints[@]}"
	answers 'TABLE weir_commits ORDER BY 1, 4' "$markers"
	finish_job -D stages.write.on-missing-output=continue -D stages.write.parallelism=2
	has_ids busy $((20000 - $(rows_named_missing 'going on without')))
}

# At this rate a job sends one row, and then nothing.
idle=(-D stages.read.rate=0.001)

an_idle_job_writes_a_lost_commit_again() {
	add_standby
	ids_job mended 5000
	start_job
	grows mended
	stop_job
	cut_standby_off
	local rows
	rows=$(($(count mended) + 1))
	start_job "${idle[@]}"
	eventually has_ids mended $rows
	fail_over
	eventually grep 'writing its rows again' log
	eventually has_ids mended $rows
	stop_job
}

# No checkpoint is due, so only its lost connections make this job look at the server.
an_idle_job_names_what_a_failover_lost() {
	add_standby
	ids_job quiet 20000 'parallelism: 2'
	start_job
	grows quiet
	cut_standby_off
	eventually answers "SELECT count(*) > $(count quiet) + 200 FROM quiet" t
	stop_job
	local rows
	rows=$(count quiet)
	start_job "${idle[@]}" -D checkpoint.interval=1h -D stages.write.interval=1ms
	eventually is_copying
	fail_over
	job_fails
	[ "$(rows_named_missing 'output is missing:')" = $((rows - $(count quiet))) ]
}

a_silent_first_host_is_passed_over() {
	add_standby
	ids_job reached 100
	kill -STOP "$(head -n1 "$servers/$standby/data/postmaster.pid")"
	finish_job -v -D "stages.write.url=$(url_of gone "$standby" "$primary")&connect_timeout=1"
	says log 'does not answer; trying the next host'
	has_ids reached 100
}

# ---- The tests. A new server takes a second or two, so the cases above share them. ----

a_failover_is_ridden_through_if_no_row_is_lost() {
	new_postgres
	a_failover_that_loses_nothing_is_ridden_through
	an_idle_job_writes_a_lost_commit_again
	a_silent_first_host_is_passed_over
}

a_failover_that_loses_rows_fails_the_job() {
	new_postgres
	a_busy_job_names_what_a_failover_lost
	an_idle_job_names_what_a_failover_lost
}
