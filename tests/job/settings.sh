# shellcheck shell=bash
# The files of the project and of the public data that settings_test.c needs.

# the_manual_has_these_rows FILE: they are the table before the manual's first section.
the_manual_has_these_rows() {
	sed '/^## /q' "$SOURCE/docs/settings.md" | grep '^| `' | diff - "$1"
}

copy_the_published_flink_conf() {
	cp "$DATA/flink-conf.yaml" flink.yaml
}
