# shellcheck shell=bash
# Finding jobs and operators by name.
# shellcheck source=tests/watch/functions.sh
source "$SOURCE/tests/watch/functions.sh"
name=named-$$

# listed FILTER: waits until it is true of this test's rows of `weir jobs`.
listed() { eventually holds ".jobs | map(select(.name == \"$name\")) | $1" weir jobs --json; }

any_build_reaches_a_job_by_its_name_or_its_file() {
	cp "$SOURCE/examples/word_count.yaml" job.yaml
	local run=(-D "name=$name" -D checkpoint.dir=checkpoints -D web.address=off)
	seq 100000 >words
	edit job.yaml "/read-file/s/path: *['\"]-['\"]/path: words, rate: 1000/" 's/path: "-"/path: counts/'
	"$BUILD/examples/word-count" run job.yaml "${run[@]}" &
	local job=$!
	listed ". == [{name: \"$name\", pid: $job, node: \"local\", status: \"running\", web: null, file: \"$PWD/job.yaml\"}]"
	exits_saying 2 'unknown op' weir check job.yaml
	exits_saying 0 'x 1' weir top job.yaml "${run[@]}"
	exits_saying 0 'x 1' weir top "$name"
	echo 'not a job' >"$name"
	holds .settled weir diagnose "$name" --json
	weir savepoint "$name" saved
	holds '.checkpoints[0].purpose == "savepoint"' weir checkpoints "$name" --json
	exits_saying 1 "is not running on this machine as this user; running here:" weir stop "$name-2"
	exits_saying 2 missing.yaml weir stop missing.yaml
	weir stop "$name"
	wait $job
	listed '. == []'
}

are_listed_when_they_wait_hang_or_share_a_name() {
	local folder=$'odd\e[2J' first second
	mkdir "$folder"
	printf '%s\n' "name: $name" 'stages: [{name: make, op: generate, rate: 10}, {name: drop, op: discard, from: make}]' >job.yaml
	cat job.yaml - <<<'nodes: [{name: a, device: memif}, {name: b, device: memif}]' >"$folder/job.yaml"
	start_job
	first=$job
	weir run "$folder/job.yaml" --node b &
	second=$!
	listed "sort_by(.node) | map([.node, .status, .web]) == [[\"b\", \"waiting\", null], [\"local\", \"running\", \"$url/\"]]"
	weir jobs >table
	is_inert table
	says table "^$name +b +$second +waiting +- +/.*odd"
	exits_saying 2 'several jobs' weir stop "$name"
	kill -STOP "$first"
	listed "map(select(.pid == $first).status) == [\"unknown\"]"
	kill -KILL "$first" "$second"
	listed '. == []'
}

operators_and_keys_are_listed() {
	weir ops >all
	says all '^  read-file +source +[A-Z]'
	exits 1 grep split all
	test "$(awk '/^  / { print match($0, /[A-Z]/) }' all | sort -u | wc -l)" = 1
	exits_saying 0 split "$BUILD/examples/word-count" ops
	weir ops read-file >one
	says one '^  path PATH .*required'
	says one '^  on-error WORD .*fail or skip .default fail'
	exits_saying 2 'unknown op "join"; the valid ones are count, discard,' weir ops join
	echo 'stages: [{name: make, op: generate}, {name: drop, op: discard, from: make}]' >job.yaml
	exits_saying 2 'write-file, write-kafka' weir check job.yaml -D stages.drop.op=filter
	exits 2 weir check job.yaml -D stages.make.colour=red 2>words
	says words 'unknown key "colour"; the valid ones are .*record-size.*parallelism'
	exits_saying 2 'did you mean "rate"? The valid ones are' weir check job.yaml -D stages.make.rat=1
	exits_saying 2 'state.*, web.*' weir check job.yaml -D colour=red
	exits_saying 2 'ones are debloat.enabled, debloat.target, debloat.period' weir check job.yaml -D debloat.colour=red
}

a_file_without_a_name_does_not_stop_another_folders_job() {
	mkdir other
	echo 'stages: [{name: make, op: generate, rate: 10}, {name: drop, op: discard, from: make}]' |
		tee "$name.yaml" >"other/$name.yaml"
	weir run "other/$name.yaml" -D web.address=off &
	listed 'map(.status) == ["running"]'
	exits_saying 1 'is not running' weir stop "$name.yaml"
	weir stop "other/../other/$name.yaml"
	wait $! || true
	listed '. == []'
}
