# shellcheck shell=bash
# shellcheck source=tests/kafka/functions.sh
source "$SOURCE/tests/kafka/functions.sh"

# read_job READ [WRITE_PATH]
read_job() {
	job "name: read, op: read-kafka, brokers: '$brokers', $1" \
		"name: write, op: write-file, from: read, path: '${2:--}'"
}

formats_read_as_in_files() {
	new_topic csv 3
	printf '1;"a;b";2,5\n2;c;3\n' | produce csv
	read_job 'topic: csv, bounded: true, format: csv, columns: id;shop;amount'
	gives 'id,shop,amount\n1,a;b,"2,5"\n2,c,3\n'
	new_topic json 2
	printf '{"k":"a\\u00e9","v":1.5}\n{"v":2,"k":"b"}\n' | produce json -p 1
	read_job 'topic: json, bounded: true, format: jsonl, key: k, value: v'
	gives 'k,v\naé,1.5\nb,2\n'
	echo '{"k":' | produce json -p 1
	exits 1 run_job >/dev/null 2>&1
	says log 'topic json, partition 1, offset 2: '
}

mistakes_are_named() {
	new_topic t 1
	read_job 'topic: t, bounded: true, properties: {sasl.password: hunter2, debug: conf}'
	run_job -v
	weir check job.yaml --json >plan
	keeps_secret log plan
	for mistake in 'properties.auto.offset.reset=latest:looks after' 'format=csv:columns' \
		'properties.sasl.jaas.config=hunter2:JAAS' 'properties.lingre.ms=1:lingre' 'topic=a,b:one name' \
		'brokers=,:is empty'; do
		exits 2 weir check job.yaml -D "stages.read.${mistake%:*}" 2>log
		says log "${mistake#*:}"
		keeps_secret log
	done
	cp job.yaml empty.yaml
	edit empty.yaml "s/'$brokers'/''/"
	exits 2 weir check empty.yaml 2>log
	says log brokers
	admin delete t
	exits 2 weir run job.yaml 2>log
	says log 'topic t: .*Unknown topic'
}

lag_is() {
	curl -s "http://$web/metrics" |
		mawk -v wanted="$1" '/^weir_gauge_value.*kafka_lag/ {lag += $NF} END {exit lag != wanted}'
}

lag_grows_while_the_reader_is_held() {
	local web=127.0.0.1:$((20000 + $$ % 10000))
	new_topic t 1
	seq 1000 | produce t
	# The first message goes out at once, and the second waits for its turn.
	read_job 'topic: t, rate: 0.001' out
	start_job -D web.address=$web
	eventually lag_is 999
	seq 500 | produce t
	eventually lag_is 1499
	stop_job
}

lines_are() {
	diff <(sort -n out/part-*) <(seq "$@")
}

first_offsets_survive_a_restore() {
	new_topic t 3
	seq 100 | produce t
	read_job 'topic: t, start: latest, parallelism: 2' out
	start_job
	eventually has_checkpoint
	stop_job
	seq 101 200 | produce t
	start_job -D stages.read.parallelism=4
	eventually lines_are 101 200
	stop_job

	rm -r out checkpoints
	read_job 'topic: t, bounded: true, rate: 5' out
	start_job
	eventually has_checkpoint
	stop_job
	seq 201 300 | produce t
	run_job "${checkpoints[@]}" -D stages.read.rate= -D stages.read.parallelism=2
	lines_are 200
}

later_partitions_are_read_whole() {
	new_topic t 1
	seq 10 | produce t
	read_job 'topic: t, start: latest, parallelism: 2' out
	start_job
	eventually has_checkpoint
	stop_job
	admin grow t 3
	for partition in 0 1 2; do
		seq $((partition * 10 + 1)) $((partition * 10 + 10)) | produce t -p $partition
	done
	start_job
	eventually lines_are 1 30
	stop_job
}

a_json_message_may_have_several_lines() {
	new_topic t 1
	printf '{\n  "shop": "A",\r\n  "qty": 2\n}\n;{"shop":"A","qty":3}\n{"shop":"B","qty":1}' | produce t -D ';'
	job "name: read, op: read-kafka, brokers: '$brokers', topic: t, bounded: true, format: jsonl, key: shop, value: qty" \
		'name: total, op: sum, from: read' 'name: write, op: write-file, from: total, path: "-"'
	gives 'shop,sum\nA,5\nB,1\n'
	fails 2 "no member 'shpo'" -D stages.read.key=shpo -D stages.read.parallelism=2
	read_job 'topic: t, bounded: true, format: jsonl'
	run_job >rows
	diff <(jq -Rr 'fromjson.qty' rows) <(printf '2\n3\n1\n')

	# The lines of a bad object are not objects of their own.
	printf '{"broken" [\n{"qty":9}\n]}' | produce t -D ';'
	run_job -D stages.read.on-error=skip | diff - rows
	seq -f '{"qty":%g}' 1000 | produce t
	fails 2 "no member 'qyt'" -D stages.read.value=qyt -D stages.read.bounded=false -D stages.read.on-error=skip
}

