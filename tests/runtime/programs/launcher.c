#include "launcher.h"

static const char opencl[] =
    "\n__kernel void affine(global char *out, long out_at, global char *in, long in_at,"
    " long count, long stride, uint scale, uint shift) {\n"
    "    long i = get_global_id(0);\n"
    "    if (i < count) ((global uint *)(out + out_at))[i * stride] =\n"
    "        scale * ((global uint *)(in + in_at))[i * stride] + shift + (uint)i;\n"
    "}\n"
    "kernel void sum(global char *out, long out_at, global char *in, long in_at, long count) {\n"
    "    uint total = 0;\n"
    "    if (get_global_id(0)) return;\n"
    "    for (long i = 0; i < count; i++) total += ((global uint *)(in + in_at))[i];\n"
    "    *(global uint *)(out + out_at) = total;\n"
    "}\n"
    "kernel void report(global char *out, long out_at, global char *in, long in_at, long count) {\n"
    "    global long *log = (global long *)(out + out_at), *words = (global long *)(in + in_at);\n"
    "    if (get_global_id(0)) return;\n"
    "    log[0] = words[0];\n"
    "    if ((log[1] += count) > log[2]) return;\n"
    "    for (long i = 0; i < count; i++) log[3 + i] = words[1 + i];\n"
    "}\n";

#define PTX_ARRAYS                                                                                 \
    ".param .u64 out, .param .u64 out_at, .param .u64 in, .param .u64 in_at, .param .u64 count"
#define PTX_PROLOGUE                                                                               \
    "{ .reg .u64 %o, %n, %c, %i, %t; .reg .u32 %v, %w, %x; .reg .pred %p;\n"                       \
    "ld.param.u64 %o, [out]; ld.param.u64 %t, [out_at]; add.u64 %o, %o, %t;\n"                     \
    "ld.param.u64 %n, [in]; ld.param.u64 %t, [in_at]; add.u64 %n, %n, %t;\n"                       \
    "ld.param.u64 %c, [count]; mov.u32 %v, %ctaid.x; mov.u32 %w, %tid.x; cvt.u64.u32 %i, %w;\n"    \
    "mad.wide.u32 %i, %v, 256, %i;\n"

static const char ptx[] =
    ".version 7.0\n.target sm_60\n.address_size 64\n"
    ".visible .entry affine(" PTX_ARRAYS ", .param .u64 stride, .param .u32 scale,\n"
    ".param .u32 shift)" PTX_PROLOGUE "setp.ge.u64 %p, %i, %c; @%p ret;\n"
    "ld.param.u64 %t, [stride]; mul.lo.u64 %t, %t, %i; shl.b64 %t, %t, 2;\n"
    "add.u64 %o, %o, %t; add.u64 %n, %n, %t; ld.global.u32 %v, [%n];\n"
    "ld.param.u32 %w, [scale]; ld.param.u32 %x, [shift]; mad.lo.u32 %v, %v, %w, %x;\n"
    "cvt.u32.u64 %w, %i; add.u32 %v, %v, %w; st.global.u32 [%o], %v; ret; }\n"
    ".visible .entry sum(" PTX_ARRAYS ")" PTX_PROLOGUE "setp.ne.u64 %p, %i, 0; @%p ret;\n"
    "mov.u32 %v, 0;\n"
    "next: ld.global.u32 %w, [%n]; add.u32 %v, %v, %w; add.u64 %n, %n, 4; sub.u64 %c, %c, 1;\n"
    "setp.ne.u64 %p, %c, 0; @%p bra next; st.global.u32 [%o], %v; ret; }\n"
    ".visible .entry report(" PTX_ARRAYS ")" PTX_PROLOGUE "setp.ne.u64 %p, %i, 0; @%p ret;\n"
    "ld.global.u64 %t, [%n]; st.global.u64 [%o], %t;\n"
    "ld.global.u64 %t, [%o+8]; add.u64 %t, %t, %c; st.global.u64 [%o+8], %t;\n"
    "ld.global.u64 %i, [%o+16]; setp.gt.u64 %p, %t, %i; @%p ret;\n"
    "more: setp.eq.u64 %p, %c, 0; @%p ret; ld.global.u64 %t, [%n+8]; st.global.u64 [%o+24], %t;\n"
    "add.u64 %n, %n, 8; add.u64 %o, %o, 8; sub.u64 %c, %c, 1; bra more; }\n";

#ifndef SITE_FILE
#define SITE_FILE "model.f90"
#endif

static kg_kernel affine_kernel = {.name = "affine", .signature = "p8p88844"};
static kg_kernel sum_kernel = {.name = "sum", .signature = "p8p88"};
static kg_kernel report_kernel = {.name = "report", .signature = "p8p88"};
static kg_kernel *const kernels[] = {&affine_kernel, &sum_kernel, &report_kernel};
static int64_t gates[SITE_COUNT];
static kg_unit unit = {KG_ABI_VERSION, ptx, opencl, SITE_COUNT, sites, NULL};
__attribute__((used, section("kg_units"))) static kg_unit *listed_unit = &unit;

