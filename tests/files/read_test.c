#include "tests/files/files.h"

TestSuite(read_file, .init = scratch_enter, .fini = scratch_leave);

Test(read_file, csv_spectrum) {
	need_data("csv-spectrum");
	need_program("jq");
	files_pass("for file in \"$DATA\"/csv-spectrum/*.csv; do\n"
	           "  cp \"$file\" in.csv; copy_job 'path: in.csv'; run_job >got\n"
	           "  jq -r '(.[0] | keys_unsorted), (.[] | [.[]]) |\n"
	           "    map(if test(\"[,\\\"\\n\\r]\") then [.] | @csv else . end) | join(\",\")' "
	           "\"${file%csv}json\" |\n"
	           "    diff - got\n"
	           "done");
}

Test(read_file, files_as_people_save_them_give_the_clean_result) {
	files_pass("i=0\n"
	           "while IFS= read -r form; do printf \"$form\" >in$((i += 1)).csv; done <<'END'\n"
	           "\\xef\\xbb\\xbfk,net sum\\r\\né,1.5\\r\\nb,1000\\r\\né,2\n"
	           "k,net sum\\ré,1.5\\rb,1000\\ré,2\\r\n"
	           "\\n K ,Net_Sum \\n\\né,1.5\\n  \\nb, 1000 \\né,2\\n,\\n,,,,\\n\n"
	           "Sales; 2024\\nMade by,me\\n\\nx,net "
	           "sum,k\\n\"1\\n2\",1.5,é\\n,1e3,b\\n5\",2,\"é\"\\n\n"
	           "k;net sum;\\nb;1.000;\\né;1,5;\\né;2;\\n\n"
	           "sep=:\\nk:net sum\\né:1.5\\nb:1,000\\né:2\\n\n"
	           "k\\tnet sum\\né\\t1,5\\nb\\t1 000\\né\\t2\\n\n"
	           "\"net sum\", \"k\"\\n1.5, \"é\"\\n1000, b\\n2, é\\n\n"
	           "END\n"
	           "total_job sum 'path: \"in*.csv\", key: k, value: net sum'\n"
	           "gives 'k,sum\\nb,8000\\né,28.0\\n'");
}

Test(read_file, whole_rows_take_the_first_files_column_order) {
	files_pass("mkdir -p 'in [1]/sub'; cd 'in [1]'\n"
	           "printf 'Title\\n\\na,b\\n1,\"x\"\\n\"\",\\n' >1.csv; printf 'B;A\\ny,z;2\\n' "
	           ">sub/2.CSV; : >3.csv\n"
	           "copy_job 'path: \"*[vb]\"'; gives 'a,b\\n\"\",\\n1,x\\n2,\"y,z\"\\n'\n"
	           "printf 'a,b,c\\n' >4.csv; exits 2 run_job; says log \"4.csv:1: .*column 'c' "
	           "has no match\"");
}

Test(read_file, data_is_not_taken_for_a_header) {
	files_pass("printf 'a;b\\n\\n1,2,3;4\\n' >in.csv; copy_job 'path: in.csv'\n"
	           "gives 'a,b\\n\"1,2,3\",4\\n'");
}

