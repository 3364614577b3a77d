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
