# shellcheck shell=bash disable=SC2119
# shellcheck source=tests/support/servers.sh
source "$SOURCE/tests/support/servers.sh"

# load_job READ WRITE
load_job() {
	job "name: read, op: read-file, $1" \
		"name: write, op: write-postgres, from: read, url: '$url', $2"
}

# refused STATUS PATTERN OPTION...
refused() {
	exits "$1" weir run job.yaml "${@:3}" 2>log
	says log "$2"
	keeps_secret log
}

values_stay_data() {
	sql 'CREATE TABLE "x""; DROP TABLE y; --" ("a"") --" text, order_id int, rest int DEFAULT 7);
		CREATE TABLE y (text text); CREATE SCHEMA "S"; CREATE TABLE "S".t (id int, a text, b text);
		CREATE TABLE reference (LIKE "S".t)'
	printf '%s\n' 'Order ID,"a"") --"' '1,\.' '2,\N' "3,'); DROP TABLE y; --" $'4,"a,\r\n""\\"' 5, >in.csv
	load_job 'path: in.csv' "table: 'x\"; DROP TABLE y; --'"
	run_job
	answers 'SELECT order_id, to_json("a"") --"), rest FROM "x""; DROP TABLE y; --" ORDER BY 1' \
		"$(printf '%s,7\n' '1,"\\."' '2,"\\N"' "3,\"'); DROP TABLE y; --\"" '4,"a,\r\n\"\\"' 5,)"

	printf '%s\n' '\.' 'a,"b' >in.txt
	load_job 'path: in.txt' 'table: Y'
	run_job
	answers 'TABLE y' "$(cat in.txt)"

	# Without checkpoints, and far more than the spool holds.
	awkward 20000 | sed 's/\r//; s/5"/5/g; s/,""$/,/; s/,"",/,,/' >in.csv
	load_job 'path: in.csv' 'table: S.t, parallelism: 5, connections: 2, spool-size: 2kb, max-rows: 99'
	run_job
	sql '\copy reference FROM in.csv CSV HEADER'
	diff <(sql 'TABLE reference ORDER BY 1') <(sql 'TABLE "S".t ORDER BY 1')
	answers 'SELECT count(*) FROM "S".weir_commits' 2
}

mistakes_are_named() {
	sql 'CREATE TABLE t (id int PRIMARY KEY, amount numeric)'
	{ echo id,amount && seq -f %.0f,1 5000 && echo 5001,lots; } >in.csv
	load_job 'path: in.csv' 'table: t, max-rows: 1000'
	refused 1 "row '5001,lots'.*invalid input syntax for type numeric"
	sed -i '$s/.*/17,2/' in.csv
	refused 1 "row '17,2'.*duplicate key.*\(id\)=\(17\)" -D checkpoint.dir=checkpoints
	answers 'SELECT count(*) FROM t' 0
	# With no checkpoint due and no second row, only the interval sends the first.
	printf 'id,amount\nx,1\n' >slow.csv
	seq -f %.0f,1 2 >>slow.csv
	refused 1 "row 'x,1'" -D stages.read.path=slow.csv -D stages.read.rate=0.001 -D stages.write.interval=10ms
	refused 2 "has no table 'u'" -D stages.write.table=u
	sed -i 1s/amount/amuont/ in.csv
	refused 2 "no column 'amuont'; the nearest is 'amount'"

	refused 1 'password authentication failed' -D "stages.write.url=${url/secret/wrong}"
	refused 1 'gave up after 1 retry' -D "stages.write.url=$url/gone" -D stages.write.max-retries=1
	for typed in 'a@hunter2' 'hunter2/a' 'hunter2%'; do
		refused 2 "'url' cannot be used" -D "stages.write.url=postgresql://weir:$typed@localhost/db"
	done
	weir check job.yaml --json >plan
	keeps_secret plan
}

# Only the full spool can start these checkpoints.
a_full_spool_is_committed() {
	sql 'CREATE TABLE full_spool (id int, shop text, amount numeric)'
	sales 100000 >in.csv
	load_job 'path: in.csv' 'table: full_spool, spool-size: 64kb, parallelism: 2'
	run_job -D checkpoint.dir=spooled -D checkpoint.mode=aligned -D buffers.memory=4mb --summary summary
	answers 'SELECT count(*), count(DISTINCT id) FROM full_spool' 100000,100000
	jq -e '.checkpoints | length > 1' summary
	keeps_secret spooled summary log
}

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
