# shellcheck shell=bash
# shellcheck source=tests/kafka/functions.sh
source "$SOURCE/tests/kafka/functions.sh"
# shellcheck source=tests/postgres/server.sh
source "$SOURCE/tests/postgres/server.sh"

upset_kafka() {
	# To Fetch: a lost connection, NOT_LEADER_FOR_PARTITION, REQUEST_TIMED_OUT, UNKNOWN.
	local codes=(-195 6 7 -1) broker=$((RANDOM % 3 + 1))
	mock error 1 "${codes[RANDOM % 4]}"
	mock lead sales $((RANDOM % 4)) $((RANDOM % 3 + 1))
	mock down $broker
	mock up $broker
}

is_committing() {
	answers "SELECT count(*) > 0 FROM pg_stat_activity WHERE query = 'COMMIT' AND wait_event = 'PgSleep'" t
}

# The example job, while each of its three parts fails in turn. KILLS and SEED change the trial.
windowed_sums_from_kafka_reach_postgres_exactly_through_failures() {
	local kills=${KILLS:-6}
	RANDOM=${SEED:-1}
	new_mock
	new_postgres
	mock topic sales 4
	# The trigger draws out each commit, so that a crash can be aimed at one.
	sql "CREATE TABLE revenue (window_start timestamptz, shop text, revenue numeric,
			PRIMARY KEY (window_start, shop));
		CREATE TABLE weir_commits (run text, stage text, target text, writer int, checkpoint bigint,
			epoch bigint, committed_at timestamptz, PRIMARY KEY (run, stage, target, writer));
		CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql
			AS 'BEGIN PERFORM pg_sleep(0.05); RETURN NULL; END';
		CREATE CONSTRAINT TRIGGER dawdle AFTER INSERT OR UPDATE ON weir_commits
			INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION dawdle();
		CREATE TABLE sales (id int, shop text, amount numeric)"
	sales $((kills * 6000)) >sales.csv
	sql '\copy sales FROM sales.csv CSV HEADER'
	mawk -F, 'NR > 1 {printf "{\"shop\":\"%s\",\"amount\":%s}\n", $2, $3}' sales.csv | produce sales
	cp "$SOURCE/conf/kafka-to-postgres.yaml" job.yaml
	local options=(-D "stages.read.brokers=$brokers" -D "stages.write.url=$url"
		-D stages.read.bounded=true -D stages.read.parallelism=2 -D stages.total.window=100ms
		-D stages.total.parallelism=2 -D stages.read.properties.fetch.error.backoff.ms=20)
	for round in $(seq "$kills"); do
		start_job "${options[@]}" -D stages.read.rate=2000
		eventually is_committing
		upset_kafka
		if [ $((round % 3)) = 0 ]; then
			eventually is_committing
			crash_postgres
			start_postgres
		fi
		sleep "0.$((RANDOM % 4))$((RANDOM % 10))"
		kill_job
	done
	run_job "${checkpoints[@]}" "${options[@]}"
	diff <(sql 'SELECT shop, sum(amount) FROM sales GROUP BY 1 ORDER BY 1') \
		<(sql 'SELECT shop, sum(revenue) FROM revenue GROUP BY 1 ORDER BY 1')
	keeps_secret checkpoints log
}
