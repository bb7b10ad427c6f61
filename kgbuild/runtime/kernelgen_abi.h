/* What generated launchers and the launch runtime agree on.
 * kgbuild/codegen/abi.py mirrors these layouts: every field is 8 bytes wide.
 * No version may change these: a site starts with its unit, a unit with its version, and a launcher
 * calls kg_site_enter first, which declines for another version. */
#ifndef KERNELGEN_ABI_H
#define KERNELGEN_ABI_H

#include <stdint.h>

#define KG_ABI_VERSION 4

/* Every kernel runs in blocks of this many threads, laid out along x alone. A launch may ask for
 * fewer, in the upper half of its count of blocks along z. */
#define KG_BLOCK_THREADS 256
#define KG_MOST_BLOCKS_YZ 65535
#define KG_THREADS_IN(blocks_z) ((blocks_z) >> 32 ? (uint32_t)((blocks_z) >> 32) : KG_BLOCK_THREADS)

/* OpenCL promises only 1 KiB of parameters. There a kernel has none for an '=' of its signature.
 * If more than this many remain, it takes just its 'p's, and then a buffer with all the slots. */
#define KG_MOST_DIRECT_PARAMETERS 127

typedef struct kg_unit kg_unit;

/* Does one of `parts` equal shares of a launch. Its slots may go on beyond the signature. */
typedef void kg_cpu_function(const uint64_t *arguments, int64_t part, int64_t parts);

/* A function of glibc's vector maths library, for the runtime to find. */
typedef struct {
    const char *name;
    void *address;
} kg_cpu_import;

enum { KG_CPU_VERSIONS = 3 };

typedef struct {
    kg_cpu_function *versions[KG_CPU_VERSIONS]; /* on x86-64: baseline, AVX2 and AVX-512 */
    kg_cpu_import *imports;                     /* the unit's, up to one without a name */
    int64_t is_threaded;                        /* otherwise it is called once, for all the work */
} kg_cpu_kernel;

typedef struct {
    const char *name;
    /* A character for each parameter: 'p' a buffer, '=' the same buffer as the one before, 's' and
     * 'd' a real of 4 and 8 bytes, or an integer's size: '1', '2', '4' or '8'. A kernel whose blocks
     * may have any shape has 8-byte 'x', 'y' and 'z', the log2 of their threads along each, and
     * 'f' for the first block of a grid that takes several launches. */
    const char *signature;
    void *state; /* the runtime's; starts null */
    const kg_cpu_kernel *cpu; /* null where the target was not built, and in serial sites */
} kg_kernel;

enum {
    /* One thread does all the work: worth launching only to leave resident data in place. */
    KG_SITE_SERIAL = 1,
    /* After this site, the thread touches no array before it begins another site or calls
     * kg_settle. So what the site wrote to copied memory need not come back yet. */
    KG_SITE_FOLLOWED = 2,
    /* Launcher and host code take part in compare mode. */
    KG_SITE_COMPARABLE = 4,
    /* It reorders a sum of terms with either sign. */
    KG_SITE_MAY_CANCEL = 8,
    /* It abandons a run in which a NaN or an infinity arises. */
    KG_SITE_CHECKS_FLOATS = 16,
    /* A run that is too large comes back in batches: see batches.h. */
    KG_SITE_ENSEMBLE = 64,
    /* The build's settings exempt it from the cost model. */
    KG_SITE_FORCED = 256,
    /* It does the work of the members that follow it in the unit's table. Where it declines, host
     * code goes on to ask for each of them. */
    KG_SITE_JOINED = 2048,
    KG_SITE_MEMBER = 4096,
    /* It has no code for the CPU target, where its members or the sites in it do better. */
    KG_SITE_FOR_DEVICES = 8192
};

/* A further flag: the site is a kernel from another compiler, which foreign.c launches. Its first
 * variable has its name, and as `number` a thread's operations. The rest are its parameters, with
 * the types 'a' for an array that is only read and 'w' for another. Its signature ends in
 * KG_SIZES_FOLLOW: the further slots hold the threads of a block along x, y and z, the blocks
 * likewise, and kg_fibres_run. */
enum { KG_SITE_FOREIGN = 1024, KG_SIZES_FOLLOW = '#' };
/* Sites that call kg_compare_finish after a run on the host, which can therefore be timed. */
#define KG_SITE_REPORTS_END (KG_SITE_COMPARABLE | KG_SITE_FOREIGN)

/* One item of an output list. */
typedef struct {
    /* 'i', 'r' or 'l': one word, with the value in its low end; 'c': a word for each part of a
     * complex number; 's': constant text, and no word; 'v': text, as an address and a length;
     * 'j': the same, but joined with the text that follows; 'f': a unit to flush, in a record of
     * its own; 'x': the experiment that ends, with a kg_ending as size, and any code after it. */
    int64_t type;
    int64_t size; /* the kind, or the length of the text */
    const char *text;
} kg_item;

