/* libgcmcrypt: gcmcrypt's file format, and AES-GCM on its kernels. C99 or C++. See libgcmcrypt(3).
 *
 * The library never prints, prompts, exits, handles a signal or runs a program. Of the environment it reads
 * only GCMCRYPT_KERNEL.
 *
 * A null pointer is GCMCRYPT_E_USAGE, unless it is an error, options, a context, or data of size 0.
 * Each _free function accepts NULL and wipes the object's keys; no call on that object may be running.
 *
 * A child of fork() can use all that it inherits but streams. fork() waits until other threads' calls have
 * returned or are in a callback, so a signal handler that may have interrupted a call must use _Fork(). */
#ifndef GCMCRYPT_H
#define GCMCRYPT_H

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define GCMCRYPT_API __attribute__((visibility("default")))
#else
#define GCMCRYPT_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* The most stack that a call needs, apart from its callback's. With no post-quantum key, half is enough. */
#define GCMCRYPT_STACK_SIZE 65536

/* The command's exit codes. More may come. */
typedef enum {
  GCMCRYPT_OK = 0,
  GCMCRYPT_E_SYSTEM = 1,    /* a callback failed, or memory ran out */
  GCMCRYPT_E_USAGE = 2,     /* a bad argument or key, or a call out of order */
  GCMCRYPT_E_WRONG_KEY = 3, /* no given key opens the file */
  GCMCRYPT_E_DAMAGED = 4,   /* damaged, truncated, tampered with, or not in this format */
  GCMCRYPT_E_SENDER = 5     /* not shown to come from a trusted sender */
} gcmcrypt_status;

/* The caller's own, or NULL. It is filled on failure, and untouched otherwise. */
typedef struct {
  int system_errno;  /* 0 unless a callback or the system gave one */
  char message[252]; /* one line of UTF-8, for people, with no secret in it */
} gcmcrypt_error;

/* Such as "1.2.0". */
GCMCRYPT_API const char* gcmcrypt_version(void);
/* Such as "avx2". It is "" if GCMCRYPT_KERNEL names none that works here, and then nothing is encrypted. */
GCMCRYPT_API const char* gcmcrypt_kernel(void);

/* ---- Keys ---- */

typedef enum {
  GCMCRYPT_KEY_X25519 = 1,
  GCMCRYPT_KEY_POST_QUANTUM = 2,
  GCMCRYPT_KEY_SHARED = 3
} gcmcrypt_key_kind;

/* Room for the text of one key of these kinds, public or secret. */
#define GCMCRYPT_KEY_TEXT_SIZE 2048

/* Makes a new secret key of a gcmcrypt_key_kind. `text` gets its key file: one line, and a NUL. */
GCMCRYPT_API gcmcrypt_status gcmcrypt_keygen(int kind, char* text, size_t capacity, gcmcrypt_error* error);

/* Who can read what is written, or what a reader tries. In writing, a secret key stands for its public half;
 * in reading, a public key is passed over. Threads may share a set once it is filled. Options, streams and
 * readers copy what they need, so it can be freed before them. A failed call leaves it as it was. */
typedef struct gcmcrypt_keys gcmcrypt_keys;

/* NULL if memory ran out. */
GCMCRYPT_API gcmcrypt_keys* gcmcrypt_keys_new(void);
/* `text` is the bytes of a key or recipients file, as the command reads them, with at least one key. Among
 * usable SSH keys, those of other types are passed over. A plugin's key, or an SSH key that has a passphrase,
 * is GCMCRYPT_E_USAGE. */
GCMCRYPT_API gcmcrypt_status gcmcrypt_keys_add(gcmcrypt_keys* keys, const void* text, size_t size,
                                               gcmcrypt_error* error);
/* The same for a key file that gcmcrypt has locked. The passphrase itself does not join the set. */
GCMCRYPT_API gcmcrypt_status gcmcrypt_keys_add_locked(gcmcrypt_keys* keys, const void* text, size_t size,
                                                      const char* passphrase, size_t passphrase_size,
                                                      gcmcrypt_error* error);
/* A line for each key that was passed over in the last file added, or "". Show them, since those keys' owners
 * cannot read what is written. The text lasts until the set is changed or freed. */