# The job is killed long before its first periodic checkpoint.
latest_loses_nothing_at_an_early_crash() {
	new_topic t 2
	seq 10 | produce t
	read_job 'topic: t, start: latest' out
	start_job -D checkpoint.interval=1h
	eventually has_checkpoint
	seq 11 20 | produce t
	kill_job
	seq 21 30 | produce t
	start_job
	eventually lines_are 11 30
	stop_job
}

bad_origins_are() {
	diff <(cat bad/part-* | jq -r .origin | sort -V) <(printf 'topic t, partition 0, offset %d\n' "$@")
}

bad_messages_can_be_skipped_with_the_state_kept() {
	new_topic t 1
	seq -f '{"k":"a","v":%g}' 100 | produce t
	job "name: read, op: read-kafka, brokers: '$brokers', topic: t, format: jsonl, key: k, value: v" \
		'name: write, op: write-file, from: read, path: out'
	start_job
	eventually values_are 100
	printf '%s;' '{"k":' '{"k":"a","v":101}' $'{"k":"a","v":102}\nnonsense\n{"k":"a","v":103}' | produce t -D ';'
	job_fails 1 'topic t, partition 0, offset 100: .*on-error'
	seq -f '{"k":"a","v":%g}' 104 3000 | produce t
	local skipping=(-D stages.read.on-error=skip -D stages.read.bad-records=bad)
	for _ in 1 2 3; do
		start_job "${skipping[@]}" -D stages.read.rate=200
		eventually log_has_passed .checkpoint.id $(($(logged .checkpoint.id) + 1))
		kill_job
	done
	start_job "${skipping[@]}"
	eventually values_are 3000
	eventually bad_origins_are 100 102
	stop_job
	diff <(cat bad/part-* | jq -r .record) <(printf '{"k":\nnonsense\n')
}

values_are() {
	diff <(rows_in out | cut -d, -f2 | sort -n) <(seq "$@")
}

deleted_messages_can_be_skipped() {
	new_topic t 1
	seq 10 | produce t
	read_job 'topic: t' out
	start_job
	eventually lines_are 10
	stop_job
	seq 11 30 | produce t
	admin trim t 0 15
	fails 1 'partition 0, offset 10: .*deleted before they were read.*on-error' "${checkpoints[@]}"
	rm out/part-*
	start_job -D stages.read.on-error=skip -D stages.read.bad-records=bad
	eventually lines_are 16 30
	eventually bad_origins_are 10
	stop_job
	says log 'the 5 offsets up to 14'
}

# Each transaction has 20 messages in each of 2 partitions. The even ones and the last are aborted.
transactions() {
	mawk 'BEGIN {
		for (t = 1; t <= 20; t++) {
			print "begin"
			for (i = 0; i < 40; i++)
				printf "%d|0|~|%d\n", i % 2, t % 2 ? ++n : -1
			print t % 2 ? "commit" : "abort"
		}
	}'
}

# reads_through_kills RATE: kills the bounded job three times while it reads slowly.
reads_through_kills() {
	rm -rf out checkpoints
	for tasks in 1 2 1; do
		start_job -D stages.read.rate="$1" -D stages.read.parallelism=$tasks
		eventually log_has_passed .checkpoint.id $(($(logged .checkpoint.id) + 5))
		kill_job
	done
	run_job "${checkpoints[@]}"
	says log 'from checkpoint'
}

aborted_messages_are_not_read() {
	new_topic t 2
	transactions | admin send t
	[ "$(consume t -X isolation.level=read_uncommitted | wc -l)" = 800 ]
	read_job 'topic: t, bounded: true' out
	run_job
	lines_are 400
	reads_through_kills 20
	lines_are 400

	# A transaction that is still open holds a reader up, and a bounded read ends before it.
	printf 'begin\n0|0|~|-1\n1|0|~|-1\n' | admin send t
	rm -r out checkpoints
	run_job
	lines_are 400
	rm -r out
	start_job -D stages.read.bounded=false
	eventually lines_are 400
	stop_job
	printf 'begin\n0|0|~|401\ncommit\n' | admin send t
	start_job -D stages.read.bounded=false
	eventually lines_are 401
	stop_job
}

# Compaction leaves the newest segment alone, so this begins another each time.
is_compacted_to() {
	echo "0|0|filler|0" | admin send t
	[ "$(consume t -K: | grep -vc filler)" = "$1" ]
}

# updates FIRST LAST: of 50 keys.
updates() {
	seq "$@" | mawk '{ printf "0|0|k%d|%d\n", $1 % 50, $1 }'
}

