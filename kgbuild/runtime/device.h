/* The one device of this process: choosing and opening it, its memory, and its failures.
 * A function that returns false has recorded the failure. */
#ifndef KG_DEVICE_H
#define KG_DEVICE_H

#include "backend.h"
#include "kernel_text.h"
#include "warm_up.h"

/* At start. False where no run can ever leave the host; a named target that is missing is fatal. */
bool kg_device_consider(void);
/* These three need no lock. */
bool kg_device_is_wanted(void);
bool kg_device_is_busy(void);
const char *kg_device_name(void);

bool kg_device_is_open(void);
/* There is no OpenCL C for them. Only where a device is wanted. */
bool kg_device_takes_foreign_kernels(void);
kg_target kg_device_target(void);
/* Prefers a target that the unit has code for. On failure the device is no longer wanted. */
bool kg_device_open(const kg_unit *unit);
/* Starts that in the background if it can. Returns whether it is under way. */
bool kg_device_open_in_background(void);
/* No more runs; data can still be fetched. */
void kg_device_retire(void);
/* In a forked child, where the parent's driver is unusable. */
void kg_device_disown(void);

/* The first failure, or null. After one, the device must be abandoned. */
const char *kg_device_failure(void);

/* Does nothing unless the unit is large, and has yet to be loaded. */
void kg_device_compile_in_background(const kg_unit *unit);
/* An error concerns only this site, unless a failure was recorded too. */
kg_error kg_device_load(kg_site *site);
/* Before the launches of a run. */
void kg_device_expect(const kg_cost *cost, kg_short_run run);
bool kg_device_expects_short_kernels(void);
bool kg_device_launch(const kg_kernel *kernel, const int64_t blocks[3], const uint64_t *arguments);
bool kg_device_wait(void);

/* Variants of a loaded kernel. One that cannot be had is no failure. */
const char *kg_device_code_of(const kg_unit *unit);
char *kg_device_kernel_text(const kg_unit *unit, const kg_kernel *kernel, const kg_edits *edits);
void kg_device_compile_now(kg_side_job *job);
bool kg_device_can_compile_aside(void);
bool kg_device_compile_aside(kg_side_job *job); /* false if it did not start */
/* Of a finished job, whose code it frees; null if that was rejected. */
void *kg_device_kernel_of(kg_side_job *job, const char *name);

/* For the profile, as in backend.h. These record no failure. */
bool kg_device_mark(void **mark);
bool kg_device_time_between(void *start, void *end, int64_t *nanoseconds);
/* Waits for marks where nothing else is queued, as no other wait may follow. */
void kg_device_pass_marks(void);
kg_kernel_facts kg_device_describe(const kg_kernel *kernel);
int64_t kg_device_peak_bandwidth(void);

/* The most that may be allocated, and how much of it is left. */
size_t kg_device_capacity(void);
size_t kg_device_room(void);
/* Returns 0 where there is no room, which is not a failure. */
kg_buffer kg_device_allocate(size_t bytes);
void kg_device_release(kg_buffer buffer, size_t bytes);

/* Of large transfers, as measured lately. Until then, and for memory that is not yet pinned: */
#define KG_FIRST_TRANSFER_OF_BYTE 0.1e-9
double kg_device_seconds_per_byte(void);
bool kg_device_upload(kg_buffer buffer, kg_rows rows, const void *source);
bool kg_device_download(kg_buffer buffer, kg_rows rows, void *destination);
/* Quicker for a few words, into memory that is not protected. */
bool kg_device_read(kg_buffer buffer, size_t offset, size_t bytes, void *destination);
bool kg_device_zero(kg_buffer buffer, size_t offset, size_t bytes);
bool kg_device_copy(kg_buffer to, size_t to_offset, kg_buffer from, size_t from_offset,
                    size_t bytes);

/* Being unable to pin or map is not a failure either. */
bool kg_device_can_pin(void);
bool kg_device_pin(kg_extent host);
void kg_device_unpin(kg_extent host);
kg_buffer kg_device_map(kg_extent host);
void kg_device_unmap(kg_extent host, kg_buffer buffer);

#endif