Test(read_file, bad_rows_name_file_line_and_column) {
	files_fail(
		1, "in.csv:4: column 2 (v): 'n/a' is not a number",
		"printf 'k,v\\n\"a\\nb\",1\\nc,n/a\\n' >in.csv\n"
		"total_job sum 'path: in.csv, key: k, value: v'; run_job");
	files_fail(
		1, "in.csv:2: column 2 (v): the row has 1 field",
		"printf 'k,v\\na\\n' >in.csv\n"
		"total_job count 'path: in.csv, key: k'; run_job");
	files_fail(
		1, "in.csv:3: column 3: the row has 3 fields",
		"printf 'k,v\\r\\na,1\\r\\na,1,5\\r\\n' >in.csv\n"
		"total_job sum 'path: in.csv, key: k, value: v'; run_job");
	files_fail(
		1, "in.csv:2: column 1 (k): the opening quote is never closed",
		"printf 'k,v\\n\"a,1\\n' >in.csv\n"
		"total_job sum 'path: in.csv, key: k, value: v'; run_job");
	files_fail(
		1, "in.csv:2: column 2 (v): text follows the closing quote",
		"printf 'k,v\\na,\"1\"2\\n' >in.csv\n"
		"total_job sum 'path: in.csv, key: k, value: v'; run_job");
	files_fail(
		1, "in.csv:2: column 1 (k): the text is not UTF-8",
		"printf 'k,v\\n\\xe9,1\\n' >in.csv\n"
		"total_job sum 'path: in.csv, key: k, value: v'; run_job");
	files_fail(
		1, "in.csv:2: column 2 (v): '1.234' can be read in two ways",
		"printf 'k;v\\na;1.234\\n' >in.csv\n"
		"total_job sum 'path: in.csv, key: k, value: v'; run_job");
	files_fail(
		1, "in.log:2: column 2: the line ends after field 1",
		"printf 'a b\\nc\\n' >in.log\n"
		"total_job count 'path: in.log, key: 2'; run_job");
	files_fail(
		1, "in.csv:20002: column 3 (amount)",
		"{ sales 20000; echo 1,2,x; sales 9000 | tail -n +2; } >in.csv\n"
		"total_job sum 'path: in.csv, value: amount, split-size: 8kb, parallelism: 2'; "
		"run_job");
}

Test(read_file, mistakes_in_the_job_exit_2) {
	files_fail(
		2, "in.csv:2: the header has no column 'contry'; the nearest is 'country'",
		"printf 'Title\\nid;country\\n1;contry\\n' >in.csv\n"
		"total_job count 'path: in.csv, key: contry'; run_job");
	files_fail(
		2, "2 columns are named 'k'",
		"printf 'k,k\\n' >in.csv\n"
		"total_job count 'path: in.csv, key: k'; run_job");
	files_fail(
		2, "is a field number from 1",
		"printf 'k\\n' >in.txt\n"
		"total_job count 'path: in.txt, key: k'; run_job");
	files_fail(
		2, "unknown encoding 'utf-9'",
		"printf 'k\\n' >in.csv\n"
		"total_job count 'path: in.csv, encoding: utf-9'; run_job");
	files_fail(
		2, "job.yaml:2: stage read: cannot read",
		"copy_job 'path: gone.csv'; weir check job.yaml");
	files_fail(2, "there are no files in", "copy_job 'path: \"*.tsv\"'; run_job");
	files_fail(
		2, "stdin:1: the header has no column 'c'",
		"copy_job 'path: \"-\", format: csv, key: c'; echo a,b | run_job");
}

Test(read_file, over_long_rows_are_refused_without_reading_on) {
	files_pass("for format in lines csv jsonl; do\n"
	           "  copy_job \"path: '-', format: $format\"\n"
	           "  exits 1 run_job -D records.max-size=1mb </dev/zero; says log 'stdin:1: "
	           ".*max-size \\(1048576'\n"
	           "done\n"
	           "{ echo; head -c 16M /dev/zero | tr '\\0' x; echo; } >in.txt\n"
	           "copy_job 'path: in.txt'; run_job | cmp - in.txt");
}

Test(read_file, lines_have_fields_as_in_awk) {
	files_pass(
		"printf ' a  1\\r\\nb\\t2\\n\\na 3 x' >in.log\n"
		"total_job sum 'path: in.log, key: 1, value: 2'; gives 'key,sum\\na,4\\nb,2\\n'\n"
		"printf 'a b\\n\\na b\\n' >in.log; total_job count 'path: in.log'; gives "
		"'key,count\\n,1\\na b,2\\n'");
}

