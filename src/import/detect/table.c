/* The formats that Tenon does not read. To add one, add a row here and a sample in tests/import/detect. */
#include "import/detect/table.h"

#include "import/detect/structure.h"

#define TF2ONNX "convert it with tf2onnx: python -m tf2onnx.convert --output model.onnx "
#define TF_ENDS " --inputs INPUT:0 --outputs OUTPUT:0, with your own tensors' names"
#define OPTIMUM "optimum-cli export onnx --task TASK --model "
#define HUGGING_FACE \
    "export it with optimum-onnx: " OPTIMUM "'$FOLDER' onnx/, where TASK is such as text-classification"
#define TORCH_EXPORT "torch.export.save(torch.export.export(model.eval(), (example,)), \"model.pt2\")"
#define RESAVE_ONNX(format) \
    "save it in binary, in Python: onnx.save(onnx.load(\"$FILE\", format=\"" format "\"), \"binary.onnx\")"
#define SKL2ONNX ", then convert it with skl2onnx.to_onnx(model, example_rows)"
#define ONNXMLTOOLS(library) ", then convert it with onnxmltools.convert_" library "(model, initial_types=...)"
#define USE_SOURCE "pass the ONNX model that it was made from, or export the original model to ONNX"

static const char saved_model[] =
    "give it to tenon.compile in Python, with tensorflow and tf2onnx installed; or " TF2ONNX "--saved-model '$FOLDER'";
static const char openvino[] = "convert it with openvino2onnx: openvino2onnx '$STEM.xml'; or " USE_SOURCE;
static const char caffe[] = "convert it with caffe2onnx: python -m caffe2onnx.convert --prototxt '$STEM.prototxt' "
                            "--caffemodel '$STEM.caffemodel' --onnx model.onnx";
static const char darknet[] = "convert a YOLO model with LdDl's darknet2onnx: darknet2onnx --cfg '$STEM.cfg' "
                              "--weights '$STEM.weights' --output model.onnx";
static const char paddle[] = "convert it with paddle2onnx: paddle2onnx --model_dir '$FOLDER' --model_filename "
                             "'$NAME.pdmodel' --params_filename '$NAME.pdiparams' --save_file model.onnx "
                             "(from Paddle 3 on, the model's file is '$NAME.json')";
static const char llama_cpp[] = "export the Hugging Face model that it was made from, with optimum-onnx: optimum-cli "
                                "export onnx --model NAME onnx/";
static const char keras[] = "only Keras can read it: use the `tenon` command that pip installs, with --trust, or "
                            "tenon.compile in Python. The file's name must end in .keras or .h5";
static const char no_converter[] = "this format is made for one runtime and does not convert back; " USE_SOURCE;
static const char before_tvm[] = "pass the model that TVM was given";
static const char pass_model[] = "pass the model's .onnx file";
static const char pass_as_input[] = "pass the model's .onnx file; this one may be what --input takes";

