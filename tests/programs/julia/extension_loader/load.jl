# A task waits for its own load, as in Julia #60307. It starts when it has read a line.
println("LOADED"); flush(stdout); readline()
using Gpu
using Host
println("HostGpuDnnExt loaded: ", Base.get_extension(Host, :HostGpuDnnExt) !== nothing)
