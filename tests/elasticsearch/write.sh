# shellcheck shell=bash disable=SC2119
# shellcheck source=tests/elasticsearch/server.sh
source "$SOURCE/tests/elasticsearch/server.sh"

# has_documents INDEX DOCUMENT...
has_documents() {
	diff <(printf '%s\n' "${@:2}" | jq -c . | sort) <(documents_of "$1" | sort)
}

values_stay_data() {
	printf '%s\n' 'id,"a"" b"' '0,\N' '1,"""}' '{""delete"":{}}"' $'2,"a,\r\t\\"' 3, '4,""' '5,é😀' '5,é😀' >in.csv
	load_job 'path: in.csv' 'é%2f+.csv'
	run_job
	has_documents '%C3%A9%252f%2B.csv' '{"id":"0","a\" b":"\\N"}' '{"id":"1","a\" b":"\"}\n{\"delete\":{}}"}' \
		'{"id":"2","a\" b":"a,\r\t\\"}' '{"id":"3","a\" b":null}' '{"id":"4","a\" b":""}' \
		'{"id":"5","a\" b":"é😀"}' '{"id":"5","a\" b":"é😀"}'

	local lines=('{"@timestamp": "2020-01-01", "a": {"b": [1, 2]}, "c": "x,\\\n"}' '{"@timestamp": "2020-01-02"}')
	printf '%s\n' "${lines[@]}" >in.jsonl
	es PUT _index_template/logs '{"index_patterns": ["logs"], "data_stream": {}}'
	load_job 'path: in.jsonl' logs
	run_job "${checkpoints[@]}"
	has_documents logs "${lines[@]}"

	printf '%s\n' shop,amount a,1.5 a,-2 b,7 >in.csv
	job 'name: read, op: read-file, path: in.csv, key: shop, value: amount' 'name: sum, op: sum, from: read' \
		"name: write, op: write-elasticsearch, from: sum, url: '$url/', index: totals"
	run_job
	has_documents totals '{"shop": "a", "sum": -0.5}' '{"shop": "b", "sum": 7}'
}

mistakes_are_named() {
	sales_job closed 10 'on-error: skip'
	es POST closed/_close
	refused 1 'index_closed_exception'
	es PUT lazy '{"settings": {"translog.durability": "async"}}'
	refused 2 'lazy has index.translog.durability: async' -D stages.write.index=lazy
	run_job -D stages.write.index=lazy -D stages.write.require-durable=false
	es PUT lazy/_block/write
	refused 1 'cluster_block_exception' -D stages.write.index=lazy -D stages.write.require-durable=false
	local typed
	for typed in Capital a,b _bulk .. a/b; do
		refused 2 "'index' must have" -D "stages.write.index=$typed"
	done
	for typed in "${url#*//}" "${url/\/\////weir:a/hunter2@}" "${url/\/\////weir:hunter2#@}"; do
		refused 2 "'url' cannot be used" -D "stages.write.url=$typed"
	done
	refused 1 'gave up after 1 retry' -D stages.write.url=http://weir:hunter2@127.0.0.1:1 -D stages.write.max-retries=1
}

# The server has no users, so a proxy's log shows what is sent.
logins_are_private() {
	sales_job private 10 'password-file: password'
	install -m 600 /dev/stdin password <<<hunter2/secret
	socat -d -d -r sent TCP-LISTEN:0,bind=127.0.0.1,fork "TCP:${url#*//}" 2>proxy.log &
	eventually grep 'listening on' proxy.log
	tls_front own 127.0.0.1 "$(grep -om1 '127.0.0.1:[0-9]*' proxy.log)"
	refused 1 "certificate is not trusted.*'ca-file'" -D "stages.write.url=$front_url"
	run_job -D "stages.write.url=${front_url/\/\////weir@}" -D stages.write.ca-file=own.pem
	says sent "^Authorization: Basic $(printf weir:hunter2/secret | base64)"
	holds_input private
	run_job -D "stages.write.url=$front_url" -D stages.write.ca-file=own.pem
	says sent '^Authorization: ApiKey hunter2/secret'
}

bad_rows_are_named() {
	rejected_rows_are_named 'mapper_parsing_exception'
}