const FileRule model_file_rules[] = {
    /* ONNX's other forms. */
    {{"an ONNX model in JSON", RESAVE_ONNX("json")},
     .clues = {{.opening = "{", .word = "\"ir_version\""}, {.opening = "{", .word = "\"irVersion\""}}},
    {{"an ONNX model in protobuf's text format", RESAVE_ONNX("textproto")}, .clues = {{.opening = "ir_version:"}}},
    {{"an ONNX model in ONNX's text syntax", RESAVE_ONNX("onnxtxt")},
     .clues = {{.opening = "<", .word = "ir_version:"}}},
    {{"a model in ONNX Runtime's own format", "pass the .onnx file that it was made from"},
     .clues = {{.magic = "ORTM", .offset = 4}}},

    /* TensorFlow and Keras. */
    {{"a TensorFlow SavedModel", saved_model},
     .clues = {{.test = is_saved_model}, {.opening = "saved_model_schema_version"}}},
    {{"the graph of a TensorFlow checkpoint", TF2ONNX "--checkpoint '$FILE'" TF_ENDS},
     .clues = {{.test = is_meta_graph_def}}},
    {{"a TensorFlow GraphDef", TF2ONNX "--graphdef '$FILE'" TF_ENDS}, .clues = {{.test = is_graph_def}}},
    {{"a TensorFlow GraphDef in text", "convert the frozen .pb file with tf2onnx: python -m tf2onnx.convert --output "
                                       "model.onnx --graphdef '$STEM.pb'" TF_ENDS},
     .clues = {{.opening = "node {", .word = "op: \""}}},
    {{"part of a TensorFlow checkpoint, which has weights but no graph",
      "restore it into the model, save that with tf.saved_model.save(model, \"saved\"), and " TF2ONNX "--saved-model "
      "saved. For a checkpoint with a .meta file, give tf2onnx that, with --checkpoint"},
     .clues = {{.test = is_checkpoint_index}, {.opening = "model_checkpoint_path:"}},
     .names = "*.data-*-of-*"},
    {{"a TensorFlow.js layers model", "convert it to Keras, which tenon.compile reads: tensorflowjs_converter "
                                      "--input_format tfjs_layers_model --output_format keras '$FILE' model.h5"},
     .clues = {{.opening = "{", .word = "\"layers-model\""}}},
    {{"a TensorFlow.js model", TF2ONNX "--tfjs '$FILE'"},
     .clues = {{.opening = "{", .word = "\"modelTopology\""}, {.opening = "{", .word = "\"weightsManifest\""}}},
    {{"the weights of a TensorFlow.js model", TF2ONNX "--tfjs '$FOLDER/model.json'"}, .names = "group*-shard*of*"},
    /* Offset 30 of a zip archive holds the name of its first member. */
    {{"a Keras model", keras},
     .clues = {{.magic = "metadata.json", .offset = 30}, {.magic = "config.json", .offset = 30}}},
    {{"an HDF5 file, as Keras saves", keras}, .clues = {{.magic = "\x89HDF"}}},

    /* PyTorch and Hugging Face. The zip archives that PyTorch writes are explained by its importer. */
    {{"a state_dict or a module in torch.save's legacy pickle format",
      "if you trust it, load it with torch.load(path, weights_only=False). For a state_dict, build the model and call "
      "its load_state_dict. Then " TORCH_EXPORT},
     .clues = {{.magic = "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"}}},
    {{"an ExecuTorch program", "save the program before it is lowered to ExecuTorch: " TORCH_EXPORT},
     .clues = {{.magic = "ET12", .offset = 4}}},
    {{"a safetensors file, which has weights but no graph",
      "if a config.json lies beside it, export the model with optimum-onnx: " OPTIMUM "'$FOLDER' onnx/. Otherwise load "
      "the weights into the PyTorch module, then " TORCH_EXPORT},
     .clues = {{.test = is_safetensors}}},
    {{"the configuration of a Hugging Face model, which has no graph", HUGGING_FACE},
     .clues = {{.opening = "{", .word = "\"model_type\""},
               {.opening = "{", .word = "\"weight_map\""},
               {.opening = "{", .word = "\"_diffusers_version\""}}},
    {{"a GGUF file, which has weights but no graph", llama_cpp}, .clues = {{.magic = "GGUF"}}},
    {{"a GGML file, which has weights but no graph", llama_cpp},
     .clues = {{.magic = "lmgg"}, {.magic = "fmgg"}, {.magic = "tjgg"}}},

    /* Other frameworks. */
    {{"a Flax checkpoint in MessagePack, which has weights but no graph",
      "restore it into the model, and export that with jax2onnx's to_onnx"},
     .clues = {{.test = is_flax_checkpoint}},
     .names = "*.msgpack"},
    {{"a Caffe model", caffe}, .clues = {{.test = is_caffe_model}}, .names = "*.caffemodel"},
    {{"the graph of a Caffe model", caffe},
     .clues = {{.opening = "", .word = "layer {"}, {.opening = "", .word = "layers {"}},
     .names = "*.prototxt"},
    {{"the graph of a Darknet model", darknet}, .clues = {{.opening = "[net]"}, {.opening = "#", .word = "\n[net]"}}},
    {{"the weights of a Darknet model", darknet}, .names = "*.weights"},
    {{"a PaddlePaddle model", paddle},
     .clues = {{.test = is_paddle_program}, {.opening = "{", .word = "\"base_code\""}},
     .names = "*.pdmodel"},
    {{"the weights of a PaddlePaddle model", paddle}, .names = "*.pdiparams"},
    {{"a PaddlePaddle checkpoint, which has weights but no graph",
      "load it into the model, and export that with paddle.onnx.export"},
     .names = "*.pdparams"},

    /* Other runtimes and compilers. */
    {{"an OpenVINO IR model", openvino}, .clues = {{.opening = "<", .word = "<net "}}},
    {{"the weights of an OpenVINO IR model", openvino}, .names = "*.bin", .companion = ".xml"},
    {{"a Core ML model", USE_SOURCE ". One in the older NeuralNetwork form may convert with "
                                    "onnxmltools.convert_coreml(coremltools.utils.load_spec(\"$FILE\"))"},
     .clues = {{.test = is_core_ml}},
     .names = "*.mlmodel"},
    {{"an ncnn model", no_converter}, .clues = {{.opening = "7767517"}, {.magic = "\xdd\x85\x76"}}},
    {{"the weights of an ncnn model", no_converter}, .names = "*.bin", .companion = ".param"},
    {{"an MNN model", no_converter}, .names = "*.mnn"},
    {{"a TensorRT engine", no_converter},
     .clues = {{.magic = "ptrt"}, {.magic = "ftrt"}},
     .names = "*.engine *.plan *.trt"},
    {{"a file of TVM's parameters, which has no graph", before_tvm},
     .clues = {{.magic = "\xb7\x9c\x04\x05\x4f\x8d\xe5\xf7"}}},
    {{"an MLIR module, such as StableHLO",
      "export the original model instead: with torch.export.save from PyTorch, jax2onnx from JAX, or tf2onnx from "
      "TensorFlow"},
     .clues = {{.magic = "ML\xefR"}, {.opening = "", .word = "func.func "}, {.opening = "", .word = "stablehlo."}},
     .names = "*.mlir"},

    /* Classical models. */
    {{"an XGBoost model", "load it into an XGBClassifier or an XGBRegressor in Python" ONNXMLTOOLS("xgboost")},
     .clues = {{.opening = "{", .word = "\"learner\""},
               {.magic = "{L", .word = "learner"},
               {.magic = "binf"},
               {.test = is_pickle, .word = "xgboost."}},
     .names = "*.ubj *.xgb"},
    {{"a LightGBM model", "load it in Python" ONNXMLTOOLS("lightgbm")},
     .clues = {{.opening = "tree", .word = "max_feature_idx="}, {.test = is_pickle, .word = "lightgbm."}}},
    {{"a CatBoost model", "load it in Python, and export it with model.save_model(path, format=\"onnx\")"},
     .clues = {{.magic = "CBM1"}, {.test = is_pickle, .word = "catboost."}}},
    {{"a pickled scikit-learn model", "if you trust it, load it with joblib.load" SKL2ONNX},
     .clues = {{.test = is_pickle, .word = "sklearn."}}},
    {{"a joblib pickle", "if you trust it and it is a scikit-learn model, load it with joblib.load" SKL2ONNX},
     .names = "*.joblib"},
    {{"a PMML model", "convert the model that it was made from to ONNX, with skl2onnx or onnxmltools"},
     .clues = {{.opening = "<", .word = "<PMML"}}},
    {.names = NULL},
};

