# shellcheck shell=bash

damage_the_second_table() {
	local tables=(db/*.sst)
	printf damage | dd of="${tables[1]}" conv=notrunc
}
