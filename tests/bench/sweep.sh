# shellcheck shell=bash
# `weir bench sweep`. Most of its runs are made up by canned_runs.

# A rate that varies from run to run by a fifth, for no reason.
noise='100000 + run * 7919 % 1009 * 20'

tells_a_key_that_matters_from_one_that_does_not() {
	cat >s.yaml <<-'SWEEP'
		repeats: 5
		matrix:
		  network.mtu: [1500, 9000]
		  debloat: {target: [20ms, 30ms]}
	SWEEP
	canned_runs "$noise + mtu * 10"
	weir bench sweep s.yaml --launcher ./canned >table.txt
	says table.txt '^network.mtu: makes a difference'
	says table.txt '^debloat.target: no measurable difference'
	holds s.results/results.json '[.cells[].verdict] | .[:2] == ["worse", "worse"] and
		(.[2:] | sort) == ["best", "no measurable difference"]'
	[ "$(sort -u commands.txt | wc -l)" = 4 ]
	[ "$(paste - - - - <commands.txt | sort -u | wc -l)" -gt 1 ]
	{
		echo 'stages: [{name: g, op: generate}, {name: d, op: discard, from: g}]'
		jq -r .best.paste s.results/results.json
	} >pasted.yaml
	weir check pasted.yaml --json >plan.json
	holds plan.json '.settings["network.mtu"] == 9000'
}

says_when_there_were_too_few_runs_to_tell() {
	cat >s.yaml <<-'SWEEP'
		repeats: 3
		matrix: {network.mtu: [1500, 9000]}
	SWEEP
	canned_runs 'mtu + run'
	weir bench sweep s.yaml --launcher ./canned --json >r.json
	holds r.json '.keys[0].too_few_runs and (has("best") | not) and
		all(., .keys[0], .cells[]; .verdict == "too few runs to tell")'
	exits 1 grep -E 'no measurable|best' s.results/report.html
}

names_no_best_cell_in_pure_noise() {
	echo '{repeats: 5, matrix: {network.mtu: [1500, 9000]}}' >s.yaml
	canned_runs "$noise"
	weir bench sweep s.yaml --launcher ./canned >table.txt
	says table.txt '^network.mtu: no measurable difference'
	exits 1 grep best table.txt s.results/report.html
}

# Large records are slower, and only they gain from large frames.
compares_within_each_workload() {
	echo '{repeats: 5, matrix: {network.mtu: [1500, 9000], --record-size: [16, 1024]}}' >s.yaml
	canned_runs 'size == 16 ? 900000 : mtu + run'
	weir bench sweep s.yaml --launcher ./canned >table.txt
	holds s.results/results.json '[.keys[].key] == ["network.mtu"] and (has("best") | not) and
		[.cells[].verdict] == ["no measurable difference", "worse", "no measurable difference", "best"] and
		[.workloads[].best.settings["network.mtu"]] == [null, "9000"]'
	says table.txt '^# the best cell for --record-size=1024$'

	echo '{repeats: 1, workloads: [network.mtu], matrix: {network.mtu: [1500, 9000]}}' >s.yaml
	weir bench sweep s.yaml --launcher ./canned >table.txt
	exits 1 grep -E 'worse|best|verdict' table.txt
}

finds_a_key_that_matters_in_one_workload_of_six() {
	echo '{repeats: 5, matrix: {network.mtu: [1500, 9000], --record-size: [16, 32, 64, 128, 256, 1024]}}' >s.yaml
	canned_runs "($noise) * (size == 1024 && mtu == 9000 ? 3 : 1)"
	weir bench sweep s.yaml --launcher ./canned >table.txt
	says table.txt '^network.mtu: makes a difference'
	holds s.results/results.json '.workloads[-1].best.settings["network.mtu"] == "9000"'
}

names_the_path_that_each_cell_took() {
	echo '{repeats: 1, fixed: {--seconds: 0.05, --warm-up: 0}, matrix: {--device: [shared-memory, kernel]}}' >s.yaml
	weir bench sweep s.yaml --json >r.json
	holds r.json '[.cells[].rig[].device.name] == ["shared-memory", "shared-memory", "kernel", "kernel"]'
}

# The counts are made up, as few test machines have the counters.
names_the_events_that_a_worse_cell_has_more_of_and_counts_noisy_runs() {
	echo '{repeats: 5, matrix: {network.mtu: [1500, 9000]}}' >s.yaml
	# shellcheck disable=SC2016 # the launcher expands these
	canned_runs 'mtu + run' '"instructions_per_frame": $((90000 / mtu)), "cache_misses_per_frame": 7,
		"remote_accesses_per_frame": $((18000 / mtu)), "page_faults_per_frame": null,
		"noise": {"noisy": $([ $run = 3 ] && echo true || echo false), "cpu_lost": 0.4}'
	weir bench sweep s.yaml --launcher ./canned >table.txt
	says table.txt '^1500 .* 60.0 +7.0 +12.0 +-83..%, worse, with more remote accesses$'
	says table.txt '^not available: page faults$'
	says table.txt '^NOISY: in 1 of 10 runs'
	holds s.results/results.json '.noise.noisy and ([.cells[].noisy_runs] | add) == 1'
	says s.results/results.csv ',60,7,12,,"more remote accesses",[01].$'
}