enum {
    /* Starts a WRITE statement. Other records add items to the one that is open. */
    KG_PRINT_BEGINS = 1,
    KG_PRINT_NO_ADVANCE = 2,
    KG_PRINT_UNFORMATTED = 4,
    /* The address and the length of the format follow the unit. */
    KG_PRINT_VARIABLE_FORMAT = 8
};

/* One kind of record in a log. Serial order is the lexicographic order of the signed keys, which
 * are unique; a key comes before those that it is a prefix of. */
typedef struct {
    int64_t flags;
    const char *file;
    int64_t line;
    const char *format; /* null: list-directed, or unformatted */
    int64_t format_length;
    int64_t key_count;
    int64_t item_count;
    const kg_item *items;
} kg_print;

/* A log is an array of int64_t. Before the first kernel its header is 0, 0 and the capacity. */
enum {
    /* A kernel stores a source line here to have the run undone and left to the host. */
    KG_LOG_ABANDONED,
    /* Words of records. Kernels add to it atomically, and store nothing beyond the capacity. */
    KG_LOG_USED,
    KG_LOG_CAPACITY,
    /* Each: an index into the site's `prints`, the keys, the unit if it begins, and the values. */
    KG_LOG_RECORDS
};

/* Added to such a line: a value there was not finite; the line may be another file's. */
#define KG_NOT_FINITE (INT64_C(1) << 32)
#define KG_MAY_BE_IN_CALLEE (INT64_C(1) << 33)

/* A variable that compare mode looks at. */
typedef struct {
    const char *name;
    int64_t type; /* 'i', 'r', 'l' or 'c' */
    int64_t size; /* the kind */
    int64_t rank;
    int64_t number; /* under which host code gives its value, or one of the following */
} kg_variable;

enum {
    KG_VARIABLE_IN_MEMORY = -1,
    KG_VARIABLE_OF_TERMS = -2, /* an array that is only read, to judge the rounding of sums by */
    KG_VARIABLE_ADDED = -3     /* likewise, one that is added to the compared array before it */
};

typedef struct {
    kg_unit *unit;
    const char *file;
    int64_t line;
    int64_t flags;
    /* Host code skips the launcher while a run's `size` is below *gate. Starts at 0. */
    int64_t *gate;
    int64_t kernel_count;
    kg_kernel *const *kernels; /* all that the site may launch; sites can share kernels */
    void *state;               /* the runtime's; starts null */
    int64_t print_count;
    const kg_print *prints;
    int64_t variable_count;
    const kg_variable *variables;
} kg_site;

/* Set in a positive gate where host code may take short cuts: a smaller run may go to its
 * procedure's twin, which has no launches, and the next site need not call kg_settle. */
#define KG_GATE_QUIET INT64_C(1)
/* Where a site's flags give a distance, the word that far after its gate holds a quiet gate's value,
 * and otherwise zero. A twin then needs only one comparison. */
#define KG_TO_TWIN_GATE(flags) ((flags) >> 32)

/* PTX that starts with this line has cubins after its final zero, from the next multiple of 16
 * bytes. Each follows 16 bytes that start with its size; a size of zero ends them. */
#define KG_MACHINE_CODE_MARK "// machine code follows\n"

/* Each object with sites puts one pointer to its unit in the section "kg_units". */
struct kg_unit {
    int64_t abi_version;
    const char *ptx;    /* null where the target was not built */
    const char *opencl; /* likewise */
    int64_t site_count;
    kg_site *sites;
    void *state; /* the runtime's; starts null */
};

/* Each large static variable or COMMON block puts one of these in the section "kg_statics".
 * The compiler asks for page alignment and pads `size` to whole pages, but a definition in an
 * object built without KernelGen can override both. COMMON blocks appear once for each object. */
typedef struct {
    char *address;
    int64_t size;
    int64_t declared_size; /* before padding */
} kg_static;

enum {
    /* Device-only memory of `end - begin` bytes, undefined at first; `begin` is null. */
    KG_RANGE_SCRATCH = 1,
    /* An assumed-size array under unknown subscripts: the range, and its written part if it has
     * one, reach to the end of the allocation that holds `begin`. Unknown allocation: decline. */
    KG_RANGE_OPEN_END = 2,
    /* With KG_RANGE_SCRATCH and no size, which is the runtime's choice: the run's one log. */
    KG_RANGE_LOG = 4,
    /* What kernels wrote here need not be undone when the run is abandoned: they never read it,
     * and the host is about to write the same, or to stop. */
    KG_RANGE_DISPOSABLE = 8,
    /* The range has gaps, which are known to be memory only inside one allocation. Else: decline. */
    KG_RANGE_ONE_ALLOCATION = 16,
    /* The range is an upper bound, and may go beyond memory that exists. Then: decline. */
    KG_RANGE_MAY_OVERHANG = 32
};

