/* SPDX-License-Identifier: GPL-2.0 */
/* The one version of the module, the tools and the packages. */
#ifndef _RDSIB_VERSION_H
#define _RDSIB_VERSION_H

#define RDSIB_VERSION "0.2.0"

#endif
