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
		'properties.sasl.jaas.config=hunter2:JAAS' 'properties.lingre.ms=1:lingre' 'topic=a,b:one name'; do
		exits 2 weir check job.yaml -D "stages.read.${mistake%:*}" 2>log
		says log "${mistake#*:}"
		keeps_secret log
	done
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

	seq 10 | produce t -p 1
	admin trim t 1 15
	exits 1 weir run job.yaml "${checkpoints[@]}" 2>log
	says log 'partition 1, offset 10: .*deleted before they were read'
}

# write_job WRITE
write_job() {
	new_topic t 3
	{ echo id,name && seq -f %.0f,x 3000; } >in.csv
	job 'name: read, op: read-file, path: in.csv, key: id' \
		"name: write, op: write-kafka, from: read, brokers: '$brokers', parallelism: 2, $1"
}

writes_survive_restores() {
	write_job 'topic: t, spool-size: 4kb'
	start_job -D stages.read.rate=100
	eventually has_more_than t 0
	weir savepoint job.yaml early
	eventually has_more_than t "$(consume t | wc -l)"
	stop_job
	exits 2 weir run job.yaml --from early -D checkpoint.dir=second 2>log
	says log 'a restore would repeat'
	run_job "${checkpoints[@]}" -D stages.write.parallelism=1
	diff <(consume t -K: | sort -n) <(seq 3000 | sed 's/.*/&:&,x/')

	# From topic to topic, keys and values are carried as they are.
	new_topic u 2
	job "name: read, op: read-kafka, brokers: '$brokers', topic: t, format: bytes, bounded: true" \
		"name: write, op: write-kafka, from: read, brokers: '$brokers', topic: u"
	run_job
	diff <(consume t -K: | sort) <(consume u -K: | sort)
}

at_least_once_loses_nothing() {
	write_job 'topic: t, guarantee: at-least-once'
	run_with_kills -D stages.read.rate=6000
	diff <(consume t | sort -nu) <(tail -n +2 in.csv)
}