/* The bytes of one array that a run may touch. An empty range is unused, and gets any valid
 * buffer. Ranges may overlap; those that do must share a buffer. The written part lies inside the
 * range, and is only an upper bound: bytes in it that no kernel stores must keep their value. */
typedef struct {
    char *begin, *end;
    char *write_begin, *write_end;
    int64_t flags;
    uint64_t buffer; /* out: the value of a 'p' parameter */
    int64_t offset;  /* out: where `begin` lies in the buffer; equal to `begin` modulo 16 */
} kg_range;

/* Estimates for one run. An operation is an arithmetic instruction or a memory access. */
typedef struct {
    int64_t size;      /* what host code compares with the gate */
    double operations; /* in all */
    double span;       /* on the longest thread, summed over the launches */
    double launches;
} kg_cost;

typedef enum {
    KG_REFUSED_OVERLAP = 1,    /* a written array shares memory with another variable */
    KG_REFUSED_DEPENDENCE = 2, /* with these values the iterations depend on each other */
    KG_REFUSED_SHAPE = 3,      /* a subscript out of bounds, or a layout that kernels cannot use */
    KG_REFUSED_OUTPUT = 4,     /* the runtime's own: there is no Fortran library to print with */
    KG_REFUSED_ASSUMPTION = 5, /* a switch, a shape or a library is not what the kernels are for */
    KG_REFUSED_NARROW = 6      /* too few iterations, each with too much work for one block */
} kg_refusal;

typedef struct kg_run kg_run;

/* Launchers refer to these weakly, and decline where no runtime was linked.
 * Between begin and end a launcher touches no memory of the program. */

/* Around a launcher, whose own arithmetic must neither trap nor leave flags. The first gives the
 * floating-point state to restore, or -1 where only the host can work in that state. */
int64_t kg_site_enter(kg_site *site);
void kg_site_leave(int64_t floats);

/* Counts a run that the launcher itself left to the host. */
void kg_site_refuse(kg_site *site, int64_t refusal);

/* Where the allocation that holds an address begins and ends; 0 if that is not known. */
int64_t kg_allocation_begin(int64_t address);
int64_t kg_allocation_end(int64_t address);

/* Whether a launcher may read these bytes, which the program itself might not have done. */
int64_t kg_can_read(int64_t address, int64_t bytes);

/* Decides where the run goes. For the device, it loads the site's kernels, makes the ranges
 * current there and fills in their buffers. Null: the host runs the original code. */
kg_run *kg_site_begin(kg_site *site, kg_range *ranges, int64_t range_count, const kg_cost *cost);

/* Whether the run's kernels go to the CPU target. */
int64_t kg_run_is_on_cpu(const kg_run *run);

/* How many threads the CPU target would use where it is this process's target; 0 where a device
 * is, or may be. Cheap, and takes no lock. */
int64_t kg_cpu_threads(void);

/* Queues a kernel. Each argument has an 8-byte slot, with its value in the lowest addresses.
 * Block counts are at least 1; y and z are at most KG_MOST_BLOCKS_YZ. */
void kg_launch(kg_run *run, kg_kernel *kernel, int64_t blocks_x, int64_t blocks_y,
               int64_t blocks_z, const uint64_t *arguments);

/* Waits for the queued kernels, then copies the first bytes of a scratch range to the host. */
void kg_read_scratch(kg_run *run, const kg_range *scratch, void *destination, int64_t bytes);

/* Ends the run, with its kernels still queued unless it has a log, whose records it prints.
 * Returns 1, or 0 where no data has changed and the host must run the original code: the run was
 * abandoned, its output could not be kept, or the device failed. KG_RUN_COMPARED is like 0, but
 * the launcher must first call kg_compare_expect. */
enum { KG_RUN_DONE = 1, KG_RUN_COMPARED = 2 };
int64_t kg_site_end(kg_run *run);

/* Stores back what followed sites have left on the device. Cheap where there is nothing. */
void kg_settle(void);

/* Describes each of the site's variables in turn, starting with an address that is null where the
 * variable is absent or unused. For an array it is that of the element with the lowest subscripts
 * that may be written, and for each dimension the lowest, the highest and the stride in bytes
 * follow. For a scalar, a word for each part of the device's value follows. */
void kg_compare_expect(const int64_t *words);
#define KG_NO_UPPER_BOUND INT64_MAX

/* Host code calls these after the original code while the gate is negative: it gives the value of
 * each scalar that is wanted, and then finishes. */
enum { KG_GATE_COMPARING = -1 };
int64_t kg_compare_wants(const int64_t *gate, const int64_t *number);
void kg_compare_value(const int64_t *number, const void *value);
void kg_compare_finish(const int64_t *gate);

#endif
