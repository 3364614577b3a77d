# shellcheck shell=bash
# Small jobs around read-file and write-file. Each writes job.yaml; READ is read-file's options.

# copy_job READ [WRITE_PATH]
copy_job() {
	cat >job.yaml <<-JOB
		stages:
		- {name: read, op: read-file, $1}
		- {name: write, op: write-file, from: read, path: "${2:--}"}
	JOB
}

# total_job count|sum READ [WRITE_PATH]
total_job() {
	cat >job.yaml <<-JOB
		stages:
		- {name: read, op: read-file, $2}
		- {name: total, op: $1, from: read, parallelism: 3}
		- {name: write, op: write-file, from: total, path: "${3:--}"}
	JOB
}

# Shows weir's messages only when it fails.
run_job() {
	local status=0
	weir run job.yaml "$@" 2>log || status=$?
	[ $status = 0 ] || cat log >&2
	return $status
}

# The header, and then the rows in order.
sorted() {
	local header
	IFS= read -r header
	echo "$header"
	LC_ALL=C sort
}

# gives TEXT [OPTION...]: the job's sorted output is TEXT, which is a printf format.
gives() {
	run_job "${@:2}" >got
	# shellcheck disable=SC2059
	diff <(printf -- "$1") <(sorted <got)
}

# The rows of a folder of CSV parts, in order.
rows_in() {
	tail -qn +2 "$1"/part-* | LC_ALL=C sort
}

# sales ROWS: a CSV file whose amounts have two decimals.
sales() {
	mawk -v rows="$1" 'BEGIN {
		srand(1)
		print "id,shop,amount"
		for (i = 0; i < rows; i++)
			printf "%d,shop-%d,%d.%02d\n", i, rand() * 5000, rand() * 1000, rand() * 100
	}'
}

# awkward ROWS: a CSV file with everything that can mislead a reader who starts in its middle.
awkward() {
	mawk -v rows="$1" 'BEGIN {
		srand(2)
		n = split("plain|\"a\nb\"|\"\n\"|\",\"|\"1,2,3\n4,5,6\n\"|\"\"\"\"|\"\"\",\n\"\"\"|5\"||\"\"", cell, "|")
		print "id,a,b"
		for (i = 0; i < rows; i++)
			printf "%d,%s,%s%s\n", i, cell[1 + int(rand() * n)], cell[1 + int(rand() * n)],
				rand() < 0.3 ? "\r" : ""
	}'
}

# checkpointed_job READ: a copy into "out", with checkpoints.
checkpointed_job() {
	copy_job "$1" out
	echo 'settings: {checkpoint.interval: 1s, checkpoint.dir: checkpoints}' >>job.yaml
}

# probe STAGE TASK EPOCH RESTORED STEP...: see support/connector_probe.c.
probe() {
	"$(dirname "$(command -v weir)")/tests/connector-probe" job.yaml "$@"
}

# writer TASK EPOCH RESTORED STEP...: one life of a write-file task under connector-probe.
writer() {
	[ -e job.yaml ] || { echo n >in.csv && checkpointed_job 'path: in.csv'; }
	probe 1 "$@"
}

# holds FOLDER ROWS DRAFTS: the committed rows in the order of the parts' names, and how many drafts.
holds() {
	diff <(echo "$2 $3") <(echo "$(find "$1" -name 'part-*' | sort | xargs -r tail -qn +2 |
		tr -d '\n') $(find "$1" -name '.part-*' | wc -l)")
}

# Adds the nodes a and b, on loopback.
two_nodes() {
	local port=$((20000 + $$ % 5000 * 2))
	echo "nodes: [{name: a, address: 127.0.0.1:$port}, {name: b, address: 127.0.0.1:$((port + 1))}]" \
		>>job.yaml
}

# run_with_kills [OPTION...]: kills the job after ever longer times, until it finishes by itself.
# shellcheck disable=SC2120 # the options are optional
run_with_kills() {
	local lives=0 status=137
	while [ $status = 137 ]; do
		lives=$((lives + 1)) status=0
		timeout --foreground --preserve-status -s KILL "$((200 + lives * 37))e-3" \
			weir run job.yaml "$@" \
			-D checkpoint.interval=20ms -D checkpoint.dir=checkpoints 2>>log || status=$?
	done
	[ $status = 0 ] || cat log >&2
	[ $status = 0 ]
	[ $lives -gt 1 ]
}
