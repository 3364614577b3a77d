# shellcheck shell=bash
# What the program says about its own command line.

the_program_helps_and_reports() {
	exits_saying 0 'keygen FILE' weir --help
	exits_saying 0 'usage: weir keygen' weir help keygen
	exits_saying 0 'usage: weir keygen' weir keygen --help
	exits_saying 2 'weir --help' weir
	exits 2 weir keygn 2>why
	says why 'did you mean "keygen"\?'
	exits_saying 2 '"\x1b[2J\n"' weir $'\e[2J\n'
	exits 1 weir --help >/dev/full 2>why
	says why 'cannot write to stdout: No space left'
}

version_is() {
	exits_saying 0 "weir $1" weir --version
}