kg_site sites[] = {
    {&unit, SITE_FILE, 10, 0, &gates[0], 1, .kernels = kernels},
    {&unit, SITE_FILE, 20, KG_SITE_SERIAL, &gates[1], 1, .kernels = kernels},
    {&unit, SITE_FILE, 30, 0, &gates[2], 1, .kernels = kernels + 1},
    {&unit, "odd \"name\\\t\xe9\xc3\xa9.f90", 40, 0, &gates[3], 1, .kernels = kernels},
    {&unit, SITE_FILE, 50, KG_SITE_FOLLOWED, &gates[4], 1, .kernels = kernels},
    {&unit, SITE_FILE, 60, 0, &gates[5], 3, .kernels = kernels}};

static kg_range range_of(const word *first, size_t words, size_t overhang, bool written,
                         int64_t flags) {
    char *begin = (char *)((uintptr_t)first - overhang * sizeof(word));
    char *end = (char *)((uintptr_t)first + (words + overhang) * sizeof(word));
    if (flags & KG_RANGE_OPEN_END)
        end = begin + 1;
    return (kg_range){begin, end, written ? begin : NULL, written ? end : NULL, flags, 0, 0};
}

static bool gate_is_shut(const kg_site *site, size_t size) {
    return (int64_t)size < __atomic_load_n(site->gate, __ATOMIC_RELAXED);
}

static void launch_part(kg_run *run, const loop *work, const kg_range *ranges, size_t first,
                        size_t count) {
    uint64_t skipped = (work->overhang + first * work->stride) * sizeof(word);
    uint64_t arguments[] = {ranges[0].buffer, (uint64_t)ranges[0].offset + skipped,
                            ranges[1].buffer, (uint64_t)ranges[1].offset + skipped,
                            count,            work->stride,
                            work->scale,      work->shift + first};
    kg_launch(run, &affine_kernel, (int64_t)count / KG_BLOCK_THREADS + 1, 1, 1, arguments);
}

bool launch_loop(loop work) {
    kg_site *site = &sites[work.site];
    if (gate_is_shut(site, work.count))
        return false;
    work.stride += !work.stride;
    size_t words = (work.count - 1) * work.stride + 1;
    kg_range ranges[] = {range_of(work.out, words, work.overhang, true, work.range_flags),
                         range_of(work.in, words, work.overhang, false, work.range_flags),
                         {0},
                         {.flags = KG_RANGE_SCRATCH | KG_RANGE_LOG},
                         range_of((word *)work.report, 2 + 2 * work.report_words, 0, false, 0)};
    double each = work.operations_each ? work.operations_each : 8;
    double operations = each * (double)work.count;
    double span = site->flags & KG_SITE_SERIAL ? operations : each;
    kg_cost cost = {(int64_t)work.count, operations, span, 1};
    kg_run *run = kg_site_begin(site, ranges, work.report ? 5 : 3, &cost);
    if (!run)
        return false;
    CHECK(ranges[2].buffer && ((uintptr_t)ranges[0].begin - (uint64_t)ranges[0].offset) % 16 == 0);
    size_t half = work.site == TWO_KERNEL_SITE ? work.count / 2 : 0;
    if (half)
        launch_part(run, &work, ranges, 0, half);
    launch_part(run, &work, ranges, half, work.count - half);
    if (work.report) {
        uint64_t arguments[] = {ranges[3].buffer, (uint64_t)ranges[3].offset, ranges[4].buffer,
                                (uint64_t)ranges[4].offset, work.report_words};
        kg_launch(run, &report_kernel, 1, 1, 1, arguments);
    }
    return kg_site_end(run);
}

bool run_loop(loop work) {
    if (launch_loop(work))
        return true;
    kg_settle();
    for (size_t index = 0, at = 0; index < work.count; index++, at += work.stride + !work.stride)
        work.out[at] = (work.scale ? work.scale * work.in[at] : 0) + work.shift + (word)index;
    return false;
}

word sum(const word *in, size_t count) {
    word total = 0;
    kg_range ranges[] = {{.end = (char *)sizeof total, .flags = KG_RANGE_SCRATCH},
                         range_of(in, count, 0, false, 0)};
    kg_cost cost = {(int64_t)count, 2 * (double)count, 20, 1};
    kg_site *site = &sites[SUM_SITE];
    kg_run *run = gate_is_shut(site, count) ? NULL : kg_site_begin(site, ranges, 2, &cost);
    if (run) {
        uint64_t arguments[] = {ranges[0].buffer, (uint64_t)ranges[0].offset, ranges[1].buffer,
                                (uint64_t)ranges[1].offset, count};
        kg_launch(run, &sum_kernel, 1, 1, 1, arguments);
        kg_read_scratch(run, &ranges[0], &total, sizeof total);
        if (kg_site_end(run))
            return total;
    }
    kg_settle();
    total = 0;
    for (size_t index = 0; index < count; index++)
        total += in[index];
    return total;
}
