/*
 * The durable tier's hands on a node. Its configuration is {stores, archive}, escaped with
 * g_strescape. It does one request at a time, and a new one cancels the last. Each has {request}:
 *
 *   durable.survey                                    answered with {generations}
 *   durable.data     {generation, aside}              {ranks}: those that were copied out
 *   durable.parity   {generation, ranks}              for the groups of those ranks
 *   durable.stage    {generation, hosts, insist}      hosts: {name: its ranks}; {ranks} copied in
 *   durable.cancel                                    no answer
 *
 * "durable.answer" has {request}, and {error, full, damaged} after a failure. With {working} it
 * only shows progress.
 */
#ifndef SIDECAR_MODULES_DURABLE_MODULE_H
#define SIDECAR_MODULES_DURABLE_MODULE_H

#include "sidecar/daemon/module.h"

extern const struct module_type durable_module;

#endif
