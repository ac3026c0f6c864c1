# SPDX-License-Identifier: GPL-2.0
# Checks that each of the module's files calls only those that follow it in Kbuild. It reads
# Kbuild, and then "objdump -tr" of the object files. A table of callbacks is data, and may
# name any function. A file that no layer lists, as the strict adapter, comes last.

FILENAME == "Kbuild" {
	if (/^rdsib-/) {
		count = split($0, word, /[, )]+/)
		for (i = 6; i < count; i++)
			rank[word[5] "/" word[i] ".o"] = ++files
	}
	next
}

/file format/ {
	file = substr($1, 1, length($1) - 1)
	if (!(file in rank))
		rank[file] = ++files
	in_code = 0
}

/^RELOCATION RECORDS/ {
	in_code = $4 ~ /text/
}

$2 == "g" && $3 == "F" {
	home[$NF] = file
}

in_code && $2 ~ /^R_/ {
	sub(/[-+]0x.*/, "", $3)
	uses[file, $3] = 1
}

END {
	for (use in uses) {
		split(use, part, SUBSEP)
		if (!(part[2] in home))
			continue
		calls++
		if (rank[home[part[2]]] < rank[part[1]]) {
			print part[1] " calls up to " part[2] "() in " home[part[2]]
			failed = 1
		}
	}
	if (!calls)
		print "found no calls to check"
	exit failed || !calls
}
