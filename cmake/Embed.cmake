# tenon_embed(OUTPUT.c SYMBOL FILE...) defines `const char SYMBOL[]`: the files' text, joined, with a final NUL.
if(CMAKE_SCRIPT_MODE_FILE)
  set(bytes "")
  foreach(path ${FILES})
    file(READ ${path} hex HEX)
    string(REGEX REPLACE "(..)" "0x\\1," hex "${hex}")
    string(APPEND bytes "${hex}\n")
  endforeach()
  file(WRITE ${OUTPUT} "extern const char ${SYMBOL}[];\nconst char ${SYMBOL}[] = {\n${bytes}0};\n")
  return()
endif()

set(TENON_EMBED_SCRIPT ${CMAKE_CURRENT_LIST_FILE})
function(tenon_embed output symbol)
  add_custom_command(OUTPUT ${output} DEPENDS ${ARGN} ${TENON_EMBED_SCRIPT} VERBATIM
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=${output} -DSYMBOL=${symbol} "-DFILES=${ARGN}" -P ${TENON_EMBED_SCRIPT})
endfunction()
