# SPDX-License-Identifier: GPL-2.0
# Follows the data blocks that report.jq writes. Bars span the interquartile range.
set terminal svg size 960,420 font "sans,13" background "white" noenhanced
set multiplot layout 1,2
set logscale xy
set grid
set key top left reverse Left
set xrange [0.6:1.7e6]
set xtics ("1 B" 1, "16 B" 16, "256 B" 256, "4 KiB" 4096, "64 KiB" 65536, "1 MiB" 1048576)
set xlabel "Message size"
set format y "%g"
set for [i = 1:8] linetype i linewidth 2 pointtype 2 * i + 3 pointsize 0.6

set title "Stream, MB/s"
plot for [i = 1:words(contenders)] $stream index i - 1 with yerrorlines title word(contenders, i)

set title "Latency (half a round trip), ms"
plot for [i = 1:words(contenders)] $latency index i - 1 using 1:($2 / 1e3):($3 / 1e3):($4 / 1e3) \
	with yerrorlines title word(contenders, i)
unset multiplot
