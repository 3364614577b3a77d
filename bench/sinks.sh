#!/usr/bin/env bash
# The database sinks against their servers' own bulk loaders, over one connection.
# Prints a line of JSON for each way to load, with the median of alternating runs. It needs the
# servers that ./run test-servers installs.
#
#   bench/sinks.sh postgres|mysql|elasticsearch [ROWS]
set -euo pipefail
SOURCE=$(realpath "$(dirname "$0")/..")
BUILD=${BUILD:-$SOURCE/build}
PATH=$BUILD:$PATH:/usr/sbin

postgres_prepare() {
	# shellcheck source=tests/postgres/functions.sh
	source "$SOURCE/tests/postgres/functions.sh"
	new_postgres
	trap 'end_postgres; rm -r "$folder"' EXIT
	sales "${1:-6000000}" >in.csv
	target='table: t'
	# shellcheck disable=SC2317 # `seconds` calls it
	new_target() { sql 'CREATE TABLE t (id int, shop text, amount numeric)'; }
}

postgres_own() {
	sql '\copy t FROM in.csv CSV HEADER'
}

# Without the checkpoint, the server would start one in the middle of some loads.
postgres_drop() {
	sql 'DROP TABLE t'
	sql CHECKPOINT
}

mysql_prepare() {
	# shellcheck source=tests/mysql/server.sh
	source "$SOURCE/tests/mysql/server.sh"
	new_mysql
	sales "${1:-3000000}" >in.csv
}

mysql_own() {
	sql "LOAD DATA LOCAL INFILE 'in.csv' INTO TABLE t FIELDS TERMINATED BY ',' IGNORE 1 LINES"
}

mysql_drop() {
	sql 'DROP TABLE t'
}

# The requests are made beforehand, and leave the ids to the server, which is its fastest way.
elasticsearch_prepare() {
	# shellcheck source=tests/elasticsearch/server.sh
	source "$SOURCE/tests/elasticsearch/server.sh"
	opensearch_java=()
	# shellcheck disable=SC2119 # the default settings
	new_opensearch
	sales "${1:-1000000}" >in.csv
	mawk -F, 'NR > 1 { printf "{\"create\":{}}\n{\"id\":\"%s\",\"shop\":\"%s\",\"amount\":\"%s\"}\n", $1, $2, $3 }' in.csv |
		split -l 100000 - request-
}

elasticsearch_own() {
	local request
	for request in request-*; do
		curl -fsS -H 'Content-Type: application/x-ndjson' --data-binary "@$request" \
			"$url/t/_bulk?filter_path=errors" | grep -q false
	done
}

elasticsearch_drop() {
	es DELETE t >/dev/null
}

# seconds COMMAND...: for loading in.csv into a new target.
seconds() {
	local start end
	rm -rf checkpoints
	new_target t
	start=$EPOCHREALTIME
	"$@"
	end=$EPOCHREALTIME
	[ "$(count t)" = "$rows" ]
	"${system}_drop"
	jq -n "$end - $start"
}

system=${1:?postgres, mysql or elasticsearch}
target=t
folder=$(mktemp -d)
cd "$folder"
trap 'crash_server; rm -r "$folder"' EXIT
"${system}_prepare" "${@:2}"
rows=$(($(wc -l <in.csv) - 1))
load_job 'path: in.csv' "$target" 'parallelism: 1'

# The first round warms the server up, and does not count.
for ((round = 0; round <= ${ROUNDS:-3}; round++)); do
	seconds "${system}_own"
	seconds run_job
	seconds run_job -D checkpoint.interval=1s -D checkpoint.dir=checkpoints
done >timings
jq -cs -L "$SOURCE/bench" --argjson rows "$rows" 'include "statistics";
	[range(3; length; 3) as $i | .[$i:$i + 3]] as $rounds |
	["own loader", "weir", "weir with checkpoints"] | to_entries[] | .key as $i |
	{load: .value, $rows, seconds: ($rounds | column($i) | median | places(2)), of_own_rate: ($rounds | ratio(0; $i))}' timings
