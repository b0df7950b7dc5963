# The source files that the compiler carries as text. Each tenon_text(NAME FILE...) joins the files, in order, into
# `const char NAME[]`, and adds that to the compiler's sources.
function(tenon_text name)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE files)
  tenon_embed(${PROJECT_BINARY_DIR}/${name}.c ${name} ${files})
  set(compiler_sources ${compiler_sources} ${PROJECT_BINARY_DIR}/${name}.c PARENT_SCOPE)
endfunction()

# The preludes that generated code starts with.
set(prelude src/codegen/prelude)
set(vector ${prelude}/vector)
set(isa ${prelude}/isa)
set(scalar ${prelude}/compilers.h src/runtime/abi.h src/ir/conversions.h src/loop/scalar.h ${prelude}/task.h)
set(gpu ${prelude}/gpu.h ${prelude}/small_indices.h src/ir/conversions.h src/loop/scalar.h src/ir/low_precision.h)
tenon_text(scalar_prelude ${scalar} ${prelude}/small_indices.h src/ir/low_precision.h)
tenon_text(cortex_m_prelude ${isa}/cortex_m.h)
tenon_text(kernel_prelude_start ${isa}/base.h ${isa}/generic.h)
tenon_text(avx512_prelude ${isa}/x86.h ${isa}/avx512.h)
tenon_text(avx2_prelude ${isa}/x86.h ${isa}/avx2.h)
tenon_text(neon_prelude ${isa}/neon.h)
tenon_text(wasm_prelude ${isa}/wasm.h)
tenon_text(kernel_prelude_end ${isa}/portable.h ${vector}/lanes.h ${vector}/math.h ${vector}/trigonometry.h
  ${vector}/power.h ${vector}/float64.h ${vector}/low_precision.h ${vector}/integer.h ${vector}/quantized.h ${vector}/micro_kernels.h)
tenon_text(operator_prelude include/tenon/operator.h)
tenon_text(host_prelude ${scalar} include/tenon/operator.h ${prelude}/host.h ${prelude}/tables.h)
tenon_text(cuda_prelude ${prelude}/cuda.h ${gpu})
tenon_text(opencl_prelude ${prelude}/opencl.h ${gpu} ${prelude}/soft_float64.h)

# The routines that an artifact carries if it calls them.
set(carried src/runtime/carried)
tenon_text(carried_prelude include/tenon/runtime.h src/runtime/abi.h src/runtime/routines/routine.h ${carried}/carried.h)
tenon_text(carried_special ${carried}/special.c)
tenon_text(carried_matrices ${carried}/matrices.c)

# What goes beside a WebAssembly module.
tenon_text(wasm_loader src/runtime/wasm/loader.mjs)
tenon_text(wasm_types src/runtime/wasm/loader.d.mts)

# The code that a GPU's artifact carries to drive its device. It is compiled here only so that it is checked.
set(device src/runtime/device)
set(device_interface src/runtime/device_abi.h ${device}/device.h)
set(device_common ${device}/support.c ${device}/resident.c ${device}/session.c ${device}/batches.c
  ${device}/outputs.c ${device}/states.c ${device}/run.c)
tenon_text(device_interface ${device_interface})
tenon_text(device_headers src/runtime/abi.h ${device_interface} ${device}/driver.h ${device}/resident.h
  ${device}/session.h)
tenon_text(device_common ${device_common})
tenon_text(device_cuda ${device}/cuda.c)
tenon_text(device_opencl ${device}/opencl.c)
if(makes_elf)
  add_library(device_objects OBJECT ${device_common} ${device}/cuda.c ${device}/opencl.c)
endif()

# The page that `tenon explain` writes.
tenon_text(page_frame src/tools/explain/page/frame.html)
tenon_text(page_style src/tools/explain/page/style.css)
set(page_script dom.js facts.js modules.js state.js graph.js details.js failure.js memory.js profile.js main.js)
list(TRANSFORM page_script PREPEND src/tools/explain/page/)
tenon_text(page_script ${page_script})
