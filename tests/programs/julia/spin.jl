# A loop that never allocates keeps the collector waiting for ever.
const spinning = Threads.Atomic{Bool}(false)

@noinline function spin()
    while true
        spinning[] = true
    end
end

Threads.@threads :static for role in 1:2
    role == 2 && spin()
    ccall(:puts, Cint, (Cstring,), "READY"); ccall(:fflush, Cint, (Ptr{Cvoid},), C_NULL)
    while !spinning[]
        GC.safepoint()
    end
    GC.gc()
end
