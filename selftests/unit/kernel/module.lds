/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The module's variables, for host.c to swap. Each has a section of its own name. The names
 * of what gcov and the sanitizers add begin with a dot or an underscore, so those stay out.
 */
SECTIONS {
	.module_variables : ALIGN(64) {
		sim_variables = .;
		*/module/*.o(.data.[A-Za-z]*)
		*/module/*.o(.bss.[A-Za-z]*)
		*(.bss.sim_this_module)
		. = ALIGN(8);
		sim_variables_end = .;
	}
} INSERT BEFORE .data;
