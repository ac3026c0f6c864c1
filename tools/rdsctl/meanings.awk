# SPDX-License-Identifier: GPL-2.0
# Makes the C table of meaning.h from the rows of Documentation/counters.rst.
BEGIN {
	print "#include \"meaning.h\"\n\nconst struct meaning meanings[] = {"
}

/^=+ =+$/ {
	in_table = !in_table
	next
}

in_table && !/^``[a-z0-9_]+`` +[^"\\]+\.$/ {
	print FILENAME ":" FNR ": a row is a name and one sentence, with no quote or backslash" \
		>"/dev/stderr"
	exit 1
}

in_table {
	gsub(/``/, "")
	name = $1
	sub(/^[^ ]+ +/, "")
	print "\t{ \"" name "\", \"" $0 "\" },"
}

END {
	print "\t{}\n};"
}
