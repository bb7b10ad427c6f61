#include "speeds.h"

/* Seconds. */
#define HOST_OPERATION 0.3e-9
#define DEVICE_OPERATION 1e-12
#define DEVICE_LAUNCH 4e-6
#define CPU_LAUNCH 1.5e-6
#define SAVED_BYTE 0.2e-9
#define LONG_RUN 1e-3 /* beside which the threads' overheads are nothing */
#define SHORTEST_TIMED 0.25e-6 /* by the model: a loop that strides can take fifty times as long */
#define SHORTEST_TIMED_ON_DEVICE 50e-6

/* Threads also cost the host's later code some of its cache, which no timing of theirs shows. */
#define CPU_MARGIN 1.15
/* Vectorised loops in the cache are several times faster than the model's. */
#define HOST_MAY_BE_FASTER_BY 4
#define COLD_MAY_BE_SLOWER_BY 3
enum { FIRST_SAMPLES = 3, HOST_RUNS_PER_SAMPLE = 16, CLASSES_THAT_LEND = 2 };
enum { TRIAL_RUNS = 3, FIRST_TRIAL_AFTER = 16, TRIAL_AFTER = 100 }; /* times what a trial loses */

static double least(double a, double b) { return a < b ? a : b; }
static double most(double a, double b) { return a > b ? a : b; }

kg_speeds *kg_speeds_of(kg_site_record *record) {
    if (!record->speeds) {
        record->speeds = kg_new(sizeof(kg_speeds));
        for (int class = 0; class < KG_WORK_CLASSES; class++)
            record->speeds->history[class].last = record->speeds->history[class].on_trial =
                KG_NOWHERE;
    }
    return record->speeds;
}

static int class_of(const kg_work *work) {
    uint64_t units = (uint64_t)least(most(work->cost.operations / 1024, 1), 1e18);
    return (int)kg_min((size_t)(63 - __builtin_clzll(units)), KG_WORK_CLASSES - 1);
}

/* Measurement corrects `varying`. */
typedef struct {
    double fixed, varying;
} model;

static model model_of(const kg_work *work, kg_place place) {
    const kg_cost *cost = &work->cost;
    /* Where there are fewer threads than usual, what matters is whether more would pay. */
    double threads = most(work->threads, 2);
    if (place == KG_ON_HOST)
        return (model){0, cost->operations * HOST_OPERATION};
    if (place == KG_ON_CPU)
        return (model){cost->launches * CPU_LAUNCH + (double)work->saved_bytes * SAVED_BYTE / threads,
                       most(cost->operations / threads, cost->span) * HOST_OPERATION};
    return (model){cost->launches * DEVICE_LAUNCH, most(cost->operations * DEVICE_OPERATION,
                                                        cost->span * KG_DEVICE_THREAD_OPERATION)};
}

/* From the nearest class that has one; 0 if none has. */
static double measured_factor(const kg_speeds *speeds, int class, kg_place place) {
    for (int step = 0; speeds && step <= 2 * CLASSES_THAT_LEND; step++) {
        int near = class + (step % 2 ? (step + 1) / 2 : -step / 2);
        if (near >= 0 && near < KG_WORK_CLASSES && speeds->of[near][place].factor > 0)
            return speeds->of[near][place].factor;
    }
    return 0;
}

static double seconds_at(const kg_work *work, kg_place place, double factor) {
    model parts = model_of(work, place);
    return parts.fixed + factor * parts.varying;
}

kg_forecast kg_speeds_forecast(kg_site_record *record, const kg_work *work) {
    kg_forecast forecast;
    double factors[KG_PLACE_COUNT];
    for (int place = 0; place < KG_PLACE_COUNT; place++) {
        factors[place] = measured_factor(record ? record->speeds : NULL, class_of(work), place);
        if (!(forecast.is_measured[place] = factors[place] > 0))
            factors[place] = place == KG_ON_CPU ? factors[KG_ON_HOST] : 1;
        forecast.seconds[place] = seconds_at(work, place, factors[place]);
    }
    if (!forecast.is_measured[KG_ON_HOST] && forecast.is_measured[KG_ON_CPU] &&
        forecast.seconds[KG_ON_CPU] > LONG_RUN)
        forecast.seconds[KG_ON_HOST] = most(forecast.seconds[KG_ON_HOST],
                                            forecast.seconds[KG_ON_CPU] * most(work->threads / 2, 1.3));
    bool threads_win = CPU_MARGIN * forecast.seconds[KG_ON_CPU] < forecast.seconds[KG_ON_HOST];
    forecast.home = work->threads && threads_win ? KG_ON_CPU : KG_ON_HOST;
    return forecast;
}

