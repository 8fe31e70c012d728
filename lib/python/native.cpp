// gcmcrypt._native: the C API as Python functions, which _native.pyi describes. Each works without the GIL.
//
// At exit, Python ends a daemon thread by unwinding its stack when it asks for the GIL. So no destructor here
// takes the GIL, or touches a Python object.
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <typeinfo>
#include <vector>

#include "api/gcmcrypt.h"

namespace {

// Little enough that its ciphertext is still in the cache when it is decrypted.
constexpr size_t kSliceSize = 256 << 10;
// Python's signals are handled after each turn.
constexpr size_t kTurnSize = 16 << 20;

// Runs `call` without the GIL, and raises its failure. `name` is what the message should call the file.
template <class Call>
bool run(PyObject* name, Call call) {
  gcmcrypt_error error{};
  PyThreadState* const thread = PyEval_SaveThread();
  const gcmcrypt_status status = call(&error);
  PyEval_RestoreThread(thread);
  if (status == GCMCRYPT_OK) return true;
  if (PyErr_Occurred()) return false;  // a source's own exception
  if (PyObject* const errors = PyImport_ImportModule("gcmcrypt._errors")) {
    Py_XDECREF(
        PyObject_CallMethod(errors, "raise_for", "iisO", status, error.system_errno, error.message, name));
    Py_DECREF(errors);
  }
  return false;
}

// ---- Objects, as capsules ----

// Its output goes to a descriptor, or else is collected. So it never has to wait for the GIL.
struct Stream {
  gcmcrypt_stream* handle = nullptr;
  int descriptor = -1;
  std::vector<char> collected;
};

// It reads a descriptor of its own, or else calls `fetch`.
struct Reader {
  gcmcrypt_reader* handle = nullptr;
  int descriptor = -1;
  PyObject* fetch = nullptr;
};

void release(gcmcrypt_keys* keys) { gcmcrypt_keys_free(keys); }
void release(gcmcrypt_options* options) { gcmcrypt_options_free(options); }

void release(Stream* stream) {
  gcmcrypt_stream_free(stream->handle);
  delete stream;
}

void release(Reader* reader) {
  gcmcrypt_reader_free(reader->handle);
  if (reader->descriptor >= 0) close(reader->descriptor);
  Py_XDECREF(reader->fetch);
  delete reader;
}

template <class T>
T* content_of(PyObject* capsule) {
  return static_cast<T*>(PyCapsule_GetPointer(capsule, typeid(T*).name()));
}

// Takes ownership, even if it fails.
template <class T>
PyObject* wrap(T* object) {
  if (object == nullptr) return PyErr_NoMemory();
  PyObject* const capsule =
      PyCapsule_New(object, typeid(T*).name(), [](PyObject* self) { release(content_of<T>(self)); });
  if (capsule == nullptr) release(object);
  return capsule;
}

// A converter for "O&".
template <class T>
int unwrap(PyObject* capsule, T** object) {
  return (*object = content_of<T>(capsule)) != nullptr;
}

int unwrap_keys_or_none(PyObject* capsule, gcmcrypt_keys** keys) {
  *keys = nullptr;
  return capsule == Py_None || unwrap(capsule, keys) != 0;
}

PyObject* keep_if(bool succeeded, PyObject* result) {
  if (succeeded) return result;
  Py_XDECREF(result);
  return nullptr;
}

// ---- Keys and options ----

PyObject* version(PyObject*, PyObject*) { return PyUnicode_FromString(gcmcrypt_version()); }

PyObject* keygen(PyObject*, PyObject* arguments) {
  int kind = 0;
  if (!PyArg_ParseTuple(arguments, "i", &kind)) return nullptr;
  char text[GCMCRYPT_KEY_TEXT_SIZE];
  if (!run(Py_None, [&](auto* error) { return gcmcrypt_keygen(kind, text, sizeof text, error); }))
    return nullptr;
  PyObject* const result = PyUnicode_FromString(text);
  explicit_bzero(text, sizeof text);
  return result;
}

PyObject* new_keys(PyObject*, PyObject*) { return wrap(gcmcrypt_keys_new()); }

PyObject* add_keys(PyObject*, PyObject* arguments) {
  PyObject* name = nullptr;
  gcmcrypt_keys* keys = nullptr;
  Py_buffer text;
  const char* passphrase = nullptr;
  Py_ssize_t passphrase_size = 0;
  if (!PyArg_ParseTuple(arguments, "OO&s*z#", &name, unwrap<gcmcrypt_keys>, &keys, &text, &passphrase,
                        &passphrase_size))
    return nullptr;
  const bool added = run(name, [&](auto* error) {
    const auto size = static_cast<size_t>(text.len);
    if (passphrase == nullptr) return gcmcrypt_keys_add(keys, text.buf, size, error);
    return gcmcrypt_keys_add_locked(keys, text.buf, size, passphrase, static_cast<size_t>(passphrase_size),
                                    error);
  });
  PyBuffer_Release(&text);
  return added ? PyUnicode_DecodeFSDefault(gcmcrypt_keys_passed_over(keys)) : nullptr;
}

PyObject* add_passphrase(PyObject*, PyObject* arguments) {
  gcmcrypt_keys* keys = nullptr;
  const char* text = nullptr;
  Py_ssize_t size = 0;
  if (!PyArg_ParseTuple(arguments, "O&s#", unwrap<gcmcrypt_keys>, &keys, &text, &size)) return nullptr;
  const auto add = [&](auto* error) {
    return gcmcrypt_keys_add_passphrase(keys, text, static_cast<size_t>(size), error);
  };
  return keep_if(run(Py_None, add), Py_NewRef(Py_None));
}

PyObject* public_keys(PyObject*, PyObject* arguments) {
  gcmcrypt_keys* keys = nullptr;
  if (!PyArg_ParseTuple(arguments, "O&", unwrap<gcmcrypt_keys>, &keys)) return nullptr;
  // For twice as many of the longest keys as a file has room for.
  constexpr size_t kCapacity = 2048 * GCMCRYPT_KEY_TEXT_SIZE;
  auto* const text = static_cast<char*>(PyMem_Malloc(kCapacity));
  if (text == nullptr) return PyErr_NoMemory();
  const bool listed =
      run(Py_None, [&](auto* error) { return gcmcrypt_keys_public(keys, text, kCapacity, error); });
  PyObject* const result = listed ? PyUnicode_FromString(text) : nullptr;
  PyMem_Free(text);
  return result;
}

PyObject* new_options(PyObject*, PyObject* arguments) {
  unsigned flags = 0, passes = 0, memory_kib = 0;
  gcmcrypt_keys *sender = nullptr, *senders = nullptr, *readers = nullptr;
  unsigned long long max_age = 0;
  if (!PyArg_ParseTuple(arguments, "I(II)O&O&O&K", &flags, &passes, &memory_kib, unwrap_keys_or_none, &sender,
                        unwrap_keys_or_none, &senders, unwrap_keys_or_none, &readers, &max_age))
    return nullptr;
  gcmcrypt_options* const options = gcmcrypt_options_new();
  PyObject* const capsule = wrap(options);
  const auto fill = [&](auto* error) {
    gcmcrypt_status status = gcmcrypt_options_set_flags(options, flags, error);
    if (!status && passes != 0) status = gcmcrypt_options_set_argon2_cost(options, passes, memory_kib, error);
    if (!status && sender) status = gcmcrypt_options_set_sender(options, sender, error);
    if (!status && senders) status = gcmcrypt_options_set_from(options, senders, readers, max_age, error);
    return status;
  };
  return keep_if(capsule != nullptr && run(Py_None, fill), capsule);
}

// ---- Streams ----

// Repeats `move(done)`, a read or a write, until `size` bytes have moved. Returns what a callback should.
template <class Move>
int64_t move_all(size_t size, Move move) {
  size_t done = 0;
  while (done < size) {
    const ssize_t count = move(done);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return -errno;
    if (count > 0) done += static_cast<size_t>(count);
  }
  return static_cast<int64_t>(done);
}

int64_t take_output(void* context, const void* data, size_t size) {
  Stream& stream = *static_cast<Stream*>(context);
  const auto* const bytes = static_cast<const char*>(data);
  if (stream.descriptor >= 0)
    return move_all(size, [&](size_t done) { return write(stream.descriptor, bytes + done, size - done); });
  stream.collected.insert(stream.collected.end(), bytes, bytes + size);  // the library catches bad_alloc
  return static_cast<int64_t>(size);
}

PyObject* hand_over(std::vector<char>& collected) {
  PyObject* const bytes = PyBytes_FromStringAndSize(collected.data(), std::ssize(collected));
  collected.clear();
  return bytes;
}

PyObject* begin(PyObject*, PyObject* arguments) {
  PyObject* name = nullptr;
  gcmcrypt_keys* keys = nullptr;
  gcmcrypt_options* options = nullptr;
  int encrypts = 0;
  if (!PyArg_ParseTuple(arguments, "OO&O&p", &name, unwrap<gcmcrypt_keys>, &keys, unwrap<gcmcrypt_options>,
                        &options, &encrypts))
    return nullptr;
  auto* const stream = new (std::nothrow) Stream;
  PyObject* const capsule = wrap(stream);
  const auto start = [&](auto* error) {
    const auto function = encrypts != 0 ? gcmcrypt_encrypt_begin : gcmcrypt_decrypt_begin;
    return function(&stream->handle, keys, options, take_output, stream, error);
  };
  if (keep_if(capsule != nullptr && run(name, start), capsule) == nullptr) return nullptr;
  return Py_BuildValue("NN", capsule, hand_over(stream->collected));
}

PyObject* update(PyObject*, PyObject* arguments) {
  PyObject* name = nullptr;
  Stream* stream = nullptr;
  Py_buffer data;
  int is_last = 0, descriptor = -1;
  if (!PyArg_ParseTuple(arguments, "OO&y*p|i", &name, unwrap<Stream>, &stream, &data, &is_last, &descriptor))
    return nullptr;
  stream->descriptor = descriptor;
  const bool taken = run(name, [&](auto* error) {
    const auto status =
        gcmcrypt_stream_update(stream->handle, data.buf, static_cast<size_t>(data.len), error);
    return !status && is_last != 0 ? gcmcrypt_stream_finish(stream->handle, error) : status;
  });
  PyBuffer_Release(&data);
  return taken ? hand_over(stream->collected) : nullptr;
}

// ---- Random access ----

// An exception stays set on this thread, for run() to find.
int64_t call_fetch(void* fetch, uint64_t offset, void* data, size_t size) {
  const PyGILState_STATE state = PyGILState_Ensure();
  int64_t result = -EIO;
  if (PyObject* const part = PyObject_CallFunction(static_cast<PyObject*>(fetch), "Kn", offset, size)) {
    if (Py_buffer view; PyObject_GetBuffer(part, &view, PyBUF_SIMPLE) == 0) {
      std::memcpy(data, view.buf, std::min(size, static_cast<size_t>(view.len)));
      result = view.len;
      PyBuffer_Release(&view);
    }
    Py_DECREF(part);
  }
  PyGILState_Release(state);
  return result;
}

int64_t read_source(void* context, uint64_t offset, void* data, size_t size) {
  const Reader& reader = *static_cast<const Reader*>(context);
  if (reader.fetch != nullptr) return call_fetch(reader.fetch, offset, data, size);
  return move_all(size, [&](size_t done) {
    return pread(reader.descriptor, static_cast<char*>(data) + done, size - done,
                 static_cast<off_t>(offset + done));
  });
}

bool attach(Reader& reader, PyObject* source) {
  if (PyCallable_Check(source)) return (reader.fetch = Py_NewRef(source)) != nullptr;
  const int descriptor = PyObject_AsFileDescriptor(source);
  if (descriptor < 0) return false;
  reader.descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  if (reader.descriptor < 0) PyErr_SetFromErrno(PyExc_OSError);
  return reader.descriptor >= 0;
}

PyObject* open_reader(PyObject*, PyObject* arguments) {
  PyObject *name = nullptr, *source = nullptr;
  gcmcrypt_keys* keys = nullptr;
  gcmcrypt_options* options = nullptr;
  unsigned long long file_size = 0;
  if (!PyArg_ParseTuple(arguments, "OO&O&OK", &name, unwrap<gcmcrypt_keys>, &keys, unwrap<gcmcrypt_options>,
                        &options, &source, &file_size))
    return nullptr;
  auto* const reader = new (std::nothrow) Reader;
  PyObject* const capsule = wrap(reader);
  const auto start = [&](auto* error) {
    return gcmcrypt_reader_open(&reader->handle, keys, options, read_source, reader, file_size, error);
  };
  if (keep_if(capsule != nullptr && attach(*reader, source) && run(name, start), capsule) == nullptr)
    return nullptr;
  return Py_BuildValue("NK", capsule, gcmcrypt_reader_size(reader->handle));
}

// The range is within the data.
bool read_range(PyObject* name, const Reader& reader, uint64_t offset, char* data, size_t size) {
  for (size_t done = 0; done < size;) {
    const size_t end = std::min(size, done + kTurnSize);
    const auto take_turn = [&](auto* error) {
      gcmcrypt_status status = GCMCRYPT_OK;
      for (size_t got = 0, count = 0; !status && done < end; done += count) {
        // Slices meet where records do, so that none is opened twice.
        count = std::min<size_t>(end - done, kSliceSize - (offset + done) % kSliceSize);
        status = gcmcrypt_reader_read(reader.handle, offset + done, data + done, count, &got, error);
      }
      return status;
    };
    if (!run(name, take_turn) || PyErr_CheckSignals() != 0) return false;
  }
  return true;
}

size_t size_within(const Reader& reader, uint64_t offset, Py_ssize_t size) {
  const uint64_t end = gcmcrypt_reader_size(reader.handle);
  return std::min<uint64_t>(static_cast<size_t>(size), end - std::min(offset, end));
}

PyObject* read_bytes(PyObject*, PyObject* arguments) {
  PyObject* name = nullptr;
  Reader* reader = nullptr;
  long long start = 0;
  Py_ssize_t wanted = 0;
  if (!PyArg_ParseTuple(arguments, "OO&Ln", &name, unwrap<Reader>, &reader, &start, &wanted)) return nullptr;
  const auto offset = static_cast<uint64_t>(start);
  const size_t size = size_within(*reader, offset, wanted);
  PyObject* const bytes = PyBytes_FromStringAndSize(nullptr, static_cast<Py_ssize_t>(size));
  return keep_if(bytes != nullptr && read_range(name, *reader, offset, PyBytes_AsString(bytes), size), bytes);
}

PyObject* read_into(PyObject*, PyObject* arguments) {
  PyObject* name = nullptr;
  Reader* reader = nullptr;
  long long start = 0;
  Py_buffer buffer;
  if (!PyArg_ParseTuple(arguments, "OO&Lw*", &name, unwrap<Reader>, &reader, &start, &buffer)) return nullptr;
  const auto offset = static_cast<uint64_t>(start);
  const size_t size = size_within(*reader, offset, buffer.len);
  const bool filled = read_range(name, *reader, offset, static_cast<char*>(buffer.buf), size);
  PyBuffer_Release(&buffer);
  return filled ? PyLong_FromSize_t(size) : nullptr;
}

PyObject* data_size(PyObject*, PyObject* arguments) {
  PyObject *name = nullptr, *fetch = nullptr;
  unsigned long long file_size = 0;
  if (!PyArg_ParseTuple(arguments, "OOK", &name, &fetch, &file_size)) return nullptr;
  uint64_t size = 0;
  const auto measure = [&](auto* error) {
    return gcmcrypt_data_size(call_fetch, fetch, file_size, &size, error);
  };
  return run(name, measure) ? PyLong_FromUnsignedLongLong(size) : nullptr;
}

PyMethodDef functions[] = {
    {"version", version, METH_NOARGS, nullptr},
    {"keygen", keygen, METH_VARARGS, nullptr},
    {"new_keys", new_keys, METH_NOARGS, nullptr},
    {"add_keys", add_keys, METH_VARARGS, nullptr},
    {"add_passphrase", add_passphrase, METH_VARARGS, nullptr},
    {"public_keys", public_keys, METH_VARARGS, nullptr},
    {"new_options", new_options, METH_VARARGS, nullptr},
    {"begin", begin, METH_VARARGS, nullptr},
    {"update", update, METH_VARARGS, nullptr},
    {"open_reader", open_reader, METH_VARARGS, nullptr},
    {"read_bytes", read_bytes, METH_VARARGS, nullptr},
    {"read_into", read_into, METH_VARARGS, nullptr},
    {"data_size", data_size, METH_VARARGS, nullptr},
    {},
};

PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "gcmcrypt._native", nullptr, 0, functions, nullptr, nullptr, nullptr, nullptr};

}  // namespace

PyMODINIT_FUNC PyInit__native() { return PyModuleDef_Init(&definition); }
