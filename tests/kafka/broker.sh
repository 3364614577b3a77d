# shellcheck shell=bash
# One Apache Kafka broker in KRaft mode on loopback, which keeps its files in $KAFKA_DIR and listens
# on $KAFKA_PORT. The next port asks for SASL, as the user weir with the password hunter2-secret.

kafka_java=(java -Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData
	-Dorg.slf4j.simpleLogger.defaultLogLevel=warn -cp "$SOURCE/build/kafka/*")

format_broker() {
	local host=127.0.0.1 jaas=listener.name.sasl_plaintext module=org.apache.kafka.common.security
	cat >"$KAFKA_DIR/server.properties" <<-PROPERTIES
		node.id=1
		process.roles=broker,controller
		listeners=PLAINTEXT://$host:$KAFKA_PORT,SASL_PLAINTEXT://$host:$((KAFKA_PORT + 1)),CONTROLLER://$host:$((KAFKA_PORT + 2))
		controller.listener.names=CONTROLLER
		listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT
		controller.quorum.voters=1@$host:$((KAFKA_PORT + 2))
		log.dirs=$KAFKA_DIR/data
		sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256
		$jaas.plain.sasl.jaas.config=$module.plain.PlainLoginModule required user_weir="hunter2-secret";
		$jaas.scram-sha-256.sasl.jaas.config=$module.scram.ScramLoginModule required;
		offsets.topic.num.partitions=1
		offsets.topic.replication.factor=1
		transaction.state.log.num.partitions=1
		transaction.state.log.replication.factor=1
		transaction.state.log.min.isr=1
		transaction.abort.timed.out.transaction.cleanup.interval.ms=500
		log.retention.ms=-1
		log.cleaner.backoff.ms=200
		log.cleaner.dedupe.buffer.size=8000000
		log.index.size.max.bytes=1000000
	PROPERTIES
	"${kafka_java[@]}" kafka.tools.StorageTool format -c "$KAFKA_DIR/server.properties" \
		-t weirTestClusterIdAAAAA -S 'SCRAM-SHA-256=[name=weir,password=hunter2-secret]' >/dev/null
}

broker_is_alive() {
	pgrep -s "$(cat "$KAFKA_DIR/pid")" -r D,R,S,T >/dev/null
}

# The broker gets a session of its own, so that it outlives a test that has restarted it.
start_broker() {
	# shellcheck disable=SC2016
	setsid --fork bash -c 'echo $$ >"$KAFKA_DIR/pid" && exec timeout 2h "$@"' - \
		"${kafka_java[@]}" kafka.Kafka "$KAFKA_DIR/server.properties" </dev/null >>"$KAFKA_DIR/log" 2>&1
	until kcat -L -m 1 -b "127.0.0.1:$KAFKA_PORT" 2>/dev/null | grep ' 1 brokers' >/dev/null; do
		[ ! -s "$KAFKA_DIR/pid" ] || broker_is_alive || { cat "$KAFKA_DIR/log" >&2 && return 1; }
	done
}

# stop_broker [SIGNAL]
stop_broker() {
	[ -s "$KAFKA_DIR/pid" ] || return 0
	while broker_is_alive; do
		kill "-${1:-TERM}" -- "-$(cat "$KAFKA_DIR/pid")" 2>/dev/null || true
		sleep 0.2
	done
	rm "$KAFKA_DIR/pid"
}

# restart_broker [SIGNAL]
restart_broker() {
	stop_broker "$@"
	start_broker
}
