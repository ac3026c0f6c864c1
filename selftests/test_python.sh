#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# One interpreter runs all the cases, since it is slow to start under emulation.
exec /usr/bin/python3 -B -u "$(dirname "$0")/python_cases.py"
