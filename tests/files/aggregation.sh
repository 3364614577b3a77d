# shellcheck shell=bash
# Windows and combining, in real processes.
# shellcheck source=tests/files/functions.sh
source "$SOURCE/tests/files/functions.sh"

combining_changes_neither_results_nor_record_counts() {
	sales 100000 | mawk -F, -v OFS=, 'NR > 1 && NR % 10 {$2 = "hot"} 1' >in.csv
	printf '1,empty,\n2,%0300d,1.125\n3,hot,1e-5\n' 0 >>in.csv
	total_job sum 'path: in.csv, key: shop, value: amount'
	echo '- {name: n, op: count, from: read, as: sum, parallelism: 2}' >>job.yaml
	edit job.yaml 's/from: total/from: [total, n]/'
	for how in false true auto; do
		run_job -D stages.total.combine=$how -D stages.n.combine=$how --summary s.json |
			sorted >$how
		cmp false $how
		[ "$(grep -cE '"records_in": ?100003' s.json)" = 2 ]
	done
	says auto '^hot,90001$'
	says auto '^empty,0$'
}

rows_are_led_by_the_window_start_in_utc() {
	printf 'k,v\n"a,b",1.5\n' >in.csv
	total_job sum 'path: in.csv, key: k, value: v'
	before=$(date -u +%F)
	TZ=XXX-9 run_job -D stages.total.window=24h >got
	says got '^window_start,k,sum$'
	says got "^($before|$(date -u +%F))T00:00:00Z,\"a,b\",1.5$"
	total_job count 'path: in.csv'
	run_job -D stages.total.window=250ms >got
	says got '^window_start,count$'
	says got '^[-0-9T:]{19}[.](00|25|50|75)0Z,1$'
	echo k >in.csv
	total_job count 'path: in.csv, key: k'
	gives 'window_start,k,count\n' -D stages.total.window=1s
}

# Adds up rows of KEY,AMOUNT by key, in cents.
cents() {
	mawk -F'[,.]' '{s[$1] += $2 * 100 + $3} END {for (k in s) print k, s[k]}' | sort
}

windows_survive_kills() {
	sales 100000 >in.csv
	total_job sum 'path: in.csv, key: shop, value: amount, rate: 100000' out
	run_with_kills -D stages.total.window=50ms
	diff <(tail -n +2 in.csv | cut -d, -f2- | cents) <(rows_in out | cut -d, -f2- | cents)
	[ -z "$(rows_in out | cut -d, -f1,2 | uniq -d)" ]
	[ "$(rows_in out | cut -d, -f1 | uniq | wc -l)" -gt 3 ]
	[ "$(head -qn1 out/part-* | uniq)" = window_start,shop,sum ]
}

a_window_closes_while_no_input_comes() {
	total_job count 'path: "-"'
	# shellcheck disable=SC2094 # the input stays open until the result has appeared
	{
		echo a
		eventually grep -q Z,a,1 got
	} | run_job -D stages.total.window=50ms >got
}

the_examples_run() {
	cp "$SOURCE"/conf/{windows,hot-key}.yaml .
	weir run windows.yaml -D stages.make.records=1000
	[ "$(rows_in counts | mawk -F, '{n += $3} END {print n}')" = 1000 ]
	weir run hot-key.yaml -D stages.make.records=100000
}

bad_options_are_refused() {
	echo a >in
	total_job count 'path: in'
	exits 2 run_job -D stages.total.window=0s
	says log window
	exits 2 run_job -D stages.total.window=1.5ms
	says log 'whole number of milli'
	exits 2 run_job -D stages.total.combine=maybe
	says log combine
	edit job.yaml 's/from: total/from: again/'
	echo '- {name: again, op: sum, from: total}' >>job.yaml
	exits 2 run_job -D stages.total.window=1s
	says log 'later sum'
}
