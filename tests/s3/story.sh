# shellcheck shell=bash
# shellcheck source=tests/s3/functions.sh
source "$SOURCE/tests/s3/functions.sh"
# shellcheck source=tests/files/functions.sh
source "$SOURCE/tests/files/functions.sh"

# counting_job ROWS: counts in.csv, which has each of ROWS long keys twice, into "out".
counting_job() {
	seq -f '%0100.0f' "$1" >keys
	cat <(echo key) keys keys >in.csv
	cat >job.yaml <<-JOB
		name: s3-test-$$
		stages:
		- {name: read, op: read-file, path: in.csv, key: key, rate: $1}
		- {name: total, op: count, from: read, parallelism: 2}
		- {name: write, op: write-file, from: total, path: out}
		settings: {checkpoint.interval: 50ms, checkpoint.dir: "s3://bucket/a b+é=&", web.address: off}
	JOB
}

counts_are_right() {
	rows_in out | cmp - <(sed 's/$/,2/' keys)
}

# has_saved BYTES
has_saved() {
	weir checkpoints job.yaml --json | jq -e "any(.checkpoints[]; .state_bytes >= $1)"
}

a_wrong_key_or_bucket_is_named() {
	counting_job 10
	AWS_SECRET_ACCESS_KEY=wrong-hunter2 exits 1 weir run job.yaml 2>log
	says log 'HTTP 403 SignatureDoesNotMatch'
	exits 1 weir run job.yaml -D checkpoint.dir=s3://absent 2>>log
	says log NoSuchBucket
}

# node NAME [OPTION...]: runs it in the background, on an empty disk of its own.
node() {
	rm -rf "disk-$1"
	mkdir "disk-$1"
	(cd "disk-$1" && TMPDIR=$PWD exec weir run ../job.yaml --node "$@" 2>>../log) &
}

a_node_with_an_empty_disk_recovers() {
	counting_job 50000
	two_nodes
	local a b options=(-D network.failure-timeout=2s --summary ../summary.json "$@")
	node a "${options[@]}" && a=$!
	node b "${options[@]}" && b=$!
	eventually has_saved 100000
	kill -KILL "$a"
	wait "$a" || true
	node a "${options[@]}" && a=$!
	wait "$a"
	wait "$b"
	jq -e '.restarts >= 1' summary.json
	counts_are_right
}

# The state is above 8 MiB in one task, so it goes up in parts.
a_savepoint_goes_through_s3() {
	counting_job 100000
	weir run job.yaml --fresh -D stages.total.parallelism=1 -D checkpoint.incremental=false \
		-D checkpoint.interval=300ms -D stages.read.rate=60000 2>log &
	eventually has_saved 9000000
	weir stop job.yaml --savepoint s3://bucket/saved | tee -a log | grep s3://bucket/saved
	wait $!
	s3 'bucket?list-type=2&prefix=saved%2F' | grep -qE -- '-2(&#34;|&quot;|")</ETag>'
	weir run job.yaml --from s3://bucket/saved/ -D checkpoint.dir=local -D stages.read.rate=1000000 2>>log
	counts_are_right
	exits 2 weir run job.yaml --from s3://bucket/none 2>>log
	says log 'no savepoint at s3://bucket/none'
}

start_s3
for chapter in a_wrong_key_or_bucket_is_named a_node_with_an_empty_disk_recovers a_savepoint_goes_through_s3; do
	mkdir $chapter
	pushd $chapter || exit
	trap 'cat log >&2' EXIT
	$chapter
	weir check job.yaml --json >>log
	popd || exit
done
trap - EXIT
# Dozens of checkpoints have been pruned, no upload is left open, and no secret is written down.
[ "$(s3_keys | grep -c /log/)" -le 4 ]
s3 'bucket?uploads=' | exits 1 grep '<Upload>'
exits 1 grep -rl hunter2 --exclude s3.json --exclude-dir filerldb2 .
