# SPDX-License-Identifier: GPL-2.0
# From results.json to text, and to the data of the plot.

# Three significant digits, and never an exponent.
def figure:
	if . == 0 or fabs >= 100 then round | tostring
	elif fabs < 0.0001 then "<0.0001"
	else pow(10; 2 - (fabs | log10 | floor)) as $scale
		| (. * $scale | round) / $scale | tostring
	end;

def with_spread:
	(.median | figure) + if .rounds > 1 and .median > 0
		then " ±\((.q3 - .q1) / 2 / .median * 100 | round)%" else "" end;

def spaces($n): if $n > 0 then " " * $n else "" end;

def table:
	(transpose | map(map(length) | max)) as $width
	| .[] | to_entries
	| map(spaces($width[.key] - (.value | length)) as $gap
		| if .key == 0 then .value + $gap else $gap + .value end)
	| join("  ") | sub(" +$"; "");

def distinct: reduce .[] as $x ([]; if index([$x]) then . else . + [$x] end);

def contenders: map(.who | keys_unsorted[]) | distinct;

def comparison:
	contenders as $all
	| [["", ""] + $all]
	  + map([.work, .unit] + [.who[$all[]] | if . then with_spread else "" end])
	| table;

def ratios:
	map(select(.who | length > 1)) | select(length > 0)
	| .[0].base as $base | (contenders - [$base]) as $others
	| "", ([["Ratio to \($base)"] + $others]
		+ map([.work] + [.who[$others[]].ratio | if . then with_spread else "" end])
		| table);

# A table for each contender, with a column for each unit.
def counts:
	contenders[] as $who | map(select(.who[$who])) | . as $rows
	| (map(.unit) | distinct) as $units
	| ([[$who] + $units] + (map(.work) | distinct | map(. as $work | [$work] + [
		$units[] as $unit | $rows | map(select(.work == $work and .unit == $unit))[0]
		| if . then .who[$who].median | figure else "" end])) | table);

def verdicts:
	.goals | select(length > 0) | group_by(.who)[]
	| "", ([["Goals of \(.[0].who)", "measured", "range", "goal", ""]] + map([
		.goal, with_spread, "\(.min | figure) to \(.max | figure)", "\(.sense) \(.limit)",
		if .met then "met" else "MISSED" end]) | table);

def parameters:
	"This is a MODEL of adapters and a switch, and NOT A MEASUREMENT. Its parameters:",
	(to_entries | map("\(.key)=\(.value)") | range(0; length; 5) as $i
		| "  " + (.[$i:$i + 5] | join(" ")));

def report:
	(.runs | map("Linux \(.kernel), \(.cpus) CPU, \(.date)"
		+ if .provider == "siw" then ", soft-iWARP" else "" end) | unique[]),
	(select(.runs != []) |
	 "Medians, ± half the interquartile range. Ratios are medians of each round's ratio."),
	(.models | unique[] | parameters),
	(.rows | (map(.part) | distinct[]) as $part | map(select(.part == $part))
		| if $part == "cost" or $part == "locks"
		then "", "== \($part), for each message", counts
		elif $part == "model"
		then "", "== model: virtual time, in which code and copies take none", comparison
		elif $part == "instructions"
		then "", "== model: the module's own instructions for each message", counts
		else "", "== \($part)", comparison, ratios end),
	verdicts;

def bytes: split(" ") | (.[0] | tonumber) * {B: 1, KiB: 1024, MiB: 1048576}[.[1]];

# Two gnuplot data blocks, each with an index for each contender.
def plot_data:
	.rows | map(select(.part == "sizes")) | contenders as $all
	| "contenders = \"\($all | join(" "))\"",
	(("stream", "latency") as $kind | "$\($kind) << END",
		($all[] as $who | (.[] | select(.work | endswith($kind)) | (.work | bytes) as $size
			| .who[$who] // empty | "\($size) \(.median) \(.q1) \(.q3)"), "", ""),
		"END");
