# shellcheck shell=bash
# The folder "work", which is state.dir in cache_test.c.

no_database_is_left() {
	find work -mindepth 2 | cmp - /dev/null
}

no_working_folder_is_left() {
	find work -mindepth 1 | cmp - /dev/null
}

remove_the_working_folder() {
	rm -r work/*
}
