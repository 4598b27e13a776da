# julia channels.jl sync|async
# The consumer of a channel throws, and the producer then waits for ever for room.
@noinline function load_batches(batches)
    for number in 1:10
        number == 3 && (println("READY"); flush(stdout))
        put!(batches, number)
    end
end

@noinline function train_on(batches)
    take!(batches)
    error("bad batch")
end

# A collection takes the failed task off its thread's list, so only the @sync block has it.
function in_sync_block(batches)
    @sync begin
        Threads.@spawn load_batches(batches)
        consumer = Threads.@spawn train_on(batches)
        timedwait(() -> istaskdone(consumer), 60)
        GC.gc()
    end
end

function unwatched(batches)
    GC.enable(false)
    @async train_on(batches)
    load_batches(batches)
end

Dict("sync" => in_sync_block, "async" => unwatched)[ARGS[1]](Channel{Int}(1))
