#include "pace.h"

#include "stopwatch.h"

/* Seconds. */
#define LONGEST_BARRED_RUN 1e-3 /* a longer one gains more than refilling a cache costs */
#define SHORTEST_LAP 1e-3
#define WAKING_THE_THREADS 0.2e-3
#define CLEARLY_FASTER 0.97
enum { WINS_TO_BAR = 3, WINS_TO_LIFT = 2, FIRST_PATIENCE = 16, MOST_PATIENCE = 1 << 20 };
enum { FIRST_TRIAL_AFTER = 8, TRIAL_AFTER = 128 }; /* times what a trial loses */

/* A lap begins and ends at runs of one site, so that two laps are likely to hold the same work. */
typedef struct {
    int64_t start, runs;
    double operations, seconds;
    double on_host, on_threads; /* forecasts for the short runs that threads would take */
} lap;

/* A trial is two laps the other way. The first only lets the data settle. */
static enum { USUAL, SETTLING, TRYING } stage;
static lap current, usual;
static const kg_site *marker;
static int64_t runs_since_marker, patience = FIRST_PATIENCE;
static bool is_barred;
static int wins, trial_after = FIRST_TRIAL_AFTER;
static double seconds_to_trial;

static double least(double a, double b) { return a < b ? a : b; }
static double most(double a, double b) { return a > b ? a : b; }

/* Threads cannot cost the rest of the program more than the time that it takes. */
static bool is_in_doubt(void) {
    double gain = current.on_host - current.on_threads, rest = current.seconds - current.on_threads;
    return gain > 0 && (is_barred || rest > gain);
}

static void conclude_trial(void) {
    bool is_like = current.runs == usual.runs && current.operations < 1.02 * usual.operations &&
                   usual.operations < 1.02 * current.operations;
    wins = is_like && current.seconds < CLEARLY_FASTER * usual.seconds ? wins + 1 : 0;
    /* More than this is likelier to be something else that the program did just then. */
    double lost = least(current.seconds - usual.seconds, usual.on_host);
    double loss = WAKING_THE_THREADS + 2 * most(lost, usual.on_host / 8);
    if (wins == (is_barred ? WINS_TO_LIFT : WINS_TO_BAR)) {
        is_barred = !is_barred;
        wins = 0;
        trial_after = TRIAL_AFTER / 4; /* several trials have just agreed */
        kg_note(is_barred ? "threads slow the host's own code down; keeping short runs off them"
                          : "threads take short runs again");
    }
    if (!wins) {
        seconds_to_trial = trial_after * loss;
        trial_after *= trial_after < TRIAL_AFTER ? 4 : 1;
    }
}

static void end_lap_if_due(void) {
    if (stage == TRYING && current.runs < usual.runs)
        return;
    int64_t now = kg_nanoseconds();
    current.seconds = 1e-9 * (double)(now - current.start);
    if (stage != TRYING && current.seconds < SHORTEST_LAP)
        return;
    if (stage == TRYING) {
        conclude_trial();
        stage = USUAL;
    } else if (stage == SETTLING) {
        stage = TRYING;
    } else {
        /* The lap after a trial is no measure, as the data is settling again. */
        bool was_due = seconds_to_trial < 0;
        seconds_to_trial = most(seconds_to_trial, 0) - current.seconds;
        if (was_due && is_in_doubt()) {
            usual = current;
            seconds_to_trial = 0;
            stage = SETTLING;
        }
    }
    current = (lap){.start = now};
}

bool kg_pace_bars_threads(const kg_site *site, const kg_work *work, const kg_forecast *forecast) {
    bool is_short = forecast->home == KG_ON_CPU && work->threads > 1 &&
                    forecast->seconds[KG_ON_HOST] < LONGEST_BARRED_RUN;
    if (site == marker) {
        runs_since_marker = 0;
        end_lap_if_due();
    } else if (is_short && (!marker || runs_since_marker > patience)) {
        patience *= patience < MOST_PATIENCE ? 2 : 1;
        marker = site;
        runs_since_marker = wins = 0;
        stage = USUAL;
        current = (lap){.start = kg_nanoseconds()};
    }
    runs_since_marker++;
    current.runs++;
    current.operations += work->cost.operations;
    if (!is_short)
        return false;
    current.on_host += forecast->seconds[KG_ON_HOST];
    current.on_threads += forecast->seconds[KG_ON_CPU];
    return is_barred == (stage == USUAL);
}
