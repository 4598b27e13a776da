# All that looks like trouble and is none. It works from one line of input to the next, and then
# prints how many collections there were in that time.
const locks = [ReentrantLock() for _ in 1:3]
const stopping = Threads.Atomic{Bool}(false)

function work(step)
    while !stopping[]
        step()
        yield()
    end
end

allocate() = sum(length, [zeros(64) for _ in 1:2000])
collect_garbage() = (GC.gc(false); sleep(0.002))
# One lock at a time, in both orders: readings at two moments would make a cycle of it.
take_turns(order) = foreach(each -> @lock(each, yield()), order)
nest() = @lock locks[1] @lock locks[2] wait(Threads.@spawn @lock locks[3] yield())
# The same type of error as the loader's, for mere misuse.
misuse() = try notify(Threads.Condition()) catch error; error::ConcurrencyViolationError end

function main()
    inbox = Channel{Int}(0)
    idlers = [Threads.@spawn take!(inbox) for _ in 1:200]
    steps = (allocate, allocate, collect_garbage, nest, nest, misuse,
             () -> take_turns(locks), () -> take_turns(reverse(locks)))
    foreach(step -> step(), steps)
    GC.enable(false)
    println("LOADED"); flush(stdout); readline()
    before = Base.gc_num()
    GC.enable(true)
    workers = [Threads.@spawn work(step) for step in steps]
    while Base.gc_num().pause - before.pause < 50
        sleep(0.05)
    end
    println("BUSY"); flush(stdout); readline()
    stopping[] = true
    foreach(wait, workers)
    GC.enable(false)
    println(Base.gc_num().pause - before.pause, "\nDONE")
    flush(stdout); readline()
end
main()
