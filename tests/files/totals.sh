# shellcheck shell=bash
# The results of count and sum.
# shellcheck source=tests/files/functions.sh
source "$SOURCE/tests/files/functions.sh"

match_awk_on_a_file_split_among_tasks() {
	sales 200000 >in.csv
	total_job sum 'path: in.csv, key: shop, value: amount, parallelism: 3' sums
	run_job -D stages.read.split-size=100kb
	mawk -F'[,.]' 'NR > 1 {s[$2] += $3 * 100 + $4}
		END {for (k in s) printf "%s,%d.%02d\n", k, s[k] / 100, s[k] % 100}' in.csv >want
	diff <(LC_ALL=C sort want) <(rows_in sums)
	[ "$(head -qn1 sums/part-* | uniq)" = shop,sum ]
	[ -e sums/_SUCCESS ]
	total_job count 'path: in.csv, key: id' counts
	run_job
	diff <(seq -f %.0f,1 0 199999 | LC_ALL=C sort) <(rows_in counts)
}

flights_by_origin() {
	cp "$DATA/flights-airport.csv" in.csv
	total_job sum 'path: in.csv, key: origin, value: count' out
	run_job
	mawk -F, 'NR > 1 {s[$1] += $3} END {for (k in s) print k "," s[k]}' in.csv >want
	diff <(LC_ALL=C sort want) <(rows_in out)
}

one_job_reads_the_output_of_another() {
	printf 'k\n"a,""b"""\nc\n""\nc\n' >in.csv
	total_job count 'path: in.csv, key: k' out
	run_job -D stages.total.as=n
	touch out/.hidden.txt
	total_job sum 'path: out, key: k, value: n'
	gives 'k,sum\n"a,""b""",1\n,1\nc,2\n'
}

without_a_key_there_is_one_total() {
	printf 'k,v\na,1.5\nb,\nc,2\n' >in.csv
	total_job sum 'path: in.csv, value: v'
	gives 'sum\n3.5\n'
}

an_empty_result_has_its_header() {
	echo k,v >in.csv
	total_job count 'path: in.csv, key: k' out
	run_job
	[ "$(cat out/part-*)" = k,count ]
	total_job count 'path: in.csv, key: k'
	gives 'k,count\n'
}

generated_records_are_written_in_hexadecimal() {
	total_job count 'records: 1000, keys: 3, record-size: 16'
	edit job.yaml 's/read-file/generate/'
	run_job >got
	[ "$(sorted <got | cut -d, -f1 | xargs)" = "key $(printf '0%d00000000000000\n' 0 1 2 | xargs)" ]
	[ "$(mawk -F, '{n += $2} END {print n}' got)" = 1000 ]
	copy_job 'records: 10, record-size: 16'
	edit job.yaml 's/read-file/generate/'
	[ "$(run_job | grep -cE '^[0-9a-f]{16},[0-9a-f]{16}$')" = 10 ]
}

a_sum_needs_numbers_that_fit() {
	printf 'k,v\na,1\n' >in.csv
	total_job sum 'path: in.csv, key: k'
	exits_saying 2 "job.yaml:2: stage read: it feeds a sum, so it needs a 'value'" run_job

	total_job sum 'records: 5'
	edit job.yaml 's/read-file/generate/'
	exits_saying 2 'no numbers' run_job

	printf 'k,v\na,1e38\na,1e-30\n' >in.csv
	total_job sum 'path: in.csv, key: k, value: v'
	exits_saying 1 "key 'a': the sum overflows 55 digits" run_job
}

inputs_that_differ_are_not_mixed() {
	printf 'a,b\n1,2\n' >one.csv
	printf 'b,a\n3,4\n' >two.csv
	for other in 'read-file, path: two.csv' 'generate, records: 1'; do
		copy_job 'path: one.csv' out
		edit job.yaml 's/from: read/from: [read, other]/'
		echo "- {name: other, op: $other}" >>job.yaml
		exits 2 run_job -D stages.write.parallelism=1
		says log 'cannot mix'
		[ -z "$(ls -A out)" ]
	done
}
