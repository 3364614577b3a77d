# shellcheck shell=bash
# Job files for file_test.c to load.

# save_job_with FORM: writes job.yaml, which is clean.yaml as some editor might have saved it.
save_job_with() {
	case $1 in
	crlf) sed 's/$/\r/' ;;
	cr) tr '\n' '\r' ;;
	byte-order-mark) sed '1s/^/\xef\xbb\xbf/' ;;
	no-last-newline) head -c -1 ;;
	utf-16) iconv -t UTF-16 ;;
	trailing-blanks) sed 's/$/ \t/' ;;
	indented) sed 's/^/  /' ;;
	document-markers) cat <(echo ---) - <(echo ---) ;;
	comments) sed 's/$/ # why\n/' ;;
	*) false ;;
	esac <clean.yaml >job.yaml
	exits 1 cmp -s clean.yaml job.yaml
}

# Each line refers nine times to the line before.
nested_aliases() {
	local level a
	echo 'x-0: &a0 [1]'
	for level in {1..9}; do
		a="*a$((level - 1))"
		echo "x-$level: &a$level [$a,$a,$a,$a,$a,$a,$a,$a,$a]"
	done
}

# job_with_too_many THINGS
job_with_too_many() {
	case $1 in
	bytes) head -c 1048577 <(yes '# padding') ;;
	levels) printf '[%.0s' {1..50000} ;;
	values) nested_aliases ;;
	keys) printf 'x-%d: 1\n' {1..1025} ;;
	anchors) printf -- '- &a%d 1\n' {1..257} ;;
	stages)
		echo stages:
		printf -- '- {name: s%d}\n' {1..257}
		;;
	*) false ;;
	esac >job.yaml
}

# is_full_path_of PATH RELATIVE_PATH
is_full_path_of() {
	[ "$1" = "$(pwd -P)/$2" ]
}
