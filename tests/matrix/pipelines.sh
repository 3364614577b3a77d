# shellcheck shell=bash
# Every kind of source, operator and sink, and the result that each pipeline of the three must give.
# A pipeline is named SOURCE.OPERATOR.SINK, and so are its sink's stage, folder, table and topic.

# shellcheck source=tests/postgres/server.sh
source "$SOURCE/tests/postgres/server.sh"
# shellcheck source=tests/kafka/functions.sh
source "$SOURCE/tests/kafka/functions.sh"

row_count=4000

# In these stages, @ stands for the pipeline, and STYLE for the kind of its source's records.
declare -A stage_of=(
	[generate]="generate, records: $row_count, keys: 100, record-size: 24"
	[lines]='read-file, path: in.txt, key: 1, value: 2, split-size: 16kb'
	[csv]='read-file, path: in.csv, key: key, value: value, split-size: 16kb'
	[jsonl]='read-file, path: in.jsonl, key: key, value: value, split-size: 16kb'
	[gzip]='read-file, path: "in-*.csv.gz", key: key, value: value'
	[bytes]='read-file, path: rows, format: bytes'
	[stdin]='read-file, path: "-", format: csv, key: key, value: value'
	[packed]='from-program'
	[listed]='from-program'
	[single]='from-program'
	[produce]='produce-rows'
	[run]='send-rows'
	[topic]="read-kafka, brokers: '$brokers', topic: text, bounded: true, format: csv,
		columns: 'key,value', key: key, value: value"
	[messages]="read-kafka, brokers: '$brokers', topic: messages, bounded: true, format: bytes"

	[throttle]='throttle, delay: 1us'
	[count]='count, as: value, combine: true'
	[count_apart]='count, as: value, combine: false'
	[count_windows]='count, as: value, window: 20ms'
	[sum]='sum, as: value, combine: true'
	[sum_apart]='sum, as: value, combine: false'
	[sum_windows]='sum, as: value, window: 20ms'
	[number]='number, style: STYLE'
	[number_derived]='number-derived, style: STYLE'

	[file]='write-file, path: @'
	[stdout]='write-file, path: "-"'
	[program]='to-program'
	[collect]='collect, style: STYLE'
	[verify]='verify'
	[postgres]="write-postgres, url: 'URL', table: @"
	[kafka]="write-kafka, brokers: '$brokers', topic: @"
)

# Pipes are left out of these lists, as a job has only one of each. So is verify.
# shellcheck disable=SC2034 # the tests use them
{
	sources=(generate lines csv jsonl gzip bytes packed listed single produce run)
	operators=(none throttle count count_apart count_windows sum sum_apart sum_windows number number_derived)
	sinks=(file program collect postgres)
}

# Sets `source_kind`, `operator`, `sink` and `style` from a pipeline's name.
parse() {
	IFS=. read -r source_kind operator sink <<<"$1"
	case $source_kind in
	generate | messages) style=hex ;;
	bytes) style=bytes ;;
	*) style=text ;;
	esac
}

# is_refused PIPELINE. Pieces of a file have no keys, so numbering them is not tried either.
is_refused() {
	[[ $1 == @(generate|messages).sum* || $1 == bytes.@(count*|sum*|number*|*.postgres) ]] ||
		[[ $1 == *.verify && $1 != generate.@(none|throttle).* ]]
}

# ---- Inputs ----

make_inputs() {
	mawk -v rows=$row_count 'BEGIN { for (i = 0; i < rows; i++) printf "k%02d,%d\n", i % 100, 10000000 + i }' >rows
	tr , ' ' <rows >in.txt
	{ echo key,value && cat rows; } >in.csv
	mawk -F, '{ printf "{\"value\": %s, \"key\": \"%s\"}\n", $2, $1 }' rows >in.jsonl
	# shellcheck disable=SC2016
	split -n r/3 --filter='{ echo key,value; cat; } | gzip >$FILE.csv.gz' rows in-
}

make_topics() {
	new_topic text 4
	produce text <rows
	new_topic messages 4
	job "name: make, op: ${stage_of[generate]}" \
		"name: write, op: write-kafka, from: make, brokers: '$brokers', topic: messages"
	run_job
}

# make_outputs PIPELINE...: empty ones.
make_outputs() {
	local pipeline tables='' folders=()
	for pipeline; do
		case $pipeline in
		*.program | *.collect) folders+=("$pipeline") ;;
		bytes.*.kafka) new_topic "$pipeline" 1 ;;
		*.kafka) new_topic "$pipeline" 2 ;;
		*.postgres)
			tables+="CREATE TABLE ${pipeline//./_} (window_start text,
				key text, \"1\" text, value text, \"2\" text);"
			;;
		esac
	done
	mkdir -p . "${folders[@]}"
	[ -z "$tables" ] || sql "SET client_min_messages = error;
		DROP SCHEMA public CASCADE; CREATE SCHEMA public; $tables"
}

# ---- Results ----

# expected: the rows of the parsed pipeline, by awk. Of a binary record, only the key is known.
expected() {
	mawk -F, -v style="$style" -v operator="${operator%_*}" '
		style == "hex" { $1 = sprintf("%02x00000000000000", substr($1, 2)) }
		operator == "count" { total[$1]++; next }
		operator == "sum" { total[$1] += $2; next }
		operator == "number" { print $1 "," ++seen[$1]; next }
		{ print style == "hex" ? $1 : $0 }
		END { for (key in total) printf "%s,%.0f\n", key, total[key] }' rows
}

passes_records_on() {
	[[ $operator == @(none|throttle) ]]
}

# output PIPELINE: what its sink has committed, without headers.
output() {
	local table=${1//./_}
	case $style.$sink in
	# The value of a window's total is the whole row.
	*.program | *.collect) if [[ $operator == *_windows ]]; then cut -d, -f2- "$1"/*; else cat "$1"/*; fi ;;
	bytes.file) cat "$1"/part-* ;;
	*.file) tail -qn +2 "$1"/part-* ;;
	bytes.stdout) cat stdout ;;
	*.stdout) tail -n +2 stdout ;;
	*.postgres) sql "SELECT concat_ws(',', window_start, key, \"1\", value, \"2\") FROM $table" ;;
	bytes.kafka) consume "$1" -f %s ;;
	hex.kafka) if passes_records_on; then
		consume "$1" -f %k | od -An -v -tx1 -w8 | tr -d ' '
	else consume "$1"; fi ;;
	*.kafka) consume "$1" ;;
	esac
}

# Brings the parsed pipeline's output into the form of `expected`.
comparable() {
	if [[ $operator == *_windows ]]; then
		mawk -F, 'seen[$1, $2]++ { print "twice:", $0 } { total[$2] += $3 }
			END { for (key in total) printf "%s,%.0f\n", key, total[key] }'
	elif [ "$style" = hex ] && passes_records_on; then
		cut -d, -f1
	else
		cat
	fi
}

in_order() {
	if [ "$style" = bytes ]; then cat; else LC_ALL=C sort; fi
}

# is_right PIPELINE
is_right() {
	parse "$1"
	local wanted=expected-$style-${operator%_*}
	[ -e "$wanted" ] || expected | in_order >"$wanted"
	case $sink in
	# verify fails the job at a wrong record, and leaves only a count.
	verify)
		jq --arg name "$1" '.stages[] | select(.name == $name).records_in' summary.json |
			diff - <(wc -l <"$wanted")
		;;
	file) [ -e "$1/_SUCCESS" ] && [ -z "$(find "$1" -name '.*')" ] || return 1 ;;&
	*) output "$1" | comparable | in_order | diff - "$wanted" | head -5 ;;
	esac
}
