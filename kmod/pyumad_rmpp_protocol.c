// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The state machine, from the same source as the Python extension's. */
#include "rmpp_core.c"
#include "rmpp_endpoint.c"
#include "rmpp_table.c"
#include "rmpp_transaction.c"
