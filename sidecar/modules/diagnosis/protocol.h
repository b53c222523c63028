/*
 * What diagnosis says on the tree. A node settles its own faults; what may have a wider cause is
 * left to the root, where the advisor also decides.
 *
 * To a node:
 *   fault.CLASS          a symptom, from a sensor, a site's module or ftctl inject
 *   diagnosis.reload     the rules have changed
 *   diagnosis.forget     the node was repaired
 *   probe.run            {occasions | probes, component, purpose}; answered by probe.done
 *
 * From a node:
 *   diagnosis.verdict    a verdict
 *   diagnosis.withdrawn  the same one, once its symptoms have aged or have a better explanation
 *   diagnosis.symptoms   {symptoms}
 *   probe.done           {purpose, results: [{probe, outcome, output, seconds, symptom}]}
 *
 * The node's module takes the configuration {rules, store, workdir, root}, each escaped with
 * g_strescape, and does not start without it.
 */
#ifndef SIDECAR_MODULES_DIAGNOSIS_PROTOCOL_H
#define SIDECAR_MODULES_DIAGNOSIS_PROTOCOL_H

#include "sidecar/daemon/module.h"

#define PURPOSE_CHECK "check" /* before a job, or after a repair */
#define PURPOSE_TIE "tie"     /* the root keeps the symptom of a probe that fails */

#define OUTCOME_PASSED "passed"
#define OUTCOME_FAILED "failed"
#define OUTCOME_UNKNOWN "not available"

extern const struct module_type diagnosis_module;

#endif
