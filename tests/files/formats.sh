# shellcheck shell=bash
# What read-file makes of CSV, TSV and JSON lines as other tools write them.
# shellcheck source=tests/files/functions.sh
source "$SOURCE/tests/files/functions.sh"

# sums FILE INPUT ROWS [READ]: adding up the column v by k gives ROWS. Both are printf formats.
sums() {
	# shellcheck disable=SC2059
	printf -- "$2" >"$1"
	total_job sum "path: $1, key: k, value: v${4:+, $4}"
	gives "k,sum\n$3"
}

# refused FILE INPUT MESSAGE: the same job fails with that message.
refused() {
	# shellcheck disable=SC2059
	printf -- "$2" >"$1"
	total_job sum "path: $1, key: k, value: v"
	exits 1 run_job 2>/dev/null
	says log "$3"
}

# copies FILE INPUT OUTPUT [READ]
# shellcheck disable=SC2059
copies() {
	printf -- "$2" >"$1"
	copy_job "path: $1${4:+, $4}"
	run_job | diff - <(printf -- "$3")
}

quoted_empty_fields_stay_quoted() {
	copies in.csv 'id,note,nick\n1,"",\n2,"x",""\n," ",\n' 'id,note,nick\n1,"",\n2,x,""\n," ",\n'
}

quotes_in_tsv_are_text_unless_they_enclose_a_field() {
	sums in.tsv 'k\tt\tv\na\t"Used\t1\nb\tLamp\t2\nc\t9"\t4\n' 'a,1\nb,2\nc,4\n'
	sums in.tsv 'k\tv\tt\na\t1\t"Used\nb\t2\tLamp\n' 'a,1\nb,2\n'
	copies in.tsv 'k\tt\na\t"Red" wine\nb\t"Up"\n' 'k,t\na,"""Red"" wine"\nb,"""Up"""\n'
	copies in.tsv 'k\tt\n"a\n1"\t"x\ty"\nb\t"2\n""3"""\n"c"\t4\n' \
		'k,t\n"a\n1",x\ty\nb,"2\n""3"""\nc,4\n'
	refused in.tsv '"k"\t"v"\n"a\\"b"\t1\n' 'text follows the closing quote'
	copies in.csv 'k,t\n"a",b"\n' 'k,t\n"""a""","b"""\n' 'quotes: false'
	copies in.tsv 'k\tt\na\t"b\nc\td"\n' 'k,t\na,"b\nc\td"\n' 'quotes: true'
}

stray_quotes_late_in_a_split_tsv_swallow_no_rows() {
	mawk 'BEGIN {
		print "k\tt\tv"
		for (i = 0; i < 40000; i++)
			printf "a\t%s\t1\n", i < 35000 ? "plain" : i % 7 == 0 ? "\"Used" : i % 7 == 3 ? "9\"" : "x"
	}' >in.tsv
	total_job sum 'path: in.tsv, key: k, value: v, split-size: 3kb, parallelism: 3'
	gives 'k,sum\na,40000\n'
	total_job sum 'path: "-", format: csv, key: k, value: v'
	gives 'k,sum\na,40000\n' <in.tsv
}

rows_may_all_end_in_a_delimiter() {
	sums in.csv 'k,v\na,1,\nb,2,\na,,\nb,3\n' 'a,1\nb,5\n'
	sums in.csv 'k;v;\na;1\nb;2\n' 'a,1\nb,2\n'
	copies in.csv 'k,v\na,,,\r\n"b",2,,\r\n' 'k,v\na,\nb,2\n'
	refused in.csv 'k,v,note\na,1,x\nb,1,250,\nc,2,y\n' 'in.csv:3: .*4 fields'
	refused in.csv 'k,v\na,1,\nb,2,\nc,1,5\n' 'in.csv:4: .*3 fields'
	refused in.csv 'k,v\na,1,\nb,2,\n3,\n' 'in.csv:4: .*lacks a field'
}

