# shellcheck shell=bash
# What read-file reads, and how it reports what it cannot read.
# shellcheck source=tests/files/functions.sh
source "$SOURCE/tests/files/functions.sh"

# Every empty field of these files is quoted, and a copy keeps those quotes.
csv_spectrum() {
	for file in "$DATA"/csv-spectrum/*.csv; do
		cp "$file" in.csv
		copy_job 'path: in.csv'
		run_job >got
		jq -r '(.[0] | keys_unsorted), (.[] | [.[]]) |
			map(if test("^$|[,\"\n\r]") then [.] | @csv else . end) | join(",")' "${file%csv}json" |
			diff - got
	done
}

files_as_people_save_them_give_the_clean_result() {
	local form number=0
	while IFS= read -r form; do
		number=$((number + 1))
		printf %b "$form" >in$number.csv
	done <<-'END'
		\xef\xbb\xbfk,net sum\r\né,1.5\r\nb,1000\r\né,2
		k,net sum\ré,1.5\rb,1000\ré,2\r
		\n K ,Net_Sum \n\né,1.5\n  \nb, 1000 \né,2\n,\n,,,,\n
		Sales; 2024\nMade by,me\n\nx,net sum,k\n"1\n2",1.5,é\n,1e3,b\n5",2,"é"\n
		k;net sum;\nb;1.000;\né;1,5;\né;2;\n
		sep=:\nk:net sum\né:1.5\nb:1,000\né:2\n
		k\tnet sum\né\t1,5\nb\t1 000\né\t2\n
		"net sum", "k"\n1.5, "é"\n1000, b\n2, é\n
	END
	total_job sum 'path: "in*.csv", key: k, value: net sum'
	gives 'k,sum\nb,8000\né,28.0\n'
}

whole_rows_take_the_first_files_column_order() {
	mkdir -p 'in [1]/sub'
	cd 'in [1]' || exit
	printf 'Title\n\na,b\n1,"x"\n"",\n' >1.csv
	printf 'B;A\ny,z;2\n' >sub/2.CSV
	: >3.csv
	copy_job 'path: "*[vb]"'
	gives 'a,b\n"",\n1,x\n2,"y,z"\n'
	printf 'a,b,c\n' >4.csv
	exits 2 run_job
	says log "4.csv:1: .*column 'c' has no match"
}

data_is_not_taken_for_a_header() {
	printf 'a;b\n\n1,2,3;4\n' >in.csv
	copy_job 'path: in.csv'
	gives 'a,b\n"1,2,3",4\n'
}

bad_rows_name_file_line_and_column() {
	printf 'k,v\n"a\nb",1\nc,n/a\n' >in.csv
	total_job sum 'path: in.csv, key: k, value: v'
	exits_saying 1 "in.csv:4: column 2 (v): 'n/a' is not a number" run_job

	printf 'k,v\na\n' >in.csv
	total_job count 'path: in.csv, key: k'
	exits_saying 1 'in.csv:2: column 2 (v): the row has 1 field' run_job

	printf 'k,v\r\na,1\r\na,1,5\r\n' >in.csv
	total_job sum 'path: in.csv, key: k, value: v'
	exits_saying 1 'in.csv:3: column 3: the row has 3 fields' run_job

	printf 'k,v\n"a,1\n' >in.csv
	total_job sum 'path: in.csv, key: k, value: v'
	exits_saying 1 'in.csv:2: column 1 (k): the opening quote is never closed' run_job

	printf 'k,v\na,"1"2\n' >in.csv
	total_job sum 'path: in.csv, key: k, value: v'
	exits_saying 1 'in.csv:2: column 2 (v): text follows the closing quote' run_job

	printf 'k,v\n\xe9,1\n' >in.csv
	total_job sum 'path: in.csv, key: k, value: v'
	exits_saying 1 'in.csv:2: column 1 (k): the text is not UTF-8' run_job

	printf 'k;v\na;1.234\n' >in.csv
	total_job sum 'path: in.csv, key: k, value: v'
	exits_saying 1 "in.csv:2: column 2 (v): '1.234' can be read in two ways" run_job

	printf 'a b\nc\n' >in.log
	total_job count 'path: in.log, key: 2'
	exits_saying 1 'in.log:2: column 2: the line ends after field 1' run_job

	{
		sales 20000
		echo 1,2,x
		sales 9000 | tail -n +2
	} >in.csv
	total_job sum 'path: in.csv, value: amount, split-size: 8kb, parallelism: 2'
	exits_saying 1 'in.csv:20002: column 3 (amount)' run_job
}

mistakes_in_the_job_exit_2() {
	printf 'Title\nid;country\n1;contry\n' >in.csv
	total_job count 'path: in.csv, key: contry'
	exits_saying 2 "in.csv:2: the header has no column 'contry'; the nearest is 'country'" run_job

	printf 'k,k\n' >in.csv
	total_job count 'path: in.csv, key: k'
	exits_saying 2 "2 columns are named 'k'" run_job

	printf 'k\n' >in.txt
	total_job count 'path: in.txt, key: k'
	exits_saying 2 'is a field number from 1' run_job

	printf 'k\n' >in.csv
	total_job count 'path: in.csv, encoding: utf-9'
	exits_saying 2 "unknown encoding 'utf-9'" run_job

	copy_job 'path: gone.csv'
	exits_saying 2 'job.yaml:2: stage read: cannot read' weir check job.yaml

	copy_job 'path: "*.tsv"'
	exits_saying 2 'there are no files in' run_job

	copy_job 'path: "-", format: csv, key: c'
	echo a,b | exits_saying 2 "stdin:1: the header has no column 'c'" run_job
}

over_long_rows_are_refused_without_reading_on() {
	for format in lines csv jsonl; do
		copy_job "path: '-', format: $format"
		exits 1 run_job -D records.max-size=1mb </dev/zero
		says log 'stdin:1: .*max-size \(1048576'
	done
	{
		echo
		head -c 16M /dev/zero | tr '\0' x
		echo
	} >in.txt
	copy_job 'path: in.txt'
	run_job | cmp - in.txt
}

lines_have_fields_as_in_awk() {
	printf ' a  1\r\nb\t2\n\na 3 x' >in.log
	total_job sum 'path: in.log, key: 1, value: 2'
	gives 'key,sum\na,4\nb,2\n'
	printf 'a b\n\na b\n' >in.log
	total_job count 'path: in.log'
	gives 'key,count\n,1\na b,2\n'
}

what_would_be_read_in_part_is_refused() {
	printf 'a 1\rb 2\r' >in.log
	total_job count 'path: in.log, key: 1'
	exits_saying 1 'in.log:1: the lines end in CR alone' run_job

	printf 'a 1\ra 2\nb 1\rb 2' >in.log
	total_job count 'path: in.log, key: 1'
	gives 'key,count\na,1\nb,1\n'

	mkdir -p in/a
	echo a | tee in/x.log >in/a/y.log
	total_job count 'path: "in/**/*.log"'
	exits_saying 2 '** is not supported' run_job
}

