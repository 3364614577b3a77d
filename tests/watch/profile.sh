# shellcheck shell=bash
# `weir profile`, and the same from the web server.
# shellcheck source=tests/watch/functions.sh
source "$SOURCE/tests/watch/functions.sh"

status_of() { get "$@" -o page.svg -w '%{http_code}' 2>/dev/null || true; }
page_has_profile() { [ "$(status_of /profile.svg)" = 200 ]; }
is_profiling() { grep -qsx weir-profile /proc/"$(weir jobs --json | jq "first(.jobs[] | select(.name == \"sheep-$$\")).pid")"/task/*/comm; }

names_a_users_slow_function_on_any_node_of_the_host() {
	port=$(free_port)
	url=http://127.0.0.1:$port
	cat >job.yaml <<-JOB
		name: sheep-$$
		nodes: [{name: a, device: memif}, {name: b, device: memif}]
		stages:
		- {name: make, op: generate, nodes: [a]}
		- {name: "<script>\e[2J", op: slow, from: make, nodes: [b]}
		settings: {web.address: "127.0.0.1:$port"}
	JOB
	slow-operator run job.yaml 2>log &
	eventually holds '.seconds > 0.3' get /api/job
	weir profile "sheep-$$" --seconds 1 >profile.svg
	is_inert profile.svg
	says profile.svg 'the workers of 2 nodes'
	# A sanitizer wraps the signal's handler, which hides the innermost function.
	[ -n "${SANITIZER:-}" ] || says profile.svg '<title>count_sheep: [3-9][0-9]\.'
	says profile.svg '<title>&#60;script&#62;\\x1b\[2J: [3-9][0-9]\.'
	exits_saying 2 seconds weir profile "sheep-$$" --seconds 301

	[ "$(status_of /profile.svg -H 'Sec-Fetch-Site: cross-site')" = 403 ]
	page_has_profile # the one that has just been taken
	says page.svg 'the workers of node a'
	weir profile job.yaml --seconds 100 >profile.svg 2>words &
	local profiling=$!
	eventually is_profiling
	exits_saying 1 'already being profiled' weir profile job.yaml --seconds 1
	weir stop job.yaml
	exits 1 wait $profiling
}
