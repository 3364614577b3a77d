# shellcheck shell=bash
# Real jobs with their checkpoints in HDFS.
# shellcheck source=tests/support/servers.sh
source "$SOURCE/tests/support/servers.sh"
# shellcheck source=tests/state/functions.sh
source "$SOURCE/tests/state/functions.sh"
# shellcheck source=tests/hdfs/server.sh
source "$SOURCE/tests/hdfs/server.sh"

# hdfs_job KEYS WIDTH FOLDER: a counting job that reads KEYS records a second. Rows of the key "x"
# keep it from ending before it is stopped.
hdfs_job() {
	counting_job "$1" "$2"
	seq 3000000 | sed 's/.*/x/' >>in.csv
	edit job.yaml "s|dir: checkpoints|dir: \"webhdfs://$namenode/jobs/$3\"|" "s|key: key|&, rate: $1|" \
		's/^name: .*/name: counting/' 's/50ms/200ms/'
}

finishes_right() {
	weir run job.yaml -D stages.read.rate=100000000 "$@" 2>>log
	rows_in out | cmp - <(sed 's/$/,2/' keys && echo x,3000000)
}

# files_in FOLDER: a line for each, with its permissions, size and name.
files_in() {
	webhdfs GET "$1" LISTSTATUS | jq -r '.FileStatuses.FileStatus[] | "\(.permission) \(.length) \(.pathSuffix)"'
}

mistakes_are_named() {
	hdfs_job 10 5 mistakes
	local url
	for url in "$namenode/a:hunter2" "user:hunter2@$namenode/a" "$namenode/a?delegation=hunter2" \
		"$namenode/../hunter2" "$namenode/a,hunter2" /hunter2 127.0.0.1/hunter2 \
		127.0.0.1:99999/hunter2 "$namenode,/hunter2"; do
		exits 2 weir check job.yaml -D "checkpoint.dir=webhdfs://$url" 2>>log
	done
	keeps_secret log
	says log "write webhdfs://HOST:PORT/PATH, with the NameNode's HTTP port"
	exits_saying 1 'AccessControlException: Permission denied: user=tester' \
		weir run job.yaml -D "checkpoint.dir=webhdfs://$namenode/forbidden"
	exits_saying 1 "HTTP 404 without a WebHDFS reply" \
		weir run job.yaml -D "checkpoint.dir=webhdfs://127.0.0.1:$((${namenode#*:} + 1))/jobs/rpc-port"
}

a_job_survives_kills() {
	hdfs_job 5000 20 'a b+é=\&%41;'
	# Nothing listens on the port of the first NameNode.
	edit job.yaml 's|webhdfs://|&127.0.0.1:1,|'
	local kill last
	for ((kill = 1; kill <= ${KILLS:-3}; kill++)); do
		last=$(last_checkpoint)
		weir run job.yaml -D checkpoint.tolerable-failures=100 2>>log &
		running=$!
		patiently has_passed $((last + 1))
		if ((kill % 10 == 2)); then
			crash_namenode
			start_namenode
			patiently has_passed $(($(last_checkpoint) + 2))
		fi
		sleep "0.$((RANDOM % 3))$((RANDOM % 10))"
		kill_job
	done
	finishes_right
	says log 'from checkpoint'
	local folder='/jobs/a%20b%2B%C3%A9%3D%26%2541%3B'
	files_in "$folder" | grep -x '700 0 counting'
	files_in "$folder/counting/log" >records
	exits 1 grep -v '^600 [0-9]* [0-9]*$' records
	[ "$(wc -l <records)" -le 2 ]
}

one_of_two_simultaneous_starts_wins() {
	hdfs_job 5000 20 race
	local round first second loser status
	for ((round = 0; round < ${KILLS:-3}; round++)); do
		weir run job.yaml 2>>log &
		first=$!
		weir run job.yaml 2>>log &
		second=$! status=0
		wait -n -p loser $first $second || status=$?
		[ $status != 0 ]
		running=$((first + second - loser))
		patiently has_passed $(($(last_checkpoint) + 2))
		kill_job
	done
	[ "$(grep -c 'another start of this job' log)" -ge "$round" ]
	finishes_right
}

# The state of one task is above 8 MiB, so it is written in parts, and fills several blocks.
a_savepoint_goes_through_hdfs() {
	hdfs_job 12000 1000 large
	local saved=webhdfs://$namenode/jobs/saved
	weir run job.yaml -D stages.total.parallelism=1 -D checkpoint.incremental=false 2>log &
	patiently has_saved 12000000
	weir stop job.yaml --savepoint "$saved" | grep "$saved"
	wait $!
	files_in /jobs/saved/data | grep -E '^600 [0-9]{8} '
	finishes_right --from "$saved/" -D checkpoint.dir=local
	exits_saying 2 "no savepoint at $saved-not" weir run job.yaml --from "$saved-not"
}

a_large_file_is_tried_again() {
	hdfs_job 20000 1000 flaky
	socat -d -d TCP-LISTEN:0,bind=127.0.0.1,fork "EXEC:$SOURCE/tests/hdfs/flaky_proxy.sh" 2>proxy.log &
	eventually grep 'listening on' proxy.log
	local saved=webhdfs://$namenode/jobs/flaky-saved
	http_proxy=$(grep -om1 '127.0.0.1:[0-9]*' proxy.log) no_proxy='' weir run job.yaml \
		-D stages.total.parallelism=1 -D checkpoint.incremental=false -D checkpoint.dir=local 2>log &
	running=$!
	patiently has_saved 20000000 -D checkpoint.dir=local
	weir stop job.yaml --savepoint "$saved" | grep "$saved"
	wait $running
	says faults upload
	says faults concat
	finishes_right --from "$saved" -D checkpoint.dir=other
}

tls_is_not_given_up() {
	hdfs_job 10 5 tls
	tls_front own 127.0.0.1 "$namenode"
	local secure=(weir run job.yaml -D "checkpoint.dir=swebhdfs://${front_url#https://}/jobs/tls")
	exits_saying 1 'come from an authority of the system'\''s or in WEBHDFS_CA_BUNDLE' "${secure[@]}"
	WEBHDFS_CA_BUNDLE=own.pem exits_saying 1 'redirects to a DataNode without TLS' "${secure[@]}"
}

# The servers take seconds to start, so the cases above share them.
jobs_live_on_hdfs() {
	new_hdfs
	each_in_its_folder mistakes_are_named a_job_survives_kills one_of_two_simultaneous_starts_wins \
		a_savepoint_goes_through_hdfs a_large_file_is_tried_again tls_is_not_given_up
}