Test(read_file, what_would_be_read_in_part_is_refused) {
	files_fail(
		1, "in.log:1: the lines end in CR alone",
		"printf 'a 1\\rb 2\\r' >in.log; total_job count 'path: in.log, key: 1'; run_job");
	files_pass(
		"printf 'a 1\\ra 2\\nb 1\\rb 2' >in.log; total_job count 'path: in.log, key: 1'\n"
		"gives 'key,count\\na,1\\nb,1\\n'");
	files_fail(
		2, "** is not supported",
		"mkdir -p in/a; echo a | tee in/x.log >in/a/y.log\n"
		"total_job count 'path: \"in/**/*.log\"'; run_job");
}

Test(read_file, json_lines_keep_numbers_exact) {
	files_pass(
		"cat >in.jsonl <<'END'\n"
		"{\"k\": \"\\u00e9\", \"n\": {\"k\": [1, {\"v\": true}], \"e\": []}, \"v\": 0.1}\n"
		"\n"
		"{\"v\": 12345678901234567890.2, \"K\": \"é\"}\n"
		"{\"k\": 7, \"v\": null}\n"
		"{\"k\": \"a\\\"b\", \"v\": \"-2e1\"}\n"
		"END\n"
		"total_job sum 'path: in.jsonl, key: k, value: v'\n"
		"gives 'k,sum\\n\"a\"\"b\",-20\\n7,0\\né,12345678901234567890.3\\n'\n"
		"copy_job 'path: in.jsonl, key: k'; run_job | diff - <(grep . in.jsonl)");
	files_fail(
		1, "in.jsonl:1: column 8: expected ',' or '}'",
		"printf '{\"k\": 01}' >in.jsonl\n"
		"total_job count 'path: in.jsonl, key: k'; run_job");
	files_fail(
		1, "in.jsonl:2: the object has more than one member 'k'",
		"printf '{\"k\":1}\\n{\"k\":1,\"k\":2}' >in.jsonl\n"
		"total_job count 'path: in.jsonl, key: k'; run_job");
	files_fail(
		1, "limit of 128 levels",
		"{ printf '{\"k\":'; head -c 100000 /dev/zero | tr '\\0' '['; } >in.jsonl\n"
		"copy_job 'path: in.jsonl'; run_job");
}

Test(read_file, compressed_and_encoded_files) {
	need_program("zstd");
	files_pass("sales 60000 | sed s/shop-/é/ >in.csv\n"
	           "for tool in gzip:gz zstd:zst; do\n"
	           "  file=in.csv.${tool#*:} tool=${tool%:*}\n"
	           "  iconv -t utf-16 in.csv >wide\n"
	           "  { head -c 100001 wide | $tool; tail -c +100002 wide | $tool; } >$file\n"
	           "  copy_job \"path: $file, encoding: utf-16\"; run_job | cmp - in.csv\n"
	           "  truncate -s -3 $file; exits 1 run_job >got; says log \"$tool data is cut "
	           "short\"\n"
	           "done\n"
	           "copy_job 'path: wide, format: csv'; exits 1 run_job; says log 'not UTF-8'");
}

Test(read_file, splits_find_every_row_once) {
	files_pass("awkward 20000 >in.csv\n"
	           "for read in 'format: csv, key: id, value: b' 'format: lines'; do\n"
	           "  copy_job \"path: in.csv, parallelism: 3, $read\"; run_job | LC_ALL=C sort "
	           ">want\n"
	           "  run_job -D stages.read.split-size=1031 | LC_ALL=C sort | cmp - want\n"
	           "done\n"
	           "cmp want <(sed 's/\\r$//' in.csv | LC_ALL=C sort)");
}

Test(read_file, the_rate_is_a_limit) {
	files_pass("seq 300 >in.txt; copy_job 'path: in.txt, rate: 1000'\n"
	           "start=$(date +%s%N); run_job | cmp - in.txt\n"
	           "[ $(($(date +%s%N) - start)) -ge 250000000 ]");
}
