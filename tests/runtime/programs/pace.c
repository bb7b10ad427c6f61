/* A program on a pretended clock: each step is a site and some host code. Prints the share of the
 * time that each half of the run took over the better choice's, for the arguments
 * HOST_CODE_US EXTRA_AFTER_THREADS_US SECOND_HALF_EXTRA_US NOISE_US. */
#include "pace.h"

#include <stdio.h>
#include <stdlib.h>

enum { STEPS = 20000 };
static const double ON_HOST = 40e-6, ON_THREADS = 10e-6;
static double now;

int64_t kg_nanoseconds(void) { return (int64_t)(1e9 * now); }
void kg_note(const char *format, ...) { (void)format; }

int main(int count, char **words) {
    static const kg_site first, site;
    const kg_work work = {.cost.operations = 1e5, .threads = 8};
    const kg_forecast forecast = {.seconds = {ON_HOST, ON_THREADS}, .home = KG_ON_CPU};
    if (count != 5)
        return 1;
    kg_pace_bars_threads(&first, &work, &forecast); /* which never runs again */
    for (int half = 0; half < 2; half++) {
        double extra = 1e-6 * atof(words[2 + half]), start = now, best = 0;
        for (int step = 0; step < STEPS; step++) {
            double rest = 1e-6 * (atof(words[1]) + (rand() % 20 ? 0 : atof(words[4])));
            now += rest + (kg_pace_bars_threads(&site, &work, &forecast) ? ON_HOST : ON_THREADS + extra);
            best += rest + (ON_HOST < ON_THREADS + extra ? ON_HOST : ON_THREADS + extra);
        }
        printf("%f\n", (now - start) / best);
    }
}
