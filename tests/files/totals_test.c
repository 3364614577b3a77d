#include "tests/files/files.h"

TestSuite(totals, .init = scratch_enter, .fini = scratch_leave);

Test(totals, match_awk_on_a_file_split_among_tasks) {
	files_pass("sales 200000 >in.csv\n"
	           "total_job sum 'path: in.csv, key: shop, value: amount, parallelism: 3' sums\n"
	           "run_job -D stages.read.split-size=100kb\n"
	           "mawk -F'[,.]' 'NR > 1 {s[$2] += $3 * 100 + $4}\n"
	           "  END {for (k in s) printf \"%s,%d.%02d\\n\", k, s[k] / 100, s[k] % 100}' "
	           "in.csv >want\n"
	           "diff <(LC_ALL=C sort want) <(rows_in sums)\n"
	           "[ \"$(head -qn1 sums/part-* | uniq)\" = shop,sum ]; [ -e sums/_SUCCESS ]\n"
	           "total_job count 'path: in.csv, key: id' counts; run_job\n"
	           "diff <(seq -f %.0f,1 0 199999 | LC_ALL=C sort) <(rows_in counts)");
}

Test(totals, flights_by_origin) {
	need_data("flights-airport.csv");
	files_pass("cp \"$DATA/flights-airport.csv\" in.csv\n"
	           "total_job sum 'path: in.csv, key: origin, value: count' out; run_job\n"
	           "mawk -F, 'NR > 1 {s[$1] += $3} END {for (k in s) print k \",\" s[k]}' in.csv "
	           ">want\n"
	           "diff <(LC_ALL=C sort want) <(rows_in out)");
}

Test(totals, one_job_reads_the_output_of_another) {
	files_pass("printf 'k\\n\"a,\"\"b\"\"\"\\nc\\n\"\"\\nc\\n' >in.csv\n"
	           "total_job count 'path: in.csv, key: k' out; run_job -D stages.total.as=n\n"
	           "touch out/.hidden.txt\n"
	           "total_job sum 'path: out, key: k, value: n'\n"
	           "gives 'k,sum\\n\"a,\"\"b\"\"\",1\\n,1\\nc,2\\n'");
}

Test(totals, without_a_key_there_is_one_total) {
	files_pass("printf 'k,v\\na,1.5\\nb,\\nc,2\\n' >in.csv\n"
	           "total_job sum 'path: in.csv, value: v'; gives 'sum\\n3.5\\n'");
}

Test(totals, an_empty_result_has_its_header) {
	files_pass("echo k,v >in.csv\n"
	           "total_job count 'path: in.csv, key: k' out; run_job\n"
	           "[ \"$(cat out/part-*)\" = k,count ]\n"
	           "total_job count 'path: in.csv, key: k'; gives 'k,count\\n'");
}

Test(totals, generated_records_are_written_in_hexadecimal) {
	files_pass(
		"total_job count 'records: 1000, keys: 3, record-size: 16'\n"
		"sed -i s/read-file/generate/ job.yaml; run_job >got\n"
		"[ \"$(sorted <got | cut -d, -f1 | xargs)\" = \"key $(printf "
		"'0%d00000000000000\\n' 0 1 2 | xargs)\" ]\n"
		"[ \"$(mawk -F, '{n += $2} END {print n}' got)\" = 1000 ]\n"
		"copy_job 'records: 10, record-size: 16'; sed -i s/read-file/generate/ job.yaml\n"
		"[ \"$(run_job | grep -cE '^[0-9a-f]{16},[0-9a-f]{16}$')\" = 10 ]");
}

Test(totals, a_sum_needs_numbers_that_fit) {
	files_fail(
		2, "job.yaml:2: stage read: it feeds a sum, so it needs a 'value'",
		"printf 'k,v\\na,1\\n' >in.csv\n"
		"total_job sum 'path: in.csv, key: k'; run_job");
	files_fail(
		2, "no numbers",
		"total_job sum 'records: 5'; sed -i s/read-file/generate/ job.yaml; run_job");
	files_fail(
		1, "key 'a': the sum overflows 55 digits",
		"printf 'k,v\\na,1e38\\na,1e-30\\n' >in.csv\n"
		"total_job sum 'path: in.csv, key: k, value: v'; run_job");
}

Test(totals, inputs_that_differ_are_not_mixed) {
	files_pass("printf 'a,b\\n1,2\\n' >one.csv; printf 'b,a\\n3,4\\n' >two.csv\n"
	           "for other in 'read-file, path: two.csv' 'generate, records: 1'; do\n"
	           "  copy_job 'path: one.csv' out; sed -i 's/from: read/from: [read, other]/' "
	           "job.yaml\n"
	           "  echo \"- {name: other, op: $other}\" >>job.yaml\n"
	           "  exits 2 run_job -D stages.write.parallelism=1; says log 'cannot mix'\n"
	           "  [ -z \"$(ls -A out)\" ]\n"
	           "done");
}