a_baseline_passes_noise_and_fails_a_regression() {
	cat >s.yaml <<-'SWEEP'
		repeats: 5
		matrix: {network.mtu: [1500, 9000]}
	SWEEP
	canned_runs "$noise"
	weir bench sweep s.yaml --launcher ./canned --json >old.json
	holds old.json '.verdict == "no measurable difference"'
	weir bench sweep s.yaml --launcher ./canned --baseline old.json
	canned_runs "($noise) / (mtu == 9000 ? 2 : 1)"
	exits 1 weir bench sweep s.yaml --launcher ./canned --baseline old.json --json >new.json
	holds new.json '[.cells[].baseline.status] == ["pass", "fail"]'
	cmp old.json s.results/results.json
	cmp new.json s.results-3/results.json
	exits 2 weir bench sweep s.yaml --out s.results
}

an_interrupted_sweep_keeps_its_runs_and_resumes() {
	cat >s.yaml <<-'SWEEP'
		mode: raw
		repeats: 3
		fixed: {--seconds: 0.05, --warm-up: 0}
		matrix: {--frame-size: [64, imix]}
	SWEEP
	weir bench sweep s.yaml --json >first.json &
	run=$!
	eventually grep -q round s.results/runs.jsonl
	kill -TERM $run
	exits 1 wait $run
	holds first.json '.partial and .runs >= 1'
	cp s.results/runs.jsonl kept
	printf '{"cell": 1, "rou' >>s.results/runs.jsonl
	weir bench sweep s.yaml --json >all.json
	cmp -n "$(stat -c %s kept)" kept s.results/runs.jsonl
	jq -s . s.results/runs.jsonl >runs.json
	holds runs.json 'map(select(.value)) | length == 6'
	holds all.json '(.partial | not) and
		all(.cells[]; .cycles_per_frame > 0 and .rig[1].workers[0].cpu >= 0)'
}

users_text_stays_text() {
	cat >s.yaml <<-'SWEEP'
		repeats: 1
		matrix:
		  name: [fine, '=1+1', '<script>"', "\e[31m"]
	SWEEP
	canned_runs 5
	exits 2 weir bench sweep s.yaml --launcher ./canned
	[ ! -e commands.txt ]
	weir bench sweep s.yaml --launcher ./canned --skip-impossible >table.txt 2>&1
	says table.txt ' skipped *$'
	exits 1 grep failed table.txt s.results/report.html
	says table.txt '^name: not compared \(p = 1\)$'
	says s.results/results.csv "^\"'=1\+1\","
	says s.results/results.csv '^"<script>""",'
	says s.results/report.html '&#60;script'
	exits 1 grep -E '<script|src=|href=' s.results/report.html
	exits 1 grep -r $'\e' table.txt s.results
}

# refused SWEEP TEXT
refused() {
	echo "$1" >s.yaml
	exits_saying 2 "$2" weir bench sweep s.yaml
}

mistakes_are_named_before_anything_runs() {
	refused '' 'with a "matrix"'
	refused 'matrx: {network.mtu: [1500]}' 'did you mean "matrix"'
	refused 'matrix: {network.mtu: 1500}' 's.yaml:1: network.mtu needs a list'
	refused 'matrix: {network.mut: [1500]}' 'did you mean "network.mtu"'
	refused '{workloads: [--mut], matrix: {--mtu: [1500]}}' 'did you mean "--mtu"'
	refused 'matrix: {--json: [true]}' 'cannot set --json'
	refused '{mode: raw, metric: p50_us, matrix: {--flows: [1]}}' frames_per_second
	refused '{fixed: {--mtu: 900}, matrix: {--mtu: [1500]}}' 'given twice'
	refused '{job: absent.yaml, matrix: {--mtu: [1500]}}' absent.yaml
	refused 'matrix: {a: &x [1,2,3,4,5,6], b: *x, c: *x, d: *x}' '1024 cells'

	# No suggestion follows a key that resembles none.
	echo 'banana: {network.mtu: [1500]}' >s.yaml
	exits 2 weir bench sweep s.yaml 2>why
	says why '"banana"; the valid ones are'
}

the_examples_are_sound() {
	for name in noise numa rfc2544; do
		weir bench sweep "$SOURCE"/bench/sweeps/$name.yaml --dry-run --skip-impossible --json >plan.json
		holds plan.json 'all(.cells[].error; . == null or test("NUMA|hugepages"))'
	done
}
