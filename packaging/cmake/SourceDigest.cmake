# A script: writes a digest of all that decides the core's answers and exports to OUTPUT, as a C string.

file(GLOB_RECURSE files RELATIVE ${ROOT} ${ROOT}/core/*.cpp ${ROOT}/core/*.h ${ROOT}/resources/architectures/table.json)
foreach(file IN LISTS files)
    file(SHA256 ${ROOT}/${file} sum)
    string(APPEND sums "${file} ${sum}\n")
endforeach()
string(SHA256 digest "${sums}")
string(SUBSTRING ${digest} 0 12 digest)
file(WRITE ${OUTPUT} "\"${digest}\"\n")
