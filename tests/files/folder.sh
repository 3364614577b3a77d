# shellcheck shell=bash
# The lock on an output folder.
# shellcheck source=tests/files/functions.sh
source "$SOURCE/tests/files/functions.sh"

no_lock_is_left() {
	[ -z "$(find . -name '.lock*')" ]
}

a_lock_that_a_crash_left_is_no_obstacle() {
	seq 3 >in.txt
	mkdir out
	touch out/.lock
	copy_job 'path: in.txt' out
	run_job
	cat out/part-* | cmp - in.txt
	[ ! -e out/.lock ]
}
