// Windows and combining, in real processes.
#include "tests/files/files.h"

TestSuite(aggregation, .init = scratch_enter, .fini = scratch_leave);

Test(aggregation, combining_changes_neither_results_nor_record_counts) {
	files_pass("sales 100000 | mawk -F, -v OFS=, 'NR > 1 && NR % 10 {$2 = \"hot\"} 1' >in.csv\n"
	           "printf '1,empty,\\n2,%0300d,1.125\\n3,hot,1e-5\\n' 0 >>in.csv\n"
	           "total_job sum 'path: in.csv, key: shop, value: amount'\n"
	           "echo '- {name: n, op: count, from: read, as: sum, parallelism: 2}' >>job.yaml\n"
	           "sed -i 's/from: total/from: [total, n]/' job.yaml\n"
	           "for how in false true auto; do\n"
	           "  run_job -D stages.total.combine=$how -D stages.n.combine=$how --summary "
	           "s.json |\n"
	           "    sorted >$how\n"
	           "  cmp false $how; [ \"$(grep -cE '\"records_in\": ?100003' s.json)\" = 2 ]\n"
	           "done\n"
	           "says auto '^hot,90001$'; says auto '^empty,0$'");
}

Test(aggregation, rows_are_led_by_the_window_start_in_utc) {
	files_pass(
		"printf 'k,v\\n\"a,b\",1.5\\n' >in.csv\n"
		"total_job sum 'path: in.csv, key: k, value: v'; before=$(date -u +%F)\n"
		"TZ=XXX-9 run_job -D stages.total.window=24h >got\n"
		"says got '^window_start,k,sum$'\n"
		"says got \"^($before|$(date -u +%F))T00:00:00Z,\\\"a,b\\\",1.5$\"\n"
		"total_job count 'path: in.csv'; run_job -D stages.total.window=250ms >got\n"
		"says got '^window_start,count$'; says got '^[-0-9T:]{19}[.](00|25|50|75)0Z,1$'\n"
		"echo k >in.csv; total_job count 'path: in.csv, key: k'\n"
		"gives 'window_start,k,count\\n' -D stages.total.window=1s");
}

Test(aggregation, windows_survive_kills) {
	files_pass("sales 100000 >in.csv\n"
	           "total_job sum 'path: in.csv, key: shop, value: amount, rate: 100000' out\n"
	           "run_with_kills -D stages.total.window=50ms\n"
	           "cents() { mawk -F'[,.]' '{s[$1] += $2 * 100 + $3} END {for (k in s) print k, "
	           "s[k]}' |\n"
	           "  sort; }\n"
	           "diff <(tail -n +2 in.csv | cut -d, -f2- | cents) <(rows_in out | cut -d, -f2- "
	           "| cents)\n"
	           "[ -z \"$(rows_in out | cut -d, -f1,2 | uniq -d)\" ]\n"
	           "[ \"$(rows_in out | cut -d, -f1 | uniq | wc -l)\" -gt 3 ]\n"
	           "[ \"$(head -qn1 out/part-* | uniq)\" = window_start,shop,sum ]");
}

Test(aggregation, a_window_closes_while_no_input_comes) {
	files_pass("total_job count 'path: \"-\"'\n"
	           "{ echo a; eventually grep -q Z,a,1 got; } | run_job -D "
	           "stages.total.window=50ms >got");
}

Test(aggregation, the_examples_run) {
	files_pass("cp \"$SOURCE\"/conf/{windows,hot-key}.yaml .\n"
	           "weir run windows.yaml -D stages.make.records=1000\n"
	           "[ \"$(rows_in counts | mawk -F, '{n += $3} END {print n}')\" = 1000 ]\n"
	           "weir run hot-key.yaml -D stages.make.records=100000");
}

Test(aggregation, bad_options_are_refused) {
	files_pass(
		"echo a >in; total_job count 'path: in'\n"
		"exits 2 run_job -D stages.total.window=0s; says log window\n"
		"exits 2 run_job -D stages.total.window=1.5ms; says log 'whole number of milli'\n"
		"exits 2 run_job -D stages.total.combine=maybe; says log combine\n"
		"sed -i 's/from: total/from: again/' job.yaml\n"
		"echo '- {name: again, op: sum, from: total}' >>job.yaml\n"
		"exits 2 run_job -D stages.total.window=1s; says log 'later sum'");
}
