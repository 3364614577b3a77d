# shellcheck shell=bash
# Diagnosis and `weir top`, with real processes.
# shellcheck source=tests/watch/functions.sh
source "$SOURCE/tests/watch/functions.sh"

names_a_slow_stage_behind_two_victims_and_says_so_at_the_end() {
	cat >job.yaml <<-'JOB'
		name: slow
		nodes: [{name: a, device: memif}, {name: b, device: memif}]
		stages:
		- {name: make, op: generate, nodes: [a]}
		- {name: pass, op: throttle, from: make}
		- {name: slow, op: throttle, from: pass, nodes: [b], parallelism: 2, delay: 2ms}
		- {name: drop, op: discard, from: slow}
		settings: {checkpoint.dir: checkpoints}
	JOB
	start_job --summary summary.json
	first_finding '.cause == "slow-stage" and .stage == "slow" and .node == "b"'
	weir diagnose job.yaml >words
	says words '^1. slow-stage at slow.[01]. on node b'
	weir top job.yaml >screen
	says screen 'HIGH.* make .generate x 1'
	weir top job.yaml --list channels >screen
	says screen 'pass.0. > slow.1.'
	weir top job.yaml --list links >screen
	says screen ' a/0 > b/0'
	weir stop job.yaml
	wait "$job"
	says log 'verdict: slow-stage at slow'
	holds '.findings[0].stage == "slow"' cat summary.json
	exits 1 weir diagnose job.yaml 2>err
	says err 'not running'
}

names_a_sink_that_nobody_reads() {
	cat >job.yaml <<-'JOB'
		name: sink
		stages:
		- {name: read, op: read-file, path: '-'}
		- {name: write, op: write-file, from: read, path: '-'}
	JOB
	# shellcheck disable=SC2216 # sleep is the reader that never reads
	yes | weir run job.yaml -D web.address=off 2>log | sleep 60 &
	first_finding '.cause == "slow-stage" and .stage == "write"'
}

tells_a_lossy_path_from_a_narrow_one() {
	cat >job.yaml <<-'JOB'
		name: path
		nodes:
		- {name: a, address: 10.9.0.1/24, device: kernel}
		- {name: b, address: 10.9.0.2/24, device: kernel}
		stages:
		- {name: make, op: generate, nodes: [a], rate: 5000, record-size: 1000}
		- {name: drop, op: discard, from: make, nodes: [b]}
		settings: {security.trusted-network: true}
	JOB
	lan a b
	lose 50
	on a ip address add 10.9.0.1/24 dev eth0
	on b ip address add 10.9.0.2/24 dev eth0
	start_on a weir run job.yaml --node a
	start_on b weir run job.yaml --node b
	path='.cause == "network" and .link == {from: "a", to: "b"}'
	first_finding "$path"' and (.evidence | test("lossy"))'
	lose 0
	on switch tc qdisc add dev to-b root tbf rate 10mbit burst 16k limit 4m
	first_finding "$path"' and (.evidence | test("saturated"))'
}

# term COMMAND...: a tmux server of this test's own.
term() { tmux -S tmux.sock -f /dev/null "$@"; }

# on_screen PATTERN
on_screen() {
	term capture-pane -p >screen
	says screen "$1"
}

top_pages_through_4096_channels_of_a_healthy_job() {
	wide_job
	start_job
	trap 'term kill-server' EXIT
	term new-session -d -x 100 -y 30 'weir top job.yaml; echo status $?; sleep 20'
	eventually on_screen '^1-[0-9]+ of 128 '
	term send-keys c
	eventually on_screen '^1-[0-9]+ of 4096 '
	term send-keys s s s s s s s
	eventually on_screen 'sort .none'
	term send-keys End
	eventually on_screen 'make.63. > drop.63.'
	holds '.settled and .findings == []' weir diagnose job.yaml --json
	term send-keys q
	eventually on_screen '^status 0'
}
