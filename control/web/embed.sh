#!/bin/sh
# Prints the C source of web_files (see routes.h) for the files named.
set -eu
echo '#include "control/web/routes.h"'
echo 'const struct web_file web_files[] = {'
for file in "$@"; do
	echo "{\"${file##*/}\", (const unsigned char[]){"
	od -An -v -tu1 "$file" | sed 's/[0-9][0-9]*/&,/g'
	echo "}, $(wc -c <"$file")},"
done
echo '{NULL}};'