unfilled_lines_are() {
	diff <(sort -n out/part-* | grep -vx 0) <(seq "$@")
}

compacted_topics_are_read_across_their_gaps() {
	new_topic t 1 cleanup.policy=compact segment.ms=100 min.cleanable.dirty.ratio=0
	updates 500 | admin send t
	eventually is_compacted_to 50
	read_job 'topic: t, bounded: true' out
	reads_through_kills 3
	unfilled_lines_are 451 500

	# The messages that the checkpoint remembers are compacted away before the restore.
	rm -r out checkpoints
	read_job 'topic: t' out
	start_job
	eventually unfilled_lines_are 451 500
	stop_job
	updates 501 900 | admin send t
	eventually is_compacted_to 50
	rm out/part-*
	start_job
	eventually unfilled_lines_are 851 900
	stop_job
}

# A job that has read 100 lines of the topic t, and is stopped.
stop_after_reading() {
	rm -rf out checkpoints
	new_topic t 2
	read_job 'topic: t, parallelism: 2' out
	start_job
	eventually has_checkpoint
	seq 100 | produce t
	eventually lines_are 100
	stop_job
}

a_topic_made_anew_is_refused() {
	stop_after_reading
	new_topic t 2
	seq 101 110 | produce t
	fails 2 'topic t was made anew.*on-replaced-topic' "${checkpoints[@]}"
	seq 111 500 | produce t
	fails 2 'topic t was made anew' "${checkpoints[@]}"
	lines_are 100
	start_job -D stages.read.on-replaced-topic=earliest
	eventually lines_are 500
	stop_job
	seq 501 510 | produce t
	start_job
	eventually lines_are 510
	stop_job

	# A job that has read nothing yet knows its topic too.
	rm -r out checkpoints
	start_job -D stages.read.start=latest
	eventually has_checkpoint
	stop_job
	new_topic t 2
	seq 2000 | produce t
	fails 2 'topic t was made anew' "${checkpoints[@]}" -D stages.read.start=latest
}

another_cluster_is_refused() {
	stop_after_reading
	local read=("$(consume t -p 0 | wc -l)" "$(consume t -p 1 | wc -l)")
	new_mock
	mock topic t 2
	for partition in 0 1; do
		{ seq "${read[partition]}" && echo $((101 + partition)); } | produce t -p $partition
	done
	fails 2 'topic t was read from another cluster' "${checkpoints[@]}" -D "stages.read.brokers=$brokers"
	start_job -D "stages.read.brokers=$brokers" -D stages.read.on-replaced-topic=keep-offsets
	eventually lines_are 102
	stop_job
}

# While the job is paused, the new topic grows past its offsets, so no fetch is out of range.
a_topic_made_anew_is_noticed_while_running() {
	new_topic t 1
	seq 100 | produce t
	read_job 'topic: t' out
	start_job
	eventually lines_are 100
	kill -STOP "$running"
	new_topic t 1
	seq 1001 1200 | produce t
	kill -CONT "$running"
	while kill -0 "$running" 2>/dev/null; do
		echo 0 | produce t
	done
	job_fails 1 'topic t.*made anew'
	fails 2 'topic t was made anew' "${checkpoints[@]}"
}

passwords_come_from_a_private_file() {
	local password=hunter2-secret
	new_topic from 1
	new_topic to 1
	seq 5 | produce from
	printf '%s\r\n' '# SASL' 'security.protocol = sasl_plaintext' '' sasl.mechanism=PLAIN sasl.username=weir \
		"sasl.password=$password" >secrets
	local plain=$brokers
	brokers=127.0.0.1:$((KAFKA_PORT + 1))
	copy_topic_job 'bounded: true, properties-file: secrets' 'from: read, properties-file: secrets'
	brokers=$plain
	chmod 644 secrets
	exits 2 weir check job.yaml 2>log
	says log "open to other users; run: chmod 600"
	chmod 640 secrets
	run_job "${checkpoints[@]}" -v -D stages.read.properties.debug=conf
	diff <(consume to) <(seq 5)
	keeps_secret log checkpoints

	# This librdkafka may be new enough for SCRAM.
	weir run job.yaml -D stages.read.properties.sasl.mechanism=SCRAM-SHA-256 2>log ||
		says log 'needs librdkafka 2.6.1'
	run_job -D "stages.read.brokers=$brokers" -D stages.read.properties.security.protocol=plaintext
	says log 'security.protocol. is not configured for SASL'

	for line in "$password" "group.id=$password" "linger.ms=$password" "sasl.password: $password="; do
		printf '\n%s\n' "$line" >secrets
		exits 2 weir check job.yaml 2>log
		says log 'secrets:2: '
		keeps_secret log
	done
}
