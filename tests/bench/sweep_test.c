#include "tests/support/shell.h"

#include <criterion/criterion.h>

TestSuite(sweep, .init = scratch_enter, .fini = scratch_leave);

#define NOISE "100000 + run * 7919 %% 1009 * 20"

Test(sweep, tells_a_key_that_matters_from_one_that_does_not) {
	put_file(
		"s.yaml",
		"repeats: 5\nmatrix:\n  network.mtu: [1500, 9000]\n  debloat: {target: [20ms, "
		"30ms]}\n");
	expect_success(
		"canned_runs '" NOISE " + mtu * 10'\n"
		"weir bench sweep s.yaml --launcher ./canned >table.txt\n"
		"says table.txt '^network.mtu: makes a difference'\n"
		"says table.txt '^debloat.target: no measurable difference'\n"
		"holds s.results/results.json '[.cells[].verdict] | .[:2] == [\"worse\", "
		"\"worse\"] and"
		" (.[2:] | sort) == [\"best\", \"no measurable difference\"]'\n"
		"[ $(sort -u commands.txt | wc -l) = 4 ]\n"
		"[ $(paste - - - - <commands.txt | sort -u | wc -l) -gt 1 ]\n"
		"{ echo 'stages: [{name: g, op: generate}, {name: d, op: discard, from: g}]'\n"
		"  jq -r .best.paste s.results/results.json; } >pasted.yaml\n"
		"weir check pasted.yaml --json >plan.json; holds plan.json "
		"'.settings[\"network.mtu\"] == 9000'");
}

Test(sweep, says_when_there_were_too_few_runs_to_tell) {
	put_file("s.yaml", "repeats: 3\nmatrix: {network.mtu: [1500, 9000]}\n");
	expect_success("canned_runs 'mtu + run'\n"
	               "weir bench sweep s.yaml --launcher ./canned --json >r.json\n"
	               "holds r.json '.keys[0].too_few_runs and .cells[0].verdict == \"too few "
	               "runs to tell\"'");
}

Test(sweep, a_baseline_passes_noise_and_fails_a_regression) {
	put_file("s.yaml", "repeats: 5\nmatrix: {network.mtu: [1500, 9000]}\n");
	expect_success(
		"canned_runs '" NOISE "'\n"
		"weir bench sweep s.yaml --launcher ./canned --json >old.json\n"
		"holds old.json '.verdict == \"no measurable difference\"'\n"
		"weir bench sweep s.yaml --launcher ./canned --baseline old.json\n"
		"canned_runs '(" NOISE ") / (mtu == 9000 ? 2 : 1)'\n"
		"exits 1 weir bench sweep s.yaml --launcher ./canned --baseline old.json --json "
		">new.json\n"
		"holds new.json '[.cells[].baseline.status] == [\"pass\", \"fail\"]'\n"
		"cmp old.json s.results/results.json; cmp new.json s.results-3/results.json\n"
		"exits 2 weir bench sweep s.yaml --out s.results");
}

Test(sweep, an_interrupted_sweep_keeps_its_runs_and_resumes) {
	put_file(
		"s.yaml",
		"mode: raw\nrepeats: 3\nfixed: {--seconds: 0.05, --warm-up: 0}\nmatrix: "
		"{--frame-size: [64, imix]}\n");
	expect_success("weir bench sweep s.yaml --json >first.json & run=$!\n"
	               "eventually grep -q round s.results/runs.jsonl; kill -TERM $run; exits 1 "
	               "wait $run\n"
	               "holds first.json '.partial and .runs >= 1'; cp s.results/runs.jsonl kept\n"
	               "printf '{\"cell\": 1, \"rou' >>s.results/runs.jsonl\n"
	               "weir bench sweep s.yaml --json >all.json\n"
	               "cmp -n $(stat -c %%s kept) kept s.results/runs.jsonl\n"
	               "jq -s . s.results/runs.jsonl >runs.json; holds runs.json "
	               "'map(select(.value)) | length == 6'\n"
	               "holds all.json '(.partial | not) and all(.cells[]; .cycles_per_frame > 0 "
	               "and .rig[1].workers[0].cpu >= 0)'");
}

Test(sweep, users_text_stays_text) {
	put_file(
		"s.yaml",
		"repeats: 1\nmatrix:\n  name: [fine, '=1+1', '<script>\"', \"\\e[31m\"]\n");
	expect_success(
		"canned_runs 5\n"
		"exits 2 weir bench sweep s.yaml --launcher ./canned; [ ! -e commands.txt ]\n"
		"weir bench sweep s.yaml --launcher ./canned --skip-impossible >table.txt 2>&1\n"
		"says table.txt ' skipped *$'; exits 1 grep failed table.txt "
		"s.results/report.html\n"
		"says table.txt '^name: not compared \\(p = 1\\)$'\n"
		"says s.results/results.csv \"^\\\"'=1\\+1\\\",\"\n"
		"says s.results/results.csv '^\"<script>\"\"\",'\n"
		"says s.results/report.html '&#60;script'\n"
		"exits 1 grep -E '<script|src=|href=' s.results/report.html\n"
		"exits 1 grep -r $'\\e' table.txt s.results");
}

Test(sweep, mistakes_are_named_before_anything_runs) {
	static const char *const cases[][2] = {
		{"", "with a \"matrix\""},
		{"matrx: {network.mtu: [1500]}", "did you mean \"matrix\""},
		{"banana: {network.mtu: [1500]}", "\"banana\"\n"},
		{"matrix: {network.mtu: 1500}", "s.yaml:1: network.mtu needs a list"},
		{"matrix: {network.mut: [1500]}", "did you mean \"network.mtu\""},
		{"matrix: {--json: [true]}", "cannot set --json"},
		{"{mode: raw, metric: p50_us, matrix: {--flows: [1]}}", "frames_per_second"},
		{"{fixed: {--mtu: 900}, matrix: {--mtu: [1500]}}", "given twice"},
		{"{job: absent.yaml, matrix: {--mtu: [1500]}}", "absent.yaml"},
		{"matrix: {a: &x [1,2,3,4,5,6], b: *x, c: *x, d: *x}", "1024 cells"},
	};
	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
		put_file("s.yaml", "%s\n", cases[i][0]);
		expect_exit(2, cases[i][1], "weir bench sweep s.yaml");
	}
}

Test(sweep, the_examples_are_sound) {
	expect_success(
		"for name in noise numa rfc2544; do\n"
		"  weir bench sweep $SOURCE/bench/sweeps/$name.yaml --dry-run --skip-impossible "
		"--json >plan.json\n"
		"  holds plan.json 'all(.cells[].error; . == null or test(\"NUMA|hugepages\"))'\n"
		"done");
}