titles_are_told_from_data() {
	copies in.csv 'city\nRome\nOslo\n\nBonn; DE\nLyon; FR\n' 'city\nRome\nOslo\nBonn; DE\nLyon; FR\n'
	copies in.csv 'city\nRome\n\nBonn;DE\nLyon;FR\n' 'city\nRome\nBonn;DE\nLyon;FR\n'
	copies in.csv 'Stock list,\nshop,item\nA,lamp\n' 'shop,item\nA,lamp\n'
	copies in.csv 'Stock list\nshop;n\nA;1\n' 'shop,n\nA,1\n'
	copies in.csv 'Stock\n2024\n\nshop;n\nA;1\n' 'shop,n\nA,1\n'
	copies in.csv ',item\nx,lamp\n' ',item\nx,lamp\n'
	copies in.csv 'shop,\nA,1\n' 'shop,\nA,1\n'
}

names_with_a_leading_underscore_are_not_data() {
	mkdir -p in/_temporary/0 in/_day=1
	printf 'k,v\na,1\n' | tee in/_temporary/0/1.csv in/1.csv in/_day=1/1.csv >in/_metadata
	for path in in 'in/*'; do
		total_job sum "path: '$path', key: k, value: v"
		gives 'k,sum\na,2\n'
	done
	total_job sum 'path: "in/_t*", key: k, value: v'
	gives 'k,sum\na,1\n'
}

padded_gzip_and_long_zstd_windows_are_read() {
	{ printf 'k,v\na,1\n' | gzip && head -c 300000 /dev/zero; } >in.csv.gz
	printf 'k,v\na,2\n' | zstd -q --long=31 >in.csv.zst
	total_job sum 'path: "in.csv.*", key: k, value: v'
	gives 'k,sum\na,3\n'
	echo junk >>in.csv.gz
	exits 1 run_job
	says log 'bad gzip data'
}

input_that_is_not_text_is_named() {
	seq 100 | gzip | tee in.csv >in
	for read in 'path: in' 'path: in.csv' 'path: in, format: jsonl, on-error: skip'; do
		total_job count "$read"
		exits 1 run_job
		says log 'compressed with gzip'
	done
	total_job count 'path: "-"'
	printf '\177ELF\2\1\0\300\n' | exits 1 run_job
	says log 'stdin:1: .*binary'
}

json_members_may_be_absent_or_nested() {
	sums in.jsonl '{"k":"a"}\n{"k":"b","v":2}\n{"v":4}\n' ',4\na,0\nb,2\n'
	cat >in.jsonl <<-'END'
		{"u": {"at": {"c": "DE"}}, "n": {"v": 1}}
		{"u.at.c": "FR", "u": {"at": {"c": "DE"}}, "n": {"v": 2}}
		{"u": {"at.c": "\u0044E"}, "n": {"v": "\u0034"}}
		{"u": null, "n": {"v": 8}}
	END
	total_job sum 'path: in.jsonl, key: u.at.c, value: n.v'
	gives 'u.at.c,sum\n,8\nDE,5\nFR,2\n'
	exits 2 run_job -D stages.read.key=u.at.d
	says log "no member 'u.at.d'"
	total_job sum 'path: "-", format: jsonl, key: u.at.c, value: n.w'
	exits 2 run_job <in.jsonl
	says log "no member 'n.w'"
}

a_json_member_may_first_appear_in_a_later_file() {
	mkdir in
	seq -f '{"k":"a","n":%.0f}' 50000 >in/1.jsonl
	echo '{"k":"a","v":2}' >in/2.jsonl
	total_job sum 'path: in, key: k, value: v, parallelism: 2'
	gives 'k,sum\na,2\n'
}

one_file_proves_the_decimal_mark_for_all() {
	mkdir in
	printf 'k\tv\na\t2.345\na\t1.000\n' >in/1.tsv
	printf 'k\tv\nb\t2.345,25\nb\t1.000\n' >in/2.tsv
	total_job sum 'path: in, key: k, value: v, parallelism: 2'
	gives 'k,sum\na,3345\nb,3345.25\n'
	printf 'k\tv\nc\t0.5\n' >in/3.tsv
	exits 1 run_job
	says log "1.tsv:2: .*set 'decimal'"
}

