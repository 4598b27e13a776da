# Tasks with nothing to do but collect their garbage now and then.
const jobs = Channel{Int}()
for _ in 1:4
    Threads.@spawn take!(jobs)
end
const timer = Timer(_ -> GC.gc(false), 1; interval = 20)
println("READY")
flush(stdout)
readline()
