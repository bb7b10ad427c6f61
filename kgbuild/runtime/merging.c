#include "merging.h"

#include "device.h"
#include "merged_ptx.h"
#include "stopwatch.h"

#include <string.h>

enum {
    MOST_THIN_BLOCKS = 64,
    MOST_KERNELS = 64 /* their modules are never unloaded */
};
/* Seconds. */
#define COMPILING_AT_LEAST 10e-3
#define COMPILING_A_BYTE 2.5e-6

static int64_t first_described;

struct kg_mergeable {
    const kg_launch_facts *launch;
    const char *part;
    size_t buffer_count;
    struct {
        kg_buffer buffer;
        bool is_written;
    } buffers[];
};

static uint64_t block_count(const kg_launch_facts *launch) {
    return (uint64_t)launch->blocks[0] * launch->blocks[1] * launch->blocks[2];
}

bool kg_launch_is_thin(const kg_launch_facts *launch) {
    return block_count(launch) <= MOST_THIN_BLOCKS;
}

/* A copy, as the kernel's library may be unloaded. */
static const char *part_of(const kg_kernel *kernel, const kg_unit *unit) {
    static struct known_part {
        struct known_part *next;
        void *function;
        char *text;
    } *known;
    for (const struct known_part *each = known; each; each = each->next)
        if (each->function == kernel->state)
            return each->text;
    struct known_part *added = kg_new(sizeof *added);
    *added = (struct known_part){known, kernel->state, kg_ptx_part(unit->ptx, kernel->name)};
    return (known = added)->text;
}

/* A run's ranges bound what its kernels do with these arguments, whatever the data. */
static bool may_write(const kg_short_run *run, kg_buffer buffer) {
    bool is_listed = false;
    for (const kg_range *range = run->ranges; range < run->ranges + run->range_count; range++) {
        if (range->buffer != buffer)
            continue;
        if (range->flags & KG_RANGE_SCRATCH || range->write_begin < range->write_end)
            return true;
        is_listed = true;
    }
    return !is_listed;
}

const kg_mergeable *kg_merging_describe(const kg_launch_facts *launch, const kg_kernel *kernel,
                                        const kg_short_run *run) {
    bool is_wanted = kg_settings.trials == KG_TRY_AUTO || kg_settings.trials == KG_TRY_ALL;
    const char *part = is_wanted && kg_launch_is_thin(launch) ? part_of(kernel, run->unit) : NULL;
    if (!part || !launch->count)
        return NULL;
    first_described = first_described ? first_described : kg_nanoseconds();
    kg_mergeable *found = kg_new(sizeof *found + launch->count * sizeof *found->buffers);
    *found = (kg_mergeable){launch, part, 0};
    for (size_t slot = 0; slot < launch->count; slot++) {
        if (kernel->signature[slot] != 'p')
            continue;
        found->buffers[found->buffer_count].buffer = launch->arguments[slot];
        found->buffers[found->buffer_count++].is_written = may_write(run, launch->arguments[slot]);
    }
    return found;
}

static bool depend(const kg_mergeable *a, const kg_mergeable *b) {
    for (size_t i = 0; i < a->buffer_count; i++)
        for (size_t j = 0; j < b->buffer_count; j++)
            if (a->buffers[i].buffer == b->buffers[j].buffer &&
                (a->buffers[i].is_written || b->buffers[j].is_written))
                return true;
    return false;
}

/* Gives each of the first launches a lane, for as long as one kernel can do them. A launch shares
 * the lane of those that it depends on, and only a block's threads can wait for each other. */
static size_t lay_out(const kg_mergeable *const *launches, size_t count, size_t *lanes) {
    size_t taken = 0, arguments = 0;
    for (; taken < count && launches[taken]; taken++) {
        const kg_mergeable *next = launches[taken];
        if ((arguments += next->launch->count) > KG_MOST_MERGED_ARGUMENTS)
            break;
        lanes[taken] = taken;
        for (size_t earlier = 0; earlier < taken; earlier++) {
            if (!depend(launches[earlier], next))
                continue;
            if (block_count(launches[earlier]->launch) > 1 || block_count(next->launch) > 1 ||
                (lanes[taken] != taken && lanes[taken] != lanes[earlier]))
                return taken;
            lanes[taken] = lanes[earlier];
        }
    }
    return taken;
}

