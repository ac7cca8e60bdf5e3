-- Calls malloc from LuaJIT's compiled traces, which keep no frame pointer.
local ffi = require("ffi")
ffi.cdef("void *malloc(size_t); void free(void *);")
for i = 1, 1e6 do
    ffi.C.free(ffi.C.malloc(16 + i % 64))
end
