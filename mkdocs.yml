# The manual's site. scripts/docs builds it.
site_name: Tenon
site_description: A deep-learning compiler. A trained model in, one fast native library out.
site_dir: build-docs
use_directory_urls: false # so that the pages also open from a folder

theme:
  name: material
  font: false # web fonts would be an external request
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - navigation.tabs
    - search.highlight
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

hooks:
  - scripts/docs_hooks.py

watch: [python, CHANGELOG.md, CONTRIBUTING.md, SECURITY.md]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            allow_inspection: false # read the source, since importing it needs a build
            docstring_style: google
            heading_level: 3
            members_order: source
            show_bases: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      # The anchors that GitHub makes, so that links work in the repository too.
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }

nav:
  - Home: index.md
  - Start:
      - start/install.md
      - start/first-model.md
      - start/from-onnxruntime.md
      - start/from-tvm.md
  - Guides:
      - guides/pytorch.md
      - guides/keras.md
      - guides/mxnet.md
      - guides/dynamic-shapes.md
      - guides/text-generation.md
      - guides/quantize.md
      - guides/speed.md
      - guides/gpu.md
      - guides/deploy.md
      - guides/ray.md
      - guides/errors.md
      - guides/wrong-results.md
      - guides/custom-operators.md
  - Reference:
      - reference/index.md
      - Interfaces:
          - reference/command.md
          - reference/python.md
          - reference/c-api.md
          - reference/compiler-api.md
          - reference/errors.md
      - Frontends:
          - reference/onnx.md
          - reference/pytorch.md
          - reference/transformers.md
          - reference/keras.md
          - reference/mxnet.md
          - reference/tensorflow.md
          - reference/tflite.md
          - reference/classical.md
          - reference/onnxruntime.md
          - reference/relay.md
          - reference/relay-expressions.md
      - Models:
          - reference/operators.md
          - reference/types.md
          - reference/control-flow.md
          - reference/state.md
          - reference/custom-operators.md
          - reference/numbers.md
          - reference/limits.md
      - Compiling and deploying:
          - reference/targets.md
          - reference/gpu.md
          - reference/passes.md
          - reference/deployment.md
          - reference/systems.md
          - reference/webassembly.md
          - reference/microcontrollers.md
          - reference/ray.md
          - reference/benchmarks.md
          - SECURITY.md
      - Tools:
          - reference/quantization.md
          - reference/tuning.md
          - reference/explain.md
          - reference/compare.md
      - Stored formats:
          - reference/formats.md
          - reference/artifact.md
          - reference/ir.md
  - Internals:
      - CONTRIBUTING.md
      - internals/architecture.md
      - The compiler:
          - internals/importers.md
          - internals/passes.md
          - internals/cpu.md
          - internals/gpu.md
      - The runtime:
          - internals/platform.md
          - internals/routines.md
          - internals/artifact.md
      - Development:
          - internals/building.md
          - internals/testing.md
          - internals/fuzzing.md
          - internals/models.md
  - Changelog: CHANGELOG.md
