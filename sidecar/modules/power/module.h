/*
 * Measures power and keeps to budgets, where the policy has "power": {interval, root}. An enclave's
 * "power-budget" is in watts. Until then it only waits for that policy, and answers
 * "power.list" to say that it is off.
 *
 * A master that begins to act takes a new epoch, and raises no share until every vertex below has
 * answered in it. From then on they ignore the old master, and it knows all that they hold.
 */
#ifndef SIDECAR_MODULES_POWER_MODULE_H
#define SIDECAR_MODULES_POWER_MODULE_H

#include "sidecar/daemon/module.h"

extern const struct module_type power_module;

#endif
