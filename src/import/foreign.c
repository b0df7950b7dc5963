/* Recognises files that are often mistaken for a model. */
#include "import/foreign.h"

#include <ctype.h>
#include <string.h>

typedef struct Signature {
    size_t offset;
    const char *bytes;
    ForeignFormat format;
} Signature;

static const char unpack[] = "unpack it and pass the .onnx file inside";
static const char save_as_utf8[] = "if it is IR text or a graph in JSON, save it as UTF-8";
static const char pass_model[] = "pass the model's .onnx file";
static const char through_keras[] =
    "only Keras can read it: use the `tenon` command that pip installs, with --trust, or Python's tenon.compile. "
    "The file's name must end in .keras or .h5";
static const char before_tvm[] = "pass the model that TVM was given";

static const Signature signatures[] = {
    {30, "metadata.json", {"a Keras model", through_keras}}, /* the name of a zip archive's first member */
    {30, "config.json", {"a Keras model", through_keras}},
    {0, "PK\3\4", {"a zip archive", "unpack it; if it is a PyTorch or Keras checkpoint, export the model to ONNX"}},
    {0, "\x89HDF", {"an HDF5 file, as Keras saves", through_keras}},
    {0, "\xb7\x9c\x04\x05\x4f\x8d\xe5\xf7", {"a file of TVM's parameters, which has no graph", before_tvm}},
    {0, "#[version = ", {"Relay text", before_tvm}},
    {0, "def @main", {"Relay text", before_tvm}},
    {4, "TFL3", {"a TensorFlow Lite model", "convert it to ONNX, for example with tf2onnx"}},
    {4, "ORTM", {"a model in ONNX Runtime's own format", "pass the .onnx file that it was made from"}},
    {0, "\xff\xfe", {"text in UTF-16", save_as_utf8}},
    {0, "\xfe\xff", {"text in UTF-16", save_as_utf8}},
    {0, "GGUF", {"a GGUF file", "export the model to ONNX"}},
    {8, "{\"", {"a safetensors file, which holds weights but no graph", "export the model to ONNX"}},
    {0,
     "\x80\2",
     {"a Python pickle, as older versions of torch.save wrote",
      "load it in Python, and save the model with torch.export.export and torch.export.save"}},
    {0, "\x80\4", {"a Python pickle", "export the model to ONNX"}},
    {0, "\x1f\x8b", {"a gzip archive", unpack}},
    {257, "ustar", {"a tar archive", unpack}},
    {0,
     "\x7f"
     "ELF",
     {"a program or a compiled library", pass_model}},
    {0, "\x93NUMPY", {"a NumPy array", pass_model}},
    {0, "\x89PNG", {"a PNG image", pass_model}},
    {0, "\xff\xd8\xff", {"a JPEG image", pass_model}},
};

static const ForeignFormat *text_format_of(Span file) {
    static const ForeignFormat json = {"JSON text", pass_model}, plain = {"text", pass_model};
    int first = 0;
    for (size_t i = 0; i < file.size && i < 256; i++) {
        int byte = file.data[i];
        if (byte < ' ' && !isspace(byte))
            return NULL;
        if (!first && byte > ' ' && byte < 0x80)
            first = byte;
    }
    return first == '<' ? &web_page : first == '{' || first == '[' ? &json : &plain;
}

const ForeignFormat *foreign_format(Span file) {
    const ForeignFormat *download = failed_download(file.data, file.size);
    if (download)
        return download;
    for (int i = 0; i < COUNT_OF(signatures); i++) {
        const Signature *signature = &signatures[i];
        size_t length = strlen(signature->bytes);
        if (file.size >= signature->offset + length && !memcmp(file.data + signature->offset, signature->bytes, length))
            return &signature->format;
    }
    return text_format_of(file);
}