/* An exit or a fork waits for the compiler. So the program first runs for ten times as long. */
static bool has_earned(const kg_merged_launch *parts, size_t count) {
    double seconds = COMPILING_AT_LEAST;
    for (size_t index = 0; index < count; index++)
        seconds += COMPILING_A_BYTE * (double)strlen(parts[index].part);
    return 1e-9 * (double)(kg_nanoseconds() - first_described) > 10 * seconds;
}

/* False until it has been compiled. The function is null where it cannot be had. */
static bool find_kernel(const kg_merged_launch *parts, size_t count, void **function) {
    static struct made_kernel {
        kg_merged_launch *parts;
        size_t count;
        kg_side_job job;
        void *function;
    } kernels[MOST_KERNELS];
    struct made_kernel *each = kernels;
    size_t bytes = count * sizeof *parts;
    while (each < kernels + MOST_KERNELS && each->count &&
           (each->count != count || memcmp(each->parts, parts, bytes)))
        each++;
    bool must_wait = kg_settings.trials == KG_TRY_ALL;
    *function = NULL;
    if (each == kernels + MOST_KERNELS ||
        (!each->count && !must_wait && !kg_device_can_compile_aside()))
        return true;
    if (!each->count) {
        if (!must_wait && (kg_warm_up_has_side_job() || !has_earned(parts, count)))
            return false;
        each->parts = memcpy(kg_new(bytes), parts, bytes);
        each->count = count;
        each->job.code = kg_merged_ptx(parts, count);
        if (must_wait)
            kg_device_compile_now(&each->job);
        else if (!kg_device_compile_aside(&each->job))
            each->job.is_finished = true;
    }
    if (!each->job.is_finished)
        return false;
    if (each->job.code)
        each->function = kg_device_kernel_of(&each->job, KG_MERGED_NAME);
    *function = each->function;
    return true;
}

static bool merge_group(const kg_mergeable *const *launches, const size_t *lanes, size_t count,
                        kg_launch_facts *made, uint64_t *arguments) {
    kg_merged_launch parts[KG_LONGEST_SEQUENCE], *part = parts;
    *made = (kg_launch_facts){NULL, {0, 1, 1}, {KG_BLOCK_THREADS, 1, 1}, 0, arguments};
    for (size_t lane = 0; lane < count; lane++) {
        for (size_t index = lane; index < count; index++) {
            const kg_launch_facts *each = launches[index]->launch;
            if (lanes[index] != lane)
                continue;
            *part = (kg_merged_launch){launches[index]->part, {0}, each->threads[0], lane};
            memcpy(part++->blocks, each->blocks, sizeof each->blocks);
            made->blocks[0] += index == lane ? (unsigned)block_count(each) : 0;
            memcpy(arguments + made->count, each->arguments, each->count * sizeof *arguments);
            made->count += each->count;
        }
    }
    return find_kernel(parts, count, &made->function);
}

bool kg_merge(const kg_launch_facts *const *launches, const kg_mergeable *const *descriptions,
              size_t count, kg_merged *merged) {
    uint64_t *arguments = merged->arguments;
    merged->count = 0;
    for (size_t first = 0, taken; first < count; first += taken) {
        size_t lanes[KG_LONGEST_SEQUENCE];
        kg_launch_facts *made = &merged->made[first];
        taken = kg_max(lay_out(descriptions + first, count - first, lanes), 1);
        if (taken > 1 && !merge_group(descriptions + first, lanes, taken, made, arguments))
            return false;
        if (taken > 1 && made->function) {
            merged->launches[merged->count++] = made;
            arguments += made->count;
        } else {
            for (size_t index = first; index < first + taken; index++)
                merged->launches[merged->count++] = launches[index];
        }
    }
    return true;
}
