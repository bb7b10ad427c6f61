/* An entry is a header, its key and the binary. The key is the back end's description of its
 * compiler, and the code. Its hash only names the file: the whole of it is compared. */
#include "code_cache.h"

#include "cache_folder.h"
#include "identity.h"

#include <errno.h>
#include <string.h>

#define MAGIC "KernelGen binary"
enum { FORMAT_VERSION = 1 };

typedef struct {
    char magic[16];
    uint64_t version;
    uint64_t compiler_bytes, code_bytes, binary_bytes;
    uint64_t checksum; /* of the binary */
} header;

typedef struct {
    char compiler[KG_COMPILER_TEXT_BYTES];
    const char *code;
    size_t compiler_bytes, code_bytes;
    uint64_t hash;
} key;

static header header_of(const key *wanted, kg_bytes binary) {
    header made = {.version = FORMAT_VERSION,
                   .compiler_bytes = wanted->compiler_bytes,
                   .code_bytes = wanted->code_bytes,
                   .binary_bytes = binary.count,
                   .checksum = kg_hash(0, binary.start, binary.count)};
    memcpy(made.magic, MAGIC, sizeof made.magic);
    return made;
}

/* Drivers read a binary's fields in place. */
static size_t start_of_binary(const key *wanted) {
    return kg_round_up(sizeof(header) + wanted->compiler_bytes + wanted->code_bytes, 64);
}

static kg_error load_entry(const kg_backend *backend, const key *wanted, kg_bytes entry,
                           void **module) {
    size_t offset = start_of_binary(wanted);
    if (entry.count <= offset)
        return "it is too short";
    kg_bytes binary = {entry.start + offset, entry.count - offset};
    header expected = header_of(wanted, binary);
    const char *compiler = entry.start + sizeof expected;
    if (memcmp(entry.start, &expected, sizeof expected) ||
        memcmp(compiler, wanted->compiler, wanted->compiler_bytes) ||
        memcmp(compiler + wanted->compiler_bytes, wanted->code, wanted->code_bytes))
        return "it is damaged, or for other code";
    return backend->load_binary(binary, module);
}

static bool recall(const kg_backend *backend, const key *wanted, void **module) {
    kg_bytes entry = kg_cache_folder_read(wanted->hash);
    if (!entry.start)
        return false;
    kg_error error = load_entry(backend, wanted, entry, module);
    kg_bytes_free(entry);
    if (error)
        kg_note("ignoring an entry of the code cache: %s", error);
    else
        kg_note("loaded code from the cache");
    return !error;
}

static void store(const key *wanted, kg_bytes binary) {
    size_t offset = start_of_binary(wanted);
    kg_bytes entry = kg_bytes_new(offset + binary.count);
    if (!entry.start)
        return;
    header made = header_of(wanted, binary);
    char *next = mempcpy(entry.start, &made, sizeof made);
    memcpy(mempcpy(next, wanted->compiler, wanted->compiler_bytes), wanted->code, wanted->code_bytes);
    memcpy(entry.start + offset, binary.start, binary.count);
    if (kg_cache_folder_write(wanted->hash, entry))
        kg_note("kept code in the cache");
    else
        kg_note("cannot keep code in %s: %s", kg_settings.code_cache.folder, strerror(errno));
    kg_bytes_free(entry);
}

static bool compile_and_store(const kg_backend *backend, const key *wanted, void **module) {
    if (!kg_cache_folder_prepare(wanted->hash)) {
        kg_note("cannot keep code in %s: %s", kg_settings.code_cache.folder, strerror(errno));
        return false;
    }
    kg_bytes binary = {0};
    kg_error error = backend->make_binary(wanted->code, module, &binary);
    if (error)
        kg_note("cannot get a binary for the code cache: %s", error);
    else
        store(wanted, binary);
    kg_bytes_free(binary);
    return !error;
}

static bool make_key(const kg_backend *backend, const char *code, key *made) {
    kg_error error = backend->describe_compiler(made->compiler);
    if (error) {
        kg_note("not using the code cache: %s", error);
        return false;
    }
    made->code = code;
    made->compiler_bytes = strlen(made->compiler);
    made->code_bytes = strlen(code);
    made->hash = kg_hash(FORMAT_VERSION, made->compiler, made->compiler_bytes);
    made->hash = kg_hash(made->hash, code, made->code_bytes);
    return true;
}

void *kg_code_cache_module(const kg_backend *backend, const char *code) {
    void *module = NULL;
    key wanted;
    if (kg_settings.code_cache.folder && make_key(backend, code, &wanted) &&
        (recall(backend, &wanted, &module) || compile_and_store(backend, &wanted, &module)))
        return module;
    return backend->load_module(code, &module) ? NULL : module;
}