static bool threads_could_win(const kg_work *work, const kg_forecast *forecast) {
    double host = forecast->seconds[KG_ON_HOST];
    return CPU_MARGIN * seconds_at(work, KG_ON_CPU, host / model_of(work, KG_ON_HOST).varying) < host;
}

kg_place kg_speeds_home_or_trial(kg_site_record *record, const kg_work *work,
                                 const kg_forecast *forecast) {
    kg_place home = forecast->home, other = home == KG_ON_HOST ? KG_ON_CPU : KG_ON_HOST;
    if (work->threads < 2)
        return KG_ON_HOST;
    if (other == KG_ON_CPU ? !threads_could_win(work, forecast)
                           : !(record->site->flags & KG_SITE_REPORTS_END)) /* it cannot be timed */
        return home;
    __auto_type history = &kg_speeds_of(record)->history[class_of(work)];
    double usual = forecast->seconds[home], tried = forecast->seconds[other];
    if (history->trial_runs > 0 && history->on_trial == other && tried < 4 * usual) {
        history->trial_runs--;
        return other;
    }
    bool is_first = history->on_trial == KG_NOWHERE && usual < LONG_RUN;
    if (is_first && !forecast->is_measured[other])
        tried /= HOST_MAY_BE_FASTER_BY;
    double loss = TRIAL_RUNS * most(tried - usual, usual / 4);
    history->trial_runs = 0;
    history->seconds_since_trial += usual;
    if (history->seconds_since_trial < (is_first ? FIRST_TRIAL_AFTER : TRIAL_AFTER) * loss)
        return home;
    history->seconds_since_trial = 0;
    history->trial_runs = TRIAL_RUNS - 1;
    return history->on_trial = other;
}

/* Timing the device empties its queue, and so is rare. */
static bool is_due(kg_place place, int64_t earlier_runs) {
    if (place == KG_ON_CPU || earlier_runs <= FIRST_SAMPLES)
        return true;
    if (place == KG_ON_HOST)
        return earlier_runs % HOST_RUNS_PER_SAMPLE == 0;
    return earlier_runs >= 64 && !(earlier_runs & (earlier_runs - 1));
}

kg_timing kg_speeds_note_run(kg_site_record *record, const kg_work *work, kg_place place) {
    double longest = most(model_of(work, KG_ON_HOST).varying, model_of(work, place).varying);
    if (longest < (place == KG_ON_DEVICE ? SHORTEST_TIMED_ON_DEVICE : SHORTEST_TIMED))
        return KG_UNTIMED;
    __auto_type history = &kg_speeds_of(record)->history[class_of(work)];
    bool is_cold = history->last != place;
    bool is_on_trial = history->on_trial == place && history->seconds_since_trial == 0;
    history->last = place;
    if (!is_due(place, history->runs[place]++) && !is_on_trial)
        return KG_UNTIMED;
    return is_cold ? KG_TIMED_COLD : KG_TIMED;
}

void kg_speeds_note_time(kg_site_record *record, const kg_work *work, kg_place place,
                         kg_timing timing, double seconds) {
    kg_speed *speed = &kg_speeds_of(record)->of[class_of(work)][place];
    model parts = model_of(work, place);
    seconds -= parts.fixed + (place == KG_ON_DEVICE ? 2 * KG_DEVICE_WAIT : 0);
    double sample = least(most(seconds / parts.varying, 0.01), 1e6), factor = speed->factor;
    if (timing == KG_TIMED_COLD) {
        if (seconds + parts.fixed < kg_speeds_forecast(record, work).seconds[place])
            speed->factor = (float)sample;
        else if (place == KG_ON_HOST && factor == 0)
            speed->factor = (float)most(sample / COLD_MAY_BE_SLOWER_BY, least(sample, 1));
        return;
    }
    /* Noise only adds, so the first samples give their least. Later ones follow slow changes. */
    if (speed->samples == 0 || (speed->samples < FIRST_SAMPLES && sample < factor))
        factor = sample;
    else if (speed->samples >= FIRST_SAMPLES)
        factor += (least(sample, 3 * factor) - factor) / (sample < factor / 2 ? 2 : 8);
    speed->factor = (float)factor;
    speed->samples += speed->samples < FIRST_SAMPLES;
}
