# shellcheck shell=bash
# What read-file makes of CSV, TSV and JSON lines as other tools write them.

test_quoted_empty_fields_stay_quoted() {
	printf 'id,note,nick\n1,"",\n2,"x",""\n," ",\n' >in.csv
	copy_job 'path: in.csv'
	run_job | diff - <(printf 'id,note,nick\n1,"",\n2,x,""\n," ",\n')
}