GCMCRYPT_API const char* gcmcrypt_keys_passed_over(const gcmcrypt_keys* keys);
/* UTF-8, taken whole: a line ending would be part of it. A set has at most one. */
GCMCRYPT_API gcmcrypt_status gcmcrypt_keys_add_passphrase(gcmcrypt_keys* keys, const char* passphrase,
                                                          size_t size, gcmcrypt_error* error);
/* `text` gets a recipients file and a NUL: a line for each key that is, or has, a public key. */
GCMCRYPT_API gcmcrypt_status gcmcrypt_keys_public(const gcmcrypt_keys* keys, char* text, size_t capacity,
                                                  gcmcrypt_error* error);
GCMCRYPT_API void gcmcrypt_keys_free(gcmcrypt_keys* keys);

/* ---- Options ---- */

/* Shared and copied as a set of keys is. Each setter replaces what it set before. Writing ignores what is
 * for reading, and the reverse. */
typedef struct gcmcrypt_options gcmcrypt_options;

enum {
  GCMCRYPT_ARMOR = 1,            /* writing: text. Decrypting recognises it unasked */
  GCMCRYPT_HIDE_RECIPIENTS = 2,  /* writing: do not list the public keys, even to readers */
  GCMCRYPT_ALLOW_COSTLY_KDF = 4, /* reading: run an Argon2 of over 1 GiB, or 16 GiB across its passes */
  GCMCRYPT_TRUST_READERS = 8 /* reading, with gcmcrypt_options_set_from(): trust all of a file's readers */
};

/* NULL if memory ran out. */
GCMCRYPT_API gcmcrypt_options* gcmcrypt_options_new(void);
/* An unknown flag is GCMCRYPT_E_USAGE. */
GCMCRYPT_API gcmcrypt_status gcmcrypt_options_set_flags(gcmcrypt_options* options, unsigned flags,
                                                        gcmcrypt_error* error);
/* Writing: what each guess at the passphrase costs. At least 1 pass and 8 KiB; by default 3 and 256 MiB. */
GCMCRYPT_API gcmcrypt_status gcmcrypt_options_set_argon2_cost(gcmcrypt_options* options, uint32_t passes,
                                                              uint32_t memory_kib, gcmcrypt_error* error);
/* Writing: the one secret X25519, SSH or post-quantum key that vouches for the file. It does not become a
 * reader. */
GCMCRYPT_API gcmcrypt_status gcmcrypt_options_set_sender(gcmcrypt_options* options,
                                                         const gcmcrypt_keys* sender, gcmcrypt_error* error);
/* Reading: accept only files from one of `senders`, and, unless it is 0, at most `max_age_seconds` old.
 * Any reader of a file could forge its data, so each must be listed in it as the caller's public key, a
 * sender's, or one of `readers`, which may be NULL. Any other file is GCMCRYPT_E_SENDER, before any of its
 * data is released. */
GCMCRYPT_API gcmcrypt_status gcmcrypt_options_set_from(gcmcrypt_options* options,
                                                       const gcmcrypt_keys* senders,
                                                       const gcmcrypt_keys* readers, uint64_t max_age_seconds,
                                                       gcmcrypt_error* error);
GCMCRYPT_API void gcmcrypt_options_free(gcmcrypt_options* options);

/* ---- Callbacks ---- */

/* A callback runs on the calling thread, is never given 0 bytes, and returns `size` or a negative errno.
 * Anything else is a failure too: one that throws in another language often returns 0. */
typedef int64_t (*gcmcrypt_write_fn)(void* context, const void* data, size_t size);
typedef int64_t (*gcmcrypt_read_at_fn)(void* context, uint64_t offset, void* data, size_t size);

/* ---- Streams ---- */

/* Begin, update any number of times, finish, free. One thread at a time may use a stream, and its own
 * callback may not. Once a call has failed, each later one fails in the same way. In a child of fork(), an
 * inherited stream is GCMCRYPT_E_USAGE and can only be freed; the parent's goes on. */
typedef struct gcmcrypt_stream gcmcrypt_stream;

/* Both set `*stream`, to NULL on failure. This one writes the header. */
GCMCRYPT_API gcmcrypt_status gcmcrypt_encrypt_begin(gcmcrypt_stream** stream, const gcmcrypt_keys* keys,
                                                    const gcmcrypt_options* options, gcmcrypt_write_fn write,
                                                    void* context, gcmcrypt_error* error);
