#include "policy.h"

#include "choices.h"
#include "device.h"
#include "learnt.h"
#include "moving.h"
#include "pace.h"
#include "stopwatch.h"

/* Seconds. */
#define STARTING_THE_THREADS 2e-3
#define LONGEST_GATED_RUN 10e-6 /* a longer one hardly notices that it asks */
#define LONGEST_GATED_REFUSAL 2e-6
#define LONGEST_COMPARED_SERIAL_RUN 1e-3
enum { TIMED_REFUSALS = 1024 };

/* An abandoned run is done twice. Each doubles the pause before the next try. */
void kg_policy_note_outcome(kg_site_record *record, bool abandoned) {
    if (!abandoned) {
        record->abandon_penalty /= 2;
    } else if (kg_settings.policy == KG_POLICY_AUTO && !kg_settings.is_frozen) {
        record->runs_to_sit_out = record->abandon_penalty;
        record->abandon_penalty = 2 * record->abandon_penalty + 1;
    }
}

/* Refused runs that come this fast are too short for any target, and would notice the asking. */
void kg_policy_note_refusal(kg_site_record *record, int64_t host_runs) {
    if (host_runs % TIMED_REFUSALS || kg_settings.policy != KG_POLICY_AUTO ||
        kg_settings.is_frozen || record->site->flags & KG_SITE_FORCED || kg_lock_is_mine())
        return;
    int64_t now = kg_nanoseconds(), before = atomic_exchange(&record->refusals_timed_at, now);
    if (1e-9 * (double)(now - before) > TIMED_REFUSALS * LONGEST_GATED_REFUSAL)
        return;
    kg_lock();
    kg_site_raise_gate(record);
    kg_unlock();
}

static bool is_forced(const kg_site *site, const kg_binding *binding, const kg_work *work) {
    if (kg_settings.policy != KG_POLICY_ALWAYS && !(site->flags & KG_SITE_FORCED))
        return false;
    /* Comparing leaves the data on the host, where a short serial site would never be checked. */
    return !(site->flags & KG_SITE_SERIAL) ||
           (binding && binding->is_compared &&
            work->cost.span * KG_DEVICE_THREAD_OPERATION < LONGEST_COMPARED_SERIAL_RUN);
}

static bool threads_have_earned_their_start(const kg_forecast *forecast) {
    static double forgone;
    forgone += forecast->seconds[KG_ON_HOST] - forecast->seconds[KG_ON_CPU];
    if (forgone < STARTING_THE_THREADS && kg_settings.target != KG_TARGET_CPU)
        return false;
    forgone = __builtin_inf();
    return true;
}

static kg_place choose_by_cost(kg_site *site, const kg_binding *binding, const kg_work *work) {
    kg_site_record *record = site->state;
    kg_forecast forecast = kg_speeds_forecast(record, work);
    kg_verdict verdict =
        binding ? kg_moving_judge(site, binding, &work->cost, &forecast) : KG_HOPELESS;
    if (verdict >= KG_HOPELESS && forecast.home == KG_ON_HOST &&
        forecast.seconds[KG_ON_HOST] < LONGEST_GATED_RUN) {
        if (kg_site_note_hopeless(record, work->cost.size) && kg_settings.learns)
            kg_choices_note_gated(record, work->cost.size, verdict == KG_HOPELESS_ANYWHERE);
        return KG_ON_HOST;
    }
    record->hopeless_runs = 0;
    if (verdict == KG_GOES)
        return KG_ON_DEVICE;
    if (forecast.home == KG_ON_CPU && work->threads > 1 &&
        !threads_have_earned_their_start(&forecast))
        return KG_ON_HOST;
    if (kg_pace_bars_threads(site, work, &forecast))
        return KG_ON_HOST;
    return kg_speeds_home_or_trial(record, work, &forecast);
}

static kg_place choose(kg_site *site, const kg_binding *binding, const kg_work *work) {
    kg_site_record *record = site->state;
    if (is_forced(site, binding, work)) {
        if (!binding)
            return work->threads && !kg_device_is_wanted() ? KG_ON_CPU : KG_ON_HOST;
        kg_forecast forecast = kg_speeds_forecast(NULL, work);
        kg_moving_note_forced(binding, &forecast);
        return KG_ON_DEVICE;
    }
    if (kg_settings.is_frozen) {
        kg_place place = kg_choices_frozen(site, work, kg_device_is_wanted());
        return place == KG_ON_DEVICE && !binding ? KG_ON_HOST : place;
    }
    if (record->runs_to_sit_out > 0) {
        record->runs_to_sit_out--;
        return KG_ON_HOST;
    }
    return choose_by_cost(site, binding, work);
}

kg_place kg_policy_choose(kg_site *site, const kg_binding *binding, const kg_work *work) {
    kg_learnt_recall(site->state);
    kg_place place = choose(site, binding, work);
    if (kg_settings.learns && !kg_settings.is_frozen)
        kg_choices_vote(site->state, work->cost.size, place);
    return place;
}

/* Whoever names a target has agreed to wait for it. */
bool kg_policy_may_go_on_meanwhile(void) {
    return kg_settings.policy == KG_POLICY_AUTO && !kg_settings.is_frozen &&
           kg_settings.target == KG_TARGET_AUTO;
}

double kg_policy_loss_at_home(kg_site *site, const kg_work *work) {
    kg_forecast forecast = kg_speeds_forecast(site->state, work);
    double loss = forecast.seconds[forecast.home] - forecast.seconds[KG_ON_DEVICE];
    return loss > 0 ? loss : 0;
}
