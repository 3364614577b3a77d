# shellcheck shell=bash
# The files in the storage of checkpoint_log_test.c.

# The name of a data file starts with its run, epoch and checkpoint.
make_data_files() {
	mkdir -p store/data
	touch store/data/{0123456789abcdef-{1-9,2-0,2-5,2-6,3-1}-x,ffffffffffffffff-1-1-x,notes}
}

only_outdated_files_of_this_run_are_gone() {
	diff <(LC_ALL=C ls store/data) \
		<(printf '%s\n' 0123456789abcdef-{2-0,2-6,3-1}-x ffffffffffffffff-1-1-x notes)
}

# set_format NUMBER: in the header of each record.
set_format() {
	local record
	for record in store/log/*; do edit "$record" "1s/ 0002 / $1 /"; done
}

copy_the_record_as_a_savepoint() {
	mkdir saved
	cp store/log/* saved/savepoint
}