const FileRule other_file_rules[] = {
    {{"an ONNX tensor, as test cases store their inputs and outputs", pass_as_input},
     .clues = {{.test = is_onnx_tensor}}},
    {{"a NumPy array", pass_as_input}, .clues = {{.magic = "\x93NUMPY"}}},
    {{"a NumPy archive of arrays (.npz), which has no graph", pass_as_input}, .clues = {{.test = is_numpy_archive}}},
    {{"a PNG image", pass_as_input}, .clues = {{.magic = "\x89PNG"}}},
    {{"a JPEG image", pass_as_input}, .clues = {{.magic = "\xff\xd8\xff"}}},
    {{"a Python pickle",
      "if you trust it, load it in Python, and give the model to tenon.compile or export it to ONNX"},
     .clues = {{.test = is_pickle}}},
    {{"a zip archive", "unpack it with `unzip '$FILE'`, and pass the model inside"}, .clues = {{.magic = "PK\3\4"}}},
    {{"a tar archive", "unpack it with `tar xf '$FILE'`, and pass the model inside"},
     .clues = {{.magic = "ustar", .offset = 257}}},
    {{"a gzip archive", "unpack it with `tar xf '$FILE'`, or gunzip if it is one file, and pass the model inside"},
     .clues = {{.magic = "\x1f\x8b"}}},
    {{"a compressed archive (bzip2, xz, Zstandard or 7z)", "unpack it, and pass the model inside"},
     .clues = {{.magic = "BZh"}, {.magic = "\3757zXZ"}, {.magic = "\x28\xb5\x2f\xfd"}, {.magic = "7z\xbc\xaf"}}},
    {{"a program or a compiled library", pass_model}, .clues = {{.magic = "\177ELF"}}},
    {{"text in UTF-16", "if it is IR text or a graph in JSON, save it as UTF-8"},
     .clues = {{.magic = "\xff\xfe"}, {.magic = "\xfe\xff"}}},
    {{"an HTML or XML page", "the download gave a web page in place of the model; use the link to the raw file"},
     .clues = {{.opening = "<"}}},
    {{"JSON text", pass_model}, .clues = {{.opening = "{"}, {.opening = "["}}},
    {{"text", pass_model}, .clues = {{.opening = ""}}},
    {.names = NULL},
};

const FolderRule folder_rules[] = {
    {{"a TensorFlow SavedModel", saved_model}, .entries = {"saved_model.pb saved_model.pbtxt"}},
    {{"a Core ML package", no_converter}, .entries = {"Manifest.json", "Data"}},
    {{"a compiled Core ML model", no_converter}, .entries = {"coremldata.bin"}},
    {{"an unpacked Keras model", "load it with keras.saving.load_model(\"$FOLDER\"), and give that to tenon.compile"},
     .entries = {"config.json", "model.weights.h5"}},
    {{"a Hugging Face model, which has weights but no graph", HUGGING_FACE},
     .entries = {"config.json", "*.safetensors pytorch_model*.bin tf_model*.h5 flax_model*.msgpack"}},
    {{"a Hugging Face Diffusers pipeline", "export it with optimum-onnx: optimum-cli export onnx --task text-to-image "
                                           "--model '$FOLDER' onnx/, and pass each model.onnx that it writes"},
     .entries = {"model_index.json"}},
    {{"an Orbax checkpoint, which has weights but no graph",
      "restore it into the model, and export that with jax2onnx's to_onnx"},
     .entries = {"_CHECKPOINT_METADATA _METADATA"}},
    {.entries = {NULL}},
};