/* `write` is given only verified data, in order. */
GCMCRYPT_API gcmcrypt_status gcmcrypt_decrypt_begin(gcmcrypt_stream** stream, const gcmcrypt_keys* keys,
                                                    const gcmcrypt_options* options, gcmcrypt_write_fn write,
                                                    void* context, gcmcrypt_error* error);
/* Any size works; 64 KiB or more is fastest. */
GCMCRYPT_API gcmcrypt_status gcmcrypt_stream_update(gcmcrypt_stream* stream, const void* data, size_t size,
                                                    gcmcrypt_error* error);
/* Only this writes the last record, or says that what was decrypted is whole. */
GCMCRYPT_API gcmcrypt_status gcmcrypt_stream_finish(gcmcrypt_stream* stream, gcmcrypt_error* error);
GCMCRYPT_API void gcmcrypt_stream_free(gcmcrypt_stream* stream);

/* ---- Random access ---- */

/* A binary file of known size, as in an object store. Threads may share a reader if its callback allows. */
typedef struct gcmcrypt_reader gcmcrypt_reader;

/* Verifies the header and the last record. Sets `*reader`, to NULL on failure. Armor, which only a stream
 * can read, is GCMCRYPT_E_USAGE with a system_errno of ESPIPE. */
GCMCRYPT_API gcmcrypt_status gcmcrypt_reader_open(gcmcrypt_reader** reader, const gcmcrypt_keys* keys,
                                                  const gcmcrypt_options* options,
                                                  gcmcrypt_read_at_fn read_at, void* context,
                                                  uint64_t file_size, gcmcrypt_error* error);
/* Of the data. 0 for NULL. */
GCMCRYPT_API uint64_t gcmcrypt_reader_size(const gcmcrypt_reader* reader);
/* Makes about one callback for each MiB. `*got` is less than `size` only at the end of the data. On failure
 * it is 0, `data` holds no unverified byte, and the reader can still be used. */
GCMCRYPT_API gcmcrypt_status gcmcrypt_reader_read(gcmcrypt_reader* reader, uint64_t offset, void* data,
                                                  size_t size, size_t* got, gcmcrypt_error* error);
GCMCRYPT_API void gcmcrypt_reader_free(gcmcrypt_reader* reader);

/* Since 1.2. How much data a file's length implies, for a listing. It needs no key, and so verifies nothing.
 * It fetches the header, or all of an armored file. `*size` is 0 on failure. */
GCMCRYPT_API gcmcrypt_status gcmcrypt_data_size(gcmcrypt_read_at_fn read_at, void* context,
                                                uint64_t file_size, uint64_t* size, gcmcrypt_error* error);

/* ---- Plain AES-GCM ---- */

#define GCMCRYPT_GCM_TAG_SIZE 16

/* Sealed text is the ciphertext and then the tag. An IV has any length but 0, and must never seal twice under
 * one key: beware of a counter that fork() has copied. `out` may be `in`, but may not otherwise overlap an
 * input. Threads may share an object. */
typedef struct gcmcrypt_gcm gcmcrypt_gcm;

/* The key has 16, 24 or 32 bytes. Sets `*gcm`, to NULL on failure. */
GCMCRYPT_API gcmcrypt_status gcmcrypt_gcm_new(gcmcrypt_gcm** gcm, const void* key, size_t key_size);
/* Writes in_size + 16 bytes. */
GCMCRYPT_API gcmcrypt_status gcmcrypt_gcm_seal(const gcmcrypt_gcm* gcm, const void* iv, size_t iv_size,
                                               const void* aad, size_t aad_size, const void* in,
                                               size_t in_size, void* out, size_t out_capacity);
/* Writes in_size - 16 bytes, and any failure zeroes as many of them as `out` has. A wrong or missing tag is
 * GCMCRYPT_E_DAMAGED. */
GCMCRYPT_API gcmcrypt_status gcmcrypt_gcm_open(const gcmcrypt_gcm* gcm, const void* iv, size_t iv_size,
                                               const void* aad, size_t aad_size, const void* in,
                                               size_t in_size, void* out, size_t out_capacity);
GCMCRYPT_API void gcmcrypt_gcm_free(gcmcrypt_gcm* gcm);

#ifdef __cplusplus
}
#endif

#endif
