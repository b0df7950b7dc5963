# The libraries for file formats. Each that is used sets TENON_HAVE_<name>. The runtime uses none of them.
# Nor does a wheel, whatever is installed: the Python package supplies its own codecs (include/tenon/codecs.h).
function(tenon_find_library name header library purpose)
  option(TENON_WITH_${name} "Use lib${library}, for ${purpose}" ON)
  if(SKBUILD OR NOT TENON_WITH_${name})
    return()
  endif()
  find_path(TENON_${name}_INCLUDE_DIR ${header})
  find_library(TENON_${name}_LIBRARY ${library})
  if(TENON_${name}_INCLUDE_DIR AND TENON_${name}_LIBRARY)
    set(TENON_HAVE_${name} ON PARENT_SCOPE)
  else()
    set(missing_libraries "${missing_libraries}  lib${library}, for ${purpose}\n" PARENT_SCOPE)
    set(missing_packages "${missing_packages} lib${library}-dev" PARENT_SCOPE)
    set(missing_options "${missing_options} -DTENON_WITH_${name}=OFF" PARENT_SCOPE)
  endif()
endfunction()

tenon_find_library(ZIP zip.h zip "PyTorch archives and .npz files")
tenon_find_library(JANSSON jansson.h jansson "PyTorch archives, MXNet checkpoints and --json")
tenon_find_library(PNG png.h png "PNG images")
tenon_find_library(JPEG jpeglib.h jpeg "JPEG images")
if(missing_packages)
  message(FATAL_ERROR "Tenon needs libraries that are not installed:\n${missing_libraries}"
    "Install them (this command is for Debian and Ubuntu), and run CMake again:\n  sudo apt install${missing_packages}\n"
    "Or install Tenon with `pip install .`, which needs none of them. Or go without those formats, by adding:\n"
    " ${missing_options}\n")
endif()

# Links `target` with the library `name`, and defines TENON_HAVE_<name> in the files `askers`. Without it, the file
# `user` is taken out of the list `sources` instead.
function(tenon_optional_library target sources askers name user)
  if(TENON_HAVE_${name})
    set_property(SOURCE ${askers} APPEND PROPERTY COMPILE_DEFINITIONS TENON_HAVE_${name})
    target_include_directories(${target} SYSTEM PRIVATE ${TENON_${name}_INCLUDE_DIR})
    target_link_libraries(${target} PUBLIC ${TENON_${name}_LIBRARY})
  else()
    list(FILTER ${sources} EXCLUDE REGEX "(^|/)${user}$")
    set(${sources} ${${sources}} PARENT_SCOPE)
  endif()
endfunction()
