# SPDX-License-Identifier: GPL-2.0
# Usage: awk -v status=EXIT_STATUS -f tap.awk LOG
# Prints "PASSED FAILED SKIPPED [FAULT]" for a program's TAP output. A fault of
# the program as a whole counts as one more failure.

/^1\.\.[0-9]+/ {
	plans++
	planned += substr($1, 4)
}
/^Bail out!/ { fault = "bailed out" }
/^not ok( |$)/ { failed++ }
/^ok( |$)/ {
	if (toupper($0) ~ /# *SKIP/)
		skipped++
	else
		passed++
}

END {
	ran = passed + failed + skipped
	if (status == 124)
		fault = "timed out"
	else if (status > 128)
		fault = "killed by signal " (status - 128)
	else if (status == 4 && !failed)	# kselftest's code for a skip
		skipped += !skipped
	else if (status && !failed)
		fault = "exit status " status
	else if (!plans)
		fault = "no plan"
	else if (ran != planned)
		fault = "ran " ran " of " planned " tests"
	else if (!ran)
		skipped = 1
	print passed + 0, failed + (fault != ""), skipped + 0, fault
}
