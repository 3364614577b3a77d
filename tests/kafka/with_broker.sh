#!/usr/bin/env bash
# with_broker.sh COMMAND...: runs it while a new Kafka broker is up. See broker.sh.
set -euo pipefail

SOURCE=$(realpath "${0%/*}/../..")
KAFKA_DIR=$(mktemp -d -t weir-kafka-XXXXXX)
export KAFKA_DIR KAFKA_PORT=$((10000 + $$ % 3000 * 3))
# shellcheck source=tests/kafka/broker.sh
source "$SOURCE/tests/kafka/broker.sh"

trap 'stop_broker KILL; rm -rf "$KAFKA_DIR"' EXIT
format_broker
start_broker
"$@"