# The first commit stops at its last row, so its marker never moves.
a_commit_that_has_only_begun_counts() {
	sales_job begun 20 'parallelism: 1'
	echo last,shop-1,1.00 >>in.csv
	refused 1 "row 'last" -D checkpoint.dir=checkpoints
	refused 2 'which starting over would repeat' -D checkpoint.dir=checkpoints --fresh
}

# The first commit stops at its last row, and is sent again after the rollover.
a_rollover_repeats_nothing() {
	local mappings='"mappings": {"properties": {"id": {"type": "long"}}}' target
	es PUT _index_template/rolling "{\"index_patterns\": [\"rolling\"], \"data_stream\": {}, \"template\": {$mappings}}"
	es PUT _index_template/aliased "{\"index_patterns\": [\"aliased-*\"], \"template\": {$mappings}}"
	es PUT aliased-000001 '{"aliases": {"aliased": {"is_write_index": true}, "moving": {},
		"filtered": {"is_write_index": true, "filter": {"term": {"id": 1}}}}}'
	{ echo id,@timestamp && seq -f %.0f,2020-01-01 2500 && echo last,2020-01-01; } >in.csv
	local options=(-D checkpoint.dir=checkpoints -D debloat.enabled=false)
	for target in rolling aliased; do
		rm -rf checkpoints
		load_job 'path: in.csv' $target 'parallelism: 1'
		refused 1 "row 'last" "${options[@]}"
		es POST $target/_rollover
		run_job "${options[@]}" -D stages.write.on-error=skip
		documents_of $target | jq -r .id | sort -n | cmp - <(seq 2500)
	done
	refused 2 'alias moving has no index with is_write_index' -D stages.write.index=moving
	refused 2 'alias filtered has a filter' -D stages.write.index=filtered
	run_job -D stages.write.index=moving -D stages.write.check-replays=false -D stages.write.on-error=skip
}

# The server takes 1 MiB in a request.
requests_shrink_to_the_limit() {
	{ seq -f %01000.0f 5000 && printf '%01100000d\n' 7; } >in.txt
	es PUT large '{"mappings": {"enabled": false}}'
	load_job 'path: in.txt' large 'parallelism: 1'
	local options=(-D checkpoint.dir=checkpoints -D records.max-size=2MiB -D debloat.enabled=false)
	refused 1 "row '0000.*larger than the server takes" "${options[@]}"
	run_job "${options[@]}" -D stages.write.on-error=skip
	documents_of large | jq -r .line | sort | cmp - <(head -n 5000 in.txt)
}

# The block that a full disk sets has each document refused with 429. With the server's short queue,
# several tasks and shards get some documents of a request refused and others not.
it_backs_off_at_429() {
	es PUT _index_template/busy '{"index_patterns": ["busy"], "template": {"settings": {"number_of_shards": 8}}}'
	sales_job busy 30000 'parallelism: 4'
	start_job
	grows busy
	es PUT busy/_settings '{"index.blocks.read_only_allow_delete": true}'
	sink_waits_for retry
	says log '429 cluster_block_exception.*trying again'
	es PUT busy/_settings '{"index.blocks.read_only_allow_delete": null}'
	grows busy
	stop_job
	finish_job
	es GET '_cat/thread_pool/write?h=rejected' | grep '^[1-9]'
	holds_input busy
}

a_deleted_index_is_noticed() {
	sales_job deleted 100000 'parallelism: 1'
	start_job
	grows deleted
	stop_job
	es DELETE deleted
	refused 2 "has no index 'deleted'" "${checkpoints[@]}"
}

# The server takes many seconds to start, so the cases share one.
documents_arrive_exactly_once() {
	new_opensearch http.max_content_length=1mb thread_pool.write.size=2 thread_pool.write.queue_size=4
	each_in_its_folder values_stay_data mistakes_are_named logins_are_private bad_rows_are_named \
		a_commit_that_has_only_begun_counts a_rollover_repeats_nothing requests_shrink_to_the_limit \
		it_backs_off_at_429 nothing_is_written_twice_on_request a_deleted_index_is_noticed \
		the_input_arrives_once_through_kills
}