a_decimal_point_is_presumed_only_without_a_sign_against_it() {
	sums in.csv 'k,v\na,2.345\na,1.500\na,2\n' 'a,5.845\n'
	sums in.tsv 'k\tv\tw\na\t2.345\t0.5\n' 'a,2.345\n'
	sums in.tsv 'k\tv\na\t2.345\n' 'a,2345\n' 'decimal: comma'
	refused in.tsv 'k\tv\na\t2.345\n' "set 'decimal'"
	refused in.csv 'k,v,w\na,2.345,"9,90"\n' "set 'decimal'"
	refused in.csv 'k,v\na,2.345\na,750\n' "set 'decimal'"
	printf 'a\t2.345\na\t1,5\n' >in.txt
	total_job sum 'path: in.txt, delimiter: tab, key: 1, value: 2'
	gives 'key,sum\na,2346.5\n'
}

decimal_is_refused_for_values_that_pass_through() {
	printf 'k;v\na;2.345\n' >in.csv
	copy_job 'path: in.csv, decimal: comma'
	exits 2 run_job
	says log "'decimal' is for values that are summed"
}

floats_add_up_the_same_in_any_order() {
	{
		seq -f 'a,%.0f.125' 90000000 90001999
		seq -f 'a,-%.0f.5e-30' 2000
		echo a,1e-300
	} >rows
	total_job sum 'path: in.csv, key: k, value: v, split-size: 2kb, parallelism: 3'
	for how in false true; do
		{ echo k,v && shuf rows; } >in.csv
		gives 'k,sum\na,180001999249.99999999999999999999999799800000000000\n' \
			-D stages.total.combine=$how
	done
	refused in.csv 'k,v\na,1e-300\n' "key 'a': the sum is too small"
}

# long_line PREFIX FILLER SUFFIX: a line of exactly 100,000 bytes.
long_line() {
	printf %s "$1"
	head -c $((100000 - ${#1} - ${#3})) /dev/zero | tr '\0' "$2"
	printf '%s\r\n' "$3"
}

a_row_of_the_greatest_size_reaches_every_operator() {
	local limit=(-D records.max-size=100000) read
	long_line '' x ' 1' >in.txt
	{ printf 'k\tv\n' && long_line x '"' $'\t1'; } >in.tsv
	long_line '{"v":1,"k":"' x '"}' >in.jsonl
	for read in 'in.txt' 'in.txt, key: 1' 'in.tsv, key: k' 'in.jsonl, key: k'; do
		copy_job "path: $read"
		[ "$(run_job "${limit[@]}" | wc -c)" -gt 100000 ]
		total_job count "path: $read"
		run_job "${limit[@]}" | tail -c 3 | says - ,1
		run_job "${limit[@]}" -D stages.total.window=1h | tail -c 3 | says - ,1
		exits 1 run_job -D records.max-size=99999
	done
	total_job sum 'path: in.txt, value: 2'
	run_job "${limit[@]}" | tail -c 3 | says - ,1
}

# changes_midway COMMAND...: runs it while a copy of the folder "in" is held up by its reader.
changes_midway() {
	rm -rf in
	mkdir in
	seq -f 'old-%0995.0f' 40000 >in/1.txt
	echo old >in/2.txt
	sed s/old/new/ in/1.txt >1.txt
	echo new >2.txt
	touch -r in/1.txt 1.txt 2.txt in/2.txt
	copy_job 'path: in, split-size: 1mb'
	exits 1 run_job | { read -r && "$@" && cat >got; }
	says log 'has changed or been replaced'
	exits 1 grep -q new got
}

an_input_that_changes_while_it_is_read_fails_the_job() {
	changes_midway dd if=1.txt of=in/1.txt bs=1M conv=notrunc status=none
	changes_midway mv 1.txt in/1.txt
	changes_midway cp -p 2.txt in/2.txt
}
