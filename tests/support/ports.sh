# shellcheck shell=bash
# For tests of hosts and devices.

# two_nodes KEYS KEYS: writes job.yaml, a verified job from node a to node b, which have these keys.
two_nodes() {
	cat >job.yaml <<-JOB
		name: ports-$$
		nodes:
		  - {name: a, $1}
		  - {name: b, $2}
		stages:
		  - {name: make, op: generate, nodes: [a], records: 200000, record-size: 100}
		  - {name: check, op: verify, nodes: [b], from: make, exchange: hash}
		settings:
		  security.trusted-network: true
		  web.address: off
	JOB
}

# at NODE COMMAND...: becomes the command, on the test host of that name if there is one.
at() {
	[ -z "${host_pid[$1]:-}" ] || exec nsenter --target "${host_pid[$1]}" --net "${@:2}"
	exec "${@:2}"
}

# echo_between ECHOES [key=value]...: node b gets that many datagrams back from node a, unharmed.
echo_between() {
	at a port-probe job.yaml 0 -1000000000 "${@:2}" &
	local server=$!
	(at b timeout 60 port-probe job.yaml 1 "$@") | grep echoed
	kill $server
	wait $server
}

# run_both [OPTION]...: runs job.yaml's two nodes to their end, and shows how many records arrived.
run_both() {
	at b weir run job.yaml --node b "$@" &
	local second=$!
	(at a weir run job.yaml --node a --summary summary.json "$@")
	wait $second
	jq -r '"\(.status) with \(.stages[1].records_in) records"' summary.json
}

# as_nobody PROGRAM ARGUMENT...: runs a copy, as the build may be out of that user's reach.
as_nobody() {
	cp "$(command -v "$1")" "nobodys-$1"
	chmod a+rx .
	setpriv --reuid=65534 --regid=65534 --clear-groups "./nobodys-$1" "${@:2}"
}
