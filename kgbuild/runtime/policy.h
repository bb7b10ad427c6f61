/* Where a run goes. */
#ifndef KG_POLICY_H
#define KG_POLICY_H

#include "binding.h"
#include "speeds.h"

/* With the lock held. `binding` is null where the device is no option. Also keeps the accounts and
 * the gate that later choices depend on. */
kg_place kg_policy_choose(kg_site *site, const kg_binding *binding, const kg_work *work);
/* Whether a run that was given to the device may stay at home while its kernels are compiled. */
bool kg_policy_may_go_on_meanwhile(void);
/* The seconds that it would lose by that. */
double kg_policy_loss_at_home(kg_site *site, const kg_work *work);
/* After a run that was not legal on a target. Takes the lock if need be. */
void kg_policy_note_refusal(kg_site_record *record, int64_t host_runs);
/* How a run with a log ended. */
void kg_policy_note_outcome(kg_site_record *record, bool abandoned);

#endif
