// Diagnosis and `weir top`, with real processes.
#include "tests/watch/watch.h"

TestSuite(diagnose, .init = scratch_enter, .fini = scratch_leave);

Test(diagnose, names_a_slow_stage_behind_two_victims_and_says_so_at_the_end) {
	put_file(
		"job.yaml",
		"name: slow\n"
		"nodes: [{name: a, device: memif}, {name: b, device: memif}]\n"
		"stages:\n"
		"- {name: make, op: generate, nodes: [a]}\n"
		"- {name: pass, op: throttle, from: make}\n"
		"- {name: slow, op: throttle, from: pass, nodes: [b], parallelism: 2, delay: 2ms}\n"
		"- {name: drop, op: discard, from: slow}\n"
		"settings: {checkpoint.dir: checkpoints}\n");
	expect_watching("start_job --summary summary.json\n"
	                "first_finding '.cause == \"slow-stage\" and .stage == \"slow\" and .node "
	                "== \"b\"'\n"
	                "weir diagnose job.yaml >words; says words '^1. slow-stage at slow.[01]. "
	                "on node b'\n"
	                "weir top job.yaml >top; says top 'HIGH.* make .generate x 1'\n"
	                "weir top job.yaml --list channels >top; says top 'pass.0. > slow.1.'\n"
	                "weir top job.yaml --list links >top; says top ' a/0 > b/0'\n"
	                "weir stop job.yaml; wait $job\n"
	                "says log 'verdict: slow-stage at slow'\n"
	                "holds '.findings[0].stage == \"slow\"' cat summary.json\n"
	                "exits 1 weir diagnose job.yaml 2>err; says err 'not running'");
}

Test(diagnose, names_a_sink_that_nobody_reads) {
	put_file(
		"job.yaml",
		"name: sink\nstages:\n"
		"- {name: read, op: read-file, path: '-'}\n"
		"- {name: write, op: write-file, from: read, path: '-'}\n");
	expect_watching("yes | weir run job.yaml -D web.address=off 2>log | sleep 60 &\n"
	                "first_finding '.cause == \"slow-stage\" and .stage == \"write\"'");
}

Test(diagnose, tells_a_lossy_path_from_a_narrow_one) {
	need_root();
	put_file(
		"job.yaml",
		"name: path\nnodes:\n"
		"- {name: a, address: 10.9.0.1/24, device: kernel}\n"
		"- {name: b, address: 10.9.0.2/24, device: kernel}\n"
		"stages:\n"
		"- {name: make, op: generate, nodes: [a], rate: 5000, record-size: 1000}\n"
		"- {name: drop, op: discard, from: make, nodes: [b]}\n"
		"settings: {security.trusted-network: true}\n");
	expect_watching(
		"lan a b; lose 50\n"
		"on a ip address add 10.9.0.1/24 dev eth0; on b ip address add 10.9.0.2/24 dev "
		"eth0\n"
		"start_on a weir run job.yaml --node a; start_on b weir run job.yaml --node b\n"
		"path='.cause == \"network\" and .link == {from: \"a\", to: \"b\"}'\n"
		"first_finding \"$path\"' and (.evidence | test(\"lossy\"))'\n"
		"lose 0; on switch tc qdisc add dev to-b root tbf rate 10mbit burst 16k limit 4m\n"
		"first_finding \"$path\"' and (.evidence | test(\"saturated\"))'");
}

Test(diagnose, top_pages_through_4096_channels_of_a_healthy_job) {
	need_program("tmux");
	expect_watching(
		"wide_job; start_job\n"
		"term() { tmux -S term -f /dev/null \"$@\"; }\n"
		"on_screen() { term capture-pane -p >screen; says screen \"$1\"; }\n"
		"trap 'term kill-server' EXIT\n"
		"term new-session -d -x 100 -y 30 'weir top job.yaml; echo status $?; sleep 20'\n"
		"eventually on_screen '^1-[0-9]+ of 128 '\n"
		"term send-keys c; eventually on_screen '^1-[0-9]+ of 4096 '\n"
		"term send-keys s s s s s s s; eventually on_screen 'sort .none'\n"
		"term send-keys End; eventually on_screen 'make.63. > drop.63.'\n"
		"holds '.settled and .findings == []' weir diagnose job.yaml --json\n"
		"term send-keys q; eventually on_screen '^status 0'");
}