json_lines_keep_numbers_exact() {
	cat >in.jsonl <<-'END'
		{"k": "\u00e9", "n": {"k": [1, {"v": true}], "e": []}, "v": 0.1}

		{"v": 12345678901234567890.2, "K": "é"}
		{"k": 7, "v": null}
		{"k": "a\"b", "v": "-2e1"}
	END
	total_job sum 'path: in.jsonl, key: k, value: v'
	gives 'k,sum\n"a""b",-20\n7,0\né,12345678901234567890.3\n'
	copy_job 'path: in.jsonl, key: k'
	run_job | diff - <(grep . in.jsonl)

	printf '{"k": 01}' >in.jsonl
	total_job count 'path: in.jsonl, key: k'
	exits_saying 1 "in.jsonl:1: column 8: expected ',' or '}'" run_job

	printf '{"k":1}\n{"k":1,"k":2}' >in.jsonl
	total_job count 'path: in.jsonl, key: k'
	exits_saying 1 "in.jsonl:2: the object has more than one member 'k'" run_job

	{
		printf '{"k":'
		head -c 100000 /dev/zero | tr '\0' '['
	} >in.jsonl
	copy_job 'path: in.jsonl'
	exits_saying 1 'limit of 128 levels' run_job
}

compressed_and_encoded_files() {
	sales 60000 | sed s/shop-/é/ >in.csv
	for tool in gzip:gz zstd:zst; do
		file=in.csv.${tool#*:} tool=${tool%:*}
		iconv -t utf-16 in.csv >wide
		{
			head -c 100001 wide | $tool
			tail -c +100002 wide | $tool
		} >"$file"
		copy_job "path: $file, encoding: utf-16"
		run_job | cmp - in.csv
		truncate -s -3 "$file"
		exits 1 run_job >got
		says log "$tool data is cut short"
	done
	copy_job 'path: wide, format: csv'
	exits 1 run_job
	says log 'not UTF-8'
}

splits_find_every_row_once() {
	awkward 20000 >in.csv
	for read in 'format: csv, key: id, value: b' 'format: lines'; do
		copy_job "path: in.csv, parallelism: 3, $read"
		run_job | LC_ALL=C sort >want
		run_job -D stages.read.split-size=1031 | LC_ALL=C sort | cmp - want
	done
	cmp want <(sed 's/\r$//' in.csv | LC_ALL=C sort)
}

# connector-probe skips each pause and prints its seconds, so a pause lasts from the start of the
# task until its record is due. At this rate the time that the run takes rounds away.
the_rate_is_a_limit() {
	seq 300 >in.txt
	copy_job 'path: in.txt, rate: 1000'
	run_job | cmp - in.txt
	copy_job 'path: in.txt, value: 1, rate: 0.001'
	probe 0 0 1 0 stop:0 2>pauses | cmp - in.txt
	mawk '{ printf "%.0f\n", $2 / 1000 }' pauses | cmp - <(seq 299)
}
