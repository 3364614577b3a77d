# shellcheck shell=bash
# Topics and messages on $brokers, which is the real broker unless a test has called new_mock.

# shellcheck source=tests/support/servers.sh
source "$SOURCE/tests/support/servers.sh"
# shellcheck source=tests/kafka/broker.sh
source "$SOURCE/tests/kafka/broker.sh"

brokers=127.0.0.1:${KAFKA_PORT:-1}

# admin ORDER...: see admin.c.
admin() {
	kafka-admin "$brokers" "$@"
}

# new_topic TOPIC PARTITIONS [SETTING=VALUE...]: in place of any that an earlier test has left.
new_topic() {
	admin delete "$1" 2>/dev/null || true
	admin create "$@"
	eventually kcat -Q -b "$brokers" -t "$1:$(($2 - 1)):-1"
}

# produce TOPIC [OPTION...]: a message for each line, in small batches over all partitions.
produce() {
	kcat -q -P -b "$brokers" -X batch.num.messages=500 -X sticky.partitioning.linger.ms=0 \
		-X enable.idempotence=true -t "$@"
}

# consume TOPIC [OPTION...]: all that is committed.
consume() {
	kcat -q -C -e -b "$brokers" -X isolation.level=read_committed -X fetch.wait.max.ms=10 -t "$@"
}

# has_more_than TOPIC COUNT
has_more_than() {
	[ "$(consume "$1" -f '\n' | wc -l)" -gt "$2" ]
}

# Points $brokers to librdkafka's mock cluster, which ends with the script.
new_mock() {
	coproc mock_cluster { exec kafka-mock; }
	read -r brokers <&"${mock_cluster[0]}"
}

# mock ORDER...: see mock.c.
mock() {
	local answer
	echo "$*" >&"${mock_cluster[1]}"
	read -r answer <&"${mock_cluster[0]}"
	[ "$answer" = ok ]
}

# fails STATUS PATTERN OPTION...: the job ends with that status, and says that.
fails() {
	exits "$1" weir run job.yaml "${@:3}" >/dev/null 2>log || { cat log >&2 && false; }
	says log "$2"
}

# job_fails STATUS PATTERN: the same for the job that start_job started.
job_fails() {
	exits "$1" wait "$running" || { cat log >&2 && false; }
	says log "$2"
}

# messages FIRST LAST: for `admin send` to 4 partitions. There are null and empty keys and values,
# and headers that are null, empty or repeated. Each timestamp is unique, and modulo 4 gives the
# partition of a message without a key.
messages() {
	mawk -v first="$1" -v last="$2" 'BEGIN {
		split("|a=1|b=~|c=|a=1|a=2", header, "|")
		for (i = first; i <= last; i++) {
			k = i * 7 % 23
			key = k < 3 ? "~" : k == 3 ? "" : "key" k
			value = i % 11 == 0 ? "~" : i % 13 == 0 ? "" : "value" i
			headers = ""
			for (h = 2; h <= i % 7; h++)
				headers = headers "|" header[h]
			printf "%d|17%011d|%s|%s%s\n", (k < 3 ? i : k) % 4, i, key, value, headers
		}
	}'
}

# in_key_order TOPIC: all that is known of each message, by key and then in the order of the log.
in_key_order() {
	consume "$1" -f '%T %K:%k %S:%s %h\n' |
		mawk '{ print ($2 == "-1:" ? "partition" substr($1, 12) % 4 : $2), $0 }' | LC_ALL=C sort -s -k1,1
}

# is_copy SOURCE TARGET
is_copy() {
	has_more_than "$1" 0
	diff <(in_key_order "$1") <(in_key_order "$2") | head -20
}

# copy_topic_job READ WRITE [STAGE...]: from the topic "from" to the topic "to".
copy_topic_job() {
	job "name: read, op: read-kafka, brokers: '$brokers', topic: from, $1" \
		"name: write, op: write-kafka, brokers: '$brokers', topic: to, $2" "${@:3}"
}

# marker_group TASK: of the stage "write", in the run that the checkpoints belong to.
marker_group() {
	local records=(checkpoints/*/log/????????????)
	echo "weir-$(tail -n +2 "${records[-1]}" | jq -r .run.id)-write-$1"
}
